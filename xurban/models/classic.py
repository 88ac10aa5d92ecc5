"""What the classic constrained automata share: potential = suitability x neighbourhood."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..kernels.scoring import at_cells
from .classes import Classes
from .neighbourhood import Neighbourhood, Weights, check_neighbourhood, counts_of
from .protocol import Learned, Traits, check_shared_options, use_python_numbers

DYNAMIC = ("window", "neighbourhood", "weights", "alpha", "threshold", "roulette", "seeding")


@dataclass(frozen=True, kw_only=True)
class Classic:
    """The options of every model whose `static` gives a suitability for each target class.

    Parameters
    ----------
    window
        The side of the neighbourhood, odd.
    neighbourhood
        "moore" (the default), "von_neumann", "circular" or "decay".
    weights
        What a neighbour counts, by class name: `{"urban": 1, "water": 0.2}`. For all classes, a number
        counts towards that class itself, and `{"urban": {"water": 0.2}}` says what else attracts a class.
    alpha
        The exponent of the random factor `1 + (-ln u) ** alpha`.
    """

    window: int = 3
    neighbourhood: str | None = None
    weights: Weights | None = None
    alpha: float = 0.05

    driver_windows: ClassVar[bool] = False
    needs_neighbour: ClassVar[bool] = True

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_neighbourhood(self.window, self.neighbourhood, self.weights)
        check_shared_options(self)

    @property
    def traits(self) -> Traits:
        return Traits(changes=("urban", "all"), dynamic=DYNAMIC, sample_windows=False, attractors=self._attractors)

    def static_layers(self, learned: Learned) -> int:
        return len(learned.classes.targets)

    def _attractors(self, classes: Classes) -> np.ndarray:
        return np.flatnonzero((counts_of(self.weights, classes) > 0).any(0)).astype(np.uint8)

    def attraction(self, learned: Learned, state: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        counts = counts_of(self.weights, learned.classes)
        return Neighbourhood.of(self.neighbourhood, self.window).shares(state, counts, rows, columns)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        scores = self.attraction(learned, state, rows, columns)
        scores *= at_cells(static, rows, columns)
        return scores

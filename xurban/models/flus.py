"""A FLUS-style model, after Liu and others (2017)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, switch
from . import perceptron
from .classic import Classic
from .protocol import Area, Arrays, Learned, Samples, Traits
from .soundness import require_shapes

if TYPE_CHECKING:
    from .fitted import FittedModel


@dataclass(frozen=True, kw_only=True)
class FLUS(Classic):
    """A small network gives each class's probability of occurrence, from the fit period's last map.

    Parameters
    ----------
    window, neighbourhood, weights, alpha
        As in `Classic`.
    hidden, iterations
        The hidden units, and the most iterations of L-BFGS.
    roulette
        Whether cells and classes are drawn in proportion to their potential, in place of the random factor.
    sample_rate, max_samples
        The share of the cells that may change to learn from, and the most cells.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.fit("flus", weights={"forest": 0.3}).change
    'all'
    """

    hidden: int = 12
    iterations: int = 150
    roulette: bool = False
    sample_rate: float = 0.05
    max_samples: int = 20_000

    def __post_init__(self) -> None:
        super().__post_init__()
        perceptron.check_size(self.hidden, self.iterations)
        switch("roulette", self.roulette)

    @property
    def traits(self) -> Traits:
        return replace(super().traits, changes=("all", "urban"), roulette=self.roulette)

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        if samples.features.shape[1] == 0:
            raise InputError("flus needs at least one driver. Add one, or use the model 'logistic'.")
        labels = samples.after[:, np.newaxis] == samples.classes.targets
        # Each class weighs the same, as in FLUS's uniform sampling.
        kinds = samples.after if samples.classes.change == "all" else samples.converted.astype(int)
        weights = samples.weights / np.bincount(kinds, samples.weights)[kinds]
        return perceptron.train(samples.features[:, :, 0, 0], labels, weights, self.hidden, self.iterations, seed)

    def check_learned(self, fitted: FittedModel) -> None:
        require_shapes(fitted.arrays, perceptron.shapes(len(fitted.features), self.hidden, len(fitted.targets)))

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        features = area.features.stack().reshape(learned.features, -1)
        return perceptron.outputs(learned.arrays, features).reshape(-1, *area.state.shape)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Each class's chance in the roulette among all of them, the cell's own included."""
        scores = super().score(learned, state, static, rows, columns)
        if len(scores) > 1:
            scores /= np.maximum(reduce(np.add, scores), np.finfo(np.float32).tiny)
        return scores

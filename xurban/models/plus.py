"""A PLUS-style model, after Liang and others (2021)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..errors import number, whole
from ..kernels.scoring import at_cells
from .classifier import PerClass
from .protocol import Learned, Traits


@dataclass(frozen=True, kw_only=True)
class PLUS(PerClass):
    """A random forest for each class learns where it expanded; cells far from a class may seed a patch of it.

    Parameters
    ----------
    trees, min_leaf
        The trees of each forest, and the fewest samples in a leaf.
    seeding
        Where a class has no neighbour and a draw r is below its probability P, the cell scores P x r x seeding.
    window, neighbourhood, weights, alpha, sample_rate, max_samples
        As in `Logistic`.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.fit("plus", trees=5).change
    'all'
    """

    trees: int = 20
    min_leaf: int = 10
    seeding: float = 0.1

    needs_neighbour: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("trees", self.trees, 1, 10_000)
        whole("min_leaf", self.min_leaf, 1)
        number("seeding", self.seeding, 0, 100)

    @property
    def traits(self) -> Traits:
        return replace(super().traits, changes=("all", "urban"), seeding=self.seeding)

    def unfitted(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(self.trees, min_samples_leaf=self.min_leaf, n_jobs=-1)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        scores = self.attraction(learned, state, rows, columns)
        if self.seeding:  # the engine makes each step's draws for scores of minus P
            scores -= scores == 0
        scores *= at_cells(static, rows, columns)
        return scores

"""SHAP values (Lundberg and Lee 2017), solved by the shap package."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import optional
from ..models.display import summary_html
from .effects import Groups
from .probe import Probe


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues:
    """What each group adds to the potential of some cells, indexed by (row, column).

    Attributes
    ----------
    values
        A column for each group. With `base`, a row adds up to the cell's potential.
    data
        Each driver's value at the cell, and the class's share of the neighbours. It is NaN for
        categories and for groups of several drivers, which have no high or low.
    base
        The cell's mean potential with the inputs of the background cells.
    """

    values: pd.DataFrame
    data: pd.DataFrame
    base: pd.Series

    @property
    def importance(self) -> pd.Series:
        """The mean absolute value of each group, largest first."""
        return self.values.abs().mean().sort_values(ascending=False, kind="stable").rename("mean |SHAP|")

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's own plots."""
        arrays = self.values.to_numpy(), self.base.to_numpy(), self.data.to_numpy()
        return optional("shap", "shap").Explanation(*arrays, feature_names=list(self.values))

    def __repr__(self) -> str:
        return f"SHAP values of {len(self.values):,} cells\n{self.importance.to_frame()}"

    def _repr_html_(self) -> str:
        facts = {"Cells": len(self.values), "Mean base": f"{self.base.mean():.4g}"}
        return summary_html("SHAP values", facts, {"importance": self.importance})


def shap_values(
    probe: Probe, groups: Groups, cells: np.ndarray, background: np.ndarray, coalitions: int, seed: int
) -> ShapValues:
    shap, sample = optional("shap", "shap"), probe.sample
    group_of = np.empty(len(sample.inputs), int)
    for number, members in enumerate(groups.values()):
        group_of[members] = number

    def worth(cell: int, present: np.ndarray) -> np.ndarray:
        """A cell's mean potential if the groups that are not present come from the background."""
        donors = np.where(present[:, np.newaxis, group_of] > 0, cell, background[:, np.newaxis])
        potentials = probe.potential(np.array([cell]), donors.reshape(1, -1, group_of.size))
        return potentials.reshape(len(present), -1).mean(1)

    values, bases = [], []
    with _seeded(seed):
        for cell in cells:  # each has a game of its own, as it keeps its place and class
            explainer = shap.KernelExplainer(partial(worth, cell), np.zeros((1, len(groups))))
            values.append(explainer.shap_values(np.ones(len(groups)), nsamples=coalitions, l1_reg=False, silent=True))
            bases.append(explainer.expected_value)

    index = pd.MultiIndex.from_arrays([sample.rows[cells], sample.columns[cells]], names=["row", "column"])
    unordered = {scale.driver for scale in probe.rule.scales if scale.categories is not None}
    data = {
        group: np.nan if others or sample.inputs[first] in unordered else sample.values(sample.inputs[first])[cells]
        for group, (first, *others) in groups.items()
    }
    return ShapValues(
        pd.DataFrame(values, index, list(groups)), pd.DataFrame(data, index), pd.Series(bases, index, name="base")
    )


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """shap draws its coalitions from NumPy's global generator, which belongs to the user."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002

"""Steering the pattern of urban growth, whatever the model: each type of growth gets a quota of its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError, number
from ..kernels.ranking import Place
from ..kernels.shaping import BESIDE_OUTLYING, CLEAR, EDGE, GAP, HALO, INFILL, SEED, kinds_of

__all__ = ["HALO", "Pattern", "Shaping"]

# What a quota takes when its own kind of cell runs out ranks this far below.
SECOND_BEST = 1e-4
# Cells that a model scores zero compete below all others, in order of suitability.
UNSCORED = np.float32(1e-18)
GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """The form of new urban land, for any model: `simulate(pattern=Pattern(outlying=0.3))`.

    Parameters
    ----------
    outlying
        The share of the new land in patches that touch no urban land of the start.
    outlying_cells
        How many cells those patches get for each one that is begun.
    infill
        The share of the new cells that lie mostly amid old urban land. By default the model decides.
    scatter
        How far the other growth avoids joining new land: the potential there is divided by `exp(scatter)`.
        Higher values give more and smaller patches; negative ones fewer and larger.

    Examples
    --------
    >>> compact, sprawling = Pattern(infill=0.6), Pattern(outlying=0.4, scatter=1)
    """

    outlying: float = 0
    outlying_cells: float = 2
    infill: float | None = None
    scatter: float = 0

    def __post_init__(self) -> None:
        limits = {"outlying": (0, 1), "outlying_cells": (1, 1000), "infill": (0, 1), "scatter": (-10, 10)}
        for name, bounds in limits.items():
            if getattr(self, name) is not None or name != "infill":
                object.__setattr__(self, name, number(name, getattr(self, name), *bounds))
        if self.outlying + (self.infill or 0) > 1:
            raise InputError(f"outlying={self.outlying} and infill={self.infill} add up to more than all new land.")


class Shaping(NamedTuple):
    """The urban target stands for edge growth; seeds, their growth and infill follow the last target."""

    pattern: Pattern
    target: int
    urban: np.ndarray  # the state bytes

    def sources(self, targets: int) -> np.ndarray:
        """For each target, the model's own that it comes from."""
        return np.array([*range(targets), *[self.target] * 3])

    def split_counts(self, counts: np.ndarray, step: int) -> np.ndarray:
        pattern, urban = self.pattern, counts[:, self.target, np.newaxis]
        ends = [pattern.outlying / pattern.outlying_cells, pattern.outlying, pattern.outlying + (pattern.infill or 0)]
        # Rounding up at evenly spread times keeps the shares right in small zones too.
        offsets = (GOLDEN * (step + np.arange(len(counts)))[:, np.newaxis] + 0.5) % 1
        parts = np.diff(np.minimum(urban * ends + offsets, urban).astype(np.int64), prepend=0)
        split = np.column_stack([counts, parts])
        split[:, self.target] -= parts.sum(1)
        return split

    def split_scores(
        self,
        scores: np.ndarray,
        suitability: Callable[[], np.ndarray],
        maps: tuple[np.ndarray, np.ndarray],
        halo: int,
        cells: np.ndarray,
        place: Place,
    ) -> np.ndarray:
        """`maps` are the padded states of now and of the start."""
        built = (np.logical_or.reduce([state == byte for byte in self.urban]).view(np.uint8) for state in maps)
        kinds, joins = kinds_of(next(built), next(built), halo, cells, place)
        own = scores[self.target]
        if not own.all():
            own = np.where(own > 0, own, UNSCORED * np.exp(np.clip(suitability(), -15, 15)))
        own = own * np.array([1, math.exp(-self.pattern.scatter)], np.float32).take(joins)
        split = np.empty((len(scores) + 3, cells.size), np.float32)
        split[: len(scores)] = scores
        for row, weights in zip([self.target, -3, -2, -1], self._weights(), strict=True):
            np.multiply(own, weights.take(kinds), out=split[row])
        return split

    def _weights(self) -> np.ndarray:
        edge, seeds, growth, infill = weights = np.zeros((4, GAP + 1), np.float32)
        edge[[EDGE, INFILL, GAP]] = 1, 1 if self.pattern.infill is None else SECOND_BEST, SECOND_BEST
        infill[[INFILL, EDGE]] = 1, SECOND_BEST
        if self.pattern.outlying:
            seeds[[SEED, CLEAR]] = 1, SECOND_BEST
            growth[[BESIDE_OUTLYING, SEED, CLEAR]] = 1, math.sqrt(SECOND_BEST), math.sqrt(SECOND_BEST)
        return weights

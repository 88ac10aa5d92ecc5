"""The shapes of neighbourhoods, and what each class counts in them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError, number, odd_window, one_of
from ..io.legend import URBAN
from ..kernels.neighbours import sum_by_cell, sum_by_rectangle
from .classes import Classes

SHAPES = ("moore", "von_neumann", "circular", "decay")
WIDEST = 1025
HEAVIEST = 100
# Weights are whole multiples of 1 / UNIT, so that sums are exact in any order.
UNIT = 2**16
CELLS_AT_ONCE = 2**15

Weights = Mapping[str, float | Mapping[str, float]]


@dataclass(frozen=True)
class Neighbourhood:
    cells: np.ndarray  # (row, column): whole-number weights; the centre has none
    rectangles: np.ndarray  # the same, as `kernels.neighbours` takes them
    places: np.ndarray  # (2, neighbour)
    weights: np.ndarray  # by neighbour

    @staticmethod
    @lru_cache(maxsize=16)
    def of(shape: str | None, window: int) -> Neighbourhood:
        radius = window // 2
        down, across = np.abs(np.mgrid[-radius : radius + 1, -radius : radius + 1])
        distance = np.hypot(down, across)
        cells = {
            "moore": np.ones_like(down),
            "von_neumann": down + across <= radius,
            "circular": distance <= radius + 0.5,
            "decay": np.rint(4096 * np.exp(-2 * distance / radius)) * (distance <= radius + 0.5),
        }[shape or "moore"].astype(np.int64)
        # The centre is taken off again, so that a square is two rectangles.
        centre = [radius, radius, radius + 1, radius + 1, -cells[radius, radius]]
        rectangles = np.array([*([[0, 0, window, window, 1]] if (cells == 1).all() else _runs(cells)), centre])
        cells[radius, radius] = 0
        return Neighbourhood(cells, rectangles, np.array(np.nonzero(cells)), cells[cells > 0])

    def shares(self, state: np.ndarray, counts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Each target's weighted share, zero or more, of the given cells' neighbours: (target, cell)."""
        window, width = len(self.cells), state.shape[1]
        whole = float(self.weights.sum() * UNIT)
        offsets = (self.places[0] * width + self.places[1]).astype(np.uint64)
        parts, size = [], max(CELLS_AT_ONCE, 4 * window * width)
        for start in range(0, max(rows.size, 1), size):
            some = rows[start : start + size], columns[start : start + size]
            parts.append(np.empty((len(counts), some[0].size), np.float32))
            saved = some[0].size * (offsets.size - 4 * len(self.rectangles))
            if saved > 0 and saved > 2 * (int(np.ptp(some[0])) + window) * width:
                sum_by_rectangle(state, self.rectangles, window, counts, whole, *some, parts[-1])
            else:
                sum_by_cell(state, offsets, self.weights, counts, whole, *some, parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def check_neighbourhood(window: int, shape: str | None, weights: Any = None, widest: int = WIDEST) -> None:
    odd_window(window, 3, widest)
    one_of("neighbourhood", "moore" if shape is None else shape, SHAPES)
    if weights is not None and not isinstance(weights, Mapping):
        raise InputError(f"weights must map class names to numbers, as in {{'urban': 1}}, not {weights!r}.")
    for name, given in (weights or {}).items():
        for weight in given.values() if isinstance(given, Mapping) else [given]:
            number(f"The weight of {name!r}", weight, -HEAVIEST, HEAVIEST)


def counts_of(weights: Weights | None, classes: Classes) -> np.ndarray:
    """What each state byte counts towards each target, in UNITs."""
    table = np.zeros((len(classes.targets), len(classes.names) + 1))
    table[range(len(table)), list(classes.targets)] = 1
    if classes.change == "urban":
        table[0, :-1] = np.equal(classes.roles, URBAN)
    for name, given in (weights or {}).items():
        own = classes.position("weights", name)
        if classes.change == "urban" and not isinstance(given, Mapping):
            table[0, own] = given
        elif own in classes.targets:
            for other, weight in given.items() if isinstance(given, Mapping) else [(name, given)]:
                table[classes.targets.index(own), classes.position("weights", other)] = weight
        elif isinstance(given, Mapping):
            raise InputError(f"weights says what attracts {name!r}, but that class does not grow in this model.")
    return np.rint(table * UNIT).astype(np.int64).take(classes.by_byte, axis=1)


def _runs(cells: np.ndarray) -> list[list[int]]:
    runs = []
    for row, line in enumerate(cells):
        edges = [0, *(np.flatnonzero(np.diff(line)) + 1).tolist(), line.size]
        runs += [[row, left, row + 1, right, line[left]] for left, right in pairwise(edges)]
    return [run for run in runs if run[-1]]

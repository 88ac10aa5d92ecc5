"""Any model's potential on windows that are put together from several sampled cells.

The windows are laid side by side in a mosaic, which the model takes for an ordinary block.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..blocks import Block
from ..engine.rule import Setup
from ..io.legend import URBAN
from ..models.registry import BUILT_IN
from ..models.rule import ModelRule
from ..potential import block_potential
from .sample import Sample, centres

MOSAIC_VALUES = 2**22
# These never read a cell's coordinates, so cells of many places can share a mosaic.
PLACELESS = set(BUILT_IN) - {"seaf"}


@dataclass(frozen=True)
class Probe:
    sample: Sample
    rule: ModelRule
    setup: Setup
    target: int
    placeless: bool

    def unchanged(self, cells: np.ndarray, variants: int) -> np.ndarray:
        """Donors (cell, variant, input) under which each cell keeps its own inputs."""
        return np.tile(cells[:, np.newaxis, np.newaxis], (1, variants, len(self.sample.inputs)))

    def potential(
        self, cells: np.ndarray, donors: np.ndarray, moved: tuple[int, np.ndarray] | None = None
    ) -> np.ndarray:
        """(cell, variant): the potential if a cell, in its own place and class, had each input of a donor.

        `moved` is a layer's number, and the value that it takes in each variant.
        """
        shape = donors.shape[:2]
        own, flat = np.repeat(cells, shape[1]), donors.reshape(-1, donors.shape[2])
        # The drivers' windows are mostly single cells, and only the states' are wide.
        values_each = sum(windows[0].size for windows in self.sample.layers)
        values_each += max(self.rule.static_layers, self.setup.targets.size) * self.sample.states[0].size
        size = max(MOSAIC_VALUES // values_each, 1)
        results = []
        for start in range(0, own.size, size):
            batch = np.arange(start, min(start + size, own.size))
            layers = [windows[flat[batch, i]] for i, windows in enumerate(self.sample.layers)]
            if moved is not None:
                number, values = moved
                categorical = self.rule.scales[number].categories is not None
                layers[number] = _moved(layers[number], values[batch % shape[1]], categorical)
            states = self.sample.states[flat[batch, -1]]
            centres(states)[:] = centres(self.sample.states)[own[batch]]
            results.append(self._scores(states, self._static(own[batch], layers)))
        return np.concatenate(results).reshape(shape).astype(np.float64)

    def _static(self, own: np.ndarray, layers: list[np.ndarray]) -> np.ndarray:
        """(window, layer, row, column). A block has one y a row and one x a column, so each place needs its own."""
        edges = [0, *([] if self.placeless else np.flatnonzero(np.diff(own)) + 1), own.size]
        runs = [slice(*ends) for ends in pairwise(edges)]
        return np.concatenate([self._static_at(own[run], [layer[run] for layer in layers]) for run in runs])

    def _static_at(self, own: np.ndarray, layers: list[np.ndarray]) -> np.ndarray:
        rule = copy.copy(self.rule)
        side = 2 * rule.driver_halo + 1
        # Static layers depend on no neighbour's state, and networks skip urban cells.
        states = np.full((own.size, side, side), np.argmax(rule.learned.roles == URBAN), np.uint8)
        centres(states)[:] = centres(self.sample.states)[own]
        state = _mosaic(states)
        block = _block(state, rule.driver_halo)
        rule.y = np.full(block.height, rule.y[self.sample.rows[own[0]]])
        rule.x = np.full(block.width, rule.x[self.sample.columns[own[0]]])
        static = rule.static(list(map(_mosaic, layers)), block, np.pad(state, rule.halo - rule.driver_halo))
        kept = _windows(static, side) if rule.static_halo else _windows(static[:, ::side, ::side], 1)
        return kept[: own.size]

    def _scores(self, states: np.ndarray, statics: np.ndarray) -> np.ndarray:
        state, side = _mosaic(states), states.shape[1]
        block = _block(state, self.rule.halo)
        static = _mosaic(statics)
        if not self.rule.static_halo:
            at_centres, static = static, np.zeros((len(static), block.height, block.width), np.float32)
            static[:, ::side, ::side] = at_centres
        between = np.ones((block.height, block.width), bool)
        between[::side, ::side] = False
        scores = block_potential(block, self.setup, static, state, between)
        return scores[self.target, ::side, ::side].ravel()[: len(states)]


def _moved(windows: np.ndarray, values: np.ndarray, categorical: bool) -> np.ndarray:
    """A magnitude shifts as a whole, so that the window keeps its relief. A category fills it."""
    middle, values = centres(windows)[:, np.newaxis, np.newaxis], values[:, np.newaxis, np.newaxis]
    return np.where(categorical | np.isnan(middle), values, windows - middle + values).astype(windows.dtype)


def _mosaic(windows: np.ndarray) -> np.ndarray:
    """(window, ..., side, side) as (..., row, column), about square; the first windows fill the last row."""
    count, *leading, side, _ = windows.shape
    across = math.isqrt(count - 1) + 1
    down = -(-count // across)
    filled = windows.take(np.arange(down * across), 0, mode="wrap").reshape(down, across, *leading, side, side)
    return np.ascontiguousarray(np.moveaxis(filled, (0, 1), (-4, -2)).reshape(*leading, down * side, across * side))


def _windows(mosaic: np.ndarray, side: int) -> np.ndarray:
    """The inverse of `_mosaic`, for (layer, row, column)."""
    layers, height, width = mosaic.shape
    cut = mosaic.reshape(layers, height // side, side, width // side, side).transpose(1, 3, 0, 2, 4)
    return cut.reshape(height * width // side**2, layers, side, side)


def _block(mosaic: np.ndarray, halo: int) -> Block:
    return Block(0, 0, 0, 0, mosaic.shape[0] - 2 * halo, mosaic.shape[1] - 2 * halo)

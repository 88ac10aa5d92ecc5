"""A fitted model applied to one landscape, in the form that the engine runs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..blocks import ALIGNMENT, Block, inner
from ..io.grid import Grid
from ..io.legend import Legend
from .classes import Classes
from .fitted import FittedModel
from .protocol import Area, Learned, traits_of
from .scaling import Features

# Features are made a band of rows at a time. Arithmetic wants them in cache; a network, long batches.
BAND_CELLS = {False: 2**18, True: 2**20}


class ModelRule:
    """Implements `engine.rule.Rule`."""

    def __init__(self, fitted: FittedModel, legend: Legend, grid: Grid, device: str, halo: int = 0) -> None:
        """States come with the given `halo`, if that is wider than the model needs."""
        self.model, self.scales = fitted.model, fitted.scales
        classes, traits = Classes.of(fitted.history, legend), traits_of(self.model)
        self.learned = Learned(
            fitted.arrays, len(fitted.features), legend.roles, device, fitted.digest, classes, fitted.inputs
        )
        self.y, self.x = places_of(grid, fitted.extent)
        self.nodata = legend.nodata_byte
        self.own_halo, self.halo = int(self.model.window) // 2, max(int(self.model.window) // 2, halo)
        self.driver_halo = self.own_halo if self.model.driver_windows else 0
        self.static_identity = fitted.static_digest
        self.static_halo = self.driver_halo if traits.static_windows else 0
        layers = self.model.static_layers
        self.static_layers = layers(self.learned) if callable(layers) else layers
        self.attractors = None
        if self.model.needs_neighbour:
            self.attractors = traits.attractors(classes) if traits.attractors else legend.bytes_of(legend.urban)

    def static(self, drivers: list[np.ndarray], block: Block, state: np.ndarray) -> np.ndarray:
        static = np.zeros((self.static_layers, *block.window.grown(self.static_halo)[2:]), np.float32)
        state, halo = inner(state, self.halo - self.driver_halo), self.driver_halo
        y, x = (places[own] for places, own in zip((self.y, self.x), block.window.slices, strict=True))
        height = max(BAND_CELLS[self.model.driver_windows] // block.width // ALIGNMENT, 1) * ALIGNMENT
        for top in range(0, block.height, height):
            rows, padded = slice(top, top + height), slice(top, top + height + 2 * halo)
            land = state[padded] != self.nodata
            if land.any():
                features = Features(
                    self.scales, [driver[padded] for driver in drivers], land.shape, land if halo else None
                )
                area = Area(features, inner(state[padded], halo), y[rows], x)
                static[:, padded if self.static_halo else rows] = self.model.static(self.learned, area)
        return static

    def score(self, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        state = np.ascontiguousarray(inner(state, self.halo - self.own_halo))
        return np.atleast_2d(self.model.score(self.learned, state, static, rows, columns))


def places_of(grid: Grid, extent: Sequence[Sequence[float]]) -> list[np.ndarray]:
    """Each row's y and each column's x, from 0 to 1 over the extent that the model was fitted on."""
    return [
        np.clip((centres - low) / (high - low or 1), 0, 1).astype(np.float32)
        for centres, (low, high) in zip(grid.centres(), extent, strict=True)
    ]

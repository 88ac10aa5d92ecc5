"""The cells that a model is questioned on, with the windows around them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..blocks import Blocks, inner
from ..engine.sampling import Survey
from ..errors import InputError
from ..io import landscape
from ..io.legend import NODATA, URBAN
from ..models.fitted import FittedModel
from ..models.inputs import input_layers
from ..models.rule import ModelRule

NEIGHBOURS = "neighbouring states"
MOST_BYTES = 2**30


@dataclass(frozen=True)
class Sample:
    """Cells that could take one class: about as many that did as that did not."""

    inputs: list[str]  # the model's layers, then NEIGHBOURS
    rows: np.ndarray
    columns: np.ndarray
    gained: np.ndarray
    totals: np.ndarray  # the landscape's cells that did not, and that did
    states: np.ndarray  # (cell, row, column), in state bytes
    layers: list[np.ndarray]  # each (cell, row, column); NaN off the land
    alike: np.ndarray  # by state byte: whether it counts as the class

    @classmethod
    def take(
        cls, ds: xr.Dataset, model: FittedModel, rule: ModelRule, to: str, years: tuple[int, int], size: int, seed: int
    ) -> Sample:
        legend, names = landscape.legend_of(ds), model.inputs
        alike = legend.roles == URBAN
        if model.change == "all":
            alike = np.arange(256) == legend.bytes_of(legend.find("to", to))
        counted = (rule.learned.classes.may_change & ~alike)[:, np.newaxis] & (legend.roles != NODATA)
        before, after = (landscape.map_of(ds, year) for year in years)
        strata = np.where(counted, alike, -1).astype(np.int8)
        survey = Survey.take(Blocks.like(before, rule.halo), legend, before, after, strata)
        if (totals := survey.totals).size < 2 or not totals.all():
            raise InputError(
                f"Of the {totals.sum():,} cells that could become {to!r} from {years[0]} to {years[1]}, "
                f"{totals[1:].sum():,} did, and an explanation needs both kinds. Choose another start, end or to."
            )
        sizes = np.minimum(totals, size // 2)
        each = (2 * rule.halo + 1) ** 2 + 4 * len(names) * (2 * rule.driver_halo + 1) ** 2
        if sizes.sum() * each > MOST_BYTES:
            raise InputError(f"samples={size:,} windows of this model are too large. Use at most {MOST_BYTES // each}.")
        given = input_layers(ds, model, years[0])
        windows = survey.sample(sizes.tolist(), seed, [given[name] for name in names], rule.halo, rule.driver_halo)
        # Off the land a layer may not have been read, depending on the chunks.
        land = inner(windows.states, rule.halo - rule.driver_halo) != legend.nodata_byte
        floats = (values.astype(np.result_type(values, np.float32)) for values in windows.drivers)
        layers = [np.where(land & np.isfinite(values), values, np.nan) for values in floats]
        gained = windows.strata == 1
        return cls([*names, NEIGHBOURS], windows.rows, windows.columns, gained, totals, windows.states, layers, alike)

    def __len__(self) -> int:
        return self.rows.size

    def some(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of at most `count` cells, half of each kind."""
        kinds = np.flatnonzero(~self.gained), np.flatnonzero(self.gained)
        return np.sort(np.concatenate([rng.permutation(kind)[: count // 2] for kind in kinds]))

    def weights(self, cells: np.ndarray) -> np.ndarray:
        """How many cells of the landscape each of these stands for."""
        kinds = self.gained[cells].astype(int)
        return (self.totals / np.bincount(kinds))[kinds]

    def values(self, name: str) -> np.ndarray:
        """A layer at each cell; for NEIGHBOURS, the class's share of the other cells of the window."""
        if name != NEIGHBOURS:
            return centres(self.layers[self.inputs.index(name)])
        return self.alike[self.states].sum((1, 2)) / max(self.states[0].size - 1, 1)


def centres(windows: np.ndarray) -> np.ndarray:
    """A view of the middle cell of each window."""
    return windows[:, windows.shape[1] // 2, windows.shape[2] // 2]

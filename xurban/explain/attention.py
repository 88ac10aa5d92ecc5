"""Where the paths of a SEAF-family network look, around one cell."""

from __future__ import annotations

from typing import Any

import dask
import numpy as np
import xarray as xr

from ..blocks import Window
from ..errors import InputError, number, whole
from ..io import landscape
from ..io.grid import Grid
from ..io.layers import located
from ..models.convolutional import LEVELS, Convolutional
from ..models.fitted import FittedModel
from ..models.inputs import input_layers
from ..models.rule import ModelRule
from ..models.scaling import Features


def cell_at(grid: Grid, row: Any, column: Any, x: Any, y: Any) -> tuple[int, int]:
    given = [value is not None for value in (row, column, x, y)]
    if given == [True, True, False, False]:
        return whole("row", row, 0, grid.shape[0] - 1), whole("column", column, 0, grid.shape[1] - 1)
    if given != [False, False, True, True]:
        raise InputError("Choose the cell with row= and column=, or with x= and y= in the landscape's CRS.")
    west, south, east, north = grid.bounds
    x, y = (value.item() if getattr(value, "shape", None) == () else value for value in (x, y))
    across, down = ~grid.transform @ (number("x", x, west, east), number("y", y, south, north))
    return min(int(down), grid.shape[0] - 1), min(int(across), grid.shape[1] - 1)


def attention_maps(ds: xr.Dataset, model: FittedModel, rule: ModelRule, year: int, cell: tuple[int, int]) -> xr.Dataset:
    if not isinstance(model.model, Convolutional):
        raise InputError(f"{model.name} has no attention. Fit 'seaf', 'se', 'je', 'mul' or 'wsum'.")
    from ..models.nets.inference import loaded, upload

    legend, grid, given = landscape.legend_of(ds), Grid.of(ds), input_layers(ds, model, year)
    window = Window(*cell, 1, 1).grown(rule.halo)
    inside = window.overlap(grid.window)
    assert inside
    layers = [landscape.map_of(ds, year), *(given[name] for name in model.inputs)]
    codes, *parts = dask.compute(*(layer[inside.slices] for layer in layers))

    def padded(part: np.ndarray, fill: float, dtype: Any) -> np.ndarray:
        result = np.full(window[2:], fill, dtype)
        result[inside.within(window).slices] = part
        return result

    state = padded(legend.encode(codes), legend.nodata_byte, np.uint8)
    if state[rule.halo, rule.halo] == legend.nodata_byte:
        raise InputError(f"The cell in row {cell[0]} and column {cell[1]} is nodata in {year}. Choose one on land.")
    drivers = [padded(part, np.nan, np.result_type(part, np.float32)) for part in parts]
    features = Features(model.scales, drivers, state.shape, state != legend.nodata_byte).stack()
    levels = LEVELS[legend.roles][state][np.newaxis]
    inputs = {"suitability": features, "neighbourhood": levels, "joint": np.concatenate([features, levels])}

    result = landscape.assemble(legend.decode(state)[np.newaxis], [year], legend, grid.part(window)).isel(year=0)
    with loaded(model.model.network, rule.learned) as (network, device):
        for name, cube in inputs.items():
            if path := getattr(network, name, None):
                values = path.attend(upload(cube[np.newaxis], device))[0, 0].cpu().numpy()
                # The dense form has no coefficients on the outer ring, which only feeds those within.
                values = np.pad(values, int(path.dense), constant_values=np.nan)
                result[name] = located(name, values, grid.part(window), {"long_name": f"attention of the {name} path"})
    return result.assign_attrs(model=model.name, row=cell[0], column=cell[1])

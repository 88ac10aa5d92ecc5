"""A run beside the landscape that it is scored on."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError, one_of
from ..io import landscape
from ..io.grid import Grid

CHANGES = {"urban": "urban gain", "all": "all changes of class"}


def require_comparable(ds: xr.Dataset, sim: Any, name: str = "sim") -> None:
    if not isinstance(sim, xr.Dataset):
        raise InputError(
            f"{name} must be what simulate returned, not {type(sim).__name__}; see xurban.metrics.compare."
        )
    own, other = landscape.legend_of(ds).classes, landscape.legend_of(sim).classes
    if other != own:
        raise InputError(f"{name} has the classes {other}, and the landscape {own}.")
    if "model" in ds.attrs and "model" not in sim.attrs:
        raise InputError("The run and the landscape are swapped. Call landscape.urban.evaluate(run).")
    if landscape.has_parcels(ds):
        places = ("centre_x", "centre_y")
        if not landscape.has_parcels(sim) or not all(np.array_equal(ds[own], sim[own], True) for own in places):
            raise InputError(f"{name} is not on the landscape's parcels, in their order. See from_raster for a raster.")
        return
    grid, its_grid = Grid.of(ds), Grid.of(sim)
    if grid.window_in(its_grid) != grid.window or grid.shape != its_grid.shape:
        raise InputError(f"{name} is not on the grid of the landscape. Select the same cells of both.")


def start_of(sim: xr.Dataset) -> int:
    return int(sim.attrs.get("start", landscape.years_of(sim)[0]))


def observed_map(ds: xr.Dataset, start: int, year: int) -> xr.DataArray:
    if year <= start:
        raise InputError(f"year={year} is not after the start of the run, {start}, so nothing has changed by then.")
    if year not in (years := landscape.years_of(ds)):
        raise InputError(
            f"The landscape has no map of {year} to score against; its years are {years}. Pass year= with one "
            "that was simulated too, or simulate from an earlier start."
        )
    return map_in(ds, "year", year)


def map_in(ds: xr.Dataset, argument: str, year: int) -> xr.DataArray:
    landscape.map_year(ds, argument, year, 0)
    return ds["landuse"].sel(year=year) if "year" in ds.dims else ds["landuse"]


def paired_maps(
    ds: xr.Dataset, sim: xr.Dataset, year: int | None, change: str | None, ensemble: bool
) -> tuple[dict[str, xr.DataArray], str, int, int]:
    """The maps "initial", "observed" and those of the runs; the change to score; and the two years."""
    landscape.legend_of(ds)
    require_comparable(ds, sim)
    usual = "all" if landscape.has_parcels(ds) else "urban"
    change = one_of("change", sim.attrs.get("change", usual) if change is None else change, CHANGES)
    start, year = start_of(sim), landscape.map_year(sim, "year", year, -1)
    observed = observed_map(ds, start, year)
    for dimension in {"scenario", *["run"] * (not ensemble)} & set(sim.dims):
        raise InputError(f"sim holds several along {dimension!r}. Select one, as in .isel({dimension}=0).")
    runs = (
        {"simulated": sim} if "run" not in sim.dims else {f"run{i}": sim.isel(run=i) for i in range(sim.sizes["run"])}
    )
    initial = map_in(next(iter(runs.values())) if start in landscape.years_of(sim) else ds, "start", start)
    finals = {name: map_in(run, "year", year) for name, run in runs.items()}
    return {"initial": initial, "observed": observed} | finals, change, start, year


def mean_and_spread(tables: list[Any]) -> Any:
    """Of the runs' scores."""
    by_run = pd.concat(tables).groupby(level=0, sort=False)
    axis = tables[0].ndim - 1
    return pd.concat([by_run.mean(), by_run.std().add_suffix("_std")], axis=axis)

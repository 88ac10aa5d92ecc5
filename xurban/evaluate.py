"""Scoring a run against the map that was observed."""

from __future__ import annotations

from typing import Any

import pandas as pd
import xarray as xr

from .blocks import compute
from .errors import InputError, one_of
from .io import landscape
from .io.grid import Grid
from .metrics.agreement import crosstab, scores_of
from .metrics.expansion import new_patches
from .metrics.maps import Maps


def evaluate(
    ds: xr.Dataset, sim: xr.Dataset, *, year: int | None = None, change: str | None = None, mask: Any = None
) -> pd.Series:
    """Score the change that `sim` made since its start against the landscape's map of `year`.

    Parameters
    ----------
    sim
        What `simulate` returned. Persist it first if it has other uses, or it is computed twice.
    year
        By default the last simulated year.
    change
        "urban" scores urban gain and "all" every change of class; by default the run's own.
    mask
        True on the cells to score, or polygons.

    Returns
    -------
    The scores of `xurban.metrics.compare`, and the mean expansion index of the simulated growth
    (`mei`) beside that of the observed (`mei_observed`). `in_sample` is 1 if the model was fitted on
    maps after the run's start.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> scores = ds.urban.evaluate(ds.urban.simulate(start=2010, end=2020))
    >>> bool(0 < scores["fom"] < 1)
    True
    """
    legend = landscape.legend_of(ds)
    if not isinstance(sim, xr.Dataset):
        raise InputError(f"sim must be what simulate returned, not {type(sim).__name__}; see xurban.metrics.compare.")
    if landscape.legend_of(sim).classes != legend.classes:
        raise InputError(f"sim has the classes {landscape.legend_of(sim).classes}, and the landscape {legend.classes}.")
    if "model" in ds.attrs and "model" not in sim.attrs:
        raise InputError("The run and the landscape are swapped. Call landscape.urban.evaluate(run).")
    if (grid := Grid.of(ds)).window_in(Grid.of(sim)) != grid.window or grid.shape != Grid.of(sim).shape:
        raise InputError("sim is not on the grid of the landscape. Select the same cells of both.")
    change = one_of("change", sim.attrs.get("change", "urban") if change is None else change, ["urban", "all"])
    simulated_years, observed_years = landscape.years_of(sim), landscape.years_of(ds)
    year = landscape.map_year(sim, "year", year, -1)
    start = int(sim.attrs.get("start", simulated_years[0]))
    if year <= start:
        raise InputError(f"year={year} is the start of the run, so nothing has changed by then.")
    if year not in observed_years:
        raise InputError(
            f"The landscape has no map of {year} to score against; its years are {observed_years}. Pass year= with one "
            "that was simulated too, or simulate from an earlier start."
        )
    first = sim if start in simulated_years else ds
    landscape.map_year(first, "start", start, 0)
    rasters = {"initial": _map(first, start), "observed": _map(ds, year), "simulated": _map(sim, year)}
    maps = Maps.open(rasters, legend.urban, legend.frozen, mask)
    tasks = [crosstab(maps), new_patches(maps, "initial", "simulated", 1), new_patches(maps, "initial", "observed", 1)]
    table, simulated, observed = compute(maps.graph, tasks)
    scores = scores_of(table, maps.urban if change == "urban" else (), maps.frozen)
    pattern = pd.Series({"mei": simulated["lei"].mean(), "mei_observed": observed["lei"].mean()})
    seen = pd.Series({"in_sample": float(sim.attrs.get("fit_end", start) > start)})
    return pd.concat([scores, pattern, seen]).rename(year)


def _map(ds: xr.Dataset, year: int) -> xr.DataArray:
    return ds["landuse"].sel(year=year) if "year" in ds.dims else ds["landuse"]

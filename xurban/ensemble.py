"""What many runs say together."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .drivers.adding import among
from .errors import InputError, whole
from .io import landscape
from .io.layers import Frame
from .metrics.pairing import observed_map, require_comparable, start_of
from .vca.ensemble import class_probability


def probability(sim: xr.Dataset) -> xr.DataArray:
    """The share of the runs in which each cell is urban, by year. It is lazy, and NaN on nodata.

    For parcels it is the share in which each has each class, along `to`.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.simulate("logistic", end=2022, runs=4).urban.probability().dims
    ('year', 'y', 'x')
    """
    if landscape.has_parcels(sim):
        _built(sim)  # refuses a single run
        return class_probability(sim)
    share = _votes(sim).astype(np.float32) / np.float32(sim.sizes["run"])
    return _located(share, sim, "probability", "probability of being urban")


def conversion_year(sim: xr.Dataset) -> xr.DataArray:
    """The median year in which each cell becomes urban: the first by which it has in half of the runs.

    It is lazy, and NaN where that is not by the last year, and where the cell is urban at the start.
    """
    built = _built(sim)
    years = landscape.years_of(sim)
    ever, year = built.sel(year=years[0], drop=True), xr.DataArray(np.float32(np.nan))
    at_start = ever.any("run")
    for own in years[1:]:
        ever = ever | built.sel(year=own, drop=True)
        year = xr.where(
            year.isnull() & (2 * ever.sum("run", dtype=np.uint16) >= sim.sizes["run"]), np.float32(own), year
        )
    return _located(year.where(~at_start), sim.isel(year=0, drop=True), "conversion_year", "median year of conversion")


def reliability(
    ds: xr.Dataset, sim: xr.Dataset, *, year: int | None = None, bins: int = 10, mask: Any = None
) -> pd.DataFrame:
    """Whether an ensemble's probabilities come true, on the cells that could become urban.

    Parameters
    ----------
    year, mask
        As in `evaluate`.
    bins
        How many equal ranges of probability. Cells that no run converts get a row of their own.

    Returns
    -------
    For each range with cells: the mean `probability`, the share `observed` to become urban, and the `cells`.
    `attrs` holds the `brier` score, and `brier_skill`: one less its ratio to that of giving every cell the
    observed share. `plot.reliability` draws the table.
    """
    require_comparable(ds, sim)
    legend, start, year = landscape.legend_of(ds), start_of(sim), landscape.map_year(sim, "year", year, -1)
    bins, observed = whole("bins", bins, 1, 1000), observed_map(ds, start, year).data
    votes, runs = _votes(sim.sel(year=year)), sim.sizes["run"]
    if votes.ndim > 2:
        raise InputError("sim holds several scenarios. Select one, as in .isel(scenario=0).")
    could = np.isin(landscape.map_of(ds, start), legend.convertible) & (observed != legend.nodata)
    if mask is not None:
        could = could & Frame.of(ds).flags("mask", mask)
    codes = (2 * votes.transpose("y", "x").data + np.isin(observed, legend.urban) + 2) * could
    counts = np.asarray(_counted(codes, 2 * runs + 4))[2:].reshape(-1, 2)
    shares, cells, did = np.arange(runs + 1) / runs, counts.sum(1), counts[:, 1]
    sums = (
        pd.DataFrame({"probability": shares * cells, "observed": did, "cells": cells})
        .groupby(-(-np.arange(runs + 1) * bins // runs))
        .sum()
    )
    table = sums[sums["cells"] > 0].reset_index(drop=True)
    table[["probability", "observed"]] = table[["probability", "observed"]].div(table["cells"], axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        brier, rate = (shares**2 @ counts[:, 0] + (1 - shares) ** 2 @ did) / cells.sum(), did.sum() / cells.sum()
        table.attrs = {
            "brier": float(brier),
            "brier_skill": float(1 - brier / (rate * (1 - rate)) if 0 < rate < 1 else np.nan),
        }
    return table


def _counted(codes: Any, size: int) -> Any:
    if isinstance(codes, np.ndarray):
        return np.bincount(codes.ravel(), minlength=size)
    by_block = codes.map_blocks(
        lambda block: _counted(block, size)[np.newaxis, np.newaxis], new_axis=2, chunks=(1, 1, size), dtype=np.int64
    )
    return by_block.sum((0, 1))


def _built(sim: xr.Dataset) -> xr.DataArray:
    if "run" not in sim.dims:
        raise InputError("This needs an ensemble. Make one with simulate(..., runs=20).")
    return among(sim["landuse"], landscape.legend_of(sim).urban)


def _votes(sim: xr.Dataset) -> xr.DataArray:
    return _built(sim).sum("run", dtype=np.uint16)


def _located(values: xr.DataArray, sim: xr.Dataset, name: str, long_name: str) -> xr.DataArray:
    land = sim["landuse"].isel(run=0, drop=True) != landscape.legend_of(sim).nodata
    values = values.where(land).rename(name).transpose(..., "y", "x").assign_coords(land.coords)
    values.attrs, values.encoding = {"long_name": long_name}, {"grid_mapping": sim.rio.grid_mapping}
    return values

"""Cells that take another class for one map and then go back: usually classification errors."""

from __future__ import annotations

import dask.array as da
import xarray as xr

from .blocks import Layer
from .errors import InputError
from .io import dates, landscape


def flickers(before: Layer, now: Layer, after: Layer, nodata: int) -> Layer:
    return (before == after) & (now != before) & (before != nodata) & (now != nodata)


def smooth(ds: xr.Dataset, *, end: int | None = None) -> xr.Dataset:
    """Give a cell that differs from the maps before and after it, which agree, their class.

    Each map is corrected from the next, so a fit may not end, nor a run start, before `end`.
    Smooth first and add drivers made from land use afterwards.

    Parameters
    ----------
    end
        The last map to use; by default the last of all. It and any later ones stay as they are.

    Examples
    --------
    >>> xurban.tutorial.open_dataset("synthetic").urban.smooth(end=2010).landuse.smoothed_through
    2010
    """
    nodata, years = landscape.legend_of(ds).nodata, landscape.years_of(ds)
    end = landscape.map_year(ds, "end", end, -1)
    if years.index(end) < 2:
        raise InputError(f"Smoothing needs three maps up to end={end}, but the years are {years}.")
    maps = [da.asarray(landscape.map_of(ds, year)) for year in years]
    for i in range(1, years.index(end)):
        maps[i] = da.where(flickers(maps[i - 1], maps[i], maps[i + 1], nodata), maps[i - 1], maps[i])
    ordered = ds.sortby("year")
    landuse = ordered["landuse"].transpose("year", "y", "x").copy(data=da.stack(maps))
    through = {dates.SMOOTHED_THROUGH: max(end, dates.smoothed_through(ds["landuse"]) or end)}
    return ordered.assign(landuse=landuse.assign_attrs(through))

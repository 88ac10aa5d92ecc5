"""The real landscapes that the benchmarks use, in memory. XURBAN_DATA names the folder with their files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import xarray as xr

import xurban


def folder(name: str) -> Path:
    return Path(os.environ["XURBAN_DATA"], name)


def wuhan(years: Sequence[int] = (2000, 2010, 2020)) -> xr.Dataset:
    """Without roads. The distances to water and towns stop at 2010."""
    ds = xurban.tutorial.open_dataset("wuhan").sel(year=list(years))
    return ds.sel({dim: [year for year in years if year <= 2010] for dim in ds.dims if dim.endswith("_year")}).persist()


def dongguan() -> xr.Dataset:
    """All five classes may change, as in FLUS's own example."""
    ds = xurban.tutorial.open_dataset("dongguan")
    classes = {1: "urban", 2: "water", 3: "cropland", 4: "forest", 5: "orchard"}
    return ds.urban.configure(classes=classes, urban="urban").persist()


def wuhan_30m() -> xr.Dataset:
    """PLUS's test data, with water frozen as in its example."""
    files = folder("wuhan-30m")
    return xurban.open_landscape(
        {year: files / f"wh{year}_refy.tif" for year in (2003, 2005, 2010, 2013)},
        {name: files / f"drivers/wh_{name}.tif" for name in ("Pop", "df_dem", "soiltype")},
        classes=dict(enumerate(["grass", "deciduous", "cropland", "urban", "bare", "water", "evergreen"], 1)),
        urban="urban",
        frozen="water",
        categorical="soiltype",
    ).persist()


def plum_island() -> xr.Dataset:
    files = folder("plum-island")
    return xurban.open_landscape(
        {year: files / f"lu_pie_{year}.tif" for year in (1985, 1991, 1999)},
        {name: files / f"{name}.tif" for name in ("dist_built_1985", "elevation", "slope")},
        classes={1: "forest", 2: "built", 3: "other"},
        urban="built",
    ).persist()

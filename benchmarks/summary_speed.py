"""`summary` by 100 generated counties on the synthetic province, beside an xarray groupby with flox.

Both read the maps and a raster of the counties from Zarr, on two workers of one thread and 2 GB. flox
counts each class in each county and year, in its fastest form, and must agree; `summary` also counts
gains and losses. Medians of three turns. Needs `pip install flox`; `--forms` times flox's forms.
Last comes one call of `boundaries` on the province, with thirty counties as protected land.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from cluster import FOLDER, FULL_SIDE, TENTH_SIDE, stored_province, worker_peak, workers
from flox.xarray import xarray_reduce
from generated import CLASSES, COUNTIES, counties
from timing import announce, race, show, timed

import xurban


def stored(name: str, make: Callable[[], xr.Dataset]) -> xr.Dataset:
    try:
        return xurban.open_zarr(FOLDER / name)
    except xurban.InputError:
        with workers():
            make().urban.to_zarr(FOLDER / name, overwrite=True)
        return xurban.open_zarr(FOLDER / name)


def with_counties(ds: xr.Dataset) -> xr.Dataset:
    county = ds.urban.add_rasterized("county", counties(ds), column="id")["county"]
    return ds[["landuse"]].assign(county=county.astype(np.int16))  # flox needs a signed type


def two_keys(ds: xr.Dataset, **options: object) -> np.ndarray:
    keys, expected = (ds.county, ds.landuse.rename("class")), (pd.RangeIndex(COUNTIES), np.array(list(CLASSES)))
    counts = xarray_reduce(ds.landuse, *keys, func="count", dim=("y", "x"), expected_groups=expected, **options)
    return counts.transpose("county", "year", "class").to_numpy()


def one_key(ds: xr.Dataset, **options: object) -> np.ndarray:
    """County and class in one small number, which spares flox its look-ups. Nodata is the last of four."""
    key = (ds.county * 4 + ((ds.landuse - 1) & 7).clip(max=3)).rename("key")
    by_year = [
        xarray_reduce(own, own.rename("by"), func="count", expected_groups=pd.RangeIndex(4 * COUNTIES), **options)
        for own in key.transpose("year", ...)
    ]
    return xr.concat(by_year, "year").to_numpy().reshape(-1, COUNTIES, 4)[..., :3].swapaxes(0, 1)


def indicators(ds: xr.Dataset, **options: object) -> np.ndarray:
    members = ds.landuse == xr.DataArray(np.uint8(list(CLASSES)), dims="class")
    counts = xarray_reduce(members, ds.county, func="sum", expected_groups=pd.RangeIndex(COUNTIES), **options)
    return counts.transpose("county", "year", "class").to_numpy()


FORMS = {
    f"{form.__name__}, {engine}": partial(form, engine=engine, method="map-reduce", fill_value=0)
    for form in (two_keys, one_key, indicators)
    for engine in ("numpy", "numba", "flox")
}
FASTEST = "one_key, numba"


def measure(ds: xr.Dataset) -> pd.Series:
    polygons, corner = counties(ds), ds.isel(y=slice(2100), x=slice(2100))
    ours = {"summary": lambda: ds.urban.summary("county"), "from polygons": lambda: ds.urban.summary((polygons, "id"))}
    with workers() as client:
        found = ds.urban.summary("county", units="cells").areas["area"]
        ours["from polygons"]()
        peak = worker_peak(client)
        FORMS[FASTEST](corner)  # imports and compiles on the workers
        counted = []
        seconds = race(ours | {"flox": lambda: counted.append(FORMS[FASTEST](ds))}, 3)
    np.testing.assert_array_equal(found, counted[0].ravel())
    more = {"speed-up": seconds["flox"] / seconds["summary"], "GB a worker": peak}
    return pd.concat([pd.Series({"M cells": ds.landuse.size / 1e6}), seconds, pd.Series(more)])


def outlines(ds: xr.Dataset) -> pd.Series:
    with workers() as client:
        ds.isel(y=slice(4096, 8192), x=slice(4096, 8192)).urban.boundaries()  # imports and compiles on the workers
        seconds, found = timed(lambda: ds.urban.boundaries(protected=ds.county < 30))
        return pd.Series({"boundaries": len(found.polygons), "seconds": seconds, "GB a worker": worker_peak(client)})


def tenth_run() -> xr.Dataset:
    return with_counties(stored_province(TENTH_SIDE).urban.simulate("logistic", end=2030))


if __name__ == "__main__":
    announce(__doc__)
    run = stored("counties-run.zarr", tenth_run)
    if "--forms" in sys.argv:
        with workers():
            contestants = {name: partial(form, run.isel(year=slice(2))) for name, form in FORMS.items()}
            race(contestants, 1)  # compiles
            show(race(contestants, 1))
    else:
        province = stored("counties-province.zarr", lambda: with_counties(stored_province(FULL_SIDE)))
        show(pd.DataFrame({"province, 2 maps": measure(province), "a tenth of it, 11 maps": measure(run)}).T, 2)
        show(outlines(province), 2)

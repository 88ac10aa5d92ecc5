"""What all drivers share: dates, and the mark of those made from land use."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, Protocol

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks import Layer
from ..errors import InputError, whole
from ..io import dates, landscape, vectors
from ..io.dates import by_year
from ..io.grid import Grid
from ..io.legend import Legend

Make = Callable[[Any], da.Array]
MEASURE = "measure"  # the attribute that tells add_planned what a driver holds


def add(ds: xr.Dataset, name: str, source: Any, make: Make, as_of: int | None, **attrs: Any) -> xr.Dataset:
    """Add `make(source)`, or that of each year's part if the source is dated."""
    attrs |= dates.marks_of(source)
    dated = by_year(name, source)
    if as_of is not None:
        if dated:
            raise InputError(f"as_of dates a single layer, but {name!r} has a layer for each of {list(dated)}.")
        attrs[dates.AS_OF] = whole("as_of", as_of)
    layers = {year: make(part) for year, part in dated.items()} if dated else make(source)
    return landscape.with_driver(ds, name, layers, attrs)


class Located(Protocol):
    """A raster's frame, or parcels."""

    @property
    def grid(self) -> Grid: ...


def reader(name: str, frame: Located, where: vectors.Where, layer: str | None, crs: Any) -> Callable[[Any], Any]:
    """A function from a source to its chosen features, in the landscape's CRS."""

    def read(source: Any) -> Any:
        if not vectors.is_vector(source):
            raise InputError(f"{name!r} needs features: a vector file, a table of points or a GeoDataFrame.")
        return vectors.read_features(name, source, frame.grid, where, crs, layer)

    return read


def add_from_driver(ds: xr.Dataset, name: str, driver: str, make: Make, as_of: int | None, **attrs: Any) -> xr.Dataset:
    """Add `make(layer)` for each layer of a driver that holds magnitudes."""
    years = landscape.driver_years(ds, driver)
    if ds[driver].attrs.get(dates.CATEGORICAL):
        raise InputError(f"The driver {driver!r} is categorical, and {name!r} would treat its codes as magnitudes.")
    if landscape.from_landuse(ds, driver):
        attrs[dates.FROM_LANDUSE] = 1
    if dates.AS_OF in ds[driver].attrs:
        attrs[dates.AS_OF] = ds[driver].attrs[dates.AS_OF]
    layers = {year: landscape.driver_layer(ds, driver, year) for year in years or ()}
    return add(ds, name, layers or landscape.driver_layer(ds, driver, None), make, as_of, **attrs)


def add_from_classes(
    ds: xr.Dataset,
    name: str,
    classes: Any,
    make: Callable[[Layer, tuple[int, ...]], da.Array],
    as_of: int | None,
    **attrs: Any,
) -> xr.Dataset:
    """Add `make(map, codes)` for each year's map, marked so that no forecast reads a later one."""
    codes = landscape.legend_of(ds).find(name, classes)
    maps = {year: landscape.map_of(ds, year) for year in landscape.years_of(ds)}
    return add(ds, name, maps, lambda layer: make(layer, codes), as_of, **{dates.FROM_LANDUSE: 1}, **attrs)


def names_classes(source: Any, legend: Legend) -> bool:
    """Whether a source is classes of the landscape, not a file or an array."""
    listed = source if isinstance(source, list | tuple | set) else [source]
    # A word that is no path was meant as a class, and gets the error that lists them.
    return all(
        isinstance(item, int | np.integer)
        or (isinstance(item, str) and (item in legend.names or not set(item) & set("./\\:")))
        for item in listed
    )


def among(values: Any, codes: tuple[int, ...]) -> Any:
    """As np.isin, which is slow for a few codes."""
    return reduce(np.logical_or, (values == code for code in codes))

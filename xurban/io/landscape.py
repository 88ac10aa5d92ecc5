"""The layout of a landscape Dataset. Everything about it is in its variables and attributes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks import Layer, default_sides
from ..errors import InputError, whole
from .grid import GRID_MAPPING, Grid
from .legend import Legend

# Attributes of drivers.
CATEGORICAL = "categorical"
FROM_LANDUSE = "from_landuse"
AS_OF = "as_of"
RESAMPLING = "resampling"
# An attribute of land use: earlier maps were corrected from those up to this year.
SMOOTHED_THROUGH = "smoothed_through"


def assemble(maps: Layer, years: Sequence[int], legend: Legend, grid: Grid) -> xr.Dataset:
    """A landscape without drivers."""
    landuse = _variable(("year", "y", "x"), maps, legend.to_attrs())
    return xr.Dataset({"landuse": landuse}, grid.coords()).assign_coords(
        year=np.array(years, np.int64)
    )


def with_driver(
    ds: xr.Dataset, name: str, layers: Layer | Mapping[int, Layer], attrs: Mapping[str, Any]
) -> xr.Dataset:
    """Add one layer, or layers by year on a dimension of their own."""
    if not isinstance(name, str) or not name.strip(" .") or name.startswith("__") or "/" in name:
        raise InputError(
            f"A driver's name must be text without '/' or a leading '__', not {name!r}."
        )
    if name in ds.variables or name in ds.dims:
        raise InputError(
            f"The landscape already has {name!r}. Choose another name, or drop it first."
        )
    if not isinstance(layers, Mapping):
        return ds.assign({name: _variable(("y", "x"), layers, attrs)})
    dimension, years = f"{name}_year", sorted(layers)
    stacked = _variable((dimension, "y", "x"), da.stack([layers[year] for year in years]), attrs)
    dated = ds.drop_vars(dimension, errors="ignore").assign({name: stacked})
    return dated.assign_coords({dimension: np.array(years, np.int64)})


def legend_of(ds: xr.Dataset) -> Legend:
    if "landuse" not in ds or "urban_values" not in ds["landuse"].attrs:
        raise InputError(
            "This Dataset is not a landscape: it lacks a 'landuse' variable with its classes. "
            "Make it with xurban.open_landscape, or call ds.urban.configure(classes=..., urban=...)."
        )
    landuse = ds["landuse"]
    if landuse.dtype.kind not in "iu":
        raise InputError(
            f"landuse has become {landuse.dtype}, as it does after where() or a merge. "
            "Call ds.urban.configure(classes=..., urban=...) again, which takes NaN as nodata."
        )
    return Legend.from_attrs(landuse.attrs, landuse.dtype)


def years_of(ds: xr.Dataset) -> list[int]:
    """The years that have a map, ascending."""
    if "year" not in ds.coords:
        raise InputError("The landscape has no 'year' coordinate.")
    return sorted(np.atleast_1d(ds["year"]).tolist())


def map_year(ds: xr.Dataset, argument: str, year: object, default: int) -> int:
    """A year that has a map; if it is None, the one at position `default`."""
    years = years_of(ds)
    if year is None:
        return years[default]
    if (checked := whole(argument, year)) not in years:
        listed = ", ".join(map(str, years))
        raise InputError(
            f"{argument}={year}: there is no land-use map of {year}. The years are {listed}."
        )
    return checked


def require_unsmoothed(ds: xr.Dataset, argument: str, year: int) -> None:
    """Refuse a last map that was corrected from later ones."""
    if year < (through := ds["landuse"].attrs.get(SMOOTHED_THROUGH, year)):
        raise InputError(
            f"{argument}={year}, but the maps were smoothed with those up to {through}, which gives the "
            f"future away. Use smooth(end={year}) on the original maps."
        )


def map_of(ds: xr.Dataset, year: int) -> Layer:
    return _layer(ds, "landuse", "year", year)


def driver_names(ds: xr.Dataset) -> list[str]:
    """Sorted, as stores do not keep the order of variables."""
    on_grid = (name for name, layer in ds.data_vars.items() if {"y", "x"} <= set(layer.dims))
    return sorted(str(name) for name in on_grid if name != "landuse")


def driver_years(ds: xr.Dataset, name: str) -> list[int] | None:
    """The years of a dated driver, or None."""
    dimension = _date_dimension(ds, name)
    return None if dimension is None else sorted(np.atleast_1d(ds[dimension]).tolist())


def driver_dates(ds: xr.Dataset, name: str, years: Sequence[float]) -> list[int | None]:
    """The date of the layer for the step from each of a run's `years`; None if it is undated."""
    dates = driver_years(ds, name)
    if dates is None:
        return [None] * len(years)
    if dates[0] > years[0]:
        raise InputError(
            f"The driver {name!r} starts in {dates[0]}, but a layer of {years[0]:.0f} or earlier is "
            "needed. Add one, or leave the driver out with fit(drivers=[...])."
        )
    # Later layers of a driver made from land use would give away the maps to be forecast.
    held = from_landuse(ds[name])
    return [dates[bisect_right(dates, years[0] if held else year) - 1] for year in years]


def from_landuse(layer: xr.DataArray) -> bool:
    """Whether a layer is marked as made from land use, or shares the maps' own years."""
    return bool(layer.attrs.get(FROM_LANDUSE)) or "year" in layer.dims


def marks_of(layer: xr.DataArray) -> dict[str, Any]:
    """The attributes that a driver made from `layer` inherits."""
    dated = {AS_OF: layer.attrs[AS_OF]} if AS_OF in layer.attrs else {}
    return dated | ({FROM_LANDUSE: 1} if from_landuse(layer) else {})


def driver_layer(ds: xr.Dataset, name: str, year: int | None) -> Layer:
    return _layer(ds, name, _date_dimension(ds, name), year)


def _date_dimension(ds: xr.Dataset, name: str) -> str | None:
    if name not in ds.data_vars or not {"y", "x"} <= set(ds.variables[name].dims):
        present = ", ".join(driver_names(ds)) or "none"
        raise InputError(
            f"The driver {name!r} is missing from the landscape, whose drivers are: {present}."
        )
    others = [
        str(dimension) for dimension in ds.variables[name].dims if dimension not in ("y", "x")
    ]
    if not others:
        return f"{name}_year" if f"{name}_year" in ds.coords else None
    if len(others) > 1 or others[0] not in ds.coords or ds[others[0]].dtype.kind not in "iu":
        raise InputError(
            f"The driver {name!r} has the dimensions {', '.join(others)} beside y and x. "
            "It may have one, with whole years as its coordinate."
        )
    return others[0]


def _layer(ds: xr.Dataset, name: str, dimension: str | None, year: int | None) -> Layer:
    variable = ds.variables[name]
    if dimension in variable.dims:
        variable = variable.isel({dimension: ds[dimension].to_numpy().tolist().index(year)})
    if variable.ndim != 2:
        raise InputError(
            f"{name} has the dimensions {ds.variables[name].dims}. Select one map a year."
        )
    return data_of(variable.transpose("y", "x"))


def data_of(variable: xr.Variable) -> Layer:
    """A layer's array, without loading one that xarray opened lazily but unchunked."""
    if variable.chunks is None and not variable._in_memory:
        variable = variable.chunk(default_sides(variable.shape))
    return variable.data


def _variable(dims: tuple[str, ...], data: Layer, attrs: Mapping[str, Any]) -> xr.Variable:
    return xr.Variable(dims, data, dict(attrs), {"grid_mapping": GRID_MAPPING})

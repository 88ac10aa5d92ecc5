"""The layout of a landscape Dataset. Everything about it is in its variables and attributes."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks import Layer, default_sides
from ..errors import InputError, whole
from .dates import FROM_LANDUSE, smoothed_through
from .grid import GRID_MAPPING, Grid
from .legend import Legend

RESAMPLING = "resampling"
# On land use: the year dimensions of drivers made from it. xr.where can wipe their own marks.
DERIVED = "derived_dimensions"
ZONE_PAIRS = ("origin", "destination")


def has_parcels(data: Any) -> bool:
    return "parcel" in getattr(data, "dims", ())


def require_cells(data: Any) -> None:
    if has_parcels(data):
        Grid.of(data)  # refuses them, and says how to make a raster


def space_of(ds: xr.Dataset) -> tuple[str, ...]:
    """The dimensions of one map."""
    return ("parcel",) if has_parcels(ds) else ("y", "x")


def assemble(maps: Layer, years: Sequence[int], legend: Legend, grid: Grid, **leading: Any) -> xr.Dataset:
    """A landscape without drivers. `leading` gives the labels of any dimensions before the year."""
    return with_maps(xr.Dataset(coords=grid.coords()), maps, years, legend, **leading)


def with_maps(places: xr.Dataset, maps: Layer, years: Sequence[int], legend: Legend, **leading: Any) -> xr.Dataset:
    """As `assemble`, on the coordinates of cells or parcels."""
    landuse = _variable((*leading, "year", *space_of(places)), maps, legend.to_attrs())
    return places.assign(landuse=landuse).assign_coords(year=_years("year", years, True), **leading)


def bare(ds: xr.Dataset) -> xr.Dataset:
    """Only the coordinates of the parcels."""
    kept = {name for name, own in ds.coords.items() if own.dims == ("parcel",)} | {GRID_MAPPING}
    places = ds.drop_vars(set(ds.variables) - kept)
    places.attrs = {}
    return places


def with_driver(ds: xr.Dataset, name: str, layers: Layer | Mapping[int, Layer], attrs: Mapping[str, Any]) -> xr.Dataset:
    """Add one layer, or layers by year on a dimension of their own."""
    if not isinstance(name, str) or not name.strip(" .") or name.startswith("__") or "/" in name:
        raise InputError(f"A driver's name must be text without '/' or a leading '__', not {name!r}.")
    if name in ds.variables or name in ds.dims:
        raise InputError(f"The landscape already has {name!r}. Choose another name, or drop it first.")
    if not isinstance(layers, Mapping):
        return ds.assign({name: _variable(space_of(ds), layers, attrs)})
    dimension, years = f"{name}_year", sorted(layers)
    stacked = _variable((dimension, *space_of(ds)), da.stack([layers[year] for year in years]), attrs)
    dated = ds.drop_vars(dimension, errors="ignore").assign({name: stacked})
    derived = _derived_dimensions(ds) - {dimension} | ({dimension} if FROM_LANDUSE in attrs else set())
    if derived != _derived_dimensions(ds):
        dated["landuse"] = dated["landuse"].assign_attrs({DERIVED: json.dumps(sorted(derived), ensure_ascii=False)})
    return dated.assign_coords({dimension: _years(dimension, years, FROM_LANDUSE in attrs)})


def legend_of(ds: xr.Dataset) -> Legend:
    attrs = ds.variables["landuse"].attrs if "landuse" in ds else {}
    if "urban_values" not in attrs or not {"nodata", "_FillValue"} & set(attrs):
        raise InputError(
            "This Dataset is not a landscape: it lacks a 'landuse' variable with its classes. "
            "Make it with xurban.open_landscape, or call ds.urban.configure(classes=..., urban=...)."
        )
    landuse = ds["landuse"]
    if landuse.dtype.kind not in "iu" and has_parcels(ds):
        raise InputError(f"landuse has become {landuse.dtype}, as after where(). Select with ds.isel(parcel=flags).")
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
        raise InputError(f"{argument}={year}: there is no land-use map of {year}. The years are {listed}.")
    return checked


def require_unsmoothed(ds: xr.Dataset, argument: str, year: int) -> None:
    """Refuse a last map that was corrected from later ones."""
    if year < (through := smoothed_through(ds["landuse"]) or year):
        raise InputError(
            f"{argument}={year}, but the maps were smoothed with those up to {through}, which gives the "
            f"future away. Use smooth(end={year}) on the original maps."
        )


def map_of(ds: xr.Dataset, year: int) -> Layer:
    return _layer(ds, "landuse", "year", year)


def hidden_after(ds: xr.Dataset, year: int, shown: Layer) -> xr.Dataset:
    """With nodata in the maps after `year`, except on the land that is `shown`."""
    landuse, known = ds["landuse"], (ds["year"].variable <= year) | xr.Variable(space_of(ds), shown)
    hidden = landuse.variable.where(known, landuse.dtype.type(legend_of(ds).nodata))
    return ds.assign(landuse=landuse.copy(data=hidden.transpose(*landuse.dims).data))


def driver_names(ds: xr.Dataset) -> list[str]:
    """Sorted, as stores do not keep the order of variables."""
    on_grid = (name for name, layer in ds.data_vars.items() if set(space_of(ds)) <= set(layer.dims))
    return sorted(str(name) for name in on_grid if name != "landuse")


def driver_years(ds: xr.Dataset, name: str) -> list[int] | None:
    """The years of a dated driver, or None."""
    dimension = _date_dimension(ds, name)
    return None if dimension is None else sorted(np.atleast_1d(ds[dimension]).tolist())


def driver_dates(ds: xr.Dataset, name: str, years: Sequence[float]) -> list[int | None]:
    """The date of the layer for the step from each of a run's `years`; None if it is undated."""
    dates = driver_years(ds, name)
    held = from_landuse(ds, name)
    if dates is None and held:
        raise InputError(
            f"The driver {name!r} was made from land use but has lost its year, so it could give the future away. "
            f"Keep its {name}_year coordinate, or delete its attribute {FROM_LANDUSE!r} if it is safe."
        )
    if dates is None:
        return [None] * len(years)
    if dates[0] > years[0]:
        raise InputError(
            f"The driver {name!r} starts in {dates[0]}, but a layer of {years[0]:.0f} or earlier is "
            "needed. Add one, fit from a later start=, or leave the driver out with fit(drivers=[...])."
        )
    # Later layers of a driver made from land use would give away the maps to be forecast.
    return [dates[bisect_right(dates, years[0] if held else year) - 1] for year in years]


def from_landuse(ds: xr.Dataset, name: str) -> bool:
    """Whether a driver is marked as made from land use, or has the years of one that is."""
    dimension = _date_dimension(ds, name)
    marked = any(ds.variables[carrier].attrs.get(FROM_LANDUSE) for carrier in (name, dimension) if carrier)
    return marked or dimension in {"year", *_derived_dimensions(ds)}


def _derived_dimensions(ds: xr.Dataset) -> set[str]:
    return set(json.loads(ds.variables["landuse"].attrs.get(DERIVED, "[]")))


def driver_layer(ds: xr.Dataset, name: str, year: int | None) -> Layer:
    """A driver's values, with NaN for the nodata that one assigned by hand may declare."""
    layer, nodata = _layer(ds, name, _date_dimension(ds, name), year), nodata_of(ds.variables[name])
    return layer if nodata is None else np.where(layer == nodata, np.float32(np.nan), layer)


def nodata_of(array: xr.Variable) -> float | None:
    """The value that marks an array's empty cells, unless that is NaN."""
    marks = (array.attrs.get(key) for key in ("nodata", "_FillValue", "missing_value"))
    return as_stored(next((mark for mark in marks if mark is not None), None), array.dtype)


def as_stored(nodata: float | None, dtype: np.dtype) -> float | None:
    """A nodata value as cells of this type hold it: files give it in double precision."""
    if nodata is None or np.isnan(nodata):
        return None
    with np.errstate(over="ignore"):
        return float(dtype.type(nodata)) if dtype.kind == "f" else float(nodata)


def _own_space(ds: xr.Dataset, name: str) -> tuple[str, ...]:
    return ZONE_PAIRS if set(ZONE_PAIRS) <= set(ds.variables[name].dims) else space_of(ds)


def _date_dimension(ds: xr.Dataset, name: str) -> str | None:
    if name not in ds.data_vars or not set(_own_space(ds, name)) <= set(ds.variables[name].dims):
        present = ", ".join(driver_names(ds)) or "none"
        raise InputError(f"The driver {name!r} is missing from the landscape, whose drivers are: {present}.")
    others = [str(dimension) for dimension in ds.variables[name].dims if dimension not in _own_space(ds, name)]
    if not others:
        return f"{name}_year" if f"{name}_year" in ds.coords else None
    if len(others) > 1 or others[0] not in ds.coords or ds[others[0]].dtype.kind not in "iu":
        raise InputError(
            f"The driver {name!r} has the dimensions {', '.join(others)} beside those of a map. "
            "It may have one, with whole years as its coordinate."
        )
    return others[0]


def _layer(ds: xr.Dataset, name: str, dimension: str | None, year: int | None) -> Layer:
    variable = ds.variables[name]
    if dimension in variable.dims:
        variable = variable.isel({dimension: ds[dimension].to_numpy().tolist().index(year)})
    if variable.ndim != len(space := _own_space(ds, name)):
        raise InputError(
            f"{name} has the dimensions {ds.variables[name].dims}. Select one map a year, "
            f"as in .isel({variable.dims[0]}=0)."
        )
    return data_of(variable.transpose(*space))


def data_of(variable: xr.Variable) -> Layer:
    """A layer's array, without loading one that xarray opened lazily but unchunked."""
    if variable.chunks is None and not variable._in_memory:
        variable = variable.chunk(default_sides(variable.shape) if variable.ndim == 2 else -1)
    return variable.data


def _years(dimension: str, years: Sequence[int], from_landuse: bool) -> xr.Variable:
    return xr.Variable(dimension, np.array(years, np.int64), {FROM_LANDUSE: 1} if from_landuse else {})


def _variable(dims: tuple[str, ...], data: Layer, attrs: Mapping[str, Any]) -> xr.Variable:
    return xr.Variable(dims, data, dict(attrs), {"grid_mapping": GRID_MAPPING})

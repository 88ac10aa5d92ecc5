"""Opening a landscape of parcels."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from ..drivers import adding
from ..errors import InputError, listed, whole
from ..io import dates, landscape, vectors
from ..io.geometry import PARCEL, parcel_coords
from ..io.legend import Classes
from . import subdivide as cutting
from .frame import Parcels
from .labels import NODATA_NUMBERS, coded
from .polygons import read_polygons, repaired, true_to_scale
from .zonal import largest_share, zonal

SLIVER = 1  # square metres
FOUND = "found"  # the attribute of land use that counts what was wrong with the source


def open_parcels(
    source: Any,
    *,
    landuse: Mapping[int, Any] | str,
    drivers: Any = None,
    classes: Any = None,
    frozen: Classes = (),
    urban: Classes | None = None,
    reclassify: Any = None,
    nodata: Any = None,
    categorical: Iterable[str] = (),
    id: str | None = None,
    subdivide: float | Mapping[str, Any] | None = None,
    layer: str | Mapping[int, str] | None = None,
    crs: Any = None,
) -> xr.Dataset:
    """Open polygons as a landscape with `landuse(year, parcel)`, in the source's order.

    Parameters
    ----------
    source
        A GeoPackage, Shapefile, GeoJSON, GeoParquet or GeoDataFrame; or one for each year, of which the first
        gives the parcels.
    landuse
        Each year's column, `{2012: "use12"}`, or one column for all the sources. A year may also be
        `(polygons, column)`. Of other polygons, a parcel takes the class that covers most of it, if half of it has one.
    drivers
        Columns; or a mapping from names to a column, a raster, or either by year. Of a raster, a parcel gets the mean.
    classes
        Names by code, a list of names, or names by the source's text. By default, the values found.
    frozen
        Classes that neither gain nor lose.
    urban
        The classes that growth boundaries and population speak of; by default all that are not frozen.
    reclassify
        From the source's values to classes, or to None: a mapping, or a table with the columns `from` and `to`.
    nodata
        Values that mark unlabelled parcels, beside empty cells. Those parcels never change.
    categorical
        Drivers whose numbers are codes. Of a raster, a parcel then gets the one that covers most.
    id
        A column to keep as the coordinate `id`. It may repeat.
    subdivide
        A largest area in square metres, or arguments of `ds.urban.subdivide`. Parcels are cut before other
        polygons and rasters are read, so each piece gets its own values.
    layer, crs
        The layer of a file that has several, or one for each year; and the CRS of polygons that carry none.

    Examples
    --------
    >>> import geopandas, shapely
    >>> lots = shapely.box(np.array([0, 20]) + 500_000, 0, np.array([20, 50]) + 500_000, 10)
    >>> table = geopandas.GeoDataFrame({"then": ["vacant", "shop"], "now": ["Shop", None]}, geometry=lots, crs=32631)
    >>> ds = xurban.open_parcels(table, landuse={2010: "then", 2020: "now"})
    >>> ds["landuse"].values.tolist(), ds["area"].values.tolist()
    ([[2, 1], [1, 255]], [200.0, 300.0])
    """
    if isinstance(layer, Mapping):
        source = {year: read_polygons(f"landuse {year}", source, own, crs) for year, own in layer.items()}
        layer = None
    source, years = _by_year(source, landuse)
    given = read_polygons("source", source, layer, crs)
    features = true_to_scale("source", given)
    shapes, invalid = repaired(features.geometry)
    ds = parcel_coords(shapes, features.crs).assign_coords(parent=(PARCEL, np.arange(shapes.size)))
    ids = None if id is None else vectors.column_of("source", features, id)
    found = _found(ds, invalid, ids) | ({} if features is given else {"reprojected from": given.crs.name})
    if ids is not None:
        plain = ids.to_numpy() if ids.dtype.kind in "iu" and not ids.hasnans else None
        ds = ds.assign_coords(
            id=(PARCEL, ids.astype("string").to_numpy(object, na_value="") if plain is None else plain)
        )
    if subdivide is not None:
        options = dict(subdivide) if isinstance(subdivide, Mapping) else {"max_area": subdivide}
        if strangers := set(options) - {"max_area", "deviations", "parts", "passes", "roads"}:
            raise InputError(
                f"subdivide= takes max_area, deviations, parts, passes and roads; not {strangers.pop()!r}."
            )
        ds = cutting.subdivide(ds, **options)
    if (drawn := min((year for year, (own, _) in years.items() if own is None), default=max(years))) > min(years):
        ds["area"].attrs[dates.DRAWN_IN] = drawn
    parcels, rows = Parcels.of(ds), ds["parent"].to_numpy()

    others = {
        year: read_polygons(f"landuse {year}", own, layer, crs) for year, (own, _) in years.items() if own is not None
    }
    columns = {
        year: vectors.column_of(f"landuse {year}", others.get(year, features), column)
        for year, (_, column) in years.items()
    }
    legend, codes = coded(columns, classes, reclassify, nodata, urban, frozen)
    maps = np.array(
        [
            _by_overlap(parcels, year, others[year], own, legend.nodata) if year in others else own[rows]
            for year, own in codes.items()
        ],
        legend.dtype,
    )
    ds = landscape.with_maps(ds, parcels.lazy(maps), list(years), legend)
    ds["landuse"].attrs[FOUND] = json.dumps(found, ensure_ascii=False)
    named = _named(drivers)
    categorical = set(listed(categorical))
    if strangers := categorical - set(named):
        raise InputError(f"categorical names {strangers.pop()!r}, which is not among the drivers.")
    for name, own in named.items():
        if set(_parts(own)) & {str(column.name).casefold() for year, column in columns.items() if year not in others}:
            raise InputError(f"The driver {name!r} is a column of land use, which could give the future away.")
        ds = _with_driver(ds, parcels, features, name, own, name in categorical)
    return ds


def _by_year(source: Any, landuse: Any) -> tuple[Any, dict[int, tuple[Any, str]]]:
    """The polygons that give the parcels; and for each year any others, and the column."""
    sources = dates.by_year("source", source) if isinstance(source, Mapping) else None
    if sources and isinstance(landuse, str):
        landuse = dict.fromkeys(sources, landuse)
    if not isinstance(landuse, Mapping) or not landuse or (sources and set(landuse) != set(sources)):
        raise InputError(f"landuse must give a column for each year, as in {{2012: 'use12'}}; not {landuse!r}.")
    first = sources[min(sources)] if sources else source
    years = {}
    for year in sorted(whole("Each year of landuse", year) for year in landuse):
        own = landuse[year]
        polygons, column = (
            own if isinstance(own, tuple) and len(own) == 2 else (sources[year] if sources else first, own)
        )
        if not isinstance(column, str | int):
            raise InputError(f"landuse {year} must be a column's name, or (polygons, column).")
        years[year] = None if polygons is first else polygons, str(column)
    return first, years


def _found(ds: xr.Dataset, invalid: int, ids: pd.Series | None) -> dict[str, Any]:
    area, shapes = ds["area"].to_numpy(), ds[PARCEL].to_numpy()
    places = pd.Series(ds["centre_x"].to_numpy() + 1j * ds["centre_y"].to_numpy())
    counts = {
        "invalid, repaired": invalid,
        "multipart": (shapely.get_num_geometries(shapes) > 1).sum(),
        "without area": (area == 0).sum(),
        "slivers": ((area > 0) & (area < SLIVER)).sum(),
        "stacked on another": places.dropna().duplicated().sum(),
        "duplicate ids": 0 if ids is None else ids.dropna().duplicated().sum(),
    }
    return {key: int(count) for key, count in counts.items()}


def _by_overlap(parcels: Parcels, year: int, others: Any, codes: np.ndarray, nodata: int) -> np.ndarray:
    shapes = repaired(others.to_crs(parcels.crs).geometry)[0][codes != nodata]
    own, other = shapely.STRtree(shapes).query(parcels.shapes)
    if not own.size:
        raise InputError(f"No labelled polygon of landuse {year} overlaps the parcels. Check its CRS and column.")
    # Most parcels are drawn alike in both years, and then their neighbours need no overlay.
    same = shapely.equals_identical(parcels.shapes[own], shapes[other])
    shares, cut = same.astype(float), ~np.isin(own, own[same])
    overlaps = shapely.intersection(parcels.shapes[own[cut]], shapes[other[cut]])
    shares[cut] = shapely.area(overlaps) / shapely.area(parcels.shapes[own[cut]])
    best = largest_share(own, codes[codes != nodata][other], shares, parcels.area.size)[0]
    return np.where(np.bincount(own, shares, best.size) >= 0.5, best, nodata)


def _named(drivers: Any) -> dict[str, Any]:
    if drivers is None or isinstance(drivers, Mapping):
        return dict(drivers or {})
    if isinstance(drivers, str | list | tuple):
        return {name: name for name in listed(drivers)}
    raise InputError(f"drivers must be columns, or map names to columns or rasters; not {drivers!r}.")


def _parts(given: Any) -> list[str]:
    return [
        own.casefold() for own in (given.values() if isinstance(given, Mapping) else [given]) if isinstance(own, str)
    ]


def _with_driver(
    ds: xr.Dataset, parcels: Parcels, features: Any, name: str, given: Any, categorical: bool
) -> xr.Dataset:
    headers = {str(header).casefold() for header in features.columns}
    categories: list[str] = []

    def make(part: Any) -> Any:
        if vectors.is_vector(part):
            raise InputError(f"The driver {name!r} is features. Give those to add_distance or add_density.")
        if not isinstance(part, str) or (part.casefold() not in headers and set(part) & set("./\\:")):
            return parcels.lazy(zonal(parcels, name, part, "majority" if categorical else "mean"))
        column = vectors.column_of("source", features, part)
        coded_by_text = categorical and pd.to_numeric(column, errors="coerce").count() < column.count()
        if coded_by_text or not vectors.mostly_numbers(column):
            text = column.astype("string").str.strip().replace("", None)
            categories.extend(sorted(set(text.dropna()) - set(categories)))
            values = text.map({own: code for code, own in enumerate(categories, 1)}).to_numpy(float, na_value=np.nan)
        else:
            try:
                values = vectors.numbers_of("source", features, part)
            except InputError as error:
                raise InputError(f"{error} If it holds codes, name {name!r} in categorical=.") from None
            values = np.where(np.isin(values, NODATA_NUMBERS), np.nan, values)
        return parcels.lazy(values[ds["parent"].to_numpy()])

    added = adding.add(ds, name, given, make, None)
    added[name].attrs |= {dates.CATEGORICAL: 1} if categorical or categories else {}
    added[name].attrs |= {dates.CATEGORIES: json.dumps(categories, ensure_ascii=False)} if categories else {}
    return added

"""Points, lines and polygons: reading them in any CRS, and burning them into a grid."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from dask.base import tokenize
from rasterio.features import rasterize

from ..blocks import Graph, Node, Window, nested
from ..errors import InputError
from . import tables
from .grid import Grid, parse_crs
from .sources import Source
from .spelling import require_spelled

if TYPE_CHECKING:
    import geopandas as gpd

SUFFIXES = (
    ".shp",
    ".gpkg",
    ".geojson",
    ".json",
    ".fgb",
    ".kml",
    ".gml",
    ".gdb",
    ".zip",
    ".tab",
    ".mif",
    ".sqlite",
    ".pbf",
    ".osm",
    ".parquet",
    ".geoparquet",
)
COORDINATE_COLUMNS = {
    "x": ("x", "point_x", "lon", "lng", "long", "longitude", "easting", "经度"),
    "y": ("y", "point_y", "lat", "latitude", "northing", "纬度"),
}
Where = Mapping[str, Any] | str | Callable[[Any], Any] | None


def is_vector(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in SUFFIXES + tables.SUFFIXES
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(item, shapely.Geometry) for item in source)
    return isinstance(source, shapely.Geometry | pd.DataFrame | pd.Series)


def load_features(name: str, source: Any, layer: str | None = None) -> gpd.GeoDataFrame:
    """Features as they are given."""
    import geopandas as gpd

    if isinstance(source, shapely.Geometry | list | tuple):
        source = gpd.GeoSeries(source)
    if isinstance(source, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=source)
    if isinstance(source, gpd.GeoDataFrame):
        return source
    if isinstance(source, pd.DataFrame) or Path(source).suffix.lower() in tables.SUFFIXES:
        return _points(name, source, layer)
    return _file(name, os.path.expanduser(source), layer)


def read_features(
    name: str, source: Any, grid: Grid, where: Where = None, crs: Any = None, layer: str | None = None
) -> gpd.GeoDataFrame:
    """Features in the grid's CRS. `crs` is theirs, for those that do not carry one."""
    features = load_features(name, source, layer)
    features = _chosen(name, features[~shapely.is_missing(features.geometry.array) & ~features.is_empty], where)
    if features.crs is None:
        features = features.set_crs(_implied_crs(name, features, grid, parse_crs(crs)))
    elif grid.crs is None:
        raise InputError(f'{name} has a CRS but the landscape has none. Name it: ds.rio.write_crs("EPSG:...").')
    features = features if grid.crs is None else features.to_crs(grid.crs)
    if not np.isfinite(features.total_bounds).all():
        raise InputError(f"{name} has coordinates that do not fit its CRS. Are x and y swapped?")
    return features


def in_cells(geometries: Any, grid: Grid) -> np.ndarray:
    """Geometries in (column, row) coordinates, which shift to any window without rounding."""
    inverse = ~grid.transform
    return shapely.transform(np.asarray(geometries), lambda xy: np.column_stack(inverse @ tuple(xy.T)))


def token_of(geometries: np.ndarray) -> str:
    """Far quicker than Dask's token, which pickles each one."""
    coordinates, owners = shapely.get_coordinates(geometries, return_index=True)
    return tokenize(coordinates, owners, shapely.get_type_id(geometries))


def burn(name: str, geometries: Any, values: Any, fill: float, dtype: Any, grid: Grid) -> Source:
    """A raster of the value of the last feature over each cell; polygons go by the cell's centre."""
    shapes = in_cells(geometries, grid)
    values = np.broadcast_to(values, shapes.shape)
    tree = shapely.STRtree(shapes)

    def read(_: Graph, window: Window) -> Node:
        top, left, height, width = window
        found = np.sort(tree.query(shapely.box(left, top, left + width, top + height)))
        return nested(_burn, shapes[found], values[found], window, fill, dtype)

    identity = tokenize(token_of(shapes), values.copy(), fill, str(dtype))
    return Source(name, grid, np.dtype(dtype), None, read, identity)


def inside_polygons(name: str, source: Any, grid: Grid) -> Source:
    features = read_features(name, source, grid)
    require_polygons(name, features.geometry.array)
    require_overlap(name, features, grid)
    return burn(name, features.geometry, 1, 0, np.uint8, grid).then(np.bool_, bool, None)


def require_polygons(name: str, shapes: Any) -> None:
    if (shapely.get_dimensions(shapes) < 2).any():
        raise InputError(f"{name} holds points or lines, which have no inside. Pass polygons, or buffer them.")


def require_overlap(name: str, features: gpd.GeoDataFrame, grid: Grid) -> None:
    if not features.intersects(shapely.box(*grid.bounds)).any():
        raise InputError(f"{name} does not overlap the landscape. Check its CRS and extent.")


def _burn(shapes: np.ndarray, values: np.ndarray, window: Window, fill: float, dtype: Any) -> np.ndarray:
    burnt = np.full((window.height, window.width), fill, dtype)
    if shapes.size:
        # Mirrored, as GDAL takes the identity for no transform at all.
        mirrored = shapely.transform(shapes, lambda xy: xy * [1, -1])
        corner = Affine(1, 0, window.left, 0, -1, -window.top)
        # Far quicker than the geometries' own conversion to mappings.
        mappings = map(json.loads, shapely.to_geojson(mirrored))
        rasterize(zip(mappings, values.tolist(), strict=True), out=burnt, transform=corner)
    return burnt


def _file(name: str, path: str, layer: str | None) -> gpd.GeoDataFrame:
    import geopandas as gpd

    try:
        if path.lower().endswith("parquet"):
            return gpd.read_parquet(path)
        listed = gpd.list_layers(path).dropna()["name"].tolist()
        if layer not in listed and (layer is not None or len(listed) != 1):
            raise InputError(f"{name}: {path} has the layers {listed}. Choose one with layer=, or pass a GeoDataFrame.")
        return gpd.read_file(path, layer=layer or listed[0])
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{name}: cannot read {path}; it is missing or damaged ({error}).") from error


def _points(name: str, source: Any, sheet: str | None) -> gpd.GeoDataFrame:
    import geopandas as gpd

    table = tables.read_table(name, source, COORDINATE_COLUMNS, sheet)
    x, y = (tables.numbers(name, table[axis]) for axis in "xy")
    if len(lacking := table.index[x.isna() | y.isna()]):
        raise InputError(f"{name}, line {lacking[0]}: a coordinate is empty. Fill it in, or delete the row.")
    for i in range(table.shape[1]):
        with suppress(InputError):  # it stays text, and whoever needs numbers says why
            table.isetitem(i, tables.numbers(name, table.iloc[:, i]))
    return gpd.GeoDataFrame(table.mask(table == ""), geometry=gpd.points_from_xy(x, y))


def _implied_crs(name: str, features: gpd.GeoDataFrame, grid: Grid, given: Any) -> Any:
    """The CRS of features that carry none: if not given, lon/lat or the grid's, whichever puts them near it."""
    if grid.crs is None:
        return given
    west, south, east, north = grid.bounds
    vicinity = shapely.box(west, south, east, north).buffer(max(east - west, north - south))

    def near(shapes: gpd.GeoSeries, crs: Any) -> bool:
        placed = shapes.set_crs(crs).to_crs(grid.crs)
        return bool(np.isfinite(placed.total_bounds).all() and placed.intersects(vicinity).any())

    if given is not None:
        if not near(features.geometry, given) and near(features.geometry.affine_transform([0, 1, 1, 0, 0, 0]), given):
            raise InputError(
                f"{name} lies far from the landscape, and would lie on it with x and y swapped. Swap them."
            )
        return given
    for crs in ("EPSG:4326", grid.crs):
        if near(features.geometry, crs):
            return crs
    raise InputError(
        f"{name} has no CRS, and lies far from the landscape both as longitude and latitude and in the "
        "landscape's CRS. Pass crs=, and check that x and y are not swapped."
    )


def _chosen(name: str, features: gpd.GeoDataFrame, where: Where) -> gpd.GeoDataFrame:
    chosen = features
    if isinstance(where, Mapping):
        matches = np.ones(len(features), bool)
        for column, wanted in where.items():
            values = column_of(name, features, column)
            options = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
            text = values.astype(str).str.strip().str.casefold()
            spelled = [str(option).casefold() for option in options]
            require_spelled(f"{name}: where", spelled, text.dropna().unique().tolist())
            as_numbers = pd.to_numeric(pd.Series(options), errors="coerce").dropna().tolist()
            matches &= (values.isin(options + as_numbers) | text.isin(spelled)).to_numpy()
        chosen = features[matches]
    elif callable(where):
        chosen = features[where(features)]
    elif where is not None:
        raise InputError(f"where must be a mapping, as in {{'highway': ['primary']}}, or a function, not {where!r}.")
    if chosen.empty:
        raise InputError(f"{name} has no features" + ("." if where is None else f" that match where={where!r}."))
    return chosen


def numbers_of(name: str, features: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, also where the file holds it as text."""
    values = column_of(name, features, column)
    if not pd.api.types.is_numeric_dtype(values):
        values = tables.numbers(name, _blanked(values))
    return values.to_numpy(float, na_value=np.nan)


def mostly_numbers(values: pd.Series) -> bool:
    """Also if they are text with separators, a currency or a per cent sign."""
    if pd.api.types.is_numeric_dtype(values):
        return True
    text = _blanked(values)
    return 2 * text.str.fullmatch(r"\W{0,2}\d[\d\s.,']*([eE][-+]?\d+)?\W?").sum() >= (text != "").sum()


def _blanked(values: pd.Series) -> pd.Series:
    text = values.astype("string").fillna("").str.strip().astype(str)
    return text.mask(text.str.casefold().isin(tables.MISSING), "")


def column_of(name: str, features: pd.DataFrame, column: str) -> pd.Series:
    """A column, by its name in any letter case."""
    matches = [label for label in features.columns if str(label).casefold() == str(column).casefold()]
    if (matches.count(column) or len(matches)) != 1:
        found = "several columns" if matches else "no column"
        raise InputError(f"{name} has {found} {column!r}. Its columns are: {', '.join(map(str, features.columns))}.")
    return features[column if column in matches else matches[0]]

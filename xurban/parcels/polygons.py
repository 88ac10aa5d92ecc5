"""Polygons as they come from files, made fit to compute with."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine

from ..errors import InputError
from ..io import vectors
from ..io.grid import Grid, parse_crs

MOST_PARCELS = 10_000_000


def require_few(count: float) -> None:
    if count > MOST_PARCELS:
        raise InputError(f"That makes {count:,.0f} parcels, and the limit is {MOST_PARCELS:,}.")


def read_polygons(name: str, source: Any, layer: str | None, crs: Any) -> Any:
    """A GeoDataFrame with a CRS, and with every row of the source."""
    if not vectors.is_vector(source):
        raise InputError(f"{name} must be a GeoPackage, Shapefile, GeoJSON, GeoParquet or GeoDataFrame: {source!r}.")
    features = vectors.load_features(name, source, layer)
    require_few(len(features))
    if not (shapely.get_dimensions(features.geometry.array[~features.is_empty]) == 2).any():
        raise InputError(f"{name} holds no polygons.")
    if features.crs is None and crs is None:
        raise InputError(f'{name} has no CRS, so its areas and distances are unknown. Pass crs="EPSG:...".')
    return features.set_crs(parse_crs(crs)) if features.crs is None else features


def true_to_scale(name: str, features: Any) -> Any:
    """In their own CRS if that keeps areas, and otherwise in their UTM zone."""
    west, south, east, north = features.total_bounds
    if features.crs.is_geographic and not (abs(south) <= 90 >= abs(north) and abs(west) <= 360 >= abs(east)):
        raise InputError(f"{name} is said to be in degrees, but reaches to ({east:,.0f}, {north:,.0f}). Check its CRS.")
    try:
        Grid((1, 1), Affine(east - west, 0, west, 0, south - north, north), parse_crs(features.crs)).cell_area()
    except InputError:
        try:
            return features.to_crs(features.estimate_utm_crs())
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{name} has coordinates that do not fit its CRS ({error}).") from None
    return features


def repaired(geometries: Any) -> tuple[np.ndarray, int]:
    """Valid, flat polygons, with an empty one for whatever has no area; and how many were invalid."""
    shapes = np.array(geometries, object)
    raised = shapely.has_z(shapes)
    shapes[raised] = shapely.force_2d(shapes[raised])
    invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    return only_areas(shapes), int(invalid.sum())


def only_areas(shapes: np.ndarray) -> np.ndarray:
    """Without the points and lines that repairing and cutting leave. It changes `shapes`."""
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    shapes[~(shapely.area(shapes) > 0)] = shapely.Polygon()
    return shapes


def ragged(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `kernels.polygons` takes them."""
    xy = shapely.get_coordinates(shapes)
    sizes = shapely.get_num_coordinates(shapes)
    simple = (shapely.get_num_geometries(shapes) == 1) & (shapely.get_num_interior_rings(shapes) == 0)
    simple &= shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    if simple.all():  # taking rings apart is slow, and one alone may wind either way
        return xy, np.append(0, np.cumsum(sizes)), np.arange(shapes.size + 1)
    _, xy, (rings, *levels) = shapely.to_ragged_array(shapely.orient_polygons(shapes))
    return xy, rings.astype(np.int64), (levels[0][levels[1]] if levels[1:] else levels[0]).astype(np.int64)


def ragged_cells(shapes: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `ragged`, with vertices in (column, row)."""
    xy, rings, firsts = ragged(shapes)
    return np.column_stack(~grid.transform @ tuple(xy.T)), rings, firsts


def in_crs(shapes: np.ndarray, crs: Any, grid: Grid) -> np.ndarray:
    """In that of the grid, if it has one."""
    if grid.crs in (None, crs):
        return shapes
    move = pyproj.Transformer.from_crs(crs, grid.crs, always_xy=True).transform
    return shapely.transform(shapes, move, interleaved=False)


def boxes_of(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """The cells under each shape's bounds, as far as the grid goes."""
    bounds = shapely.bounds(shapes)
    corners = np.array([~grid.transform @ (bounds[:, x], bounds[:, y]) for x in (0, 2) for y in (1, 3)])
    boxes = np.concatenate([np.floor(corners.min(0)), np.ceil(corners.max(0))]).T
    return np.clip(np.nan_to_num(boxes), 0, grid.shape[::-1] * 2).astype(np.int64, order="C")

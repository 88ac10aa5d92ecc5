"""Choosing a new landscape's grid and blocks."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from affine import Affine
from rasterio.warp import calculate_default_transform, transform_bounds

from ..blocks import Blocks
from ..errors import InputError, number, whole
from . import align
from .grid import Grid, parse_crs
from .layers import Frame, open_tiles
from .sources import Source

Chunks = int | tuple[int, int] | Mapping[str, int] | None
FINEST = 200  # cells along the side of one of the first map


def frame_for(layers: Sequence[list[Source]], like: Any, crs: Any, resolution: Any, chunks: Chunks) -> Frame:
    """`layers` are all the rasters, the first map first."""
    others = [tiles[0].grid for tiles in layers]
    first = _borrow_location(_extent(layers[0]), others)
    if like is None:
        grid = first
    elif isinstance(like, Grid):
        grid = like
    elif isinstance(like, xr.Dataset) and {"y", "x"} <= set(like.dims):
        grid = Grid.of(like)
    else:
        grid = _borrow_location(_extent(open_tiles("like", like)), others)
    grid = _named(grid, parse_crs(crs))
    origins = (grid, first) if first.crs else (grid,)
    grid = _regridded(grid, parse_crs(crs) or grid.crs, resolution)
    if chunks is None:
        return Frame(grid, Blocks.like(grid), origins)
    sides = (chunks.get("y", -1), chunks.get("x", -1)) if isinstance(chunks, Mapping) else _pair("chunks", chunks)
    height, width = (
        size if side == -1 else whole("chunks", side, 1) for side, size in zip(sides, grid.shape, strict=True)
    )
    return Frame(grid, Blocks(grid.shape, (height, width)), origins)


def _pair(name: str, value: Any) -> list[Any]:
    if np.shape(value) not in [(), (2,)]:
        raise InputError(f"{name} must be one number or two, not {value!r}.")
    return np.broadcast_to(value, 2).tolist()


def _extent(tiles: list[Source]) -> Grid:
    return align.union([(tile.north_up() if tile.grid.crs else tile).grid for tile in tiles])


def _borrow_location(grid: Grid, others: Sequence[Grid]) -> Grid:
    """A grid that lacks a CRS or a transform takes them from a layer that lies on it."""
    for other in sorted(others, key=lambda other: other.crs is None) if grid.crs is None else ():
        if not grid.located and other.located and other.shape == grid.shape:
            return other.north_up()
        if other.crs and other.north_up().window_in(named := replace(grid.north_up(), crs=other.crs)):
            return named
    return grid


def _named(grid: Grid, crs: Any) -> Grid:
    if grid.crs is not None or crs is None:
        return grid
    if not grid.located:
        raise InputError("crs= needs a first map with coordinates. Pass like= with a georeferenced raster.")
    if crs.is_projected and np.abs(grid.bounds).max() <= 360 and abs(grid.transform.a) < 0.5:
        raise InputError(
            "The first map has no CRS and looks like degrees, so crs= cannot name it. To reproject it, give it its own "
            'first: rioxarray.open_rasterio(path).rio.write_crs("EPSG:4326").'
        )
    return replace(grid.north_up(), crs=crs)


def _regridded(grid: Grid, crs: Any, resolution: Any) -> Grid:
    if crs == grid.crs and resolution is None and grid.transform.is_rectilinear:
        return grid
    if resolution is None and crs == grid.crs:
        resolution = abs(grid.transform.determinant) ** 0.5
    elif resolution is None:
        resolution = calculate_default_transform(grid.crs, crs, *grid.shape[::-1], *grid.bounds)[0].a
    dx, dy = (number("resolution", size, 1e-9) for size in _pair("resolution", resolution))
    west, south, east, north = grid.bounds if crs == grid.crs else transform_bounds(grid.crs, crs, *grid.bounds)
    if not np.isfinite([west, south, east, north]).all():
        raise InputError(f"The first map lies outside the area that crs={crs} covers.")
    shape = int(np.ceil((north - south) / dy - 1e-6)), int(np.ceil((east - west) / dx - 1e-6))
    if shape == (1, 1):
        raise InputError(f"resolution={resolution} leaves a single cell. It is in the units of the CRS; pass crs= too.")
    if math.prod(shape) > FINEST**2 * math.prod(grid.shape):
        raise InputError(
            f"resolution={resolution} makes {shape[0]:,} x {shape[1]:,} cells, over {FINEST} times as fine as the "
            "first map. It is in the units of the CRS, such as metres."
        )
    return Grid(shape, Affine(dx, 0, west, 0, -dy, north), crs)

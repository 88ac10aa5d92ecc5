"""Putting rasters on one grid: cropping, mosaicking and resampling, a window at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.warp import reproject, transform_bounds

from ..blocks import Blocks, Graph, Node, Window, nested
from ..errors import InputError
from .grid import SAME_CELL, Grid
from .sources import Source

# GDAL's result depends on the window that it is given, so resampling runs on fixed tiles.
TILE = 512
SOURCE_CELLS_A_TILE = 2048
# A source this much finer than the grid is aggregated, not sampled.
FINER = 1.4
Methods = tuple[Resampling, Resampling]  # to sample, and to aggregate
FOR_CLASSES = Resampling.nearest, Resampling.mode
FOR_MAGNITUDES = Resampling.bilinear, Resampling.average
# GDAL needs a CRS to resample; any does when both grids have none.
PLANE = CRS.from_epsg(3857)


def locate(source: Source, grid: Grid) -> Source:
    """Fill in what a raster does not say about its place, where the landscape's grid settles it."""
    own = source.grid
    if not own.located or not grid.located:
        if own.shape != grid.shape:
            raise InputError(
                f"{source.name} has {own.shape[0]} x {own.shape[1]} cells and the landscape "
                f"{grid.shape[0]} x {grid.shape[1]}, and one of them has no georeferencing to align by."
            )
        return replace(source, grid=grid)
    if grid.transform.e < 0:
        source = source.north_up()
    if (own.crs is None) == (grid.crs is None):
        return source
    sizes = [np.abs([each.transform.a, each.transform.e]) for each in (own, grid)]
    if not np.allclose(sizes[0], sizes[1], rtol=SAME_CELL / max(grid.shape), atol=0):
        lacking = source.name if own.crs is None else "The first map"
        raise InputError(
            f"{lacking} has no CRS, and the cells of {source.name} differ in size from the landscape's, so it "
            'cannot be aligned safely. Name the CRS: rioxarray.open_rasterio(path).rio.write_crs("EPSG:...").'
        )
    return replace(source, grid=replace(source.grid, crs=grid.crs))


def crop(source: Source, grid: Grid) -> Source | None:
    """The part of a source that is the grid, cell for cell, if it has one."""
    place = grid.window_in(source.grid)
    if place is None or place.overlap(source.grid.window) != place:
        return None

    def read(graph: Graph, window: Window) -> Node:
        return source.read(graph, window.shifted(place.top, place.left))

    return replace(source, grid=grid, read=read, identity=(source.identity, place))


def union(grids: Sequence[Grid]) -> Grid:
    """The first grid, extended to cover the others."""
    first = grids[0]
    windows = np.array([grid.window_in(first) or covering(grid, first) for grid in grids])
    corner = windows[:, :2].min(0)
    size = (windows[:, :2] + windows[:, 2:]).max(0) - corner
    return first.part(Window(*corner.tolist(), *size.tolist()))


def covering(grid: Grid, other: Grid) -> Window:
    """The cells of `other`, extended without end, that `grid` touches."""
    bounds = grid.bounds if grid.crs == other.crs else transform_bounds(grid.crs, other.crs, *grid.bounds)
    west, south, east, north = bounds
    corners = np.array([west, east] * 2), np.array([south, south, north, north])
    with np.errstate(invalid="ignore"):
        cells = np.nan_to_num(np.array(~other.transform @ corners), posinf=2**40, neginf=-(2**40))
    left, top = np.floor(cells.min(1) + 1e-6).astype(int).tolist()
    right, bottom = np.ceil(cells.max(1) - 1e-6).astype(int).tolist()
    return Window(top, left, bottom - top, right - left)


def place(tiles: Sequence[Source], grid: Grid, fill: float, choices: Methods) -> tuple[Source, str]:
    """Tiles whose empty cells hold `fill`, as one raster on `grid`; also how it was resampled.

    Where tiles overlap, the first that has a value gives it.
    """
    name = tiles[0].name
    tiles = [tile for tile in tiles if covering(grid, tile.grid).overlap(tile.grid.window)]
    if not tiles:
        raise InputError(
            f"{name} does not overlap the landscape, which spans "
            f"{tuple(round(float(edge), 2) for edge in grid.bounds)}. Check its CRS and extent."
        )
    if len(tiles) > 1 and all(tile.grid.window_in(tiles[0].grid) for tile in tiles):
        # Joined first, so that interpolation reaches across their seams.
        tiles = [_mosaic(tiles, union([tile.grid for tile in tiles]), fill)]
    methods = [_method(tile.grid, grid, choices) for tile in tiles]
    on_lattice = [
        tile if method is None else _resampled(tile, grid, fill, method)
        for tile, method in zip(tiles, methods, strict=True)
    ]
    used = sorted({method.name for method in methods if method is not None})
    return _mosaic(on_lattice, grid, fill), ", ".join(used) or "none"


def _cells_a_cell(source: Grid, grid: Grid) -> float:
    """How many cells of the source lie along the side of one of the grid, at most."""
    reach = 16
    sample = grid.part(Window(grid.shape[0] // 2, grid.shape[1] // 2, reach, reach))
    return (max(covering(sample, source)[2:]) - 1) / reach


def _method(source: Grid, grid: Grid, choices: Methods) -> Resampling | None:
    if source.window_in(grid):
        return None
    return choices[_cells_a_cell(source, grid) >= FINER]


def _mosaic(tiles: Sequence[Source], grid: Grid, fill: float) -> Source:
    places = [(tile, where) for tile in tiles if (where := tile.grid.window_in(grid))]
    dtype = tiles[0].dtype

    def read(graph: Graph, window: Window) -> Node:
        parts = [(tile, where, part) for tile, where in places if (part := where.overlap(window))]
        pieces = [tile.read(graph, part.within(where)) for tile, where, part in parts]
        return nested(_paste, window, fill, dtype, [part for _, _, part in parts], pieces)

    identity = ([tile.identity for tile in tiles], [where for _, where in places], grid.shape)
    return Source(tiles[0].name, grid, dtype, fill, read, identity)


def _resampled(source: Source, grid: Grid, fill: float, method: Resampling) -> Source:
    side = TILE
    while side > 1 and side * _cells_a_cell(source.grid, grid) > SOURCE_CELLS_A_TILE:
        side //= 2
    tiles = Blocks(grid.shape, (side, side))

    def read(graph: Graph, window: Window) -> Node:
        places, pieces = [], []
        for tile in tiles.touching(window):
            target = grid.part(tile.window)
            if needed := covering(target, source.grid).grown(2).overlap(source.grid.window):
                values, origin = source.read(graph, needed), source.grid.part(needed)
                pieces.append(nested(_warp, values, origin, target, fill, method))
                places.append(tile.window)
        return nested(_paste, window, fill, source.dtype, places, pieces)

    identity = (source.identity, str(source.grid), str(grid), method.name)
    return Source(source.name, grid, source.dtype, fill, read, identity)


def _warp(values: np.ndarray, source: Grid, target: Grid, fill: float, method: Resampling) -> np.ndarray:
    warped = np.full(target.shape, fill, values.dtype)
    # GDAL is several times slower when told of nodata, so it is told only where that matters.
    empty = np.isnan(values) if np.isnan(fill) else values == fill
    if empty.all():
        return warped
    nodata = fill if method != Resampling.nearest and empty.any() else None
    reproject(
        np.ascontiguousarray(values),
        warped,
        src_transform=source.transform,
        src_crs=source.crs or PLANE,
        src_nodata=nodata,
        dst_transform=target.transform,
        dst_crs=target.crs or PLANE,
        dst_nodata=nodata,
        init_dest_nodata=False,
        resampling=method,
        XSCALE=1,  # otherwise GDAL widens the bilinear kernel by the windows' sizes
        YSCALE=1,
    )
    return warped


def _paste(window: Window, fill: float, dtype: np.dtype, places: list[Window], pieces: list[np.ndarray]) -> np.ndarray:
    if places == [window]:
        return pieces[0]
    pasted = np.full((window.height, window.width), fill, dtype)
    for where, piece in reversed(list(zip(places, pieces, strict=True))):
        if part := where.overlap(window):
            values = piece[part.within(where).slices]
            known = ~np.isnan(values) if np.isnan(fill) else values != fill
            np.copyto(pasted[part.within(window).slices], values, where=known)
    return pasted

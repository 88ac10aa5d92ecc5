"""Statistics of a raster under each parcel, with cells weighted by how much of them it covers."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..blocks import Blocks, Graph, Window, compute
from ..errors import InputError, one_of
from ..io.grid import Grid
from ..io.layers import Frame, open_tiles
from ..kernels.polygons import coverage
from .polygons import boxes_of, in_crs, ragged_cells

if TYPE_CHECKING:
    from .frame import Parcels

STATISTICS = ("mean", "sum", "min", "max", "std", "majority")
TILE = 1024  # cells; the parcels that start in one are measured together
MOST_CELLS = 2 * 10**8  # in the boxes of one tile's parcels


def zonal(parcels: Parcels, name: str, raster: Any, statistic: str, keep_nodata: bool = False) -> np.ndarray:
    """NaN where a parcel has no cell with a value. "sum" shares each cell's value out by area."""
    one_of("statistic", statistic, STATISTICS)
    source, *others = open_tiles(name, raster)
    if others or not source.grid.located:
        raise InputError(f"{name} must be one raster that says where it lies. Mosaic tiles first, as in a VRT file.")
    grid, source = source.grid.north_up(), replace(source, nodata=None) if keep_nodata else source
    layer, _ = Frame(grid, Blocks.like(grid)).driver([source], statistic == "majority")
    shapes = in_crs(parcels.shapes, parcels.crs, grid)
    boxes = boxes_of(shapes, grid)
    on_it = np.flatnonzero((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]))
    if not on_it.size:
        raise InputError(f"{name} does not overlap the parcels. Check its CRS and extent.")
    tiles = (boxes[on_it, :2] // TILE) @ [1, grid.shape[1]]
    groups = [on_it[rows] for rows in pd.Series(tiles).groupby(tiles).indices.values()]
    graph, tasks = Graph(Blocks.like(grid)), []
    for i, own in enumerate(groups):
        if np.prod(boxes[own, 2:] - boxes[own, :2], axis=1).sum() > MOST_CELLS:
            raise InputError(f"{name} is too fine for parcels this large. Coarsen it, or subdivide them.")
        (left, top), (right, bottom) = boxes[own, :2].min(0).tolist(), boxes[own, 2:].max(0).tolist()
        window = Window(top, left, bottom - top, right - left)
        arguments = graph.window(layer, window), grid.part(window), shapes[own], boxes[own] - [left, top] * 2
        tasks.append(graph.add("zonal", (i,), _measure, *arguments, statistic))
    values = np.full(shapes.size, np.nan)
    values[np.concatenate(groups)] = np.concatenate(compute(graph, tasks))
    return values


def _measure(cells: np.ndarray, grid: Grid, shapes: np.ndarray, boxes: np.ndarray, statistic: str) -> np.ndarray:
    owners, where, shares = coverage(*ragged_cells(shapes, grid), boxes, grid.shape[1])
    values = cells.ravel()[where].astype(float)
    known = ~np.isnan(values)
    owners, values, shares = owners[known], values[known], shares[known]
    if statistic == "majority":
        return largest_share(owners, values, shares, shapes.size)[0]
    if statistic in ("min", "max"):
        return pd.Series(values).groupby(owners).agg(statistic).reindex(range(shapes.size)).to_numpy()
    covered = np.bincount(owners, shares, shapes.size)
    covered = np.where(covered > 0, covered, np.nan)
    means = np.bincount(owners, shares * values, shapes.size) / covered
    if statistic == "std":
        return np.sqrt(np.bincount(owners, shares * (values - means[owners]) ** 2, shapes.size) / covered)
    return means * covered if statistic == "sum" else means


def largest_share(owners: np.ndarray, values: np.ndarray, shares: np.ndarray, count: int) -> np.ndarray:
    """Two lines: each owner's value with the largest sum of shares, the lowest if tied; and that sum."""
    sums = pd.Series(shares).groupby([owners, values]).sum().round(9)
    owner, value = (sums.index.get_level_values(level).to_numpy() for level in (0, 1))
    order = np.lexsort((-sums.to_numpy(), owner))
    best = order[np.diff(owner[order], prepend=-1) > 0]
    found = np.full((2, count), np.nan)
    found[:, owner[best]] = value[best], sums.to_numpy()[best]
    return found

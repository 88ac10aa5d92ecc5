"""Kernel density of points and lines."""

from __future__ import annotations

from typing import Any

import dask.array as da
import numpy as np
import shapely
import xarray as xr
from dask.base import tokenize

from ..blocks import Block, Graph
from ..errors import InputError, number
from ..io import vectors
from ..io.layers import Frame
from ..kernels.smoothing import convolve
from . import adding, features

REACH = 4  # standard deviations
WIDEST_BANDWIDTH = 500  # cells


def add_density(
    ds: xr.Dataset,
    name: str,
    of: Any,
    *,
    bandwidth: float = 1000,
    weight: str | None = None,
    where: vectors.Where = None,
    layer: str | None = None,
    crs: Any = None,
    as_of: int | None = None,
) -> xr.Dataset:
    """Add a Gaussian kernel density: points, or kilometres of line, per square kilometre.

    Parameters
    ----------
    of
        Points or lines as for `add_distance`, or a mapping of them by year.
    bandwidth
        The kernel's standard deviation in metres. Features beyond the grid count too.
    weight
        A column that says how much each feature counts.
    where, layer, crs, as_of
        As for `add_distance`.
    """
    frame = Frame.of(ds)
    metres = np.array(frame.grid.cell_metres())
    bandwidth = number("bandwidth", bandwidth, 1e-3, WIDEST_BANDWIDTH * metres.min())
    kernels = [_gaussian(bandwidth / size) for size in metres]
    shapes: set[str] = set()

    def make(source: Any) -> da.Array:
        found = adding.reader(name, frame, where, layer, crs)(source)
        parts = features.single_parts(found.geometry)
        kinds = np.unique(shapely.get_dimensions(parts.shapes)).tolist()
        if kinds not in ([0], [1]):
            raise InputError(f"{name!r} needs only points or only lines. Pick them with where=, or take centroids.")
        shapes.add(["points", "lines"][kinds[0]])
        weights = np.ones(len(found)) if weight is None else vectors.numbers_of(name, found, weight)
        if (empty := np.isnan(weights)).any():
            raise InputError(
                f"{name}: {weight!r} is empty for {empty.sum():,} features, first at {found.index[empty][0]}."
            )
        segments = features.segments_of(parts, frame.grid)
        graph = Graph(frame.blocks, tokenize(segments, weights, kernels), metres)
        masses = graph.add("masses", (), _masses, segments, weights, kinds == [1], metres)
        return graph.array("density", graph.parts(_density, graph.each, masses, *kernels), np.float32)

    added = adding.add(ds, name, of, make, as_of, units="km-2", measure="density", bandwidth=bandwidth)
    added[name].attrs |= {"of": " and ".join(sorted(shapes))} | ({} if weight is None else {"weight": weight})
    return added


def _gaussian(deviation: float) -> np.ndarray:
    reach = int(REACH * deviation + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def _masses(segments: features.Segments, weights: np.ndarray, lines: bool, metres: np.ndarray) -> np.ndarray:
    """Rows, columns and densities of point masses, sorted by row."""
    pieces = segments.cut(metres.min())
    columns, rows = ((pieces.starts + pieces.ends) / 2 / metres[::-1]).T
    amounts = weights[pieces.owners] * (pieces.lengths / 1000 if lines else 1) / (metres.prod() / 1e6)
    return np.array([rows, columns, amounts])[:, np.argsort(rows, kind="stable")]


def _density(block: Block, masses: np.ndarray, along_y: np.ndarray, along_x: np.ndarray) -> np.ndarray:
    # One more cell all round takes the shares of the masses at the edge.
    top, left = block.top - along_y.size // 2 - 1, block.left - along_x.size // 2 - 1
    padded = np.zeros((block.height + along_y.size + 1, block.width + along_x.size + 1), np.float32)
    band = masses[:, slice(*np.searchsorted(masses[0], [top, top + padded.shape[0] - 1]))]
    rows, columns, amounts = band[:, (band[1] >= left) & (band[1] < left + padded.shape[1] - 1)]
    above, before = np.floor(rows).astype(np.int64), np.floor(columns).astype(np.int64)
    # Each mass is shared among the four nearest cells' centres.
    for down, share_y in enumerate([above + 1 - rows, rows - above]):
        for right, share_x in enumerate([before + 1 - columns, columns - before]):
            cells = (above + down - top) * padded.shape[1] + before + right - left
            np.add.at(padded.ravel(), cells, (amounts * share_y * share_x).astype(np.float32))
    return convolve(np.ascontiguousarray(padded[1:-1, 1:-1]), along_y, along_x)

"""Euclidean distance to classes, raster masks and vector features."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks import Block, Blocks, Graph, Layer, Node, nested
from ..blocks.patches import Patches, find_patches, numbered
from ..blocks.stash import stash, unstash
from ..errors import InputError, whole
from ..io import vectors
from ..io.landscape import legend_of
from ..io.layers import Frame
from ..kernels import distance
from . import adding, features


def add_distance(
    ds: xr.Dataset,
    name: str,
    to: Any,
    *,
    min_cells: int = 1,
    where: vectors.Where = None,
    layer: str | None = None,
    crs: Any = None,
    as_of: int | None = None,
) -> xr.Dataset:
    """Add the distance in metres from each cell's centre to the nearest target; NaN if there is none.

    Parameters
    ----------
    to
        Classes of the landscape, which give a layer for each map; points, lines or polygons (a
        file, a table of points, a GeoDataFrame); a boolean raster, or `(raster, value)`; or a
        mapping from years to features or rasters. Targets beyond the grid count too.
    min_cells
        For classes and rasters: only eight-connected patches of at least this size count.
    where
        Picks features: `{"highway": ["motorway", "trunk"]}`, or a function from the GeoDataFrame
        to True and False.
    layer, crs
        The layer of a file that has several, and the CRS of features that carry none.
    as_of
        The year that an undated source shows.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> ds.urban.add_distance("to_towns", "urban", min_cells=100)["to_towns"].dims
    ('to_towns_year', 'y', 'x')
    """
    frame = Frame.of(ds)
    frame.grid.cell_metres()
    min_cells = whole("min_cells", min_cells, 1)

    def refuse_options(**options: Any) -> None:
        if given := [option for option, value in options.items() if value is not None]:
            raise InputError(f"{given[0]}= does not apply to this kind of target of {name!r}.")

    def to_classes(landuse: Layer, codes: tuple[int, ...]) -> da.Array:
        return to_cells(frame, _large_patches(frame, landuse, codes, min_cells))

    def to_source(source: Any) -> da.Array:
        if vectors.is_vector(source):
            refuse_options(min_cells=min_cells if min_cells > 1 else None)
            parts = features.single_parts(adding.reader(name, frame, where, layer, crs)(source).geometry)
            return features.distance_to(frame, parts)
        refuse_options(where=where, layer=layer, crs=crs)
        wider, own = frame.widened(name, source)
        targets = _large_patches(wider, wider.flags(name, source, any_part=True), (True,), min_cells)
        return to_cells(wider, targets)[own.slices].rechunk(frame.blocks.chunks)

    if adding.names_classes(to, legend_of(ds)):
        refuse_options(where=where, layer=layer, crs=crs)
        return adding.add_from_classes(ds, name, to, to_classes, as_of, units="m")
    return adding.add(ds, name, to, to_source, as_of, units="m", measure="distance", empty="no target")


def to_cells(frame: Frame, targets: da.Array) -> da.Array:
    """The distance to the nearest True cell, from strips that each hold about a block's cells."""
    (height, width), (rows, columns) = frame.grid.shape, frame.blocks.sides
    while rows % 2 == 0 and rows * width > 1.5 * frame.blocks.sides[0] * columns:
        rows //= 2
    metres = frame.grid.cell_metres()
    graph = Graph(Blocks((height, width), (rows, width)), targets, metres)
    strips = graph.map("hold", stash, graph.read("targets", targets))
    ends = graph.map("ends", _column_ends, strips, graph.each)

    def nearest_before(name: str, order: list[Block], end: int, pick: Any, none: int) -> dict[Block, Node]:
        carried: dict[Block, Node] = {order[0]: nested(np.full, width, none, np.int32)}
        for earlier, strip in pairwise(order):
            carried[strip] = graph.add(name, strip[:2], pick, carried[earlier], nested(np.take, ends[earlier], end, 0))
        return carried

    above = nearest_before("above", list(strips), 0, np.maximum, -distance.FAR)
    below = nearest_before("below", list(strips)[::-1], 1, np.minimum, distance.FAR)
    tops = {strip: strip.top for strip in strips}
    found = graph.parts(distance.distances, graph.parts(unstash, strips), tops, above, below, *metres)
    return graph.array("distance", found, np.float32).rechunk(frame.blocks.chunks, method="tasks")


def _column_ends(strip: Any, block: Block) -> np.ndarray:
    return distance.column_ends(unstash(strip), block.top)


def _large_patches(frame: Frame, layer: Layer, codes: tuple[int, ...], min_cells: int) -> da.Array:
    """True on the cells with one of `codes`, in patches of at least `min_cells`."""
    graph = Graph(frame.blocks, layer, codes)  # without min_cells, so that thresholds share the labelling
    members = graph.parts(adding.among, graph.read("classes", layer), codes)
    if min_cells > 1:
        held = graph.parts(unstash, graph.map("hold", stash, members))
        members = graph.parts(_in_large_patch, held, graph.each, find_patches(graph, "classes", held), min_cells)
    return graph.array(f"patches{min_cells}", members, bool)


def _in_large_patch(mask: np.ndarray, block: Block, patches: Patches, min_cells: int) -> np.ndarray:
    return (patches.sizes >= min_cells)[numbered(mask, block, patches)]

"""Vector features as straight pieces, and the distance to them.

Coordinates here are metres along the columns and rows, from the centre of the grid's first cell.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import shapely
from dask.base import tokenize

from ..blocks import Block, Graph
from ..errors import InputError
from ..io import vectors
from ..io.grid import Grid
from ..io.layers import Frame
from ..kernels.segments import nearest_segment

MOST_PIECES = 10**8


class Parts(NamedTuple):
    """Single points, lines and polygons, with the feature that each belongs to."""

    shapes: np.ndarray
    owners: np.ndarray


class Segments(NamedTuple):
    """A point is a segment without length, and a polygon gives those of its rings."""

    starts: np.ndarray  # (segment, x and y)
    ends: np.ndarray
    owners: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.hypot(*(self.ends - self.starts).T)

    def cut(self, longest: float) -> Segments:
        """The same lines in pieces no longer than `longest`."""
        counts = np.maximum(np.ceil(self.lengths / longest), 1).astype(np.int64)
        if counts.sum() > MOST_PIECES:
            raise InputError(
                f"The lines are over {MOST_PIECES:,} cells long. Clip them to the area around the landscape."
            )
        whole = np.repeat(np.arange(counts.size), counts)
        position = (np.arange(whole.size) - (np.cumsum(counts) - counts)[whole])[:, np.newaxis]
        starts, ends, pieces = self.starts[whole], self.ends[whole], counts[whole, np.newaxis]
        # In this form a piece ends exactly where the next starts, and the last where the line did.
        first, last = (starts * (1 - share) + ends * share for share in (position / pieces, (position + 1) / pieces))
        return Segments(first, last, self.owners[whole])

    def table(self, tolls: np.ndarray | float = 0.0) -> np.ndarray:
        """As `kernels.segments` takes them."""
        run = self.ends - self.starts
        squared = np.square(run).sum(1)
        inverse = np.divide(1, squared, out=np.zeros_like(squared), where=squared > 0)
        return np.column_stack([self.starts, run, inverse, np.broadcast_to(tolls, squared.shape)])


def single_parts(geometries: Any) -> Parts:
    shapes, owners = np.asarray(geometries), np.arange(len(geometries))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, which = shapely.get_parts(shapes, return_index=True)
        owners = owners[which]
    real = ~shapely.is_empty(shapes)
    return Parts(shapes[real], owners[real])


def single_lines(name: str, geometries: Any) -> Parts:
    lines = single_parts(geometries)
    if (shapely.get_dimensions(lines.shapes) != 1).any():
        raise InputError(f"{name} must be lines, but some are points or polygons. Leave those out.")
    return lines


def pieces_of(parts: Parts) -> Segments:
    """In the features' own coordinates."""
    is_area = shapely.get_dimensions(parts.shapes) == 2
    rings, which = shapely.get_rings(parts.shapes[is_area], return_index=True)
    owners = np.concatenate([parts.owners[~is_area], parts.owners[is_area][which]])
    points, path = shapely.get_coordinates(np.concatenate([parts.shapes[~is_area], rings]), return_index=True)
    continues = np.append(path[1:] == path[:-1], False)
    first = np.flatnonzero(continues | (np.bincount(path) == 1)[path])
    return Segments(points[first], points[first + continues[first]], owners[path[first]])


def segments_of(parts: Parts, grid: Grid) -> Segments:
    *ends, owners = pieces_of(parts)
    starts, stops = ((np.column_stack(~grid.transform @ tuple(xy.T)) - 0.5) * grid.cell_metres()[::-1] for xy in ends)
    return Segments(starts, stops, owners)


def distance_to(
    frame: Frame, parts: Parts, table_of: Callable[..., np.ndarray] = Segments.table, *args: Any
) -> da.Array:
    """Metres to the nearest row of `table_of(the parts' segments, *args)`; zero inside polygons."""
    segments, metres = segments_of(parts, frame.grid), frame.grid.cell_metres()
    areas = parts.shapes[shapely.get_dimensions(parts.shapes) == 2]
    burnt = vectors.burn("polygons", areas, 1, 0, np.uint8, frame.grid)
    graph = Graph(frame.blocks, tokenize(segments, table_of, args), burnt.identity, metres)
    table = graph.add("segments", (), table_of, segments, *args)
    inside = {block: burnt.read(graph, block.window) for block in frame.blocks} if areas.size else None
    return graph.array("distance", graph.parts(_distances, graph.each, table, inside, metres), np.float32)


def _distances(block: Block, table: np.ndarray, inside: np.ndarray | None, metres: tuple[float, float]) -> np.ndarray:
    ys, xs = (np.arange(part.start, part.stop) * size for part, size in zip(block.window.slices, metres, strict=True))
    found = nearest_segment(table, xs, ys)
    if inside is not None:
        found[inside.view(bool)] = 0
    return found

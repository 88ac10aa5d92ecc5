"""Labelled cells as polygons. Corners are whole (column, row) numbers, so pieces join exactly across seams."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.features import shapes

from ..blocks import Block


class Outlines(NamedTuple):
    labels: np.ndarray
    shapes: np.ndarray


def traced(inside: np.ndarray, labels: np.ndarray, block: Block) -> Outlines:
    """A polygon for each four-connected piece of a label; `labels` has one for each cell that is inside."""
    if not labels.size:
        return Outlines(np.empty(0, np.int64), np.empty(0, object))
    own = np.zeros(inside.shape, np.int32)
    own[inside], distinct = pd.factorize(labels)  # GDAL takes 32 bits
    # Mirrored, as GDAL takes the identity for no transform at all.
    found = list(shapes(own, inside, 4, Affine(1, 0, block.left, 0, -1, -block.top)))
    polygons = [geometry["coordinates"] for geometry, _ in found]
    rings = list(chain.from_iterable(polygons))
    corners = np.fromiter(chain.from_iterable(chain.from_iterable(rings)), float).reshape(-1, 2) * [1, -1] + 0.0
    offsets = [np.cumsum([0, *map(len, parts)]) for parts in (rings, polygons)]
    pieces = shapely.from_ragged_array(shapely.GeometryType.POLYGON, corners, offsets)
    return Outlines(distinct[[int(value) for _, value in found]].astype(np.int64), pieces)


def joined(parts: list[Outlines]) -> Outlines:
    """A multipolygon for each label, ascending, whose corners and their order do not depend on the blocks."""
    labels, pieces = (np.concatenate(own) for own in zip(*parts, strict=True))
    if not labels.size:
        return Outlines(labels, pieces)
    order = np.argsort(labels, kind="stable")
    blocks, pieces = np.repeat(np.arange(len(parts)), [own.labels.size for own in parts])[order], pieces[order]
    distinct, firsts, owners, counts = np.unique(labels[order], True, True, True)
    whole = shapely.multipolygons(pieces, indices=owners)
    for i in np.flatnonzero(blocks[firsts] != blocks[firsts + counts - 1]):
        # A normal ring starts at a true corner, which leaves simplify only the seams' points to drop.
        united = shapely.normalize(shapely.union_all(pieces[firsts[i] : firsts[i] + counts[i]]))
        whole[i] = shapely.multipolygons(shapely.get_parts(shapely.simplify(united, 0, preserve_topology=False)))
    return Outlines(distinct, shapely.normalize(whole))

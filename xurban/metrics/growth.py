"""The pattern of urban growth in figures, for a whole map or for its zones or rings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..blocks import Block, Node, compute
from ..blocks.patches import Patches, by_cell
from ..blocks.stash import unstash
from ..errors import InputError, number
from ..io.legend import Classes
from ..io.zones import OUTSIDE, require_few
from ..kernels.patches import NEW, UNKNOWN
from .expansion import TYPES, Grown, Growth, open_growth, types_of
from .grouping import merged, ratio, summed
from .maps import Maps

# The codes of the zones, and each figure by zone.
Pattern = tuple[np.ndarray, dict[str, np.ndarray]]


def growth_pattern(
    before: Any,
    after: Any,
    *,
    urban: Classes,
    buffer: int = 1,
    frozen: Classes | None = None,
    mask: Any = None,
    zones: Any = None,
    rings: Sequence[float] | None = None,
    centre: tuple[float, float] | None = None,
) -> Any:
    """How much of the growth is outlying, on edges and infill: a Series, or a row for each zone or ring.

    Parameters
    ----------
    before, after, urban, buffer, frozen, mask
        As in `expansion`.
    zones
        A raster of whole numbers, or `(polygons, column)`. Zones do not cut patches: a cell counts
        in its own zone, and a patch in the one that holds most of it.
    rings, centre
        Instead of zones: ascending radii in metres around (x, y), in the maps' CRS. One more ring
        holds all that lies beyond.

    Returns
    -------
    `patches` and `cells` of new urban land; `mei` and `area_weighted_mei`; and for each type, such as
    outlying: `outlying_patches`, `outlying_cells`, `outlying_share` (of the patches) and `outlying_area_share`.

    Examples
    --------
    >>> pattern = growth_pattern(np.array([[1, 0, 0, 0, 0]]), np.array([[1, 1, 0, 0, 1]]), urban=1)
    >>> pattern[["mei", "outlying_share"]].tolist()
    [25.0, 0.5]
    """
    maps, growth = open_growth(before, after, urban, frozen, mask, buffer)
    if rings is not None and zones is not None:
        raise InputError("Pass zones or rings, not both.")
    maps = maps.with_zones(zones) if rings is None and centre is None else _with_rings(maps, rings, centre)
    codes, columns = compute(maps.graph, [pattern_of(maps, "after", growth)])[0]
    table = maps.tabulated(columns, codes)
    return table if rings is None else table.rename_axis("ring")


def pattern_of(maps: Maps, name: str, growth: Growth) -> Node:
    """A task that gives the `Pattern`."""
    graph, parts = maps.graph, None
    if maps.zones is not None:
        name = f"{name}-zoned"
        parts = list(
            graph.map(f"cells-{name}", _by_zone, growth.blocks, maps.zones, graph.each, growth.patches).values()
        )
    return graph.add(f"pattern-{name}", (), _pattern, growth.patches, growth.lei, parts)


def _with_rings(maps: Maps, rings: Any, centre: Any) -> Maps:
    if np.ndim(rings) != 1 or not len(rings) or np.shape(centre) != (2,):
        raise InputError(
            f"rings needs radii in metres and centre its (x, y), as in rings=[5_000, 10_000], "
            f"centre=(530_000, 3_380_000); found rings={rings!r}, centre={centre!r}."
        )
    radii = [0.0, *(number("Each of rings", radius, 0) for radius in rings), np.inf]
    if (np.diff(radii) <= 0).any():
        raise InputError(f"rings must be positive and ascend, but they are {list(rings)}.")
    column, row = ~maps.grid.transform @ tuple(number("Each of centre", value) for value in centre)
    height, width = maps.grid.shape
    if not (0 <= row <= height and 0 <= column <= width):
        raise InputError(
            f"centre={centre!r} lies outside the maps, which span {maps.grid.bounds}. Give it in their CRS."
        )
    zones = maps.graph.parts(_rings, maps.graph.each, (row, column), maps.grid.cell_metres(), np.square(radii[1:-1]))
    labels = [f"{inner:.10g}-{outer:.10g}".replace("-inf", "+") for inner, outer in pairwise(radii)]
    return replace(maps, zones=zones, zone_label=labels.__getitem__)


def _rings(block: Block, centre: tuple[float, float], metres: tuple[float, float], squares: np.ndarray) -> np.ndarray:
    down, across = (
        ((np.arange(part.start, part.stop) + 0.5 - middle) * size) ** 2
        for part, middle, size in zip(block.window.slices, centre, metres, strict=True)
    )
    return np.searchsorted(squares, down[:, np.newaxis] + across, "right").astype(np.int32)


def _by_zone(grown: Grown, zones: np.ndarray, block: Block, patches: Patches) -> np.ndarray:
    """Lines of patch, zone and cells. Patch 0 lists every zone that has land."""
    kinds = unstash(grown.kinds)
    firsts = kinds != UNKNOWN  # of each stretch of land in one zone
    firsts[:, 1:] &= (zones[:, 1:] != zones[:, :-1]) | ~firsts[:, :-1]
    land = np.unique(zones[firsts])
    require_few(land.size)
    new = summed([by_cell(grown.runs, patches.numbers[block]), zones[kinds == NEW]])
    return np.hstack([new, [0 * land, land, 0 * land]])


def _pattern(patches: Patches, lei: np.ndarray, parts: list[np.ndarray] | None) -> Pattern:
    if parts is None:
        codes, places, cells = np.zeros(1, int), np.zeros(lei.size, int), patches.sizes
        counted = cells > 0
    else:
        numbers, zones, cells = merged(parts)
        order = np.lexsort((zones, -cells, numbers))
        counted = np.zeros(numbers.size, bool)
        counted[order] = np.diff(numbers[order], prepend=0) > 0
        codes, places = np.unique(zones, return_inverse=True)
        require_few(codes.size)
        lei = lei[numbers]
    bins = places * len(TYPES) + types_of(lei)

    def by_type(weights: np.ndarray) -> np.ndarray:
        return np.bincount(bins, weights, codes.size * len(TYPES)).reshape(-1, len(TYPES))[codes != OUTSIDE].T

    count, area = by_type(counted), by_type(cells)
    columns = {
        "patches": count.sum(0),
        "cells": area.sum(0),
        "mei": ratio(by_type(lei * counted).sum(0), count.sum(0)) if parts else _mean(lei[1:]),
        "area_weighted_mei": ratio(by_type(lei * cells).sum(0), area.sum(0)),
    }
    shares = {"share": ratio(count, count.sum(0)), "area_share": ratio(area, area.sum(0))}
    for figure, values in {"patches": count, "cells": area, **shares}.items():
        columns |= {f"{kind}_{figure}": line for kind, line in zip(TYPES, values, strict=True)}
    return codes[codes != OUTSIDE], columns


def _mean(lei: np.ndarray) -> np.ndarray:
    """To the last bit the mean of the column that `expansion` gives."""
    return ratio(lei.sum(keepdims=True), lei.size)

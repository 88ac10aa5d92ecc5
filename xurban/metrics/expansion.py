"""The landscape expansion index (LEI) of Liu and others (2010)."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..blocks import Block, Node, compute, halos, nested
from ..blocks.patches import Patches, Pieces, by_cell, join, labelled
from ..blocks.stash import Stash, stash, unstash
from ..errors import whole
from ..io.legend import Classes
from ..kernels.patches import NEW, UNKNOWN, reach_counts
from .maps import NODATA, Coded, Maps, Parts, known

TYPES = ["outlying", "edge", "infill"]
WIDEST_BUFFER = 64


class Grown(NamedTuple):
    """A block's new urban land."""

    kinds: Stash
    runs: np.ndarray
    pieces: Pieces


class Growth(NamedTuple):
    """The tasks that give each block's `Grown`, the `Patches`, and the LEI by patch number."""

    blocks: Parts
    patches: Node
    lei: Node


def expansion(
    before: Any, after: Any, *, urban: Classes, buffer: int = 1, frozen: Classes | None = None, mask: Any = None
) -> pd.DataFrame:
    """A row for each eight-connected patch of new urban land.

    Parameters
    ----------
    before, after, urban, frozen, mask
        As in `compare`.
    buffer
        The width in cells of the ring around a patch. Nodata is left out of the ring.

    Returns
    -------
    `cells`; `lei`, the percentage of the ring that was urban; `type`, which is "outlying" at 0,
    "infill" above 50 and "edge" between; and the `row` and `column` of the patch's first cell.
    The mean of `lei` is the mean expansion index (MEI).

    Examples
    --------
    >>> expansion(np.array([[1, 0, 0, 0, 0]]), np.array([[1, 1, 0, 0, 1]]), urban=1)["lei"].tolist()
    [50.0, 0.0]
    """
    maps, growth = open_growth(before, after, urban, frozen, mask, buffer)
    table = maps.graph.add("expansion", (), _table, growth.patches, growth.lei, maps.grid.shape[1])
    return compute(maps.graph, [table])[0]


def expansion_map(
    before: Any, after: Any, *, urban: Classes, buffer: int = 1, frozen: Classes | None = None, mask: Any = None
) -> xr.DataArray:
    """A lazy map of new urban land by its patch's type: 0 none, 1 outlying, 2 edge, 3 infill, 255 nodata.

    The arguments are those of `expansion`.

    Examples
    --------
    >>> expansion_map(np.array([[1, 0, 0, 0, 0]]), np.array([[1, 1, 0, 0, 1]]), urban=1).values.tolist()
    [[0, 2, 0, 0, 1]]
    """
    maps, growth = open_growth(before, after, urban, frozen, mask, buffer, lazy=True)
    parts = maps.graph.parts(_painted, growth.blocks, maps.graph.each, growth.patches, growth.lei)
    return maps.flag_map("expansion", parts, ["none", *TYPES])


def open_growth(
    before: Any, after: Any, urban: Classes, frozen: Classes | None, mask: Any, buffer: int, lazy: bool = False
) -> tuple[Maps, Growth]:
    buffer = whole("buffer", buffer, 1, WIDEST_BUFFER)
    maps = Maps.open({"before": before, "after": after}, urban, frozen, mask, buffer, lazy).with_urban()
    return maps, find_growth(maps, "before", "after", buffer)


def find_growth(maps: Maps, before: str, after: str, buffer: int = 1) -> Growth:
    graph, layers = maps.graph, (maps.coded(before), maps.coded(after))
    roles = maps.urban, maps.frozen
    grown = graph.map(f"grown-{after}", _grown, *layers, maps.mask, *roles, graph.each, maps.grid.shape[1])
    pieces = graph.parts(attrgetter("pieces"), grown)
    if len(grown) > 1:  # as tasks of their own, so that only they travel to the join
        pieces = graph.keep(f"pieces-{after}", pieces)
    patches = graph.add(f"join-{after}", (), join, graph.blocks, list(pieces.values()))
    rims = graph.map(f"outer-{after}", _outer_runs, grown, graph.each, buffer)
    present = {block[:2]: block for block in grown}
    around = {
        block: [
            nested(_moved, rims[other], other, block, patches) for other in halos.neighbours(block, present).values()
        ]
        for block in grown
    }
    reached = graph.map(f"reach-{after}", _reached, grown, graph.each, around, patches, buffer)
    return Growth(grown, patches, graph.add(f"lei-{after}", (), _lei, patches, list(reached.values())))


def types_of(lei: np.ndarray) -> np.ndarray:
    """Positions in TYPES."""
    return (lei > 0).astype(np.int8) + (lei > 50)


def _grown(
    before: Coded,
    after: Coded,
    mask: np.ndarray | None,
    urban: tuple[int, ...],
    frozen: tuple[int, ...],
    block: Block,
    grid_width: int,
) -> Grown:
    valid = known(mask, before, after)
    old = before.among(urban) & valid
    new = after.among(urban) & valid & ~(old | before.among(frozen))
    runs, measures, _ = labelled(new)
    kinds = valid.view(np.uint8)  # VACANT, to which OLD adds one and NEW two
    for more in (old, new, new):
        kinds += more.view(np.uint8)
    return Grown(stash(kinds), runs, Pieces.of(runs, measures, block, grid_width))


def _outer_runs(grown: Grown, block: Block, buffer: int) -> np.ndarray:
    rows, starts, ends, _ = grown.runs.T
    return grown.runs[
        (np.minimum(rows, starts) < buffer) | (rows >= block.height - buffer) | (ends > block.width - buffer)
    ]


def _moved(runs: np.ndarray, origin: Block, target: Block, patches: Patches) -> np.ndarray:
    """A block's runs with their patch numbers, as another block sees them."""
    down, right = origin.top - target.top, origin.left - target.left
    moved = runs + np.array([down, right, right, 0], np.int32)
    moved[:, 3] = patches.numbers[origin][runs[:, 3]]
    return moved


def _reached(grown: Grown, block: Block, around: list[np.ndarray], patches: Patches, buffer: int) -> np.ndarray:
    runs = np.concatenate([_moved(grown.runs, block, block, patches), *around])
    return reach_counts(runs.take(np.argsort(runs[:, 3]), 0), unstash(grown.kinds), buffer)


def _lei(patches: Patches, reached: list[np.ndarray]) -> np.ndarray:
    numbers, *counts = np.concatenate(reached).T
    cells, old = (np.bincount(numbers, count, patches.sizes.size) for count in counts)
    return 100 * old / np.maximum(cells - patches.sizes, 1)


def _table(patches: Patches, by_number: np.ndarray, grid_width: int) -> pd.DataFrame:
    lei = by_number[1:]
    rows, columns = np.divmod(patches.firsts[1:], grid_width)
    kinds = pd.Categorical.from_codes(types_of(lei), pd.Index(TYPES))
    return pd.DataFrame({"cells": patches.sizes[1:], "lei": lei, "type": kinds, "row": rows, "column": columns})


def _painted(grown: Grown, block: Block, patches: Patches, lei: np.ndarray) -> np.ndarray:
    kinds = unstash(grown.kinds)
    painted = (kinds == UNKNOWN) * np.uint8(NODATA)
    painted[kinds == NEW] = by_cell(grown.runs, types_of(lei[patches.numbers[block]]) + 1)
    return painted

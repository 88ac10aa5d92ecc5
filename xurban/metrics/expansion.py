"""The landscape expansion index (LEI) of Liu and others (2010)."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..blocks import Node, compute
from ..blocks.patches import Patches, find_patches, numbered
from ..blocks.stash import Stash, stash, unstash
from ..errors import InputError, whole
from ..io.legend import Classes
from ..kernels.patches import NEW, OLD, UNKNOWN, VACANT, ring_counts
from .maps import Coded, Maps

TYPES = ["outlying", "edge", "infill"]
WIDEST_BUFFER = 64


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
    buffer = whole("buffer", buffer, 1, WIDEST_BUFFER)
    maps = Maps.open({"before": before, "after": after}, urban, frozen, mask, buffer)
    if not maps.urban:
        raise InputError("urban must give the code of the urban class.")
    return compute(maps.graph, [new_patches(maps, "before", "after", buffer)])[0]


def new_patches(maps: Maps, before: str, after: str, buffer: int) -> Node:
    """A task that gives the table of `expansion`."""
    graph = maps.graph
    kinds = graph.map(
        f"kinds-{after}", _kinds, maps.layers[before], maps.layers[after], maps.mask, maps.urban, maps.frozen
    )
    new = graph.parts(_new, kinds)
    patches = find_patches(graph, after, new)
    labels = graph.pad(f"number-{after}", graph.map(f"number-{after}", numbered, new, graph.each, patches), buffer, 0)
    rings = graph.map(f"ring-{after}", _rings, labels, kinds)
    return graph.add(f"expansion-{after}", (), _table, patches, list(rings.values()), graph.blocks.shape[1])


def _kinds(
    before: Coded, after: Coded, mask: np.ndarray | None, urban: tuple[int, ...], frozen: tuple[int, ...]
) -> Stash:
    was, now = before.codes[:, np.newaxis], after.codes
    conditions = [np.isnan(was + now), np.isin(was, urban), np.isin(now, urban) & ~np.isin(was, frozen)]
    table = np.select(conditions, [UNKNOWN, OLD, NEW], VACANT).astype(np.uint8).ravel()
    kinds = table.take(before.state.astype(np.uint16) << 8 | after.state)
    return stash(kinds if mask is None else np.where(mask, kinds, np.uint8(UNKNOWN)))


def _new(kinds: Stash) -> np.ndarray:
    return unstash(kinds) == NEW


def _rings(numbers: np.ndarray, kinds: Stash) -> np.ndarray:
    """Rows of (patch, cells of its ring in this block, old urban ones among them)."""
    labels, in_patch = np.zeros_like(numbers), numbers > 0
    positions, present = pd.factorize(numbers[in_patch])
    labels[in_patch] = positions + 1
    return np.column_stack([present, ring_counts(labels, unstash(kinds), present.size + 1)[1:]])


def _table(patches: Patches, rings: list[np.ndarray], grid_width: int) -> pd.DataFrame:
    numbers, cells, old = np.concatenate(rings).T
    ring, urban = (np.bincount(numbers, counts, patches.sizes.size)[1:] for counts in (cells, old))
    lei = 100 * urban / np.maximum(ring, 1)
    rows, columns = np.divmod(patches.firsts[1:], grid_width)
    kinds = pd.Categorical.from_codes((lei > 0).astype(int) + (lei > 50), pd.Index(TYPES))
    return pd.DataFrame({"cells": patches.sizes[1:], "lei": lei, "type": kinds, "row": rows, "column": columns})

"""The figure of merit in coarser cells, within which a near miss counts as a hit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..blocks import Block, Node, compute
from ..errors import InputError, whole
from ..io.legend import Classes
from .change import NAMES, Change, open_three
from .grouping import group, merged, summed
from .maps import Coded, Maps, known
from .scores import components

FACTORS = (1, 2, 4, 8, 16, 32, 64)


def by_resolution(
    initial: Any,
    observed: Any,
    simulated: Any,
    *,
    factors: Iterable[int] = FACTORS,
    urban: Classes | None = None,
    frozen: Classes | None = None,
    mask: Any = None,
) -> pd.DataFrame:
    """The figure of merit and its components, in cells of the maps, for each coarser resolution.

    A coarse cell is a square of `factor` cells a side, counted from the grid's first. Within it, observed
    and simulated changes of one kind pair up as hits, and other changes from one class as wrong hits.
    The other arguments are those of `compare`.

    Examples
    --------
    >>> maps = np.array([[[0, 0, 0, 0]], [[1, 0, 0, 1]], [[0, 1, 0, 1]]])
    >>> by_resolution(*maps, factors=[1, 2])["fom"].round(2).tolist()
    [0.33, 1.0]
    """
    maps, change = open_three((initial, observed, simulated), urban, frozen, mask)
    return compute(maps.graph, [coarser_scores(maps, change, factors)])[0]


def coarser_scores(maps: Maps, change: Change, factors: Iterable[int]) -> Node:
    """A task that gives the table of `by_resolution`."""
    sides = tuple(sorted({whole("Each of factors", f, 1, 2**31) for f in factors})) if np.iterable(factors) else ()
    if not sides:
        raise InputError(f"factors must list the sides of coarse cells, such as [1, 2, 4], not {factors!r}.")
    graph = maps.graph
    parts = graph.map("coarser", _block, *map(maps.coded, NAMES), maps.mask, graph.each, change, sides)
    return graph.add("by-resolution", (), _table, list(parts.values()), sides)


def _block(
    initial: Coded,
    observed: Coded,
    simulated: Coded,
    mask: np.ndarray | None,
    block: Block,
    change: Change,
    factors: tuple[int, ...],
) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """The observed and simulated change; by factor, `_unpaired` in whole coarse cells, and the lines of the others.

    Lines are of coarse row and column, class before and after, and observed less simulated cells.
    """
    valid, changes = known(mask, initial, observed, simulated), []
    for final, sign in [(observed, 1), (simulated, -1)]:
        cells = np.flatnonzero(valid & change.between(initial, final))
        rows, columns = np.divmod(cells, block.width)
        classes = [0 * cells if change.urban else coded.codes[coded.state[rows, columns]] for coded in (initial, final)]
        changes.append(np.array([rows + block.top, columns + block.left, *classes, np.full(cells.size, sign)]))
    by_factor, unpaired, cut = {1: np.hstack(changes)}, [], []
    for factor in factors:
        finer = max(side for side in by_factor if factor % side == 0)
        lines = by_factor[finer]
        lines = summed([*(lines[:2] // (factor // finer)), *lines[2:4]], lines[4])
        lines = by_factor[factor] = lines.compress(lines[4] != 0, 1)
        top, left = lines[:2] * factor - np.array([[block.top], [block.left]])
        within = (top >= 0) & (left >= 0) & (top + factor <= block.height) & (left + factor <= block.width)
        unpaired.append(_unpaired(lines.compress(within, 1)))
        cut.append(lines.compress(~within, 1))
    return np.array([part.shape[1] for part in changes]), unpaired, cut


def _unpaired(lines: np.ndarray) -> np.ndarray:
    """Changes without a partner of their own kind, and without any from their own class."""
    net = lines[4]
    from_class = np.bincount(group(*lines[:3])[0], net) if lines[2:4].any() else net
    return np.array([np.abs(net).sum(), np.abs(from_class).sum()], np.int64)


def _table(parts: list[tuple], factors: tuple[int, ...]) -> pd.DataFrame:
    changes, unpaired, cut = zip(*parts, strict=True)
    observed, simulated = np.sum(changes, 0)
    left = np.sum(unpaired, 0) + np.array([_unpaired(merged(list(lines))) for lines in zip(*cut, strict=True)])
    hits, paired = (observed + simulated - left.T) // 2
    scores = components(hits, paired - hits, observed - paired, simulated - paired)
    return pd.DataFrame(scores, pd.Index(factors, name="factor"))

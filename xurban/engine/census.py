"""Counting classes, block by block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..blocks import Block, Blocks, Graph, Layer, Node, compute
from ..io.legend import Legend, unknown_codes
from ..kernels.counting import tally


class Census(NamedTuple):
    land: tuple[Block, ...]
    classes: np.ndarray  # cells by (class, closed)
    gains: dict[int, int]  # observed since the start, by year


def take_census(
    blocks: Blocks, legend: Legend, initial: Layer, closed: Layer | None, later: dict[int, Layer]
) -> Census:
    """A run's one counting pass."""
    graph = Graph(blocks)
    first = graph.read("landuse", initial)
    flags = None if closed is None else graph.read("closed", closed)
    own = graph.map("count", count_pairs, first, flags, legend)
    pairs = [
        _total(
            graph,
            f"transitions{year}",
            graph.map(f"count{year}", count_pairs, first, graph.read(f"landuse{year}", layer), legend),
        )
        for year, layer in later.items()
    ]
    results = compute(graph, [*own.values(), *pairs])
    gained = np.ix_(legend.positions(legend.convertible), legend.positions(legend.urban))
    return Census(
        tuple(block for block, counts in zip(own, results, strict=False) if counts[:-1].any()),
        np.sum(results[: len(own)], axis=0),
        {year: int(counts[gained].sum()) for year, counts in zip(later, results[len(own) :], strict=True)},
    )


def count_pairs(first: np.ndarray, second: np.ndarray | None, legend: Legend) -> np.ndarray:
    """Cells by class in `first` (rows) and in `second` (columns), with nodata last in both.

    A boolean `second` has the columns False and True; None counts as all False.
    """
    maps = [first] if second is None or second.dtype == bool else [first, second]
    known = legend.bytes_of([*legend.codes, legend.nodata])
    positions = np.full(256, known.size)
    positions[known] = np.arange(known.size)
    size = known.size + 1
    states = [np.ascontiguousarray(legend.encode(values)).ravel() for values in maps]
    offsets = np.zeros((3, 256), np.int64)
    offsets[0] = positions * size
    if len(maps) == 2:
        offsets[1] = positions
    elif second is not None:
        offsets[1, 1:] = 1
        states.append(np.ascontiguousarray(second).view(np.uint8).ravel())
    counts = tally(states[0], states[-1], states[0], offsets, size * size).reshape(size, size)
    for values, unknown in zip(maps, (counts[-1], counts[:, -1]), strict=False):
        if unknown.any():
            strangers = values[~np.isin(values, [*legend.codes, legend.nodata])]
            raise unknown_codes("landuse", *np.unique(strangers, return_counts=True))
    return counts[:-1, :-1] if len(maps) == 2 else counts[:-1, :2]


def _total(graph: Graph, name: str, counts: dict[Block, Node]) -> Node:
    """The sum of the blocks' counts."""
    return graph.add(name, (), _add, graph.reduce(f"partial-{name}", (), _add, list(counts.values())))


def _add(counts: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum(counts, axis=0)

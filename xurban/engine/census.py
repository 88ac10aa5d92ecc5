"""Counting classes, block by block and zone by zone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..blocks import Block, Blocks, Graph, Layer, compute
from ..errors import InputError
from ..io.legend import Legend, unknown_codes
from ..io.zones import OUTSIDE, Zoning, require_few
from ..kernels.counting import run_edges, tally_runs

MOST_COUNTERS = 10**8
ZONE_SHIFT = 32  # where areas cut zones, a code is `zone << ZONE_SHIFT | area bits`


class Census(NamedTuple):
    """Classes are in the legend's order. Nodata, and cells outside all zones, are left out."""

    land: tuple[Block, ...]
    zones: np.ndarray | None  # their codes, ascending; without zones, the first axis below has one entry
    classes: np.ndarray  # cells by (zone, class, closed)
    pairs: dict[Any, np.ndarray]  # cells by (zone, class before, class after)


class ZoneRuns(NamedTuple):
    """A block's zones, as runs of cells within rows."""

    codes: np.ndarray  # those present, ascending
    edges: np.ndarray  # each run's first flat cell, and then the size
    zones: np.ndarray  # by run: a position in `codes`

    @classmethod
    def of(cls, layer: np.ndarray | None, areas: np.ndarray | None = None) -> ZoneRuns:
        layers = [np.ascontiguousarray(part, np.int32) for part in (layer, areas) if part is not None]
        edges = reduce(np.union1d, map(run_edges, layers))
        found = [part.ravel()[edges[:-1]] for part in layers]
        codes, zones = np.unique(
            reduce(lambda high, low: high.astype(np.int64) << ZONE_SHIFT | low, found), return_inverse=True
        )
        return cls(codes, edges, zones)

    def boxes(self, width: int) -> np.ndarray:
        """Each zone's top, bottom, left and right cell."""
        rows, lefts = np.divmod(self.edges[:-1].astype(np.int64), width)
        negated = np.full((4, self.codes.size), 2**31)
        for side, values in zip(negated, [rows, -rows, lefts, 1 - lefts - np.diff(self.edges)], strict=True):
            np.minimum.at(side, self.zones, values)
        return np.abs(negated.T)


def take_census(
    blocks: Blocks,
    legend: Legend,
    initial: Layer,
    closed: Layer | None,
    zoning: Zoning | None,
    pairs: Mapping[Any, tuple[Layer, Layer]],
    areas: Layer | None = None,
) -> Census:
    """A run's one counting pass: the classes of `initial`, and the change within each pair of maps."""
    graph = Graph(blocks)
    runs = None
    if zoning is not None or areas is not None:
        cuts = (
            None if layer is None else graph.read(name, layer)
            for name, layer in [("zones", zoning.layer if zoning else None), ("areas", areas)]
        )
        runs = graph.map("zone-runs", _zone_runs, graph.each, *cuts)
    tasks = []
    for i, (first, second) in enumerate([(initial, closed), *pairs.values()]):
        maps = graph.read(f"first{i}", first), None if second is None else graph.read(f"second{i}", second)
        tasks.append(graph.map(f"count{i}", _count, *maps, legend, runs))
    results = iter(compute(graph, [task for parts in tasks for task in parts.values()]))
    own, *others = ([next(results) for _ in parts] for parts in tasks)
    shift = 0 if areas is None else ZONE_SHIFT
    listed = np.fromiter(zoning.labels if zoning else (), np.int64) << shift
    codes = np.unique(np.concatenate([*(found for found, _ in own), listed]))
    _require_room(codes.size, legend)
    inside = codes >> shift != OUTSIDE
    if not _total(own, codes)[inside, :-1].any() and zoning is not None:
        raise InputError("zones covers none of the landscape's land. Check its extent and nodata.")
    return Census(
        tuple(block for block, (_, counts) in zip(blocks, own, strict=True) if counts[:, :-1].any()),
        None if runs is None else codes[inside],
        _total(own, codes)[inside, :-1],
        {key: _total(parts, codes)[inside, :-1, :-1] for key, parts in zip(pairs, others, strict=True)},
    )


def count_pairs(
    first: np.ndarray, second: np.ndarray | None, legend: Legend, runs: ZoneRuns | None = None
) -> np.ndarray:
    """Cells by (zone, class in `first`, class in `second`), with nodata last in both.

    A boolean `second` has the classes False and True; None counts as all False.
    """
    maps = [first] if second is None or second.dtype == bool else [first, second]
    known = legend.bytes_of([*legend.codes, legend.nodata])
    positions = np.full(256, known.size)
    positions[known] = np.arange(known.size)
    size = known.size + 1
    states = [np.ascontiguousarray(legend.encode(values)).ravel() for values in maps]
    offsets = np.zeros((2, 256), np.int64)
    offsets[0] = positions * size
    if len(maps) == 2:
        offsets[1] = positions
    elif second is not None:
        offsets[1, 1:] = 1
        states.append(np.ascontiguousarray(second).view(np.uint8).ravel())
    runs = runs or ZoneRuns(np.zeros(1), np.array([0, first.size], np.int32), np.zeros(1, np.intp))
    _require_room(runs.codes.size, legend)
    counts = np.zeros((runs.codes.size, size, size), np.int64)
    tally_runs(states[0], states[-1], runs.edges, runs.zones, offsets, counts.reshape(len(counts), -1))
    for values, unknown in zip(maps, (counts[:, -1], counts[:, :, -1]), strict=False):
        if unknown.any():
            strangers = values[~np.isin(values, [*legend.codes, legend.nodata])]
            raise unknown_codes("landuse", *np.unique(strangers, return_counts=True))
    return counts[:, :-1, :-1] if len(maps) == 2 else counts[:, :-1, :2]


def _zone_runs(_: Block, zones: np.ndarray | None, areas: np.ndarray | None) -> ZoneRuns:
    return ZoneRuns.of(zones, areas)


def _count(
    first: np.ndarray, second: np.ndarray | None, legend: Legend, runs: ZoneRuns | None
) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(1, np.int32) if runs is None else runs.codes, count_pairs(first, second, legend, runs)


def _total(parts: Iterable[tuple[np.ndarray, np.ndarray]], codes: np.ndarray) -> np.ndarray:
    total = None
    for found, counts in parts:
        total = np.zeros((codes.size, *counts.shape[1:]), np.int64) if total is None else total
        total[np.searchsorted(codes, found)] += counts
    assert total is not None
    return total


def _require_room(zones: int, legend: Legend) -> None:
    require_few(zones - 1)
    if zones * len(legend.codes) ** 2 > MOST_COUNTERS:
        raise InputError(
            f"{zones:,} zones with {len(legend.codes)} classes are too many: zones x classes x classes may be at "
            f"most {MOST_COUNTERS:,}. Merge some classes with reclassify=."
        )

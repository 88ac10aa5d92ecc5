"""One pass over every map of every scenario and run, which counts it against the first."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import dask
import numpy as np
import xarray as xr

from ..blocks import Graph, Layer, Node, compute
from ..engine.census import ZONE_SHIFT, ZoneRuns, count_pairs
from ..io import landscape
from ..io.layers import Frame
from ..io.legend import Legend
from ..io.zones import Zoning, require_few
from ..parcels.census import land_by_pair, positions_of, regions_of
from ..parcels.frame import Parcels

MOST_HAZARDS = 16  # each is a bit of a stratum's code
ENSEMBLE = ("scenario", "run")
MEASURES = ("area", "gained", "lost", "to_urban")


class Counts(NamedTuple):
    zones: np.ndarray  # their codes, ascending
    cells: np.ndarray  # by (..., zone, all land and then each hazard, group of classes, MEASURES)


def members(ds: xr.Dataset) -> list[xr.Dataset]:
    """Each run of each scenario as a plain landscape, scenario by scenario."""
    dims = [dim for dim in ENSEMBLE if dim in ds["landuse"].dims]
    places = product(*(range(ds.sizes[dim]) for dim in dims))
    return [ds.isel(dict(zip(dims, place, strict=True))) for place in places]


def count(
    runs: Sequence[xr.Dataset],
    frame: Frame | Parcels,
    zoning: Zoning | None,
    hazards: Sequence[Layer],
    groups: Sequence[Sequence[int]],
) -> Counts:
    """Cells with a leading axis for each run's each year. A group is some classes, taken as one."""
    legend = landscape.legend_of(runs[0])
    weights = _weights(legend, groups)
    if isinstance(frame, Parcels):
        return _of_parcels(runs, frame.square_metres, zoning, hazards, weights)
    graph = Graph(frame.blocks)
    zones = None if zoning is None else graph.read("zones", zoning.layer)
    flags = [graph.read(f"hazard{i}", layer) for i, layer in enumerate(hazards)]
    strata = graph.map("strata", _strata, graph.each, zones, *flags) if zones or flags else None
    totals: list[Node] = []
    for i, run in enumerate(runs):
        maps = [graph.read(f"map{i}-{year}", landscape.map_of(run, year)) for year in landscape.years_of(run)]
        for j, later in enumerate(maps):
            parts = graph.map("count", _count, maps[0], later, strata, legend, weights, len(flags), index=(i, j))
            totals.append(graph.add("total", (i, j), _added, graph.reduce("add", (i, j), _added, [*parts.values()])))
    found = compute(graph, totals)
    return Counts(found[0].zones, np.stack([own.cells for own in found]))


def _of_parcels(
    runs: Sequence[xr.Dataset], area: np.ndarray, zoning: Zoning | None, hazards: Sequence[Layer], weights: np.ndarray
) -> Counts:
    """In square metres."""
    legend, zones = landscape.legend_of(runs[0]), regions_of(zoning, None, area.size)
    bits = sum(np.asarray(inside, np.int64) << bit for bit, inside in enumerate(hazards))
    codes, strata = np.unique(zones << ZONE_SHIFT | bits, return_inverse=True)
    found = []
    for maps in dask.compute(*([landscape.map_of(run, year) for year in landscape.years_of(run)] for run in runs)):
        classes = [positions_of(own, area, legend) for own in maps]
        pairs = (land_by_pair(area, strata, classes[0], own, len(legend.codes)) for own in classes)
        found += [_measured(own, codes, weights, len(hazards)) for own in pairs]
    return Counts(found[0].zones, np.stack([own.cells for own in found]))


def _weights(legend: Legend, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """By (before or after, group, MEASURES, class with nodata last): a cell counts if both its classes do."""
    classes = np.array([*legend.codes, legend.nodata])
    inside = np.array([np.isin(classes, group) for group in groups])
    other = ~inside & (classes != legend.nodata)
    before = [np.ones_like(inside), other, inside, inside]
    after = [inside, inside, other, other & np.isin(classes, legend.urban)]
    return np.array([before, after]).swapaxes(1, 2)


def _strata(_: object, zones: np.ndarray | None, *hazards: np.ndarray) -> ZoneRuns:
    """Runs of cells that share their zone and hazards, coded as the zone followed by a bit for each hazard."""
    if not hazards:
        runs = ZoneRuns.of(zones)
        return runs._replace(codes=runs.codes.astype(np.int64) << ZONE_SHIFT)
    bits = np.zeros(hazards[0].shape, np.uint16)
    for bit, inside in enumerate(hazards):
        bits |= inside * np.uint16(1 << bit)
    return ZoneRuns.of(zones, bits)


def _count(
    first: np.ndarray, later: np.ndarray, strata: ZoneRuns | None, legend: Legend, weights: np.ndarray, hazards: int
) -> Counts:
    codes = np.zeros(1, np.int64) if strata is None else strata.codes.astype(np.int64)
    return _measured(count_pairs(first, later, legend, strata), codes, weights, hazards)


def _measured(pairs: np.ndarray, codes: np.ndarray, weights: np.ndarray, hazards: int) -> Counts:
    pairs = pairs.astype(float)  # exact, and BLAS takes no integers
    before, after = weights.reshape(2, -1, weights.shape[-1])
    cells = ((before @ pairs) * after).sum(-1).astype(np.int64).reshape(-1, 1, *weights.shape[1:3])
    exposed = (codes[:, np.newaxis] << 1 | 1) >> np.arange(hazards + 1) & 1
    return _added([Counts(codes >> ZONE_SHIFT, cells * exposed[..., np.newaxis, np.newaxis])])


def _added(parts: list[Counts]) -> Counts:
    zones, positions = np.unique(np.concatenate([part.zones for part in parts]), return_inverse=True)
    require_few(zones.size - 1)
    cells = np.zeros((zones.size, *parts[0].cells.shape[1:]), np.int64)
    np.add.at(cells, positions, np.concatenate([part.cells for part in parts]))
    return Counts(zones, cells)

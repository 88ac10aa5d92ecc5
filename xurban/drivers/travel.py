"""Travel time over a road network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from ..errors import InputError, number, one_of
from ..io import vectors
from ..io.dates import by_year
from ..io.layers import Frame
from . import adding, features
from .features import Segments

METRES_A_MINUTE = 1000 / 60  # at 1 km/h
SAME_VERTEX = 0.01  # metres


def add_travel_time(
    ds: xr.Dataset,
    name: str,
    to: Any,
    roads: Any,
    *,
    speed: float | str | Mapping[str, Mapping[Any, float]] = 40,
    off_road: float = 5,
    junctions: str = "touching",
    where: vectors.Where = None,
    layer: str | None = None,
    crs: Any = None,
    as_of: int | None = None,
) -> xr.Dataset:
    """Add the minutes to the nearest destination: straight to a road, along roads, straight from one.

    Roads run both ways. Where going straight to the destination is quicker, that counts.

    Parameters
    ----------
    to, roads
        Features as for `add_distance`. Either may be a mapping by year.
    speed
        In km/h: one number, a column of the roads, or a speed for each value of a column, as in
        `{"highway": {"motorway": 100, "primary": 60}}`.
    off_road
        The speed away from roads, in km/h.
    junctions
        "touching" joins roads wherever they cross or come within about a cell. "vertices" joins
        them only at shared vertices, which keeps OpenStreetMap's bridges apart.
    where, layer
        Pick the roads.
    crs, as_of
        As for `add_distance`.
    """
    frame = Frame.of(ds)
    cell = min(frame.grid.cell_metres())
    off_road = number("off_road", off_road, 0.01)
    reach = 0.75 * cell if one_of("junctions", junctions, ["touching", "vertices"]) == "touching" else 0.0

    def make(pair: tuple[Any, Any]) -> da.Array:
        goals = features.single_parts(adding.reader(name, frame, None, None, crs)(pair[0]).geometry)
        network = adding.reader(f"the roads of {name}", frame, where, layer, crs)(pair[1])
        lines = features.single_lines(f"The roads of {name!r}", network.geometry)
        effort = off_road / speeds_of(name, network, speed)
        segments = features.segments_of(lines, frame.grid)
        metres = features.distance_to(frame, goals, _stops, segments, effort, cell, reach)
        return metres / np.float32(off_road * METRES_A_MINUTE)

    return adding.add(ds, name, paired(name, to, roads), make, as_of, units="min", measure="travel times")


def paired(name: str, *sources: Any) -> Any:
    """The sources together; by year if any is dated, from the first year that all cover."""
    dated = [by_year(name, source) for source in sources]
    first = max((min(parts) for parts in dated if parts), default=None)
    if first is None:
        return sources
    return {
        year: tuple(
            parts[max(own for own in parts if own <= year)] if parts else source
            for parts, source in zip(dated, sources, strict=True)
        )
        for year in {year for parts in dated for year in parts or () if year >= first}
    }


def speeds_of(name: str, roads: pd.DataFrame, speed: Any) -> np.ndarray:
    if isinstance(speed, Mapping):
        column, by_type = next(iter(speed.items()), (None, None))
        if len(speed) != 1 or not isinstance(by_type, Mapping):
            raise InputError("speed by road type names its column, as in {'highway': {'primary': 60}}.")
        given = vectors.column_of(name, roads, str(column))
        speeds = given.map({kind: number(f"The speed of {kind!r}", value) for kind, value in by_type.items()}).to_numpy(
            float
        )
    elif isinstance(speed, str):
        given, speeds = (vectors.column_of(name, roads, speed), vectors.numbers_of(name, roads, speed))
    else:
        return np.full(len(roads), number("speed", speed, 0.01))
    if (bad := ~(speeds > 0)).any():
        raise InputError(
            f"{bad.sum():,} roads of {name!r} have no speed above zero; their {given.name!r} is one of "
            f"{given[bad].unique().tolist()[:10]}. Give them one, or leave them out with where=."
        )
    return speeds


def _stops(goals: Segments, roads: Segments, effort: np.ndarray, cell: float, reach: float) -> np.ndarray:
    """The destinations, and points along the roads with their time, counted in off-road metres."""
    pieces = roads.cut(cell)
    ends = np.concatenate([pieces.starts, pieces.ends])
    node, places = pd.factorize(np.round(ends / SAME_VERTEX).view(np.complex128).ravel() + 0)
    points = np.column_stack([places.real, places.imag]) * SAME_VERTEX
    links, efforts = node.reshape(2, -1), effort[pieces.owners]
    if reach:
        at_node = np.full(len(points), np.inf)
        np.minimum.at(at_node, node, np.tile(efforts, 2))
        near = KDTree(points, balanced_tree=False).query_pairs(reach, output_type="ndarray").T
        links, efforts = (np.concatenate([links, near], axis=1), np.concatenate([efforts, at_node[near].max(0)]))
    costs = np.hypot(*(points[links[0]] - points[links[1]]).T) * efforts

    outline = goals.cut(cell)
    direct, _ = KDTree(np.concatenate([outline.starts, outline.ends])).query(points)
    source = len(points)
    tails = np.concatenate([links[0], np.full(source, source)])
    order = np.argsort(tails, kind="stable")
    heads, costs = (np.concatenate([links[1], np.arange(source)])[order], np.concatenate([costs, direct])[order])
    # Built from its index, since the usual constructor would add up the costs of parallel roads.
    network = csr_array((costs, heads, np.searchsorted(tails[order], np.arange(source + 2))), shape=(source + 1,) * 2)
    tolls = dijkstra(network, directed=False, indices=source)[:-1]
    useful = tolls < direct
    return np.concatenate([goals.table(), Segments(points[useful], points[useful], tolls[useful]).table(tolls[useful])])

"""The minutes between places over a network of roads and transit lines."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from ..drivers.features import Segments
from ..drivers.travel import SAME_VERTEX

TOUCHING = 2  # metres
DETOUR = 150  # metres: a place is joined to every road that is at most so much further than its nearest
MOST_VALUES = 2**24  # in the times from some origins to all nodes


class Roads(NamedTuple):
    """In metres."""

    pieces: Segments
    pace: np.ndarray  # by piece: minutes a metre
    way: np.ndarray  # by piece: 1 if it runs only as drawn, -1 only against that, 0 both ways


def minutes_between(
    places: np.ndarray, roads: Roads, walking: float, touching: bool, transit: Roads | None
) -> np.ndarray:
    """By (origin, destination): on foot to a road, along roads, and on foot again; or on foot all the way."""
    pieces, count = roads.pieces, len(places)
    lines = shapely.linestrings(np.stack(pieces[:2], 1))
    tree, every = shapely.STRtree(lines), np.arange(len(lines))
    # Each stop is a piece and a point on it.
    stops = [(every, pieces.starts), (every, pieces.ends)]
    links = []
    if touching:
        one, other = tree.query(lines, "dwithin", TOUCHING)
        ends = np.stack(pieces[:2]) @ [1, 1j]
        apart = (one < other) & ~(ends[:, np.newaxis, one] == ends[:, other]).any((0, 1))
        one, other = one[apart], other[apart]
        here, there = (
            shapely.get_coordinates(shapely.shortest_line(lines[one], lines[other])).reshape(-1, 2, 2).swapaxes(0, 1)
        )
        stops += [(one, here), (other, there)]
        links.append(_both_ways(here, there, np.maximum(roads.pace[one], roads.pace[other])))

    # A driveway that leads nowhere must not be a place's only road.
    main = shapely.STRtree(lines[_largest_part(_along(roads, stops) + links, pieces.starts)])

    def access(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shapes = shapely.points(points)
        nearest = main.query_nearest(shapes, return_distance=True, all_matches=False)[1]
        point, piece = tree.query(shapes, "dwithin", nearest + DETOUR)
        stops.append((piece, shapely.get_coordinates(shapely.shortest_line(lines[piece], shapes[point]))[::2]))
        return point, stops[-1][1]

    place, kerbs = access(places)
    if transit is not None:
        stations = np.unique(np.concatenate(transit.pieces[:2]), axis=0)
        station, entrances = access(stations)
        links += [_both_ways(stations[station], entrances, walking), _both_ways(*transit.pieces[:2], transit.pace)]
    tails, heads, costs = map(np.concatenate, zip(*_along(roads, stops), *links, strict=True))
    nodes, found = pd.factorize(np.concatenate([tails, heads, _rounded(kerbs)]))
    tails, heads, kerb = np.split(nodes, [tails.size, 2 * tails.size])
    # A place is one node to leave and another to reach, so that no path cuts through it.
    leave, reach, walks = found.size + place, found.size + count + place, np.hypot(*(kerbs - places[place]).T) * walking
    size = found.size + 2 * count
    network = _graph(np.r_[tails, leave, kerb], np.r_[heads, kerb, reach], np.r_[costs, walks, walks], size)
    origins = np.array_split(found.size + np.arange(count), min(count, count * size // MOST_VALUES + 1))
    minutes = np.concatenate([dijkstra(network, indices=some)[:, -count:].copy() for some in origins])
    points = places @ [1, 1j]
    return np.minimum(minutes, np.abs(points[:, np.newaxis] - points) * walking)


Links = tuple[np.ndarray, np.ndarray, np.ndarray]  # from, to (as complex numbers) and minutes


def _along(roads: Roads, stops: list[tuple[np.ndarray, np.ndarray]]) -> list[Links]:
    """Between the stops that follow each other on a piece."""
    piece, points = map(np.concatenate, zip(*stops, strict=True))
    order = np.lexsort((np.hypot(*(points - roads.pieces.starts[piece]).T), piece))
    piece, points = piece[order], points[order]
    first = np.flatnonzero(piece[1:] == piece[:-1])
    links = _both_ways(points[first], points[first + 1], roads.pace[piece[first]])
    way = roads.way[piece[first]]
    tails, heads, costs = (line[np.append(way >= 0, way <= 0)] for line in links)
    return [(tails, heads, costs)]


def _both_ways(here: np.ndarray, there: np.ndarray, pace: np.ndarray | float) -> Links:
    one, other = _rounded(here), _rounded(there)
    return np.append(one, other), np.append(other, one), np.tile(np.hypot(*(here - there).T) * pace, 2)


def _rounded(points: np.ndarray) -> np.ndarray:
    return np.round(points / SAME_VERTEX) @ [1, 1j] + 0


def _largest_part(links: list[Links], points: np.ndarray) -> np.ndarray:
    """Which of the points lie on the part of the network that has the most of them, and can all reach each other."""
    tails, heads, costs = map(np.concatenate, zip(*links, strict=True))
    nodes, found = pd.factorize(np.concatenate([tails, heads, _rounded(points)]))
    tails, heads, own = np.split(nodes, [tails.size, 2 * tails.size])
    parts = connected_components(_graph(tails, heads, costs, found.size), connection="strong")[1][own]
    return parts == np.bincount(parts).argmax()


def _graph(tails: np.ndarray, heads: np.ndarray, costs: np.ndarray, size: int) -> csr_array:
    """With the quickest of parallel links, which the constructor would add up."""
    order = np.argsort(costs)
    kept = order[np.unique((tails * size + heads)[order], return_index=True)[1]]
    return csr_array((costs[kept], (tails[kept], heads[kept])), shape=(size, size))

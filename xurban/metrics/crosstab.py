"""The cells of each combination of classes, from which all scores of agreement follow."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..blocks import Node, inner
from ..io.zones import OUTSIDE, require_few
from ..kernels.combinations import combinations
from .change import Change
from .grouping import merged
from .maps import Coded, Maps

WINDOW = 9
HALO = WINDOW // 2


class Crosstab(NamedTuple):
    """A row for each combination that occurs. Baselines have fractions of cells."""

    zone: np.ndarray
    initial: np.ndarray
    observed: np.ndarray
    simulated: np.ndarray
    cells: np.ndarray

    def where(self, rows: np.ndarray) -> Crosstab:
        return Crosstab(*(column[rows] for column in self))


class Counts(NamedTuple):
    """A crosstab whose rows also tell cells apart by their neighbours."""

    zones: np.ndarray  # the codes for which the table has positions
    table: Crosstab
    neighbour: np.ndarray  # the commonest other class in the initial map's window; 0 for urban gain
    level: np.ndarray  # its cells in that window, or the urban ones

    def changeable(self, change: Change) -> Counts:
        rows = change.possible(self.table.initial)
        return Counts(self.zones, self.table.where(rows), self.neighbour[rows], self.level[rows])


def count_cells(maps: Maps, simulated: str, change: Change | None, initial: str = "initial") -> Node:
    """A task that gives the `Counts`. Neighbours are counted only for a given `change`."""
    graph, name = maps.graph, f"crosstab-{simulated}" + ("" if maps.zones is None else "-zoned")
    first = maps.coded(initial) if change is None else maps.padded(initial, HALO)
    rows = graph.map(name, _rows, first, maps.coded("observed"), maps.coded(simulated), maps.mask, maps.zones, change)
    parts = graph.reduce(f"sum-{name}", (), merged, list(rows.values()))
    return graph.add(f"total-{name}", (), _counts, parts, maps.zones is not None)


def _rows(
    initial: Coded,
    observed: Coded,
    simulated: Coded,
    mask: np.ndarray | None,
    zones: np.ndarray | None,
    change: Change | None,
) -> np.ndarray:
    """A block's lines of zone, initial, observed, simulated, neighbour, level and cells."""
    layers = {"initial": initial.state, "observed": observed.state, "simulated": simulated.state}
    if change is not None:
        own = initial._replace(state=inner(initial.state, HALO).copy())
        layers |= {"initial": own.state, **_neighbours(own, initial, change)}
    if mask is not None:
        layers["inside"] = mask.view(np.uint8)
    values, places, cells = combinations(list(layers.values()), zones)
    require_few(np.unique(places).size)
    found = dict(zip(layers, values, strict=True))
    kept, lines = (places != OUTSIDE) & (found.get("inside", 1) == 1), [places]
    for coded, line in zip((initial, observed, simulated), values, strict=False):
        kept &= line != coded.empty
        lines.append(coded.codes[line])
    level = found.get("level", 0 * cells)
    neighbour = initial.codes[found["neighbour"]] * (level > 0) if "neighbour" in found else 0 * cells
    return np.array([*lines, neighbour, level, cells])[:, kept]


def _neighbours(own: Coded, padded: Coded, change: Change) -> dict[str, np.ndarray]:
    if change.urban:
        return {"level": _window_sums(padded.among(change.urban)) * change.possible(own)}
    (present,), _, _ = combinations([padded.state], None)
    level, neighbour = np.zeros((2, *own.state.shape), np.uint8)
    for byte in sorted(present.tolist(), key=padded.codes.__getitem__):  # so that the lower code wins a tie
        if byte != padded.empty and padded.codes[byte] not in change.frozen:
            count = _window_sums(padded.state == byte) * (own.state != byte)
            neighbour ^= (neighbour ^ np.uint8(byte)) * (count > level)
            np.maximum(level, count, out=level)
    return {"neighbour": neighbour, "level": level}


def _window_sums(flags: np.ndarray) -> np.ndarray:
    """Nine is three threes, so four sums of three lines give the window's."""
    sums = flags.view(np.uint8)
    for step in (1, 1, 3, 3):
        three = sums[: -2 * step] + sums[step:-step]
        three += sums[2 * step :]
        sums = three.T
    return sums


def _counts(parts: list[np.ndarray], zoned: bool) -> Counts:
    places, initial, observed, simulated, neighbour, level, cells = merged(parts)
    zones, places = np.unique(places, return_inverse=True) if zoned else (np.zeros(1, int), places)
    require_few(zones.size)
    return Counts(zones, Crosstab(places, initial, observed, simulated, cells), neighbour, level)

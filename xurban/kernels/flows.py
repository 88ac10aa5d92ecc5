"""How many cells go from each class to each other in a step, so that the classes reach their totals."""

from __future__ import annotations

import numpy as np

from .jit import jit

SWEEPS = 60
# What a cell costs: beyond a limit, beyond a total, on the far side of a total's nearest whole number, and
# away from the balanced flow of a transition that history has not seen, or has.
BROKEN, MISSED, ROUNDED, UNSEEN, SEEN = 10**12, 10**7, 10**3, 3, 1
BLOCKED = 2**60
WANTED, LOWEST, HIGHEST, PRIORITY = range(4)


@jit
def solve_flows(
    free: np.ndarray, edges: np.ndarray, rates: np.ndarray, ease: np.ndarray, aims: np.ndarray, owed: np.ndarray
) -> np.ndarray:
    """Whole cells by (source, to), with those that stay under their own class.

    A source is a class in a part of a zone: source s is of class `s % classes`, and zone z has those from
    `edges[z]` to `edges[z + 1]`. `free` is each one's cells that may change, and `ease` is zero where its move
    is forbidden. `rates` are history's shares by (zone, from, to). `aims` is by (zone, class): the free cells
    WANTED after the step, or NaN for any; the LOWEST and HIGHEST; and the PRIORITY of what is wanted.
    `owed` carries what rounding left out from step to step.
    """
    flows, expected, size = np.zeros(ease.shape, np.int64), np.empty(ease.shape), ease.shape[1]
    for zone in range(len(aims)):
        first, last = edges[zone], edges[zone + 1]
        for s in range(first, last):
            for j in range(size):
                expected[s, j] = free[s] * ease[s, j] * (rates[zone, s % size, j] + 1e-9)
        _balance(expected[first:last], free[first:last], aims[zone])
        for s in range(first, last):
            staying = free[s]
            fitting = min(staying / max(expected[s].sum(), 1e-300), 1.0)
            for j in range(size):
                if expected[s, j] > 0:
                    cells = expected[s, j] * fitting + owed[s, j]
                    flows[s, j] = min(max(int(cells + 0.5), 0), staying)
                    owed[s, j] = min(cells - flows[s, j], 1.0)
                    staying -= flows[s, j]
            flows[s, s % size] = staying
        _repair(flows[first:last], rates[zone], ease[first:last], aims[zone])
    return flows


@jit
def _balance(flows: np.ndarray, free: np.ndarray, aims: np.ndarray) -> None:
    """Scale each class's gains up and its losses down alike until it nets what it must (after Osborne).

    Of all flows with those totals, this gives the nearest to the first in relative entropy.
    """
    size = len(aims)
    for _ in range(SWEEPS):
        worst = 0.0
        for own in range(size):
            now, gains, losses = 0, 0.0, 0.0
            for s in range(free.size):
                gains += flows[s, own]
                if s % size == own:
                    now, losses = now + free[s], losses + flows[s].sum()
            wanted = aims[own, WANTED] if aims[own, WANTED] == aims[own, WANTED] else now + gains - losses
            net = min(max(wanted, aims[own, LOWEST]), aims[own, HIGHEST]) - now
            gross = np.sqrt(net * net + 4 * gains * losses)
            worst = max(worst, abs(gains - losses - net))
            for s in range(free.size):
                flows[s, own] = flows[s, own] / max(gains, 1e-300) * max(gross + net, 0.0) / 2
                for j in range(size if s % size == own else 0):
                    flows[s, j] = flows[s, j] / max(losses, 1e-300) * max(gross - net, 0.0) / 2
        if worst < 0.01:
            break


@jit
def _repair(flows: np.ndarray, rates: np.ndarray, ease: np.ndarray, aims: np.ndarray) -> None:
    """Move as few cells as it takes to meet the totals: a minimum-cost flow, by successive shortest paths."""
    size, first = len(aims), flows.copy()
    totals = np.zeros(size, np.int64)
    for i in range(len(flows)):
        for j in range(size):
            totals[j] += flows[i, j]
    costs, previous = np.empty(size, np.int64), np.empty(size, np.int64)
    sources, rooms = np.empty(size, np.int64), np.empty(size, np.int64)
    while True:
        # A path takes a cell from one class's total, and redirects a cell at each hop.
        for own in range(size):
            (costs[own], rooms[own]), previous[own] = _margin(totals[own], aims[own], -1), -1
        shorter = True
        while shorter:
            shorter = False
            for i in range(len(flows)):
                kind = i % size
                for a in range(size):
                    for b in range(size if flows[i, a] else 0):
                        if b != a and (b == kind or ease[i, b] > 0):
                            less, spare = _deviation(flows[i, a], first[i, a], rates[kind, a], kind == a, -1)
                            more, room = _deviation(flows[i, b], first[i, b], rates[kind, b], kind == b, 1)
                            if costs[a] + less + more < costs[b]:
                                costs[b], previous[b], sources[b], shorter = costs[a] + less + more, a, i, True
                                rooms[b] = min(spare, room, flows[i, a])
        gain, end, cells = 0, -1, 0
        for own in range(size):
            cost, room = _margin(totals[own], aims[own], 1)
            if costs[own] + cost < gain:
                gain, end, cells = costs[own] + cost, own, room
        if end < 0:
            return
        own = end
        while own >= 0:
            cells, own = min(cells, rooms[own]), previous[own]
        totals[end] += cells
        while previous[end] >= 0:
            flows[sources[end], end] += cells
            flows[sources[end], previous[end]] -= cells
            end = previous[end]
        totals[end] -= cells


@jit
def _deviation(cells: int, first: int, rate: float, staying: bool, step: int) -> tuple[int, int]:
    """The cost of one cell more or less (`step`) in a flow, and for how many cells it holds."""
    cost = 0 if staying else SEEN if rate > 0 else UNSEEN
    return (-cost, abs(first - cells)) if (first - cells) * step > 0 else (cost, BLOCKED)


@jit
def _margin(total: int, aim: np.ndarray, step: int) -> tuple[int, int]:
    """As `_deviation`, for a class's total."""
    total, wanted = total * step, aim[WANTED] * step
    low, high = (aim[LOWEST], aim[HIGHEST]) if step > 0 else (-aim[HIGHEST], -aim[LOWEST])
    if total < low:
        return -BROKEN, int(low) - total
    if total >= high:
        return BROKEN, BLOCKED
    room, missed = int(min(high - total, 1e18)), MISSED * int(aim[PRIORITY])
    if wanted != wanted:
        return 0, room
    nearest = int(np.rint(wanted))
    for limit, cost in ((int(np.floor(wanted)), -missed), (nearest, -ROUNDED), (int(np.ceil(wanted)), ROUNDED)):
        if total < limit:
            return cost, min(limit - total, room)
    return missed, room

"""How many cells go from each class to each other in a step, so that the classes reach their totals."""

from __future__ import annotations

import numpy as np

from .jit import jit

SWEEPS = 60
# What a cell costs: beyond a total, on the far side of its nearest whole number, and away from the balanced
# flow of a transition that history has not seen, or has.
MISSED, ROUNDED, UNSEEN, SEEN = 10**7, 10**3, 3, 1
BLOCKED = 2**60


@jit
def solve_flows(
    free: np.ndarray, rates: np.ndarray, ease: np.ndarray, wanted: np.ndarray, owed: np.ndarray
) -> np.ndarray:
    """Whole cells by (zone, from, to), with those that stay on the diagonal.

    `free` is the cells that may change, and `wanted` their number after the step, or NaN for any; both are
    by (zone, class). `rates` are history's shares by (zone, from, to), and `ease` is zero where a move is
    forbidden. `owed` carries what rounding left out from step to step.
    """
    zones, size = free.shape
    flows = np.zeros((zones, size, size), np.int64)
    expected = np.empty((size, size))
    for zone in range(zones):
        for i in range(size):
            for j in range(size):
                expected[i, j] = free[zone, i] * ease[i, j] * (rates[zone, i, j] + 1e-9) * (i != j)
        _balance(expected, free[zone], wanted[zone])
        for i in range(size):
            staying = free[zone, i]
            fitting = min(staying / max(expected[i].sum(), 1e-300), 1.0)
            for j in range(size):
                if expected[i, j] > 0:
                    cells = expected[i, j] * fitting + owed[zone, i, j]
                    flows[zone, i, j] = min(max(int(cells + 0.5), 0), staying)
                    owed[zone, i, j] = min(cells - flows[zone, i, j], 1.0)
                    staying -= flows[zone, i, j]
            flows[zone, i, i] = staying
        _repair(flows[zone], rates[zone], ease, wanted[zone])
    return flows


@jit
def _balance(flows: np.ndarray, free: np.ndarray, wanted: np.ndarray) -> None:
    """Scale each class's gains up and its losses down alike until it nets what it must (after Osborne).

    Of all flows with those totals, this gives the nearest to the first in relative entropy.
    """
    for _ in range(SWEEPS):
        worst = 0.0
        for own in range(free.size):
            net = wanted[own] - free[own]
            if net == net:
                gains, losses = 0.0, 0.0
                for other in range(free.size):
                    gains, losses = gains + flows[other, own], losses + flows[own, other]
                gross = np.sqrt(net * net + 4 * gains * losses)
                worst = max(worst, abs(gains - losses - net))
                for other in range(free.size):
                    flows[other, own] = flows[other, own] / max(gains, 1e-300) * max(gross + net, 0.0) / 2
                    flows[own, other] = flows[own, other] / max(losses, 1e-300) * max(gross - net, 0.0) / 2
        if worst < 0.01:
            break


@jit
def _repair(flows: np.ndarray, rates: np.ndarray, ease: np.ndarray, wanted: np.ndarray) -> None:
    """Move as few cells as it takes to meet the totals: a minimum-cost flow, by successive shortest paths."""
    size, first = wanted.size, flows.copy()
    totals = np.zeros(size, np.int64)
    for i in range(size):
        for j in range(size):
            totals[j] += flows[i, j]
    costs, previous = np.empty(size, np.int64), np.empty(size, np.int64)
    sources, rooms = np.empty(size, np.int64), np.empty(size, np.int64)
    while True:
        # A path takes a cell from one class's total, and redirects a cell at each hop.
        for own in range(size):
            (costs[own], rooms[own]), previous[own] = _margin(totals[own], wanted[own], -1), -1
        shorter = True
        while shorter:
            shorter = False
            for i in range(size):
                for a in range(size):
                    for b in range(size if flows[i, a] else 0):
                        if b != a and (b == i or ease[i, b] > 0):
                            less, spare = _deviation(flows[i, a], first[i, a], rates[i, a], i == a, -1)
                            more, room = _deviation(flows[i, b], first[i, b], rates[i, b], i == b, 1)
                            if costs[a] + less + more < costs[b]:
                                costs[b], previous[b], sources[b], shorter = costs[a] + less + more, a, i, True
                                rooms[b] = min(spare, room, flows[i, a])
        gain, end, cells = 0, -1, 0
        for own in range(size):
            cost, room = _margin(totals[own], wanted[own], 1)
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
def _margin(total: int, wanted: float, step: int) -> tuple[int, int]:
    """As `_deviation`, for a class's total."""
    if wanted != wanted:
        return 0, BLOCKED
    total, wanted = total * step, wanted * step
    nearest = int(np.rint(wanted))
    for limit, cost in ((int(np.floor(wanted)), -MISSED), (nearest, -ROUNDED), (int(np.ceil(wanted)), ROUNDED)):
        if total < limit:
            return cost, limit - total
    return MISSED, BLOCKED

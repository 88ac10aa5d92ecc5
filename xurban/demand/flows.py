"""Many classes: from the totals that are wanted to each step's cells by (zone, from, to)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import DemandError
from ..kernels.flows import solve_flows
from .ledger import MOST_LISTED, Ledger
from .schedule import Schedule
from .tables import Table

# Rounded totals may miss the land by at most this share of it.
ROUNDING_SHARE = 0.005


class Flows(NamedTuple):
    moves: list[np.ndarray]  # by step: (zone, from, to), without the cells that stay
    changes: np.ndarray  # reached since the start, by (step and the start, zone, class)
    short: np.ndarray  # wanted less reached


def solve(ledger: Ledger, changes: np.ndarray, rates: np.ndarray, ease: np.ndarray) -> Flows:
    """`changes` is the net change wanted since the start, or NaN where history may decide.

    Each step is solved from the last, so that none depends on the run's end.
    """
    wanted = ledger.open + np.round(changes, 6)
    free, moves = [ledger.open], []
    rates = np.broadcast_to(rates, (len(ledger.open), *ease.shape)).copy()
    owed = np.zeros_like(rates)
    for totals in wanted[1:]:
        flows = solve_flows(free[-1], rates, ease, totals, owed)
        free.append(flows.sum(1))
        moves.append(flows * (ease > 0))
    reached = np.array(free)
    missed = np.abs(wanted - reached) >= 1
    return Flows(moves, reached - ledger.open, np.rint(np.where(missed, wanted - reached, 0)).astype(np.int64))


def from_table(table: Table, schedule: Schedule, ledger: Ledger) -> np.ndarray:
    """The net changes of a table. If it gives every class, they must add up to nothing but for rounding."""
    legend, changes = ledger.legend, table.changes(schedule, ledger)
    changing, frozen = legend.positions(legend.changeable), legend.positions(legend.frozen)
    changes[..., frozen] *= np.abs(changes[..., frozen]) > table.rounding
    own, land = changes[..., changing], ledger.cells[:, changing].sum(1)
    excess = np.nan_to_num(own.sum(2))
    slack = np.minimum(len(changing) * table.rounding, np.maximum(ROUNDING_SHARE * land, 0.5))
    wrong = np.abs(excess) > (1e-6 if table.exact else slack)
    if (zones := np.flatnonzero(wrong[:: schedule.steps_a_map].any(0))).size:
        lines = []
        for zone in zones[:MOST_LISTED]:
            step = np.abs(excess[:, zone]).argmax()
            lines.append(
                f"In {schedule.start + int(np.ceil(schedule.elapsed[step]))}{ledger.name(zone)} they come to "
                f"{land[zone] + excess[step, zone]:,.0f} cells, and the land is {land[zone]:,}."
            )
        names = ", ".join(repr(legend.names[own]) for own in changing)
        raise DemandError(
            f"The totals of {names} must add up to the land; or leave one class out, to take the rest. "
            + "\n".join(lines)
        )
    sizes = np.abs(own)
    shares = np.nan_to_num(sizes / np.maximum(sizes.sum(2, keepdims=True), 1e-9))
    changes[..., changing] = own - excess[..., np.newaxis] * shares
    return changes

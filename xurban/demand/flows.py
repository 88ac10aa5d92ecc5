"""Many classes: from the totals that are wanted to each step's cells by (zone, from, to)."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import DemandError
from ..kernels.flows import solve_flows
from .ledger import MOST_LISTED, Ledger
from .limits import Limits
from .schedule import Schedule
from .tables import Table

# Rounded totals may miss the land by at most this share of it.
ROUNDING_SHARE = 0.005
PARCEL_ROUNDING = 0.001


SPILL_ROUNDS = 12


class Parts(NamedTuple):
    """The parts of zones in which different transitions are forbidden."""

    zones: np.ndarray  # by part, ascending
    open: np.ndarray  # cells by (part, class)
    ease: list[np.ndarray]  # by step: (part, from, to)


class Attempt(NamedTuple):
    flows: np.ndarray
    totals: np.ndarray
    owed: np.ndarray


class Flows(NamedTuple):
    moves: list[np.ndarray]  # by step: (part, from, to), without the cells that stay
    changes: np.ndarray  # reached since the start, by (step and the start, zone, class)
    short: np.ndarray  # wanted less reached


def solve(ledger: Ledger, parts: Parts, changes: np.ndarray, rates: np.ndarray, limits: Limits, spill: bool) -> Flows:
    """`changes` is the net change wanted since the start, or NaN where history may decide.

    With `spill`, what one zone cannot do falls to the others. Each step is solved from the last, so that
    none depends on the run's end.
    """
    size, legend = ledger.open.shape[1], ledger.legend
    edges = np.searchsorted(parts.zones, np.arange(len(ledger.open) + 1))
    rates = np.broadcast_to(rates, (len(ledger.open), size, size)).copy()
    priority = np.broadcast_to(1.0 + np.isin(legend.codes, legend.urban), ledger.open.shape)
    bounds = ledger.open + limits.low, ledger.open + limits.high, priority

    def attempt(last: Attempt, ease: np.ndarray, totals: np.ndarray) -> Attempt:
        aims, owed = np.stack([totals, *bounds], 2), last.owed.copy()
        flows = solve_flows(last.flows.sum(1).ravel(), edges * size, rates, ease.reshape(-1, size), aims, owed)
        flows = flows.reshape(ease.shape)
        return Attempt(flows, np.add.reduceat(flows.sum(1), edges[:-1]), owed)

    done = Attempt(parts.open[:, np.newaxis], ledger.open, np.zeros((parts.open.size, size)))
    wanted, reached, moves = ledger.open + np.round(changes, 6), [ledger.open], []
    for totals, ease in zip(wanted[1:], parts.ease, strict=True):
        step = partial(attempt, done, ease)
        done = _spilled(step, totals, ledger.open.sum(1)) if spill else step(totals)
        reached.append(done.totals)
        moves.append(done.flows * (ease > 0))
    missed = np.abs(wanted - reached) >= 1
    return Flows(moves, reached - ledger.open, np.rint(np.where(missed, wanted - reached, 0)).astype(np.int64))


def _spilled(attempt: Callable[[np.ndarray], Attempt], totals: np.ndarray, land: np.ndarray) -> Attempt:
    """Share out what the zones miss together among those that took all so far, by their land."""
    done, overall, given = attempt(totals), np.rint(totals.sum(0)), ~np.isnan(totals)
    able = (land > 0) & ~(np.abs(totals - done.totals) >= 1).any(1)
    for tries in range(SPILL_ROUNDS + len(land)):
        left = np.nan_to_num(overall - done.totals.sum(0))
        if not left.any() or not able.any():
            break
        # Shares of a few cells would be lost to rounding, so at last one zone at a time is asked for all.
        shared = tries < SPILL_ROUNDS and np.abs(left).max() > able.sum()
        weights = land * able if shared else np.arange(len(land)) == (land * able).argmax()
        asked = np.where(given, done.totals + np.outer(weights / weights.sum(), left), np.nan)
        again = attempt(asked)
        able &= ~(np.abs(asked - again.totals) >= 1).any(1)
        if np.nansum(np.abs(overall - again.totals.sum(0))) < np.abs(left).sum():
            done = again
        elif not shared:
            able &= weights == 0
    return done


def from_table(table: Table, schedule: Schedule, ledger: Ledger) -> np.ndarray:
    """The net changes of a table. If it gives every class, they must add up to nothing but for rounding."""
    legend, changes = ledger.legend, table.changes(schedule, ledger)
    changing, frozen = legend.positions(legend.changeable), legend.positions(legend.frozen)
    # Each parcel's area is rounded to a square metre.
    loose = PARCEL_ROUNDING * ledger.cells * (ledger.unit != "cells")
    for _, zone, i in np.argwhere(np.abs(changes[..., frozen]) > table.rounding + loose[:, frozen])[:1]:
        raise DemandError(f"demand changes {ledger.name(zone, frozen[i])} by {schedule.end}, but that class is frozen.")
    changes[..., frozen] *= 0
    own, land = changes[..., changing], ledger.cells[:, changing].sum(1)
    excess = np.nan_to_num(own.sum(2))
    slack = np.minimum(len(changing) * table.rounding, np.maximum(ROUNDING_SHARE * land, 0.5))
    wrong = np.abs(excess) > (1e-6 if table.exact else slack) + loose.sum(1)
    if (zones := np.flatnonzero(wrong[:: schedule.steps_a_map].any(0))).size:
        lines = []
        for zone in zones[:MOST_LISTED]:
            step = np.abs(excess[:, zone]).argmax()
            lines.append(
                f"In {schedule.start + int(np.ceil(schedule.elapsed[step]))}{ledger.name(zone)} they come to "
                f"{land[zone] + excess[step, zone]:,.0f} {ledger.unit}, and the land is {land[zone]:,}."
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

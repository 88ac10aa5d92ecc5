"""Urban gain. Each method gives the cells gained since the start, by (step and the start, zone)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import DemandError, InputError
from .ledger import Ledger
from .schedule import Schedule
from .tables import Table


def markov(schedule: Schedule, convertible: np.ndarray, share: np.ndarray, period: int) -> np.ndarray:
    """The same share of the remaining land converts in each period."""
    return convertible * (1 - (1 - share) ** (schedule.elapsed[:, np.newaxis] / period))


def linear(schedule: Schedule, gain: np.ndarray, period: int) -> np.ndarray:
    """The same area converts in each period."""
    return gain * schedule.elapsed[:, np.newaxis] / period


def observed(schedule: Schedule, gains: Mapping[int, np.ndarray]) -> np.ndarray:
    """Follow the gross gain up to each map. Where a later map shows less, so do the earlier years."""
    years = sorted(gains)
    return schedule.between(years, np.minimum.accumulate([gains[year] for year in reversed(years)])[::-1])


def from_table(table: Table, schedule: Schedule, ledger: Ledger, target: int) -> np.ndarray:
    """The gains of the one class that grows. Any other urban class may only be asked to stay as it is."""
    legend = ledger.legend
    if set(table.classes) - set(legend.positions(legend.urban)):
        raise InputError(
            f"demand names {[legend.names[own] for own in table.classes]}; a model of urban gain takes totals for "
            f'{[legend.classes[code] for code in legend.urban]}. For other classes, fit with change="all".'
        )
    changes = table.changes(schedule, ledger)
    gains, others = changes[..., target], np.delete(changes, target, axis=2)
    if target not in table.classes or (np.abs(others) > table.rounding).any():
        raise InputError(
            f"demand must give the total of {legend.names[target]!r}, and change no other class: "
            "new urban cells all take that one, which grew most in the fit period."
        )
    never_falling = np.maximum.accumulate(gains)
    if (falling := np.argwhere(never_falling - gains > table.rounding)).size:
        zone = falling[0, 1]
        step = (never_falling - gains)[:, zone].argmax()
        now, peak = ledger.cells[zone, target], never_falling[step, zone]
        years = schedule.start + np.ceil(schedule.elapsed).astype(int)
        raise DemandError(
            f"demand for {ledger.name(zone, target)} in {years[step]} is {now + gains[step, zone]:,.0f} cells, "
            f"{peak - gains[step, zone]:,.0f} fewer than in {years[gains[: step + 1, zone].argmax()]} "
            f"({now + peak:,.0f}), and urban land never shrinks here. demand takes totals, not gains, unless "
            "it says so, as in 'urban gain'."
        )
    return never_falling


def allocate(
    asked: np.ndarray,
    rooms: Sequence[np.ndarray],
    allowance: np.ndarray,
    ceiling: np.ndarray,
    weights: np.ndarray,
    spill: bool,
    sure: bool,
    counted: Mapping[int, np.ndarray],
) -> np.ndarray:
    """The cells that convert, by (step, zone, group), as far as there is room for what is `asked`.

    `rooms` has each step's open cells by (zone, group), of those at the start. A group may lose its `allowance`,
    and a zone gain up to its `ceiling`; groups share a zone's gain by their `weights`. Nobody knows beforehand how
    much earlier growth a late rule's area will hold: `sure` assumes none, and otherwise all that fits.
    `counted` has the open cells before some steps, as a run showed them.
    """
    done, left, steps = np.zeros_like(rooms[0]), rooms[0], []
    for step, (total, open_cells) in enumerate(zip(asked[1:], rooms, strict=True)):
        closing = rooms[max(step - 1, 0)] - open_cells
        left = counted.get(step, np.maximum(left - closing, 0) if sure else np.minimum(left, open_cells))
        room = np.minimum(left, allowance - done).astype(np.int64)
        zone_room = np.minimum(room.sum(1), ceiling - done.sum(1)).astype(np.int64)
        wanted = np.maximum(total - done.sum(1), 0)
        gains = np.minimum(wanted, zone_room)
        if spill:
            gains = share_out(np.maximum(total.sum() - done.sum(), 0), wanted, zone_room)
        steps.append(gains[:, np.newaxis] if room.shape[1] == 1 else share_out(gains, weights, room))
        done, left = done + steps[-1], left - steps[-1]
    return np.array(steps)


def share_out(totals: np.ndarray, weights: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Whole cells along the last axis, by `weights` as far as each has `room`, and then by the room left."""
    given, totals = np.zeros(room.shape, np.int64), np.minimum(totals, room.sum(-1))
    while (left := (totals - given.sum(-1))[..., np.newaxis]).any():
        able = weights * (room > given)
        running = np.cumsum(np.where(able.any(-1, keepdims=True), able, room - given), -1)
        ends = np.rint(running / np.maximum(running[..., -1:], 1e-300) * left).astype(np.int64)
        given += np.minimum(np.diff(ends, prepend=0), room - given)
    return given

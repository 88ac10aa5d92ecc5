"""Urban gain. Each method gives the cells gained since the start, by (step and the start, zone)."""

from __future__ import annotations

from collections.abc import Mapping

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


def require_room(schedule: Schedule, ledger: Ledger, gains: np.ndarray, sources: np.ndarray, target: int) -> None:
    """`sources` tells the classes that may become urban."""
    room, closed = ledger.open[:, sources].sum(1), ledger.closed[:, sources].sum()
    if (gains[-1] <= room).all():
        return
    short = np.zeros((*gains.shape, sources.size), np.int64)
    short[..., target] = np.maximum(gains - room, 0)
    cause = "The demand is more than the land that can convert."
    if ledger.zones is None:
        restricted = f" ({closed:,} more are restricted)" if closed else ""
        cause = f"The demand is {gains[-1, 0]:,} new cells, but only {room[0]:,} can convert{restricted}."
    ledger.require_met(schedule, short, cause)

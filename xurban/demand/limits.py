"""Floors and ceilings, as bounds on each zone's net change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import DemandError, InputError
from ..io.grid import Grid
from ..io.legend import Legend
from ..rules import Ceiling, Limit
from .ledger import Ledger
from .series import Series
from .tables import Table, zones_of


class Limits(NamedTuple):
    """By (zone, class), in whole cells or infinite."""

    low: np.ndarray
    high: np.ndarray
    rules: np.ndarray  # (2, zone, class): the rule that sets each

    def reached(self, zone: int, changes: np.ndarray) -> list[str]:
        """The rules whose limit a zone comes to, with `changes` by (step, class)."""
        at = [(changes <= self.low[zone]).any(0), (changes >= self.high[zone]).any(0)]
        return [repr(rule) for rule in self.rules[:, zone][np.array(at)]]


def read_limit(rule: Limit, legend: Legend, grid: Grid, zone_column: str | None, run_units: str) -> Table:
    kind, given = ("total", rule.total) if rule.gain is None else ("gain", rule.gain)
    if np.ndim(rule.of):
        raise InputError(f"{rule!r}: a limit is on one class.")
    (code,) = legend.find(repr(rule), [rule.of])
    if isinstance(given, Real | Mapping):
        series = Series.read(repr(rule), {0: {"value": given}})
    else:
        series = Series.read(
            repr(rule), given.rename("value") if isinstance(given, pd.Series) else given, zone_column, False
        )
    nothing = not any(np.nan_to_num(values).any() for _, _, values in series.columns)
    table = Table.of(
        series, rule.units or (grid.unit if nothing and series.keyed else "cells"), legend, grid, code, kind
    )
    if not (rule.units or table.states_units or nothing or run_units == "cells"):
        raise InputError(f'{rule!r} needs units of its own, as the run does not count cells. Add units="{run_units}".')
    if table.classes != legend.positions([code]) or not set(table.kinds) <= {kind, "cumulative" * (kind == "gain")}:
        raise InputError(
            f"{rule!r} needs the {kind} of {legend.classes[code]!r} for the whole run, and no other numbers."
        )
    return table


def limits_of(tables: Sequence[tuple[Limit, Table]], ledger: Ledger) -> Limits:
    low, high = bounds = np.multiply.outer([-np.inf, np.inf], np.ones(ledger.open.shape))
    rules = np.full(bounds.shape, None, object)
    for rule, table in tables:
        own, side, values = table.classes[0], int(isinstance(rule, Ceiling)), _by_zone(rule, table, ledger)
        values = np.round(values - (ledger.cells[:, own] if rule.gain is None else 0), 6)
        values = np.floor(values) if side else np.ceil(values)
        tighter = values < high[:, own] if side else values > low[:, own]
        bounds[side, tighter, own], rules[side, tighter, own] = values[tighter], rule
    for zone, own in np.argwhere(low > high)[:1]:
        floor, ceiling = rules[:, zone, own]
        raise InputError(f"{floor!r} and {ceiling!r} contradict each other for {ledger.name(zone, own)}.")
    has_land = ledger.cells.sum(1, keepdims=True) > 0
    for side, zone, own in np.argwhere([(low > 0) & has_land, (high < 0) & has_land])[:1]:
        raise DemandError(
            f"{rules[side, zone, own]!r} is broken at the start: {ledger.name(zone, own)} has "
            f"{ledger.cells[zone, own]:,} {ledger.unit}, {abs(bounds[side, zone, own]):,.0f} too "
            f"{'many' if side else 'few'}. A limit holds in every year; ask for a change with demand=."
        )
    return Limits(np.minimum(low, 0), np.maximum(high, 0), rules)


def _by_zone(rule: Limit, table: Table, ledger: Ledger) -> np.ndarray:
    values = np.full(len(ledger.open), np.nan)
    if not table.series.by_zone and table.cells.size == 1:
        return np.full_like(values, table.cells[0])
    if not isinstance(rule.gain, Mapping) and not isinstance(rule.total, Mapping):
        every_row = np.arange(len(table.series.labels))
        zones_of(table.series, ledger, every_row, 0 * every_row)  # a table names each zone, if only with an empty cell
    zones = zones_of(table.series, ledger, table.rows, table.cells, complete=False)
    for zone in np.flatnonzero(np.bincount(zones[zones >= 0]) > 1)[:1]:
        raise InputError(f"{rule!r} gives {ledger.name(zone, table.classes[0])} twice.")
    values[zones[zones >= 0]] = table.cells[zones >= 0]
    return values

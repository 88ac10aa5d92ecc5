"""Demand that users give: totals or gains by year, class and zone."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, one_of
from ..io.grid import Grid
from ..io.legend import Legend
from . import headers
from .headers import SQUARE_METRES, Header
from .ledger import Ledger
from .schedule import Schedule
from .series import Series

MOST_CELLS = 1e15


def cells_a_unit(units: str, grid: Grid) -> float:
    one_of("units", units, ["cells", *SQUARE_METRES])
    if units == "cells" != grid.unit:
        raise InputError('Parcels have no cells. Say what the areas are in: units="m2", "hectares", "mu" or "km2".')
    return 1 if units == "cells" else SQUARE_METRES[units] / grid.cell_area()


@dataclass(frozen=True, eq=False)
class Table:
    """An entry for each number of a table."""

    series: Series
    rows: np.ndarray  # of `series`
    positions: np.ndarray  # of the classes
    years: np.ndarray
    cells: np.ndarray
    kinds: np.ndarray
    rounding: float  # half of the largest unit, in cells
    states_units: bool

    @classmethod
    def read(cls, given: Any, units: str, legend: Legend, grid: Grid, zone_column: str | None) -> Table:
        if isinstance(given, Mapping) and all(isinstance(row, Real) for row in given.values()):
            given = {year: {"value": total} for year, total in given.items()}
        nested = isinstance(given, Mapping) and all(isinstance(row, Mapping) for row in given.values())
        if not nested and not isinstance(given, str | os.PathLike | pd.DataFrame | pd.Series):
            raise InputError(
                "demand must be markov, linear, observed, a table, or totals by year and class, as in "
                f"{{2030: {{{legend.classes[legend.urban[0]]!r}: 150_000}}}}; not {given!r}."
            )
        return cls.of(Series.read("demand", given, zone_column), units, legend, grid)

    @classmethod
    def of(
        cls, series: Series, units: str, legend: Legend, grid: Grid, only: int | None = None, kind: str = "total"
    ) -> Table:
        """Numbers that name no class are of the class `only`, or else of the urban one; likewise `kind`."""
        legend = legend if only is None else replace(legend, urban=(only,))
        one_of("units", units, ["cells", *SQUARE_METRES])
        argument = Header(None if units == "cells" else headers.parse(units).units)
        outer = headers.parse_title(series.name, series.title, legend).within(argument, series.name)
        for header in series.passed_over:
            if (found := headers.class_in(header, legend)) and not found[1].rest:
                raise InputError(
                    f"{series.name}: the column {header!r} names a class, but does not hold plain numbers."
                )
        named = [headers.class_in(header, legend) for header, _, _ in series.columns]
        qualifiers = ["class", "units", "kind", *(own for own in series.labels if str(own).startswith("said "))]
        said = series.labels.reindex(columns=qualifiers, fill_value="")
        entries = []
        factors: dict[str | None, float] = {}
        for (header, years, values), found in zip(series.columns, named, strict=True):
            if found is None and any(named) and headers.parse(header)[1:] == ("total", ""):
                continue  # the sum of the other columns
            groups: Any = said.groupby(list(said), sort=False).indices
            for (name, *words), rows in groups.items():
                if name and not headers.class_in(name, legend) and headers.parse(name) == (None, "total", ""):
                    continue
                code, meaning = _meaning(series.name, header, found, name, words, outer, legend, any(named))
                if meaning.kind == "doubtful" and only is None:
                    raise InputError(
                        f"demand: the title {series.title!r} speaks of gains. Say in the header what the numbers "
                        f"are, as in '{legend.classes[code]} total' or '{legend.classes[code]} gain'."
                    )
                meaning = meaning._replace(kind=None) if meaning.kind == "doubtful" else meaning
                unit, rows = meaning.units, rows[~np.isnan(values[rows])]
                factor = factors[unit] = factors.get(unit) or cells_a_unit(unit or "cells", grid)
                own = legend.codes.index(code), years[rows], values[rows] * factor, meaning.kind or kind
                entries.append(np.broadcast_arrays(rows, *own))
        if not entries:
            raise InputError("demand holds only sums, and no class's own numbers.")
        rows, positions, years, cells, kinds = map(np.concatenate, zip(*entries, strict=True))
        table = cls(series, rows, positions, years, cells, kinds, max(*factors.values(), 1) / 2, None not in factors)
        wrong = (np.abs(table.cells) > MOST_CELLS) | ((table.cells < 0) & (table.kinds == "total"))
        for i in np.flatnonzero(wrong)[:1]:
            raise InputError(
                f"demand for {legend.names[table.positions[i]]!r} in {table.years[i]} must be from 0 to "
                f"{MOST_CELLS:.0e} cells, not {table.cells[i]:g}."
            )
        return table

    @property
    def classes(self) -> list[int]:
        return np.unique(self.positions).tolist()

    @property
    def exact(self) -> bool:
        """Whether it holds whole cells, so that nothing is lost to rounding."""
        return bool((self.cells == np.rint(self.cells)).all()) and self.rounding == 0.5

    def changes(self, schedule: Schedule, ledger: Ledger) -> np.ndarray:
        """The net change since the start by (step and the start, zone, class); NaN for classes that it leaves out."""
        zones = zones_of(self.series, ledger, self.rows, self.cells)
        changes = np.full((schedule.steps + 1, *ledger.open.shape), np.nan)
        cells = ledger.cells
        changes[:, cells.sum(1) == 0] = np.where(np.isin(range(cells.shape[1]), self.classes), 0, np.nan)
        order = np.lexsort((self.years, self.positions, zones))
        order = order[zones[order] >= 0]
        edges = [0, *(np.flatnonzero(np.diff(zones[order]) | np.diff(self.positions[order])) + 1).tolist(), order.size]
        # Zones and classes with the same years and kinds are worked out together.
        alike, dated = defaultdict(list), list(zip(self.years[order].tolist(), self.kinds[order].tolist(), strict=True))
        for first, last in pairwise(edges):
            alike[tuple(dated[first:last])].append(first)
        for pattern, firsts in alike.items():
            entries = order[np.add.outer(range(len(pattern)), firsts)]
            at, years = (zones[entries[0]], self.positions[entries[0]]), self.years[entries[:, 0]]
            name, kinds = f"demand for {ledger.name(at[0][0], at[1][0])}", {kind for _, kind in pattern}
            require_series(name, years, schedule.end)
            net = _since_start(name, years, self.cells[entries], kinds, cells[at], schedule.start)
            changes[:, *at] = schedule.between(years[-len(net) :], net)
        for zone, i in np.argwhere(np.isnan(changes[0][:, self.classes]))[:1]:
            raise InputError(
                f"demand has no number for {ledger.name(zone, self.classes[i])}, as it has for other zones."
            )
        return changes

    def describe(self, legend: Legend) -> dict[int, dict[int, float]] | None:
        """Cells by year and code, if it holds totals for the whole landscape."""
        if "zone" in self.series.labels or (self.kinds != "total").any():
            return None
        described: dict[int, dict[int, float]] = {}
        for year, own, cells in zip(self.years.tolist(), self.positions, self.cells.tolist(), strict=True):
            described.setdefault(year, {})[legend.codes[own]] = cells
        return described


def zones_of(series: Series, ledger: Ledger, rows: np.ndarray, values: np.ndarray, complete: bool = True) -> np.ndarray:
    """The zone of each of the given rows; negative for those to pass over. If `complete`, all with land are there."""
    zones = series.zones(ledger.zones)[rows]
    # A zone without a cell is not in a raster, and may be listed with nothing.
    for i in np.flatnonzero((zones == -1) & (values != 0))[:1]:
        raise InputError(
            f"{series.name} has the zone {series.zone_text(rows[i])}, which zones= lacks. "
            f"The zones are {_some(list(ledger.zones or ()))}."
        )
    if (missing := np.setdiff1d(np.flatnonzero(ledger.cells.sum(1) * complete), zones)).size or not (zones >= 0).any():
        lacking = "any number" if ledger.zones is None else f"the zones {_some([ledger.zones[i] for i in missing])}"
        raise InputError(f"{series.name} lacks {lacking}. Give every zone a row, also where nothing changes.")
    return zones


def require_series(name: str, years: np.ndarray, end: int) -> None:
    """`years` is ascending."""
    if (repeated := years[1:][years[1:] == years[:-1]]).size:
        raise InputError(f"{name} lists the year {repeated[0]} twice. Name each zone and class once a year.")
    if years[-1] < end:
        raise InputError(f"{name} has the years {years.tolist()}, and needs one that is {end} or later.")


def _meaning(
    table: str,
    header: str,
    found: tuple[int, Header] | None,
    name: str,
    words: list[str],
    outer: Header,
    legend: Legend,
    others_named: bool,
) -> tuple[int, Header]:
    """The class, units and kind of a column's numbers, on the rows with these words."""
    code, meaning = found or (None, headers.parse(header))
    in_row = headers.class_in(name, legend) if name else None
    if (name and in_row is None) or (code is None and not name and (meaning.rest or others_named)):
        legend.find(table, [name or header])
    for text, part in [
        (header, meaning),
        *([(name, in_row[1])] if in_row else []),
        *((text, headers.parse(text)) for text in words),
    ]:
        if part.rest:
            raise InputError(
                f"{table}: cannot tell what {part.rest!r} in {text!r} means. The units are {', '.join(headers.UNITS)}, "
                "and the numbers are totals, or a cumulative, period or yearly gain."
            )
        meaning = part.within(meaning, f"{table}: {header!r}")
    if code is None and in_row is None and len(legend.urban) > 1:
        raise InputError(f"{table}: {header!r} must name its class, as there are several urban ones.")
    code = in_row[0] if in_row else legend.urban[0] if code is None else code
    return code, meaning.within(outer, f"{table}: {header!r}")


def _since_start(
    name: str, years: np.ndarray, cells: np.ndarray, kinds: set[str], now: np.ndarray, start: int
) -> np.ndarray:
    """The net change at each year after the start; `cells` is by (year, series)."""
    later = years > start
    kind = kinds.pop()
    if kinds or (kind == "gain" and years.size > 1):
        raise InputError(
            f"{name}: say how the gains of several years add up, alike for all: 'cumulative gain' since the "
            "start, 'period gain' since the year listed before, or 'yearly gain'."
        )
    if kind in ("period", "yearly"):
        spans = np.diff(years, prepend=start)[later]
        run = np.diff(years[later], prepend=start)
        return np.cumsum(cells[later] * (run if kind == "yearly" else run / spans)[:, np.newaxis], axis=0)
    if kind == "cumulative" and not later.all():  # what was gained by the start is in the map
        return cells[later] - np.array([np.interp(start, years, own) for own in cells.T])
    return cells[later] - now * (kind == "total")


def _some(names: list[Any]) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")

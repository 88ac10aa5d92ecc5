"""Urban demand from a projection of the population."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, number
from .headers import OTHER_UNITS, words
from .ledger import Ledger
from .schedule import Schedule
from .series import Series
from .tables import require_series, zones_of

PERSONS = {
    "population",
    "pop",
    "people",
    "persons",
    "inhabitants",
    "residents",
    "value",
    "total",
    "人口",
    "人",
    "常住人口",
}


@dataclass(frozen=True, eq=False)
class Population:
    """Demand for as much new urban land as the new people need: `simulate(demand=Population(...))`.

    Parameters
    ----------
    people
        By year, past and projected: `{2000: 8.0e6, 2020: 11.2e6, 2040: 13.0e6}`, with `{zone: people}`
        in place of each number if there are zones; or a table with the columns year, population and zone.
    per_head
        Square metres of urban land for each further person. By default it is fitted for each zone: the
        slope of urban land on population, over the maps up to the start that `people` spans. With one
        such map, or if the population did not grow with the land, it is the land per head at the start.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> people = xurban.Population({2020: 100_000, 2030: 110_000}, per_head=200)
    >>> ds.urban.demand(end=2030, steps=1, demand=people, units="hectares").diff().iloc[-1].tolist()
    [200.0]
    """

    people: Any
    per_head: float | None = None

    def series(self, zone_column: str | None) -> Series:
        people = self.people
        if isinstance(people, Mapping):
            people = {year: {"population": value} for year, value in people.items()}
        series = Series.read("population", people, zone_column)
        named = {words(header) for header, _, _ in series.columns}
        if len(named) > 1:
            raise InputError(f"population must have one column of numbers, and has {sorted(named)}.")
        if self.per_head is not None:
            number("per_head", self.per_head, 0)
            if not set(named.pop().split()) <= PERSONS or re.search(OTHER_UNITS, words(series.title)):
                raise InputError("With per_head=, the column must count single persons and be called 'population'.")
        return series


def gains(
    series: Series, cells_a_head: float | None, schedule: Schedule, ledger: Ledger, urban: Mapping[int, np.ndarray]
) -> np.ndarray:
    """Urban cells gained by (step and the start, zone). `urban` has each zone's cells, by year up to the start."""
    years, people = (np.concatenate([column[part] for column in series.columns]) for part in (1, 2))
    given = np.flatnonzero(~np.isnan(people))
    years, people = years[given], people[given]
    zones = zones_of(series, ledger, given % len(series.labels), people)
    map_years, cells = np.array(list(urban)), np.array(list(urban.values()))
    result = np.zeros((schedule.steps + 1, len(ledger.open)))
    order = np.lexsort((years, zones))
    for entries in np.split(order, np.flatnonzero(np.diff(zones[order])) + 1):
        if (zone := zones[entries[0]]) < 0 or not ledger.cells[zone].any():
            continue
        name, known = f"population{ledger.name(zone)}", (years[entries], people[entries])
        require_series(name, known[0], schedule.end)
        if known[0][0] > schedule.start or known[1].min() < 0:
            raise InputError(f"{name} must begin in {schedule.start} or earlier, and never be negative.")
        spanned = map_years >= known[0][0]
        past = np.interp(map_years[spanned], *known)
        per_head = _fitted(name, past, cells[spanned, zone], known[1]) if cells_a_head is None else cells_a_head
        future = np.interp(schedule.start + schedule.elapsed, *known)
        # Land that is built stays so when people leave.
        result[:, zone] = per_head * (np.maximum.accumulate(future) - future[0])
    return result


def _fitted(name: str, people: np.ndarray, cells: np.ndarray, all_people: np.ndarray) -> float:
    spread = people - people.mean()
    if spread @ cells > 0 and people[-1] > people[0]:
        return float(spread @ cells / (spread @ spread))
    if not people[-1] and all_people.any():
        raise InputError(f"{name} is zero at the start, so there is no land per head to fit. Pass per_head=.")
    return float(cells[-1] / (people[-1] or 1))

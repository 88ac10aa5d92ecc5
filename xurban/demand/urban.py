"""Urban gain. Each method gives the cells gained since the start, after each step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DemandError, InputError, number, one_of, whole
from ..io.grid import Grid
from ..io.legend import Legend
from .schedule import Schedule

METHODS = ("markov", "linear", "observed")
SQUARE_METRES = {"hectares": 1e4, "ha": 1e4, "km2": 1e6, "mu": 1e4 / 15}


def markov(schedule: Schedule, convertible: int, share: float, period: int) -> np.ndarray:
    """The same share of the remaining land converts in each period."""
    return np.rint(convertible * (1 - (1 - share) ** (schedule.elapsed / period))).astype(np.int64)


def linear(schedule: Schedule, gain: int, period: int) -> np.ndarray:
    """The same area converts in each period."""
    return np.rint(gain * schedule.elapsed / period).astype(np.int64)


def observed(schedule: Schedule, gains: Mapping[int, int]) -> np.ndarray:
    """Follow the gross gain up to each map. Where a later map shows less, so do the earlier years."""
    years = sorted(gains)
    never_falling = np.minimum.accumulate([gains[year] for year in reversed(years)])[::-1]
    return _interpolated(schedule, dict(zip(years, never_falling.tolist(), strict=True)))


def explicit(schedule: Schedule, totals: Mapping[int, float], urban_now: int, name: str) -> np.ndarray:
    """Reach the given urban totals, in straight lines from the total at the start."""
    later = {year: total for year, total in sorted(totals.items()) if year > schedule.start}
    if max(later, default=schedule.start) < schedule.end:
        raise InputError(f"demand has the years {sorted(totals)}, and needs one that is {schedule.end} or later.")
    gains, year_before, before = {}, schedule.start, float(urban_now)
    for year, total in later.items():
        if year_before >= schedule.end:
            break
        if round(total) < round(before):
            raise DemandError(
                f"demand for {name!r} in {year} is {total:,.0f} cells, {before - total:,.0f} fewer than in "
                f"{year_before} ({before:,.0f}), and urban land never shrinks here. demand takes totals, not gains."
            )
        gains[year], year_before, before = total - urban_now, year, total
    return _interpolated(schedule, gains)


def read_totals(demand: Any, units: str, legend: Legend, grid: Grid) -> dict[int, dict[int, float]]:
    """Cells by year and urban class."""
    one_of("units", units, ["cells", *SQUARE_METRES])
    if isinstance(demand, pd.DataFrame):
        table = demand.set_index("year") if "year" in demand else demand
        if table.index.has_duplicates:
            raise InputError(f"demand lists the year {table.index[table.index.duplicated()][0]} twice.")
        demand = table.to_dict("index")
    if not isinstance(demand, Mapping) or not all(isinstance(row, Mapping) for row in demand.values()):
        raise InputError(
            f"demand must be one of {', '.join(METHODS)}, or totals by year and class, as in "
            f"{{2030: {{{legend.classes[legend.urban[0]]!r}: 150_000}}}}; not {demand!r}."
        )
    cells_a_unit = 1 if units == "cells" else SQUARE_METRES[units] / grid.cell_area()
    totals = {}
    for year, row in demand.items():
        codes = legend.find("demand", list(row))
        if not set(codes) <= set(legend.urban) or len(codes) != len(row):
            urban = [legend.classes[code] for code in legend.urban]
            raise InputError(f"demand for {year} names {list(row)}; a model of urban gain takes totals for {urban}.")
        totals[whole("Each year of demand", year)] = {
            code: number(f"demand for {name!r} in {year}", total, 0, 1e15) * cells_a_unit
            for code, (name, total) in zip(codes, row.items(), strict=True)
        }
    return totals


def totals_of(
    target: int, totals: Mapping[int, Mapping[int, float]], now: Mapping[int, int], legend: Legend
) -> dict[int, float]:
    """The totals of the one class that grows. Any other may only be asked to stay as it is."""
    for year, row in totals.items():
        if target not in row or any(round(total) != now[code] for code, total in row.items() if code != target):
            raise InputError(
                f"demand for {year} must give the total of {legend.classes[target]!r}, and change no other class: "
                "new urban cells all take that one, which grew most in the fit period."
            )
    return {year: row[target] for year, row in totals.items()}


def require_room(schedule: Schedule, gains: np.ndarray, open_cells: int, closed_cells: int, name: str) -> None:
    by_year = zip(schedule.years, gains[:: schedule.steps_a_map].tolist(), strict=True)
    if short := [f"{year} by {gain - open_cells:,}" for year, gain in by_year if gain > open_cells]:
        restricted = f" ({closed_cells:,} more are restricted)" if closed_cells else ""
        raise DemandError(
            f"The demand is more than the land: {name!r} must gain {gains[-1]:,} cells, but only {open_cells:,} "
            f"can convert{restricted}. It falls short in {', '.join(short)} cells."
        )


def _interpolated(schedule: Schedule, gains: Mapping[int, float]) -> np.ndarray:
    elapsed = [0, *(year - schedule.start for year in gains)]
    return np.rint(np.interp(schedule.elapsed, elapsed, [0, *gains.values()])).astype(np.int64)

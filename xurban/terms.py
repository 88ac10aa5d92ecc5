"""What a user asks of a run, checked as far as that needs no model and no counting."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import dask
import numpy as np
import xarray as xr

from . import drivers
from .access.times import times_by_year
from .access.transport import TIMES, with_times
from .blocks import Layer
from .demand.areas import moves_of, require_open_land
from .demand.costs import ease_of
from .demand.history import History
from .demand.limits import read_limit
from .demand.population import Population
from .demand.schedule import Schedule
from .demand.series import Series
from .demand.tables import Table
from .drivers import adding
from .engine.shaping import Pattern
from .errors import InputError, listed, one_of, prefixed
from .io import dates, landscape, tables, vectors
from .io.grid import Grid
from .io.layers import Frame, open_tiles
from .io.legend import Legend
from .io.zones import Zoning
from .parcels import drivers as parcel_drivers
from .parcels.frame import Parcels, frame_of, zoning_of
from .parcels.zonal import zonal
from .rules import AreaRule, Limit, Rule
from .scenario import Scenario

METHODS = ("markov", "linear", "observed")
TRENDS = METHODS[:2]
ON_SHORTFALL = ("raise", "cap", "spill")


@dataclass(frozen=True)
class Stage:
    """What all scenarios share."""

    ds: xr.Dataset
    legend: Legend
    frame: Frame | Parcels
    schedule: Schedule
    closed: Layer | None
    zoning: Zoning | None
    closing_value: Any  # that of restricted=(raster, value)
    loaded: Mapping[int, np.ndarray] = field(default_factory=dict)  # maps by year

    @classmethod
    def read(cls, ds: xr.Dataset, start: int | None, end: int, steps: int | None, restricted: Any, zones: Any) -> Stage:
        legend, frame = landscape.legend_of(ds), frame_of(ds)
        schedule = Schedule.create(landscape.map_year(ds, "start", start, -1), end, steps)
        landscape.require_unsmoothed(ds, "start", schedule.start)
        closed = None if restricted is None else frame.flags("restricted", restricted)
        value = restricted[-1] if isinstance(restricted, tuple) and not vectors.is_vector(restricted) else None
        return cls(ds, legend, frame, schedule, closed, zoning_of(ds, frame, zones), value)

    @property
    def grid(self) -> Grid:
        return self.frame.grid

    @property
    def initial(self) -> Layer:
        return self.map_of(self.schedule.start)

    def map_of(self, year: int) -> Layer:
        return self.loaded[year] if year in self.loaded else landscape.map_of(self.ds, year)

    def load(self, years: Collection[int]) -> Stage:
        """With these maps in memory, from one pass."""
        return replace(self, loaded=dict(zip(years, dask.compute(*map(self.map_of, years)), strict=True)))

    def require_past(self) -> None:
        if "model" in self.ds.attrs or self.schedule.start == landscape.years_of(self.ds)[0]:
            raise InputError(
                f"There are no observed maps before {self.schedule.start} to fit a model on. Pass a fitted one."
            )

    def later_years(self) -> list[int]:
        """Those of the maps that observed demand follows."""
        years, end = landscape.years_of(self.ds), self.schedule.end
        if years[-1] < end:
            raise InputError(f'demand="observed" needs a map of {end} or later, but the last is of {years[-1]}.')
        return [year for year in years if self.schedule.start < year <= min(year for year in years if year >= end)]

    def knows(self, history: History) -> bool:
        """Whether the maps of a fit period may be read."""
        return {history.start, history.end} <= set(landscape.years_of(self.ds)) and history.end <= self.schedule.start

    def require_known(self, history: History, what: str, otherwise: str) -> None:
        if not self.knows(history):
            raise InputError(
                f"{what} follows the maps of the fit period. The landscape must have those of {history.start} and "
                f"{history.end}, neither after the start, {self.schedule.start}. Otherwise pass {otherwise}."
            )


@dataclass(frozen=True, eq=False)
class Terms:
    """One scenario's."""

    demand: str | Table | Series  # a Series holds a population
    cells_a_head: float | None
    ease: np.ndarray  # by (from, to)
    has_costs: bool
    areas: tuple[AreaRule, ...]
    limits: tuple[tuple[Limit, Table], ...]
    on_shortfall: str
    pattern: Pattern | str | bool | None
    replaced: Mapping[str, tuple[float, xr.Dataset]]  # by driver: from which year, and the landscape that has it
    pools: bool  # whether any scenario has limits, which are what zones are then given for

    @classmethod
    def read(cls, stage: Stage, given: Scenario) -> Terms:
        legend, grid, column = stage.legend, stage.grid, stage.zoning.column if stage.zoning else None
        demand: Any = "markov" if given.demand is None else given.demand
        units, cells_a_head = given.units or "cells", None
        if isinstance(demand, Population):
            require_open_land(legend, "Demand from population")
            per_head, demand = demand.per_head, demand.series(column)
            cells_a_head = None if per_head is None else per_head / grid.cell_area()
        elif not isinstance(demand, str) or Path(demand).suffix.lower() in tables.SUFFIXES:
            demand = Table.read(demand, units, legend, grid, column)
        elif demand not in METHODS:
            raise InputError(f"Unknown demand {demand!r}. Choose from: {', '.join(METHODS)}; or a CSV or xlsx file.")
        elif demand == "observed":
            stage.later_years()
        if not (
            isinstance(given.pattern, Pattern | None) or given.pattern is False or str(given.pattern) == "observed"
        ):
            raise InputError(f'pattern must be a xurban.Pattern, "observed", False or None, not {given.pattern!r}.')
        rules = _rules(given.rules)
        areas = tuple(rule for rule in rules if isinstance(rule, AreaRule))
        for rule in areas:
            moves_of(rule, legend)
        limits = [rule for rule in rules if isinstance(rule, Limit)]
        return cls(
            demand=demand,
            cells_a_head=cells_a_head,
            ease=ease_of(given.allowed, given.costs, legend),
            has_costs=given.allowed is not None or given.costs is not None,
            areas=areas,
            limits=tuple((rule, read_limit(rule, legend, grid, column, units)) for rule in limits),
            on_shortfall=one_of("on_shortfall", given.on_shortfall or "raise", ON_SHORTFALL),
            pattern=given.pattern,
            replaced=_replaced(stage.ds, given),
            pools=bool(limits),
        )

    def pooled(self, stage: Stage) -> bool:
        """Whether one demand is to be shared out among zones that have limits."""
        series = self.demand.series if isinstance(self.demand, Table) else self.demand
        return bool(stage.zoning and self.pools) and isinstance(series, Series) and not series.by_zone


def read_scenarios(stage: Stage, base: Scenario, scenarios: Any) -> dict[str, Terms]:
    """Without scenarios, the one entry has an empty name."""
    if scenarios is None:
        return {"": Terms.read(stage, base)}
    if not isinstance(scenarios, Mapping) or not scenarios:
        raise InputError(f"scenarios must map names to xurban.Scenario(...), not {scenarios!r}.")
    terms = {}
    for name, scenario in scenarios.items():
        if not isinstance(name, str) or not name or not isinstance(scenario, Scenario):
            raise InputError(
                f"scenarios must map names, as text, to xurban.Scenario(...); not {name!r} to {scenario!r}."
            )
        own = {key: value for key, value in vars(scenario).items() if value is not None}
        with prefixed(f"In the scenario {name!r}: "):
            own["rules"] = _rules(base.rules) + _rules(scenario.rules)
            terms[name] = Terms.read(stage, replace(base, **own))
    return {name: replace(own, pools=any(other.pools for other in terms.values())) for name, own in terms.items()}


def _rules(given: Any) -> list[Rule]:
    rules = listed(given)
    if strangers := [rule for rule in rules if not isinstance(rule, AreaRule | Limit)]:
        raise InputError(
            f"rules takes Forbid, Boundary, Incentive, Ceiling and Floor of xurban.rules, not {strangers[0]!r}."
        )
    return rules


def _replaced(ds: xr.Dataset, given: Scenario) -> dict[str, tuple[float, xr.Dataset]]:
    replaced: dict[str, tuple[float, xr.Dataset]] = {}
    for name, source in _by_driver("drivers", given.drivers):
        landscape.driver_years(ds, name)  # refuses unknown names
        own = _with_other(ds, name, source)
        replaced[name] = min(landscape.driver_years(own, name) or (), default=-np.inf), own
    for name, features in _by_driver("planned", given.planned):
        if name in replaced:
            raise InputError(f"{name!r} is in both drivers and planned. Use add_planned on the landscape instead.")
        own = (parcel_drivers if landscape.has_parcels(ds) else drivers).add_planned(ds, name, features)
        replaced[name] = min(features), own
    return replaced


def _with_other(ds: xr.Dataset, name: str, source: Any) -> xr.Dataset:
    if name == TIMES and landscape.has_parcels(ds):
        return with_times(ds, times_by_year(source))
    frame, categorical = frame_of(ds), bool(ds[name].attrs.get(dates.CATEGORICAL))

    def make(part: Any) -> Any:
        if not isinstance(frame, Parcels):
            return frame.driver(open_tiles(name, part), categorical)[0]
        if np.ndim(part) == 1:
            return frame.lazy(frame.own(name, part))
        return frame.lazy(zonal(frame, name, part, "majority" if categorical else "mean"))

    return adding.add(ds.drop_vars([name, f"{name}_year"], errors="ignore"), name, source, make, None)


def _by_driver(argument: str, given: Any) -> Sequence[tuple[str, Any]]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{argument} must be keyed by the names of drivers, not {given!r}.")
    return list((given or {}).items())

"""From what a user asks of a run to the cells that each step must move."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .blocks import Block, Blocks, Layer
from .demand import flows, markov, population, urban
from .demand.costs import ease_of
from .demand.history import History
from .demand.ledger import Ledger
from .demand.population import Population
from .demand.schedule import Schedule
from .demand.series import Series
from .demand.tables import Table
from .engine.census import Census, take_census
from .errors import InputError
from .io import landscape, tables
from .io.grid import Grid
from .io.layers import Frame
from .io.legend import Legend
from .io.zones import Zoning, open_zones

METHODS = ("markov", "linear", "observed")


@dataclass(frozen=True)
class Quotas:
    land: tuple[Block, ...]
    closed: Layer | None
    zones: np.ndarray | None  # their codes
    ledger: Ledger
    groups: np.ndarray  # by class: the group that shares its quotas; -1 if it never changes
    counts: list[np.ndarray]  # by step: cells by (zone and group, target)
    changes: np.ndarray  # the net change since the start by (step and the start, zone, class)
    require_met: Callable[[], None]


@dataclass(frozen=True)
class Terms:
    """A run's arguments, checked as far as that needs no model and no counting."""

    ds: xr.Dataset
    legend: Legend
    grid: Grid
    schedule: Schedule
    demand: str | Table | Series  # a Series holds a population
    cells_a_head: float | None
    closed: Layer | None
    zoning: Zoning | None
    ease: np.ndarray  # by (from, to)
    has_costs: bool

    @classmethod
    def read(
        cls,
        ds: xr.Dataset,
        start: int | None,
        end: int,
        steps: int | None,
        demand: Any,
        units: str,
        restricted: Any,
        zones: Any,
        allowed: Any,
        costs: Any,
    ) -> Terms:
        legend, grid = landscape.legend_of(ds), Grid.of(ds)
        schedule = Schedule.create(landscape.map_year(ds, "start", start, -1), end, steps)
        landscape.require_unsmoothed(ds, "start", schedule.start)
        zoning = None if zones is None else open_zones(zones, Frame.of(ds), ds)
        column, cells_a_head = zoning.column if zoning else None, None
        if isinstance(demand, Population):
            demand, per_head = demand.series(column), demand.per_head
            cells_a_head = None if per_head is None else per_head / grid.cell_area()
        elif isinstance(demand, str) and Path(demand).suffix.lower() not in tables.SUFFIXES:
            if demand not in METHODS:
                raise InputError(
                    f"Unknown demand {demand!r}. Choose from: {', '.join(METHODS)}; or a CSV or xlsx file."
                )
        else:
            demand = Table.read(demand, units, legend, grid, column)
        closed = None if restricted is None else Frame.of(ds).flags("restricted", restricted)
        ease, has_costs = ease_of(allowed, costs, legend), allowed is not None or costs is not None
        terms = cls(ds, legend, grid, schedule, demand, cells_a_head, closed, zoning, ease, has_costs)
        terms.later_years()
        return terms

    @property
    def initial(self) -> Layer:
        return landscape.map_of(self.ds, self.schedule.start)

    def require_past(self) -> None:
        if "model" in self.ds.attrs or self.schedule.start == landscape.years_of(self.ds)[0]:
            raise InputError(
                f"There are no observed maps before {self.schedule.start} to fit a model on. Pass a fitted one."
            )

    def later_years(self) -> list[int]:
        """Those of the maps that observed demand follows."""
        years, end = landscape.years_of(self.ds), self.schedule.end
        if self.demand != "observed":
            return []
        if years[-1] < end:
            raise InputError(f'demand="observed" needs a map of {end} or later, but the last is of {years[-1]}.')
        return [year for year in years if self.schedule.start < year <= min(year for year in years if year >= end)]

    def quotas(self, history: History, blocks: Blocks) -> Quotas:
        """Makes the run's one counting pass."""
        closed, start = self.closed, self.schedule.start
        spans = [(start, year) for year in self.later_years()]
        if spans and history.change == "all":  # the totals are of the cells that are valid at both dates
            unknown = landscape.map_of(self.ds, spans[-1][1]) == self.legend.nodata
            closed = unknown if closed is None else closed | unknown
        if self.zoning and self.demand in ("markov", "linear"):
            spans = [self._fit_period(history)]
        if isinstance(self.demand, Series) and self.cells_a_head is None:
            spans = [(year, start) for year in landscape.years_of(self.ds) if year < start]
        maps = {span: (landscape.map_of(self.ds, span[0]), landscape.map_of(self.ds, span[1])) for span in spans}
        census = take_census(blocks, self.legend, self.initial, closed, self.zoning, maps)
        labels = None if census.zones is None else list(map(self.zoning.label, census.zones.tolist()))  # type: ignore[union-attr]
        ledger = Ledger(self.legend, labels, *np.ascontiguousarray(census.classes.transpose(2, 0, 1)))
        solved = (self._urban_gain if history.change == "urban" else self._all_classes)(history, ledger, census)
        return Quotas(census.land, closed, census.zones, ledger, *solved)

    def _fit_period(self, history: History) -> tuple[int, int]:
        span = history.start, history.end
        if not set(span) <= set(landscape.years_of(self.ds)) or history.end > self.schedule.start:
            raise InputError(
                f"demand={self.demand!r} by zone follows each zone's own change in the fit period. The landscape "
                f"must have the maps of {span[0]} and {span[1]}, neither after the start, {self.schedule.start}. "
                'Otherwise pass a table, or demand="observed".'
            )
        return span

    def _urban_gain(self, history: History, ledger: Ledger, census: Census) -> tuple[Any, ...]:
        legend, schedule = self.legend, self.schedule
        convertible, built = legend.positions(legend.convertible), legend.positions(legend.urban)
        (target,) = legend.positions(history.target_codes(legend))
        gained = {span: pairs[:, convertible][..., built].sum((1, 2)) for span, pairs in census.pairs.items()}
        if self.demand in ("markov", "linear"):
            did, could = np.array([[history.converted], [history.convertible]])
            for span, pairs in census.pairs.items():
                did, could = gained[span], pairs[:, convertible].sum((1, 2))
            if self.demand == "markov":
                now = ledger.cells[:, convertible].sum(1)
                gains = urban.markov(schedule, now, did / np.maximum(could, 1), history.period)
            else:
                gains = urban.linear(schedule, did, history.period)
        elif self.demand == "observed":
            gains = urban.observed(schedule, {year: cells for (_, year), cells in gained.items()})
        elif isinstance(self.demand, Table):
            gains = urban.from_table(self.demand, schedule, ledger, target)
        elif isinstance(self.demand, Series):
            gains = self._for_population(self.demand, ledger, census)
        else:
            gains = np.zeros((schedule.steps + 1, len(ledger.open)))
        gains = np.rint(gains).astype(np.int64)
        sources = np.isin(legend.codes, legend.convertible) & (self.ease[:, target] > 0)
        if self.has_costs and not sources.any():
            raise InputError(f"allowed and costs let no class become {legend.names[target]!r}.")
        changes = gains[..., np.newaxis] * (np.arange(sources.size) == target)
        require = partial(urban.require_room, schedule, ledger, gains, sources, target)
        return sources - 1, list(np.diff(gains, axis=0)[..., np.newaxis]), changes, require

    def _all_classes(self, history: History, ledger: Ledger, census: Census) -> tuple[Any, ...]:
        legend, schedule, allowed = self.legend, self.schedule, self.ease > 0
        periods, overall = schedule.elapsed / history.period, history.pairs(legend)
        own = census.pairs[history.start, history.end] if self.demand in METHODS[:2] and self.zoning else overall[None]
        matrices = markov.probabilities(own, overall, allowed)
        changes = np.full((schedule.steps + 1, *ledger.open.shape), np.nan)
        if self.demand == "markov":
            changes = markov.project(ledger.cells, matrices, periods) - ledger.cells
        elif self.demand == "linear":
            changes = np.multiply.outer(periods, _net(own * allowed))
        elif self.demand == "observed":
            moving = ease_of(None, None, legend)
            net = np.array([_net(pairs * moving) for pairs in census.pairs.values()])
            changes = schedule.between([year for _, year in census.pairs], net)
        elif isinstance(self.demand, Table):
            changes = flows.from_table(self.demand, schedule, ledger)
        elif isinstance(self.demand, Series):
            changes[..., legend.positions(legend.urban)] = 0
            changes[..., legend.names.index(history.target)] = self._for_population(self.demand, ledger, census)
        # Other totals run in straight lines, and so do their flows: over a period they add up to history's.
        rates = markov.power(matrices, periods[1]) if self.demand == "markov" else matrices * periods[1]
        solved = flows.solve(ledger, changes, rates, self.ease)
        targets = legend.positions(history.target_codes(legend))
        groups = np.array([targets.index(own) if allowed[own].any() else -1 for own in range(len(overall))])
        if groups.max() < 0:
            raise InputError("allowed and costs let no class change.")
        sources = targets[: groups.max() + 1]
        counts = [moves[:, sources][..., targets].reshape(-1, len(targets)) for moves in solved.moves]
        if self.demand == "threshold":
            counts = list(np.zeros_like(counts))
        cause = (
            "The totals cannot be reached with the land that may change and the transitions allowed. "
            "A cell changes once a step, so a chain of transitions may need more steps."
        )
        return groups, counts, solved.changes + solved.short, partial(ledger.require_met, schedule, solved.short, cause)

    def _for_population(self, people: Series, ledger: Ledger, census: Census) -> np.ndarray:
        built = self.legend.positions(self.legend.urban)
        now = ledger.cells[:, built].sum(1)
        # By the change on cells valid at both dates, as a gap in an old map is no growth.
        past = {year: now - _net(pairs)[:, built].sum(1) for (year, _), pairs in census.pairs.items()}
        return population.gains(people, self.cells_a_head, self.schedule, ledger, past | {self.schedule.start: now})


def _net(pairs: np.ndarray) -> np.ndarray:
    return pairs.sum(1) - pairs.sum(2)

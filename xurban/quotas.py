"""From the change that a scenario wants to the cells that each step moves, within its rules."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from . import wanted
from .demand import flows, urban
from .demand.areas import Phase, Placed, phases_of, require_consistent
from .demand.history import History
from .demand.limits import Limits, limits_of
from .errors import InputError, prefixed
from .stock import Stock
from .terms import Terms

Counted = Mapping[int, np.ndarray]
T = TypeVar("T")


@dataclass(frozen=True)
class Bounds:
    """A scenario's rules on the counted land."""

    stock: Stock
    terms: Terms
    strata: np.ndarray  # by region
    placed: Sequence[Placed]
    phases: list[Phase]  # by step
    limits: Limits

    @classmethod
    def of(cls, stock: Stock, terms: Terms) -> Bounds:
        (strata, placed), size = stock.place(terms), len(terms.ease)
        cells = np.zeros((strata.max() + 1, size), np.int64)
        np.add.at(cells, strata, stock.census.classes.sum(2))
        require_consistent(placed, (cells > 0)[..., np.newaxis] & (terms.ease > 0), cells.sum(1) > 0)
        phases = phases_of(placed, stock.stage.schedule, (len(cells), size, size))
        return cls(stock, terms, strata, placed, phases, limits_of(terms.limits, stock.ledger))

    def by_step(self, make: Callable[[Phase], T]) -> list[T]:
        """What `make` gives for each step's phase: the same object for as long as that lasts."""
        made = {key: make(phase) for key, phase in {id(phase): phase for phase in self.phases}.items()}
        return [made[id(phase)] for phase in self.phases]

    def sources(self, target: int) -> np.ndarray:
        """By class: whether it may become the urban `target` where no rule forbids it."""
        legend = self.stock.stage.legend
        return np.isin(legend.codes, legend.convertible) & (self.terms.ease[:, target] > 0)

    def open_to(self, target: int, phase: Phase, cells: np.ndarray | None = None) -> np.ndarray:
        """Those of `cells` (region, class), by default the start's, that may become urban: by (zone, class)."""
        cells = self.stock.open if cells is None else cells
        return self.stock.by_zone(cells * self.sources(target) * ~phase.forbidden[self.strata, :, target])

    def holding_back(self, zone: int, changes: np.ndarray) -> list[str]:
        """The rules that close land in a zone, and the limits that its `changes` (step, class) come to."""
        own = (self.stock.zones == zone) & self.stock.open.any(1)
        areas = [repr(placed.rule) for placed in self.placed if placed.forbids and placed.holds[self.strata[own]].any()]
        return self.limits.reached(zone, changes) + areas


class Solution(NamedTuple):
    groups: np.ndarray  # by class: the group that shares its quotas; -1 if it never changes
    parts: np.ndarray  # by region: the zone, or part of one, whose quotas it shares
    counts: list[np.ndarray]  # by step: cells by (part and group, target)
    changes: np.ndarray  # the net change since the start, by (step and the start, zone, class)
    short: np.ndarray  # the change wanted less that
    doubtful: int | None = None  # the first step before which the land must be counted again


@dataclass(frozen=True)
class Quotas:
    bounds: Bounds
    history: History
    solution: Solution

    @classmethod
    def of(
        cls,
        stock: Stock,
        terms: Terms,
        history: History,
        factor: float = 1,
        counted: Counted | None = None,
        name: str = "",
    ) -> Quotas:
        """`factor` multiplies the change that the demand asks for. `counted` is `Stock.recount` by step."""
        with _in_run(name):
            bounds = Bounds.of(stock, terms)
            if history.change == "urban":
                return cls(bounds, history, _urban_gain(bounds, history, factor, counted or {}))
            return cls(bounds, history, _all_classes(bounds, history, factor))

    @cached_property
    def _short(self) -> np.ndarray:
        """By year. Zones of a pooled demand have none of their own."""
        stage = self.bounds.stock.stage
        short = self.solution.short[:: stage.schedule.steps_a_map]
        return short.sum(1, keepdims=True) if self.bounds.terms.pooled(stage) else short

    def shortfalls(self) -> pd.DataFrame:
        stock = self.bounds.stock
        return stock.ledger_for(self.bounds.terms).shortfalls(stock.stage.schedule.years, self._short)

    def require_met(self, name: str) -> None:
        """`name` is that of the run, if it is one of several."""
        bounds, stock, changes = self.bounds, self.bounds.stock, self.solution.changes
        if bounds.terms.on_shortfall != "raise" or not self._short.any():
            return
        pooled, ledger = bounds.terms.pooled(stock.stage), stock.ledger

        def rules(zone: int) -> list[str]:
            zones = range(len(ledger.open)) if pooled else [zone]
            return list(dict.fromkeys(rule for own in zones for rule in bounds.holding_back(own, changes[:, own])))

        if self.history.change == "all":
            cause = (
                "The totals cannot be reached with the land that may change and the transitions allowed. "
                "Land changes once a step, and a class without a total follows history, so a chain of "
                "transitions may need more steps, or a total for its first class."
            )
        elif ledger.zones is None:
            room, closed = changes[-1].max(), ledger.closed[:, self.solution.groups >= 0].sum()
            restricted = f" ({closed:,} more are restricted)" if closed else ""
            cause = (
                f"The demand is {room + self._short[-1].sum():,} new cells, but only {room:,} can convert{restricted}."
            )
        else:
            cause = "The demand is more than the land that can convert."
        advice = (
            ' With on_shortfall="cap" or "spill" the run goes on.' if bounds.terms.areas or bounds.terms.limits else ""
        )
        with _in_run(name):
            raise stock.ledger_for(bounds.terms).error(stock.stage.schedule.years, self._short, cause + advice, rules)


def _in_run(name: str) -> AbstractContextManager[None]:
    return prefixed(f"In {name}: " if name else "")


def _urban_gain(bounds: Bounds, history: History, factor: float, counted: Counted) -> Solution:
    stock, terms, limits = bounds.stock, bounds.terms, bounds.limits
    legend, pooled = stock.stage.legend, terms.pooled(stock.stage)
    (target,) = legend.positions(history.target_codes(legend))
    sources = bounds.sources(target)
    if not sources.any():
        raise InputError(
            f"No class may become {legend.names[target]!r}. Check frozen=, costs= and allowed=, "
            "which lists the only changes that may happen."
        )
    _require_about(target, bounds)
    asked = np.rint(factor * wanted.urban_gains(stock, terms, history)).astype(np.int64)
    spill = pooled or terms.on_shortfall == "spill"
    # A class whose floor is within reach needs a quota of its own; the others compete for one.
    most = np.minimum(asked[-1].sum() if spill else asked[-1], limits.high[:, target])
    floored = (-limits.low < np.minimum(most[:, np.newaxis], stock.ledger.open)).any(0)
    groups = np.full(sources.size, -1)
    groups[sources] = np.unique(np.where(floored, np.arange(sources.size), -1)[sources], return_inverse=True)[1]
    members = (groups[:, np.newaxis] == np.arange(groups.max() + 1)).astype(np.int64)
    rooms = bounds.by_step(lambda phase: bounds.open_to(target, phase) @ members)
    weights = 1e-9 * rooms[0]
    if stock.stage.knows(history) and (pooled or members.shape[1] > 1):
        weights += wanted.built_on(stock, (history.start, history.end)) @ members
    if pooled:
        shares = np.broadcast_to(weights.sum(1) + 1e-12, (len(asked), len(weights)))
        asked = urban.share_out(asked[:, 0], shares, np.broadcast_to(asked, shares.shape))

    allowance = -np.stack([np.where(floored, limits.low, -np.inf)[:, own > 0].min(1) for own in members.T], axis=1)
    known = {step: bounds.open_to(target, bounds.phases[step], cells) @ members for step, cells in counted.items()}
    allocate = partial(urban.allocate, asked, rooms, allowance, limits.high[:, target], weights, spill, counted=known)
    moves = allocate(sure=True)
    unknown = [step for step in range(1, len(rooms)) if step not in known and (rooms[step] != rooms[step - 1]).any()]
    doubtful = unknown[0] if unknown and (moves != allocate(sure=False)).any() else None
    lost = np.concatenate([0 * moves[:1], np.cumsum(moves, axis=0)])
    changes, short = -lost @ (members.T * floored), np.zeros((*asked.shape, sources.size), np.int64)
    changes[..., target], short[..., target] = lost.sum(2), asked - lost.sum(2)
    return Solution(groups, stock.zones, list(moves.reshape(len(moves), -1, 1)), changes, short, doubtful)


def _require_about(target: int, bounds: Bounds) -> None:
    """A rule on another urban class alone would do nothing, which its author cannot have meant."""
    legend = bounds.stock.stage.legend
    urban_classes = legend.positions(legend.urban)
    spoken_of = [(own.rule, np.flatnonzero(own.moves.any(0)).tolist()) for own in bounds.placed]
    for rule, classes in spoken_of + [(rule, table.classes) for rule, table in bounds.terms.limits]:
        if target not in classes and set(classes) & set(urban_classes):
            raise InputError(
                f"{rule!r} would have no effect: all new urban land is {legend.names[target]!r}, which grew most."
            )


def _all_classes(bounds: Bounds, history: History, factor: float) -> Solution:
    stock, terms = bounds.stock, bounds.terms
    legend, pooled = stock.stage.legend, terms.pooled(stock.stage)
    targets = legend.positions(history.target_codes(legend))
    groups = np.array([targets.index(own) if row.any() else -1 for own, row in enumerate(terms.ease)])
    if groups.max() < 0:
        raise InputError("allowed and costs let no class change.")
    changes, rates = wanted.net_changes(stock, terms, history)
    spill, divided = pooled or terms.on_shortfall == "spill", np.zeros(len(stock.ledger.open), bool)
    while True:
        of_region, parts, usable = _parts(bounds, divided)
        solved = flows.solve(stock.ledger, parts, factor * changes, rates, bounds.limits, spill)
        # Other moves may take the cells that a forbidden one is left with, but no more than the class loses.
        lost = np.cumsum([moves.sum(2) for moves in solved.moves], axis=0)
        at_risk = [
            ((moves > 0) & (gone[..., np.newaxis] > own)).any((1, 2))
            for moves, gone, own in zip(solved.moves, lost, usable, strict=True)
        ]
        if not (risky := parts.zones[np.any(at_risk, axis=0)]).size:
            break
        divided[risky] = True
    short = solved.short
    if pooled:
        missed = np.nan_to_num(np.rint(factor * changes.sum(1)) - solved.changes.sum(1)).astype(np.int64)
        short = np.zeros_like(short)
        short[:, 0] = np.where(np.abs(factor * changes.sum(1) - solved.changes.sum(1)) >= 1, missed, 0)
    moving = terms.demand != "threshold"
    counts = [
        moves[:, targets[: groups.max() + 1]][..., targets].reshape(-1, len(targets)) * moving for moves in solved.moves
    ]
    return Solution(groups, of_region, counts, solved.changes, short)


def _parts(bounds: Bounds, divided: np.ndarray) -> tuple[np.ndarray, flows.Parts, list[np.ndarray]]:
    """Each region's part. A zone that is `divided` has one, with quotas of its own, for each set of forbidden moves.

    Also, by step and (part, from, to): the cells that may make a move which the rest of their part may not.
    """
    stock, ease = bounds.stock, bounds.terms.ease
    forbidding = (own.holds[bounds.strata] & divided[stock.zones] for own in bounds.placed if own.forbids)
    kinds, of_region = np.unique(np.column_stack([stock.zones, *forbidding]), axis=0, return_inverse=True)

    def by_part(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(kinds), *values.shape[1:]), np.int64)
        np.add.at(sums, of_region, values)
        return sums

    def under(phase: Phase) -> tuple[np.ndarray, np.ndarray]:
        forbidden, land = phase.forbidden[bounds.strata], stock.open.sum(1)[:, np.newaxis, np.newaxis] > 0
        usable = np.where(by_part(forbidden & land) > 0, by_part(stock.open[..., np.newaxis] * ~forbidden), np.inf)
        return ease * (by_part(~forbidden & land) > 0), usable

    eases, usables = zip(*bounds.by_step(under), strict=True)
    return of_region, flows.Parts(kinds[:, 0], by_part(stock.open), list(eases)), list(usables)

"""A run's one counting pass, for all its scenarios: the land by zone, by the areas of rules, and by class."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add

import numpy as np

from .blocks import Blocks, Layer
from .demand.areas import MOST_AREAS, Placed
from .demand.history import History
from .demand.ledger import Ledger
from .demand.series import Series
from .engine.census import ZONE_SHIFT, Census, take_census
from .errors import InputError
from .io import landscape
from .io.layers import Frame
from .parcels.census import take_parcel_census
from .parcels.frame import Parcels
from .rules import Floor
from .terms import TRENDS, Stage, Terms

Span = tuple[int, int]


def counter(frame: Frame | Parcels, blocks: Blocks | None = None) -> Callable[..., Census]:
    """`take_census` for cells or parcels, without its first argument."""
    if isinstance(frame, Parcels):
        return partial(take_parcel_census, frame.square_metres)
    return partial(take_census, blocks or frame.blocks)


@dataclass(frozen=True)
class Stock:
    """The census has a row for each *region*: the cells of one zone that lie in the same areas."""

    stage: Stage
    census: Census
    closed: Layer | None
    areas: Layer | None
    bits: dict[int, int]  # by the id of a rule's `where`

    @classmethod
    def take(cls, stage: Stage, asked: Iterable[tuple[Terms, History | None]], blocks: Blocks | None = None) -> Stock:
        closed, asked = stage.closed, list(asked)
        spans = {span for terms, history in asked if history for span in _spans(stage, terms, history)}
        if isinstance(stage.frame, Parcels):  # their maps are small, and the run needs the first too
            stage = stage.load({stage.schedule.start}.union(*spans))
        followers = {terms.demand == "observed" for terms, history in asked if history and history.change == "all"}
        if True in followers:  # the totals are of the cells that are valid at both dates
            if False in followers:
                raise InputError('For all classes, either every scenario has demand="observed" or none has.')
            unknown = stage.map_of(stage.later_years()[-1]) == stage.legend.nodata
            closed = unknown if closed is None else closed | unknown
        rules = {id(rule.where): rule for terms, _ in asked for rule in terms.areas}
        if len(rules) > MOST_AREAS:
            raise InputError(
                f"The rules name {len(rules)} areas, and the limit is {MOST_AREAS}. Join those of like rules."
            )
        flags = [stage.frame.flags(repr(rule), rule.where) * np.int32(1 << i) for i, rule in enumerate(rules.values())]
        areas = reduce(add, flags) if flags else None
        maps = {span: (stage.map_of(span[0]), stage.map_of(span[1])) for span in sorted(spans)}
        census = counter(stage.frame, blocks)(stage.legend, stage.initial, closed, stage.zoning, maps, areas)
        if stage.closing_value is not None and not census.classes[..., 1].any():
            raise InputError(
                f"restricted closes nothing: none of the land that is simulated has the value {stage.closing_value!r}. "
                "Check the value, or leave restricted out."
            )
        return cls(stage, census, closed, areas, {key: i for i, key in enumerate(rules)})

    @cached_property
    def _zoned(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        codes = np.zeros(1, np.int64) if self.census.zones is None else self.census.zones
        return np.unique(codes if self.areas is None else codes >> ZONE_SHIFT, return_index=True, return_inverse=True)

    @property
    def zones(self) -> np.ndarray:
        """Each region's zone, as a row of the ledger."""
        return self._zoned[2]

    def by_zone(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._zoned[1])

    @property
    def open(self) -> np.ndarray:
        """Cells by (region, class)."""
        return self.census.classes[..., 0]

    @cached_property
    def ledger(self) -> Ledger:
        zoning = self.stage.zoning
        labels = None if zoning is None else list(map(zoning.label, self._zoned[0].tolist()))
        return Ledger(
            self.stage.legend,
            labels,
            self.by_zone(self.open),
            self.by_zone(self.census.classes[..., 1]),
            self.stage.grid.unit,
        )

    def ledger_for(self, terms: Terms) -> Ledger:
        """That of a scenario's demand: the zones as one if it is pooled."""
        return self.ledger.pooled if terms.pooled(self.stage) else self.ledger

    def recount(self, state: Layer, blocks: Blocks) -> np.ndarray:
        """As `open`, on a later map."""
        census = take_census(blocks, self.stage.legend, state, self.closed, self.stage.zoning, {}, self.areas)
        return census.classes[..., 0]

    def pairs(self, span: Span, pooled: bool = False) -> np.ndarray:
        """Cells by (zone, class before, class after)."""
        return self.census.pairs[span].sum(0, keepdims=True) if pooled else self.by_zone(self.census.pairs[span])

    def place(self, terms: Terms) -> tuple[np.ndarray, Sequence[Placed]]:
        """Each region's stratum under a scenario's own rules, and those rules."""
        if not terms.areas or self.census.zones is None:
            return np.zeros(len(self.open), np.intp), []
        bits = [self.bits[id(rule.where)] for rule in terms.areas]
        inside, strata = np.unique(self.census.zones[:, np.newaxis] >> bits & 1 > 0, axis=0, return_inverse=True)
        return strata, [Placed.of(rule, inside[:, i], self.stage.legend) for i, rule in enumerate(terms.areas)]


def _spans(stage: Stage, terms: Terms, history: History) -> list[Span]:
    """The pairs of maps whose change a scenario needs."""
    start, spans = stage.schedule.start, []
    if stage.zoning and terms.demand in TRENDS:
        stage.require_known(history, f"demand={terms.demand!r} by zone", 'a table, or demand="observed"')
    shares_out = terms.pooled(stage) or any(isinstance(rule, Floor) for rule, _ in terms.limits)
    if stage.knows(history) and (shares_out or (stage.zoning and terms.demand in TRENDS)):
        spans.append((history.start, history.end))
    if terms.demand == "observed":
        spans += [(start, year) for year in stage.later_years()]
    if isinstance(terms.demand, Series) and terms.cells_a_head is None:
        spans += [(year, start) for year in landscape.years_of(stage.ds) if year < start]
    return spans

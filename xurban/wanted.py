"""The change since the start that a scenario's demand asks for, at the start and after each step."""

from __future__ import annotations

import numpy as np

from .demand import flows, markov, population, urban
from .demand.costs import ease_of
from .demand.history import History
from .demand.series import Series
from .demand.tables import Table
from .io import landscape
from .stock import Stock
from .terms import TRENDS, Terms


def urban_gains(stock: Stock, terms: Terms, history: History) -> np.ndarray:
    """By (step, zone); one column if the demand is pooled."""
    stage = stock.stage
    legend, schedule, ledger = stage.legend, stage.schedule, stock.ledger_for(terms)
    convertible = legend.positions(legend.convertible)
    if terms.demand in TRENDS:
        did, could = np.array([[history.converted], [history.convertible]])
        if stage.zoning:
            span = history.start, history.end
            did, could = built_on(stock, span).sum(1), stock.pairs(span)[:, convertible].sum((1, 2))
        if terms.demand == "linear":
            return urban.linear(schedule, did, history.period)
        return urban.markov(schedule, ledger.cells[:, convertible].sum(1), did / np.maximum(could, 1), history.period)
    if terms.demand == "observed":
        gains = {year: built_on(stock, (schedule.start, year)).sum(1) for year in stage.later_years()}
        return urban.observed(schedule, gains)
    if isinstance(terms.demand, Table):
        return urban.from_table(terms.demand, schedule, ledger, *legend.positions(history.target_codes(legend)))
    if isinstance(terms.demand, Series):
        return _for_population(stock, terms, terms.demand)
    return np.zeros((schedule.steps + 1, len(ledger.open)))


def built_on(stock: Stock, span: tuple[int, int]) -> np.ndarray:
    """The convertible cells that became urban, by (zone, class before)."""
    legend = stock.stage.legend
    return stock.pairs(span)[..., legend.positions(legend.urban)].sum(2) * np.isin(legend.codes, legend.convertible)


def net_changes(stock: Stock, terms: Terms, history: History) -> tuple[np.ndarray, np.ndarray]:
    """By (step, zone, class), with NaN where history may decide; and history's rates for a step."""
    stage, pooled, allowed = stock.stage, terms.pooled(stock.stage), terms.ease > 0
    legend, schedule, ledger = stage.legend, stage.schedule, stock.ledger_for(terms)
    periods, overall = schedule.elapsed / history.period, history.pairs(legend)
    by_zone = stage.zoning and stage.knows(history) and (terms.demand in TRENDS or pooled)
    own = stock.pairs((history.start, history.end)) if by_zone else overall[np.newaxis]
    matrices = markov.probabilities(own, overall, allowed)
    changes = np.full((schedule.steps + 1, *ledger.open.shape), np.nan)
    if terms.demand == "markov":
        return markov.project(ledger.cells, matrices, periods) - ledger.cells, markov.power(matrices, periods[1])
    if terms.demand == "linear":
        changes = np.multiply.outer(periods, _net(own * allowed))
    elif terms.demand == "observed":
        moving, years = ease_of(None, None, legend), stage.later_years()
        changes = schedule.between(
            years, np.array([_net(stock.pairs((schedule.start, year)) * moving) for year in years])
        )
    elif isinstance(terms.demand, Table):
        changes = flows.from_table(terms.demand, schedule, ledger)
    elif isinstance(terms.demand, Series):
        changes[..., legend.positions(legend.urban)] = 0
        changes[..., legend.names.index(history.target)] = _for_population(stock, terms, terms.demand)
    if pooled:  # each zone follows its own trend, and takes a share of the rest by how much changes there
        cells = stock.ledger.cells
        trend = markov.project(cells, matrices, periods) - cells
        moving = (cells * (1 - np.einsum("zii->zi", matrices))).sum(1) + 1e-9 * cells.sum(1)
        changes = trend + (changes - trend.sum(1, keepdims=True)) * (moving / moving.sum())[:, np.newaxis]
    # These totals run in straight lines, and so do their flows: over a period they add up to history's.
    return changes, matrices * periods[1]


def _for_population(stock: Stock, terms: Terms, people: Series) -> np.ndarray:
    stage, pooled = stock.stage, terms.pooled(stock.stage)
    ledger, start = stock.ledger_for(terms), stage.schedule.start
    built = stage.legend.positions(stage.legend.urban)
    now, earlier = ledger.cells[:, built].sum(1), [year for year in landscape.years_of(stage.ds) if year < start]
    # By the change on cells valid at both dates, as a gap in an old map is no growth.
    past = {
        year: now - _net(stock.pairs((year, start), pooled))[:, built].sum(1)
        for year in (earlier if terms.cells_a_head is None else ())
    }
    return population.gains(people, terms.cells_a_head, stage.schedule, ledger, past | {start: now})


def _net(pairs: np.ndarray) -> np.ndarray:
    return pairs.sum(1) - pairs.sum(2)

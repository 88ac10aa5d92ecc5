"""A run on parcels as a lazy graph: each iteration scores the strips, and one task picks the moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import dask.array as da
import numpy as np

from .. import wanted
from ..blocks import Node
from ..engine.rule import random_factors, salt_of
from ..errors import InputError
from ..io.legend import Legend
from ..kernels.ranking import add_noise
from ..members import Member, quotas_for, require_used
from ..parcels.census import regions_of
from ..quotas import Quotas
from ..stock import Stock
from ..terms import Stage
from .allocate import Aim, Allocator, Tally
from .field import Field
from .score import Scorer
from .tasks import Tasks, layers_read

FAINT = 0.01  # of suitability, so that moves without a vote still differ by their random factor


def lazy_runs(stage: Stage, members: Sequence[Member], shape: tuple[int, ...] = ()) -> tuple[da.Array, list[Quotas]]:
    """The maps by (*shape, year, parcel). It makes the one counting pass, and refuses demand that cannot be met."""
    stock = Stock.take(stage, [(member.terms, member.model.history) for member in members])
    tasks = Tasks(stock.stage)
    for member in members:
        tasks.scorer(member.model)
        if member.terms.pattern:
            raise InputError("A pattern shapes patches of cells, so it does not apply to parcels.")
        require_used(member, layers_read(stage, member.model))
    first = tasks.share("first", tasks.first_map)
    maps, solved = [], quotas_for(stock, members)
    for member, quotas in zip(members, solved, strict=True):
        quotas.require_met(member.name)
        stored = list(_steps(tasks, member, quotas))[:: stage.schedule.steps_a_map]
        maps += [tasks.add("map", _map, tasks.shared_field(member.model), own, first, stage.legend) for own in stored]
    return tasks.array(maps, (*shape, len(stage.schedule.years)), stage.legend.dtype), solved


def _steps(tasks: Tasks, member: Member, quotas: Quotas) -> Iterator[Node]:
    """The tally at the start and after each step."""
    model, field = member.model, tasks.field(member.model)
    shared, scorer = tasks.shared_field(model), tasks.scorer(model)
    allocator, strata, aims = tasks.once((id(quotas), id(field)), lambda: _ground(tasks, member, quotas))
    factors = tasks.share("factors", random_factors(model.model.alpha, member.noise))
    iterations, sums = vars(model.model)["iterations"], tasks.neighbours(model)
    yield (tally := tasks.add("first", Allocator.first, allocator))
    for step, aim in enumerate(aims):
        known = model, member.terms, step
        suitability, local, impedance = tasks.suitability(*known), tasks.local(*known), tasks.impedance(*known)
        changed, tally = tally, tasks.add("begin", Allocator.begin, allocator, tally, aim)
        for iteration in range(iterations):
            salt = salt_of(member.seed, step, iteration)
            if step or iteration:
                sums = [
                    tasks.add("neighbours", _updated, shared, *own, changed)
                    for own in zip(sums, field.strips, strict=True)
                ]
            zonal = impedance and tasks.add("zonal", _zonal, scorer, impedance, tally)
            scores = [
                tasks.add("score", _scores, scorer, *own, zonal, tally, strata, aim, factors, salt)
                for own in zip(field.strips, suitability, sums, local, strict=True)
            ]
            last = iteration == iterations - 1
            changed = tally = tasks.add("allocate", Allocator.iterate, allocator, tally, scores, aim, salt, last)
        yield tally


def _ground(tasks: Tasks, member: Member, quotas: Quotas) -> tuple[Node, Node, list[Node]]:
    """The allocator, each parcel's stratum, and each step's aim."""
    bounds, solution, rows = quotas.bounds, quotas.solution, tasks.field(member.model).rows
    stock, ease, schedule = bounds.stock, bounds.terms.ease, tasks.stage.schedule
    regions, is_open = _regions(stock, rows)
    zones = np.zeros(solution.parts.max() + 1, np.intp)
    zones[solution.parts] = stock.zones
    parts = np.where(is_open, solution.parts[regions], -1)
    rates, aims = wanted.net_changes(stock, bounds.terms, quotas.history)[1], []
    for phase, changes, elapsed in zip(bounds.phases, solution.changes[1:], schedule.elapsed[1:], strict=True):
        allowed, possible = ease * ~phase.forbidden, np.zeros((zones.size, *ease.shape))
        np.maximum.at(possible, solution.parts, allowed[bounds.strata] * (stock.open.sum(1) > 0).reshape(-1, 1, 1))
        weights = np.where(allowed > 0, allowed * phase.weights, np.nan).reshape(-1, len(ease)).T.astype(np.float32)
        year = schedule.start + int(np.ceil(elapsed))
        aims.append(tasks.share("aim", Aim(year, stock.ledger.open + changes, rates, possible, weights)))
    allocator = tasks.add("allocator", Allocator, tasks.shared_field(member.model), stock.ledger, parts, zones)
    return allocator, tasks.share("strata", bounds.strata[regions]), aims


def _regions(stock: Stock, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each parcel's row of the census, and whether it may change."""
    codes = regions_of(stock.stage.zoning, stock.areas, stock.stage.ds.sizes["parcel"])[rows]
    known = np.zeros(1, np.int64) if stock.census.zones is None else stock.census.zones
    regions = np.minimum(np.searchsorted(known, codes), known.size - 1)
    return regions, (known[regions] == codes) & (True if stock.closed is None else ~np.asarray(stock.closed)[rows])


def _updated(field: Field, sums: np.ndarray, strip: slice, tally: Tally) -> np.ndarray:
    return field.updated(sums, strip, tally.changes)


def _zonal(scorer: Scorer, impedance: np.ndarray, tally: Tally) -> np.ndarray | None:
    return None if tally.done else scorer.zonal(impedance, tally.state)


def _scores(
    scorer: Scorer,
    strip: slice,
    suitability: np.ndarray,
    sums: np.ndarray,
    local: np.ndarray | None,
    zonal: np.ndarray | None,
    tally: Tally,
    strata: np.ndarray,
    aim: Aim,
    factors: np.ndarray,
    salt: int,
) -> np.ndarray | None:
    """As `kernels.parcel_flows` takes them. Moves without potential rank after all others, by suitability."""
    if tally.done:
        return None
    field = scorer.field
    weights = aim.weights[:, strata[strip] * field.classes + tally.state[strip]]
    weights = np.where(tally.spare[strip] > 0, weights, np.float32(np.nan))
    for target, line in enumerate(weights := np.ascontiguousarray(weights)):
        add_noise(field.ids[strip], line, factors, (salt, 0, 2**16, target), line)
    # The forest voted on the parcel as it was at the start.
    suitability = suitability * (tally.state[strip] == field.initial[strip])
    scores = scorer.potential(strip, suitability, sums, local, zonal) * weights
    return np.where(scores > 0, scores, -1 / ((suitability + np.float32(FAINT)) * weights))


def _map(field: Field, tally: Tally, first: np.ndarray, legend: Legend) -> np.ndarray:
    codes = first.astype(legend.dtype)
    codes[field.rows] = np.array(legend.codes, legend.dtype)[tally.state]
    return codes

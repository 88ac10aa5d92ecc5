"""From the runs that are asked for, each a model under a scenario with a seed, to what the engine takes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .blocks import Blocks, Layer
from .blocks.submit import thread_count
from .demand.areas import Phase
from .engine import shaping
from .engine.lazy import lazy_runs
from .engine.plan import DriverKey, Ground, Plan, Step
from .engine.rule import Policy, Regions, Setup, random_factors
from .engine.shaping import Pattern, Shaping
from .errors import InputError
from .io import landscape
from .metrics import growth_pattern
from .models.fitted import FittedModel
from .models.inputs import context_layers
from .models.protocol import traits_of
from .models.rule import ModelRule
from .quotas import Quotas
from .stock import Stock
from .terms import Stage, Terms

SLOW_MODEL_BLOCKS_A_THREAD = 3
MOST_STATIC_VALUES = 2**24  # in a block


@dataclass(frozen=True)
class Member:
    model: FittedModel
    terms: Terms
    seed: int
    noise: bool
    name: str = ""
    factor: float = 1  # on the demand


class Runs(NamedTuple):
    ground: Ground
    plans: list[Plan]
    quotas: list[Quotas]


def plan_runs(stage: Stage, members: Sequence[Member], device: str) -> Runs:
    """Makes the one counting pass, and refuses demand that cannot be met."""
    members = [_checked(member) for member in members]
    observed: dict[tuple[int, int], Pattern] = {}
    patterns = [_pattern(stage, member, observed) for member in members]
    halo = max(shaping.HALO * any(patterns), *(int(member.model.model.window) // 2 for member in members))
    models = {id(member.model): member.model for member in members}
    rules = {key: ModelRule(model, stage.legend, stage.grid, device, halo) for key, model in models.items()}
    inputs = Inputs(stage)
    keys = [inputs.by_step(member) for member in members]
    blocks = blocks_for(stage.initial, rules[id(members[0].model)], any(patterns))
    stock = Stock.take(stage, [(member.terms, member.model.history) for member in members], blocks)
    layers = stage.initial, inputs.layers, stock.closed, stage.zoning.layer if stage.zoning else None, stock.areas
    ground = Ground(stage.legend, blocks, stock.census.land, *layers, stage.schedule.steps_a_map)
    runs = Runs(ground, [], [])
    for member, quotas, pattern, drivers in zip(members, quotas_for(stock, members), patterns, keys, strict=True):
        counted = {}
        plan = _plan(member, rules[id(member.model)], quotas, pattern, drivers)
        # The room under a late rule depends on where the earlier growth went. If that matters, look.
        while (step := quotas.solution.doubtful) is not None:
            earlier = lazy_runs(replace(ground, steps_a_map=step), [replace(plan, steps=plan.steps[:step])])
            counted[step] = stock.recount(earlier[-1], blocks)
            quotas = Quotas.of(stock, member.terms, member.model.history, member.factor, counted)
            plan = _plan(member, rules[id(member.model)], quotas, pattern, drivers)
        quotas.require_met(member.name)
        runs.quotas.append(quotas)
        runs.plans.append(plan)
    return runs


def quotas_for(stock: Stock, members: Sequence[Member]) -> list[Quotas]:
    """Runs that differ only in their draws share theirs."""
    keys = [(id(member.terms), id(member.model.history), member.factor) for member in members]
    solved: dict[tuple[int, int, float], Quotas] = {}
    for key, member in zip(keys, members, strict=True):
        if key not in solved:
            solved[key] = Quotas.of(stock, member.terms, member.model.history, member.factor, name=member.name)
    return [solved[key] for key in keys]


def blocks_for(initial: Layer, rule: ModelRule, patterned: bool = False) -> Blocks:
    blocks = Blocks.like(initial, rule.halo)
    if patterned or not rule.model.needs_neighbour:  # such runs are slow enough to be worth more tasks
        blocks = blocks.split(min(SLOW_MODEL_BLOCKS_A_THREAD * thread_count(), 64), rule.halo)
    layers = max(
        rule.static_layers + 2 * (len(rule.learned.classes.targets) - 1 + 3 * patterned), len(rule.scales) // 3
    )
    while layers * np.prod(blocks.largest) > MOST_STATIC_VALUES and blocks != blocks.halved(rule.halo):
        blocks = blocks.halved(rule.halo)
    return blocks


def observed_pattern(figures: Any) -> Pattern:
    """From what `metrics.growth_pattern` gives."""
    shares = np.nan_to_num([figures["outlying_area_share"], figures["infill_area_share"]])
    cells = np.clip(figures["outlying_cells"] / max(figures["outlying_patches"], 1), 1, 1000)
    return Pattern(outlying=shares[0], infill=min(shares[1], 1 - shares[0]), outlying_cells=cells)


def require_used(member: Member, layers: Sequence[str]) -> None:
    if unused := set(member.terms.replaced) - set(layers):
        raise InputError(f"{member.name} changes the driver {unused.pop()!r}, which the model does not use.")


def _checked(member: Member) -> Member:
    terms = member.terms
    require_used(member, member.model.drivers)
    if traits_of(member.model.model).threshold is None:
        return member
    if terms.demand != "markov" or terms.limits or terms.pattern or member.factor != 1:
        raise InputError("This model converts by its threshold, so it takes no demand, floors, ceilings or pattern.")
    return replace(member, terms=replace(terms, demand="threshold", pattern=False))


def _pattern(stage: Stage, member: Member, observed: dict[tuple[int, int], Pattern]) -> Pattern | None:
    given, history = member.terms.pattern, member.model.history
    if given is None:
        return member.model.pattern if member.noise else None
    if isinstance(given, str):
        stage.require_known(history, 'pattern="observed"', "a xurban.Pattern")
        if (span := (history.start, history.end)) not in observed:
            maps = (stage.ds["landuse"].sel(year=year) for year in span)
            observed[span] = observed_pattern(growth_pattern(*maps, urban=stage.legend.urban))
        return observed[span]
    return given if isinstance(given, Pattern) else None


class Inputs:
    """The layers that the members read, each once."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.layers: dict[DriverKey, Layer] = {}
        self._keys: dict[tuple[str, Terms], list[DriverKey]] = {}

    def by_step(self, member: Member) -> list[tuple[DriverKey, ...]]:
        schedule, model = self.stage.schedule, member.model
        held = [(name, model.history.start, model.history.end) for name in model.context]
        if any(key not in self.layers for key in held):
            self.layers |= zip(held, context_layers(self.stage.ds, model, schedule.start).values(), strict=True)
        columns = [self.keys_of(name, member.terms) for name in model.drivers]
        return [(*(column[step] for column in columns), *held) for step in range(schedule.steps)]

    def keys_of(self, name: str, terms: Terms) -> list[DriverKey]:
        """A driver's layer for each step."""
        if (name, terms) not in self._keys:
            self._keys[name, terms] = list(self._found(name, terms, self.stage.schedule.step_years))
        return self._keys[name, terms]

    def _found(self, name: str, terms: Terms, years: list[float]) -> Iterator[DriverKey]:
        since, own = terms.replaced.get(name, (np.inf, self.stage.ds))
        if landscape.from_landuse(own, name) and since > years[0] and name in terms.replaced:
            raise InputError(
                f"The driver {name!r} is made from land use, so it is held at the start and cannot change later."
            )
        earlier, later = [year for year in years if year < since], [year for year in years if year >= since]
        for ds, some, mark in [(self.stage.ds, earlier, ()), (own, later, (id(own),))]:
            for date in landscape.driver_dates(ds, name, some) if some else ():
                if (key := (name, date, *mark)) not in self.layers:
                    self.layers[key] = landscape.driver_layer(ds, name, date)
                yield key


def _plan(
    member: Member, rule: ModelRule, quotas: Quotas, pattern: Pattern | None, drivers: list[tuple[DriverKey, ...]]
) -> Plan:
    bounds, solution, model = quotas.bounds, quotas.solution, member.model
    stage, codes, traits = bounds.stock.stage, bounds.stock.census.zones, traits_of(model.model)
    legend, counts = stage.legend, solution.counts
    targets, shaper = np.array(model.history.target_codes(legend)), None
    if pattern:
        urban = 0 if model.change == "urban" else model.targets.index(model.history.target)
        shaper = Shaping(pattern, urban, legend.bytes_of(legend.urban))
        targets = targets[shaper.sources(targets.size)]
        counts = [shaper.split_counts(own, step) for step, own in enumerate(counts)]
    policies = bounds.by_step(lambda phase: _policy(quotas, phase, targets, traits.threshold is not None))
    steps = tuple(map(Step, counts, drivers, policies))
    groups = np.full(256, -1, np.int16)
    groups[legend.bytes_of(legend.codes)] = solution.groups
    regions = None if codes is None else Regions(codes, solution.parts, bounds.strata)
    tables = [groups, *(regions or ()), *(table for step in steps for table in step.policy if table is not None)]
    # Redefining a model of one's own in a notebook gives its class a new id.
    identity = rule.learned.digest, id(type(model.model)), stage.grid.transform[:6], rule.learned.device, rule.halo
    setup = Setup(
        rule=rule,
        groups=groups,
        targets=legend.bytes_of(targets.tolist()),
        factors=random_factors(model.model.alpha, member.noise, traits.roulette),
        seed=member.seed,
        grid_width=stage.grid.shape[1],
        identity=f"{identity} {member.noise} {member.seed} {pattern} {_digest(tables)}",
        regions=regions,
        shaping=shaper,
        threshold=traits.threshold,
        seeding=traits.seeding,
        noise=member.noise,
    )
    return Plan(setup, steps, member.name)


def _policy(quotas: Quotas, phase: Phase, targets: np.ndarray, by_threshold: bool) -> Policy:
    legend, changing = quotas.bounds.stock.stage.legend, quotas.solution.groups >= 0
    own_bytes, columns = legend.bytes_of(legend.codes)[changing], legend.positions(targets.tolist())
    # By a threshold, a cell's own class competes for it too.
    by_class = quotas.bounds.terms.ease * phase.weights + np.eye(changing.size) * by_threshold
    closes = None
    if quotas.history.change == "all":
        by_class *= ~phase.forbidden
    elif phase.forbidden.any():
        closes = np.zeros((len(by_class), 256), bool)
        closes[:, own_bytes] = phase.forbidden[:, changing, columns[0]]
    ease = np.ones((targets.size, len(by_class), 256), np.float32)
    ease[..., own_bytes] = by_class[:, changing][..., columns].transpose(2, 0, 1)
    ease = ease[:, :1] if (ease == ease[:, :1]).all() else ease
    return Policy(None if (ease == 1).all() else ease.reshape(targets.size, -1).copy(), closes)


def _digest(tables: list[np.ndarray]) -> str:
    return hashlib.blake2b(b"".join(table.tobytes() for table in tables), digest_size=12).hexdigest()

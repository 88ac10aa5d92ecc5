"""A run submitted a step at a time, with everything between steps kept in its store.

Workers hold no scores, so a block is scored afresh on each pass. One pass is usually enough:
blocks shortlist by a floor guessed from the previous step, and if that leaves a quota short,
a second pass uses the exact floor. Either way the same cells win.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ..blocks import Block, Graph, Node, compute
from ..blocks.graph import FAN_IN
from ..blocks.stash import Stash
from ..blocks.submit import thread_count
from ..errors import DemandError
from . import score, select
from .checkpoint import Checkpoint, Layers
from .plan import Ground, Plan
from .rule import Policy, Setup

# The guessed floor is the one that would have let this many times the demand through.
GUESS_MARGIN = 1.5
# A task costs the scheduler a tenth of a quick model's time for a block.
MOST_BLOCKS_A_TASK = 8


@dataclass(frozen=True)
class Pass:
    """What the blocks need for one pass."""

    checkpoint: Checkpoint
    setup: Setup
    site_layers: dict[str, Layers]
    step: int
    read_from: int  # a map's position
    write_to: int | None
    static: Layers | None = None  # None after the last step, when only the map is left to write
    counts: np.ndarray | None = None
    cut: select.Cutoff | None = None
    policy: Policy = Policy()  # noqa: RUF009

    @property
    def tops_up(self) -> bool:
        """Each block may then list a whole step's cells, so shortlists are merged two at a time."""
        return self.cut is not None and bool(self.cut.lacking.any())


class Report(NamedTuple):
    sketches: list[np.ndarray]
    moves: select.Moves
    halos: dict[Block, Stash]


class Outcome(NamedTuple):
    halos: dict[Block, Stash]
    exact: select.Cutoff | None  # None once the step's changes are stored
    guess: select.Cutoff | None


def run_stepwise(
    ground: Ground, plan: Plan, checkpoint: Checkpoint, static_names: dict[Hashable, str], progress: bool
) -> None:
    """Take up the run after its last complete step, and write its remaining maps."""
    total, every = len(plan.steps), ground.steps_a_map
    done = checkpoint.steps_done()
    if done > total:
        return
    site_layers, halos = _prepare(ground, plan, checkpoint, write_start=done == 0)
    static, guess = None, None
    with tqdm(total=total, initial=done, desc=plan.name or "simulating", unit="step", disable=not progress) as bar:
        for step in range(done, total + 1):
            write_to = step // every if step and step % every == 0 else None
            work = Pass(checkpoint, plan.setup, site_layers, step, max(step - 1, 0) // every, write_to)
            if step < total:
                name = static_names[plan.static_key(step)]
                if static is None or static.name != name:
                    static, guess = _static(ground, plan, checkpoint, step, name, progress), None
                    bar.unpause()
                counts, _, policy = plan.steps[step]
                work = replace(work, static=static, counts=counts, cut=guess, policy=policy)
            outcome = _submit(ground, work, halos)
            if outcome.exact is not None:
                _submit(ground, replace(work, cut=outcome.exact, write_to=None), halos, exact=True)
            halos, guess = outcome.halos or halos, outcome.guess
            bar.update(int(step < total))


def _prepare(
    ground: Ground, plan: Plan, checkpoint: Checkpoint, write_start: bool
) -> tuple[dict[str, Layers], dict[Block, Stash]]:
    """Store the first map, and the layers that every step reads."""
    graph = Graph(ground.blocks)
    first = ground.first_state(graph, checkpoint.halo)
    started = graph.map("store-start", checkpoint.write_state, first, graph.each, 0) if write_start else {}
    stored = {name: checkpoint.layers(name, 1, layer.dtype) for name, layer in ground.site_layers.items()}
    sources = {name: ground.read(graph, name, layer) for name, layer in ground.site_layers.items()}
    if plan.setup.shaping:
        stored["start"], sources["start"] = checkpoint.layers("start", 1, np.uint8, checkpoint.halo), first
    writes: list[Node] = []
    for name, layers in stored.items():
        todo = {block: sources[name][block] for block in layers.unwritten(ground.land)}
        writes += graph.map(f"store-layer-{name}", layers.write, todo, graph.each).values()
    return stored, dict(zip(started, compute(graph, [*started.values(), *writes]), strict=False))


def _static(ground: Ground, plan: Plan, checkpoint: Checkpoint, step: int, name: str, progress: bool) -> Layers:
    """The stored static layers of a step, after writing the blocks that are not there yet."""
    rule = plan.setup.rule
    stored = checkpoint.layers(name, rule.static_layers, np.float32, rule.static_halo)
    if todo := stored.unwritten(ground.land):
        graph = Graph(ground.blocks)
        first, setup = ground.first_state(graph, rule.halo), graph.share("setup", plan.setup)
        layers = ground.static(
            graph, plan.steps[step].drivers, rule.driver_halo, setup, {own: first[own] for own in todo}
        )
        writes = graph.map("store-static", stored.write, layers, graph.each)
        with tqdm(
            total=len(todo), desc="suitability", unit="block", leave=False, position=0, disable=not progress
        ) as bar:
            compute(graph, writes.values(), bar.update)
    return stored


def _submit(ground: Ground, work: Pass, halos: dict[Block, Stash], exact: bool = False) -> Outcome:
    graph = Graph(ground.blocks)
    shared = graph.share("pass", work)
    since = range(work.read_from * ground.steps_a_map, work.step)
    changes = [graph.add("read-changes", (step,), work.checkpoint.read_changes, step) for step in since]
    threads, tasks = thread_count(), len(ground.land)
    # Where every cell is scored, blocks are slow and uneven, and the scheduler shares them out better.
    if work.setup.rule.attractors is not None and not work.setup.shaping:
        tasks = min(threads * -(-tasks // (threads * MOST_BLOCKS_A_TASK)), tasks)
    shares = (tuple((block, halos.get(block)) for block in ground.land[i::tasks]) for i in range(tasks))
    reports: list[Node] = [graph.add("step", (i,), _visit_all, own, shared, changes) for i, own in enumerate(shares)]
    merged = graph.reduce("merge", (), _merge, reports, shared, fan_in=2 if work.tops_up else FAN_IN)
    return compute(graph, [graph.add("resolve", (), _conclude, merged, shared, exact)])[0]


def _visit_all(blocks: tuple[tuple[Block, Stash | None], ...], work: Pass, changes: list[np.ndarray]) -> Report:
    reports = (_visit(halo_cells, block, work, changes) for block, halo_cells in blocks)
    return reduce(lambda *pair: _merge(list(pair), work), reports) if work.tops_up else _merge(list(reports), work)


def _visit(halo_cells: Stash | None, block: Block, work: Pass, changes: list[np.ndarray]) -> Report:
    """Bring a block up to date, store its map if a year has ended, and score it."""
    layers = {name: stored.read(block)[0] for name, stored in work.site_layers.items()}
    state = work.checkpoint.read_state(work.read_from, block, halo_cells)
    # A policy closes cells by their class, which is still that of the start if they can change at all.
    start = layers.pop("start", state)
    site = score.site_of(block, work.setup, work.policy, start, **layers)
    for made in changes:
        state, _ = score.apply(site, work.setup, state, made)
    halos = {}
    if work.write_to is not None:
        halos[block] = work.checkpoint.write_state(state, block, work.write_to)
    if work.static is None or work.counts is None:
        return Report([], select.NO_MOVES, halos)
    static = work.static.read(block)
    scored = score.score_all(site, work.setup, static, state, work.step)
    if work.setup.threshold is not None:
        return Report([], select.above_threshold(site, work.setup, scored, work.step), halos)
    moves = select.NO_MOVES
    if work.cut is not None:
        moves = select.shortlist(site, work.setup, static, scored, work.cut, work.step)
    return Report([select.sketch(site, scored, _with_margin(work.counts))], moves, halos)


def _merge(reports: list[Report], work: Pass | None) -> Report:
    moves = select.NO_MOVES
    if work is not None and work.counts is not None:
        moves = select.merge([report.moves for report in reports], work.setup, work.counts)
    return Report(
        [sketch for report in reports for sketch in report.sketches],
        moves,
        {block: cells for report in reports for block, cells in report.halos.items()},
    )


def _conclude(reports: list[Report], work: Pass, exact: bool) -> Outcome:
    """No other task runs beside this one, so it does as little as it can."""
    sketches, _, halos = _merge(reports, None)
    if work.counts is None:
        return Outcome(halos, None, None)
    guess = select.cutoff(sketches, _with_margin(work.counts))
    guess = guess._replace(lacking=np.zeros_like(guess.lacking))
    try:
        changes = select.resolve([report.moves for report in reports], work.setup, work.counts)
    except DemandError:
        if exact:
            raise
        return Outcome(halos, select.cutoff(sketches, work.counts), guess)
    work.checkpoint.write_changes(work.step, changes)
    return Outcome(halos, None, guess)


def _with_margin(counts: np.ndarray) -> np.ndarray:
    return np.ceil(GUESS_MARGIN * counts).astype(np.int64)

"""Whole runs as one Dask graph. Blocks keep their scores from step to step."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import dask.array as da
import numpy as np

from ..blocks import Block, Graph, Node, inner, nested
from ..io.legend import Legend
from . import score, select
from .plan import Ground, Plan
from .rule import Setup

Parts = dict[Block, Node]


def lazy_runs(ground: Ground, plans: Sequence[Plan], shape: tuple[int, ...] = ()) -> da.Array:
    """The maps, (*shape, map, y, x), where `shape` arranges the plans. Building the graph computes nothing."""
    legend, layers = ground.legend, [ground.initial, *ground.drivers.values(), *ground.site_layers.values()]
    demand = [(plan.setup.identity, [(step.counts.tobytes(), step.drivers) for step in plan.steps]) for plan in plans]
    graph = Graph(ground.blocks, legend, layers, list(ground.site_layers), demand, ground.steps_a_map, shape)
    halo = plans[0].setup.rule.halo
    first = graph.keep("first-state", ground.first_state(graph, halo))
    sites = {name: ground.read(graph, name, layer) for name, layer in ground.site_layers.items()}
    statics: dict[Hashable, Parts] = {}
    states = [padded for i, plan in enumerate(plans) for padded in _run(graph, ground, plan, i, first, sites, statics)]
    empty: Parts = {
        block: nested(np.full, (block.height, block.width), legend.nodata, legend.dtype)
        for block in set(ground.blocks) - set(ground.land)
    }
    empty = graph.keep("nodata", empty)
    maps = [graph.parts(_map, padded, legend, halo) | empty for padded in states]
    return graph.stack("simulate", maps, legend.dtype, (*shape, len(maps) // len(plans)))


def _run(
    graph: Graph,
    ground: Ground,
    plan: Plan,
    number: int,
    first: Parts,
    site_layers: dict[str, Parts],
    statics: dict[Hashable, Parts],
) -> list[Parts]:
    """The padded states of one plan's maps."""
    setup = graph.share("setup", plan.setup, (number,))
    state, maps = first, []
    scored: Parts = {}
    changes: Node | None = None
    for index, step in enumerate(plan.steps):
        at, key = (number, index), plan.static_key(index)
        if key not in statics:
            statics[key] = graph.keep(
                "static", ground.static(graph, step.drivers, plan.setup.rule.driver_halo, setup, first), at
            )
        static, new_policy = statics[key], index == 0 or step.policy is not plan.steps[index - 1].policy
        if new_policy:
            layers = (site_layers.get(name) for name in ("closed", "zones", "areas"))
            policy = graph.share("policy", step.policy, at)
            sites = graph.map("site", score.site_of, graph.among(ground.land), setup, policy, first, *layers, index=at)
        if new_policy or key != plan.static_key(index - 1):
            scored = graph.map("score", score.score_all, sites, setup, static, state, index, index=at)
        else:
            scored = graph.map(
                "score", score.score_near_changes, sites, setup, static, scored, changes, index, index=at
            )
        if index % ground.steps_a_map == 0:
            maps.append(graph.parts(getattr, scored, "state") if index else first)
        counts = graph.share("demand", step.counts, at)
        if plan.setup.threshold is None:
            sketches = graph.map("sketch", select.sketch, sites, scored, counts, index=at)
            cut = graph.add("cutoff", at, select.cutoff, list(sketches.values()), counts)
            shortlists = graph.map("shortlist", select.shortlist, sites, setup, static, scored, cut, index, index=at)
        else:
            shortlists = graph.map("shortlist", select.above_threshold, sites, setup, scored, index, index=at)
        merged = graph.reduce("merge", at, select.merge, list(shortlists.values()), setup, counts)
        changes = graph.add("resolve", at, select.resolve, merged, setup, counts)
        state = graph.parts(_applied, sites, setup, scored, changes)
    return [*maps, state]


def _applied(site: score.Site, setup: Setup, scored: score.Scored, changes: np.ndarray) -> np.ndarray:
    return score.apply(site, setup, scored.state, changes)[0]


def _map(state: np.ndarray, legend: Legend, halo: int) -> np.ndarray:
    return legend.decode(inner(state, halo))

"""A whole run as one Dask graph. Blocks keep their scores from step to step."""

from __future__ import annotations

import dask.array as da
import numpy as np

from ..blocks import Block, Graph, Node, inner, nested
from ..io.legend import Legend
from . import score, select
from .plan import Plan
from .rule import Setup


def lazy_run(plan: Plan) -> da.Array:
    """The maps of a run, (map, y, x). Building the graph computes nothing."""
    layers = [plan.initial, plan.closed, plan.zones, *plan.drivers.values()]
    demand = [(step.counts.tobytes(), step.drivers) for step in plan.steps]
    graph = Graph(plan.blocks, plan.setup.identity, plan.legend, layers, demand, plan.steps_a_map)
    setup = graph.share("setup", plan.setup)
    legend, halo = plan.legend, plan.setup.rule.halo
    closed, zones = (
        None if layer is None else plan.read(graph, name, layer)
        for name, layer in [("closed", plan.closed), ("zones", plan.zones)]
    )
    sites = graph.map("site", score.site_of, {block: block for block in plan.land}, setup, closed, zones)
    first = graph.keep("first-state", plan.first_state(graph))

    state, maps = first, []
    scored: dict[Block, Node] = {}
    changes: Node | None = None
    for index, step in enumerate(plan.steps):
        at = (index,)
        if plan.static_from(index) == index:
            static = graph.keep("static", plan.static(graph, index, setup, first), at)
            scored = graph.map("score", score.score_all, sites, setup, static, state, index, index=at)
        else:
            update = sites, setup, static, scored, changes, index
            scored = graph.map("score", score.score_near_changes, *update, index=at)
        if index % plan.steps_a_map == 0:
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
    maps = [graph.parts(_map, padded, legend, halo) for padded in [*maps, state]]

    empty: dict[Block, Node] = {
        block: nested(np.full, (block.height, block.width), legend.nodata, legend.dtype)
        for block in set(plan.blocks) - set(plan.land)
    }
    empty = graph.keep("nodata", empty)
    return graph.stack("simulate", [parts | empty for parts in maps], legend.dtype)


def _applied(site: score.Site, setup: Setup, scored: score.Scored, changes: np.ndarray) -> np.ndarray:
    return score.apply(site, setup, scored.state, changes)[0]


def _map(state: np.ndarray, legend: Legend, halo: int) -> np.ndarray:
    return legend.decode(inner(state, halo))

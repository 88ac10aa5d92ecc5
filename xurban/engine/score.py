"""One block's side of a step: apply the last changes, and score the cells near them.

No function here modifies its arguments, so Dask may run a task twice.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..blocks import Block, inner
from ..errors import InputError
from ..kernels import frontier, ranking
from ..kernels.counting import fill_runs
from ..kernels.scoring import at_cells, close_by_class, times_by_class
from .census import ZoneRuns
from .rule import Policy, Setup

HUGE_PAGE = 2**21


class Site(NamedTuple):
    """What stays the same in a block for as long as a policy holds."""

    block: Block
    origins: np.ndarray  # the run's number of each origin that this block holds
    first_origin: np.ndarray | None  # by cell: where its zone starts in `origins`; -1 if closed
    boxes: np.ndarray  # by region: its top, bottom, left and right cell, and its zone's number in this block
    ease: np.ndarray | None
    strata: np.ndarray | None  # by cell, if the ease differs among them
    start: np.ndarray | None  # the padded first state, if a pattern needs it


class Scores(NamedTuple):
    """The cells of a block that score above zero."""

    cells: np.ndarray
    origins: np.ndarray
    values: np.ndarray  # (target, cell)


class Scored(NamedTuple):
    """A block at the start of a step."""

    state: np.ndarray  # padded
    scores: Scores
    noisy: np.ndarray  # the bits of the float32 values times this step's random factors


def site_of(
    block: Block,
    setup: Setup,
    policy: Policy,
    start: np.ndarray,
    closed: np.ndarray | None = None,
    zones: np.ndarray | None = None,
    areas: np.ndarray | None = None,
) -> Site:
    """`start` is the padded first state."""
    groups, shape, strata = np.arange(setup.group_count), (block.height, block.width), None
    uneven = policy.ease is not None and policy.ease.shape[1] > 256
    if setup.regions is None:
        origins, boxes = groups, np.array([[0, block.height - 1, 0, block.width - 1, 0]])
        first_origin = None if closed is None else np.zeros(shape, np.int8)
    else:
        runs = ZoneRuns.of(zones, areas)
        known = np.isin(runs.codes, setup.regions.codes)
        regions = np.searchsorted(setup.regions.codes, runs.codes) * known
        present, own = np.unique(setup.regions.zones[regions[known]], return_inverse=True)
        starts = np.full(known.size, -1, np.int32)
        starts[known] = own * groups.size
        first_origin = fill_runs(runs.edges, starts[runs.zones]).reshape(shape)
        origins = (present[:, np.newaxis] * groups.size + groups).ravel()
        boxes = np.column_stack([runs.boxes(block.width)[known], own])
        if uneven or policy.closes is not None:
            strata = fill_runs(runs.edges, setup.regions.strata[regions].astype(np.int32)[runs.zones]).reshape(shape)
        if policy.closes is not None:
            close_by_class(first_origin, policy.closes, strata, start)
    if first_origin is not None and closed is not None:
        np.putmask(first_origin, closed, -1)
    return Site(
        block, origins, first_origin, boxes, policy.ease, strata if uneven else None, start if setup.shaping else None
    )


def suitability(setup: Setup, static: np.ndarray, target: int, cells: np.ndarray) -> np.ndarray:
    """What ranks the given cells where they score zero. A model that never does may lack the layer."""
    layer = inner(static, setup.rule.static_halo)[min(setup.sources[target], len(static) - 1)]
    return at_cells(np.ascontiguousarray(layer)[np.newaxis], cells >> 16, cells & 0xFFFF)[0]


def static_of(block: Block, setup: Setup, state: np.ndarray, *drivers: np.ndarray) -> np.ndarray:
    """The static layers of a block, from its first state and its padded drivers."""
    return setup.rule.static(list(drivers), block, state)


def apply(site: Site, setup: Setup, state: np.ndarray, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The padded state after `changes`, and the (row, column, byte) of those that it holds."""
    top, left = site.block.top - setup.rule.halo, site.block.left - setup.rule.halo
    band = np.array([top, top + state.shape[0]]) * setup.grid_width << 8
    first, last = np.searchsorted(changes, band)
    own = frontier.changes_within(changes[first:last], setup.grid_width, top, left, state.shape[1])
    if own.size:
        state = _copy_to_huge_pages(state)
        frontier.write_changes(own, state)
    return state, own


def _copy_to_huge_pages(state: np.ndarray) -> np.ndarray:
    """A copy that starts on a huge page. Faulting in small pages was a third of a step's time."""
    if state.size < HUGE_PAGE:
        return state.copy()
    room = np.empty(state.size + HUGE_PAGE, np.uint8)
    copy = room[-room.ctypes.data % HUGE_PAGE :][: state.size].reshape(state.shape)
    copy[...] = state
    return copy


def score_all(site: Site, setup: Setup, static: np.ndarray, state: np.ndarray, step: int) -> Scored:
    """Score a block from nothing."""
    state = np.ascontiguousarray(state)
    attractors = None if setup.shaping else setup.rule.attractors
    stale = marks(site.block, attractors is None)
    if attractors is not None:
        frontier.mark_near_classes(state, attractors, setup.rule.halo, stale)
    return _rescore(site, setup, static, state, stale, None, step)


def score_near_changes(
    site: Site, setup: Setup, static: np.ndarray, previous: Scored, changes: np.ndarray, step: int
) -> Scored:
    """Apply the previous step's changes; gives what `score_all` would, in another order."""
    state, own = apply(site, setup, previous.state, changes)
    stale = marks(site.block, False)
    frontier.mark_near_cells(own[0], own[1], setup.rule.halo, stale)
    return _rescore(site, setup, static, state, stale, previous.scores, step)


def marks(block: Block, marked: bool) -> np.ndarray:
    """One bit for each cell of a block."""
    shape = (block.height, -(-block.width // 64))
    return np.full(shape, frontier.FULL if marked else 0, np.uint64)


def candidates(site: Site, setup: Setup, state: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The marked cells that may change, and their origins."""
    room = int(np.bitwise_count(marked).sum())
    cells, origins = np.empty(room, np.int32), np.empty(room, np.int32)
    count = frontier.stale_candidates(marked, state, setup.rule.halo, setup.groups, site.first_origin, cells, origins)
    return cells[:count], origins[:count]


def _rescore(
    site: Site,
    setup: Setup,
    static: np.ndarray,
    state: np.ndarray,
    stale: np.ndarray,
    earlier: Scores | None,
    step: int,
) -> Scored:
    cells, origins = candidates(site, setup, state, stale)
    values = np.empty((setup.targets.size, 0), np.float32)
    if cells.size:
        values = _checked(setup.rule.score(state, static, cells >> 16, cells & 0xFFFF), setup, cells)
        if setup.shaping and site.start is not None:
            target, place = setup.shaping.target, setup.place(-1, site.block, 0)
            if setup.seeding:  # the pattern does the seeding
                values[target] = ranking.draw_seeds(cells, values[target], setup.seeding, False, place)
            ranks, maps = partial(suitability, setup, static, target, cells), (state, site.start)
            values = setup.shaping.split_scores(values, ranks, maps, setup.rule.halo, cells, place)
        if site.ease is not None:
            times_by_class(values, site.ease, state, site.strata, setup.rule.halo, cells)
    old = earlier or Scores(cells[:0], origins[:0], values[:, :0].copy())
    scores = Scores(*frontier.replace_stale(stale, (old.cells, old.origins, old.values), (cells, origins, values)))
    noisy = np.empty_like(scores.values)
    for target, (plain, result) in enumerate(zip(scores.values, noisy, strict=True)):
        place = setup.place(step, site.block, target)
        if setup.seeding:
            plain = ranking.draw_seeds(scores.cells, plain, setup.seeding, setup.noise, place)
        ranking.add_noise(scores.cells, plain, setup.factors, place, result)
    return Scored(state, scores, noisy.view(np.int32))


def _checked(values: np.ndarray, setup: Setup, cells: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values, np.float32)
    shape = (int(setup.sources.max()) + 1, cells.size)
    if values.shape != shape:
        raise InputError(f"The model gave scores of shape {values.shape}, not {shape}.")
    if not values.min() >= (-1 if setup.seeding else 0):
        raise InputError(f"The model gave a score of {values.min()}; scores must be zero or more.")
    return values

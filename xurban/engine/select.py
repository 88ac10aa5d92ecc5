"""Choosing a step's changes exactly, without sorting the grid.

Each block sketches its scores; the sketches give a floor that enough moves reach; the blocks
shortlist the moves above it; and the shortlists are resolved in one place. A quota that the scored
cells cannot fill is topped up with the cells that score zero, by suitability.

`counts` is a step's demand, by (origin, target). A quota's number is its flat position there.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..blocks import inner
from ..errors import DemandError
from ..kernels import frontier, ranking
from ..kernels.scoring import times_by_class
from .rule import Setup
from .score import Scored, Site, candidates, marks, suitability

UNREACHABLE = np.iinfo(np.int32).max
HISTOGRAM_BITS = 19  # a block's histograms hold 2 ** 19 counters between them


class Cutoff(NamedTuple):
    """What to shortlist, by (origin, target)."""

    floors: np.ndarray  # the lowest noisy score, as float32 bits
    lacking: np.ndarray  # how many moves must come from the cells that score zero


class Moves(NamedTuple):
    """Cells, each with the quota that it competes for."""

    quotas: np.ndarray
    keys: np.ndarray
    cells: np.ndarray  # global

    def take(self, which: np.ndarray) -> Moves:
        return Moves(self.quotas[which], self.keys[which], self.cells[which])


NO_MOVES = Moves(np.empty(0, np.int64), np.empty(0, np.uint64), np.empty(0, np.int64))


def depths_of(counts: np.ndarray) -> np.ndarray:
    """How far down its ranking a quota may have to go: other targets may take its best cells."""
    return np.where(counts > 0, counts.sum(1, keepdims=True), 0)


def sketch(site: Site, scored: Scored, counts: np.ndarray) -> np.ndarray:
    """Rows of (quota, floor, count), as in `kernels.ranking.sketch`.

    With several targets, further rows count only the cells' first choices, under `quota + counts.size`.
    No other target can take those cells first, so a quota needs no more of them than its own count.
    """
    own, (_, origins, _) = counts[site.origins], scored.scores
    quotas = site.origins[:, np.newaxis] * counts.shape[1] + np.arange(counts.shape[1])
    parts = [_sketch(origins, *of_target) for of_target in zip(scored.noisy, depths_of(own).T, quotas.T, strict=True)]
    if counts.shape[1] > 1:
        choices = ranking.first_choices(origins, scored.noisy, np.ascontiguousarray(own.T > 0, np.int32))
        parts.append(_sketch(*choices, own.ravel(), quotas.ravel() + counts.size))
    return np.concatenate(parts)


def _sketch(members: np.ndarray, bits: np.ndarray, depths: np.ndarray, names: np.ndarray) -> np.ndarray:
    if not depths.any():
        return np.empty((0, 3), np.int64)
    bin_bits = max(min(HISTOGRAM_BITS - depths.size.bit_length(), bits.size.bit_length(), 15), 4)
    rows = ranking.sketch(members, bits, int(bits.max(initial=0)), depths.copy(), bin_bits)
    rows[:, 0] = names[rows[:, 0]]
    return rows


def cutoff(sketches: list[np.ndarray], counts: np.ndarray) -> Cutoff:
    """The highest floor of each quota that is sure to leave it enough moves."""
    rows = np.concatenate([np.empty((0, 3), np.int64), *sketches])
    quotas, floors, found = rows[np.argsort((rows[:, 0] << 32) - rows[:, 1])].T
    depths = np.concatenate([depths_of(counts), counts]).ravel()
    running = np.concatenate([[0], np.cumsum(found)])
    before = running[np.searchsorted(quotas, np.arange(depths.size + 1))]
    lacking = np.maximum(depths - np.diff(before), 0)
    enough = np.searchsorted(running, before[:-1] + depths)
    reached = np.concatenate([[0], floors, [0]])[enough]
    chosen = np.where(depths == 0, UNREACHABLE, np.where(lacking > 0, 1, reached)).reshape(2, *counts.shape)
    of_all, of_first_choices = lacking.reshape(chosen.shape)
    return Cutoff(chosen.max(0).astype(np.int32), np.where(of_first_choices > 0, of_all, 0))


def shortlist(site: Site, setup: Setup, static: np.ndarray, scored: Scored, cut: Cutoff, step: int) -> Moves:
    """The moves of a block that may win."""
    floors, lacking = cut.floors[site.origins], cut.lacking[site.origins]
    cells, origins, _ = scored.scores
    parts = []
    for target, bits in enumerate(scored.noisy):
        found = ranking.reaching(origins, bits, floors[:, target].copy())
        parts.append(_moves(site, setup, step, target, cells[found], origins[found], bits[found], ranking.SCORED_TIER))
        if (short := lacking[:, target] > 0).any():
            unscored = marks(site.block, False)
            boxes = site.boxes[short.reshape(-1, setup.group_count).any(1)[site.boxes[:, 4]]]
            frontier.mark_unscored(boxes[:, :4].copy(), cells, bits, unscored)
            rest, rest_origins = candidates(site, setup, scored.state, unscored)
            rest, rest_origins = rest[wanted := short[rest_origins]], rest_origins[wanted]
            if site.ease is not None:  # a forbidden move is no last resort either
                ease = np.ones((1, rest.size), np.float32)
                times_by_class(ease, site.ease[target : target + 1], scored.state, site.strata, setup.rule.halo, rest)
                rest, rest_origins = rest[ease[0] > 0], rest_origins[ease[0] > 0]
            ranks = suitability(setup, static, target, rest).view(np.int32)
            parts.append(_best(_moves(site, setup, step, target, rest, rest_origins, ranks, np.uint64(0)), cut.lacking))
    return parts[0] if len(parts) == 1 else _joined(parts)


def above_threshold(site: Site, setup: Setup, scored: Scored, step: int) -> Moves:
    """The moves of a run without demand: each cell's best target, if it reaches the threshold and is a change."""
    cells, origins, _ = scored.scores
    reached = np.flatnonzero(scored.noisy.view(np.float32).max(0) >= np.float32(setup.threshold))
    best = scored.noisy[:, reached].argmax(0)
    own = inner(scored.state, setup.rule.halo)[cells[reached] >> 16, cells[reached] & 0xFFFF]
    parts = []
    for target, bits in enumerate(scored.noisy):
        found = reached[(best == target) & (own != setup.targets[target])]
        parts.append(_moves(site, setup, step, target, cells[found], origins[found], bits[found], ranking.SCORED_TIER))
    return _joined(parts)


def _moves(
    site: Site,
    setup: Setup,
    step: int,
    target: int,
    cells: np.ndarray,
    origins: np.ndarray,
    bits: np.ndarray,
    tier: np.uint64,
) -> Moves:
    keys, global_cells = ranking.keys_of(cells, bits, tier, setup.place(step, site.block, target))
    return Moves(site.origins[origins] * setup.targets.size + target, keys, global_cells)


def merge(shortlists: list[Moves], setup: Setup, counts: np.ndarray) -> Moves:
    """Join shortlists, and drop the moves that cannot win."""
    return _best(_joined(shortlists), depths_of(counts)) if setup.threshold is None else _joined(shortlists)


def resolve(shortlists: list[Moves], setup: Setup, counts: np.ndarray) -> np.ndarray:
    """The step's changes, sorted, each as `cell << 8 | byte`.

    If shortlists by any floors fill every quota, the changes are right: moves below them come too late.
    """
    moves = merge(shortlists, setup, counts)
    if setup.targets.size > 1 and setup.threshold is None:
        moves = moves.take(ranking.greedy(np.argsort(~moves.keys), *moves, counts.ravel()))
    if moves.cells.size < counts.sum():
        raise DemandError(f"A step needs {counts.sum():,} cells, but only {moves.cells.size:,} are open to change.")
    return np.sort(moves.cells << 8 | np.tile(setup.targets, len(counts)).take(moves.quotas))


def _best(moves: Moves, depths: np.ndarray) -> Moves:
    if depths.size == 1 and 0 < depths.item() < moves.keys.size:  # NumPy partitions with vector instructions
        moves = moves.take(np.flatnonzero(moves.keys >= np.partition(moves.keys, -depths.item())[-depths.item()]))
    if moves.keys.size <= depths.min():
        return moves
    return moves.take(np.flatnonzero(ranking.among_best(*moves, depths.ravel())))


def _joined(parts: list[Moves]) -> Moves:
    return Moves(*map(np.concatenate, zip(NO_MOVES, *parts, strict=True)))

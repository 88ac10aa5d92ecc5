"""Choosing a step's changes exactly, without sorting the grid.

Each block sketches its scores; the sketches give a floor that enough moves reach; the blocks
shortlist the moves above it; and the shortlists are resolved in one place. A quota that the scored
cells cannot fill is topped up with the cells that score zero, by suitability.

`counts` is a step's demand, by (origin, target). A quota's number is its flat position there.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import DemandError
from ..kernels import ranking
from .rule import Setup
from .score import Scored, Site, candidates, marks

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
    """Rows of (quota, floor, count), as in `kernels.ranking.sketch`."""
    depths = depths_of(counts[site.origins])
    spare_bits = HISTOGRAM_BITS - site.origins.size.bit_length()
    bin_bits = max(min(spare_bits, scored.scores.cells.size.bit_length(), 15), 4)
    parts = []
    for target, bits in enumerate(scored.noisy):
        best, wanted = int(bits.max(initial=0)), depths[:, target].copy()
        rows = ranking.sketch(scored.scores.origins, bits, best, wanted, bin_bits)
        rows[:, 0] = site.origins[rows[:, 0]] * counts.shape[1] + target
        parts.append(rows)
    return np.concatenate(parts)


def cutoff(sketches: list[np.ndarray], counts: np.ndarray) -> Cutoff:
    """The highest floor of each quota that is sure to leave it enough moves."""
    rows = np.concatenate([np.empty((0, 3), np.int64), *sketches])
    quotas, floors, found = rows[np.argsort((rows[:, 0] << 32) - rows[:, 1])].T
    depths = depths_of(counts).ravel()
    running = np.concatenate([[0], np.cumsum(found)])
    before = running[np.searchsorted(quotas, np.arange(depths.size + 1))]
    lacking = np.maximum(depths - np.diff(before), 0)
    enough = np.searchsorted(running, before[:-1] + depths)
    reached = np.concatenate([[0], floors, [0]])[enough]
    chosen = np.where(depths == 0, UNREACHABLE, np.where(lacking > 0, 1, reached))
    return Cutoff(chosen.astype(np.int32).reshape(counts.shape), lacking.reshape(counts.shape))


def shortlist(site: Site, setup: Setup, static: np.ndarray, scored: Scored, cut: Cutoff, step: int) -> Moves:
    """The moves of a block that may win."""
    floors, lacking = cut.floors[site.origins], cut.lacking[site.origins]
    cells, origins, _ = scored.scores

    def moves(target: int, cells: np.ndarray, origins: np.ndarray, bits: np.ndarray, tier: np.uint64) -> Moves:
        place = setup.place(step, site.block, target)
        keys, global_cells = ranking.keys_of(cells, bits, tier, place)
        return Moves(site.origins[origins] * setup.targets.size + target, keys, global_cells)

    parts = []
    for target, bits in enumerate(scored.noisy):
        found = ranking.reaching(origins, bits, floors[:, target].copy())
        parts.append(moves(target, cells[found], origins[found], bits[found], ranking.SCORED_TIER))
    if lacking.any():
        all_cells, all_origins = candidates(site, setup, scored.state, marks(site.block, True))
        for target in np.flatnonzero(lacking.any(0)).tolist():
            unscored = np.ones((site.block.height, site.block.width), bool)
            unscored[cells >> 16, cells & 0xFFFF] = scored.noisy[target] <= 0
            rest = unscored[all_cells >> 16, all_cells & 0xFFFF] & (lacking[all_origins, target] > 0)
            rest_cells = all_cells[rest]
            bits = static[target, rest_cells >> 16, rest_cells & 0xFFFF].view(np.int32)
            parts.append(_best(moves(target, rest_cells, all_origins[rest], bits, np.uint64(0)), cut.lacking))
    return parts[0] if len(parts) == 1 else _joined(parts)


def merge(shortlists: list[Moves], counts: np.ndarray) -> Moves:
    """Join shortlists, and drop the moves that cannot win."""
    return _best(_joined(shortlists), depths_of(counts))


def resolve(shortlists: list[Moves], setup: Setup, counts: np.ndarray) -> np.ndarray:
    """The step's changes, sorted, each as `cell << 8 | byte`."""
    moves = merge(shortlists, counts)
    if setup.targets.size > 1:
        moves = moves.take(np.lexsort((moves.quotas, moves.cells, ~moves.keys)))
        cell_numbers = np.unique(moves.cells, return_inverse=True)[1]
        moves = moves.take(ranking.greedy(moves.quotas, cell_numbers, counts.ravel()))
    if moves.cells.size < counts.sum():
        raise DemandError(f"A step needs {counts.sum():,} cells, but only {moves.cells.size:,} are open to change.")
    return np.sort(moves.cells << 8 | np.tile(setup.targets, len(counts)).take(moves.quotas))


def _best(moves: Moves, depths: np.ndarray) -> Moves:
    return moves.take(ranking.among_best(*moves, depths.ravel()))


def _joined(parts: list[Moves]) -> Moves:
    return Moves(*map(np.concatenate, zip(NO_MOVES, *parts, strict=True)))

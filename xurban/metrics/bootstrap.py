"""How sure a figure of merit is. Neighbouring cells err together, so squares are resampled, not cells."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..blocks import Block
from ..errors import InputError, whole
from ..io.zones import MOST_ZONES
from .grouping import ratio
from .maps import Maps

SQUARES = 400
SHORTEST_SIDE = 16
FEWEST_SQUARES = 10


def in_squares(maps: Maps, side: int | None) -> tuple[Maps, int]:
    """With squares for zones, and their side: by default that which makes about 400 of the grid."""
    height, width = maps.grid.shape
    side = max(math.isqrt(height * width // SQUARES), SHORTEST_SIDE) if side is None else whole("block", side, 1, 2**31)
    across = -(-width // side)
    if (count := across * -(-height // side)) > MOST_ZONES:
        raise InputError(
            f"block={side} cuts the grid into {count:,} squares, and the limit is {MOST_ZONES:,}. Raise it."
        )
    return replace(maps, zones=maps.graph.parts(_squares, maps.graph.each, side, across)), side


def resampled_foms(hits: np.ndarray, changed: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """Each run's FoM (columns) in each draw of squares, from its counts by square. All runs get the same draws."""
    runs, squares = hits.shape
    if np.count_nonzero(changed.any(0)) < FEWEST_SQUARES:
        return np.full((resamples, runs), np.nan)
    rng, counts = np.random.default_rng(seed), np.vstack([hits, changed]).astype(np.int64)
    sums = np.array(
        [counts @ np.bincount(rng.integers(squares, size=squares), None, squares) for _ in range(resamples)]
    )
    return ratio(sums[:, :runs], sums[:, runs:])


def _squares(block: Block, side: int, across: int) -> np.ndarray:
    rows, columns = (np.arange(part.start, part.stop) // side for part in block.window.slices)
    return (rows * across).astype(np.int32)[:, np.newaxis] + columns.astype(np.int32)

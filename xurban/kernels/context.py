"""The share of a window that a set of cells takes, at narrow and at wide scales, in whole numbers."""

from __future__ import annotations

import numpy as np

from .jit import jit

FULL = 2**16 - 2
COARSE = 16  # wide windows are of squares with this side


@jit
def narrow_shares(members: np.ndarray, halo: int, window: int, years: int) -> np.ndarray:
    """FULL times each cell's share of padded 0/1 `members`, divided by `years`."""
    height, width, skip = members.shape[0] - 2 * halo, members.shape[1] - 2 * halo, halo - window // 2
    shares, factor = np.empty((height, width), np.uint16), np.float32(FULL / (window * window * years))
    down, across = np.zeros(width + window - 1, np.uint16), np.empty(width, np.uint16)
    for row in range(1 - window, height):
        entering = members[row + skip + window - 1, skip:]
        for i in range(down.size):
            down[i] += entering[i]
        if row >= 0:
            across[:] = 0
            for offset in range(window):
                part = down[offset:]
                for i in range(width):
                    across[i] += part[i]
            line, leaving = shares[row], members[row + skip, skip:]
            for i in range(width):
                line[i] = np.int32(np.float32(across[i]) * factor + np.float32(0.5))
            for i in range(down.size):
                down[i] -= leaving[i]
    return shares


@jit
def refined(coarse: np.ndarray, height: int, width: int) -> np.ndarray:
    """Interpolate float32 values at the middles of squares, with one square around the block, to its cells."""
    shares, lines = np.empty((height, width), np.uint16), np.empty((coarse.shape[0], width), np.float32)
    for row in range(coarse.shape[0]):
        for column in range(width):
            left, part = divmod(column + COARSE // 2, COARSE)
            weight = np.float32((part + 0.5) / COARSE)
            lines[row, column] = coarse[row, left] + weight * (coarse[row, left + 1] - coarse[row, left])
    for row in range(height):
        top, part = divmod(row + COARSE // 2, COARSE)
        weight, above, below, line = np.float32((part + 0.5) / COARSE), lines[top], lines[top + 1], shares[row]
        for column in range(width):
            line[column] = np.int32(above[column] + weight * (below[column] - above[column]) + np.float32(0.5))
    return shares

"""A separable convolution that adds in one order, so that a cell's value suits any block."""

from __future__ import annotations

import numpy as np

from .jit import jit

STRIP = 256  # columns at a time, to stay in cache


@jit
def convolve(padded: np.ndarray, along_y: np.ndarray, along_x: np.ndarray) -> np.ndarray:
    """The part that the symmetric weights cover fully. Zeros in `padded` cost almost nothing."""
    height, width = padded.shape[0] - along_y.size + 1, padded.shape[1] - along_x.size + 1
    result = np.zeros((height, width), np.float32)
    spread = np.empty((padded.shape[0], STRIP), np.float32)
    used = np.empty(padded.shape[0], np.bool_)
    for left in range(0, width, STRIP):
        size = min(STRIP, width - left)
        for row in range(padded.shape[0]):
            line, source = spread[row], padded[row, left : left + size + along_x.size - 1]
            line[:], used[row] = 0, False
            for column in range(source.size):
                if source[column] != 0:
                    used[row] = True
                    first = max(column - along_x.size + 1, 0)
                    _add(
                        line[first : min(column + 1, size)],
                        source[column],
                        along_x[along_x.size - 1 - column + first :],
                    )
        for row in range(height):
            total = result[row, left : left + size]
            for offset in range(along_y.size):
                if used[row + offset]:
                    _add(total, along_y[offset], spread[row + offset])
    return result


@jit
def _add(total: np.ndarray, factor: np.float32, values: np.ndarray) -> None:
    for i in range(total.size):
        total[i] += factor * values[i]

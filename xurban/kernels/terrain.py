"""Slope by Horn's method."""

from __future__ import annotations

import numpy as np

from .jit import jit


@jit
def _or(height: np.float32, otherwise: np.float32) -> np.float32:
    return height if height == height else otherwise


@jit
def gradient(padded: np.ndarray, dy: float, dx: float) -> np.ndarray:
    """The rise per metre along rows and along columns. Missing neighbours continue the plane."""
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    result = np.empty((2, height, width), np.float32)
    per_y, per_x, two = np.float32(1 / (8 * dy)), np.float32(1 / (8 * dx)), np.float32(2)
    for row in range(height):
        above, line, below = padded[row], padded[row + 1], padded[row + 2]
        along_y, along_x = result[0, row], result[1, row]
        for i in range(width):
            e = line[i + 1]
            b = _or(above[i + 1], _or(two * e - below[i + 1], e))
            d = _or(line[i], _or(two * e - line[i + 2], e))
            h, f = _or(below[i + 1], two * e - b), _or(line[i + 2], two * e - d)
            a, c = _or(above[i], b + d - e), _or(above[i + 2], b + f - e)
            g, k = _or(below[i], h + d - e), _or(below[i + 2], h + f - e)
            missing = e - e
            along_y[i] = ((g - a) + two * (h - b) + (k - c)) * per_y + missing
            along_x[i] = ((c - a) + two * (f - d) + (k - g)) * per_x + missing
    return result

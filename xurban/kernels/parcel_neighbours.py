"""Sums over the parcels within a radius. Neighbours are searched, never stored.

Parcels are sorted into rows a quarter of the radius high, and along each row, by `key = row * stride + x`. Each
source then adds itself to a run of receivers in each of nine rows, which vectorises. What it adds is a whole number,
so sums are exact in any order, and a parcel that changes class is taken out without a trace.
"""

from __future__ import annotations

import numpy as np

from .jit import jit

ROWS = 4  # in a radius


@jit
def _decay(t: float) -> float:
    """exp(-t) from 0 to 1, to 1e-7. The library's would not vectorise."""
    u = 0.5 - t
    tail = 1 / 24 + u * (1 / 120 + u * (1 / 720 + u * (1 / 5040)))
    return 0.6065306597126334 * (1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u * tail))))


@jit
def _add(x: float, y: float, weight: float, xs: np.ndarray, ys: np.ndarray, sums: np.ndarray, radius: float) -> None:
    limit, inverse = radius * radius, 1 / radius
    for i in range(sums.size):
        squared = (xs[i] - x) * (xs[i] - x) + (ys[i] - y) * (ys[i] - y)
        sums[i] += np.rint(weight * _decay(np.sqrt(squared) * inverse)) if squared < limit else 0.0


@jit
def spread(
    sources: np.ndarray, classes: np.ndarray, receivers: np.ndarray, sums: np.ndarray, radius: float, stride: float
) -> None:
    """Add `weight * exp(-distance / radius)` of each source to `sums[its class]` of the receivers within the radius.

    `sources` has lines of key, x, y and weight, and `receivers` of key, x and y; both are sorted by key.
    """
    keys, xs, ys = receivers[0], receivers[1], receivers[2]
    firsts, lasts = np.zeros(2 * ROWS + 1, np.int64), np.zeros(2 * ROWS + 1, np.int64)
    offsets = np.arange(-ROWS, ROWS + 1)
    chords = radius * np.sqrt(1 - (np.maximum(np.abs(offsets) - 1, 0) / ROWS) ** 2) * 1.001
    for j in range(classes.size):
        for row in range(offsets.size):
            middle, first, last = sources[0, j] + offsets[row] * stride, firsts[row], lasts[row]
            while first < keys.size and keys[first] < middle - chords[row]:
                first += 1
            while last < keys.size and keys[last] <= middle + chords[row]:
                last += 1
            firsts[row], lasts[row] = first, last
            own = sums[classes[j]][first:last]
            _add(sources[1, j], sources[2, j], sources[3, j], xs[first:last], ys[first:last], own, radius)

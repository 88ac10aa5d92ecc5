"""The arithmetic of transition rules."""

from __future__ import annotations

import numpy as np

from .jit import jit


@jit
def add_scaled(raw: np.ndarray, low: float, high: float, fill: float, weight: float, total: np.ndarray) -> None:
    """Add `weight` times flat values mapped from `low`..`high` to 0..1; missing ones take `fill`."""
    start, factor = np.float32(low), np.float32(1 / (high - low) if high > low else 0)
    zero, one, otherwise, times = np.float32(0), np.float32(1), np.float32(fill), np.float32(weight)
    for i in range(raw.size):
        value = np.float32(raw[i])
        value = ((value if abs(value) < np.float32(np.inf) else otherwise) - start) * factor
        value = value if value > zero else zero
        total[i] += times * (value if value < one else one)


@jit
def at_cells(layers: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The given cells of each layer. A loop of its own lets the processor overlap the cache misses."""
    values = np.empty((layers.shape[0], rows.size), np.float32)
    for layer in range(layers.shape[0]):
        for i in range(rows.size):
            values[layer, i] = layers[layer, np.uint64(rows[i]), np.uint64(columns[i])]
    return values


@jit
def times_sigmoid(logits: np.ndarray, factors: np.ndarray) -> None:
    """Multiply flat `factors` by the sigmoid of `logits`."""
    for i in range(logits.size):
        if factors[i] != 0:
            factors[i] /= np.float32(1) + np.exp(-logits[i])


@jit
def times_by_class(scores: np.ndarray, factors: np.ndarray, state: np.ndarray, halo: int, cells: np.ndarray) -> None:
    """Multiply scores (target, cell) by `factors[target, byte]` of each packed cell of the padded `state`."""
    own = np.empty(cells.size, np.uint8)
    for i in range(cells.size):
        own[i] = state[np.uint64((cells[i] >> 16) + halo), np.uint64((cells[i] & 0xFFFF) + halo)]
    for target in range(scores.shape[0]):
        for i in range(cells.size):
            scores[target, i] *= factors[target, own[i]]

"""The arithmetic of transition rules."""

from __future__ import annotations

from typing import Any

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
def times_by_class(
    scores: np.ndarray, factors: np.ndarray, state: np.ndarray, strata: np.ndarray | None, halo: int, cells: np.ndarray
) -> None:
    """Multiply scores (target, cell) by `factors[target, stratum * 256 + byte]`; `state` is padded."""
    own = np.empty(cells.size, np.uint32)
    for i in range(cells.size):
        row, column = cells[i] >> 16, cells[i] & 0xFFFF
        own[i] = state[np.uint64(row + halo), np.uint64(column + halo)]
        if strata is not None:
            own[i] += strata[np.uint64(row), np.uint64(column)] << 8
    for target in range(scores.shape[0]):
        for i in range(cells.size):
            scores[target, i] *= factors[target, own[i]]


@jit
def close_by_class(origins: np.ndarray, closes: np.ndarray, strata: Any, state: np.ndarray) -> None:
    """Set `origins` to -1 where `closes[stratum, byte]`; `state` is padded."""
    halo = (state.shape[0] - origins.shape[0]) // 2
    for row in range(origins.shape[0]):
        line = state[row + halo, halo:]
        for column in range(origins.shape[1]):
            origins[row, column] |= -np.int32(closes[np.uint64(strata[row, column]), line[column]])

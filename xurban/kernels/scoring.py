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
def share_times_suitability(
    state: np.ndarray, counted: np.ndarray, logits: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The share of `counted` bytes among each cell's neighbours, times the sigmoid of its logit."""
    window = state.shape[0] - logits.shape[0] + 1
    scores = np.empty(rows.size, np.float32)
    # A loop of its own lets the processor overlap these cache misses.
    for i in range(rows.size):
        scores[i] = logits[np.uint64(rows[i]), np.uint64(columns[i])]
    for i in range(rows.size):
        row, column = np.uint64(rows[i]), np.uint64(columns[i])
        count = 0
        for down in range(window):
            for right in range(window):
                count += counted[state[row + np.uint64(down), column + np.uint64(right)]]
        share = np.float32(count) / np.float32(window * window - 1)
        scores[i] = share / (np.float32(1) + np.exp(-scores[i]))
    return scores


@jit
def fused_potential(
    static: np.ndarray, effects: np.ndarray, slots: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """`sigmoid(static[0] + static[1] * effect)`, with the effects in tiles whose side is a power of two."""
    within = np.uint64(effects.shape[2] - 1)
    shift = np.uint64(np.log2(effects.shape[2]))
    potential = np.empty(rows.size, np.float32)
    for i in range(rows.size):
        row, column = np.uint64(rows[i]), np.uint64(columns[i])
        effect = effects[np.uint64(slots[row >> shift, column >> shift]), 0, row & within, column & within]
        logit = static[0, row, column] + static[1, row, column] * effect
        potential[i] = np.float32(1) / (np.float32(1) + np.exp(-logit))
    return potential

"""Weighted sums over neighbourhoods. They are sums of integers, so both ways of adding give the same bits.

A neighbourhood is rows of (top, left, bottom, right, weight): rectangles in a cell's window, ends excluded.
`counts[target, byte]` is what a cell of that class counts towards a target.
"""

from __future__ import annotations

import numpy as np

from .jit import jit


@jit
def sum_by_cell(
    state: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    whole: float,
    rows: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Visit each neighbour, at flat `offsets` from the window's corner."""
    flat, width = state.ravel(), np.uint64(state.shape[1])
    for target in range(counts.shape[0]):
        counted = counts[target]
        for i in range(rows.size):
            corner = np.uint64(rows[i]) * width + np.uint64(columns[i])
            total = 0
            for j in range(offsets.size):
                total += weights[j] * counted[flat[corner + offsets[j]]]
            shares[target, i] = np.float32(max(total, 0)) / np.float32(whole)


@jit
def sum_by_rectangle(
    state: np.ndarray,
    rectangles: np.ndarray,
    window: int,
    counts: np.ndarray,
    whole: float,
    rows: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Read each rectangle off a summed-area table of the rows that the cells' windows span."""
    # Plain loops, as array expressions take numba several times as long to compile.
    first, last, width = rows[0], rows[0], state.shape[1] + 1
    for row in rows:
        first, last = min(first, row), max(last, row)
    table = np.zeros((last + window - first + 1, width), np.int64)
    flat, totals, corners = table.ravel(), np.empty(rows.size, np.int64), np.empty(rows.size, np.uint64)
    for i in range(rows.size):
        corners[i] = (rows[i] - first) * width + columns[i]
    for target in range(counts.shape[0]):
        counted = counts[target]
        for row in range(table.shape[0] - 1):
            line, above, here, running = state[first + row], table[row, 1:], table[row + 1, 1:], 0
            for column in range(line.size):
                running += counted[line[column]]
                here[column] = above[column] + running
        totals[:] = 0
        for top, left, bottom, right, weight in rectangles:
            a, b = flat[top * width + left :], flat[top * width + right :]
            c, d = flat[bottom * width + left :], flat[bottom * width + right :]
            for i in range(rows.size):
                totals[i] += weight * (a[corners[i]] - b[corners[i]] - c[corners[i]] + d[corners[i]])
        for i in range(rows.size):
            shares[target, i] = np.float32(max(totals[i], 0)) / np.float32(whole)

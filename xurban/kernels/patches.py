"""Eight-connected patches and what lies around them.

The work is on *runs*, stretches of equal cells in a row: rows of (row, first column, end column, label).
"""

from __future__ import annotations

import numpy as np

from .jit import jit

UNKNOWN, VACANT, OLD, NEW, SEEN = range(5)
# What is measured of each label. Its outline has two cell sides for each run along a row or a column.
KIND, FIRST, CELLS, ROW_RUNS, COLUMN_RUNS = range(5)
STRIDE = 32


@jit
def _run_ends(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The end column of every run, and the position among those of each row's first."""
    height, width = state.shape
    one = np.uint64(1)
    firsts = np.zeros(height + 1, np.uint32)
    for row in range(height):
        line, count = state[row], np.uint32(1)
        for column in range(width - 1):
            count = np.uint32(count + (line[np.uint64(column)] != line[np.uint64(column) + one]))
        firsts[row + 1] = firsts[row] + count
    ends = np.empty(firsts[height], np.int32)
    for row in range(height):
        line, run = state[row], np.uint64(firsts[row])
        for start in range(0, width - 1, STRIDE):
            here, length = np.uint64(start), min(STRIDE, width - 1 - start)
            differs = np.uint8(length < STRIDE)
            if length == STRIDE:
                for step in range(STRIDE):
                    i = here + np.uint64(step)
                    differs = np.uint8(differs | (line[i] ^ line[i + one]))
            for step in range(length if differs else 0):
                i = here + np.uint64(step)
                ends[run] = i + one
                run += np.uint64(line[i] != line[i + one])
        ends[run] = width
    return ends, firsts


@jit
def _unite(parents: np.ndarray, a: np.uint64, b: np.uint64) -> None:
    """Rem's union with splicing. A parent never comes after its child."""
    while parents[a] != parents[b]:
        if parents[a] < parents[b]:
            a, b = b, a
        above = np.uint64(parents[a])
        parents[a] = parents[b]
        a = above


@jit
def label_runs(state: np.ndarray, background: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Label the patches of equal bytes from 1, in reading order.

    Returns their runs; the measures by label; and, for unequal bytes, how often one lies left of
    the other (`[0, left, right]`) and above it (`[1, upper, lower]`).
    """
    height, width = state.shape
    ends, firsts = _run_ends(state)
    one = np.uint64(1)
    kinds, parents = np.empty(ends.size, np.uint8), np.empty(ends.size, np.uint32)
    covered = np.zeros(ends.size, np.int32)  # a run's cells that lie below their like
    borders = np.zeros((2, 256, 256), np.int32)
    for row in range(height):
        first, last = np.uint64(firsts[row]), np.uint64(firsts[row + 1])
        for run in range(first, last):
            kinds[run], parents[run] = state[row, np.uint64(ends[run] - 1)], run
            if run > first:
                borders[0, kinds[run - one], kinds[run]] += 1
        if row == 0:
            continue
        upper, lower, column = np.uint64(firsts[row - 1]), first, 0
        while column < width:
            end = min(ends[upper], ends[lower])
            if kinds[upper] != kinds[lower]:
                borders[1, kinds[upper], kinds[lower]] += end - column
                if ends[upper] == ends[lower] and end < width:
                    if kinds[upper] == kinds[lower + one] and kinds[upper] != background:
                        _unite(parents, upper, lower + one)
                    if kinds[lower] == kinds[upper + one] and kinds[lower] != background:
                        _unite(parents, upper + one, lower)
            elif kinds[lower] != background:
                covered[lower] += end - column
                _unite(parents, upper, lower)
            upper, lower, column = upper + np.uint64(ends[upper] == end), lower + np.uint64(ends[lower] == end), end
    labels, kept = 0, 0
    for run in range(ends.size):
        kept += kinds[run] != background
        labels += (kinds[run] != background) & (parents[run] == run)
    runs, measures = np.empty((kept, 4), np.int32), np.zeros((labels + 1, 5), np.int64)
    labels, kept = 0, 0
    for row in range(height):
        start = 0
        for run in range(np.uint64(firsts[row]), np.uint64(firsts[row + 1])):
            if kinds[run] != background:
                if parents[run] == run:
                    labels += 1
                    measures[labels, KIND], measures[labels, FIRST] = kinds[run], row * width + start
                # From here on an earlier run's entry is its label.
                parents[run] = labels if parents[run] == run else parents[parents[run]]
                label = parents[run]
                measures[label, CELLS] += ends[run] - start
                measures[label, ROW_RUNS] += 1
                measures[label, COLUMN_RUNS] += ends[run] - start - covered[run]
                runs[kept, 0], runs[kept, 1], runs[kept, 2], runs[kept, 3] = row, start, ends[run], label
                kept += 1
            start = ends[run]
    return runs, measures, borders


@jit
def rims_of(runs: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels in a block's first and last column, and in its first and last row."""
    columns, rows = np.zeros((2, height), np.int32), np.zeros((2, width), np.int32)
    for run in range(runs.shape[0]):
        row, start, end, label = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        for side in range(2):
            if (end == width) if side else (start == 0):
                columns[side, row] = label
            if row == side * (height - 1):
                for column in range(start, end):
                    rows[side, column] = label
    return columns, rows


@jit
def reach_counts(runs: np.ndarray, kinds: np.ndarray, buffer: int) -> np.ndarray:
    """Rows of (label, known cells within `buffer` of its runs, old urban ones among them).

    The runs are sorted by label, and may lie beyond the block. `kinds` is marked and then restored.
    """
    height, width = kinds.shape
    counts = np.empty((runs.shape[0], 3), np.int32)
    first, found = 0, 0
    while first < runs.shape[0]:
        last, known, old = first, 0, 0
        while last < runs.shape[0] and runs[last, 3] == runs[first, 3]:
            last += 1
        for restoring in range(2):
            for run in range(first, last):
                left, right = max(runs[run, 1] - buffer, 0), max(min(runs[run, 2] + buffer, width), 0)
                for row in range(max(runs[run, 0] - buffer, 0), min(runs[run, 0] + buffer + 1, height)):
                    for column in range(np.uint64(left), np.uint64(right)):
                        kind = kinds[np.uint64(row), column]
                        known += (restoring == 0) & (kind > UNKNOWN) & (kind < SEEN)
                        old += (restoring == 0) & (kind == OLD)
                        kinds[np.uint64(row), column] = kind & (SEEN - 1) if restoring else kind | SEEN
        counts[found, 0], counts[found, 1], counts[found, 2] = runs[first, 3], known, old
        first, found = last, found + 1
    return counts[:found].copy()

"""What lies around new urban patches."""

from __future__ import annotations

import numpy as np

from .jit import jit

VACANT, OLD, NEW, UNKNOWN = range(4)


@jit
def ring_counts(labels: np.ndarray, kinds: np.ndarray, size: int) -> np.ndarray:
    """For each patch of the padded `labels`: its ring's cells in this block, and the old urban ones.

    A cell counts once for each patch within reach, other than its own.
    """
    buffer = (labels.shape[0] - kinds.shape[0]) // 2
    side = 2 * buffer + 1
    counts = np.zeros((size, 2), np.int64)
    counted_for = np.full(size, -1, np.int64)
    near = np.zeros(labels.shape[1], np.int32)
    for row in range(kinds.shape[0]):
        near[:] = 0
        for line in labels[row : row + side]:
            for column in range(near.size):
                near[column] |= line[column]
        for column in range(kinds.shape[1]):
            kind = kinds[row, column]
            cell, own = row * kinds.shape[1] + column, labels[row + buffer, column + buffer]
            for right in range(column, column + side):
                if near[np.uint64(right)] == 0 or kind == UNKNOWN:
                    continue
                for down in range(row, row + side):
                    label = labels[down, right]
                    if label != 0 and label != own and counted_for[label] != cell:
                        counted_for[label] = cell
                        counts[label, 0] += 1
                        counts[label, 1] += kind == OLD
    return counts


@jit
def sizes_and_firsts(labels: np.ndarray, size: int) -> np.ndarray:
    """Each label's cell count, and the row and column of its first cell."""
    found = np.zeros((3, size), np.int64)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            label = labels[row, column]
            if label:
                if found[0, label] == 0:
                    found[1, label], found[2, label] = row, column
                found[0, label] += 1
    return found

"""The one walker of decision trees."""

from __future__ import annotations

import numpy as np

from .jit import jit

# Many cells descend a tree together without branching, so their loads overlap.
CELLS_AT_ONCE = 1024


@jit
def walk(features: np.ndarray, nodes: np.ndarray, values: np.ndarray, roots: np.ndarray, totals: np.ndarray) -> None:
    """Add each tree's leaf value to `totals`, tree by tree, for float32 `features` (feature, cell).

    `nodes` is int32 (node, 3): the feature, the bits of the float32 threshold, and the left child, which
    takes values up to the threshold; the right child follows it. A leaf is its own left child, with an
    infinite threshold.
    """
    numbers, thresholds = nodes.ravel().view(np.uint32), nodes.ravel().view(np.float32)
    given = np.empty(features.shape[0] * CELLS_AT_ONCE, np.float32)
    at, active = np.empty(CELLS_AT_ONCE, np.uint32), np.empty(CELLS_AT_ONCE, np.uint32)
    one, two, three, stride = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(CELLS_AT_ONCE)
    for start in range(0, totals.size, CELLS_AT_ONCE):
        own = totals[start : start + CELLS_AT_ONCE]
        for feature in range(features.shape[0]):
            source, target = features[feature, start:], given[feature * CELLS_AT_ONCE :]
            for i in range(own.size):
                target[i] = source[i]
        for root in roots:
            for i in range(own.size):
                at[i], active[i] = root, i
            count = own.size
            while count:
                kept = np.uint64(0)
                for i in range(count):
                    cell = np.uint64(active[i])
                    node = np.uint64(at[cell])
                    for _ in range(3):
                        slot = node * three
                        value = given[np.uint64(numbers[slot]) * stride + cell]
                        node = np.uint64(numbers[slot + two]) + np.uint64(value > thresholds[slot + one])
                    at[cell], active[kept] = node, cell
                    kept += np.uint64(numbers[node * three + two] != node)
                count = int(np.int64(kept))
            for i in range(own.size):
                own[i] += values[at[i]]

"""The one walker of decision trees."""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit import jit

LANES = 8  # cells that descend a tree together, without branching, so that their loads overlap
CELLS_AT_ONCE = 4096  # whose features stay in cache from tree to tree


@jit
def ordered(bits: Any) -> Any:
    """From the int32 bits of floats to integers in the same order, which compare faster; and back again."""
    return bits ^ ((bits >> np.int32(31)) & np.int32(0x7FFFFFFF))


@jit
def _paired(nodes: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Siblings interleaved, with unsigned thresholds, which leaves five instructions a level.

    A left child n is at 3n, and its sibling one further; the roots are at the end, 6 apart. From there, every
    second entry is the feature's offset, the threshold and the left child's place.
    """
    count = len(nodes)
    pairs = np.zeros(3 * count + 6 * roots.size, np.uint32)
    for i in range(count + roots.size):
        left = nodes[i, 2] if i < count else roots[i - count]
        for side in range(0 if left == i else 2 if i < count else 1):
            node, place = left + side, 3 * left + side if i < count else 3 * count + 6 * (i - count)
            pairs[place] = nodes[node, 0] * LANES
            pairs[place + 2] = nodes[node, 1] + 2**31
            pairs[place + 4] = place if nodes[node, 2] == node else 3 * nodes[node, 2]
    return pairs


@jit
def _child(place: np.uint64, pairs: np.ndarray, features: np.ndarray, lane: int) -> np.uint64:
    value = features[np.uint64(pairs[place]) + np.uint64(lane)]
    return np.uint64(pairs[place + np.uint64(4)]) + np.uint64(value > pairs[place + np.uint64(2)])


@jit
def walk(features: np.ndarray, nodes: np.ndarray, values: np.ndarray, roots: np.ndarray, totals: np.ndarray) -> int:
    """Add each tree's leaf value to `totals`, tree by tree, for float32 `features` (feature, cell).

    `nodes` is int32 (node, 3): the feature, the `ordered` float32 threshold, and the left child, which
    takes values up to the threshold; the right child follows it. A leaf is its own left child, with the
    largest threshold. The result means nothing; it keeps the compiler from dropping the reads that fetch a tree.
    """
    flat, bits = _paired(nodes, roots), features.view(np.int32)
    groups = np.zeros((CELLS_AT_ONCE // LANES, features.shape[0] * LANES), np.uint32)
    sums, bits_of_values = np.zeros(CELLS_AT_ONCE), values.view(np.uint64)
    fetched = np.zeros(1, np.uint64)
    for start in range(0, totals.size, CELLS_AT_ONCE):
        own = totals[start : start + CELLS_AT_ONCE]
        for feature in range(features.shape[0]):
            source = bits[feature, start:]
            for i in range(own.size):
                groups[np.uint64(i >> 3), np.uint64(feature * LANES + (i & 7))] = ordered(source[i]) + 2**31
        for i in range(own.size):
            sums[i] = own[i]
        for tree, root in enumerate(roots):
            if nodes[root, 2] == root:
                sums += values[root]
                continue
            # Reading a large tree in order fetches it far faster than the misses of a descent would.
            last = roots[tree + 1] if tree + 1 < roots.size else len(nodes)
            for node in range(root, last, 4):
                fetched[0] += flat[np.uint64(3 * node)] + bits_of_values[np.uint64(node)]
            for group in range(-(-own.size // LANES)):
                x = groups[group]
                a = b = c = d = e = f = g = h = np.uint64(3 * len(nodes) + 6 * tree)
                before, now = np.uint64(0), np.uint64(1)
                while now != before:  # children follow their parents, so the sum stands still only at leaves
                    a, b, c, d = (
                        _child(a, flat, x, 0),
                        _child(b, flat, x, 1),
                        _child(c, flat, x, 2),
                        _child(d, flat, x, 3),
                    )
                    e, f, g, h = (
                        _child(e, flat, x, 4),
                        _child(f, flat, x, 5),
                        _child(g, flat, x, 6),
                        _child(h, flat, x, 7),
                    )
                    before, now = now, a + b + c + d + e + f + g + h
                for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
                    sums[np.uint64(group * LANES + lane)] += values[(leaf + np.uint64(2)) // np.uint64(3)]
        for i in range(own.size):
            own[i] = sums[i]
    return fetched[0]

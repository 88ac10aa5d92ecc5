"""Counting the combinations that several maps take, without a table of all that they could."""

from __future__ import annotations

import numpy as np

from .jit import jit

BATCH, STRETCH = 2048, 16
SPREAD = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio


@jit
def count_combinations(layers: np.ndarray, zones: np.ndarray, bits: int) -> tuple[np.ndarray, bool]:
    """Count cells in a hash table of `2**bits` rows of (bytes of the layers, zone, cells).

    `layers` holds up to seven flat byte maps, the first in the highest byte; `zones` may be empty.
    Also returns whether the table was large enough.
    """
    table = np.zeros((1 << bits, 3), np.int64)
    keys, places = np.empty(BATCH, np.int64), np.zeros(BATCH, np.int32)
    shift, wrap, used = np.uint64(64 - bits), np.uint64((1 << bits) - 1), 0
    for start in range(0, layers.shape[1], BATCH):
        size = min(BATCH, layers.shape[1] - start)
        for i in range(size):
            keys[i] = 0
        for layer in range(layers.shape[0]):
            line = layers[layer, start : start + size]
            for i in range(size):
                keys[i] = (keys[i] << 8) | line[i]
        within = zones[start : start + size]
        for i in range(within.size):
            places[i] = within[i]
        for first in range(0, size, STRETCH):
            here, length = np.uint64(first), min(STRETCH, size - first)
            # Land use comes in long runs, which are counted at once.
            differs = np.int64(length < STRETCH)
            if length == STRETCH:
                for step in range(STRETCH):
                    cell = here + np.uint64(step)
                    differs |= (keys[cell] ^ keys[here]) | (places[cell] ^ places[here])
            for step in range(length if differs else 1):
                key, zone = keys[here + np.uint64(step)], places[here + np.uint64(step)]
                slot = (np.uint64(key + zone * 0x10000000101) * np.uint64(SPREAD)) >> shift
                while (table[slot, 0] != key or table[slot, 1] != zone) and table[slot, 2]:
                    slot = (slot + np.uint64(1)) & wrap
                if table[slot, 2] == 0:
                    table[slot, 0], table[slot, 1] = key, zone
                    used += 1
                    if used > 1 << (bits - 2):
                        return table, False
                table[slot, 2] += 1 if differs else STRETCH
    return table, True


def combinations(layers: list[np.ndarray], zones: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each combination that occurs: its byte in each layer, its zone, and its cells."""
    stacked = np.array(layers, np.uint8).reshape(len(layers), -1)
    flat = np.empty(0, np.int32) if zones is None else np.require(zones, np.int32, ["C", "W"]).ravel()
    bits, complete = 10, False
    while not complete:
        bits += 3
        table, complete = count_combinations(stacked, flat, bits)
    keys, places, cells = table[table[:, 2] > 0].T
    return keys >> 8 * np.arange(len(layers))[::-1, np.newaxis] & 255, places, cells

"""Looking classes up, counting them, and picking evenly spaced cells."""

from __future__ import annotations

import numpy as np

from .jit import jit

RUN = 32


@jit
def tally_runs(
    a: np.ndarray, b: np.ndarray, edges: np.ndarray, zones: np.ndarray, offsets: np.ndarray, counts: np.ndarray
) -> None:
    """Count the cells of two flat byte maps in bins `offsets[0, a] + offsets[1, b]`, in the row of each run's zone."""
    for run in range(zones.size):
        _tally_into(a[edges[run] : edges[run + 1]], b[edges[run] : edges[run + 1]], offsets, counts[zones[run]])


@jit
def _tally_into(a: np.ndarray, b: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
    first = np.uint64(0)  # of the current run of equal cells
    for start in range(0, a.size, RUN):
        here, length = np.uint64(start), min(RUN, a.size - start)
        own_a, own_b = a[first], b[first]
        # Land use comes in long runs, which vector instructions pass over at once.
        differs = np.uint8(length < RUN)
        if length == RUN:
            for step in range(RUN):
                i = here + np.uint64(step)
                differs = np.uint8(differs | (a[i] ^ own_a) | (b[i] ^ own_b))
        for step in range(length if differs else 0):
            i = here + np.uint64(step)
            if (a[i] ^ own_a) | (b[i] ^ own_b):
                counts[offsets[0, own_a] + offsets[1, own_b]] += np.int64(i - first)
                first, own_a, own_b = i, a[i], b[i]
    if a.size:
        counts[offsets[0, a[first]] + offsets[1, b[first]]] += a.size - np.int64(first)


@jit
def count_by_row(before: np.ndarray, after: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """How many cells of each stratum `strata[before, after]` each row holds; -1 is left out."""
    counts = np.zeros((before.shape[0], strata.max() + 2), np.int32)
    for row in range(before.shape[0]):
        for column in range(before.shape[1]):
            counts[row, np.uint64(strata[before[row, column], after[row, column]] + 1)] += 1
    return counts[:, 1:].copy()


@jit
def pick_by_rank(
    before: np.ndarray, after: np.ndarray, member: np.ndarray, ranks: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Rows and columns of a stratum's cells at the ascending ranks `chosen`, all in this block.

    `member[before, after]` tells its cells, and `ranks` gives the rank of each row's first.
    """
    found = np.empty((2, chosen.size), np.int64)
    count = 0
    for row in range(before.shape[0]):
        if count == chosen.size or (row + 1 < ranks.size and chosen[count] >= ranks[row + 1]):
            continue
        rank = ranks[row]
        for column in range(before.shape[1]):
            if member[before[row, column], after[row, column]]:
                if count < chosen.size and chosen[count] == rank:
                    found[0, count], found[1, count] = row, column
                    count += 1
                rank += 1
    return found[:, :count].copy()


@jit
def recode(values: np.ndarray, keys: np.ndarray, results: np.ndarray, recoded: np.ndarray) -> int:
    """Look each value up in the sorted `keys`; returns how many are missing there.

    `results` has one entry more than `keys`, for NaN and for the missing values.
    """
    missing = 0
    for row in range(values.shape[0]):
        line, target = values[row], recoded[row]
        previous, result, unknown = line[0], results[-1], False
        for column in range(line.size):
            value = line[column]
            if column == 0 or value != previous:
                previous, result, unknown = value, results[-1], value == value
                if unknown:
                    low, size = 0, keys.size
                    while size > 1:
                        half = size >> 1
                        low += half * (keys[np.uint64(low + half)] <= value)
                        size -= half
                    if keys[low] == value:
                        result, unknown = results[low], False
            target[column] = result
            missing += unknown
    return missing


@jit
def run_edges(values: np.ndarray) -> np.ndarray:
    """The flat cells at which a row or a run of equal values begins, and then the size."""
    edges = np.empty(values.size + 1, np.int32)
    count = np.uint64(0)
    for row in range(values.shape[0]):
        edges[count] = row * values.shape[1]
        count += np.uint64(1)
        for start in range(0, values.shape[1] - 1, RUN):
            part = values[row, start : start + RUN + 1]
            differs = np.int32(0)
            for i in range(part.size):
                differs |= part[i] ^ part[0]
            for i in range(1, part.size if differs else 0):
                edges[count] = row * values.shape[1] + start + i
                count += np.uint64(part[i] != part[i - 1])
    edges[count] = values.size
    return edges[: count + np.uint64(1)].copy()


@jit
def fill_runs(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As np.repeat, which would hold the GIL."""
    filled = np.empty(edges[-1], np.int32)
    for run in range(values.size):
        filled[edges[run] : edges[run + 1]] = values[run]
    return filled

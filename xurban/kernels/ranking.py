"""Hashed randomness, and the total order of the moves that compete for a quota.

A move is one cell taking one class. Its key has 64 bits: the tier (1 bit), the score (32) and a
hash (31). Larger keys win; equal keys go to the lower cell.

`place` is (the hash's salt, the block's first global cell, the grid's width, the target's number).
"""

from __future__ import annotations

import numpy as np

from .jit import jit

NOISE_LEVELS = 1 << 16
SCORED_TIER = np.uint64(1 << 63)
# A histogram spans this many steps of float32 below the best score: 32 powers of two.
HISTOGRAM_SPAN_BITS = 28

Place = tuple[int, int, int, int]


@jit
def mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser (Steele, Lea and Flood)."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@jit
def _global_cell(cell: int, place: Place) -> int:
    return place[1] + (cell >> 16) * place[2] + (cell & 0xFFFF)


@jit
def _draw(global_cell: int, place: Place) -> np.uint64:
    counter = np.uint64(global_cell << 8 | place[3])
    return mix(np.uint64(place[0]) + counter * np.uint64(0x9E3779B97F4A7C15))


@jit
def add_noise(cells: np.ndarray, scores: np.ndarray, factors: np.ndarray, place: Place, noisy: np.ndarray) -> None:
    """Multiply each score by the random factor that its hash picks."""
    for i in range(cells.size):
        level = _draw(_global_cell(cells[i], place), place) & np.uint64(NOISE_LEVELS - 1)
        noisy[i] = scores[i] * factors[level]


@jit
def draw_seeds(cells: np.ndarray, scores: np.ndarray, seeding: float, noise: bool, place: Place) -> np.ndarray:
    """Scores with each -P replaced by `P * r * seeding` if a draw r is below P, or else by zero; or by the mean."""
    drawn, share = np.empty_like(scores), np.float32(seeding)
    for i in range(cells.size):
        chance = -scores[i]
        level = np.int32(_draw(_global_cell(cells[i], place), place) >> np.uint64(16) & np.uint64(NOISE_LEVELS - 1))
        draw = (np.float32(level) + np.float32(0.5)) * np.float32(1 / NOISE_LEVELS)
        draw = (draw if draw < chance else np.float32(0)) if noise else chance * chance * np.float32(0.5)
        drawn[i] = chance * draw * share if chance > 0 else scores[i]
    return drawn


@jit
def first_choices(origins: np.ndarray, bits: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's best `wanted[target, origin]` move, as `origin * targets + target`, and its bits: 0 if tied."""
    quotas = origins * np.int32(bits.shape[0])
    best, second, chosen = np.zeros_like(quotas), np.zeros_like(quotas), np.zeros_like(quotas)
    for target in range(bits.shape[0]):
        own, open_to = bits[target], wanted[target]
        for i in range(origins.size):
            value = own[i] * open_to[np.uint64(origins[i])]
            second[i] = max(second[i], min(value, best[i]))
            chosen[i] = target if value > best[i] else chosen[i]
            best[i] = max(value, best[i])
    for i in range(origins.size):
        quotas[i] += chosen[i]
        best[i] *= best[i] > second[i]
    return quotas, best


@jit
def sketch(origins: np.ndarray, bits: np.ndarray, best: int, depths: np.ndarray, bin_bits: int) -> np.ndarray:
    """Rows of (origin, floor, count): `count` further scores of that origin reach `floor`.

    Scores are the bits of non-negative floats, which sort as the floats do. An origin's rows stop
    once they cover its depth, and bins are joined so that the running count grows by a sixteenth.
    """
    bins, shift = 1 << bin_bits, HISTOGRAM_SPAN_BITS - bin_bits
    histogram = np.zeros((depths.size, bins), np.int32)
    for i in range(bits.size):
        level = min((best - bits[i]) >> shift, bins - 1)
        histogram[np.uint64(origins[i]), np.uint64(level)] += bits[i] > 0
    rows = np.empty((min(bits.size, histogram.size), 3), np.int64)
    count = 0
    for origin in range(depths.size):
        reported, seen = 0, 0
        for level in range(bins):
            if reported >= depths[origin]:
                break
            seen += histogram[origin, level]
            last = level == bins - 1
            if seen > reported and (last or seen >= min(reported * 17 // 16, depths[origin])):
                floor = 1 if last else max(best - ((level + 1) << shift) + 1, 1)
                rows[count, 0], rows[count, 1], rows[count, 2] = origin, floor, seen - reported
                count += 1
                reported = seen
    return rows[:count].copy()


@jit
def reaching(origins: np.ndarray, bits: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The positions of the scores that reach their origin's floor."""
    found = np.empty(bits.size + 1, np.int32)
    count = 0
    for i in range(bits.size):
        found[np.uint64(count)] = i
        count += bits[i] >= floors[np.uint64(origins[i])]
    return found[:count].copy()


@jit
def keys_of(cells: np.ndarray, bits: np.ndarray, tier: np.uint64, place: Place) -> tuple[np.ndarray, np.ndarray]:
    """The keys and global cells of moves, from the bits of their float32 scores."""
    keys, global_cells = np.empty(cells.size, np.uint64), np.empty(cells.size, np.int64)
    for i in range(cells.size):
        signed = np.int64(bits[i])
        ordered = 2**31 + (signed if signed >= 0 else -(signed & 0x7FFFFFFF))
        global_cells[i] = _global_cell(cells[i], place)
        tie = _draw(global_cells[i], place) >> np.uint64(33)
        keys[i] = tier | np.uint64(ordered << 31) | tie
    return keys, global_cells


@jit
def _nth_largest(keys: np.ndarray, cells: np.ndarray, n: int) -> tuple[np.uint64, np.int64]:
    """Quickselect, in place: the move of rank `n`, counted from zero."""
    low, high = 0, keys.size - 1
    while low < high:
        pivot = low + np.int64(mix(np.uint64(low + high)) % np.uint64(high - low + 1))
        key, cell = keys[pivot], cells[pivot]
        keys[pivot], cells[pivot] = keys[high], cells[high]
        split = low
        for i in range(low, high):
            this_key, this_cell = keys[i], cells[i]
            keys[i], cells[i] = keys[split], cells[split]
            keys[split], cells[split] = this_key, this_cell
            split += (this_key > key) | ((this_key == key) & (this_cell < cell))
        keys[high], cells[high] = keys[split], cells[split]
        keys[split], cells[split] = key, cell
        if split >= n:
            high = split - 1
        if split <= n:
            low = split + 1
    return keys[n], cells[n]


@jit
def among_best(quotas: np.ndarray, keys: np.ndarray, cells: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Whether each move is among the best `depths[quota]` of its quota."""
    ends = np.zeros(depths.size + 1, np.int64)
    for quota in quotas:
        ends[quota + 1] += 1
    for quota in range(depths.size):
        ends[quota + 1] += ends[quota]
    grouped_keys, grouped_cells = np.empty_like(keys), np.empty_like(cells)
    for i in range(keys.size):
        slot = ends[quotas[i]]
        grouped_keys[slot], grouped_cells[slot] = keys[i], cells[i]
        ends[quotas[i]] += 1
    last_keys, last_cells = np.zeros(depths.size, np.uint64), np.full(depths.size, 2**62)
    start = 0
    for quota in range(depths.size):
        end = ends[quota]
        if end - start > depths[quota] > 0:
            last_keys[quota], last_cells[quota] = _nth_largest(
                grouped_keys[start:end], grouped_cells[start:end], depths[quota] - 1
            )
        start = end
    best = np.empty(keys.size, np.bool_)
    for i in range(keys.size):
        quota = quotas[i]
        tied = (keys[i] == last_keys[quota]) & (cells[i] <= last_cells[quota])
        best[i] = (depths[quota] > 0) & ((keys[i] > last_keys[quota]) | tied)
    return best


@jit
def greedy(
    order: np.ndarray, quotas: np.ndarray, keys: np.ndarray, cells: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Take each move, best first, whose cell is free and whose quota has room. `order` sorts the keys, falling."""
    for i in range(1, order.size):  # equal keys are rare, and go to the lower cell, then the lower quota
        j, move = i, order[i]
        while j and keys[order[j - 1]] == keys[move]:
            if (cells[order[j - 1]], quotas[order[j - 1]]) < (cells[move], quotas[move]):
                break
            order[j], j = order[j - 1], j - 1
        order[j] = move
    room, size = counts.copy(), 2
    while size < 2 * min(order.size, counts.sum()):
        size *= 2
    used, last = np.full(size, -1, np.int64), np.uint64(size - 1)  # a hash set of cells
    taken = np.zeros(order.size, np.bool_)
    for move in order:
        if room[quotas[move]] > 0:
            slot = mix(np.uint64(cells[move])) & last
            while used[slot] >= 0 and used[slot] != cells[move]:
                slot = (slot + np.uint64(1)) & last
            if used[slot] < 0:
                used[slot], taken[move] = cells[move], True
                room[quotas[move]] -= 1
    return taken


@jit
def checksum(values: np.ndarray, state: np.ndarray, nodata: int, first_cell: int, width: int) -> np.uint64:
    """A sum of hashes of (global cell, value) where `state` is land; blocks' sums add up."""
    total = np.uint64(0)
    line = np.empty(values.shape[1], np.float64)
    bits = line.view(np.uint64)
    for row in range(values.shape[0]):
        for column in range(line.size):
            value = np.float64(values[row, column])
            line[column] = value + 0.0 if value == value else np.inf
        for column in range(line.size):
            if state[row, column] != nodata:
                cell = np.uint64(first_cell + row * width + column + 1)
                total += mix(bits[column] + mix(cell))
    return total

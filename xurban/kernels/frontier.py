"""Keeping a block's scores up to date by revisiting only the cells near a change.

A cell of a block is packed as `row << 16 | column`. `stale` has one bit a cell, 64 to a word.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from .jit import jit

trailing_zeros: Any = numbers.trailing_zeros
ONE = np.uint64(1)
FULL = np.uint64(2**64 - 1)

Scores = tuple[np.ndarray, np.ndarray, np.ndarray]  # cells, origins, scores by (target, cell)


@jit
def _mark(stale: np.ndarray, top: int, bottom: int, left: int, right: int) -> None:
    """Set the bits of a rectangle, edges included, as far as it lies in the block."""
    left, right = max(left, 0), min(right, stale.shape[1] * 64 - 1)
    for word in range(left >> 6, (right >> 6) + 1):
        bits = FULL << np.uint64(max(left - word * 64, 0))
        bits &= FULL >> np.uint64(max(word * 64 + 63 - right, 0))
        for row in range(max(top, 0), min(bottom + 1, stale.shape[0])):
            stale[row, word] |= bits


@jit
def mark_near_classes(state: np.ndarray, wanted: np.ndarray, halo: int, stale: np.ndarray) -> None:
    """Mark the cells within `halo` of one of the `wanted` bytes in the padded `state`."""
    width = state.shape[1]
    # A row is scanned for the edges of runs eight cells at a time.
    words = np.zeros(width // 8 + 1, np.uint64)
    found = words.view(np.uint8)
    for row in range(state.shape[0]):
        line = state[row]
        words[:] = 0
        for byte in wanted:
            for column in range(width):
                found[column] |= line[column] == byte
        first, carry = -1, np.uint64(0)
        for word in range(words.size):
            edges = words[word] ^ (words[word] << np.uint64(8) | carry)
            carry = words[word] >> np.uint64(56)
            while edges:
                column = word * 8 + (int(np.int64(trailing_zeros(edges))) >> 3)
                edges &= edges - ONE
                if first >= 0:
                    _mark(stale, row - 2 * halo, row, first - 2 * halo, column - 1)
                first = column if first < 0 else -1


@jit
def mark_near_cells(rows: np.ndarray, columns: np.ndarray, halo: int, stale: np.ndarray) -> None:
    """Mark the cells within `halo` of the given cells of the padded state."""
    for i in range(rows.size):
        _mark(stale, rows[i] - 2 * halo, rows[i], columns[i] - 2 * halo, columns[i])


@jit
def mark_unscored(boxes: np.ndarray, cells: np.ndarray, bits: np.ndarray, marked: np.ndarray) -> None:
    """Mark the cells in `boxes` (top, bottom, left, right), except the listed ones whose `bits` are above zero."""
    for top, bottom, left, right in boxes:
        _mark(marked, top, bottom, left, right)
    for i in range(cells.size):
        cell = np.uint64(cells[i])
        unwanted = np.uint64(bits[i] > 0) << (cell & np.uint64(63))
        marked[cell >> np.uint64(16), (cell & np.uint64(0xFFFF)) >> np.uint64(6)] &= ~unwanted


@jit
def changes_within(changes: np.ndarray, grid_width: int, top: int, left: int, width: int) -> np.ndarray:
    """Rows, columns and new bytes of those of the sorted `changes` that lie in a window.

    A change is `cell << 8 | byte`. They must all lie in the window's rows.
    """
    found = np.empty((3, changes.size), np.int32)
    count, row, row_start = 0, 0, top * grid_width
    for change in changes:
        while (change >> 8) >= row_start + grid_width:
            row, row_start = row + 1, row_start + grid_width
        column = (change >> 8) - row_start - left
        found[0, count], found[1, count], found[2, count] = row, column, change & 255
        count += (column >= 0) & (column < width)
    return found[:, :count].copy()


@jit
def write_changes(changes: np.ndarray, state: np.ndarray) -> None:
    """Apply what `changes_within` found; NumPy's indexing would hold the GIL."""
    for i in range(changes.shape[1]):
        state[changes[0, i], changes[1, i]] = changes[2, i]


@jit
def stale_candidates(
    stale: np.ndarray,
    state: np.ndarray,
    halo: int,
    groups: np.ndarray,
    first_origin: np.ndarray | None,
    cells: np.ndarray,
    origins: np.ndarray,
) -> int:
    """List the marked cells that may change, with their origins; returns how many.

    A cell's origin is its zone's `first_origin` (negative where closed) plus its class's group.
    """
    width = state.shape[1] - 2 * halo
    count = 0
    for row in range(stale.shape[0]):
        line = state[row + halo, halo:]
        for word in range(stale.shape[1]):
            bits = stale[row, word]
            while bits:
                column = word * 64 + int(np.int64(trailing_zeros(bits)))
                bits &= bits - ONE
                if column >= width:
                    break
                group: Any = np.int64(groups[line[np.uint64(column)]])
                first = 0 if first_origin is None else np.int64(first_origin[row, column])
                cells[np.uint64(count)] = row << 16 | column
                origins[np.uint64(count)] = first + group
                count += int((group | first) >= 0)
    return count


@jit
def replace_stale(stale: np.ndarray, old: Scores, new: Scores) -> Scores:
    """The `old` cells that are not stale, then the `new` ones that score above zero somewhere."""
    (old_cells, old_origins, old_scores), (new_cells, new_origins, new_scores) = old, new
    kept = np.empty(old_cells.size + new_cells.size, np.uint32)
    split = np.uint64(0)
    for i in range(old_cells.size):
        cell = np.uint64(old_cells[i])
        word = stale[cell >> np.uint64(16), (cell & np.uint64(0xFFFF)) >> np.uint64(6)]
        kept[split] = i
        split += ~(word >> (cell & np.uint64(63))) & ONE
    count = split
    for i in range(new_cells.size):
        scored = False
        for target in range(new_scores.shape[0]):
            scored |= new_scores[target, i] != 0
        kept[count] = i
        count += np.uint64(scored)
    cells, origins = np.empty(count, np.int32), np.empty(count, np.int32)
    scores = np.empty((new_scores.shape[0], np.int64(count)), np.float32)
    _gather(old_cells, new_cells, kept, split, cells)
    _gather(old_origins, new_origins, kept, split, origins)
    for target in range(scores.shape[0]):
        _gather(old_scores[target], new_scores[target], kept, split, scores[target])
    return cells, origins, scores


@jit
def _gather(old: np.ndarray, new: np.ndarray, kept: np.ndarray, split: np.uint64, result: np.ndarray) -> None:
    for i in range(split):
        result[i] = old[kept[i]]
    for i in range(split, np.uint64(result.size)):
        result[i] = new[kept[i]]

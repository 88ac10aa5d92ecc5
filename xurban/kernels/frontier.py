"""Keeping a block's scores up to date by revisiting only the cells near a change.

A cell of a block is packed as `row << 16 | column`. `stale` has one bit a cell, 64 to a word.
"""

from __future__ import annotations

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .jit import jit

ONE = np.uint64(1)
FULL = np.uint64(2**64 - 1)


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
    """Mark the cells within `halo` of a `wanted` byte of the padded `state`."""
    width = state.shape[1]
    for row in range(state.shape[0]):
        line = state[row]
        column = 0
        while column < width:
            while column < width and not wanted[line[np.uint64(column)]]:
                column += 1
            first = column
            while column < width and wanted[line[np.uint64(column)]]:
                column += 1
            if column > first:
                _mark(stale, row - 2 * halo, row, first - 2 * halo, column - 1)


@jit
def mark_near_cells(rows: np.ndarray, columns: np.ndarray, halo: int, stale: np.ndarray) -> None:
    """Mark the cells within `halo` of the given cells of the padded state."""
    for i in range(rows.size):
        _mark(stale, rows[i] - 2 * halo, rows[i], columns[i] - 2 * halo, columns[i])


@jit
def changes_within(
    changes: np.ndarray, grid_width: int, top: int, left: int, height: int, width: int
) -> np.ndarray:
    """Rows, columns and new bytes of the changes in a window.

    `changes` holds `cell << 8 | byte`, sorted, so only the window's own rows are searched.
    """
    found = np.empty((3, changes.size), np.int32)
    count = 0
    for change in changes:
        row = (change >> 8) // grid_width
        column = (change >> 8) - row * grid_width - left
        if 0 <= column < width and 0 <= row - top < height:
            found[0, count], found[1, count], found[2, count] = row - top, column, change & 255
            count += 1
    return found[:, :count].copy()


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
                column = word * 64 + np.int64(trailing_zeros(bits))
                bits &= bits - ONE
                if column >= width:
                    break
                group = np.int64(groups[line[np.uint64(column)]])
                first = 0 if first_origin is None else np.int64(first_origin[row, column])
                cells[np.uint64(count)] = row << 16 | column
                origins[np.uint64(count)] = first + group
                count += (group | first) >= 0
    return count


@jit
def keep_scored(
    stale: np.ndarray | None,
    source: tuple[np.ndarray, np.ndarray, np.ndarray],
    kept: tuple[np.ndarray, np.ndarray, np.ndarray],
    count: int,
) -> int:
    """Append the (cell, origin, scores) rows that are not stale and score above zero somewhere."""
    cells, origins, scores = source
    kept_cells, kept_origins, kept_scores = kept
    for i in range(cells.size):
        cell, slot = cells[i], np.uint64(count)
        kept_cells[slot], kept_origins[slot] = cell, origins[i]
        keep = False
        for target in range(scores.shape[0]):
            kept_scores[target, slot] = scores[target, i]
            keep |= scores[target, i] > 0
        if stale is not None:
            word = stale[np.uint64(cell >> 16), np.uint64((cell & 0xFFFF) >> 6)]
            keep &= not (word >> np.uint64(cell & 63)) & ONE
        count += keep
    return count

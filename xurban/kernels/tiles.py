"""Finding the tiles that a network has to run on."""

from __future__ import annotations

import numpy as np

from .jit import jit


@jit
def mark_tiles(rows: np.ndarray, columns: np.ndarray, shift: int, marked: np.ndarray) -> None:
    """Mark the tiles, of side `2 ** shift`, that hold the given cells."""
    for i in range(rows.size):
        marked[np.uint64(rows[i] >> shift), np.uint64(columns[i] >> shift)] = True


@jit
def blank_tiles(state: np.ndarray, blank: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """Whether each square of `state`, by its top-left cell, is whole and holds only `blank` bytes."""
    found = np.empty(corners.shape[1], np.bool_)
    for i in range(found.size):
        top, left = corners[0, i], corners[1, i]
        plain = top + side <= state.shape[0] and left + side <= state.shape[1]
        for row in range(top, top + side):
            if not plain:
                break
            for column in range(left, left + side):
                plain &= blank[state[np.uint64(row), np.uint64(column)]]
        found[i] = plain
    return found


@jit
def from_tiles(tiles: np.ndarray, slots: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The given cells' values in `tiles` (tile, 1, row, column), whose side is a power of two."""
    within = np.uint64(tiles.shape[2] - 1)
    shift = np.uint64(np.log2(tiles.shape[2]))
    values = np.empty(rows.size, np.float32)
    for i in range(rows.size):
        row, column = np.uint64(rows[i]), np.uint64(columns[i])
        values[i] = tiles[np.uint64(slots[row >> shift, column >> shift]), 0, row & within, column & within]
    return values

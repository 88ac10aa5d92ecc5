"""Which cells a convolution has to read, when only some of its outputs are wanted."""

from __future__ import annotations

import numpy as np

from .jit import jit


@jit
def marked_cells(marks: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The positions of the given cells whose bit is set."""
    found = np.empty(rows.size + 1, np.int32)
    count = np.uint64(0)
    for i in range(rows.size):
        column = np.uint64(columns[i])
        found[count] = i
        count += (marks[np.uint64(rows[i]), column >> np.uint64(6)] >> (column & np.uint64(63))) & np.uint64(1)
    return found[:count].copy()


@jit
def inputs_of(cells: np.ndarray, offsets: np.ndarray, slots: np.ndarray, padded: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct flat cells at `offsets` from `cells`, and each one's place in that list by (cell, offset).

    The table has `padded` rows. `slots` is scratch space of zeros, one a cell, and is left so.
    """
    table = np.zeros((padded, offsets.size), np.int32)
    inputs = np.empty(cells.size * offsets.size + 1, np.int32)
    count = np.int32(0)
    for i in range(cells.size):
        for j in range(offsets.size):
            cell = np.uint64(cells[i] + offsets[j])
            if slots[cell] == 0:
                inputs[np.uint64(count)] = cell
                count += np.int32(1)
                slots[cell] = count
            table[i, j] = slots[cell] - 1
    for i in range(count):
        slots[np.uint64(inputs[i])] = 0
    return inputs[:count].copy(), table


@jit
def by_patch(state: np.ndarray, digits: np.ndarray, base: int, corners: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Look each 3 x 3 patch, by its flat corner, up in `table`: its cells' `digits` are a number in `base`."""
    flat, width, values = state.ravel(), state.shape[1], np.empty(corners.size, np.float32)
    for i in range(corners.size):
        number = 0
        for down in range(3):
            for right in range(3):
                number = number * base + digits[flat[np.uint64(corners[i] + down * width + right)]]
        values[i] = table[np.uint64(number)]
    return values

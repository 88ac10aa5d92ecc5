"""What kind of growth a cell would be, from the start's map and the present one."""

from __future__ import annotations

import numpy as np

from .jit import jit

# Clear cells have no attached urban land within two cells, so that no step can join them to it.
SEED, BESIDE_OUTLYING, CLEAR, EDGE, INFILL, GAP = range(6)
# A new patch that reaches this far from one of its cells counts as attached, like one that touches old land.
REACH = 7
# An outlying patch grows only by cells from which all of it is this near, so that it stays within REACH.
GROWING_REACH = 4
HALO = REACH + 3
VACANT, OLD, NEW, ATTACHED, OUTLYING = range(5)


@jit
def _is_outlying(ages: np.ndarray, row: int, column: int, reach: int, seen: np.ndarray, stack: np.ndarray) -> bool:
    seen[:] = False
    seen[REACH, REACH], stack[0, 0], stack[0, 1], size = True, 0, 0, 1
    while size:
        size -= 1
        y, x = stack[size, 0], stack[size, 1]
        for down in range(y - 1, y + 2):
            for right in range(x - 1, x + 2):
                age = ages[row + down, column + right]
                if age == OLD or (age != VACANT and max(abs(down), abs(right)) > reach):
                    return False
                if age != VACANT and not seen[REACH + down, REACH + right]:
                    seen[REACH + down, REACH + right], stack[size, 0], stack[size, 1] = True, down, right
                    size += 1
    return True


@jit
def _lot(cell: int, salt: int) -> np.uint64:
    value = (np.uint64(cell) + np.uint64(salt)) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)


@jit
def kinds_of(
    built: np.ndarray, built_at_start: np.ndarray, halo: int, cells: np.ndarray, place: tuple[int, int, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each packed cell's kind, and whether it touches new land; the maps are padded bytes of 0 and 1.

    A seed is a clear cell that draws a higher lot than its eight neighbours, so no two seeds touch.
    """
    salt, first_cell, grid_width, _ = place
    ages = np.empty_like(built)
    now, then, flat = built.ravel(), built_at_start.ravel(), ages.ravel()
    for i in range(flat.size):
        flat[i] = now[i] * (NEW - then[i])
    kinds, joins = np.empty(cells.size, np.uint8), np.zeros(cells.size, np.bool_)
    seen, stack = np.empty((2 * REACH + 1, 2 * REACH + 1), np.bool_), np.empty(((2 * REACH + 1) ** 2, 2), np.int64)
    for i in range(cells.size):
        row, column = (cells[i] >> 16) + halo, (cells[i] & 0xFFFF) + halo
        around = np.uint8(0)
        for down in range(5):
            for right in range(5):
                around |= ages[np.uint64(row + down - 2), np.uint64(column + right - 2)]
        old, attached, outlying, near = 0, 0, 0, False
        for y in range(row - 2, row + 3 if around else 0):
            for x in range(column - 2, column + 3):
                if ages[y, x] == NEW:
                    ages[y, x] = OUTLYING if _is_outlying(ages, y, x, REACH, seen, stack) else ATTACHED
                age, beside = ages[y, x], max(abs(y - row), abs(x - column)) == 1
                near |= (age == OLD) | (age == ATTACHED)
                old, attached = old + (beside & (age == OLD)), attached + (beside & (age == ATTACHED))
                outlying += beside & (age == OUTLYING)
        joins[i] = attached > 0
        if near:
            kinds[i] = GAP if outlying or old + attached == 0 else INFILL if 2 * old > 8 - attached else EDGE
        elif outlying:
            kinds[i] = BESIDE_OUTLYING if _is_outlying(ages, row, column, GROWING_REACH, seen, stack) else GAP
        else:
            cell = first_cell + (row - halo) * grid_width + column - halo
            lot, highest = _lot(cell, salt), True
            for down in range(-1, 2):
                for right in range(-1, 2):
                    highest &= bool(_lot(cell + down * grid_width + right, salt) <= lot)
            kinds[i] = SEED if highest else CLEAR
    return kinds, joins

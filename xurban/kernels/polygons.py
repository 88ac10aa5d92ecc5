"""Exact areas of polygons within cells and half-planes.

Polygons are ragged arrays: the vertices `xy`, each ring's first vertex in `rings`, and each polygon's first ring in
`firsts`. Rings are closed, and holes wind against their shells.
"""

from __future__ import annotations

import numpy as np

from .jit import jit

# Rounding leaves this share of a polygon in cells that it only touches.
TRACE = 1e-9


@jit
def _add_edge(x0: float, y0: float, x1: float, y1: float, steps: np.ndarray) -> None:
    """Add to each row how the area to the right of the edge grows from column to column."""
    sign = 1.0
    if y0 > y1:
        x0, y0, x1, y1, sign = x1, y1, x0, y0, -1.0
    rows, columns = steps.shape[0], steps.shape[1] - 1
    for row in range(int(min(max(y0, 0.0), rows)), int(np.ceil(min(max(y1, 0.0), rows))) if y1 > y0 else 0):
        top, bottom = max(y0, row), min(y1, row + 1)
        a, b = x0 + (x1 - x0) * (top - y0) / (y1 - y0), x0 + (x1 - x0) * (bottom - y0) / (y1 - y0)
        left, right, height = min(a, b), max(a, b), sign * (bottom - top)
        if right <= 0 or left >= columns:
            steps[row, 0] += height * (right <= 0)
            continue
        if left < 0:
            steps[row, 0] += height * -left / (right - left)
        for column in range(int(max(left, 0.0)), int(min(right, columns - 1)) + 1):
            start, end = max(left, column), min(right, column + 1)
            part = height * (end - start) / (right - left) if right > left else height
            middle = (start + end) / 2 - column
            steps[row, column] += part * (1 - middle)
            steps[row, column + 1] += part * middle


@jit
def coverage(
    xy: np.ndarray, rings: np.ndarray, firsts: np.ndarray, boxes: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of (polygon, flat cell, the share of the cell that it covers), for vertices in (column, row).

    `boxes` has the cells to look at for each polygon: left, top, right and bottom, the last two excluded.
    """
    sizes = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    owners, cells, shares = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum(), np.int64), np.empty(sizes.sum())
    count = 0
    for polygon in range(len(boxes)):
        left, top, right, bottom = boxes[polygon]
        steps, whole = np.zeros((bottom - top, right - left + 1)), 0.0
        for ring in range(firsts[polygon], firsts[polygon + 1] if sizes[polygon] else 0):
            for i in range(rings[ring], rings[ring + 1] - 1):
                x0, y0, x1, y1 = xy[i, 0] - left, xy[i, 1] - top, xy[i + 1, 0] - left, xy[i + 1, 1] - top
                _add_edge(x0, y0, x1, y1, steps)
                whole += (x0 + x1) * (y1 - y0) / 2
        for row in range(bottom - top):
            covered = 0.0
            for column in range(right - left):
                covered += steps[row, column]
                if abs(covered) > TRACE * min(abs(whole), 1.0):
                    owners[count], shares[count] = polygon, abs(covered)
                    cells[count] = (top + row) * width + left + column
                    count += 1
    return owners[:count], cells[:count], shares[:count]


@jit
def _area_before(xy: np.ndarray, rings: np.ndarray, cut: float) -> float:
    """Of the part with x below `cut`, by Green's theorem. Along the cut x stands still, so it adds nothing."""
    area = 0.0
    for ring in range(rings.size - 1):
        for i in range(rings[ring], rings[ring + 1] - 1):
            x0, x1 = min(xy[i, 0], cut), min(xy[i + 1, 0], cut)
            if x0 != x1:
                slope = (xy[i + 1, 1] - xy[i, 1]) / (xy[i + 1, 0] - xy[i, 0])
                area += (x1 - x0) * (xy[i, 1] + slope * ((x0 + x1) / 2 - xy[i, 0]))
    return abs(area)


@jit
def equal_cuts(xy: np.ndarray, rings: np.ndarray, firsts: np.ndarray, parts: int) -> np.ndarray:
    """For each polygon, the values of x that cut it into equal areas."""
    cuts = np.empty((firsts.size - 1, parts - 1))
    for polygon in range(len(cuts)):
        own = rings[firsts[polygon] : firsts[polygon + 1] + 1]
        west, east = xy[own[0] : own[-1], 0].min(), xy[own[0] : own[-1], 0].max()
        whole = _area_before(xy, own, east)
        for part in range(1, parts):
            low, high = west, east
            for _ in range(45):
                middle = (low + high) / 2
                low, high = (middle, high) if _area_before(xy, own, middle) < whole * part / parts else (low, middle)
            cuts[polygon, part - 1] = (low + high) / 2
    return cuts


@jit
def paint(
    xy: np.ndarray, rings: np.ndarray, firsts: np.ndarray, values: np.ndarray, top: int, left: int, cells: np.ndarray
) -> None:
    """Give the cells whose centre a polygon holds its value, for vertices in (column, row). Later ones win."""
    crossings = np.empty(len(xy))
    for polygon in range(values.size):
        own = rings[firsts[polygon] : firsts[polygon + 1] + 1]
        ys = xy[own[0] : own[-1], 1]
        for row in range(max(int(np.ceil(ys.min() - 0.5)), top), min(int(ys.max() + 0.5), top + cells.shape[0])):
            count, y = 0, row + 0.5
            for ring in range(own.size - 1):
                for i in range(own[ring], own[ring + 1] - 1):
                    if (xy[i, 1] <= y) != (xy[i + 1, 1] <= y):
                        x = xy[i, 0] + (y - xy[i, 1]) * (xy[i + 1, 0] - xy[i, 0]) / (xy[i + 1, 1] - xy[i, 1])
                        at, count = count, count + 1
                        while at and crossings[at - 1] > x:  # so few that inserting beats sorting
                            crossings[at], at = crossings[at - 1], at - 1
                        crossings[at] = x
            for i in range(0, count, 2):
                start, end = int(np.ceil(crossings[i] - 0.5)) - left, int(np.ceil(crossings[i + 1] - 0.5)) - left
                cells[row - top, max(start, 0) : max(end, 0)] = values[polygon]

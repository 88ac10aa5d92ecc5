"""The exact distance from each cell's centre to the nearest of many line segments.

A square of cells is quartered again and again, and each part keeps only the segments that can
be the nearest somewhere in it. A segment is (x, y, run in x, run in y, 1 / squared length, toll),
where the toll is added to the distance; a point is one without length. Coordinates are metres
from the centre of the grid's first cell.
"""

from __future__ import annotations

import numpy as np

from .jit import jit

LEAF = 16
FEW = 2


@jit
def _offset(segment: np.ndarray, x: float, y: float) -> tuple[float, float]:
    """From the segment's nearest point to (x, y)."""
    across, down = x - segment[0], y - segment[1]
    along = min(max((across * segment[2] + down * segment[3]) * segment[4], 0.0), 1.0)
    return across - along * segment[2], down - along * segment[3]


@jit
def _contenders(
    segments: np.ndarray, among: np.ndarray, x: float, y: float, reach_x: float, reach_y: float
) -> np.ndarray:
    """Those that may be nearest somewhere in the rectangle around (x, y).

    The distance to a segment is convex, so its tangent plane at the centre bounds it from below.
    The distance to the point nearest the centre bounds the answer from above, and is convex too.
    So a segment is out if its plane lies above that at all four corners.
    """
    best, best_x, best_y, toll = np.inf, 0.0, 0.0, 0.0
    for i in among:
        across, down = _offset(segments[i], x, y)
        distance = np.sqrt(across * across + down * down) + segments[i, 5]
        if distance < best:
            best, best_x, best_y, toll = distance, across, down, segments[i, 5]
    slack = toll + 1e-6 * (reach_x + reach_y) + 1e-9 * best
    upper_00 = np.sqrt((best_x - reach_x) ** 2 + (best_y - reach_y) ** 2) + slack
    upper_01 = np.sqrt((best_x + reach_x) ** 2 + (best_y - reach_y) ** 2) + slack
    upper_10 = np.sqrt((best_x - reach_x) ** 2 + (best_y + reach_y) ** 2) + slack
    upper_11 = np.sqrt((best_x + reach_x) ** 2 + (best_y + reach_y) ** 2) + slack
    kept = np.empty(among.size, np.int32)
    count = 0
    for i in among:
        across, down = _offset(segments[i], x, y)
        distance = np.sqrt(across * across + down * down)
        inverse = 1 / max(distance, 1e-300)
        rise_x, rise_y = across * inverse * reach_x, down * inverse * reach_y
        distance += segments[i, 5]
        kept[count] = i
        count += (
            (distance - rise_x - rise_y <= upper_00)
            | (distance + rise_x - rise_y <= upper_01)
            | (distance - rise_x + rise_y <= upper_10)
            | (distance + rise_x + rise_y <= upper_11)
        )
    return kept[:count]


@jit
def _measure(segments: np.ndarray, among: np.ndarray, xs: np.ndarray, ys: np.ndarray, result: np.ndarray) -> None:
    """The distances of a few cells, to every contender."""
    nearest = np.empty(xs.size)
    for row in range(ys.size):
        nearest[:] = np.inf
        for i in among:
            x, y, run_x, run_y = segments[i, 0], segments[i, 1], segments[i, 2], segments[i, 3]
            inverse, toll, down = segments[i, 4], segments[i, 5], ys[row] - y
            for column in range(xs.size):
                across = xs[column] - x
                along = min(max((across * run_x + down * run_y) * inverse, 0.0), 1.0)
                distance = np.sqrt((across - along * run_x) ** 2 + (down - along * run_y) ** 2) + toll
                nearest[column] = distance if distance < nearest[column] else nearest[column]
        for column in range(xs.size):
            result[row, column] = nearest[column]


@jit
def nearest_segment(segments: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """The distance from each cell of the rectangle `ys` by `xs`, both ascending."""
    result = np.empty((ys.size, xs.size), np.float32)
    pending = [(0, ys.size, 0, xs.size, np.arange(len(segments)).astype(np.int32))]
    while pending:
        top, bottom, left, right, among = pending.pop()
        reach_x, reach_y = (xs[right - 1] - xs[left]) / 2, (ys[bottom - 1] - ys[top]) / 2
        among = _contenders(segments, among, xs[left] + reach_x, ys[top] + reach_y, reach_x, reach_y)
        if among.size <= FEW or max(bottom - top, right - left) <= LEAF:
            _measure(segments, among, xs[left:right], ys[top:bottom], result[top:bottom, left:right])
            continue
        row = (top + bottom) // 2 if bottom - top > LEAF else bottom
        column = (left + right) // 2 if right - left > LEAF else right
        for first_row, last_row in ((top, row), (row, bottom)):
            for first_column, last_column in ((left, column), (column, right)):
                if last_row > first_row and last_column > first_column:
                    pending.append((first_row, last_row, first_column, last_column, among))
    return result


@jit
def nearest_to_points(segments: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The distance from each of the points (point, x and y), which are halved as the cells are quartered."""
    result = np.full(len(points), np.inf)
    pending = [(np.arange(len(points)), np.arange(len(segments)).astype(np.int32))]
    while pending:
        own, among = pending.pop()
        xs, ys = points[own, 0], points[own, 1]
        reach_x, reach_y = (xs.max() - xs.min()) / 2, (ys.max() - ys.min()) / 2
        x, y = xs.min() + reach_x, ys.min() + reach_y
        among = _contenders(segments, among, x, y, reach_x, reach_y)
        if among.size > FEW and own.size > 4 * LEAF and max(reach_x, reach_y) > 1e-3:
            first = xs < x if reach_x > reach_y else ys < y
            pending.extend([(own[first], among), (own[~first], among)])
            continue
        for i in among:
            for point in own:
                across, down = _offset(segments[i], points[point, 0], points[point, 1])
                result[point] = min(result[point], np.sqrt(across * across + down * down) + segments[i, 5])
    return result

"""The exact Euclidean distance transform, on strips of full width.

It is separable (Felzenszwalb and Huttenlocher): first the distance along each column, then the
lower envelope of parabolas along each row. Of the other strips, a strip needs only the nearest
target above and below it in each column.
"""

from __future__ import annotations

import numpy as np

from .jit import jit

FAR = 1 << 29


@jit
def column_ends(targets: np.ndarray, top: int) -> np.ndarray:
    """The global rows of each column's last and first target; -FAR and FAR where it has none."""
    ends = np.empty((2, targets.shape[1]), np.int32)
    last, first = ends[0], ends[1]
    last[:], first[:] = -FAR, FAR
    for row in range(targets.shape[0]):
        line, here = targets[row], np.int32(top + row)
        for column in range(line.size):
            last[column] = here if line[column] else last[column]
            first[column] = min(first[column], here if line[column] else np.int32(FAR))
    return ends


@jit
def _along_row(gaps: np.ndarray, dy: float, dx: float, work: np.ndarray, result: np.ndarray) -> None:
    """Distances in one row, from each column's gap in rows to its nearest target."""
    apexes, levels, heights = work[0], work[1], work[2]
    aspect = (dy / dx) ** 2
    count = 0
    for column in range(gaps.size):
        if gaps[column] >= FAR // 2:
            continue
        height = aspect * float(gaps[column]) ** 2
        level = height + float(column) ** 2
        # The envelope is the lower convex hull of (column, level), which needs no division.
        while count > 1:
            last, before = np.uint64(count - 1), np.uint64(count - 2)
            rise = (levels[last] - levels[before]) * (column - apexes[last])
            if rise < (level - levels[last]) * (apexes[last] - apexes[before]):
                break
            count -= 1
        slot = np.uint64(count)
        apexes[slot], levels[slot], heights[slot] = column, level, height
        count += 1
    if count == 0:
        result[:] = np.nan
        return
    start = 0
    for i in range(count):
        end = result.size
        if i + 1 < count:
            crossing = (levels[i + 1] - levels[i]) / (2 * (apexes[i + 1] - apexes[i]))
            end = int(min(max(crossing + 1, 0), result.size))
        apex, height = apexes[i], heights[i]
        for column in range(start, end):
            result[np.uint64(column)] = dx * np.sqrt((column - apex) ** 2 + height)
        start = max(start, end)


@jit
def distances(targets: np.ndarray, top: int, above: np.ndarray, below: np.ndarray, dy: float, dx: float) -> np.ndarray:
    """The distance from each cell of a strip to the nearest target; NaN if there is none."""
    height, width = targets.shape
    result = np.empty((height, width), np.float32)
    downward = result.view(np.int32)
    nearest = above.copy()
    for row in range(height):
        line, gaps, here = targets[row], downward[row], np.int32(top + row)
        for column in range(width):
            nearest[column] = here if line[column] else nearest[column]
            gaps[column] = here - nearest[column]
    nearest = below.copy()
    gaps, work = np.empty(width, np.int32), np.empty((3, width))
    for row in range(height - 1, -1, -1):
        line, down, here = targets[row], downward[row], np.int32(top + row)
        for column in range(width):
            nearest[column] = here if line[column] else nearest[column]
            gaps[column] = min(down[column], nearest[column] - here)
        _along_row(gaps, dy, dx, work, result[row])
    return result

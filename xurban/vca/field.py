"""The labelled parcels of one map, sorted by place and cut into strips."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..kernels.parcel_neighbours import ROWS, spread
from ..parcels.frame import Parcels

STRIP = 2**15  # parcels in a task
PRECISION = 2**16  # of a square metre, in the neighbours' sums
MOST_MOVES = 2 * 10**8  # parcels x classes


@dataclass(frozen=True, eq=False)
class Field:
    """Arrays are in the field's order, which like all that follows from it does not depend on the source's."""

    rows: np.ndarray  # each one's position in the landscape
    ids: np.ndarray  # its rank by place, which its random draws hang on
    points: np.ndarray  # lines of key, x, y and weight, as `kernels.parcel_neighbours` takes them
    area: np.ndarray  # whole square metres
    initial: np.ndarray
    classes: int
    radius: float
    stride: float

    @classmethod
    def of(cls, parcels: Parcels, initial: np.ndarray, classes: int, radius: float) -> Field:
        rows = np.flatnonzero(initial < classes)
        if not 0 < rows.size * classes <= MOST_MOVES:
            raise InputError(
                f"The first map has {rows.size:,} labelled parcels and {classes} classes. "
                f"Their product must be from 1 to {MOST_MOVES:,}."
            )
        x, y = (parcels.metres[rows] - parcels.metres[rows].min(0)).T
        ranked = np.lexsort((initial[rows], parcels.area[rows], x + 1j * y))
        stride = np.ceil(x.max() + 4 * radius)
        keys = y // (radius / ROWS) * stride + x
        ids = np.argsort(keys[ranked], kind="stable")
        order = ranked[ids]
        points = np.array([line[order] for line in (keys, x, y, parcels.area[rows] * PRECISION)])
        rows = rows[order]
        return cls(
            rows, ids.astype(np.int32), points, parcels.square_metres[rows], initial[rows], classes, radius, stride
        )

    @cached_property
    def strips(self) -> list[slice]:
        count = max(-(-self.rows.size // STRIP), min(self.rows.size // 2048, 4))
        edges = np.linspace(0, self.rows.size, count + 1).astype(int).tolist()
        return list(map(slice, edges, edges[1:]))

    def neighbours(self, strip: slice) -> np.ndarray:
        """For a strip's parcels on the first map: the decayed area of each class around them, their own included."""
        near = self._near(self.points[0], strip)
        sums = np.zeros((self.classes, strip.stop - strip.start))
        return self._spread(self.points[:, near].copy(), self.initial[near], strip, sums)

    def updated(self, sums: np.ndarray, strip: slice, changes: np.ndarray) -> np.ndarray:
        """After `changes`: lines of parcel, ascending, and of its classes before and after."""
        which, before, after = changes[:, self._near(self.points[0, changes[0]], strip)]
        if not which.size:
            return sums
        sources = self.points[:, which.repeat(2)].copy()
        sources[3, ::2] *= -1
        return self._spread(sources, np.column_stack([before, after]).ravel().astype(np.uint8), strip, sums.copy())

    def _near(self, keys: np.ndarray, strip: slice) -> slice:
        reach = (ROWS + 1) * self.stride
        return slice(*np.searchsorted(keys, self.points[0, [strip.start, strip.stop - 1]] + [-reach, reach]))

    def _spread(self, sources: np.ndarray, classes: np.ndarray, strip: slice, sums: np.ndarray) -> np.ndarray:
        spread(sources, classes, self.points[:3, strip].copy(), sums, float(self.radius), float(self.stride))
        return sums

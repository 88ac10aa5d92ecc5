"""Counting the land of parcels, in square metres."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.census import Census
from ..io.zones import OUTSIDE, Zoning


def regions_of(zoning: Zoning | None, areas: np.ndarray | None, count: int) -> np.ndarray:
    """Each parcel's code, as in `Census.zones`; OUTSIDE if it is in no zone."""
    zones = np.zeros(count, np.int64) if zoning is None else np.asarray(zoning.layer, np.int64)
    return zones if areas is None else np.where(zones == OUTSIDE, OUTSIDE, zones << 32 | areas)


def count_land(
    area: np.ndarray,
    size: int,
    initial: np.ndarray,
    closed: np.ndarray | None,
    zoning: Zoning | None,
    maps: Mapping[Any, tuple[np.ndarray, np.ndarray]],
    areas: np.ndarray | None = None,
) -> Census:
    """As `take_census`, of positions in the legend."""
    codes = regions_of(zoning, areas, area.size)
    inside = (codes != OUTSIDE) & (area > 0)
    found, regions = np.unique(codes[inside], return_inverse=True)

    def summed(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        bins = (regions * (size + 1) + rows[inside]) * (size + 1) + columns[inside]
        sums = np.bincount(bins, area[inside], found.size * (size + 1) ** 2).reshape(-1, size + 1, size + 1)
        return sums[:, :size, :size].astype(np.int64)

    classes = summed(initial, np.zeros(area.size, bool) if closed is None else closed)[..., :2]
    pairs = {span: summed(*own) for span, own in maps.items()}
    return Census((), None if zoning is None and areas is None else found, classes, pairs)

"""Counting the land of parcels, in square metres."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..blocks import Layer
from ..engine.census import ZONE_SHIFT, Census
from ..io import landscape
from ..io.legend import Legend, Recoding
from ..io.zones import OUTSIDE, Zoning


def classes_in(ds: xr.Dataset, year: int) -> np.ndarray:
    return positions_of(landscape.map_of(ds, year), ds["area"].to_numpy(), landscape.legend_of(ds), f"landuse {year}")


def positions_of(codes: Layer, area: np.ndarray, legend: Legend, name: str = "landuse") -> np.ndarray:
    """Each parcel's position in the legend; one past the last if it is unlabelled or has no area."""
    size = len(legend.codes)
    table = dict(zip((*legend.codes, legend.nodata), range(size + 1), strict=True))
    found = Recoding(name, table, size, np.dtype(np.uint8))(np.asarray(codes)[np.newaxis])
    return np.where(area > 0, found[0], np.uint8(size))


def regions_of(zoning: Zoning | None, areas: Layer | None, count: int) -> np.ndarray:
    """Each parcel's code, as in `Census.zones`; OUTSIDE if it is in no zone."""
    zones = np.zeros(count, np.int64) if zoning is None else np.asarray(zoning.layer, np.int64)
    return zones if areas is None else np.where(zones == OUTSIDE, OUTSIDE, zones << ZONE_SHIFT | np.asarray(areas))


def land_by_pair(area: np.ndarray, regions: np.ndarray, rows: np.ndarray, columns: np.ndarray, size: int) -> np.ndarray:
    """By (region, row, column), where regions count from zero, and rows and columns run up to `size`."""
    bins = (regions * (size + 1) + rows) * (size + 1) + columns
    sums = np.bincount(bins, area, (regions.max(initial=0) + 1) * (size + 1) ** 2)
    return sums.reshape(-1, size + 1, size + 1).astype(np.int64)


def take_parcel_census(
    area: np.ndarray,
    legend: Legend,
    initial: Layer,
    closed: Layer | None,
    zoning: Zoning | None,
    maps: Mapping[Any, tuple[Layer, Layer]],
    areas: Layer | None = None,
) -> Census:
    """As `take_census`."""
    codes, size = regions_of(zoning, areas, area.size), len(legend.codes)
    inside = (codes != OUTSIDE) & (area > 0)
    found, regions = np.unique(codes[inside], return_inverse=True)

    def classes(layer: Layer) -> np.ndarray:
        return positions_of(layer, area, legend)[inside]

    def summed(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return land_by_pair(area[inside], regions, rows, columns, size)[:, :size]

    held = summed(classes(initial), 0 * regions if closed is None else np.asarray(closed)[inside])[..., :2]
    pairs = {span: summed(*map(classes, own))[..., :size] for span, own in maps.items()}
    return Census((), None if zoning is None and areas is None else found, held, pairs)

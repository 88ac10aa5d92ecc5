"""Cutting large parcels into smaller ones."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import shapely
import xarray as xr
from dask.system import CPU_COUNT

from ..drivers import features
from ..errors import InputError, listed, number, whole
from ..io import vectors
from ..io.geometry import CHUNK, PARCEL, metres_a_unit, parcel_coords
from ..kernels.polygons import equal_cuts
from .frame import Parcels
from .polygons import only_areas, ragged, require_few

MOST_PASSES = 40
BATCH = 4096  # parcels


def subdivide(
    ds: xr.Dataset,
    max_area: float | None = None,
    *,
    deviations: float | None = None,
    parts: int | None = None,
    passes: int | None = None,
    roads: Any = None,
    counts: Iterable[str] = (),
) -> xr.Dataset:
    """Cut parcels. The pieces take their parcel's place in the order, with its classes, drivers, `id` and `parent`.

    Parameters
    ----------
    max_area
        Square metres. Each pass cuts every larger parcel across the middle of the long side of its smallest
        rectangle (Yao et al. 2017).
    deviations
        In place of `max_area`: the limit is the mean area and this many standard deviations.
    parts
        In place of both: every parcel is cut into this many of equal area.
    passes
        The most; by default as many as it takes.
    roads
        Lines. Cuts are then square to the nearest one, so that the pieces keep their frontage.
    counts
        Drivers such as population, which are shared out by area. All others are copied, so add those that
        depend on place afterwards.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("parcels", count=100)
    >>> ds.urban.subdivide(parts=3).sizes["parcel"]
    300
    """
    parcels = Parcels.of(ds)
    if sum(given is not None for given in (max_area, deviations, parts)) != 1:
        raise InputError("subdivide takes one of max_area=, deviations= and parts=.")
    counts = listed(counts)
    if strangers := set(counts) - (set(ds.data_vars) - {"landuse"}):
        raise InputError(f"counts names {strangers.pop()!r}, which is no driver.")
    lines = None if roads is None else _road_pieces(roads, parcels)
    if parts is not None:
        shapes, owners = _equal_parts(parcels.shapes, whole("parts", parts, 1, 1000), lines)
    else:
        if max_area is None:
            max_area = parcels.area.mean() + number("deviations", deviations, 0) * parcels.area.std()
        limit = number("max_area", max_area, 1)
        passes = MOST_PASSES if passes is None else whole("passes", passes, 1, MOST_PASSES)
        require_few(np.minimum(np.ceil(parcels.area / limit), 2.0**passes).sum())
        shapes, owners = _bisected(parcels.shapes, limit / metres_a_unit(parcels.crs) ** 2, passes, lines)
    coords = parcel_coords(shapes, parcels.crs)
    coords["area"].attrs |= ds["area"].attrs
    pieces = ds.drop_vars(coords.coords).compute().isel({PARCEL: owners}).assign_coords(coords.coords)
    share = xr.Variable(PARCEL, coords["area"].to_numpy() / np.where(parcels.area > 0, parcels.area, np.inf)[owners])
    for name in counts:
        pieces[name] = pieces[name].copy(data=(pieces[name].variable * share.where(share > 0, 1)).data)
    return pieces.assign(
        {name: own.variable.chunk({PARCEL: CHUNK}) for name, own in pieces.items() if PARCEL in own.dims}
    )


def _bisected(shapes: np.ndarray, limit: float, passes: int, roads: Any) -> tuple[np.ndarray, np.ndarray]:
    owners = np.arange(shapes.size)
    for _ in range(passes):
        large = shapely.area(shapes) > limit * (1 + 1e-9)
        if not large.any():
            break
        halves = _cut(shapes[large], roads, None).ravel()
        # A half of a bent parcel may fall apart.
        pieces, half = shapely.get_parts(halves, return_index=True)
        real = ~shapely.is_empty(pieces)
        places = np.append(np.flatnonzero(~large), np.flatnonzero(large)[half[real] // 2])
        order = np.argsort(places, kind="stable")
        shapes, owners = np.append(shapes[~large], pieces[real])[order], owners[places[order]]
        require_few(shapes.size)
    return shapes, owners


def _equal_parts(shapes: np.ndarray, parts: int, roads: Any) -> tuple[np.ndarray, np.ndarray]:
    require_few(shapes.size * parts)
    real = ~shapely.is_empty(shapes) & (parts > 1)
    owners = np.repeat(np.arange(shapes.size), np.where(real, parts, 1))
    pieces = shapes[owners]
    if real.any():
        pieces[real[owners]] = _cut(shapes[real], roads, parts).ravel()
    return pieces, owners


def _cut(shapes: np.ndarray, roads: Any, parts: int | None) -> np.ndarray:
    """By (shape, strip): `parts` of equal area, or else the two halves of its length."""
    with ThreadPoolExecutor(CPU_COUNT) as pool:  # GEOS releases the GIL
        batches = np.array_split(shapes, shapes.size // BATCH + 1)
        return np.concatenate(list(pool.map(partial(_cut_batch, roads=roads, parts=parts), batches)))


def _cut_batch(shapes: np.ndarray, roads: Any, parts: int | None) -> np.ndarray:
    along = _long_sides(shapes) if roads is None else _nearest_directions(shapes, roads)
    along *= np.where(along.real + 1e-9 * along.imag < 0, -1, 1) / np.abs(along)
    xy, rings, firsts = ragged(shapes)
    starts = rings[firsts[:-1]]
    points, sizes = xy @ [1, 1j], np.diff(rings[firsts])
    origins = points[starts]
    turned = (points - origins.repeat(sizes)) / along.repeat(sizes)
    low, high = np.minimum.reduceat(turned.real, starts), np.maximum.reduceat(turned.real, starts)
    local = np.column_stack([turned.real, turned.imag])
    cuts = (low + high) / 2 if parts is None else equal_cuts(local, rings, firsts, parts)
    reach = 2 * np.maximum.reduceat(np.abs(turned), starts)
    edges, side = np.column_stack([-reach, cuts, reach]), 1j * reach[:, np.newaxis]
    corners = np.stack([edges[:, :-1] - side, edges[:, 1:] - side, edges[:, 1:] + side, edges[:, :-1] + side], -1)
    corners = corners * along[:, np.newaxis, np.newaxis] + origins[:, np.newaxis, np.newaxis]
    strips = shapely.polygons(np.stack([corners.real, corners.imag], -1))
    return only_areas(shapely.intersection(shapes[:, np.newaxis], strips))


def _long_sides(shapes: np.ndarray) -> np.ndarray:
    """Of the smallest rectangles, as complex numbers."""
    boxes = shapely.oriented_envelope(shapes)
    starts = np.cumsum(sizes := shapely.get_num_coordinates(boxes)) - sizes
    corners = np.append(shapely.get_coordinates(boxes) @ [1, 1j], 0)
    one, other = corners[starts + 1] - corners[starts], corners[starts + 2] - corners[starts + 1]
    return np.where((np.abs(one) >= np.abs(other)) | (sizes < 3), one, other)


def _road_pieces(roads: Any, parcels: Parcels) -> shapely.STRtree:
    lines = features.single_lines("roads", vectors.read_features("roads", roads, parcels.grid).geometry)
    pieces = features.pieces_of(lines)
    return shapely.STRtree(shapely.linestrings(np.stack(pieces[:2], 1)[pieces.lengths > 0]))


def _nearest_directions(shapes: np.ndarray, roads: shapely.STRtree) -> np.ndarray:
    ends = shapely.get_coordinates(roads.geometries[roads.nearest(shapely.centroid(shapes))]) @ [1, 1j]
    return ends[1::2] - ends[::2]

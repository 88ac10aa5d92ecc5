"""Accessibility as a driver, for any model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from .. import drivers
from ..drivers import adding
from ..drivers.travel import paired
from ..errors import InputError, number
from ..io import dates, landscape, tables
from ..io.geometry import metres_a_unit
from ..parcels import drivers as parcel_drivers
from ..parcels.frame import Parcels, frame_of, zoning_of
from . import formulas
from .times import polygons_of, times_by_year
from .transport import by_type


def add_accessibility(
    ds: xr.Dataset,
    name: str,
    times: Any = None,
    *,
    to: Any = None,
    roads: Any = None,
    interchanges: Any = None,
    beta: float = 0.05,
    decay: float = 1000,
    rings: Any = formulas.RINGS,
    local_share: float = 0.6,
    as_of: int | None = None,
) -> xr.Dataset:
    """Add A-VCA's accessibility to a raster or to parcels: zonal, local, or their Cobb-Douglas product.

    Parameters
    ----------
    times
        What `xurban.travel_times` returns, or a mapping of those by year. Outside its zones the driver is missing.
    to
        What is to be reached: amounts by zone, such as jobs, as a Series or mapping; or classes, whose square
        kilometres give a layer for each map, held at a run's start. By default, the zones' own area.
    roads, interchanges
        As for `add_transport`.
    beta
        How fast a destination loses worth, per minute.
    decay, rings
        In metres: the distance from a road that halves local accessibility, and the radii round interchanges.
    local_share
        The exponent of the local part; the zonal one has the rest.
    as_of
        The year that undated sources show.
    """
    beta, decay = number("beta", beta, 1e-9), number("decay", decay, 1e-9)
    rings, typed, share = (
        formulas.checked_rings(rings),
        by_type(roads, interchanges),
        number("local_share", local_share, 0, 1),
    )
    if times is None and (not typed or to is not None):
        raise InputError("add_accessibility needs times, or else roads= without to=.")
    bare, frame = ds[["landuse"]], frame_of(ds)
    parts: dict[Any, Any] = {None: None} if times is None else times_by_year(times)
    first = next(iter(parts.values()))
    attrs: dict[str, Any] = {adding.MEASURE: "accessibility"}
    if times is not None:
        zoning = zoning_of(ds, frame, (polygons := polygons_of(first), "zone"))
        assert zoning is not None
        zone = da.asarray(zoning.layer)
    amounts: Any = None
    if isinstance(to, Mapping | pd.Series):
        amounts = _by_zone(to, first)
    elif to is not None:
        codes, attrs = landscape.legend_of(ds).find("to", to), attrs | {dates.FROM_LANDUSE: 1}
        area = frame.area if isinstance(frame, Parcels) else frame.grid.cell_area()
        amounts = {
            year: _summed(zone, da.isin(da.asarray(landscape.map_of(ds, year)), codes) * area / 1e6, len(first))
            for year in landscape.years_of(ds)
        }
    elif times is not None:
        amounts = polygons.area.to_numpy() * metres_a_unit(polygons.crs) ** 2 / 1e6

    def make(sources: tuple[Any, ...]) -> da.Array:
        minutes, held, *lines = sources
        factors = []
        if lines:
            add = parcel_drivers.add_distance if isinstance(frame, Parcels) else drivers.add_distance
            metres = {kind: add(bare, name, own)[name].data for kind, own in zip(typed, lines, strict=True)}
            count = len(formulas.road_types(metres))
            factors.append(formulas.local(*formulas.nearest_road(metres, rings), [1] * count, [decay] * count))
        if minutes is not None:
            held = da.asarray(held).rechunk(-1)
            reached = held.map_blocks(_reached, minutes.to_numpy(), beta, dtype=float)
            axes = "yx"[: zone.ndim]
            factors.append(da.blockwise(_looked_up, axes, zone, axes, reached, "z", concatenate=True, dtype=float))
        return (factors[0] ** share * factors[1] ** (1 - share) if factors[1:] else factors[0]).astype(np.float32)

    if isinstance(amounts, dict) and any(max(own) > max(amounts) for own in (parts, *typed.values()) if _dated(own)):
        raise InputError(
            f"{name!r} would be made from land use, so a run would hold it at its start and ignore the later roads "
            "and times. Give to= as amounts by zone, or leave it out."
        )
    return adding.add(ds, name, paired(name, parts.get(None, parts), amounts, *typed.values()), make, as_of, **attrs)


def _dated(given: Any) -> bool:
    return isinstance(given, Mapping) and None not in given


def _by_zone(given: Any, times: xr.DataArray) -> np.ndarray:
    amounts = {tables.key_of(str(zone)): value for zone, value in given.items()}
    zones = times["origin"].to_numpy().tolist()
    return np.array([number(f"to= for the zone {zone!r}", amounts.get(tables.key_of(zone)), 0) for zone in zones])


def _summed(zone: da.Array, amounts: da.Array, count: int) -> da.Array:
    # Whole square metres, whose sum does not depend on the chunks.
    parts = zip(zone.rechunk(amounts.chunks).blocks.ravel(), amounts.blocks.ravel(), strict=True)
    sums = [
        da.map_blocks(_sum, *(own.reshape(-1) for own in part), count, chunks=(count,), dtype=float) for part in parts
    ]
    return da.stack(sums).sum(0) / 1e6


def _sum(zone: np.ndarray, amounts: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(zone[zone >= 0], np.rint(amounts[zone >= 0] * 1e6), count)


def _reached(amounts: np.ndarray, minutes: np.ndarray, beta: float) -> np.ndarray:
    return formulas.zonal(minutes, amounts[:, np.newaxis], beta)[:, 0]


def _looked_up(zone: np.ndarray, reached: np.ndarray) -> np.ndarray:
    return np.append(reached, np.nan)[np.maximum(zone, -1)]

"""The roads and travel times that a landscape of parcels holds for A-VCA."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import shapely
import xarray as xr

from ..errors import InputError, whole
from ..io import dates, vectors
from ..io.geometry import PARCEL
from ..io.landscape import ZONE_PAIRS
from ..parcels.drivers import add_distance
from ..parcels.frame import Parcels
from .formulas import INTERCHANGE
from .times import polygons_of, times_by_year

TIMES, ZONE, ROAD_TYPE = "travel_time", "travel_zone", "road_type"
MOST_OUTSIDE = 0.1  # of the parcels, which then count to the nearest zone


def add_transport(
    ds: xr.Dataset, times: Any = None, *, roads: Any = None, interchanges: Any = None, as_of: int | None = None
) -> xr.Dataset:
    """Add what the model "avca" computes accessibility from. Each part may be a mapping by year, or be left out.

    Parameters
    ----------
    times
        What `xurban.travel_times` returns. It becomes `travel_time`, and each parcel gets its `travel_zone`.
    roads
        Lines by type, as in `{"main": "main.gpkg", "highway": "highways.gpkg"}`; lines alone are "main". They
        become the drivers `to_main` and so on.
    interchanges
        The points where highways are entered. They become `to_interchange`.
    as_of
        The year that undated parts show.

    Examples
    --------
    >>> list(xurban.tutorial.open_dataset("parcels", count=100)["travel_time"].dims)
    ['origin', 'destination']
    """
    parcels = Parcels.of(ds)
    if times is None and roads is None and interchanges is None:
        raise InputError("add_transport needs times, roads= or interchanges=.")
    for kind, source in by_type(roads, interchanges).items():
        ds = add_distance(ds, f"to_{kind}", source, as_of=None if isinstance(source, Mapping) else as_of)
        ds[f"to_{kind}"].attrs[ROAD_TYPE] = kind
    if times is None:
        return ds
    if TIMES in ds:
        raise InputError(f"The landscape already has {TIMES!r}. Drop it first, or give a scenario the other times.")
    parts = times_by_year(times)
    first = next(iter(parts.values()))
    zones = vectors.read_features("The zones of the travel times", polygons_of(first), parcels.grid)
    found = parcels.within("zones", shapes := np.asarray(zones.geometry))
    outside = (found < 0) & (parcels.area > 0)
    if outside.mean() > MOST_OUTSIDE:
        raise InputError(f"{outside.sum():,} of {outside.size:,} parcels lie outside all zones of the travel times.")
    found[outside] = shapely.STRtree(shapes).nearest(parcels.shapes[outside])
    ds = ds.drop_vars([*ZONE_PAIRS, ZONE], errors="ignore")
    labels = first["origin"].to_numpy()
    ds = ds.assign_coords({ZONE: (PARCEL, labels[np.maximum(found, 0)]), **dict.fromkeys(ZONE_PAIRS, labels)})
    ds = with_times(ds, parts)
    ds[TIMES].attrs |= {dates.AS_OF: whole("as_of", as_of)} if as_of is not None and None in parts else {}
    return ds


def by_type(roads: Any, interchanges: Any) -> dict[str, Any]:
    if isinstance(roads, Mapping) and all(
        isinstance(own, Mapping) and not isinstance(key, str) for key, own in roads.items()
    ):
        kinds = dict.fromkeys(kind for own in roads.values() for kind in own)  # by year, then by type
        roads = {kind: {year: own[kind] for year, own in roads.items() if kind in own} for kind in kinds}
    typed = isinstance(roads, Mapping) and all(isinstance(key, str) for key in roads)
    named = {kind.strip().casefold(): own for kind, own in roads.items()} if typed else {"main": roads}
    return {kind: own for kind, own in (named | {INTERCHANGE: interchanges}).items() if own is not None}


def with_times(ds: xr.Dataset, parts: Mapping[int | None, xr.DataArray]) -> xr.Dataset:
    """In place of any that it has, between the same zones."""
    first, zones = next(iter(parts.values())), {end: ds[end].to_numpy() for end in ZONE_PAIRS}
    if set(first["origin"].values) != set(zones["origin"]):
        raise InputError("The new travel times must be between the zones of the landscape's own.")
    minutes = np.array([own.sel(zones).to_numpy() for own in parts.values()], np.float32)
    ds, attrs = ds.drop_vars([TIMES, f"{TIMES}_year"], errors="ignore"), {"units": "min"}
    attrs |= {"filled": max(own.attrs.get("filled", 0) for own in parts.values())}
    if None in parts:
        return ds.assign({TIMES: (ZONE_PAIRS, minutes[0], attrs)})
    return ds.assign({TIMES: ((f"{TIMES}_year", *ZONE_PAIRS), minutes, attrs)}).assign_coords(
        {f"{TIMES}_year": list(parts)}
    )


def zone_numbers(ds: xr.Dataset) -> np.ndarray:
    """Each parcel's row and column of the travel times."""
    origins, destinations = (ds.indexes[end] for end in ZONE_PAIRS)
    if not origins.equals(destinations):
        raise InputError("The origins and destinations of the travel times must be the same zones in the same order.")
    found = origins.get_indexer(ds[ZONE].to_numpy())
    if (found < 0).any():
        raise InputError(f"The travel times lack the zone {ds[ZONE].to_numpy()[found < 0][0]!r}, which has parcels.")
    return found


def road_layers(ds: xr.Dataset) -> dict[str, str]:
    """The names of the distances, by road type."""
    return dict(
        sorted((own.attrs[ROAD_TYPE], str(name)) for name, own in ds.variables.items() if ROAD_TYPE in own.attrs)
    )


def transport_of(ds: xr.Dataset) -> list[str]:
    """The names of all that `add_transport` added."""
    return [*road_layers(ds).values(), *[TIMES] * (TIMES in ds)]

"""The minutes between zones, from a table or a network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from ..drivers import features
from ..drivers.travel import METRES_A_MINUTE, speeds_of
from ..errors import InputError, number, one_of
from ..io import dates, vectors
from ..io.geometry import metres_a_unit, parcel_coords
from ..io.landscape import ZONE_PAIRS
from ..io.zones import as_polygons, zone_polygons
from ..parcels.frame import Parcels
from ..parcels.polygons import read_polygons, repaired, true_to_scale
from .matrix import read_matrix
from .network import Roads, minutes_between

MOST_ZONES = 10_000
OUTLIER = 20  # times the median: a mark for out of reach, such as 9999
WAYS = {"1": 1, "yes": 1, "true": 1, "ft": 1, "-1": -1, "reverse": -1, "tf": -1}
WAYS |= dict.fromkeys(["0", "no", "false", "b", "both", "", "reversible", "alternating"], 0)


def travel_times(
    zones: Any,
    table: Any = None,
    *,
    units: str | None = None,
    column: str | None = None,
    missing: str | float = "refuse",
    roads: Any = None,
    speed: float | str | Mapping[str, Mapping[Any, float]] = 40,
    oneway: str | None = None,
    junctions: str = "touching",
    off_road: float = 5,
    transit: Any = None,
    transit_speed: float = 35,
) -> xr.DataArray:
    """Minutes by (origin, destination), from a `table` or over `roads`. The zones' polygons are a coordinate.

    Parameters
    ----------
    zones
        `(polygons, column)`.
    table
        A CSV or xlsx file or a DataFrame: long, with an origin, a destination and a time in each row; or square,
        with origins down the first column. An empty cell, or a zero between two zones, is missing.
    units, column
        "minutes", "hours" or "seconds", unless the table says so; and the times' column, if several could be.
    missing
        "refuse"; "estimate", for the time of the way back, or else a straight line in distance that is fitted to
        the known pairs; or minutes, where `float("inf")` means out of reach. `attrs["filled"]` counts them.
    roads
        Lines. Trips run between the zones' centroids; within a zone they take half as long as to the nearest other.
    speed, off_road
        In km/h, as for `add_travel_time`.
    oneway
        A column of the roads: 1 or "yes" runs only as drawn, and -1 only against that.
    junctions
        "touching" joins roads wherever they cross or come within 2 m; "vertices" only at shared vertices.
    transit, transit_speed
        Lines whose vertices are stations, and their speed with stops and waiting.

    Examples
    --------
    >>> import geopandas, pandas, shapely
    >>> zones = geopandas.GeoDataFrame({"zone": ["a", "b"]}, geometry=shapely.box([0, 9], 0, [9, 18], 9), crs=26986)
    >>> table = pandas.DataFrame({"from": list("aab"), "to": list("abb"), "hours": [0.1, 0.5, 0.1]})
    >>> xurban.travel_times(zones, table, missing="estimate").values.tolist()
    [[6.0, 30.0], [30.0, 6.0]]
    """
    if (table is None) == (roads is None) or (table is not None and transit is not None):
        raise InputError("travel_times takes either a table, or roads= with any transit=.")
    labels, places = _zones(zones)
    if table is None:
        walking = 1 / (number("off_road", off_road, 0.01) * METRES_A_MINUTE)
        touching = one_of("junctions", junctions, ["touching", "vertices"]) == "touching"
        lines = None if transit is None else _roads("transit", transit, places, transit_speed, None)
        network = _roads("roads", roads, places, speed, oneway)
        minutes, filled = minutes_between(places.metres, network, walking, touching, lines), 0
        np.fill_diagonal(minutes, _within_zones(minutes))
    else:
        minutes = read_matrix(table, labels, units, column)
        filled = int(np.isnan(minutes).sum())
        minutes = _filled(minutes, missing, labels, places) if filled else minutes
    coords = dict.fromkeys(ZONE_PAIRS, np.array(list(map(str, labels)), object))
    geometry = xr.Variable("origin", places.shapes, {"crs": places.crs.to_wkt()})
    attrs = {"units": "min", "filled": filled}
    return xr.DataArray(minutes, coords | {"geometry": geometry}, ZONE_PAIRS, "travel_time", attrs)


def times_by_year(given: Any) -> dict[int | None, xr.DataArray]:
    """Checked, and with the zones in one order. Undated times have the year None."""
    parts: dict[Any, Any] = {None: given} if (dated := dates.by_year("times", given)) is None else dated
    first = next(iter(parts.values()))
    for year, own in parts.items():
        if not isinstance(own, xr.DataArray) or set(own.dims) != set(ZONE_PAIRS):
            raise InputError("times must be what xurban.travel_times returns, or a mapping of those by year.")
        if any(set(own[end].values) != set(first["origin"].values) for end in ZONE_PAIRS):
            raise InputError("All travel times must be between the same zones.")
        if not (own >= 0).all():
            raise InputError("The travel times have missing or negative values. Use infinity for out of reach.")
        parts[year] = own.sel(dict.fromkeys(ZONE_PAIRS, first["origin"].values)).transpose(*ZONE_PAIRS)
    return parts


def polygons_of(times: xr.DataArray) -> Any:
    """The zones as a GeoDataFrame, whose column `zone` has their positions."""
    import geopandas as gpd

    if "geometry" not in times.coords:
        raise InputError("The travel times have lost their coordinate 'geometry'. Make them with xurban.travel_times.")
    shapes = times["geometry"]
    return gpd.GeoDataFrame({"zone": np.arange(shapes.size)}, geometry=shapes.to_numpy(), crs=shapes.attrs["crs"])


def _zones(given: Any) -> tuple[list[Any], Parcels]:
    if (polygons := as_polygons(given)) is None:
        raise InputError("zones must be polygons and the column that names them, as in ('zones.gpkg', 'id').")
    found = true_to_scale("zones", read_polygons("zones", polygons[0], None, None))
    found = found.set_geometry(repaired(found.geometry)[0], crs=found.crs)
    found = found[~found.is_empty]
    codes, labels, _ = zone_polygons(found, polygons[1])
    if not 1 < len(labels) <= MOST_ZONES:
        raise InputError(f"There are {len(labels):,} zones, and travel times need from 2 to {MOST_ZONES:,}.")
    shapes = np.asarray(found.geometry)
    joined = [shapely.union_all(shapes[rows]) for _, rows in sorted(pd.Series(codes).groupby(codes).indices.items())]
    return labels, Parcels.of(parcel_coords(np.array(joined, object), found.crs))


def _roads(name: str, source: Any, places: Parcels, speed: Any, oneway: str | None) -> Roads:
    network = vectors.read_features(name, source, places.grid)
    vectors.require_overlap(name, network, places.grid)
    starts, ends, owners = features.pieces_of(features.single_lines(name, network.geometry))
    ways = pd.Series(0, network.index)
    if oneway is not None:
        given = vectors.column_of(name, network, oneway).astype("string").fillna("")
        ways = given.str.strip().str.casefold().str.removesuffix(".0").map(WAYS)
        if ways.hasnans:
            raise InputError(f"{oneway!r} must hold 1, -1 or 0, or yes and no; not {given[ways.isna()].iloc[0]!r}.")
    pace, scale = 1 / (speeds_of(name, network, speed) * METRES_A_MINUTE), metres_a_unit(places.crs)
    return Roads(features.Segments(starts * scale, ends * scale, owners), pace[owners], ways.to_numpy(int)[owners])


def _within_zones(minutes: np.ndarray) -> np.ndarray:
    """Half the time to the nearest other zone, or none if all are out of reach."""
    return np.nan_to_num(np.where(np.eye(len(minutes), dtype=bool), np.inf, minutes).min(1) / 2, posinf=0)


def _filled(minutes: np.ndarray, missing: Any, labels: list[Any], places: Parcels) -> np.ndarray:
    unknown = np.isnan(minutes)
    if not isinstance(missing, str):
        filled = np.where(unknown, missing if missing == np.inf else number("missing", missing, 1e-9), minutes)
        np.fill_diagonal(filled, np.where(unknown.diagonal(), _within_zones(filled), filled.diagonal()))
        return filled
    if one_of("missing", missing, ["refuse", "estimate"]) == "refuse":
        origin, destination = np.argwhere(unknown)[0]
        raise InputError(
            f"{unknown.sum():,} of the {unknown.size:,} pairs of zones have no travel time ({np.trace(unknown):,} of "
            f"them within a zone), such as {labels[origin]!r} to {labels[destination]!r}. Complete the table, or pass "
            'missing="estimate", or missing=float("inf") if they are out of reach.'
        )
    points = places.metres @ [1, 1j]
    metres = np.abs(points[:, np.newaxis] - points)
    # The mean distance between two points of a disc.
    np.fill_diagonal(metres, 128 / (45 * np.pi) * np.sqrt(places.area / np.pi))
    known = np.isfinite(minutes) & (minutes > 0)
    if not known.any():
        raise InputError("The table has no travel time to estimate the others from.")
    known &= minutes < OUTLIER * np.median(minutes[known])
    line = np.column_stack([np.ones(known.sum()), metres[known]])
    from scipy.optimize import nnls  # slow to import

    start, pace = nnls(line, minutes[known])[0]
    return np.where(unknown, np.where(np.isnan(minutes.T), start + pace * metres, minutes.T), minutes)

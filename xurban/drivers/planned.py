"""Adding planned roads and stations to a driver, from the year in which they open."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks import Graph, Layer, Window
from ..errors import InputError, one_of
from ..io import dates, landscape, vectors
from ..io.layers import Frame
from . import adding
from .adding import MEASURE
from .density import add_density
from .distance import add_distance

METRES = {"m": 1, "km": 1000}
SAMPLE = 256  # the side of the window in which a distance's units are checked
NODATA_MARKS = ("nodata", "_FillValue", "missing_value")


def add_planned(
    ds: xr.Dataset,
    name: str,
    features: Mapping[int, Any],
    *,
    measure: str | None = None,
    units: str | None = None,
    bandwidth: float | None = None,
    weight: str | None = None,
    where: vectors.Where = None,
    layer: str | None = None,
    crs: Any = None,
) -> xr.Dataset:
    """Add planned features to a distance or a density, which becomes a dated driver of the same name.

    It is unchanged before the first opening year, so a fitted model needs no refit.

    Parameters
    ----------
    features
        By opening year, those that open in it, as for `add_distance`. They stay open.
    measure
        What a driver from your own file holds: "distance", in a straight line, or "density", as
        `add_density` makes it. This and the next three default to the driver's attributes of the
        same names, which `add_distance` and `add_density` set.
    units
        Of a distance: "m" or "km".
    bandwidth, weight
        Of a density, as for `add_density`.
    where, layer, crs
        Pick and place the planned features, as for `add_distance`.

    Examples
    --------
    >>> import shapely
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> road = shapely.LineString([(480_000, 3_395_000), (490_000, 3_395_000)])
    >>> ds.urban.add_planned("to_roads", {2028: road})["to_roads_year"].values.tolist()
    [2000, 2028]
    """
    landscape.driver_years(ds, name)  # refuses unknown names
    stated = {MEASURE: measure, "units": units, "bandwidth": bandwidth, "weight": weight}
    attrs = _described(ds, name, {key: value for key, value in stated.items() if value is not None})
    planned = _planned(ds[["landuse"]], name, by_opening(ds, name, features), attrs, where=where, layer=layer, crs=crs)
    return with_planned(ds, name, planned, partial(_extended, Frame.of(ds), name, attrs=attrs), attrs)


def by_opening(ds: xr.Dataset, name: str, features: Any) -> dict[int, Any]:
    opening = dates.by_year(f"the features planned for {name!r}", features) if isinstance(features, Mapping) else None
    if not opening or any(adding.names_classes(own, landscape.legend_of(ds)) for own in opening.values()):
        raise InputError(f"What is planned for {name!r} must be features by opening year: {{2028: 'ring_road.gpkg'}}.")
    return opening


def with_planned(
    ds: xr.Dataset, name: str, planned: Mapping[int, Layer], extend: Callable[..., Layer], attrs: Mapping[str, Any]
) -> xr.Dataset:
    """Each year's layer is `extend(that which held then, those of the features that have opened)`."""
    existing = {year: landscape.driver_layer(ds, name, year) for year in landscape.driver_years(ds, name) or ()}
    # An undated layer holds for every year, so it dates from before the first map and the first opening.
    existing = existing or {min(landscape.years_of(ds)[0], min(planned) - 1): landscape.driver_layer(ds, name, None)}
    layers = {}
    for year in {*existing, *(own for own in planned if own > min(existing))}:
        base = existing[max(own for own in existing if own <= year)]
        layers[year] = extend(base, [layer for own, layer in planned.items() if own <= year])
    return landscape.with_driver(ds.drop_vars(name), name, layers, attrs)


def _described(ds: xr.Dataset, name: str, stated: dict[str, Any]) -> dict[str, Any]:
    """The driver's attributes with what the user says of it, if features can be added to it."""
    attrs = {key: value for key, value in ds[name].attrs.items() if key not in NODATA_MARKS}
    if landscape.from_landuse(ds, name):
        raise InputError(
            f"The driver {name!r} is made from land use, so a run holds it at its start and would ignore what is "
            "planned. Add the features to a driver that is made from features."
        )
    if attrs.get(dates.CATEGORICAL) or attrs.get(MEASURE, "distance") not in ("distance", "density"):
        raise InputError(
            f"The driver {name!r} holds {attrs.get(MEASURE, 'categories')}, to which features cannot be added. Make "
            "it anew with the whole network of each year, as in add_travel_time(..., roads={2020: now, 2030: then})."
        )
    for key in (MEASURE, "bandwidth"):
        if key in attrs and stated.get(key, attrs[key]) != attrs[key]:
            raise InputError(f"{key}={stated[key]!r}, but {name!r} was made with {attrs[key]!r}. Leave {key} out.")
    attrs |= stated
    if MEASURE not in attrs:
        raise InputError(
            f"Features can be added to a distance or a density, and the driver {name!r} does not say that it is one. "
            f"If it is, pass measure= to add_planned, or set ds[{name!r}].attrs.update(measure='distance', units='m')."
        )
    is_distance = one_of(MEASURE, attrs[MEASURE], ["distance", "density"]) == "distance"
    if wrong := stated.keys() & ({"bandwidth", "weight"} if is_distance else {"units"}):
        raise InputError(f"{min(wrong)}= does not apply to {name!r}, which is a {attrs[MEASURE]}. Leave it out.")
    if is_distance:
        one_of(f"units of the distance {name!r}:", attrs.setdefault("units", "m"), METRES)
    elif "bandwidth" not in attrs:
        raise InputError(f"The density {name!r} does not say its bandwidth. Pass bandwidth=, in metres.")
    if sharing := [own for own in ds.data_vars if own != name and f"{name}_year" in ds[own].dims]:
        raise InputError(f"{sharing} share the dimension {name}_year, which gains years. Rename theirs, or drop them.")
    return attrs


def _planned(
    bare: xr.Dataset, name: str, opening: Mapping[int, Any], attrs: Mapping[str, Any], **reading: Any
) -> dict[int, Layer]:
    """The driver of each year's new features alone."""
    if attrs[MEASURE] == "distance":
        made = add_distance(bare, name, opening, **reading)
    else:
        made = add_density(bare, name, opening, bandwidth=attrs["bandwidth"], weight=attrs.get("weight"), **reading)
        if (kind := made[name].attrs["of"]) != attrs.get("of", kind):
            raise InputError(f"{name!r} is a density of {attrs['of']}, but {kind} are planned. Pass {attrs['of']}.")
    return {year: landscape.driver_layer(made, name, year) for year in opening}


def _extended(frame: Frame, name: str, base: Layer, added: list[Layer], attrs: Mapping[str, Any]) -> da.Array:
    dtype = np.result_type(base.dtype, np.float32)
    combine: Callable[..., np.ndarray] = np.add
    if attrs[MEASURE] == "distance":
        # add_distance leaves NaN where there is no target; in other layers it is an unknown distance.
        combine = np.fmin if attrs.get("empty") == "no target" else np.minimum
    graph = Graph(frame.blocks, base, added, combine.__name__, attrs.get("units"))
    divisor: Any = 1
    if added and attrs[MEASURE] == "distance":
        (height, width), cell = frame.grid.shape, frame.grid.cell_metres()
        middle = Window((height - SAMPLE) // 2, (width - SAMPLE) // 2, SAMPLE, SAMPLE).overlap(frame.grid.window)
        assert middle is not None
        divisor = graph.add("units", (), _checked_metres, graph.window(base, middle), cell, name, attrs["units"])
    parts = [graph.read(f"layer{i}", own) for i, own in enumerate([base, *added])]
    return graph.array("planned", graph.parts(_combined, graph.each, combine, divisor, dtype, *parts), dtype)


def _combined(_: object, combine: np.ufunc, divisor: int, dtype: np.dtype, *layers: np.ndarray) -> np.ndarray:
    result = layers[0].astype(dtype)
    for added in layers[1:]:
        combine(result, added if divisor == 1 else added / divisor, out=result)
    return result


def _checked_metres(sample: np.ndarray, cell: tuple[float, float], name: str, units: str) -> int:
    """The metres in a unit. A distance rises by a metre a metre, unless it was rescaled, as attributes do not show."""
    metres = sample.astype(float) * METRES[units]
    slopes = np.concatenate([np.abs(np.diff(metres, axis=axis)).ravel() / size for axis, size in enumerate(cell)])
    slopes = slopes[np.isfinite(slopes)]
    if np.count_nonzero(slopes) >= 100 and (slopes.max() < 0.25 or slopes.mean() > 1.2):
        raise InputError(
            f"The driver {name!r} is no distance in {units}: it changes by up to {slopes.max():.2g} {units} a {units}. "
            "State its true units=, or use the distance as it was before it was rescaled."
        )
    return METRES[units]

"""From a landscape to its summary."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..demand.tables import cells_a_unit
from ..errors import InputError
from ..io import landscape
from ..io.layers import Frame
from ..io.legend import Classes, Legend
from ..io.zones import OUTSIDE, Zoning
from ..parcels.frame import Parcels, frame_of, zoning_of
from .coefficients import read_coefficients
from .counting import ENSEMBLE, MEASURES, MOST_HAZARDS, Counts, count, members
from .tables import Summary

OUTSIDE_LABEL = "(outside)"


def summary(
    ds: xr.Dataset,
    by: Any = None,
    coefficients: Any = None,
    *,
    farmland: Classes | None = None,
    hazard: Any = None,
    reference: str | None = None,
    units: str = "hectares",
) -> Summary:
    """Tables of a run or an observed landscape, by scenario, zone and year. It reads every map once.

    Changes are since the first map, on the cells that are valid at both dates.

    Parameters
    ----------
    by
        Zones: a raster of whole numbers, the name of a layer, or `(polygons, column)`. Land outside
        all of them is the zone "(outside)".
    coefficients
        What a hectare of each class stores, emits or is worth: `{"carbon": {"forest": 120, ...}}`, or a
        DataFrame, CSV or xlsx file with a row for each class and a column for each impact.
    farmland
        The classes that count as farmland.
    hazard
        Polygons, a boolean raster, `(raster, value)`, or a dict of these by name.
    reference
        The scenario that `differences` subtracts; by default the first.
    units
        Of areas: "hectares", "mu", "km2", "m2" or "cells".

    Examples
    --------
    >>> found = xurban.tutorial.open_dataset("synthetic", size=100).urban.summary(farmland="farmland")
    >>> found.farmland.columns.tolist()
    ['area', 'gained', 'lost', 'net', 'to_urban']
    """
    legend = landscape.legend_of(ds)
    if not ds["landuse"].size:
        raise InputError(f"The landscape has no maps: its sizes are {dict(ds['landuse'].sizes)}. Select some.")
    runs, reference = members(ds), reference_of(ds, reference)
    frame = frame_of(runs[0])
    a_unit = cells_a_unit(units, frame.grid)
    rates = None
    if coefficients is not None:
        rates = read_coefficients(coefficients, legend) / cells_a_unit("hectares", frame.grid)
    farmed = () if farmland is None else legend.find("farmland", farmland)
    if farmland is not None and not farmed:
        raise InputError(f"farmland is empty. Choose from: {', '.join(legend.names)}.")
    zoning, hazards = zoning_of(ds, frame, by), _hazards(hazard, frame, ds)
    groups = [*((code,) for code in legend.codes), farmed, legend.urban]
    cells = _labelled(count(runs, frame, zoning, [*hazards.values()], groups), ds, zoning)
    # Where all land is urban, as on parcels by default, none can become so.
    counted = _tables(
        cells if legend.convertible else cells.drop_vars("to_urban"), legend, bool(farmed), [*hazards], rates
    )
    if legend.convertible:
        counted["growth"] = _growth(cells.isel(part=0, group=-1)["gained"], ds.attrs)
    return Summary(counted, units, a_unit, reference)


def reference_of(ds: xr.Dataset, reference: str | None) -> str | None:
    """The scenario that others are compared with, if there are scenarios."""
    names = ds["scenario"].to_numpy().tolist() if "scenario" in ds["landuse"].dims else []
    if len(set(names)) < len(names):
        raise InputError(f"The scenarios {names} repeat a name. Give each its own.")
    if reference is not None and reference not in names:
        raise InputError(f"reference={reference!r} is not among the scenarios, {names}. Name one, or leave it out.")
    return next(iter(names), None) if reference is None else reference


def _hazards(given: Any, frame: Frame | Parcels, ds: xr.Dataset) -> dict[str, Any]:
    def resolved(source: Any) -> Any:
        if isinstance(source, tuple) and len(source) == 2:
            return resolved(source[0]), source[1]
        return ds[source] if isinstance(source, str) and source in ds.data_vars else source

    if isinstance(given, xr.Dataset) or not isinstance(given, Mapping):
        given = {} if given is None else {"hazard": given}
    if len(given) > MOST_HAZARDS:
        raise InputError(f"hazard has {len(given)} layers, and the limit is {MOST_HAZARDS}. Make several summaries.")
    return {str(name): frame.flags("hazard", resolved(source)) for name, source in given.items()}


def _labelled(counts: Counts, ds: xr.Dataset, zoning: Zoning | None) -> xr.Dataset:
    """A variable for each measure, by ([scenario], [run], [zone], year, part, group)."""
    coords: dict[str, Any] = {dim: ds[dim].to_numpy() for dim in ENSEMBLE if dim in ds["landuse"].dims}
    coords["year"] = landscape.years_of(ds)
    values = counts.cells.reshape(*map(len, coords.values()), *counts.cells.shape[1:])
    cells = xr.DataArray(values, coords | {"zone": counts.zones}, (*coords, "zone", "part", "group", "measure"))
    if zoning is None:
        cells = cells.isel(zone=0, drop=True)
    else:
        has_land = counts.cells.sum((0, 2, 3, 4)) > 0
        if not has_land[counts.zones != OUTSIDE].any():
            raise InputError("by covers none of the landscape's land. Check its extent and nodata.")
        codes = sorted({*counts.zones.tolist(), *zoning.labels} - {OUTSIDE})
        labels = [zoning.label(code) for code in codes]
        if has_land[counts.zones == OUTSIDE].any():
            if OUTSIDE_LABEL in labels:
                raise InputError(f"by has a zone named {OUTSIDE_LABEL!r}, as is the land outside all zones. Rename it.")
            codes, labels = [*codes, OUTSIDE], [*labels, OUTSIDE_LABEL]
        cells = cells.reindex(zone=codes, fill_value=0).assign_coords(zone=np.array(labels, object))
    found = cells.assign_coords(measure=list(MEASURES)).to_dataset("measure")
    return found.assign(net=found["gained"] - found["lost"])[["area", "gained", "lost", "net", "to_urban"]]


def _tables(
    cells: xr.Dataset, legend: Legend, farmland: bool, hazards: list[str], rates: pd.DataFrame | None
) -> dict[str, xr.Dataset]:
    by_class = cells.isel(group=slice(len(legend.codes))).rename(group="class")
    by_class = by_class.assign_coords({"class": list(legend.names)})
    tables = {"areas": by_class.isel(part=0)}
    if farmland:
        tables["farmland"] = cells.isel(part=0, group=-2)
    if rates is not None:
        a_cell = xr.DataArray(rates, dims=("class", "impact"))
        tables["impacts"] = (tables["areas"][["area", "net"]] * a_cell).sum("class").rename(area="total", net="change")
    if hazards:
        tables["exposure"] = by_class.isel(part=slice(1, None)).rename(part="hazard").assign_coords(hazard=hazards)
    return tables


def _growth(gained: xr.DataArray, attrs: Mapping[Any, Any]) -> xr.Dataset:
    """Of the whole map, since a run records the past gain of that only."""
    gained = gained.sum("zone") if "zone" in gained.dims else gained
    first, gained = int(gained["year"][0]), gained.isel(year=slice(1, None))
    past = attrs.get("fit_gain", np.nan) / (attrs.get("fit_end", np.nan) - attrs.get("fit_start", np.nan))
    yearly = gained / (gained["year"] - first)
    return xr.Dataset({"gained": gained, "yearly": yearly, "historical": past, "ratio": yearly / (past or np.nan)})

"""Futures side by side: their maps, areas and assumptions."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from ..io import landscape
from ..plot.changes import area_unit
from ..plot.colours import palette
from ..plot.curves import Areas, areas_of, draw_areas
from ..plot.overview import spread
from ..record import shortfalls
from .frames import views_of
from .images import OnGrid, new_axes, svg
from .runs import computed_once

MOST_YEARS, MOST_SCENARIOS, MOST_RUNS, MOST_CHARTS = 16, 12, 20, 6
SAME_LAND = 0.01
CHART_INCHES = (5.2, 3.0)
BELOW = {"loc": "upper left", "bbox_to_anchor": (0, -0.13), "ncols": 2, "borderaxespad": 0, "fontsize": "medium"}


def scenarios_section(ds: xr.Dataset, sim: xr.Dataset, observed: Areas, on_grid: OnGrid) -> dict[str, Any]:
    legend, years = landscape.legend_of(ds), spread(landscape.years_of(sim), MOST_YEARS)
    short = "model" in sim.attrs and not shortfalls(sim).empty
    if "scenario" not in sim.dims:
        sim = sim.expand_dims("scenario" if "scenario" in sim.coords else {"scenario": ["Forecast"]})
    sim = computed_once(sim, years)
    shown = sim.isel(scenario=slice(MOST_SCENARIOS), run=slice(MOST_RUNS), missing_dims="ignore")
    areas, urban = areas_of(sim, area_unit(ds, None)[0]), [legend.classes[code] for code in legend.urban]
    described = json.loads(sim.attrs.get("scenarios", "{}"))
    return {
        "years": years,
        "model": sim.attrs.get("model"),
        "restricted": sim.attrs.get("restricted"),
        "short": short,
        "runs": sim.sizes.get("run", 1),
        "runs_shown": shown.sizes.get("run", 1),
        "shown": shown.sizes["scenario"],
        "views": views_of(on_grid(shown), years),
        "scenarios": {
            name: {
                "terms": _terms(described.get(name, sim.attrs)),
                "growth": table["net"].unstack()[urban].sum(axis=1).tolist(),
                "changed": table["gained"].unstack().sum(axis=1).tolist(),
                "end": table.xs(years[-1]),
            }
            for name, table in areas.items()
        },
        "charts": _charts(ds, observed, dict(list(areas.items())[:MOST_SCENARIOS]), urban),
    }


def _terms(record: Mapping[Any, Any]) -> dict[str, Any]:
    """What sets a scenario apart, from the run's attributes."""
    lists = {key: json.loads(record.get(key, "[]")) for key in ("rules", "changed_drivers")}
    return lists | {key: record.get(key) for key in ("demand", "costs")}


def _charts(ds: xr.Dataset, observed: Areas, simulated: Areas, urban: list[str]) -> dict[str, str]:
    """Of the classes that change: urban ones first, then by how much."""
    legend, unit = landscape.legend_of(ds), area_unit(ds, None)[1]
    moved = pd.concat(simulated.values())["net"].abs().groupby("class").max().sort_values(ascending=False)
    # A map that covers other land than the run would pass for a change of area.
    (past,), land = observed.values(), next(iter(simulated.values()))["area"].groupby("year").sum().iloc[0]
    past = past[(past["area"].groupby("year").transform("sum") - land).abs() <= SAME_LAND * land]
    observed, shades, charts = {None: past} if len(past) else {}, palette(legend), {}
    for name in sorted(moved.index[moved > 0], key=lambda name: name not in urban)[:MOST_CHARTS]:
        (code,) = legend.find("classes", name)
        axes = draw_areas(new_axes(*CHART_INCHES), ds, observed, simulated, {code: shades[code]}, unit, False, **BELOW)
        axes.set_title("", loc="left")
        axes.set_xlabel("")
        charts[name] = svg(axes)
    return charts

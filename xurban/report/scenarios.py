"""Futures side by side: a map for each scenario and year, and their areas."""

from __future__ import annotations

import json
import math
from typing import Any

import xarray as xr

from ..io import landscape
from ..plot.changes import area_unit
from ..plot.colours import painted, palette
from ..plot.curves import Areas, areas_of, draw_areas
from ..plot.overview import Picture, spread
from ..plot.scenarios import Ends, difference_pictures, scenario_pictures
from ..record import shortfalls
from ..summary.summarise import reference_of
from .images import PIXELS, Map, new_axes, png, svg
from .runs import computed_once

MOST_YEARS, MOST_SCENARIOS, MOST_RUNS, MOST_CHARTS = 16, 12, 20, 6
PIXELS_READ = 2e8  # of all maps together, which bounds the memory
PIXELS_SHOWN = 5e7  # of all frames of a view, which bounds the file
CHART_INCHES = (4.6, 2.9)
BELOW = {"loc": "upper left", "bbox_to_anchor": (0, -0.18), "ncols": 2, "borderaxespad": 0}


def scenarios_section(ds: xr.Dataset, sim: xr.Dataset, observed: Areas) -> dict[str, Any]:
    legend, (size, unit) = landscape.legend_of(ds), area_unit(ds, None)
    years = spread(landscape.years_of(sim), MOST_YEARS)
    short = shortfalls(sim) if "model" in sim.attrs else []
    if "scenario" not in sim.dims:
        sim = sim.expand_dims("scenario" if "scenario" in sim.coords else {"scenario": ["Forecast"]})
    reference, sim = str(reference_of(sim, None)), computed_once(sim, years)
    shown = sim.isel(scenario=slice(MOST_SCENARIOS), run=slice(MOST_RUNS), missing_dims="ignore")
    areas, urban = areas_of(sim, size), [legend.classes[code] for code in legend.urban]
    ends = {name: table.xs(years[-1]) for name, table in areas.items()}
    moved = sum(table["net"].abs() for table in ends.values())
    charted = [*urban, *moved[moved > 0].drop(urban, errors="ignore").sort_values(ascending=False).index]  # type: ignore[index, union-attr]
    drawn, shades = dict(list(areas.items())[:MOST_SCENARIOS]), palette(legend)
    charts = {}
    for name in charted[:MOST_CHARTS]:
        (code,) = legend.find("classes", name)
        axes = draw_areas(new_axes(*CHART_INCHES), ds, observed, drawn, {code: shades[code]}, unit, False, **BELOW)
        axes.set_title("", loc="left")
        charts[name] = svg(axes)
    described = json.loads(sim.attrs.get("scenarios", "{}"))
    return {
        "years": years,
        "model": sim.attrs.get("model"),
        "runs": sim.sizes.get("run", 1),
        "runs_shown": shown.sizes.get("run", 1),
        "shown": shown.sizes["scenario"],
        "reference": reference,
        "views": _views(shown, years, reference),
        "scenarios": {
            name: {
                "terms": _terms(described.get(name, sim.attrs)),
                "growth": table["net"].unstack()[urban].sum(axis=1).tolist(),
                "end": ends[name],
            }
            for name, table in areas.items()
        },
        "charts": charts,
        "shortfalls": len(short),
    }


def _terms(record: dict[str, Any]) -> dict[str, Any]:
    """What set a scenario apart, from the run's attributes."""
    lists = {key: json.loads(record.get(key, "[]")) for key in ("rules", "changed_drivers")}
    return lists | {key: record.get(key) for key in ("demand", "costs")}


def _views(sim: xr.Dataset, years: list[int], reference: str) -> dict[str, dict[str, Any]]:
    """For each view and scenario: the first map, and for each year what differs from it."""
    legend, frames = landscape.legend_of(sim), sim.sizes["scenario"] * len(years)
    room = min(PIXELS_READ / sim.sizes.get("run", 1), PIXELS_SHOWN) / frames
    shades, views = palette(legend), {}  # type: dict[int, str], dict[str, dict[str, Any]]
    key, firsts = dict(zip(legend.names, shades.values(), strict=True)), {}  # type: dict[str, str], dict[Any, np.ndarray]
    for ends in Ends.each(sim, years, min(PIXELS, int(math.sqrt(room)))):
        classes = [Picture(painted(runs[0], shades), ends.grid, "", key) for runs in ends.last]
        pictures = {
            "growth": zip(ends.names, scenario_pictures(sim, ends), strict=True),
            "landuse": zip(ends.names, classes, strict=True),
        }
        if len(ends.names) > 1:
            pictures["differences"] = zip(ends.names[1:], difference_pictures(sim, ends, reference), strict=True)
        for view, named in pictures.items():
            own = views.setdefault(view, {"panels": {}, "key": {}})
            for name, picture in named:
                if name not in own["panels"]:
                    own["panels"][name], firsts[view, name] = (Map.of(picture), []), picture.image
                own["panels"][name][1].append(png(picture.image, firsts[view, name]))
                own["key"] = picture.key | own["key"]
    return views

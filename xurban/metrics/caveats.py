"""What a run knew of the years that it is scored on."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr

from ..io import dates, landscape

FLAGS = ["in_sample", "observed_demand", "smoothed_maps", "later_drivers"]


class Caveats(NamedTuple):
    """Flags of 0 or 1, or NaN where the landscape cannot tell; and a sentence for each that is not 0."""

    flags: dict[str, float]
    sentences: list[str]


def caveats_of(ds: xr.Dataset, sim: xr.Dataset, start: int, year: int) -> Caveats:
    record = sim.attrs
    seen = [
        f"The model was {verb} on maps up to {record[key]}, after the start in {start}, so these scores are in-sample."
        for key, verb in [("fit_end", "fitted"), ("calibrated_through", "calibrated")]
        if record.get(key, start) > start
    ]
    told = "The demand was the observed change, so the scores test where change happens and not how much."
    through = dates.smoothed_through([ds["landuse"], sim["landuse"]]) or start
    smoothed = f"The maps were smoothed with those up to {through}, so that of {start} knows of later ones."
    drivers = json.loads(record.get("drivers", "[]"))
    dated = {name: _latest_date(ds, name, start, _last_step(record, start, year)) for name in drivers if name in ds}
    later = ", ".join(f"{name!r} ({date})" for name, date in dated.items() if date > start)
    found = {
        "in_sample": seen,
        "observed_demand": [told] * (record.get("demand") == "observed"),
        "smoothed_maps": [smoothed] * (through > start),
        "later_drivers": [f"The run used drivers dated after its start in {start}: {later}."] * bool(later),
    }
    if drawn := dates.drawn_after(ds, start):
        found["later_drivers"].append(f"The parcels may be as late as {drawn}, so their shapes may know of change.")
    flags = {key: float(bool(found[key])) for key in FLAGS}
    if absent := [name for name in drivers if name not in ds]:
        flags["later_drivers"] = flags["later_drivers"] or math.nan
        found["later_drivers"].append(f"The landscape lacks the run's drivers {absent}, so their dates are unknown.")
    return Caveats(flags, [sentence for sentences in found.values() for sentence in sentences])


def _last_step(record: Mapping[Any, Any], start: int, year: int) -> int:
    """The year in which the step that ends at `year` began."""
    span = record.get("end", year) - start
    return year - max(span // record.get("steps", span), 1)


def _latest_date(ds: xr.Dataset, name: str, start: int, last_step: int) -> int:
    held = landscape.from_landuse(ds, name)  # a run reads no later layers of these
    read = [] if held else [date for date in landscape.driver_years(ds, name) or () if date <= last_step]
    return max([start, ds.variables[name].attrs.get(dates.AS_OF, start), *read])

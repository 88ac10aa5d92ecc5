"""Runs over the past against what happened: scores, errors and the pattern of growth."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..comparison import compare
from ..errors import InputError
from ..evaluate import assess
from ..io import landscape
from ..metrics.pairing import start_of
from ..plot.changes import TYPES, errors_picture, expansion_picture, in_sample
from ..plot.overview import PIXELS
from ..plot.parcels import errors_picture as parcel_errors
from ..vca.evaluate import HELD_OUT, Trial
from .images import Map, OnGrid
from .runs import computed_once, require_run

MOST_RUNS = 12
ERROR_PIXELS = 2000  # readers zoom in on these most


class Run(NamedTuple):
    sim: xr.Dataset
    start: int
    year: int


def named_runs(ds: xr.Dataset, given: Any) -> dict[str, Run]:
    """Each with its period, which ends at the last map that it and the landscape both have."""
    named = given if isinstance(given, Mapping) and not isinstance(given, xr.Dataset) else {None: given}
    if not 0 < len(named) <= MOST_RUNS:
        raise InputError(f"validation must hold from 1 to {MOST_RUNS} runs, not {len(named)}.")
    runs, observed = {}, landscape.years_of(ds)
    for name, sim in named.items():
        label = "validation" if name is None else f"validation[{name!r}]"
        require_run(ds, sim, label)
        if "scenario" in sim.dims:
            raise InputError(f"{label} holds several scenarios. Select one, as in .isel(scenario=0).")
        start, years = start_of(sim), landscape.years_of(sim)
        if start not in years:
            raise InputError(f"{label} lacks the map of its start, {start}. Pass the run with its first map too.")
        if (year := max(set(years) & set(observed), default=start)) <= start:
            raise InputError(
                f"{label} runs from {start} to {years[-1]}, and the landscape has no later map to score it against: "
                f"its years are {observed}. Simulate from an earlier start, or pass the run as scenarios=."
            )
        runs[str(sim.attrs.get("model", "Run") if name is None else name)] = Run(sim, start, year)
    return runs


def validation_section(
    ds: xr.Dataset, runs: Mapping[str, Run], on_grid: OnGrid, future: xr.Dataset | None
) -> dict[str, Any]:
    sims = {
        name: computed_once(sim.isel(run=0, missing_dims="ignore"), [start, year])
        for name, (sim, start, year) in runs.items()
    }
    periods = dict.fromkeys(run[1:] for run in runs.values())
    with_patches = () if landscape.has_parcels(ds) else periods
    assessed = [_assessed(ds, name, run, sims[name], on_grid) for name, run in runs.items()]
    foms = np.nan_to_num([run["scores"].loc["fom"] for run in assessed])  # the run's, then the baselines'
    # The summary tells of the model that made the forecast beside it.
    others = [future is None or _made_by(future) != _made_by(sim) for sim in sims.values()]
    best = np.lexsort(np.array([-foms[:, 0], [run["in_sample"] for run in assessed], others]))[0]
    return {
        "runs": assessed,
        "best": assessed[best],
        "forecasts": not others[best],
        "highest": foms.max(),
        "compared": compare(ds, sims) if len(runs) > 1 and len(periods) == 1 else None,
        "observed": {period: Map.of(expansion_picture(ds, *period, 1, PIXELS)) for period in with_patches},
        "types": dict(TYPES.values()),
    }


def _made_by(sim: xr.Dataset) -> list[Any]:
    return [sim.attrs.get(key) for key in ("model", "model_options", "drivers", "change")]


def _assessed(ds: xr.Dataset, name: str, run: Run, sim: xr.Dataset, on_grid: OnGrid) -> dict[str, Any]:
    found, parcels, held_out = assess(ds, sim), landscape.has_parcels(ds), False
    if parcels:
        trial = Trial.open(ds, sim, run.year, None, None, None)
        errors, held_out = parcel_errors(ds, sim, trial, on_grid), bool(trial.caveats.flags[HELD_OUT])
    else:
        errors = errors_picture(ds, sim, run.year, None, None, ERROR_PIXELS)
    return {
        "name": name,
        "start": run.start,
        "year": run.year,
        "of": run.sim.sizes.get("run", 1),
        "urban": sim.attrs.get("change", "urban") == "urban",
        "in_sample": bool(in_sample(sim.attrs, run.start)) and not held_out,
        "held_out": held_out,
        "scores": found.scores,
        "caveats": found.caveats,
        "coarser": found.by_resolution,
        "pattern": found.pattern,
        "errors": Map.of(errors),
        "expansion": None if parcels else Map.of(expansion_picture(sim, run.start, run.year, 1, PIXELS)),
    }

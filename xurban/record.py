"""What a run says of itself."""

from __future__ import annotations

import json
from typing import Any

import xarray as xr

from .demand.schedule import Schedule
from .io.grid import Grid
from .io.legend import Legend
from .models.fitted import FittedModel


def attributes(
    ds: xr.Dataset, model: FittedModel, schedule: Schedule, demand: Any, noise: bool, seed: int, restricted: bool
) -> dict[str, Any]:
    """How a run was made, in types that Zarr and NetCDF keep."""
    return {key: ds.attrs[key] for key in ("title", "source") if key in ds.attrs} | {
        "model": model.name,
        "model_options": json.dumps(model.options, default=repr),
        "drivers": json.dumps(model.drivers, ensure_ascii=False),
        "fit_start": model.history.start,
        "fit_end": model.history.end,
        "change": "urban",
        "start": schedule.start,
        "end": schedule.end,
        "steps": schedule.steps,
        "demand": demand if isinstance(demand, str) else json.dumps(demand),
        "noise": int(noise),
        "seed": seed,
        "restricted": int(restricted),
    }


def settings(
    model: FittedModel, legend: Legend, grid: Grid, schedule: Schedule, record: dict[str, Any]
) -> dict[str, Any]:
    """What must stay the same for a stored run to go on, beside its layers and demand."""
    return (
        {key: record[key] for key in ("model", "fit_start", "fit_end", "start", "seed")}
        | {f"the model's {key}": value for key, value in json.loads(record["model_options"]).items()}
        | {
            "noise": bool(record["noise"]),
            "the fitted model": f"#{model.digest}",
            "the years a step": float(schedule.elapsed[1]),
            "the grid": [grid.shape, grid.transform[:6]],
            "the CRS": grid.crs and grid.crs.to_string(),
            "the classes": legend.to_attrs(),
        }
    )

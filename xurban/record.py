"""What a run says of itself."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from .demand.tables import Table
from .models.fitted import FittedModel
from .quotas import Terms


def attributes(terms: Terms, model: FittedModel, noise: bool, seed: int) -> dict[str, Any]:
    """How a run was made, in types that Zarr and NetCDF keep."""
    schedule, names = terms.schedule, terms.legend.names
    record = {key: terms.ds.attrs[key] for key in ("title", "source") if key in terms.ds.attrs} | {
        "model": model.name,
        "model_options": json.dumps(model.options, default=repr),
        "drivers": json.dumps(model.drivers, ensure_ascii=False),
        "fit_start": model.history.start,
        "fit_end": model.history.end,
        "change": model.change,
        "start": schedule.start,
        "end": schedule.end,
        "steps": schedule.steps,
        "demand": _demand(terms),
        "noise": int(noise),
        "seed": seed,
        "restricted": int(terms.closed is not None),
        "zones": int(terms.zoning is not None),
    }
    if terms.has_costs:
        costs = {
            names[i]: dict(zip(names, row, strict=True)) for i, row in enumerate(np.round(1 - terms.ease, 9).tolist())
        }
        record["costs"] = json.dumps(costs, ensure_ascii=False)
    return record


def settings(terms: Terms, model: FittedModel, record: dict[str, Any]) -> dict[str, Any]:
    """What must stay the same for a stored run to go on, beside its layers and demand."""
    grid = terms.grid
    return (
        {key: record[key] for key in ("model", "fit_start", "fit_end", "start", "seed")}
        | {f"the model's {key}": value for key, value in json.loads(record["model_options"]).items()}
        | {
            "noise": bool(record["noise"]),
            "the fitted model": f"#{model.digest}",
            "the years a step": float(terms.schedule.elapsed[1]),
            "the grid": [grid.shape, grid.transform[:6]],
            "the CRS": grid.crs and grid.crs.to_string(),
            "the classes": terms.legend.to_attrs(),
            "allowed or costs": record.get("costs"),
        }
    )


def _demand(terms: Terms) -> str:
    if isinstance(terms.demand, Table):
        totals = terms.demand.describe(terms.legend)
        return "table" if totals is None else json.dumps(totals)
    return terms.demand if isinstance(terms.demand, str) else "population"

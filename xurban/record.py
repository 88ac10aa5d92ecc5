"""What a run says of itself."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .demand.tables import Table
from .demand.wording import in_words
from .engine.plan import Plan
from .errors import InputError
from .io.landscape import has_parcels
from .members import Member, Runs
from .quotas import Quotas
from .terms import Stage, Terms


def attributes(
    stage: Stage,
    members: Sequence[Member],
    quotas: Sequence[Quotas],
    labels: Mapping[str, np.ndarray],
    plans: Sequence[Plan] = (),
) -> dict[str, Any]:
    """How a run was made, in types that Zarr and NetCDF keep. `labels` has those of scenarios and runs."""
    schedule, first = stage.schedule, members[0]
    model, count = first.model, len(labels.get("run", [0]))
    record = {key: stage.ds.attrs[key] for key in ("title", "source") if key in stage.ds.attrs} | {
        "model": model.name,
        "model_options": json.dumps(model.options, default=repr),
        "drivers": json.dumps(model.drivers, ensure_ascii=False),
        "fit_start": model.history.start,
        "fit_end": model.history.end,
        "fit_gain": model.history.converted,
        "change": model.change,
        "start": schedule.start,
        "end": schedule.end,
        "steps": schedule.steps,
        "noise": int(first.noise),
        "seed": first.seed,
        "restricted": int(stage.closed is not None),
        "zones": int(stage.zoning is not None),
    }
    if model.calibrated_through is not None:
        record["calibrated_through"] = model.calibrated_through
    described = [_scenario(stage, *own) for own in zip_longest(quotas[::count], plans[::count])]
    if "scenario" in labels:
        demands = {own["demand"] for own in described}
        record["demand"] = (
            "observed" if "observed" in demands else demands.pop() if len(demands) == 1 else "by scenario"
        )
        record["scenarios"] = json.dumps(dict(zip(labels["scenario"], described, strict=True)), ensure_ascii=False)
    else:
        record |= described[0]
    if any(member.factor != 1 for member in members):
        record["demand_factors"] = [member.factor for member in members[:count]]
    places = pd.MultiIndex.from_product(list(labels.values()) or [np.zeros(1)])
    short = [
        own.shortfalls().assign(**dict(zip(labels, place, strict=False)))
        for own, place in zip(quotas, places, strict=True)
        if own.bounds.terms.on_shortfall != "raise"
    ]
    if short:
        table = pd.concat(short)
        record["shortfalls"] = table[[*labels, *table.columns.drop(list(labels))]].to_json(orient="split", index=False)
    return record


def shortfalls(sim: xr.Dataset) -> pd.DataFrame:
    """Where a run with on_shortfall="cap" or "spill" departs from its demand.

    A row for each scenario, run, zone, class and year that does. `cells`, or `m2` for parcels, is the change
    wanted since the start less that made, so it is negative in a zone that took what spilled over.
    """
    if "model" not in sim.attrs:
        raise InputError("This landscape is no run. Call shortfalls on what simulate returned.")
    none = {"columns": ["class", "year", "m2" if has_parcels(sim) else "cells"], "data": []}
    stored = json.loads(sim.attrs["shortfalls"]) if "shortfalls" in sim.attrs else none
    table = pd.DataFrame(stored["data"], columns=stored["columns"])
    for name in {"scenario", "run", "year"} & set(table) & set(sim.coords):  # the run may be a selection
        labels = np.atleast_1d(sim[name])
        if name == "scenario" and not set(labels) <= set(json.loads(sim.attrs["scenarios"])):
            continue  # they were renamed
        table = table[table[name].isin(labels)]
    return table.reset_index(drop=True)


def settings(stage: Stage, members: Sequence[Member], runs: Runs, record: dict[str, Any]) -> dict[str, Any]:
    """What must stay the same for a stored run to go on, beside its layers, demand and rules."""
    facts = (
        {"the number of runs": len(members) if members[0].name else None}
        | {key: record[key] for key in ("model", "fit_start", "fit_end", "start", "seed")}
        | {f"the model's {key}": value for key, value in json.loads(record["model_options"]).items()}
        | {
            "noise": bool(record["noise"]),
            "the fitted model": "#" + " ".join(dict.fromkeys(member.model.digest for member in members)),
            "the years a step": float(stage.schedule.elapsed[1]),
            "the grid": [stage.grid.shape, stage.grid.transform[:6]],
            "the CRS": stage.grid.crs and stage.grid.crs.to_string(),
            "the classes": stage.legend.to_attrs(),
            "the list of scenarios and runs": [member.name for member in members] if members[0].name else None,
        }
    )
    for quotas, plan in zip(runs.quotas, runs.plans, strict=True):
        whose, groups = f" of {plan.name}" if plan.name else "", quotas.solution.groups
        if plan.setup.shaping:
            facts[f"the pattern{whose}"] = asdict(plan.setup.shaping.pattern)
        if quotas.bounds.terms.has_costs or quotas.bounds.terms.limits:
            facts[f"the classes that may change{whose}"] = groups.tolist()
    return facts


def _scenario(stage: Stage, quotas: Quotas, plan: Plan | None) -> dict[str, str]:
    terms, names = quotas.bounds.terms, stage.legend.names
    described: dict[str, Any] = {}
    if terms.has_costs:
        costs = np.round(1 - terms.ease, 9).tolist()
        described["costs"] = {names[i]: dict(zip(names, row, strict=True)) for i, row in enumerate(costs)}
    if terms.areas or terms.limits:
        described["rules"] = [in_words(rule, stage.legend) for rule in (*terms.areas, *dict(terms.limits))]
    if terms.replaced:
        described["changed_drivers"] = list(terms.replaced)
    if plan and plan.setup.shaping:
        described["pattern"] = asdict(plan.setup.shaping.pattern)
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in described.items()}
    return {"demand": _demand(stage, terms)} | texts


def _demand(stage: Stage, terms: Terms) -> str:
    if isinstance(terms.demand, Table):
        totals = terms.demand.describe(stage.legend)
        return "table" if totals is None else json.dumps(totals)
    return terms.demand if isinstance(terms.demand, str) else "population"

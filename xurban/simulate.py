"""Running a model forward."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from . import record
from .engine.lazy import lazy_runs
from .engine.stored import stored_runs
from .errors import InputError, number, one_of, switch, whole
from .fit import DEVICES, LARGEST_SEED, fit_up_to, refitted
from .io import landscape
from .io.folder import Folder, Location
from .members import Member, plan_runs
from .models.fitted import FittedModel
from .models.protocol import Model
from .rules import Rule
from .scenario import Scenario
from .terms import Stage, read_scenarios
from .vca.fit import held_out, require_suited
from .vca.run import lazy_runs as vca_runs
from .vca.stored import stored_run
from .vca.tasks import layers_read

MOST_RUNS = 1000  # of all scenarios together


def simulate(
    ds: xr.Dataset,
    model: FittedModel | Model | str | None = None,
    *,
    start: int | None = None,
    end: int,
    steps: int | None = None,
    demand: Any = "markov",
    units: str = "cells",
    noise: bool = True,
    seed: int = 0,
    restricted: Any = None,
    zones: Any = None,
    allowed: Any = None,
    costs: Any = None,
    pattern: Any = None,
    rules: Sequence[Rule] | Rule = (),
    on_shortfall: str = "raise",
    scenarios: Mapping[str, Scenario] | None = None,
    runs: int | None = None,
    refit: bool = False,
    demand_range: tuple[float, float] | None = None,
    device: str = "auto",
    store: Location | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Change the land from the map of `start` to the year `end`.

    Parameters
    ----------
    model
        What `fit` returned. A name or an unfitted model is fitted on the maps up to `start`.
    start
        A year that has a map; by default the last.
    steps
        By default one a year. It must divide the span or be a multiple of it.
    demand
        "markov" or "linear" continue the fit period's change; "observed" follows the landscape's
        later maps. Or totals, as in `{2030: {"urban": 150_000}}`; a DataFrame, CSV or xlsx file of
        totals or gains; or a `xurban.Population`. A model with a threshold takes none.
    units
        Of a table that does not state its own: "cells", "m2", "hectares", "mu" or "km2". Parcels have no cells.
    noise
        False gives the best guess for each cell: the random factor's mean, and none of the model's own pattern.
    seed
        One seed gives one map, whatever the chunks and workers.
    restricted
        Cells that never change: True in a boolean array, the inside of polygons, or
        `(raster, value)` for the value that closes a cell.
    zones
        Each zone has its own demand, and land outside all zones does not change. A raster of whole
        numbers, the name of such a layer, or `(polygons, column)`.
    allowed
        The only transitions that may happen: `{"forest": ["farmland"], "farmland": ["urban"]}`, or a matrix.
    costs
        How hard transitions are, from 0 to 1, which forbids: `{"forest": {"urban": 0.8}}`, or a matrix.
    pattern
        The form of the new urban land: a `xurban.Pattern`, or "observed" for that of the fit period.
        By default the model's own, which only "auto" and calibrated models have; False for none.
    rules
        From `xurban.rules`: forbidden changes, growth boundaries, incentives, floors and ceilings.
    on_shortfall
        If a zone has no room for its demand: "raise" a DemandError, "cap" it, or "spill" the rest into
        other zones. `sim.urban.shortfalls()` then lists where.
    scenarios
        `xurban.Scenario`s by name. They share their random draws, and come back along `scenario`.
    runs
        How many to make along `run`, with the seeds `seed`, `seed + 1` and so on.
    refit
        Whether each run after the first fits the model again, with another sample.
    demand_range
        Each run multiplies the change that the demand asks for by a factor in this range, such as (0.8, 1.2).
    device
        Where a network runs: "cpu", "cuda", or "auto" for a GPU if the worker has one.
    store
        A folder or URL. The run is then computed now, a step at a time and in bounded memory.
        The same call resumes it after an interruption, and a later `end` extends it.
    overwrite
        Whether to replace another run in `store`.
    progress
        Whether a stored run shows a progress bar.

    Returns
    -------
    A lazy landscape with the map of `start` and of each whole year at which a step ends.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> ds.urban.simulate("logistic", start=2010, end=2020, steps=2).year.values.tolist()
    [2010, 2015, 2020]
    """
    stage = Stage.read(ds, start, end, steps, restricted, zones)
    if demand is None:
        raise InputError('demand must be "markov", "linear", "observed", or totals by year and class; not None.')
    base = Scenario(
        demand=demand,
        units=units,
        rules=rules,
        allowed=allowed,
        costs=costs,
        pattern=pattern,
        on_shortfall=on_shortfall,
    )
    terms, schedule = read_scenarios(stage, base, scenarios), stage.schedule
    count = 1 if runs is None else whole("runs", runs, 1, MOST_RUNS // len(terms))
    seed, factors = whole("seed", seed, 0, LARGEST_SEED - count + 1), _factors(demand_range, count)
    one_of("device", device, DEVICES)
    noise, refit, overwrite = switch("noise", noise), switch("refit", refit), switch("overwrite", overwrite)
    if runs is None and (refit or demand_range is not None):
        raise InputError("refit and demand_range vary the runs of an ensemble. Pass runs= too.")
    folder = None if store is None else Folder.at(store)
    if not isinstance(model, FittedModel):
        stage.require_past()
        model = fit_up_to(ds, "auto" if model is None else model, schedule.start, seed, device)
    require_suited(ds, model.model)
    if refit:
        stage.require_known(model.history, "refit=True", "refit=False")
    models = [refitted(ds, model, model.history.seed + run, device) if refit and run else model for run in range(count)]

    members = [
        Member(models[run], own, seed + run, noise, _name(name, None if runs is None else run), factors[run])
        for name, own in terms.items()
        for run in range(count)
    ]
    labels = {"scenario": np.array(list(terms), object)} if scenarios else {}
    labels |= {} if runs is None else {"run": np.arange(count)}
    if landscape.has_parcels(ds):
        return _on_parcels(stage, members, labels, folder, overwrite)
    shape, planned = tuple(map(len, labels.values())), plan_runs(stage, members, device)
    if folder is None:
        maps = lazy_runs(planned.ground, planned.plans, shape)
    else:
        chunks = (*[1] * len(shape), 1, *planned.ground.blocks.chunks)
        maps = da.empty((*shape, len(schedule.years), *stage.grid.shape), chunks=chunks, dtype=stage.legend.dtype)
    result = landscape.assemble(maps, schedule.years, stage.legend, stage.grid, **labels)
    result.attrs = record.attributes(stage, members, planned.quotas, labels, planned.plans)
    if folder is None:
        return result
    settings = record.settings(stage, members, planned, result.attrs)
    return stored_runs(planned.ground, planned.plans, result, settings, folder, overwrite, progress)


def _on_parcels(
    stage: Stage, members: list[Member], labels: dict[str, Any], folder: Folder | None, overwrite: bool
) -> xr.Dataset:
    maps, quotas = vca_runs(stage, members, tuple(map(len, labels.values())))
    model = members[0].model
    places = landscape.bare(stage.ds).assign_coords(held_out=("parcel", held_out(stage.ds, model)))
    result = landscape.with_maps(places, maps, stage.schedule.years, stage.legend, **labels)
    result.attrs = record.attributes(stage, members, quotas, labels)
    result.attrs["drivers"] = json.dumps(layers_read(stage, model), ensure_ascii=False)
    return result if folder is None else stored_run(result, folder, overwrite)


def _name(scenario: str, run: int | None) -> str:
    return ", ".join([f"the scenario {scenario!r}"] * bool(scenario) + [f"run {run}"] * (run is not None))


def _factors(given: Any, count: int) -> list[float]:
    """The middles of equal parts of the range, which cover it better than random draws."""
    if given is None:
        return [1] * count
    if np.shape(given) != (2,):
        raise InputError(f"demand_range must be the lowest and the highest factor, as in (0.8, 1.2), not {given!r}.")
    low = number("The lowest of demand_range", given[0], 0, 100)
    high = number("The highest of demand_range", given[1], low, 100)
    return (low + (high - low) * (np.arange(count) + 0.5) / count).tolist()

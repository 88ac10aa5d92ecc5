"""Running a model forward."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from .blocks import Block, Blocks, Graph, Layer, compute
from .demand import urban
from .demand.schedule import Schedule
from .engine import census
from .engine.lazy import lazy_run
from .engine.plan import Plan, Step
from .engine.rule import Setup, random_factors
from .engine.stored import stored_run
from .errors import InputError, one_of, switch, whole
from .fit import DEVICES, LARGEST_SEED, fit
from .io import landscape
from .io.folder import Folder, Location
from .io.grid import Grid
from .io.layers import Frame
from .io.legend import CONVERTIBLE, Legend
from .models.fitted import FittedModel
from .models.protocol import Model
from .models.rule import ModelRule

SLOW_MODEL_BLOCKS = 16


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
    device: str = "auto",
    store: Location | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Grow the city from the map of `start` to the year `end`.

    Parameters
    ----------
    model
        What `fit` returned. A name or an unfitted model is fitted on the maps up to `start`.
    start
        A year that has a map; by default the last.
    steps
        By default one a year. It must divide the span or be a multiple of it.
    demand
        "markov" or "linear" continue the fit period's growth; "observed" follows the landscape's
        later maps. Or urban totals: `{2030: {"urban": 150_000}}`, or a DataFrame by year.
    units
        Of those totals: "cells", "hectares", "mu" or "km2".
    noise
        False replaces the random factor with its mean.
    seed
        One seed gives one map, whatever the chunks and workers.
    restricted
        Cells that never change: True in a boolean array, the inside of polygons, or
        `(raster, value)` for the value that closes a cell.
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
    legend, grid = landscape.legend_of(ds), Grid.of(ds)
    schedule = Schedule.create(landscape.map_year(ds, "start", start, -1), end, steps)
    landscape.require_unsmoothed(ds, "start", schedule.start)
    seed = whole("seed", seed, 0, LARGEST_SEED)
    one_of("device", device, DEVICES)
    noise, overwrite = switch("noise", noise), switch("overwrite", overwrite)
    if isinstance(demand, str):
        one_of("demand", demand, urban.METHODS)
    else:
        demand = urban.read_totals(demand, units, legend, grid)
    folder = None if store is None else Folder.at(store)
    initial = landscape.map_of(ds, schedule.start)
    closed = None if restricted is None else Frame.of(ds).flags("restricted", restricted)
    later = _maps_to_follow(ds, schedule) if demand == "observed" else {}
    if not isinstance(model, FittedModel):
        if "model" in ds.attrs or schedule.start == landscape.years_of(ds)[0]:
            raise InputError(
                f"There are no observed maps before {schedule.start} to fit a model on. Pass a fitted one."
            )
        model = fit(ds, "auto" if model is None else model, end=schedule.start, seed=seed, device=device)

    drivers = _drivers_by_step(ds, model, schedule)
    setup = _setup(model, legend, grid, noise, seed, device)
    blocks = Blocks.like(initial, setup.rule.halo)
    if model.model.driver_windows:  # such models are slow enough to be worth more tasks
        blocks = blocks.split(SLOW_MODEL_BLOCKS, setup.rule.halo)
    counted = _count(blocks, legend, initial, closed, later)
    gains = _gains(demand, schedule, model, legend, counted)
    plan = Plan(
        setup=setup,
        legend=legend,
        blocks=blocks,
        land=counted.land,
        initial=initial,
        closed=closed,
        zones=None,
        drivers={key: landscape.driver_layer(ds, *key) for keys in dict.fromkeys(drivers) for key in keys},
        steps=tuple(Step(np.array([[gain]]), keys) for gain, keys in zip(np.diff(gains), drivers, strict=True)),
        steps_a_map=schedule.steps_a_map,
    )

    shape, chunks = (len(schedule.years), *grid.shape), (1, *blocks.chunks)
    maps = lazy_run(plan) if folder is None else da.empty(shape, chunks=chunks, dtype=legend.dtype)
    result = landscape.assemble(maps, schedule.years, legend, grid)
    result.attrs = _record(ds, model, schedule, demand, noise, seed, closed is not None)
    if folder is None:
        return result
    return stored_run(plan, result, _settings(model, legend, grid, schedule, result.attrs), folder, overwrite, progress)


class _Census(NamedTuple):
    land: tuple[Block, ...]
    classes: np.ndarray  # cells by (class, closed)
    gains: dict[int, int]  # observed since the start, by year


def _count(blocks: Blocks, legend: Legend, initial: Layer, closed: Layer | None, later: dict[int, Layer]) -> _Census:
    """The one counting pass."""
    graph = Graph(blocks)
    first = graph.read("landuse", initial)
    flags = None if closed is None else graph.read("closed", closed)
    own = graph.map("count", census.count_pairs, first, flags, legend)
    pairs = [
        census.total(
            graph,
            f"transitions{year}",
            graph.map(f"count{year}", census.count_pairs, first, graph.read(f"landuse{year}", layer), legend),
        )
        for year, layer in later.items()
    ]
    results = compute(graph, [*own.values(), *pairs])
    gained = np.ix_(legend.positions(legend.convertible), legend.positions(legend.urban))
    return _Census(
        tuple(block for block, counts in zip(own, results, strict=False) if counts[:-1].any()),
        np.sum(results[: len(own)], axis=0),
        {year: int(counts[gained].sum()) for year, counts in zip(later, results[len(own) :], strict=True)},
    )


def _maps_to_follow(ds: xr.Dataset, schedule: Schedule) -> dict[int, Layer]:
    years = landscape.years_of(ds)
    if years[-1] < schedule.end:
        raise InputError(f'demand="observed" needs a map of {schedule.end} or later, but the last is of {years[-1]}.')
    last = min(year for year in years if year >= schedule.end)
    return {year: landscape.map_of(ds, year) for year in years if schedule.start < year <= last}


def _gains(demand: Any, schedule: Schedule, model: FittedModel, legend: Legend, counted: _Census) -> np.ndarray:
    history, target = model.history, _target(model, legend)
    name = legend.classes[target]
    open_cells, closed_cells = counted.classes[legend.positions(legend.convertible)].sum(0).tolist()
    period = history.end - history.start
    if demand == "markov":
        gains = urban.markov(schedule, open_cells + closed_cells, history.converted / history.convertible, period)
    elif demand == "linear":
        gains = urban.linear(schedule, history.converted, period)
    elif demand == "observed":
        gains = urban.observed(schedule, counted.gains)
    else:
        now = dict(zip(legend.codes, counted.classes.sum(1).tolist(), strict=False))
        gains = urban.explicit(schedule, urban.totals_of(target, demand, now, legend), now[target], name)
    urban.require_room(schedule, gains, open_cells, closed_cells, name)
    return gains


def _drivers_by_step(
    ds: xr.Dataset, model: FittedModel, schedule: Schedule
) -> list[tuple[tuple[str, int | None], ...]]:
    years = (schedule.start + np.floor(schedule.elapsed[:-1])).tolist()
    dates = {name: landscape.driver_dates(ds, name, years) for name in model.drivers}
    return [tuple((name, dated[step]) for name, dated in dates.items()) for step in range(schedule.steps)]


def _target(model: FittedModel, legend: Legend) -> int:
    return next((code for code in legend.urban if legend.classes[code] == model.history.target), legend.urban[0])


def _setup(model: FittedModel, legend: Legend, grid: Grid, noise: bool, seed: int, device: str) -> Setup:
    rule = ModelRule(model, legend, grid, device)
    return Setup(
        rule=rule,
        groups=np.where(legend.roles == CONVERTIBLE, 0, -1).astype(np.int16),
        targets=legend.bytes_of([_target(model, legend)]),
        factors=random_factors(model.model.alpha, noise),
        seed=seed,
        grid_width=grid.shape[1],
        # Redefining a model of one's own in a notebook gives its class a new id.
        identity=f"{rule.learned.digest} {id(type(model.model))} {grid.transform[:6]} {noise} {seed} {device}",
    )


def _record(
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


def _settings(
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

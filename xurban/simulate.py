"""Running a model forward."""

from __future__ import annotations

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from . import record
from .blocks import Blocks, Layer
from .demand import urban
from .demand.schedule import Schedule
from .engine.census import Census, take_census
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
    counted = take_census(blocks, legend, initial, closed, later)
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
    result.attrs = record.attributes(ds, model, schedule, demand, noise, seed, closed is not None)
    if folder is None:
        return result
    return stored_run(
        plan, result, record.settings(model, legend, grid, schedule, result.attrs), folder, overwrite, progress
    )


def _maps_to_follow(ds: xr.Dataset, schedule: Schedule) -> dict[int, Layer]:
    years = landscape.years_of(ds)
    if years[-1] < schedule.end:
        raise InputError(f'demand="observed" needs a map of {schedule.end} or later, but the last is of {years[-1]}.')
    last = min(year for year in years if year >= schedule.end)
    return {year: landscape.map_of(ds, year) for year in years if schedule.start < year <= last}


def _gains(demand: Any, schedule: Schedule, model: FittedModel, legend: Legend, counted: Census) -> np.ndarray:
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

"""Running a model forward."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from . import record
from .blocks import Blocks
from .blocks.submit import thread_count
from .demand.schedule import Schedule
from .engine.lazy import lazy_run
from .engine.plan import Plan, Step
from .engine.rule import Setup, random_factors
from .engine.stored import stored_run
from .errors import InputError, one_of, switch, whole
from .fit import DEVICES, LARGEST_SEED, fit
from .io import landscape
from .io.folder import Folder, Location
from .models.fitted import FittedModel
from .models.protocol import Model, traits_of
from .models.rule import ModelRule
from .quotas import Quotas, Terms

SLOW_MODEL_BLOCKS_A_THREAD = 3
MOST_STATIC_VALUES = 2**24  # in a block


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
        Of a table that does not state its own: "cells", "hectares", "mu" or "km2".
    noise
        False replaces the random factor with its mean.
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
    terms = Terms.read(ds, start, end, steps, demand, units, restricted, zones, allowed, costs)
    legend, grid, schedule = terms.legend, terms.grid, terms.schedule
    seed = whole("seed", seed, 0, LARGEST_SEED)
    one_of("device", device, DEVICES)
    noise, overwrite = switch("noise", noise), switch("overwrite", overwrite)
    folder = None if store is None else Folder.at(store)
    if not isinstance(model, FittedModel):
        terms.require_past()
        model = fit(ds, "auto" if model is None else model, end=schedule.start, seed=seed, device=device)
    if traits_of(model.model).threshold is not None:
        if terms.demand != "markov":
            raise InputError("This model converts by its threshold, so it takes no demand. Leave one of the two out.")
        terms = replace(terms, demand="threshold")

    drivers = _drivers_by_step(ds, model, schedule)
    rule = ModelRule(model, legend, grid, device)
    blocks = _blocks(terms, rule)
    quotas = terms.quotas(model.history, blocks)
    quotas.require_met()
    plan = Plan(
        setup=_setup(model, rule, terms, quotas, noise, seed),
        legend=legend,
        blocks=blocks,
        land=quotas.land,
        initial=terms.initial,
        closed=quotas.closed,
        zones=terms.zoning.layer if terms.zoning else None,
        drivers={key: landscape.driver_layer(ds, *key) for keys in dict.fromkeys(drivers) for key in keys},
        steps=tuple(map(Step, quotas.counts, drivers)),
        steps_a_map=schedule.steps_a_map,
    )

    shape, chunks = (len(schedule.years), *grid.shape), (1, *blocks.chunks)
    maps = lazy_run(plan) if folder is None else da.empty(shape, chunks=chunks, dtype=legend.dtype)
    result = landscape.assemble(maps, schedule.years, legend, grid)
    result.attrs = record.attributes(terms, model, noise, seed)
    if folder is None:
        return result
    return stored_run(plan, result, record.settings(terms, model, result.attrs), folder, overwrite, progress)


def _blocks(terms: Terms, rule: ModelRule) -> Blocks:
    blocks = Blocks.like(terms.initial, rule.halo)
    if not rule.model.needs_neighbour:  # such models are slow enough to be worth more tasks
        blocks = blocks.split(min(SLOW_MODEL_BLOCKS_A_THREAD * thread_count(), 64), rule.halo)
    layers = rule.static_layers + 2 * (len(rule.learned.classes.targets) - 1)
    while layers * np.prod(blocks.largest) > MOST_STATIC_VALUES and blocks != blocks.halved(rule.halo):
        blocks = blocks.halved(rule.halo)
    return blocks


def _drivers_by_step(
    ds: xr.Dataset, model: FittedModel, schedule: Schedule
) -> list[tuple[tuple[str, int | None], ...]]:
    years = (schedule.start + np.floor(schedule.elapsed[:-1])).tolist()
    dates = {name: landscape.driver_dates(ds, name, years) for name in model.drivers}
    return [tuple((name, dated[step]) for name, dated in dates.items()) for step in range(schedule.steps)]


def _setup(model: FittedModel, rule: ModelRule, terms: Terms, quotas: Quotas, noise: bool, seed: int) -> Setup:
    legend, traits = terms.legend, traits_of(model.model)
    own_bytes, targets = legend.bytes_of(legend.codes), model.history.target_codes(legend)
    groups = np.full(256, -1, np.int16)
    groups[own_bytes] = quotas.groups
    # By a threshold, a cell's own class competes for it too.
    by_class = (terms.ease + np.eye(own_bytes.size) * (traits.threshold is not None))[:, legend.positions(targets)]
    ease = np.ones((len(targets), 256), np.float32)
    ease[:, own_bytes] = np.where(quotas.groups >= 0, by_class.T, 1)
    # Redefining a model of one's own in a notebook gives its class a new id.
    identity = rule.learned.digest, id(type(model.model)), terms.grid.transform[:6], noise, seed, rule.learned.device
    return Setup(
        rule=rule,
        groups=groups,
        targets=legend.bytes_of(targets),
        factors=random_factors(model.model.alpha, noise, traits.roulette),
        seed=seed,
        grid_width=terms.grid.shape[1],
        identity=f"{identity} {terms.ease.tolist()} {terms.zoning and len(terms.zoning.labels)}",
        zones=quotas.zones,
        ease=None if (ease == 1).all() else ease,
        threshold=traits.threshold,
        seeding=traits.seeding,
        noise=noise,
    )

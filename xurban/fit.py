"""Learning a model from two maps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from .blocks import Blocks
from .demand.history import History
from .engine.sampling import Survey, Windows
from .errors import InputError, one_of, whole
from .io import dates, landscape
from .io.grid import Grid
from .io.legend import CONVERTIBLE, NODATA, URBAN, Legend
from .models import registry
from .models.classes import Classes
from .models.fitted import FittedModel
from .models.protocol import Model, Samples, traits_of
from .models.rule import places_of
from .models.scaling import Features, Scale

DEVICES = ("auto", "cpu", "cuda")
LARGEST_SEED = 2**63 - 1
# On a small map a sample rate of a few per cent would leave too little to learn from.
FEWEST_SAMPLES = 2000
MOST_CHANGING = 60


def fit(
    ds: xr.Dataset,
    model: str | Model = "auto",
    *,
    start: int | None = None,
    end: int | None = None,
    change: str | None = None,
    drivers: Iterable[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> FittedModel:
    """Learn where land changed between two maps. Nothing after `end` is read.

    Parameters
    ----------
    model
        "logistic", "seaf", "se", "je", "mul", "wsum", "ann", "cart", "flus" or "plus"; a model object from
        `xurban.models` or of your own; or a scikit-learn classifier. "auto" is "logistic".
    start, end
        Years that have a map; by default the first and the last.
    change
        "urban" models urban gain, and "all" every change among the classes that are not frozen.
        The default is "all" for "flus" and "plus", and otherwise "urban".
    drivers
        The drivers to use; by default all. A dated one gives its latest layer not after `start`.
    seed
        Picks the sample and a network's first weights.
    device
        Where a network trains: "cpu", "cuda", or "auto" for a GPU if there is one.
    **options
        For the named model's constructor.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> ds.urban.fit("logistic", start=2000, end=2010, window=5).history.end
    2010
    """
    legend, grid = landscape.legend_of(ds), Grid.of(ds)
    if misplaced := {"allowed", "costs", "zones", "demand", "restricted"} & set(options):
        raise InputError(f"{misplaced.pop()}= belongs to simulate, so that changing it needs no new fit.")
    model = registry.create(model, options)
    traits = traits_of(model)
    change = one_of("change", traits.changes[0] if change is None else change, ["urban", "all"])
    if change not in traits.changes:
        raise InputError(
            f"{registry.name_of(model)} models only change={traits.changes[0]!r}. For all classes, "
            "use 'flus', 'plus', 'ann' or 'logistic'."
        )
    drivers = traits.drivers or drivers
    one_of("device", device, DEVICES)
    seed = whole("seed", seed, 0, LARGEST_SEED)
    start, end = landscape.map_year(ds, "start", start, 0), landscape.map_year(ds, "end", end, -1)
    landscape.require_unsmoothed(ds, "end", end)
    if start >= end:
        raise InputError(f"fit needs two maps, with start before end, but start is {start} and end is {end}.")
    names = (
        landscape.driver_names(ds)
        if drivers is None
        else [drivers]
        if isinstance(drivers, str)
        else list(dict.fromkeys(drivers))
    )
    layers = [landscape.driver_layer(ds, name, landscape.driver_dates(ds, name, [start])[0]) for name in names]

    halo = int(model.window) // 2 if traits.sample_windows else 0
    before, after = landscape.map_of(ds, start), landscape.map_of(ds, end)
    survey = Survey.take(Blocks.like(before, halo), legend, before, after, _strata(legend, change))
    history = History.of(survey.transitions, legend, start, end, change, seed, traits.reads_classes)
    history.require_change()
    classes, totals = Classes.of(history, legend), survey.totals
    if traits.attractors:  # refuses weights for unknown classes
        traits.attractors(classes)
    wanted = min(max(model.sample_rate * totals.sum(), FEWEST_SAMPLES * totals.size // 2), model.max_samples)
    each = max(int(wanted) // int(np.count_nonzero(totals)), 1)
    sizes = np.minimum(totals, each if change == "all" else min(each, totals.min()))
    windows = survey.sample(sizes.tolist(), seed, layers, halo, halo if model.driver_windows else 0)

    scales = [
        Scale.learn(
            name, values[:, values.shape[1] // 2, values.shape[2] // 2], bool(ds[name].attrs.get(dates.CATEGORICAL))
        )
        for name, values in zip(names, windows.drivers, strict=True)
    ]
    extent = [[float(centres.min()), float(centres.max())] for centres in grid.centres()]
    y, x = places_of(grid, extent)
    roles, states = legend.roles[windows.states], classes.by_byte[windows.states]
    samples = Samples(
        features=_features(scales, windows, roles if model.driver_windows else None),
        roles=roles,
        places=np.column_stack([y[windows.rows], x[windows.columns]]),
        converted=windows.strata % 2 == 1,
        prevalence=totals[1::2].sum() / totals.sum(),
        classes=classes,
        states=states,
        after=np.where(windows.strata % 2, np.take(classes.targets, windows.strata // 2), states[:, halo, halo]),
        weights=totals[windows.strata] / sizes[windows.strata],
    )
    del windows  # the raw values are as large as the features
    return FittedModel(model, model.learn(samples, seed, device), scales, extent, history)


def _strata(legend: Legend, change: str) -> np.ndarray:
    """By state bytes (before, after): twice the target's number, plus one if it changed; -1 to leave out."""
    roles = legend.roles
    if change == "urban":
        counted = (roles == CONVERTIBLE)[:, np.newaxis] & (roles != NODATA)
        return np.where(counted, roles == URBAN, -1).astype(np.int8)
    changing = legend.bytes_of(legend.changeable)
    if not 2 <= changing.size <= MOST_CHANGING:
        raise InputError(
            f'change="all" takes from 2 to {MOST_CHANGING} classes that are not frozen, and there are {changing.size}. '
            "Freeze fewer, or merge some with reclassify=."
        )
    strata = np.full((256, 256), -1, np.int8)
    strata[np.ix_(changing, changing)] = 2 * np.arange(changing.size) + (changing[:, np.newaxis] != changing)
    return strata


def _features(scales: list[Scale], windows: Windows, roles: np.ndarray | None) -> np.ndarray:
    count, side = len(windows.rows), 1 if roles is None else roles.shape[1]
    land = None if roles is None else roles.reshape(count, -1) != NODATA
    drivers = [values.reshape(count, -1) for values in windows.drivers]
    flat = Features(scales, drivers, (count, side * side), land).stack()
    return flat.reshape(len(flat), count, side, side).swapaxes(0, 1)

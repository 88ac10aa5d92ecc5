"""Learning a model from two maps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from .blocks import Blocks
from .engine.sampling import Survey, Windows
from .errors import InputError, one_of, whole
from .io import dates, landscape
from .io.grid import Grid
from .io.legend import CONVERTIBLE, NODATA, URBAN, Legend
from .models import registry
from .models.fitted import FittedModel, History
from .models.protocol import Model, Samples
from .models.rule import places_of
from .models.scaling import Features, Scale

DEVICES = ("auto", "cpu", "cuda")
LARGEST_SEED = 2**63 - 1
# On a small map a sample rate of a few per cent would leave too little to learn from.
FEWEST_SAMPLES = 2000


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
    """Learn where land became urban between two maps. Nothing after `end` is read.

    Parameters
    ----------
    model
        "logistic", "seaf" or a `xurban.models.Model`. "auto" is "logistic".
    start, end
        Years that have a map; by default the first and the last.
    change
        "urban": the model is of urban gain.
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
    model = registry.create(model, options)
    one_of("change", "urban" if change is None else change, ["urban"])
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

    halo = int(model.window) // 2
    before, after = landscape.map_of(ds, start), landscape.map_of(ds, end)
    survey = Survey.take(Blocks.like(before, halo), legend, before, after, _strata(legend))
    history = _history(survey, start, end, seed)
    wanted = min(max(model.sample_rate * history.convertible, FEWEST_SAMPLES), model.max_samples)
    each = min(int(wanted) // 2, *survey.totals.tolist())
    windows = survey.sample([each, each], seed, layers, halo, halo if model.driver_windows else 0)

    scales = [
        Scale.learn(
            name, values[:, values.shape[1] // 2, values.shape[2] // 2], bool(ds[name].attrs.get(dates.CATEGORICAL))
        )
        for name, values in zip(names, windows.drivers, strict=True)
    ]
    extent = [[float(centres.min()), float(centres.max())] for centres in grid.centres()]
    y, x = places_of(grid, extent)
    roles = legend.roles[windows.states]
    samples = Samples(
        features=_features(scales, windows, roles if model.driver_windows else None),
        roles=roles,
        places=np.column_stack([y[windows.rows], x[windows.columns]]),
        converted=windows.strata == 1,
        prevalence=history.converted / history.convertible,
    )
    del windows  # the raw values are as large as the features
    return FittedModel(model, model.learn(samples, seed, device), scales, extent, history)


def _strata(legend: Legend) -> np.ndarray:
    """By state bytes (before, after): 0 stayed, 1 became urban, -1 could not or is unknown."""
    roles = legend.roles
    counted = (roles == CONVERTIBLE)[:, np.newaxis] & (roles != NODATA)
    return np.where(counted, roles == URBAN, -1).astype(np.int8)


def _history(survey: Survey, start: int, end: int, seed: int) -> History:
    legend = survey.legend
    stayed, converted = survey.totals.tolist()
    if not converted:
        raise InputError(
            f"There is no change to learn from: none of the {stayed:,} convertible cells became urban from {start} "
            f"to {end}. Check the years, and that urban= and frozen= name the right classes."
        )
    if not stayed:
        raise InputError(f"Every convertible cell became urban from {start} to {end}, so none shows what stays.")
    gains = survey.transitions[legend.positions(legend.convertible)].sum(0)[legend.positions(legend.urban)]
    return History(start, end, stayed + converted, converted, legend.classes[legend.urban[gains.argmax()]], seed)


def _features(scales: list[Scale], windows: Windows, roles: np.ndarray | None) -> np.ndarray:
    count, side = len(windows.rows), 1 if roles is None else roles.shape[1]
    land = None if roles is None else roles.reshape(count, -1) != NODATA
    drivers = [values.reshape(count, -1) for values in windows.drivers]
    flat = Features(scales, drivers, (count, side * side), land).stack()
    return flat.reshape(len(flat), count, side, side).swapaxes(0, 1)

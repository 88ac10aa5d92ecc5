"""Fitting a model to a landscape's past."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import xarray as xr

from .errors import InputError, listed, one_of, whole
from .io import landscape
from .io.layers import Frame
from .learning import Lesson
from .models import registry
from .models.auto import Auto
from .models.fitted import FittedModel
from .models.inputs import driver_layers
from .models.protocol import Model, traits_of
from .models.vca import VCA
from .tuning import tuned
from .vca import fit as vca

DEVICES = ("auto", "cpu", "cuda")
LARGEST_SEED = 2**63 - 2**16
RUN_ARGUMENTS = {"allowed", "costs", "zones", "demand", "restricted", "rules", "pattern"}


def fit(
    ds: xr.Dataset,
    model: str | Model | VCA = "auto",
    *,
    start: int | None = None,
    end: int | None = None,
    change: str | None = None,
    drivers: Iterable[str] | None = None,
    mask: Any = None,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> FittedModel:
    """Learn where land changed from `start` to `end`. Nothing after `end` is read.

    Parameters
    ----------
    model
        "auto", "logistic", "seaf", "se", "je", "mul", "wsum", "ann", "cart", "flus" or "plus"; a model object
        from `xurban.models` or of your own; or a scikit-learn classifier. For parcels "avca" or "vca",
        where "auto" is the first if they have roads or travel times.
    start, end
        Years that have a map; by default the first and the last. Only "auto" reads those between.
    change
        "urban" models urban gain, and "all" every change among the classes that are not frozen.
        The default is "all" for "flus", "plus" and parcels, and otherwise "urban".
    drivers
        The drivers to use; by default all. A dated one gives its latest layer not after `start`.
    mask
        True on the cells to learn from, or polygons. The rates of Markov and linear demand are theirs too.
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
    if misplaced := RUN_ARGUMENTS & set(options):
        raise InputError(f"{misplaced.pop()}= belongs to simulate, so that changing it needs no new fit.")
    if landscape.has_parcels(ds) and isinstance(model, str) and model == "auto":
        model = vca.default_model(ds)
    model = registry.create(model, options)
    lesson = lesson_for(ds, model, start, end, change, drivers, seed, device)
    if isinstance(model, VCA):
        return vca.learn(lesson, model, mask)
    if mask is not None:
        lesson = replace(lesson, ds=landscape.hidden_after(ds, lesson.start, Frame.of(ds).flags("mask", mask)))
    return finished(lesson, lesson.learn(model))


def fit_up_to(ds: xr.Dataset, model: str | Model, year: int, seed: int, device: str) -> FittedModel:
    """For a run from `year`. It starts where the fit ends, so no parcels need holding out."""
    on_parcels = landscape.has_parcels(ds) and model in ("auto", "avca", "vca")
    options: dict[str, Any] = {"holdout": 0} if on_parcels else {}
    return fit(ds, model, end=year, seed=seed, device=device, **options)


def finished(lesson: Lesson, fitted: FittedModel) -> FittedModel:
    return tuned(lesson, fitted) if isinstance(fitted.model, Auto) else fitted


def refitted(ds: xr.Dataset, model: FittedModel, seed: int, device: str) -> FittedModel:
    """With the same settings, tuned ones included, from another sample."""
    history = model.history
    lesson = lesson_for(ds, model.model, history.start, history.end, model.change, model.drivers, seed, device)
    if isinstance(model.model, VCA):  # the same parcels stay held out
        return vca.learn(replace(lesson, seed=history.seed), model.model, draw=seed)
    return replace(lesson.learn(model.model), pattern=model.pattern, calibrated_through=model.calibrated_through)


def lesson_for(
    ds: xr.Dataset,
    model: Model,
    start: int | None,
    end: int | None,
    change: str | None,
    drivers: Iterable[str] | None,
    seed: int,
    device: str,
) -> Lesson:
    """The arguments of `fit`, checked."""
    landscape.legend_of(ds)
    vca.require_suited(ds, model)
    traits = traits_of(model)
    change = one_of("change", traits.changes[0] if change is None else change, ["urban", "all"])
    if change not in traits.changes and isinstance(model, VCA):
        raise InputError("Models of parcels learn every change. To simulate only some, pass allowed= to simulate.")
    if change not in traits.changes:
        raise InputError(
            f"{registry.name_of(model)} models only change={traits.changes[0]!r}. For all classes, "
            "use 'auto', 'flus', 'plus', 'ann' or 'logistic'."
        )
    start, end = landscape.map_year(ds, "start", start, 0), landscape.map_year(ds, "end", end, -1)
    landscape.require_unsmoothed(ds, "end", end)
    if start >= end:
        raise InputError(f"fit needs two maps, with start before end, but start is {start} and end is {end}.")
    drivers = traits.drivers or (landscape.driver_names(ds) if drivers is None else drivers)
    names = list(dict.fromkeys(listed(drivers)))
    driver_layers(ds, names, start)  # refuses unknown ones before anything is read
    return Lesson(
        ds, start, end, change, names, whole("seed", seed, 0, LARGEST_SEED), one_of("device", device, DEVICES)
    )

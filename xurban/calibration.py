"""Searching a model's settings by how well they forecast the past."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .engine.shaping import Pattern
from .errors import InputError, one_of, switch, whole
from .fit import finished, lesson_for
from .io import landscape
from .members import Member, observed_pattern
from .metrics import growth_pattern
from .models import registry
from .models.fitted import FittedModel
from .models.protocol import Model, plain, traits_of
from .models.vca import VCA
from .scenario import Scenario
from .terms import Stage, Terms
from .trials import try_out
from .vca import fit as vca
from .vca import trials as vca_trials

PATTERN_SETTINGS = [field.name for field in dataclasses.fields(Pattern)]
SHOWN = ["fom", "pattern_error", "mei", "patches", "outlying_area_share", "infill_area_share", "predicted_change"]
OBJECTIVES: dict[str, Callable[[pd.Series], float]] = {
    "fom": lambda trial: trial["fom"],
    "pattern": lambda trial: -trial["pattern_error"],
    "both": lambda trial: trial["fom"] * (1 - trial["pattern_error"]),
}
DEFAULT_TRIALS, MOST_TRIALS = 24, 10_000


class Calibration(NamedTuple):
    """What `calibrate` returns: the model with the best settings, and a row for each trial, the best first."""

    model: FittedModel
    trials: pd.DataFrame


def calibrate(
    ds: xr.Dataset,
    model: str | Model,
    space: Mapping[str, Any],
    objective: str | Callable[[pd.Series], float] = "fom",
    *,
    start: int | None = None,
    split: int | None = None,
    end: int | None = None,
    trials: int | None = None,
    steps: int | None = None,
    noise: bool = True,
    change: str | None = None,
    drivers: Any = None,
    seed: int = 0,
    device: str = "auto",
) -> Calibration:
    """Find the settings that best forecast `split` to `end` from the maps before. Nothing after `end` is read.

    Parameters
    ----------
    model
        A name, or an unfitted model with the options that stay fixed.
    space
        For each of the model's options, or each setting of `Pattern`: a list of values, or a range `(low, high)`.
    objective
        "fom", "pattern", "both", or a function of a row of the trials; the highest wins.
    start, split, end
        Years that have a map; by default the first, the one nearest the middle, and the last. With only two
        maps, trials are fitted and scored on the same period.
    trials
        How many to draw. By default every combination of lists, or 24 if there is a range.
    steps, noise
        As in `simulate`. Trials get the observed demand, and all the same random draws.
    change, drivers, seed, device
        As in `fit`.

    Returns
    -------
    `model`, fitted with the best settings on `start` to `end`; and `trials`, the best first.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> best, trials = ds.urban.calibrate("logistic", {"window": [3, 5], "alpha": [0.05, 5]}, end=2010)
    >>> len(trials), best.model.alpha
    (4, 0.05)
    """
    if isinstance(model, FittedModel):
        raise InputError("calibrate fits each trial anew. Pass model.model, with any drivers=, change= and end=.")
    base = registry.create(vca.default_model(ds) if landscape.has_parcels(ds) and model == "auto" else model, {})
    lesson, noise = lesson_for(ds, base, start, end, change, drivers, seed, device), switch("noise", noise)
    score = objective if callable(objective) else OBJECTIVES[one_of("objective", objective, OBJECTIVES)]
    settings = _drawn(base, space, trials, lesson.seed)
    between = [year for year in landscape.years_of(ds) if lesson.start < year < lesson.end]
    if split is not None and landscape.map_year(ds, "split", split, 0) not in between:
        raise InputError(f"split={split} must lie between start, {lesson.start}, and end, {lesson.end}.")
    split = split or min(between, key=lambda year: abs(2 * year - lesson.start - lesson.end), default=None)
    early, origin = replace(lesson, end=split or lesson.end), split or lesson.start

    variants = [_with(base, own) for own in settings]
    if isinstance(base, VCA):
        if objective in ("pattern", "both") or set(space) - set(vars(base)):
            raise InputError("Parcels have no pattern of patches to calibrate.")
        table = _ranked(settings, vca_trials.try_out(lesson, variants, split, steps, noise), score, vca_trials.SHOWN)
        return Calibration(replace(vca.learn(lesson, variants[table.index[0]]), calibrated_through=lesson.end), table)
    dynamic = traits_of(base).dynamic
    keys = [repr({key: value for key, value in vars(variant).items() if key not in dynamic}) for variant in variants]
    distinct = dict(zip(keys, variants, strict=True))
    learned = dict(zip(distinct, early.learn_each(list(distinct.values())), strict=True))
    stage = Stage.read(ds, origin, lesson.end, steps, None, None)
    observed = growth_pattern(*ds["landuse"].sel(year=[origin, lesson.end]), urban=stage.legend.urban)
    members, patterns = [], []
    for own, variant, key in zip(settings, variants, keys, strict=True):
        shaped = {name: value for name, value in own.items() if name in PATTERN_SETTINGS and name not in vars(base)}
        if shaped and not noise:
            raise InputError("Runs without noise drop their model's pattern, so calibrate one with noise=True.")
        patterns.append(_pattern(observed_pattern(observed), shaped) if shaped else None)
        demand = "observed" if traits_of(variant).threshold is None else None
        terms = Terms.read(stage, Scenario(demand=demand, pattern=patterns[-1]))
        members.append(Member(replace(learned[key], model=variant), terms, lesson.seed, noise))

    found = try_out(stage, members, device)
    found["pattern_error"] = _pattern_error(found, observed)
    table = _ranked(settings, found, score, SHOWN)
    best = int(table.index[0])
    winner = finished(lesson, lesson.learn(variants[best]) if split else members[best].model)
    return Calibration(
        replace(winner, pattern=patterns[best] or winner.pattern, calibrated_through=lesson.end),
        table,
    )


def _ranked(settings: list[dict[str, Any]], found: pd.DataFrame, score: Callable, shown: list[str]) -> pd.DataFrame:
    table = pd.concat([pd.DataFrame(settings), found], axis=1)
    table.insert(len(settings[0]), "objective", table.apply(score, axis=1).astype(float))
    if table["objective"].isna().all():
        raise InputError("No trial has a score: did any land change in the period that is scored?")
    table = table.sort_values("objective", ascending=False, kind="stable")
    return table[[*settings[0], "objective", *shown]].rename_axis("trial")


def _pattern(observed: Pattern, settings: dict[str, Any]) -> Pattern:
    """A share that is not being tried gives way to one that is."""
    outlying = settings.get("outlying", min(observed.outlying, 1 - (settings.get("infill") or 0)))
    infill = settings.get("infill", observed.infill)
    settings = settings | {"outlying": outlying, "infill": infill and min(infill, 1 - outlying)}
    return replace(observed, **settings)


def _pattern_error(found: pd.DataFrame, observed: pd.Series) -> pd.Series:
    """The mean of four gaps from 0 to 1: in MEI, in the number of patches, and in two shares of the area."""
    gaps = (found - observed).abs()
    patches = gaps["patches"] / np.maximum(found["patches"], observed["patches"])
    return (gaps["mei"] / 100 + patches + gaps["outlying_area_share"] + gaps["infill_area_share"]) / 4


def _drawn(base: Any, space: Any, trials: int | None, seed: int) -> list[dict[str, Any]]:
    from scipy.stats import qmc
    from sklearn.model_selection import ParameterGrid

    if not isinstance(space, Mapping) or not space:
        raise InputError(
            f"space must give values to try, as in {{'window': [3, 5, 7], 'alpha': (0, 1)}}, not {space!r}."
        )
    ranges, lists = {}, {}
    for name, values in space.items():
        one_of("setting in space:", name, [*vars(base), *PATTERN_SETTINGS])
        if isinstance(values, tuple) and len(values) == 2 and all(isinstance(end, int | float) for end in values):
            ranges[name] = values
        elif isinstance(values, list | tuple | range | np.ndarray) and len(values):
            lists[name] = list(map(plain, values))
        else:
            raise InputError(f"space[{name!r}] must be a list of values or a range (low, high), not {values!r}.")
    size = math.prod(map(len, lists.values()))
    count = whole("trials", (DEFAULT_TRIALS if ranges else size) if trials is None else trials, 1, MOST_TRIALS)
    grid, rng = ParameterGrid(lists), np.random.default_rng(seed)
    picks = range(size) if count >= size else rng.choice(size, count, replace=False)
    settings = [grid[int(pick)] for pick in (np.resize(picks, count) if ranges else picks)]
    # A Latin hypercube covers each range evenly, however few the trials.
    for own, point in zip(settings, qmc.LatinHypercube(len(ranges), rng=rng).random(count), strict=False):
        for (name, (low, high)), share in zip(ranges.items(), point.tolist(), strict=True):
            if isinstance(getattr(base, name, None), int) and isinstance(low + high, int):
                values = range(low | 1, high + 1, 2) if name == "window" else range(low, high + 1)
                own[name] = values[int(share * len(values))] if values else low
            else:
                own[name] = low + share * (high - low)
    return [{name: own[name] for name in space} for own in settings]


def _with(base: Any, settings: dict[str, Any]) -> Any:
    options = {name: value for name, value in settings.items() if name in vars(base)}
    return registry.create(type(base)(**vars(base) | options), {})

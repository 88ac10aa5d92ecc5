"""Scores that no model has seen the answers to: forecasts from earlier dates, or squares that were held out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from .errors import InputError, whole
from .evaluate import evaluate
from .fit import fit
from .io import landscape
from .io.layers import Frame
from .models import registry
from .models.fitted import FittedModel
from .models.protocol import traits_of
from .simulate import simulate

SQUARES = 100
COUNTS = ["hits", "wrong_hits", "misses", "false_alarms"]


def backtest(
    ds: xr.Dataset,
    models: Any = "auto",
    *,
    origins: Iterable[int] | int | None = None,
    start: int | None = None,
    horizon: int | None = None,
    change: str | None = None,
    drivers: Iterable[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> pd.DataFrame:
    """Rolling-origin validation: from each date, fit on the maps up to it, and score every later one.

    Parameters
    ----------
    models
        A name or an unfitted model, a list of them, or a mapping of them by label.
    origins
        The years to forecast from; by default all but the first and the last.
    horizon
        The most years to look ahead.
    start, change, drivers, seed, device
        As in `fit`. By default all models are of urban gain, so that their scores compare.
    **options
        For `simulate`, such as `noise=False`.

    Returns
    -------
    The scores of `evaluate`, with a row for each (model, origin, year).

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.backtest("logistic", origins=[2010]).index.tolist()
    [('logistic', 2010, 2015), ('logistic', 2010, 2020)]
    """
    first, named = landscape.map_year(ds, "start", start, 0), _named(models)
    years = [year for year in landscape.years_of(ds) if year >= first]
    _refuse_options(options, "end")
    origins = [origins] if isinstance(origins, int | np.integer) else origins
    if len(years) < 3:
        raise InputError(f"backtest needs three maps or more, and there are {len(years)}. See cross_validate.")
    origins = years[1:-1] if origins is None else [landscape.map_year(ds, "origins", year, 0) for year in origins]
    reach = math.inf if horizon is None else whole("horizon", horizon, 1)
    rows: dict[tuple[str, int, int], pd.Series] = {}
    for name, model in named.items():
        for origin in origins:
            if later := [year for year in years if origin < year <= origin + reach]:
                fitted = fit(
                    ds,
                    model,
                    start=first,
                    end=origin,
                    drivers=drivers,
                    change=change or "urban",
                    seed=seed,
                    device=device,
                )
                sim = simulate(ds, fitted, start=origin, end=later[-1], seed=seed, device=device, **options)
                kept = sim.sel(year=[year for year in landscape.years_of(sim) if year in later]).persist()
                rows |= {(name, origin, year): evaluate(ds, kept, year=year) for year in landscape.years_of(kept)}
    if not rows:
        raise InputError(f"No map lies within the horizon after any of the origins {origins}. The years are {years}.")
    return pd.DataFrame(rows).T.rename_axis(["model", "origin", "year"])


def cross_validate(
    ds: xr.Dataset,
    models: Any = "auto",
    *,
    start: int | None = None,
    end: int | None = None,
    folds: int = 5,
    block: int | None = None,
    change: str | None = None,
    drivers: Iterable[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> pd.DataFrame:
    """Spatial-block cross-validation, for studies with two dates: fit without some squares, and score those.

    Each fold gets its observed demand, so this tests where change happens, and not how much.

    Parameters
    ----------
    start, end
        The two maps; by default the first and the last.
    folds, block
        The squares, of `block` cells a side, are dealt into `folds` at random. By default the grid has about 100.
    models, change, drivers, seed, device, **options
        As in `backtest`.

    Returns
    -------
    A row for each model: the `fom` of all folds' cells together with its counts, its standard deviation among
    the folds, and the means of the folds' baselines and kappas.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> scores = ds.urban.cross_validate("logistic", folds=2).loc["logistic"]
    >>> bool(scores["fom"] > scores["fom_random"])
    True
    """
    start, end = landscape.map_year(ds, "start", start, 0), landscape.map_year(ds, "end", end, -1)
    _refuse_options(options, "demand", "zones")
    folds, named, blocks = whole("folds", folds, 2, 100), _named(models), Frame.of(ds).blocks
    side = max(math.isqrt(math.prod(blocks.shape) // SQUARES), 1) if block is None else whole("block", block, 1)
    across = [-(-size // side) for size in blocks.shape]
    if not folds <= math.prod(across) <= 10**6:
        raise InputError(
            f"block={side} cuts the grid into {math.prod(across):,} squares; it takes from {folds} to a million."
        )
    dealt = np.random.default_rng(whole("seed", seed, 0)).permutation(math.prod(across)).reshape(across) % folds
    rows, columns = (
        da.arange(size, chunks=(sizes,)) // side for size, sizes in zip(blocks.shape, blocks.chunks, strict=True)
    )
    layer = da.blockwise(
        lambda y, x: dealt[np.ix_(y, x)].astype(np.int32), "yx", rows, "y", columns, "x", dtype=np.int32
    )
    pair, results = ds.sel(year=sorted({start, end})), {}
    for name, model in named.items():
        scores = []
        for fold in range(folds):
            fitted = fit(
                pair,
                model,
                start=start,
                end=end,
                mask=layer != fold,
                drivers=drivers,
                change=change or "urban",
                seed=seed,
                device=device,
            )
            demand = "observed" if traits_of(fitted.model).threshold is None else "markov"
            sim = simulate(
                pair, fitted, start=start, end=end, demand=demand, zones=layer, seed=seed, device=device, **options
            )
            scores.append(evaluate(pair, sim, mask=layer == fold))
        table = pd.DataFrame(scores)
        counts = table[COUNTS].sum()
        means = table[["fom_random", "fom_neighbourhood", "kappa", "kappa_simulation"]].mean()
        results[name] = {
            "fom": counts["hits"] / (counts.sum() or np.nan),
            "fom_std": table["fom"].std(),
            **means,
            **counts,
        }
    return pd.DataFrame(results).T.rename_axis("model")


def _refuse_options(options: Mapping[str, Any], *fixed: str) -> None:
    for name in {*fixed, "store", "scenarios"} & set(options):
        raise InputError(f"{name}= cannot be passed here, as each trial makes a run of its own.")


def _named(models: Any) -> dict[str, Any]:
    listed = (
        models.values() if isinstance(models, Mapping) else models if isinstance(models, list | tuple) else [models]
    )
    if not listed or any(isinstance(model, FittedModel) for model in listed):
        raise InputError(
            "models must hold names or unfitted models, as each is fitted anew. Of a fitted one, pass .model."
        )
    created = [registry.create(model, {}) for model in listed]
    names = list(models) if isinstance(models, Mapping) else list(map(registry.name_of, created))
    if len(set(names)) < len(names):
        raise InputError(f"Several models have the same name: {names}. Pass a mapping that labels them.")
    return dict(zip(names, created, strict=True))

"""Several runs in one table, those of other programs included."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .blocks import compute
from .errors import InputError, number, one_of, switch, whole
from .io import landscape
from .io.dates import by_year
from .io.folder import CHECKPOINT, FORMAT, Folder
from .io.layers import Frame, open_tiles
from .io.store import open_zarr
from .io.zones import Zoning
from .metrics.bootstrap import SQUARES, in_squares, resampled_foms
from .metrics.caveats import FLAGS, caveats_of
from .metrics.change import Change
from .metrics.crosstab import Counts, count_cells
from .metrics.expansion import find_growth
from .metrics.growth import pattern_of
from .metrics.maps import Maps
from .metrics.pairing import CHANGES, map_in, observed_map, require_comparable, start_of
from .metrics.scores import scores_of
from .vca.evaluate import HELD_OUT, Trial
from .vca.fit import lots

SCORES = [
    "fom_random",
    "fom_neighbourhood",
    "producers_accuracy",
    "users_accuracy",
    "overall_accuracy",
    "overall_accuracy_no_change",
    "kappa",
    "kappa_no_change",
    "kappa_simulation",
    "predicted_change",
    "observed_change",
]
PATTERN = ["mei", "outlying_share", "patches"]
SETTINGS = ["model", "demand", "steps", "alpha", "noise", "fit_period"]
# Each run's counts, then each one's by square; what is change; the squares' side; and further columns.
Counted = tuple[list[Counts], Change, int, dict[str, Any]]


def compare(
    ds: xr.Dataset,
    runs: Mapping[Any, Any],
    *,
    start: int | None = None,
    year: int | None = None,
    change: str | None = None,
    mask: Any = None,
    changeable: bool = False,
    reference: Any = None,
    block: int | None = None,
    resamples: int = 2000,
    confidence: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Score several runs on the cells that all of them have, by one definition of change.

    Parameters
    ----------
    runs
        For each name: what `simulate` returned, the path of a stored run, or another program's map of `year`
        with the landscape's codes, as a path or a DataArray.
    start, year
        By default the runs' own start, and the last year that they and the landscape all have. With maps
        alone, a landscape of more than two years needs both.
    change
        "urban" or "all". By default the runs' own if they agree, and otherwise "urban".
    mask, changeable
        As in `evaluate`.
    reference
        The name of the run whose FoM is subtracted from each; by default the first.
    block
        The side of the squares that the bootstrap resamples: in cells, or metres for parcels. By default there are 400.
    resamples, confidence, seed
        Of the bootstrap's percentile intervals. They are NaN if under ten squares hold change.

    Returns
    -------
    A row for each run: `fom` from `fom_low` to `fom_high`; its `difference` from the reference, from
    `difference_low` to `difference_high`; baselines, other scores and pattern; how the run was made, and the
    flags of `evaluate`. What a bare map cannot tell is missing. The table's `attrs` hold what all rows share.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> runs = {f"{steps} steps": ds.urban.simulate("logistic", start=2010, end=2020, steps=steps) for steps in (1, 10)}
    >>> ds.urban.compare(runs)["steps"].to_dict()
    {'1 steps': 1, '10 steps': 10}
    """
    landscape.legend_of(ds)
    if not isinstance(runs, Mapping) or not runs:
        raise InputError("runs must map names to runs or maps, as in {'SEAF': sim, 'FLUS': 'flus_2020.tif'}.")
    names = list(runs)
    if (reference := names[0] if reference is None else reference) not in names:
        raise InputError(f"reference={reference!r} is not among the runs: {names}.")
    changeable, seed = switch("changeable", changeable), whole("seed", seed, 0)
    resamples, confidence = whole("resamples", resamples, 100, 10**6), number("confidence", confidence, 0.5, 0.999)
    opened = {f"runs[{name!r}]": _opened(given) for name, given in runs.items()}
    sims = {label: run for label, run in opened.items() if _is_run(run)}
    for label, sim in sims.items():
        require_comparable(ds, sim, label)
    start, year = _period(ds, sims, start, year)
    own = {sim.attrs.get("change", "urban") for sim in sims.values()}
    change = one_of("change", (own.pop() if len(own) == 1 else "urban") if change is None else change, CHANGES)
    if landscape.has_parcels(ds) and len(sims) < len(names):
        raise InputError("On parcels, each of runs must be a run. Bring a raster's onto them with from_raster.")
    count = _on_parcels if landscape.has_parcels(ds) else _on_cells
    counted, scored, block, extra = count(ds, opened, start, year, change, mask, block)
    counted = [counts.changeable(scored) if changeable else counts for counts in counted]

    scores = [scores_of(counts, scored, True) for counts in counted[: len(names)]]
    foms = np.array([score["fom"][0] for score in scores])
    columns = _intervals(foms, counted[len(names) :], scored, names.index(reference), resamples, confidence, seed)
    columns |= {key: [score[key][0] for score in scores] for key in SCORES}
    made = [_how_made(ds, sims[label], start, year) if label in sims else {} for label in opened]
    described = {key: pd.array([record.get(key) for record in made]) for key in SETTINGS}
    flags = {key: [record.get(key, np.nan) for record in made] for key in FLAGS if key not in extra}
    table = pd.DataFrame(columns | extra | described | flags, pd.Index(names, name="run", tupleize_cols=False))
    table.attrs = {"start": start, "year": year, "change": change, "cells": int(scores[0]["cells"][0])}
    table.attrs |= {"reference": reference, "block": block, "resamples": resamples, "confidence": confidence}
    return table


def _on_parcels(
    ds: xr.Dataset, runs: dict[str, Any], start: int, year: int, change: str, mask: Any, block: int | None
) -> Counted:
    trials = [Trial.open(ds, sim, year, change, mask, None) for sim in runs.values()]
    scored, side = np.all([own.scored for own in trials], 0), None if block is None else whole("block", block, 1)
    side = side or max(round(np.sqrt(ds["area"].to_numpy().sum() / SQUARES)), 1)
    squares = Zoning(np.unique(lots(ds, side, 0), return_inverse=True)[1], {})
    trial = replace(trials[0], scored=scored, runs=[own.runs[0] for own in trials])
    counted = trial.counts(None, "area", False, True) + trial.counts(squares, "area", False, False)
    flags = {key: [own.caveats.flags[key] for own in trials] for key in ("in_sample", HELD_OUT)}
    return counted, trial.change, side, flags


def _on_cells(
    ds: xr.Dataset, opened: dict[str, Any], start: int, year: int, change: str, mask: Any, block: int | None
) -> Counted:
    legend, observed = landscape.legend_of(ds), observed_map(ds, start, year)
    finals = {
        label: map_in(run, f"{label}: year", year) if _is_run(run) else _placed(ds, label, run, observed, year)
        for label, run in opened.items()
    }
    rasters = {"initial": map_in(ds, "start", start), "observed": observed, **finals}
    maps = Maps.open(rasters, legend.urban, legend.frozen, mask).where_all_valid()
    scored, (squared, block) = Change(maps.urban if change == "urban" else (), maps.frozen), in_squares(maps, block)
    tasks = [pattern_of(maps, label, find_growth(maps, "initial", label)) for label in ["observed", *finals]]
    tasks += [count_cells(maps, label, scored) for label in finals]
    tasks += [count_cells(squared, label, None) for label in finals]
    (_, real), *results = compute(maps.graph, tasks)
    columns: dict[str, Any] = {}
    for key in PATTERN:
        columns |= {key: [figures[key][0] for _, figures in results[: len(finals)]], f"{key}_observed": real[key][0]}
    return results[len(finals) :], scored, block, columns


def _is_run(given: Any) -> bool:
    return isinstance(given, xr.Dataset) and "landuse" in given


def _opened(given: Any) -> Any:
    """The run that a path stands for, if xurban stored one there."""
    if not isinstance(given, str | os.PathLike):
        return given
    path = os.fspath(given).rstrip("/")
    if not path.lower().endswith(".zarr") and not os.path.isdir(os.path.expanduser(path)):
        return given
    folder = Folder.at(given)
    return open_zarr(given) if FORMAT in folder.attrs() or CHECKPOINT in folder.entries() else given


def _period(ds: xr.Dataset, sims: dict[str, xr.Dataset], start: int | None, year: int | None) -> tuple[int, int]:
    years = landscape.years_of(ds)
    starts = {label: start_of(sim) for label, sim in sims.items()}
    starts |= {} if start is None else {"start=": whole("start", start)}
    if len(set(starts.values())) > 1:
        raise InputError(f"The starts differ, so the runs did not forecast the same change: {starts}. Use one start.")
    if not sims and None in (start, year) and len(years) > 2:
        raise InputError(f"The maps do not say which period they cover. Pass start= and year=, from {years}.")
    start = next(iter(starts.values()), years[0])
    shared = set(years).intersection(*map(landscape.years_of, sims.values()))
    if year is None and max(shared, default=start) <= start:
        raise InputError(f"The runs share no year after {start} with the landscape, whose years are {years}.")
    return start, max(shared) if year is None else whole("year", year)


def _placed(ds: xr.Dataset, label: str, raster: Any, like: xr.DataArray, year: int) -> xr.DataArray:
    """Another program's map, read as `open_landscape` would: aligned, and with its codes checked."""
    if (dated := by_year(label, raster)) is not None:
        if year not in dated:
            raise InputError(f"{label} has no map of {year}; its years are {list(dated)}. Pass year= with one of them.")
        raster = dated[year]
    legend = landscape.legend_of(ds)
    layer, _ = Frame.of(ds).classes(open_tiles(label, raster), legend, legend.nodata, {}, None)
    return like.transpose("y", "x").copy(deep=False, data=layer)


def _intervals(
    foms: np.ndarray,
    by_square: list[Counts],
    change: Change,
    reference: int,
    resamples: int,
    confidence: float,
    seed: int,
) -> dict[str, Any]:
    scores = [scores_of(counts, change, False) for counts in by_square]
    hits = np.array([score["hits"] for score in scores])
    changed = np.array([score["cells"] - score["null_successes"] for score in scores])
    drawn = resampled_foms(hits, changed, resamples, seed)
    columns: dict[str, Any] = {}
    figures = {"fom": (foms, drawn), "difference": (foms - foms[reference], drawn - drawn[:, [reference]])}
    for key, (value, draws) in figures.items():
        low, high = pd.DataFrame(draws).quantile([(1 - confidence) / 2, (1 + confidence) / 2]).to_numpy()
        columns |= {key: value, f"{key}_low": low, f"{key}_high": high}
    return columns


def _how_made(ds: xr.Dataset, sim: xr.Dataset, start: int, year: int) -> dict[str, Any]:
    record = sim.attrs
    if "model" not in record:
        return {}
    derived = {
        "alpha": json.loads(record.get("model_options", "{}")).get("alpha"),
        "noise": bool(record["noise"]) if "noise" in record else None,
        "fit_period": f"{record['fit_start']}-{record['fit_end']}" if "fit_start" in record else None,
    }
    return record | derived | caveats_of(ds, sim, start, year).flags

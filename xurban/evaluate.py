"""Scoring a run against the map that was observed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .blocks import Node, compute
from .errors import InputError, switch
from .io import landscape
from .metrics.agreement import confusion_of
from .metrics.assessment import Assessment, findings, left_out, score_table
from .metrics.caveats import Caveats, caveats_of
from .metrics.change import Change
from .metrics.configuration import LANDSCAPE, metrics_of
from .metrics.crosstab import Counts, count_cells
from .metrics.expansion import find_growth
from .metrics.growth import Pattern, pattern_of
from .metrics.maps import Maps
from .metrics.mosaic import Mosaic, find_mosaic
from .metrics.pairing import CHANGES, mean_and_spread, paired_maps
from .metrics.resolution import FACTORS, coarser_scores
from .metrics.scores import scores_of
from .vca import evaluate as vca

__all__ = ["Assessment", "assess", "evaluate"]


FINAL = ["simulated", "observed"]
GROWTH_FIGURES = ["patches", "cells", "mei", "area_weighted_mei"]
UNITLESS_FORM = ["np", "lpi", "lsi", "shape_mn", "ai"]
METRIC_FORM = ["area_mn", "area_md", "ed"]


class Trial(NamedTuple):
    """A run's map beside the first and the observed one."""

    maps: Maps
    change: Change
    start: int
    year: int
    caveats: Caveats


def evaluate(
    ds: xr.Dataset,
    sim: xr.Dataset,
    *,
    year: int | None = None,
    change: str | None = None,
    mask: Any = None,
    zones: Any = None,
    changeable: bool = False,
    baselines: bool = True,
    weight: str = "area",
    held_out: bool | None = None,
) -> Any:
    """Score the change that `sim` made since its start against the landscape's map of `year`.

    Parameters
    ----------
    sim
        What `simulate` returned. Persist it first if it has other uses, or it is computed twice.
    year
        By default the last simulated year.
    change
        "urban" scores urban gain and "all" every change of class; by default the run's own.
    mask
        True on the cells to score, or polygons.
    zones
        A layer's name, a raster of whole numbers, or `(polygons, column)`.
    changeable, baselines
        As in `xurban.metrics.compare`.
    weight
        Whether parcels count by their "area", in square metres, or each once: "count".
    held_out
        Whether to score only the parcels that the fit held out. By default it does if the fit period overlaps the
        run, and the flag `held_out` says so. Parcels have no expansion index.

    Returns
    -------
    A Series, or a DataFrame with a row for each zone: the scores of `xurban.metrics.compare` with its three
    baselines, and the mean expansion index of the simulated growth (`mei`) beside that of the observed
    (`mei_observed`). Four flags are 1 if the run knew more than a forecast can: `in_sample` (fitted or
    calibrated on maps after its start), `observed_demand`, `smoothed_maps` and `later_drivers`.

    Of an ensemble, each score is the mean over the runs, with its standard deviation as `fom_std` and so on.
    `producers_accuracy` is then the cumulative producer's accuracy of the A-VCA paper.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> scores = ds.urban.evaluate(ds.urban.simulate("logistic", start=2010, end=2020))
    >>> bool(scores["fom_random"] < scores["fom"] < 1)
    True
    """
    changeable, baselines = switch("changeable", changeable), switch("baselines", baselines)
    if landscape.has_parcels(ds):
        return vca.evaluate(
            ds,
            sim,
            vca.Trial.open(ds, sim, year, change, mask, held_out, ensemble=True),
            zones,
            weight,
            changeable,
            baselines,
        )
    _require_parcel_free(weight, held_out)
    trial = _open_trial(ds, sim, year, change, mask, ensemble=True)
    maps, runs = trial.maps.with_zones(zones, ds), list(trial.maps.sources)[2:]
    observed, *results = compute(
        maps.graph,
        [_pattern(maps, "observed")]
        + [count_cells(maps, run, trial.change if baselines else None) for run in runs]
        + [_pattern(maps, run) for run in runs],
    )
    tables = [
        _table(trial, maps, counts.changeable(trial.change) if changeable else counts, [own, observed], baselines)
        for counts, own in zip(results, results[len(runs) :], strict=False)
    ]
    table = mean_and_spread(tables) if "run" in sim.dims else tables[0]
    return table.rename(trial.year) if zones is None else table


def assess(
    ds: xr.Dataset,
    sim: xr.Dataset,
    *,
    year: int | None = None,
    change: str | None = None,
    mask: Any = None,
    zones: Any = None,
    changeable: bool = False,
    factors: Iterable[int] = FACTORS,
    weight: str = "area",
    held_out: bool | None = None,
) -> Assessment:
    """All that a reader needs to judge a run, from one pass over the maps.

    `factors` are those of `xurban.metrics.by_resolution`, and the other arguments those of `evaluate`.

    Returns
    -------
    The tables `scores` (the run beside three baselines), `confusion`, `by_resolution`, `pattern` (simulated
    beside observed) and, if asked for, `zones`; and `caveats`, a list of sentences.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> list(ds.urban.assess(ds.urban.simulate("logistic", start=2010, end=2020)).scores)
    ['simulated', 'no_change', 'random', 'neighbourhood']
    """
    changeable = switch("changeable", changeable)
    if landscape.has_parcels(ds):
        return vca.assess(ds, sim, vca.Trial.open(ds, sim, year, change, mask, held_out), zones, weight, changeable)
    _require_parcel_free(weight, held_out)
    trial = _open_trial(ds, sim, year, change, mask)
    maps, shared, zoned = trial.maps, trial.maps.where_all_valid(), trial.maps.with_zones(zones, ds)
    tasks = [coarser_scores(maps, trial.change, factors), *(find_mosaic(shared, name) for name in FINAL)]
    tasks += _tasks(maps, trial.change) + ([] if zones is None else _tasks(zoned, trial.change))
    results: list[Any] = [
        result.changeable(trial.change) if changeable and isinstance(result, Counts) else result
        for result in compute(maps.graph, tasks)
    ]
    (coarser, *mosaics), (counts, *patterns), by_zone = results[:3], results[3:6], results[6:]
    scores = score_table(counts, trial.change)
    pattern = zip(FINAL, patterns, mosaics, strict=True)
    what, cells = CHANGES["urban" if trial.change.urban else "all"], counts.table.cells.sum()
    return Assessment(
        title=f"{sim.attrs.get('model', 'Run')}, {trial.start}-{trial.year}: {what} on {cells:,} cells",
        caveats=trial.caveats.sentences + left_out(counts, trial.change) + findings(scores),
        scores=scores,
        confusion=confusion_of(counts.table, maps.names),
        by_resolution=coarser,
        pattern=pd.DataFrame({name: _growth_and_form(maps, growth, mosaic) for name, growth, mosaic in pattern}),
        zones=_table(trial, zoned, by_zone[0], by_zone[1:], True) if by_zone else None,
    )


def _open_trial(
    ds: xr.Dataset, sim: xr.Dataset, year: int | None, change: str | None, mask: Any, ensemble: bool = False
) -> Trial:
    legend = landscape.legend_of(ds)
    rasters, change, start, year = paired_maps(ds, sim, year, change, ensemble)
    maps = Maps.open(rasters, legend.urban, legend.frozen, mask)
    scored = Change(maps.urban if change == "urban" else (), maps.frozen)
    return Trial(maps, scored, start, year, caveats_of(ds, sim, start, year))


def _tasks(maps: Maps, change: Change | None) -> list[Node]:
    """The `Counts`, and the `Pattern` of each of FINAL."""
    return [count_cells(maps, "simulated", change), *(_pattern(maps, name) for name in FINAL)]


def _pattern(maps: Maps, name: str) -> Node:
    return pattern_of(maps, name, find_growth(maps, "initial", name))


def _table(trial: Trial, maps: Maps, counts: Counts, patterns: list[Pattern], baselines: bool) -> Any:
    columns = scores_of(counts, trial.change, baselines)
    for key, (zones, figures) in zip(["mei", "mei_observed"], patterns, strict=True):
        columns[key] = figures["mei"][np.searchsorted(zones, counts.zones)]
    columns |= {key: np.full(counts.zones.size, flag) for key, flag in trial.caveats.flags.items()}
    return maps.tabulated(columns, counts.zones)


def _growth_and_form(maps: Maps, pattern: Pattern, mosaic: Mosaic) -> dict[str, float]:
    """Sizes in hectares are left out where the grid gives none."""
    figures = {key: values[0] for key, values in pattern[1].items() if key in GROWTH_FIGURES or key.endswith("share")}
    metres, form = (1.0, 1.0), UNITLESS_FORM
    with suppress(InputError):
        metres, form = maps.grid.cell_metres(), UNITLESS_FORM + METRIC_FORM
    table = metrics_of(mosaic, metres, {}).reindex([*maps.urban, LANDSCAPE]).fillna({"np": 0})
    figures |= {f"{maps.names[code]}: {key}": table.at[code, key] for code in maps.urban for key in form}
    return figures | {f"all classes: {key}": table.at[LANDSCAPE, key] for key in [*form, "contag"]}


def _require_parcel_free(weight: str, held_out: bool | None) -> None:
    if weight != "area" or held_out is not None:
        raise InputError("weight= and held_out= apply to parcels. On a raster, choose cells with mask=.")

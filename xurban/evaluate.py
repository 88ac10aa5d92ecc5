"""Scoring a run against the map that was observed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .blocks import Node, compute
from .errors import InputError, one_of, switch
from .io import landscape
from .io.grid import Grid
from .metrics.agreement import confusion_of
from .metrics.assessment import Assessment
from .metrics.baselines import BASELINES
from .metrics.caveats import Caveats, caveats_of
from .metrics.change import Change
from .metrics.configuration import LANDSCAPE, metrics_of
from .metrics.crosstab import Counts, count_cells
from .metrics.expansion import find_growth
from .metrics.growth import Pattern, pattern_of
from .metrics.maps import Maps
from .metrics.mosaic import Mosaic, find_mosaic
from .metrics.resolution import FACTORS, coarser_scores
from .metrics.scores import beside_baselines, scores_of

__all__ = ["Assessment", "assess", "evaluate"]

CHANGES = {"urban": "urban gain", "all": "all changes of class"}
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
    table = _mean_and_spread(tables) if "run" in sim.dims else tables[0]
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
    trial = _open_trial(ds, sim, year, change, mask)
    maps, shared, zoned = trial.maps, trial.maps.where_all_valid(), trial.maps.with_zones(zones, ds)
    tasks = [coarser_scores(maps, trial.change, factors), *(find_mosaic(shared, name) for name in FINAL)]
    tasks += _tasks(maps, trial.change) + ([] if zones is None else _tasks(zoned, trial.change))
    results: list[Any] = [
        result.changeable(trial.change) if changeable and isinstance(result, Counts) else result
        for result in compute(maps.graph, tasks)
    ]
    (coarser, *mosaics), (counts, *patterns), by_zone = results[:3], results[3:6], results[6:]
    lines = {key: values[:, 0] for key, values in beside_baselines(counts, trial.change).items()}
    scores = pd.DataFrame(lines, ["simulated", *BASELINES]).T
    pattern = zip(FINAL, patterns, mosaics, strict=True)
    what, cells = CHANGES["urban" if trial.change.urban else "all"], counts.table.cells.sum()
    return Assessment(
        title=f"{sim.attrs.get('model', 'Run')}, {trial.start}-{trial.year}: {what} on {cells:,} cells",
        caveats=trial.caveats.sentences + _findings(scores),
        scores=scores,
        confusion=confusion_of(counts.table, maps.names),
        by_resolution=coarser,
        pattern=pd.DataFrame({name: _growth_and_form(maps, growth, mosaic) for name, growth, mosaic in pattern}),
        zones=_table(trial, zoned, by_zone[0], by_zone[1:], True) if by_zone else None,
    )


def require_comparable(ds: xr.Dataset, sim: xr.Dataset, name: str = "sim") -> None:
    own, other = landscape.legend_of(ds).classes, landscape.legend_of(sim).classes
    if other != own:
        raise InputError(f"{name} has the classes {other}, and the landscape {own}.")
    if "model" in ds.attrs and "model" not in sim.attrs:
        raise InputError("The run and the landscape are swapped. Call landscape.urban.evaluate(run).")
    grid, its_grid = Grid.of(ds), Grid.of(sim)
    if grid.window_in(its_grid) != grid.window or grid.shape != its_grid.shape:
        raise InputError(f"{name} is not on the grid of the landscape. Select the same cells of both.")


def start_of(sim: xr.Dataset) -> int:
    return int(sim.attrs.get("start", landscape.years_of(sim)[0]))


def observed_map(ds: xr.Dataset, start: int, year: int) -> xr.DataArray:
    if year <= start:
        raise InputError(f"year={year} is not after the start of the run, {start}, so nothing has changed by then.")
    if year not in (years := landscape.years_of(ds)):
        raise InputError(
            f"The landscape has no map of {year} to score against; its years are {years}. Pass year= with one "
            "that was simulated too, or simulate from an earlier start."
        )
    return map_in(ds, "year", year)


def map_in(ds: xr.Dataset, argument: str, year: int) -> xr.DataArray:
    landscape.map_year(ds, argument, year, 0)
    return ds["landuse"].sel(year=year) if "year" in ds.dims else ds["landuse"]


def _open_trial(
    ds: xr.Dataset, sim: xr.Dataset, year: int | None, change: str | None, mask: Any, ensemble: bool = False
) -> Trial:
    legend = landscape.legend_of(ds)
    if not isinstance(sim, xr.Dataset):
        raise InputError(f"sim must be what simulate returned, not {type(sim).__name__}; see xurban.metrics.compare.")
    require_comparable(ds, sim)
    change = one_of("change", sim.attrs.get("change", "urban") if change is None else change, CHANGES)
    start, year = start_of(sim), landscape.map_year(sim, "year", year, -1)
    observed = observed_map(ds, start, year)
    for dimension in {"scenario", *["run"] * (not ensemble)} & set(sim.dims):
        raise InputError(f"sim holds several along {dimension!r}. Select one, as in .isel({dimension}=0).")
    runs = (
        {"simulated": sim} if "run" not in sim.dims else {f"run{i}": sim.isel(run=i) for i in range(sim.sizes["run"])}
    )
    initial = map_in(next(iter(runs.values())) if start in landscape.years_of(sim) else ds, "start", start)
    rasters = {"initial": initial, "observed": observed} | {
        name: map_in(run, "year", year) for name, run in runs.items()
    }
    maps = Maps.open(rasters, legend.urban, legend.frozen, mask)
    scored = Change(maps.urban if change == "urban" else (), maps.frozen)
    return Trial(maps, scored, start, year, caveats_of(ds, sim, start, year))


def _tasks(maps: Maps, change: Change | None) -> list[Node]:
    """The `Counts`, and the `Pattern` of each of FINAL."""
    return [count_cells(maps, "simulated", change), *(_pattern(maps, name) for name in FINAL)]


def _pattern(maps: Maps, name: str) -> Node:
    return pattern_of(maps, name, find_growth(maps, "initial", name))


def _mean_and_spread(tables: list[Any]) -> Any:
    by_run = pd.concat(tables).groupby(level=0, sort=False)
    axis = tables[0].ndim - 1
    return pd.concat([by_run.mean(), by_run.std().add_suffix("_std")], axis=axis)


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


def _findings(scores: pd.DataFrame) -> list[str]:
    """Where the run does not beat a baseline."""
    fom, accuracy, sentences = scores.loc["fom"], scores.loc["overall_accuracy"], []
    if not scores.at["observed_change", "simulated"] > 0:
        return ["No change was observed on the scored cells, so there is nothing to hit."]
    for name, way in [("random", "at random"), ("neighbourhood", "by the neighbourhood's share alone")]:
        if fom["simulated"] <= fom[name]:
            sentences.append(
                f"The same change placed {way} has FoM {fom[name]:.3f}, and the run {fom['simulated']:.3f}."
            )
    if accuracy["simulated"] <= accuracy["no_change"]:
        sentences.append(
            f"Predicting no change has an overall accuracy of {accuracy['no_change']:.1%}, and the run "
            f"{accuracy['simulated']:.1%}, so accuracy and kappa are no evidence of skill."
        )
    return sentences

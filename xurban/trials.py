"""Running many variants at once, and scoring their last maps in the same Dask graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from .blocks import compute
from .engine.lazy import lazy_runs
from .io import landscape
from .members import Member, plan_runs
from .metrics.change import Change
from .metrics.crosstab import count_cells
from .metrics.expansion import find_growth
from .metrics.growth import pattern_of
from .metrics.maps import Maps
from .metrics.scores import scores_of
from .terms import Stage

# Every run of a graph may hold its scores at the same time.
MOST_AT_ONCE = 16


def try_out(stage: Stage, members: Sequence[Member], device: str, scored: bool = True) -> pd.DataFrame:
    """A row of growth pattern for each member; if `scored`, also its scores against the map of the last year."""
    schedule, tables = stage.schedule, []
    initial = stage.ds["landuse"].sel(year=schedule.start)
    observed = stage.ds["landuse"].sel(year=schedule.end) if scored else None
    for first in range(0, len(members), MOST_AT_ONCE):
        runs = plan_runs(stage, members[first : first + MOST_AT_ONCE], device)
        maps = lazy_runs(runs.ground, runs.plans, (len(runs.plans),))[:, -1:]
        finals = landscape.assemble(maps, [schedule.end], stage.legend, stage.grid, run=range(len(maps)))["landuse"]
        tables.append(score_maps(initial, observed, list(finals.isel(year=0)), members[0].model.change))
    return pd.concat(tables, ignore_index=True)


def score_maps(
    initial: xr.DataArray, observed: xr.DataArray | None, finals: Sequence[xr.DataArray], change: str, mask: Any = None
) -> pd.DataFrame:
    """A row for each of `finals`, from one pass."""
    named = {f"run{i}": final for i, final in enumerate(finals)}
    given = {"initial": initial} | ({} if observed is None else {"observed": observed}) | named
    maps = Maps.open(given, initial.attrs["urban_values"], None, mask)
    tasks = [pattern_of(maps, name, find_growth(maps, "initial", name)) for name in named]
    results = compute(maps.graph, tasks + [count_cells(maps, name, None) for name in named if observed is not None])
    rows = [figures for _, figures in results[: len(named)]]
    for figures, counts in zip(rows, results[len(named) :], strict=False):
        figures |= scores_of(counts, Change(maps.urban if change == "urban" else (), maps.frozen), False)
    return pd.DataFrame([{key: values[0] for key, values in figures.items()} for figures in rows])

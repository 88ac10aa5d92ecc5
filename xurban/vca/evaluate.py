"""Scoring a run on parcels, by their area."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr

from ..demand.areas import require_open_land
from ..errors import InputError, one_of, switch
from ..io import landscape
from ..io.legend import Legend
from ..io.zones import OUTSIDE, Zoning
from ..metrics.agreement import confusion_of
from ..metrics.assessment import Assessment, findings, score_table
from ..metrics.caveats import Caveats, caveats_of
from ..metrics.change import Change
from ..metrics.crosstab import Counts, Crosstab
from ..metrics.grouping import group
from ..metrics.pairing import CHANGES, mean_and_spread, paired_maps
from ..metrics.scores import scores_of
from ..models.vca import VCA
from ..parcels.census import classes_in, positions_of, regions_of
from ..parcels.frame import Parcels
from .field import Field

HELD_OUT = "held_out"
LEVELS = 255  # of the neighbourhood's share, for its baseline


@dataclass(frozen=True)
class Trial:
    """The maps to score, as positions in the legend."""

    parcels: Parcels
    legend: Legend
    initial: np.ndarray
    observed: np.ndarray
    runs: list[np.ndarray]
    scored: np.ndarray
    change: Change
    start: int
    year: int
    caveats: Caveats
    radius: float

    @classmethod
    def open(
        cls,
        ds: xr.Dataset,
        sim: xr.Dataset,
        year: int | None,
        change: str | None,
        mask: Any,
        held_out: bool | None,
        ensemble: bool = False,
    ) -> Trial:
        maps, change, start, year = paired_maps(ds, sim, year, change, ensemble)
        parcels, legend = Parcels.of(ds), landscape.legend_of(ds)
        layers = dask.compute(*(own.data for own in maps.values()))
        initial, observed, *runs = (
            positions_of(own, parcels.area, legend, name) for name, own in zip(maps, layers, strict=True)
        )
        if start in landscape.years_of(ds) and "model" not in sim.attrs and (initial != classes_in(ds, start)).any():
            raise InputError(
                f"sim starts from another map of {start} than the landscape's, which would count as change."
            )
        if change == "urban":
            require_open_land(legend, 'change="urban"')
        scored = np.max([initial, observed, *runs], 0) < len(legend.codes)
        scored &= True if mask is None else parcels.flags("mask", mask)
        unseen = sim[HELD_OUT].to_numpy() if HELD_OUT in sim.coords else np.zeros(scored.size, bool)
        caveats = caveats_of(ds, sim, start, year)
        if held_out is None:  # after the fit period, no parcel's change was seen
            held_out = bool(caveats.flags["in_sample"] and unseen.any())
        if switch("held_out", held_out):
            if not unseen.any():
                raise InputError(
                    "The run's model held no parcels out. Fit it with holdout=0.4, or leave held_out= out."
                )
            record = {key: value for key, value in sim.attrs.items() if key not in ("fit_end", "calibrated_through")}
            caveats, scored = (
                caveats_of(ds, sim.drop_attrs(deep=False).assign_attrs(record), start, year),
                scored & unseen,
            )
        caveats.flags[HELD_OUT] = float(held_out)
        radius = json.loads(sim.attrs.get("model_options", "{}")).get("radius", VCA.radius)
        kind = Change(legend.urban if change == "urban" else (), legend.frozen)
        return cls(parcels, legend, initial, observed, runs, scored, kind, start, year, caveats, radius)

    def counts(self, zoning: Zoning | None, weight: str, changeable: bool, baselines: bool) -> list[Counts]:
        """For each run."""
        zones, codes = regions_of(zoning, None, self.scored.size), np.array(self.legend.codes)
        rows = np.flatnonzero(self.scored & (zones != OUTSIDE))
        weights = self.parcels.area[rows] if one_of("weight", weight, ["area", "count"]) == "area" else None
        found, places = np.unique(zones[rows], return_inverse=True) if zoning else (np.zeros(1, int), zones[rows])
        neighbour, level = self._neighbours()[:, rows] if baselines else np.zeros((2, rows.size), np.intp)
        results = []
        for run in self.runs:
            lines = [places, *(codes[own[rows]] for own in (self.initial, self.observed, run)), codes[neighbour], level]
            ranks, members = group(*lines)
            *table, own_neighbour, own_level = (line[members] for line in lines)
            counts = Counts(found, Crosstab(*table, np.bincount(ranks, weights)), own_neighbour, own_level)  # type: ignore[call-arg]
            results.append(counts.changeable(self.change) if changeable else counts)
        return results

    def table(self, counts: Counts, zoning: Zoning | None, weight: str, baselines: bool) -> Any:
        columns = scores_of(counts, self.change, baselines)
        columns["area" if weight == "area" else "parcels"] = columns.pop("cells")
        table = pd.DataFrame(columns, dtype=float).assign(**self.caveats.flags)
        if zoning is None:
            return table.iloc[0].rename(self.year)
        return table.set_axis(pd.Index(list(map(zoning.label, counts.zones.tolist())), name="zone"))

    def _neighbours(self) -> np.ndarray:
        """Two lines: the other class with the most land around each parcel, and its share of that land."""
        legend, size = self.legend, len(self.legend.codes)
        field = Field.of(self.parcels, self.initial, size, self.radius)
        shared = dask.delayed(field, traverse=False)
        sums = np.hstack(dask.compute(*(shared.neighbours(strip) for strip in field.strips)))
        rivals = sums * np.isin(legend.codes, self.change.urban or legend.changeable)[:, np.newaxis]
        rivals[field.initial, np.arange(field.rows.size)] = 0
        rivals[:, ~self.change.possible(np.array(legend.codes))[field.initial]] = 0
        near = rivals.sum(0) if self.change.urban else rivals.max(0)
        found = np.zeros((2, self.initial.size), np.intp)
        found[:, field.rows] = rivals.argmax(0), np.ceil(LEVELS * near / np.maximum(sums.sum(0), 1))
        return found


def evaluate(
    ds: xr.Dataset, sim: xr.Dataset, trial: Trial, zones: Any, weight: str, changeable: bool, baselines: bool
) -> Any:
    zoning = None if zones is None else trial.parcels.zoning(zones, ds)
    tables = [
        trial.table(own, zoning, weight, baselines) for own in trial.counts(zoning, weight, changeable, baselines)
    ]
    if "run" not in sim.dims:
        return tables[0]
    return mean_and_spread(tables) if zoning else mean_and_spread(tables).rename(trial.year)


def assess(ds: xr.Dataset, sim: xr.Dataset, trial: Trial, zones: Any, weight: str, changeable: bool) -> Assessment:
    (counts,) = trial.counts(None, weight, changeable, True)
    scores = score_table(counts, trial.change).rename({"cells": "area" if weight == "area" else "parcels"})
    which = f"{trial.scored.sum():,} {'held-out ' * int(trial.caveats.flags[HELD_OUT])}parcels, by {weight}"
    what = CHANGES["urban" if trial.change.urban else "all"]
    return Assessment(
        title=f"{sim.attrs.get('model', 'Run')}, {trial.start}-{trial.year}: {what} on {which}",
        caveats=trial.caveats.sentences + findings(scores),
        scores=scores,
        confusion=confusion_of(
            counts.table._replace(cells=np.rint(counts.table.cells).astype(np.int64)), trial.legend.classes
        ),
        by_resolution=None,
        pattern=None,
        zones=None if zones is None else evaluate(ds, sim, trial, zones, weight, changeable, True),
    )


def shares(
    ds: xr.Dataset, sim: xr.Dataset, *, year: int | None = None, zones: Any = None, mask: Any = None
) -> pd.DataFrame:
    """Each class's actual and simulated share of the land of parcels, in per cent: Table 5 of the A-VCA paper.

    The arguments are those of `evaluate`. It counts all parcels that have a class at both dates.

    Returns
    -------
    A row for each class, or for each (zone, class), with `actual`, `simulated` and their difference `bias`. Of an
    ensemble, the mean over the runs.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("parcels", count=400)
    >>> list(ds.urban.shares(ds.urban.simulate("vca", start=2015, end=2020)))
    ['actual', 'simulated', 'bias']
    """
    parcels = Parcels.of(ds)
    trial, zoning = (
        Trial.open(ds, sim, year, None, mask, False, ensemble=True),
        None if zones is None else parcels.zoning(zones, ds),
    )
    runs, codes = trial.counts(zoning, "area", False, False), trial.legend.codes
    land = np.zeros((2, runs[0].zones.size, len(codes)))
    for table in (own.table for own in runs):
        for sums, line in zip(land, (table.observed, table.simulated), strict=True):
            np.add.at(sums, (table.zone, np.searchsorted(codes, line)), table.cells)
    rows: pd.Index = pd.Index(trial.legend.names, name="class")
    if zoning:
        rows = pd.MultiIndex.from_product(
            [list(map(zoning.label, runs[0].zones.tolist())), rows], names=["zone", "class"]
        )
    actual, simulated = (100 * land / land.sum(2, keepdims=True)).reshape(2, -1)
    return pd.DataFrame({"actual": actual, "simulated": simulated, "bias": simulated - actual}, rows)

"""The default model's forecasts, with default options throughout.

wuhan   Fitted on the maps up to 2010, and on those of 2000 and 2010 alone; 2010-2020 in yearly steps with
        Markov demand, without roads; means of seeds 0, 1 and 2. Then an ensemble of 20 runs with seed 0.
rivals  Every model's urban gain without noise, in yearly steps; seed 0. Wuhan as above. Wuhan 30 m: fitted
        up to 2010, scored on 2013. Plum Island: fitted up to 1991, scored on 1999. Dongguan: five folds of
        squares, 2001-2006. Models that read two maps get the last fit period that the other benchmarks use.
"""

from __future__ import annotations

import argparse

import pandas as pd
import xarray as xr
from cities import plum_island, wuhan, wuhan_30m
from joblib import Parallel, delayed
from timing import announce, show

import xurban

PATTERN = ["mei", "patches", "outlying_area_share", "infill_area_share"]
MODELS = ["seaf", "se", "je", "mul", "wsum", "auto", "ann", "cart", "flus", "plus", "logistic"]
# The landscape, the first year for the models of two maps, the start and the end.
PLACES = {
    "Wuhan 30 m": (wuhan_30m, 2005, 2010, 2013),
    "Wuhan": (lambda: wuhan([*range(2000, 2011), 2020]), 2000, 2010, 2020),
    "Plum Island": (plum_island, 1985, 1991, 1999),
}


def form(ds: xr.Dataset, final: xr.DataArray) -> dict[str, float]:
    first, observed = ds.landuse.sel(year=2010), ds.landuse.sel(year=2020)
    patches = xurban.metrics.expansion(first, final, urban="urban")
    sizes = patches.loc[patches["type"] == "outlying", "cells"]
    outlying = xurban.metrics.expansion_map(first, final, urban="urban") == 1
    return dict(xurban.metrics.growth_pattern(first, final, urban="urban")[PATTERN]) | {
        "outlying hits": float((outlying & (observed == first.urban_values[0])).sum() / outlying.sum()),
        "outlying: mean cells": sizes.mean(),
        "outlying: single cells": (sizes == 1).mean(),
        "outlying: largest": sizes.max(),
    }


def forecasts() -> None:
    ds, rows = PLACES["Wuhan"][0](), {}
    for maps, own in {"eleven maps": ds, "two maps": ds.sel(year=[2000, 2010, 2020])}.items():
        for seed in range(3):
            model = own.urban.fit(end=2010, seed=seed)
            print(maps, model.model.feedback, model.pattern, flush=True)
            for noise in (False, True):
                sim = own.urban.simulate(model, start=2010, end=2020, noise=noise, seed=seed).persist()
                rows[maps, noise, seed] = {"fom": ds.urban.evaluate(sim)["fom"]} | form(ds, sim.landuse[-1])
    table = pd.DataFrame(rows).T.groupby(level=[0, 1])
    show(table.mean().assign(lowest=table["fom"].min(), highest=table["fom"].max()), 4)
    show(pd.Series(form(ds, ds.landuse[-1]), name="observed"))
    model = ds.urban.fit(end=2010)
    for options in ({}, {"refit": True, "demand_range": (0.7, 1.3)}):
        runs = ds.urban.simulate(model, start=2010, end=2020, runs=20, **options).sel(year=[2010, 2020]).persist()
        reliability = ds.urban.reliability(runs, bins=5)
        print(options, reliability.attrs, dict(ds.urban.evaluate(runs)[["fom", "fom_std", "producers_accuracy"]]))
        show(reliability)


def fom(place: str, name: str) -> float:
    if place == "Dongguan":
        ds = xurban.tutorial.open_dataset("dongguan").persist()
        return ds.urban.cross_validate(name, noise=False)["fom"].item()
    load, first, start, end = PLACES[place]
    ds = load()
    model = ds.urban.fit(name, start=None if name == "auto" else first, end=start, change="urban")
    return ds.urban.evaluate(ds.urban.simulate(model, start=start, end=end, noise=False))["fom"]


def rivals(names: list[str]) -> None:
    cases = [(place, name) for name in names for place in [*PLACES, "Dongguan"]]
    foms = Parallel(-1)(delayed(fom)(*case) for case in cases)
    show(pd.Series(foms, pd.MultiIndex.from_tuples(cases)).unstack(0), 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["wuhan", "rivals"])
    parser.add_argument("--models", nargs="+", default=MODELS)
    arguments = parser.parse_args()
    announce(__doc__)
    forecasts() if arguments.part == "wuhan" else rivals(arguments.models)

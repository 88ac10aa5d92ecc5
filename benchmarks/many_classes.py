"""The models of many classes on three real landscapes. Default options; means of seeds 0, 1 and 2.

Dongguan: fitted and scored on 2001-2006 with observed demand, so in-sample; two dates allow no more.
Wuhan 30 m: fitted on 2005-2010; 2010-2013 with Markov demand.
Plum Island: the AUC of `logistic`'s suitability, fitted on 1985-1991, for the land built on in 1985-1991
(which lulcc's demo scores; in-sample for us) and in 1991-1999.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr
from cities import dongguan, plum_island, wuhan_30m
from sklearn.metrics import roc_auc_score
from timing import announce, show

import xurban

SEEDS = range(3)
MODELS = ["ann", "flus", "plus", "logistic"]


def forecasts(ds: xr.Dataset, fit: tuple[int, int], start: int, end: int, demand: str) -> pd.DataFrame:
    initial, observed = (ds.landuse.sel(year=year).to_numpy() for year in (start, end))
    valid = (initial != ds.landuse.nodata) & (observed != ds.landuse.nodata)
    rows = {}
    for name in MODELS:
        for seed in SEEDS:
            model = ds.urban.fit(name, change="all", start=fit[0], end=fit[1], seed=seed)
            sim = ds.urban.simulate(model, start=start, end=end, demand=demand, seed=seed).persist()
            totals = (np.bincount(state[valid], minlength=256) for state in (observed, sim.landuse[-1].to_numpy()))
            rows[name, seed] = dict(ds.urban.evaluate(sim)[["fom", "kappa", "kappa_simulation"]]) | {
                "urban fom": ds.urban.evaluate(sim, change="urban")["fom"],
                "cells off the totals": np.abs(np.subtract(*totals)).sum(),
            }
    table = pd.DataFrame(rows).T.groupby(level=0, sort=False)
    unchanged = xurban.metrics.compare(*(ds.landuse.sel(year=year) for year in (start, end, start)))
    print(f"No change scores kappa {unchanged['kappa']:.4f}")
    return table.mean().assign(lowest_kappa=table["kappa"].min())


def built_auc(ds: xr.Dataset, years: tuple[int, int], seed: int) -> float:
    model = ds.urban.fit("logistic", end=1991, seed=seed)
    weights = model.tables["coefficients"]["built"]
    logit = sum(weights[s.driver] * ds[s.driver].fillna(s.mean).to_numpy() / (s.high - s.low) for s in model.scales)
    before, after = ds.landuse.sel(year=list(years)).to_numpy()
    could = np.isin(before, [1, 3])
    return roc_auc_score(after[could] == 2, logit[could])


if __name__ == "__main__":
    announce(__doc__)
    print("Dongguan")
    show(forecasts(dongguan(), (2001, 2006), 2001, 2006, "observed"), 4)
    print("Wuhan 30 m")
    show(forecasts(wuhan_30m(), (2005, 2010), 2010, 2013, "markov"), 4)
    for years in [(1985, 1991), (1991, 1999)]:
        print(f"Plum Island, AUC {years}: {np.mean([built_auc(plum_island(), years, seed) for seed in SEEDS]):.4f}")

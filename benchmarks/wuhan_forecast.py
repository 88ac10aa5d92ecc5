"""Forecasts of Wuhan, and the cost of training beside the SEAF paper's recipe.

Fitted on 2000-2010; 2010-2020 with Markov demand, without roads. The means of seeds 0, 1 and 2,
each used for fitting and simulating. The layers are in memory, and a first small fit, timed
apart, does the importing and compiling. The paper's recipe (window form, batch 128, up to 100
epochs, patience 10) runs in a plain torch loop on all cores.
"""

from __future__ import annotations

from functools import partial

import pandas as pd
from plain_seaf import URBAN, PlainlyTrained
from timing import announce, show, timed

import xurban

SEEDS = range(3)
ALL_RUNS = [(steps, noise) for steps in (1, 10) for noise in (False, True)]
# What to fit, and the (steps, noise) to simulate it with.
CASES = {
    "seaf": ({"model": "seaf"}, ALL_RUNS),
    "9x9 share": ({"model": "logistic", "window": 9, "drivers": []}, ALL_RUNS),
    "logistic": ({"model": "logistic"}, ALL_RUNS),
    "the paper's recipe": ({"model": PlainlyTrained.paper()}, ALL_RUNS[:2]),
}

if __name__ == "__main__":
    announce(__doc__)
    ds = xurban.tutorial.open_dataset("wuhan").sel(year=[2000, 2010, 2020])
    ds = ds.sel({dim: [2000, 2010] for dim in ds.dims if dim.endswith("_year")}).persist()
    first, _ = timed(lambda: ds.urban.fit("seaf", end=2010, epochs=1, max_samples=100, device="cpu"))
    print(f"first fit: {first:.1f} s")
    fits, scores = {}, {}
    for name, (arguments, runs) in CASES.items():
        for seed in SEEDS:
            seconds, model = timed(partial(ds.urban.fit, end=2010, seed=seed, device="cpu", **arguments))
            fits[name, seed] = {"seconds": seconds, "epochs": len(model.arrays.get("losses", ()))}
            for steps, noise in runs:
                sim = ds.urban.simulate(model, start=2010, end=2020, steps=steps, noise=noise, seed=seed).persist()
                urban = (sim.landuse == URBAN).sum(["y", "x"]).to_numpy()
                scores[name, steps, noise, seed] = {"new cells": urban[-1] - urban[0]} | dict(
                    ds.urban.evaluate(sim)[["fom", "overall_accuracy", "mei"]]
                )
    show(pd.DataFrame(fits).T, 2)
    show(pd.DataFrame(fits).T.groupby(level=0).mean(), 2)
    by_run = (
        pd.DataFrame(scores).T.rename_axis(["model", "steps", "noise", "seed"]).groupby(["steps", "noise", "model"])
    )
    show(by_run.mean().assign(lowest=by_run.fom.min(), highest=by_run.fom.max()), 4)

"""Every model beside a plain version of it, trees beside scikit-learn, and the cost of zones. Seed 0.

small, large  Wuhan at 90 m (2.5 million cells, fitted on 2000-2010) and at 30 m (8.6 million, fitted on
              2005-2010). Ten yearly steps from 2010 with noise and Markov demand; layers and all eleven maps
              in memory. flus, plus and ann (all) move every class. Networks train for one epoch. Timings
              under a second are medians of five.
trees         Forests of scikit-learn on Wuhan 30 m's drivers, on all cores, in the cells' own order and shuffled.
                Each is given the features in the layout that it uses.
zones         A synthetic province of 8,192 x 8,192 cells in memory, `logistic`, ten steps, with each zone's
              own Markov demand and with a table; 3,000 zones of a Voronoi pattern beside one.
"""

from __future__ import annotations

import argparse
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from cities import wuhan, wuhan_30m
from generated import province
from plain_models import Plain
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from timing import announce, race, show, timed

from xurban.models.trees import Forest

NETWORKS = ["seaf", "se", "je", "mul", "wsum"]
CASES: dict[str, dict[str, Any]] = {name: {"model": name} for name in ("logistic", "cart", "ann", "flus", "plus")}
CASES |= {"ann (all)": {"model": "ann", "change": "all"}} | {name: {"model": name, "epochs": 1} for name in NETWORKS}


def seconds(work: Any) -> float:
    first = timed(work)[0]
    return first if first > 1 else race({0: work}, 5)[0]


def flows_of(maps: np.ndarray, urban: int | None) -> list[list[tuple[int | None, int, int]]]:
    flows = []
    for before, after in pairwise(maps):
        changed = before != after
        pairs, counts = np.unique(256 * before[changed].astype(int) + after[changed], return_counts=True)
        listed = [(pair // 256, pair % 256, count) for pair, count in zip(pairs, counts, strict=True)]
        flows.append(listed if urban is None else [(None, urban, counts.sum())])
    return flows


def models(ds: xr.Dataset, start: int, names: list[str]) -> None:
    loaded, table = ds.compute(), {}
    for name in names:
        fit = partial(ds.urban.fit, start=start, end=2010, device="cpu", **CASES[name])
        fit(max_samples=200)  # imports and compiles
        fitting, model = timed(fit)
        ds.isel(y=slice(800, 1100)).urban.simulate(model, start=2010, end=2012, device="cpu").persist()
        sims = []
        ours = seconds(lambda: sims.append(ds.urban.simulate(model, start=2010, end=2020, device="cpu").persist()))  # noqa: B023
        plain = Plain(loaded, model)
        plain_fitting = timed(plain.fit)[0]
        flows = flows_of(sims[0].landuse.to_numpy(), plain.urban if model.change == "urban" else None)
        plain.simulate(2010, flows[:1])  # its first call is slower
        theirs = seconds(partial(plain.simulate, 2010, flows))
        table[name] = {
            "fit": fitting,
            "plain fit": plain_fitting,
            "simulate": ours,
            "plain": theirs,
            "ratio": theirs / ours,
        }
    show(pd.DataFrame(table).T, 2)


def trees() -> None:
    ds = wuhan_30m()
    plain = Plain(ds.compute(), ds.urban.fit("logistic", start=2005, end=2010))
    before, after = ds.landuse.sel(year=[2005, 2010]).to_numpy()
    cells = np.flatnonzero(plain.may_change[before])
    x, y = plain.features(2005).reshape(before.size, -1)[cells], after.ravel()[cells] == plain.urban
    sample = np.concatenate([plain.rng.choice(np.flatnonzero(y == label), 25_000) for label in (False, True)])
    table = {}
    for name, estimator in {
        "20 trees, leaves of 10": RandomForestClassifier(20, min_samples_leaf=10, n_jobs=-1, random_state=0),
        "100 trees, unpruned": RandomForestClassifier(100, n_jobs=-1, random_state=0),
        "100 boosted trees": HistGradientBoostingClassifier(early_stopping=False, random_state=0),
    }.items():
        forest = Forest.of(estimator.fit(x[sample], y[sample]))
        for order, rows in {"in order": x[2_000_000:2_500_000], "shuffled": plain.rng.choice(x, 500_000)}.items():
            with ThreadPoolExecutor() as pool:
                parts = [np.ascontiguousarray(part.T) for part in np.array_split(rows, 4)]
                work = {
                    "xurban": lambda: np.concatenate(list(pool.map(forest.probability, parts))),  # noqa: B023
                    "scikit-learn": lambda: estimator.predict_proba(rows)[:, 1],  # noqa: B023
                }
                difference = np.abs(work["xurban"]() - work["scikit-learn"]()).max()
                times = race(work, 3)
            table[name, order] = dict(times) | {
                "ratio": times.iloc[1] / times.iloc[0],
                "difference": f"{difference:.0e}",
            }
    show(pd.DataFrame(table).T.infer_objects(), 2)


def zones(side: int = 8192) -> None:
    ds = province(side).persist()
    model = ds.urban.fit("logistic")
    centres = np.random.default_rng(0).random((3000, 2)) * side / 4
    coarse = KDTree(centres).query(np.indices((side // 4,) * 2).reshape(2, -1).T)[1].reshape(side // 4, -1)
    layers = {"one zone": np.zeros_like(coarse), "3,000 zones": coarse}
    work = {"no zones": lambda: ds.urban.simulate(model, end=2030).persist()}
    for name, layer in layers.items():
        layer = da.from_array(layer.astype(np.int32).repeat(4, 0).repeat(4, 1), ds.landuse.chunks[1:]).persist()
        for kind, demand in {
            "Markov": "markov",
            "table": ds.urban.demand(model, end=2030, steps=1, zones=layer),
        }.items():
            run = partial(ds.urban.simulate, model, end=2030, zones=layer, demand=demand)
            work[f"{name}, {kind}"] = lambda run=run: run().persist()
    race(work, 1)
    show(race(work, 5).rename("seconds"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["small", "large", "trees", "zones"])
    parser.add_argument("--models", nargs="+", default=list(CASES))
    arguments = parser.parse_args()
    announce(__doc__)
    warnings.filterwarnings("ignore", "lbfgs failed to converge")
    {
        "small": lambda: models(wuhan((2000, 2010)), 2000, arguments.models),
        "large": lambda: models(wuhan_30m(), 2005, arguments.models),
        "trees": trees,
        "zones": zones,
    }[arguments.part]()

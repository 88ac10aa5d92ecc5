"""Tables 2 and 3 of the SEAF-CA paper, in dense form.

Wuhan, fitted on 2000-2010 with the default recipe; 2010-2020 in one step with noise and Markov
demand. Table 2 has seeds 0, 1 and 2, each used for fitting and simulating; Table 3 has seed 0.
The paper has ten road distances of 2020 that we lack; our drivers are elevation, slope, and the
distances to water, towns and cities. Nothing is timed, so the fits run side by side.
"""

from __future__ import annotations

import pandas as pd
from cities import wuhan
from joblib import Parallel, delayed
from timing import announce, show

import xurban

# Accuracy and FoM in per cent, and MEI.
TABLE_2 = {
    "mul": (91.07, 19.79, 64.68),
    "wsum": (91.08, 19.89, 60.53),
    "je": (91.12, 20.26, 50.89),
    "se": (91.17, 20.74, 50.35),
    "seaf": (91.20, 21.06, 49.98),
}
TABLE_3 = {
    5: (91.12, 20.29, 50.68),
    9: (91.20, 21.06, 49.98),
    15: (91.12, 20.27, 50.14),
    19: (91.09, 20.01, 49.76),
    25: (91.07, 19.75, 45.32),
}


def scores(name: str, window: int, seed: int) -> dict[str, float]:
    ds = wuhan()
    model = ds.urban.fit(name, end=2010, window=window, seed=seed)
    found = {}
    for noise, suffix in [(True, ""), (False, ", no noise")]:
        sim = ds.urban.simulate(model, start=2010, end=2020, steps=1, seed=seed, noise=noise).persist()
        own = ds.urban.evaluate(sim)
        found |= {f"FoM{suffix}": 100 * own["fom"], f"MEI{suffix}": own["mei"]}
        if noise:
            patches = xurban.metrics.expansion(sim.landuse[0], sim.landuse[-1], urban="urban")
            outlying = patches["type"] == "outlying"
            found["accuracy"] = 100 * own["overall_accuracy"]
            found["outlying patches"] = 100 * outlying.mean()
            found["outlying area"] = 100 * patches["cells"][outlying].sum() / patches["cells"].sum()
    return found


def published(table: dict) -> pd.DataFrame:
    return pd.DataFrame(table, ["paper's accuracy", "paper's FoM", "paper's MEI"]).T


if __name__ == "__main__":
    announce(__doc__)
    cases = [("seaf", window, 0) for window in (25, 19, 15, 5)]
    cases += [(name, 9, seed) for name in TABLE_2 for seed in range(3)]
    results = Parallel(-1)(delayed(scores)(*case) for case in cases)
    table = pd.DataFrame(results, pd.MultiIndex.from_tuples(cases, names=["model", "window", "seed"]))
    by_model = table.xs(9, level="window").groupby("model", sort=False)
    show(by_model.mean().join(published(TABLE_2)), 2)
    print("Standard deviations over the seeds")
    show(by_model.std(), 2)
    show(table.xs(("seaf", 0), level=["model", "seed"]).sort_index().join(published(TABLE_3)), 2)

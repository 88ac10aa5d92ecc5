"""What the default model costs. Wuhan in memory, fitted on the maps up to 2010; 2010-2020 in yearly steps; seed 0.

Beside it: the SEAF paper's training recipe in a plain torch loop plus one pass over every candidate's window; and
a plain version with SciPy's filters and scikit-learn's predictions, from as many trees on the same kinds of layers,
which has no network and no pattern controls. Simulations are medians of three, after a first call that compiles.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr
from cities import wuhan
from plain_seaf import NON_URBAN, URBAN, EveryWindow, PlainlyTrained
from scipy.ndimage import uniform_filter
from sklearn.ensemble import HistGradientBoostingClassifier
from timing import announce, race, show, timed

from xurban.drivers.context import themes
from xurban.io.landscape import legend_of
from xurban.models import FittedModel
from xurban.models.auto import BOOSTING


class PlainAuto:
    def __init__(self, ds: xr.Dataset, model: FittedModel) -> None:
        self.ds, self.model, self.rng = ds, model, np.random.default_rng(0)
        cells, features = self.features(2005)
        did = ds.landuse.sel(year=2010).to_numpy().ravel()[cells] == URBAN
        rows = np.concatenate([self.rng.choice(np.flatnonzero(did == label), 20_000) for label in (False, True)])
        trees = len(model.arrays["forest0.roots"])
        self.booster = HistGradientBoostingClassifier(max_iter=trees, early_stopping=False, **BOOSTING)
        self.booster.fit(features[rows], did[rows])

    def features(self, year: int) -> tuple[np.ndarray, np.ndarray]:
        legend, maps = legend_of(self.ds), self.ds.landuse.sel(year=[year, year - 1, year - 3]).to_numpy()
        cells = np.flatnonzero(maps[0] == NON_URBAN)
        now = self.ds.sel({dim: year for dim in self.ds.dims if dim.endswith("_year")})
        layers = [now[name].to_numpy().ravel()[cells] for name in self.model.drivers]
        for theme in themes(legend, legend.names, None):
            members = np.isin(maps[0], theme.now)
            if theme.then:
                members &= np.isin(maps[1 if theme.lag == "last" else 2], theme.then)
            layers += [
                uniform_filter(members.view(np.uint8), side, np.float32).ravel()[cells] for side in theme.windows
            ]
        return cells, np.column_stack(layers)

    def simulate(self, quotas: np.ndarray) -> list[np.ndarray]:
        cells, features = self.features(2010)
        logits, maps = self.booster.decision_function(features), [self.ds.landuse.sel(year=2010).to_numpy()]
        for quota in quotas:
            state = maps[-1].copy()
            new = uniform_filter((state != maps[0]).view(np.uint8), 21, np.float32).ravel()[cells]
            scores = np.exp(logits + 2 * new) * (1 + self.rng.standard_exponential(cells.size, np.float32) ** 0.6)
            scores[state.ravel()[cells] == URBAN] = 0
            state.ravel()[cells[np.argpartition(scores, -quota)[-quota:]]] = URBAN
            maps.append(state)
        return maps


if __name__ == "__main__":
    announce(__doc__)
    ds = wuhan(range(2000, 2011))
    ds.isel(x=slice(600, 800), y=slice(800, 1000)).urban.simulate(end=2012).persist()
    fitting, model = timed(ds.urban.fit)
    sim = ds.urban.simulate(model, end=2020).persist()
    quotas, plain = np.diff((sim.landuse == URBAN).sum(["y", "x"])), PlainAuto(ds.compute(), model)
    seconds = race(
        {
            "simulate": lambda: ds.urban.simulate(model, end=2020).persist(),
            "simulate, no noise": lambda: ds.urban.simulate(model, end=2020, noise=False).persist(),
            "plain": lambda: plain.simulate(quotas),
        },
        3,
    )
    seconds["fit"] = fitting
    seconds["runs=20"] = timed(lambda: ds.urban.simulate(model, end=2020, runs=20).persist())[0]
    seconds["20 calls"] = timed(lambda: [ds.urban.simulate(model, end=2020, seed=i).persist() for i in range(20)])[0]
    show(seconds, 2)
    training, paper = timed(lambda: ds.urban.fit(PlainlyTrained.paper(), device="cpu"))
    windows = timed(lambda: EveryWindow(ds, paper, 2010).simulate(quotas.sum(keepdims=True), 512))[0]
    share = (fitting + seconds["simulate"]) / (training + windows)
    show(pd.Series({"the paper's training": training, "one pass of windows": windows, "auto's share": share}))

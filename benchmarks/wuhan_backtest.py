"""SEAF's dense form beside its window form, on maps up to 2010 only.

Fitted on 2000-2005 with the default recipe; 2005-2010 in one step with Markov demand; the means
of seeds 0, 1 and 2, each used for fitting and simulating.
"""

from __future__ import annotations

import pandas as pd
from timing import announce, show

import xurban

if __name__ == "__main__":
    announce(__doc__)
    ds = xurban.tutorial.open_dataset("wuhan")
    ds = ds.sel({dim: [2000, 2005, 2010] for dim in ds.dims if dim.endswith("year")}).persist()
    scores = {}
    for form in ("dense", "window"):
        for seed in range(3):
            model = ds.urban.fit("seaf", end=2005, convolution=form, seed=seed)
            for noise in (False, True):
                sim = ds.urban.simulate(model, start=2005, end=2010, steps=1, noise=noise, seed=seed)
                scores[noise, form, seed] = ds.urban.evaluate(sim)[["fom", "mei"]]
    table = pd.DataFrame(scores).T.rename_axis(["noise", "form", "seed"]).sort_index()
    show(table, 4)
    show(table.groupby(["noise", "form"]).mean(), 4)

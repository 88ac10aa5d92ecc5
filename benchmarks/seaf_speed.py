"""`seaf` on Wuhan beside the same network run on every candidate's window at each step.

Fitted on 2000-2010 for two epochs; 2010-2020 in ten steps with noise and Markov demand; seed 0.
The layers are in memory. The baseline runs channels-last on all cores, at the fastest of five
batch sizes, and is timed once. xurban: the median of three runs, after a first timed apart.
"""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
from plain_seaf import NON_URBAN, URBAN, EveryWindow
from timing import announce, race, show, timed

import xurban


def measure(convolution: str) -> dict[str, float]:
    model = ds.urban.fit("seaf", start=2000, end=2010, convolution=convolution, epochs=2, device="cpu")

    def simulate() -> object:
        return ds.urban.simulate(model, start=2010, end=2020, device="cpu").persist()

    first, sim = timed(simulate)
    quotas = np.diff((sim.landuse == URBAN).sum(["y", "x"]))
    plain = EveryWindow(ds, model, 2010)
    cells = np.flatnonzero(plain.state == NON_URBAN)[:20_000]
    batch = race(
        {size: partial(plain.logits, plain.state, cells, size) for size in (128, 256, 512, 1024, 4096)}, 3
    ).idxmin()
    return {
        "first call": first,
        "xurban": race({"xurban": simulate}, 3)["xurban"],
        "every window": timed(lambda: plain.simulate(quotas, batch))[0],
        "its batch": batch,
    }


if __name__ == "__main__":
    announce(__doc__)
    ds = xurban.tutorial.open_dataset("wuhan")
    ds = ds.sel({dim: [2000, 2010] for dim in ds.dims if dim.endswith("year")}).persist()
    table = pd.DataFrame({form: measure(form) for form in ("dense", "window")}).T
    table["x its own network"] = table["every window"] / table["xurban"]
    table["x the paper's network"] = table.loc["window", "every window"] / table["xurban"]
    show(table, 2)

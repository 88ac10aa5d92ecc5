"""Three scenarios in one stored call beside three separate ones, on two workers of one thread and 2 GB.

The synthetic province of 16,384 x 16,384 cells with 100 generated counties; `logistic`, ten steps, each county's own
Markov demand; seed 0; each case once. The scenarios: the trend; ten counties' surroundings protected, with a ceiling
for every county; and an incentive there. `--model auto --side 5181` times the default model.
"""

from __future__ import annotations

import argparse
import shutil

import pandas as pd
from cluster import FOLDER, FULL_SIDE, stored_province, worker_peak, workers
from generated import counties, province
from timing import announce, show, timed

import xurban
from xurban.rules import Ceiling, Forbid, Incentive

RUN = FOLDER / "scenarios.zarr"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="logistic")
    parser.add_argument("--side", type=int, default=FULL_SIDE)
    arguments = parser.parse_args()
    announce(__doc__)
    ds = stored_province(arguments.side)
    zones = counties(ds)
    areas, most = zones.centroid[::10].buffer(2 * arguments.side), arguments.side**2 // 3000
    cases = {
        "trend": {},
        "protection": {"rules": [Forbid(areas), Ceiling("urban", gain=most)], "on_shortfall": "spill"},
        "incentive": {"rules": [Incentive(areas, 2)]},
    }
    with workers() as client:
        figures = {}
        figures["fit"], model = timed(lambda: ds.urban.fit(arguments.model))
        province(600).chunk(160).urban.simulate(model, end=2022, rules=Incentive(province(600).slope > 9, 2)).compute()
        calls = cases | {"together": {"scenarios": {name: xurban.Scenario(**own) for name, own in cases.items()}}}
        for name, own in calls.items():
            shutil.rmtree(RUN, ignore_errors=True)
            options = {"end": 2030, "zones": zones, "store": RUN, "progress": False} | own
            figures[name] = timed(lambda options=options: ds.urban.simulate(model, **options))[0]
        figures["share"] = figures["together"] / sum(figures[name] for name in cases)
        show(pd.Series(figures | {"worker GB": worker_peak(client)}), 2)
    shutil.rmtree(RUN)

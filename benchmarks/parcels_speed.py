"""A-VCA on generated parcels: 10 classes, 19 drivers, 625 zones, a radius of 500 m, 2012-2016 in yearly steps, seed 0.

The full city runs in a process of its own, from a GeoParquet file, so that its peak memory is its own. A simulation
includes the forest's votes and the neighbour search. Smaller cities are as dense. Medians of three, after compiling.
"""

from __future__ import annotations

import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import xarray as xr
from generated_parcels import END, FULL, START, Plain, opened, source
from timing import announce, race, show, timed

from xurban.models import FittedModel


def simulated(ds: xr.Dataset, model: FittedModel) -> xr.Dataset:
    return ds.urban.simulate(model, start=START, end=END, demand="observed").compute()


def full_city(path: Path) -> pd.Series:
    small = opened(source(5000))
    small.urban.evaluate(simulated(small, small.urban.fit("avca")))
    figures = {}
    figures["open, travel times and road distances, s"], ds = timed(lambda: opened(path))
    figures["fit, s"], model = timed(lambda: ds.urban.fit("avca"))
    figures |= race({"simulate, s": lambda: simulated(ds, model)}, 3).to_dict()
    run = simulated(ds, model)
    figures["evaluate, s"], _ = timed(lambda: ds.urban.evaluate(run))
    figures["parcels changed"] = int((run["landuse"][0] != run["landuse"][-1]).sum())
    figures["peak memory, GB"] = (
        int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9
    )
    return pd.Series(figures, name=FULL)


def beside_plain(count: int) -> pd.Series:
    ds = opened(source(count))
    model, plain = ds.urban.fit("avca", holdout=0), Plain(ds)
    plain.fit()
    runs = {"ours": simulated(ds, model)["landuse"].values[-1], "plain": plain.simulate()}
    seconds = race({"ours": lambda: simulated(ds, model), "plain": plain.simulate}, 3)
    changed = {f"changed, {name}": (own != plain.before).sum() for name, own in runs.items()}
    return pd.Series({**seconds, "ratio": seconds["plain"] / seconds["ours"], **changed}, name=count)


if __name__ == "__main__":
    announce(__doc__)
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        source(FULL).to_parquet(file := Path(scratch, "lots.parquet"))
        show(pool.submit(full_city, file).result(), 2)
    show(pd.DataFrame([beside_plain(count) for count in (5_000, 20_000, 100_000)]), 2)

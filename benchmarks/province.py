"""Stored runs of a synthetic province on workers of one thread and 2 GB each.

Six drivers in Zarr; noise and Markov demand; seed 0; each case once, on fresh workers, after a
small run that loads the libraries and kernels. A run's time is that of the whole simulate call.
The client's process also holds the scheduler. The parts:

  size     16,384 x 16,384 and a tenth of that, 20 steps; also fit, evaluate and export (auto takes as long again)
  workers  one worker beside two, 20 steps
  long     100 steps on the smaller grid
  billion  31,623 x 31,623 with drivers generated as they are needed, 20 steps
  client   the memory of a client that does one job: fit seaf on the large grid, and run 2 steps
"""

from __future__ import annotations

import argparse
import shutil
import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from cluster import FOLDER, FULL_SIDE, TENTH_SIDE, peak_gigabytes, stored_province, worker_peak, workers
from generated import province
from timing import announce, show, timed

import xurban
from xurban.models import FittedModel

RUN = FOLDER / "run.zarr"


def megabytes(pattern: str) -> float:
    return sum(path.stat().st_size for path in RUN.glob(pattern) if path.is_file()) / 1e6


def finished_tasks(dask_scheduler: Any) -> int:
    return sum(prefix.state_counts["memory"] for prefix in dask_scheduler.task_prefixes.values())


def resolving_seconds(dask_scheduler: Any) -> float:
    """Spent in the one task of each step that no other runs beside."""
    return dask_scheduler.task_prefixes["resolve"].all_durations["compute"]


def fitted(ds: xr.Dataset, name: str) -> tuple[FittedModel, dict[str, float]]:
    with workers() as client:
        seconds, model = timed(lambda: ds.urban.fit(name, device="cpu"))
        return model, {"fit s": seconds, "fit: worker GB": worker_peak(client)}


def run(ds: xr.Dataset, model: FittedModel, steps: int = 20, count: int = 2) -> tuple[dict[str, float], np.ndarray]:
    """A run's figures, and the seconds of each step after the first."""
    with workers(count) as client:
        for part, years in [(province(600).chunk(160), 2), (ds, steps)]:
            shutil.rmtree(RUN, ignore_errors=True)
            tasks, cpu = client.run_on_scheduler(finished_tasks), time.process_time()
            resolving = client.run_on_scheduler(resolving_seconds) if part is ds else 0
            options = {"end": 2020 + years, "store": RUN, "device": "cpu", "progress": False}
            seconds, sim = timed(partial(part.urban.simulate, model, **options))
        tasks, cpu = client.run_on_scheduler(finished_tasks) - tasks, time.process_time() - cpu
        ends = [(RUN / f"checkpoint/changes/{step}").stat().st_mtime for step in range(steps)]
        blocks = len(list(RUN.glob("landuse/0/*/*")))
        return {
            "run s": seconds,
            "median step s": np.median(np.diff(ends)),
            "resolving s a step": (client.run_on_scheduler(resolving_seconds) - resolving) / steps,
            "ns a cell and step": seconds / sim.landuse[0].size / steps * 1e9,
            "worker GB": worker_peak(client),
            "client GB": peak_gigabytes(),
            "client CPU s": cpu,
            "blocks with land": blocks,
            "tasks a block and step": tasks / blocks / steps,
            "static MB": megabytes("checkpoint/static-*/*"),
            "MB a map": megabytes("landuse/*/*/*") / (steps + 1),
            "MB of changes a step": megabytes("checkpoint/changes/*") / steps,
        }, np.diff(ends)


def size() -> None:
    table = {}
    for name in MODELS:
        for side in (TENTH_SIDE, FULL_SIDE):
            model, fitting = fitted(ds := stored_province(side), name)
            table[name, side] = fitting | run(ds, model)[0]
    show(pd.DataFrame(table), 2)
    with workers() as client:
        sim = xurban.open_zarr(RUN)
        evaluating, _ = timed(lambda: sim.urban.evaluate(sim))
        exporting, _ = timed(lambda: sim.urban.to_geotiff(FOLDER / "map.tif", overwrite=True))
        figures = {"evaluate s": evaluating, "export s": exporting, "worker GB": worker_peak(client)}
        show(pd.Series(figures | {"client GB": peak_gigabytes()}), 2)


def one_and_two_workers() -> None:
    table = {}
    for name in MODELS:
        ds = stored_province(FULL_SIDE if name == "logistic" or FULL else TENTH_SIDE)
        model, _ = fitted(ds, name)
        one, two = (run(ds, model, count=count)[0]["run s"] for count in (1, 2))
        table[name] = {"side": ds.sizes["x"], "one worker s": one, "two workers s": two, "ratio": one / two}
    show(pd.DataFrame(table), 2)


def long() -> None:
    table = {}
    for name in MODELS:
        model, _ = fitted(ds := stored_province(TENTH_SIDE), name)
        figures, seconds = run(ds, model, steps=100)
        early, late = np.median(seconds[9:19]), np.median(seconds[89:99])
        table[name] = {"steps 11-20 s": early, "steps 91-100 s": late, "ratio": late / early}
        table[name]["tasks a block and step"] = figures["tasks a block and step"]
    show(pd.DataFrame(table))


def client_memory() -> None:
    model, fitting = fitted(ds := stored_province(FULL_SIDE), "seaf")
    fitting["fit: client GB"] = peak_gigabytes()
    show(pd.Series(fitting | run(ds, model, steps=2)[0])[["fit: client GB", "client GB", "worker GB"]], 2)


def billion() -> None:
    model, fitting = fitted(ds := province(31_623), "logistic")
    show(pd.Series(fitting | run(ds, model)[0]), 2)


if __name__ == "__main__":
    parts = {"size": size, "workers": one_and_two_workers, "long": long, "billion": billion, "client": client_memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--models", nargs="+", default=["logistic", "seaf"])
    parser.add_argument("--full", action="store_true", help="workers: seaf on the large grid too")
    arguments = parser.parse_args()
    MODELS, FULL = arguments.models, arguments.full
    announce(__doc__)
    parts[arguments.part]()
    shutil.rmtree(RUN)

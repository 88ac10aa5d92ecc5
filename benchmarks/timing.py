"""What the benchmarks share."""

from __future__ import annotations

import os
import platform
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import pandas as pd


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def race(contestants: dict[str, Callable[[], Any]], rounds: int) -> pd.Series:
    """Median seconds. They take turns, so that a slow spell of the machine hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, work in contestants.items():
            seconds[name].append(timed(work)[0])
    return pd.Series({name: statistics.median(times) for name, times in seconds.items()})


def announce(method: str | None) -> None:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "torch", "dask"))
    print(f"{method}\n{os.cpu_count()} cores, {platform.machine()}; {libraries}\n", flush=True)


def show(table: pd.DataFrame | pd.Series, digits: int = 3) -> None:
    print(table.round(digits).to_string(), end="\n\n", flush=True)

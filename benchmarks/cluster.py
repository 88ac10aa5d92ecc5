"""Small workers, and the stored provinces that they work on."""

from __future__ import annotations

import logging
import os
import resource
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr
from distributed import Client, LocalCluster
from generated import province

import xurban

FOLDER = Path(tempfile.gettempdir(), "xurban-benchmarks")
FULL_SIDE = 16_384
TENTH_SIDE = 5_181


@contextmanager
def workers(count: int = 2) -> Iterator[Client]:
    """Workers of one thread and 2 GB. Fails if one was killed and replaced."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, memory_limit="2GB", **options) as local,
        Client(local) as client,
    ):
        processes = client.run(os.getpid)
        yield client
        if client.run(os.getpid) != processes:
            raise RuntimeError("A worker was killed.")


def peak_gigabytes() -> float:
    """The most resident memory that this process has had."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage carries the parent's peak over to a child
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def worker_peak(client: Client) -> float:
    return max(client.run(peak_gigabytes).values())


def stored_province(side: int) -> xr.Dataset:
    """Written at the first call, and kept in the temporary folder for later benchmarks."""
    path = FOLDER / f"province-{side}.zarr"
    try:
        return xurban.open_zarr(path)
    except xurban.InputError:
        with workers():
            province(side).urban.to_zarr(path, overwrite=True)
        return xurban.open_zarr(path)

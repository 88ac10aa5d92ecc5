"""Running tasks on whichever scheduler is active."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.system import CPU_COUNT

from .graph import Graph, Node


def active_client() -> Any:
    """The `distributed.Client` that Dask would use, or None."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "gather") else None


def thread_count() -> int:
    """How many tasks may run at once."""
    client = active_client()
    return max(sum(client.nthreads().values()), 1) if client else dask.config.get("num_workers", None) or CPU_COUNT


def compute(graph: Graph, results: Iterable[Node], on_done: Callable[[], Any] | None = None) -> list[Any]:
    """The results of tasks; `on_done` is called as each one finishes."""
    keys = [result.key for result in results]
    tasks = graph.optimised(keys)
    get = get_scheduler() or dask.threaded.get
    if on_done is None:
        return list(get(tasks, keys))
    if client := active_client():
        from distributed import as_completed

        futures = client.get(tasks, keys, sync=False)
        for _ in as_completed(futures, with_results=True, loop=client.loop):
            on_done()
        return list(client.gather(futures))
    wanted = set(keys)
    with Callback(posttask=lambda key, *_: key in wanted and on_done()):
        return list(get(tasks, keys))

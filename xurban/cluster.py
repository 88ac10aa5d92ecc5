"""The Dask cluster that a command runs on."""

from __future__ import annotations

import asyncio
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

from distributed import Client, KilledWorker, LocalCluster, Security, connect
from distributed.client import AllExit
from distributed.comm import CommClosedError

from .errors import InputError

CONNECT_SECONDS = 10
WATCH_SECONDS = 2

# After Ctrl-C, asyncio would list each wait that the client abandons, with its traceback.
logging.getLogger("asyncio").addFilter(lambda record: not record.exc_info or record.exc_info[0] is not AllExit)


@contextmanager
def on_cluster(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """That of `scheduler`, or else one of so many `workers` on this machine."""
    with ExitStack() as stack:
        if scheduler is None:
            client = stack.enter_context(Client(stack.enter_context(_local(workers))))
        else:
            asyncio.run(_greet(scheduler))
            client = stack.enter_context(Client(scheduler))
        stack.callback((ended := threading.Event()).set)
        threading.Thread(target=_watch, args=(client, ended), daemon=True).start()
        client.wait_for_workers(1)
        try:
            yield
        except (CancelledError, KilledWorker, CommClosedError) as error:
            logging.getLogger("distributed.client").disabled = True  # closing it would log a traceback
            raise InputError(f"The cluster was lost ({error}). The same command goes on from here.") from None


def _local(workers: int | None) -> LocalCluster:
    """Ctrl-C reaches every process of a terminal. Workers inherit that they ignore it, and are closed from here."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.CRITICAL,
        )
    finally:
        signal.signal(signal.SIGINT, handler)


def _watch(client: Client, ended: threading.Event) -> None:
    """Without a worker, tasks wait and nothing shows it."""
    had = True
    while not ended.wait(WATCH_SECONDS):
        has = client.status != "running" or bool(client.scheduler_info(1).get("workers"))
        if had and not has:
            print(f"Waiting for a worker to join {client.scheduler.address}", file=sys.stderr, flush=True)
        had = has


async def _greet(scheduler: str) -> None:
    """A Client would wait for ever on a port that is open but is no scheduler's."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            (await connect(scheduler, **Security().get_connection_args("client"))).abort()
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot connect to {scheduler} ({str(error) or 'no answer'}).") from None

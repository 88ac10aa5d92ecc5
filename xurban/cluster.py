"""The Dask cluster that a command runs on."""

from __future__ import annotations

import asyncio
import logging
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

from distributed import Client, KilledWorker, LocalCluster, Security, connect
from distributed.comm import CommClosedError

from .errors import InputError

CONNECT_SECONDS = 10


@contextmanager
def on_cluster(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """That of `scheduler`, or else one of so many `workers` on this machine."""
    with ExitStack() as stack:
        if scheduler is None:
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(Client(stack.enter_context(local)))
        else:
            asyncio.run(_greet(scheduler))
            if not (client := stack.enter_context(Client(scheduler))).nthreads():
                print(f"Waiting for a worker to join {scheduler}", file=sys.stderr, flush=True)
                client.wait_for_workers(1)
        try:
            yield
        except (CancelledError, KilledWorker, CommClosedError) as error:
            raise InputError(f"The cluster was lost ({error}). The same command goes on from here.") from None


async def _greet(scheduler: str) -> None:
    """A Client would wait for ever on a port that is open but is no scheduler's."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            (await connect(scheduler, **Security().get_connection_args("client"))).abort()
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot connect to {scheduler} ({str(error) or 'no answer'}).") from None

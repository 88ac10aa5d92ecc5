"""What each command does. `xurban_cli` parses the arguments, and passes them here by name."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from distributed import Client, LocalCluster, Security, connect

from . import metrics, study
from .blocks import Blocks
from .errors import DemandError, InputError
from .io.layers import Frame
from .io.sources import open_source
from .metrics.assessment import figure
from .summary.export import write_csv

HEADLINE = ["fom", "fom_neighbourhood", "fom_random", "kappa_simulation", "mei", "mei_observed"]
CONNECT_SECONDS = 10


def execute(command: str, **arguments: Any) -> int:
    """The exit status. A user's mistake is a message, and only a bug is a traceback."""
    try:
        COMMANDS[command](**arguments)
    except (InputError, OSError) as error:
        return _failed(" ".join(str(error).splitlines()))
    except DemandError as error:  # it has a line for each shortfall
        return _failed(str(error))
    return 0


def demo(folder: str) -> None:
    print("A study of a generated city. The first run also compiles the kernels.", file=sys.stderr)
    file = study.write_demo(folder)
    _show(study.run(file))
    print(f"To try a change, edit {file} and call: xurban run {file}")


def init(folder: str, output: str, urban: Sequence[int], frozen: Sequence[int], overwrite: bool) -> None:
    file = study.init(folder, output, urban=urban, frozen=frozen, overwrite=overwrite)
    written = study.load(file)
    land = written.landscape
    assert land is not None
    print(f"Wrote {file}.\nMaps: {_listed(land.landuse)}\nClasses: {_listed(land.classes)}")
    print(f"Urban: {_listed(land.urban)}" + " (a guess: the class that grew most)" * (not urban))
    print(f"Frozen: {_listed(land.frozen or ())}\nDrivers: {_listed(written.drivers)}")
    print(f"Name the classes in it, and read its comments. Then: xurban check {file}")


def check(file: str) -> None:
    table = study.check(file)
    shown = table[["coverage", "min", "max"]].map(figure).join(table["resampling"])
    print(shown.rename_axis(None).to_string())
    for layer, notes in table["notes"][table["notes"] != ""].items():
        print(f"Note on {layer}: {notes}")
    print(f"No mistakes found in {file}.")


def run(file: str, scheduler: str | None, workers: int | None, quiet: bool) -> None:
    study.load(file)  # so that a mistake is not kept waiting for a cluster
    with _cluster(scheduler, workers):
        results = study.run(file, progress=not quiet)
    if not quiet:
        _show(results)


def score(
    initial: str,
    observed: str,
    simulated: Sequence[str],
    urban: Sequence[int],
    frozen: Sequence[int],
    mask: str | None,
    changeable: bool,
    csv: str | None,
    overwrite: bool,
) -> None:
    grid = open_source("initial", initial).grid
    inside = None if mask is None else Frame(grid, Blocks.like(grid)).study_area(mask)
    scores = {
        path: metrics.compare(
            initial, observed, path, urban=urban or None, frozen=frozen, mask=inside, changeable=changeable
        )
        for path in simulated
    }
    table = pd.DataFrame(scores)
    if csv is not None:
        write_csv(csv, table.T.reset_index(names="map"), overwrite)
    print(table.map(figure).to_string())


def report(file: str, output: str | None, overwrite: bool) -> None:
    print(f"Wrote {study.report(file, output, overwrite=overwrite)}")


COMMANDS: dict[str, Any] = {command.__name__: command for command in (demo, init, check, run, score, report)}


@contextmanager
def _cluster(scheduler: str | None, workers: int | None) -> Iterator[None]:
    if workers is not None:
        local = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        with local, Client(local):
            yield
    elif scheduler is not None:
        asyncio.run(_greet(scheduler))
        with Client(scheduler) as client:
            if not client.nthreads():
                print(f"Waiting for a worker to join {scheduler}", file=sys.stderr, flush=True)
                client.wait_for_workers(1)
            yield
    else:
        yield


async def _greet(scheduler: str) -> None:
    """A Client would wait for ever on a port that is open but is no scheduler's."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            (await connect(scheduler, **Security().get_connection_args("client"))).abort()
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot connect to {scheduler} ({str(error) or 'no answer'}).") from None


def _show(results: study.Results) -> None:
    if len(scores := results.scores):
        print(f"\n{scores.filter(HEADLINE).rename_axis(None).map(figure).to_string()}")
        if "held_out" in scores and scores["held_out"].any():
            print("Scored on the parcels that the models did not learn from.")
        elif scores["in_sample"].any():
            print("These scores flatter: the models were fitted on the period that they are scored on.")
    print(f"\nResults are in {results.folder}. Open report.html there.")


def _listed(names: Any) -> str:
    return ", ".join(map(str, names)) or "none"


def _failed(message: str) -> int:
    print(f"xurban: {message.replace('overwrite=True', '--overwrite')}", file=sys.stderr)
    return 1

"""What each command does. `xurban_cli` parses the arguments, and passes them here by name."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from . import study
from .errors import DemandError, InputError
from .metrics.assessment import figure
from .summary.export import write_csv

HEADLINE = ["fom", "fom_neighbourhood", "fom_random", "kappa_simulation", "mei", "mei_observed"]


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
    with ExitStack() as stack:
        if scheduler is not None or workers is not None:
            from .cluster import on_cluster  # slow to import

            stack.enter_context(on_cluster(scheduler, workers))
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
    table = study.score(initial, observed, simulated, urban=urban, frozen=frozen, mask=mask, changeable=changeable)
    if csv is not None:
        write_csv(csv, table.reset_index(), overwrite)
    print(table.rename_axis(None).T.map(figure).to_string())
    scored, real = int(table["cells"].max()), table.attrs["observed_cells"]
    if scored < real:
        print(
            f"Scored on {scored:,} of the {real:,} observed cells: those that every map has, and that were asked for."
        )


def report(file: str, output: str | None, overwrite: bool) -> None:
    print(f"Wrote {study.report(file, output, overwrite=overwrite)}")


COMMANDS: dict[str, Any] = {command.__name__: command for command in (demo, init, check, run, score, report)}


def _show(results: study.Results) -> None:
    if len(scores := results.scores):
        print(f"\n{scores.filter(HEADLINE).rename_axis(None).map(figure).to_string()}")
        if "held_out" in scores and scores["held_out"].any():
            print("Scored on the parcels that the models did not learn from.")
        elif scores["in_sample"].any():
            print("These scores flatter: the models were fitted on the period that they are scored on.")
        if scores["later_drivers"].any():
            print("These scores may flatter: a driver is dated after the start.")
    print(f"\nResults are in {results.folder}. Open report.html there.")


def _listed(names: Any) -> str:
    return ", ".join(map(str, names)) or "none"


def _failed(message: str) -> int:
    print(f"xurban: {message.replace('overwrite=True', '--overwrite')}", file=sys.stderr)
    return 1

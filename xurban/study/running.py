"""Bringing a study's results up to date."""

from __future__ import annotations

import os
import sys
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

from ..errors import InputError, retold
from .inputs import Inputs, relative
from .ledger import Ledger
from .mistakes import blamed
from .preparing import open_layers, rehearse
from .reading import load
from .results import REPORT, Results
from .schema import Study
from .steps import Step, report_to, steps_of

STALE = f" {REPORT} and some other results are still those of the last run."


def run(path: str | os.PathLike, *, progress: bool = True) -> Results:
    """Prepare, fit, validate, forecast and report, on whichever Dask scheduler is active.

    Steps whose inputs, settings and library versions are unchanged are not done again, and an
    interrupted simulation goes on from its last complete step. Progress goes to standard error.
    """
    study, inputs = load(path), Inputs()
    results = Results(study, study.output)
    # A bar in a log file would be a line for each update.
    steps = steps_of(results, inputs, progress and sys.stderr.isatty())
    name = _name(path, study)
    ledger = Ledger(study.output, name)
    for file in inputs.hashes:
        if file.resolve().is_relative_to(study.output.resolve()):
            raise InputError(f"{file} is an input, and lies among the results, which are replaced. Move it.")
    if _outdated(steps, ledger):
        rehearse(study, open_layers(study))
    with Ledger.locked(study.output, name) as ledger:
        current = [ledger.is_current(step.name, step.key) for step in steps]
        ledger.save(
            finished=False,
            last_run=datetime.now(UTC).isoformat(timespec="seconds"),
            versions=inputs.versions,
            seed=study.seed,
            run_seeds={key: [study.seed + i for i in range(own.runs or 1)] for key, own in study.periods.items()},
            inputs={relative(file, Path(path).expanduser().parent): digest for file, digest in inputs.hashes.items()},
            study_file=study.text,
        )
        ledger.keep_only([step.name for step in steps])
        for number, (step, done) in enumerate(zip(steps, current, strict=True), 1):
            if progress:
                state = ": up to date" if done else ": resuming" * (step.resumes and ledger.was_begun(step.key))
                print(f"[{number}/{len(steps)}] {step.name}{state}", file=sys.stderr, flush=True)
            if not done:
                with retold(lambda message: message + STALE * (study.output / REPORT).exists()):
                    _perform(step, ledger, inputs)
        ledger.finish()
    return results


def report(path: str | os.PathLike, to: str | os.PathLike | None = None, *, overwrite: bool = False) -> Path:
    """Write a finished study's report again, in its results or to another file. Nothing is fitted or simulated."""
    study, inputs = load(path), Inputs()
    results = Results(study, study.output)
    *earlier, last = steps_of(results, inputs, progress=False)
    name = _name(path, study)
    if step := _outdated(earlier, Ledger(study.output, name)):
        raise InputError(f"The step '{step.name}' is not done, or is out of date. First: xurban run {path}")
    if to is not None:
        report_to(results, target := Path(to).expanduser(), overwrite)
        return target
    with Ledger.locked(study.output, name) as ledger:
        _perform(last, ledger, inputs)
        ledger.save(study_file=study.text)
        ledger.finish()
    return study.output / REPORT


def _outdated(steps: list[Step], ledger: Ledger) -> Step | None:
    return next((step for step in steps if not ledger.is_current(step.name, step.key)), None)


def _perform(step: Step, ledger: Ledger, inputs: Inputs) -> None:
    started = time.perf_counter()
    with blamed(*step.blame) if step.blame else nullcontext():
        step.write(ledger.workplace(step.key, step.resumes))
    inputs.require_unchanged()
    ledger.commit(step.name, step.key, time.perf_counter() - started)


def _name(path: str | os.PathLike, study: Study) -> str:
    """The study file as its results see it."""
    return relative(Path(path).expanduser().resolve(), study.output)

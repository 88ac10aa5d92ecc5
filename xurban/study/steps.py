"""A study as a list of steps, each with a key that changes whenever its result could."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..report import write_report
from . import exports
from .inputs import Inputs
from .preparing import open_layers
from .results import FORECAST, LANDSCAPE, REPORT, Results, model_file, validation_store
from .schema import Run


@dataclass(frozen=True)
class Step:
    """`write` fills a folder that is laid out as the results are. `blame` is the table that errors belong to."""

    name: str
    key: str
    write: Callable[[Path], Any]
    blame: tuple[str, ...] = ()
    resumes: bool = False  # whether it goes on from what an interrupted attempt wrote


def steps_of(results: Results, inputs: Inputs, progress: bool) -> list[Step]:
    study, steps = results.study, dict[str, Step]()

    def add(name: str, facts: list[Any], write: Callable[..., Any], *blame: str, resumes: bool = False) -> str:
        """Returns the key, for the steps that build on this one."""
        steps[name] = Step(name, inputs.key(name, facts), partial(write, results), blame, resumes)
        return steps[name].key

    def fitted(name: str, run: Run) -> str:
        facts = [landscape, study.models[name], study.seed, study.device]
        step = f"fit {name} on {run.fit[0]}-{run.fit[1]}" + ", holding parcels out" * study.holds_out(run)
        return add(step, facts, partial(_fit, name, run), "models", name)

    def simulated(step: str, key: str, name: str, store: str, *facts: Any) -> str:
        run = study.periods[key]
        write = partial(_simulate, name, run, store, progress)
        return add(step, [fitted(name, run), run, *facts], write, key, resumes=True)

    layers = [study.landscape, study.parcels, study.drivers, study.transport, study.derived]
    landscape = add("prepare the landscape", layers, _prepare)
    add("check the data", [landscape], exports.data_tables)
    if study.validation:
        runs = [simulated(f"validate {name}", "validation", name, validation_store(name)) for name in study.models]
        add("score the validation", runs, exports.validation_files, "validation")
    if study.forecast:
        forecast = simulated("forecast", "forecast", study.main_model, FORECAST, study.scenarios)
        add("write the forecast's maps", [forecast], exports.forecast_files, "forecast")
        add("summarise the forecast", [forecast, study.summary], exports.summary_tables, "summary")
        if study.boundaries:
            add("draw growth boundaries", [forecast, study.boundaries], exports.boundaries, "boundaries")
    shown = [step.key for step in steps.values() if step.resumes]
    add("write the report", [shown, study.title], lambda results, folder: report_to(results, folder / REPORT))
    return list(steps.values())


def report_to(results: Results, path: Path, overwrite: bool = False) -> None:
    write_report(
        results.landscape,
        path,
        model=results.model,
        validation=results.validation or None,
        scenarios=results.forecast,
        title=results.study.title,
        overwrite=overwrite,
    )


def _prepare(results: Results, folder: Path) -> None:
    open_layers(results.study).urban.to_zarr(folder / LANDSCAPE)


def _fit(name: str, run: Run, results: Results, folder: Path) -> None:
    study, (start, end) = results.study, run.fit
    model = study.models[name]
    arguments = model.arguments("kind", *(model.model_extra or ()))
    learner = replace(model.build(), holdout=0) if study.parcels and not study.holds_out(run) else model.build()
    fitted = results.landscape.urban.fit(
        learner, start=start, end=end, seed=study.seed, device=study.device, **arguments
    )
    fitted.save(folder / model_file(study, name, run))


def _simulate(name: str, run: Run, store: str, progress: bool, results: Results, folder: Path) -> None:
    study = results.study
    results.landscape.urban.simulate(
        results.fitted(name, run),
        scenarios=study.scenarios_of(run),
        seed=study.seed,
        device=study.device,
        store=folder / store,
        # The model may have been fitted again on another processor. An unfinished equal run is still resumed.
        overwrite=True,
        progress=progress,
        **run.arguments("fit", "model"),
    )

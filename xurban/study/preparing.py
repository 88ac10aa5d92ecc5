"""Opening a study's landscape, and checking the study against it before any long work."""

from __future__ import annotations

import os

import pandas as pd
import xarray as xr

from ..demand.history import History
from ..fit import lesson_for
from ..io.landscape import legend_of
from ..models.classes import Classes
from ..models.protocol import require_classes_known, traits_of
from ..quotas import Quotas
from ..scenario import Scenario
from ..stock import Stock
from ..terms import TRENDS, Stage, read_scenarios
from .mistakes import blamed
from .policies import Terms
from .reading import load
from .schema import Run, Study


def check(path: str | os.PathLike) -> pd.DataFrame:
    """Refuse a study that has a mistake, or else return the table of `ds.urban.check`. Nothing is written."""
    study = load(path)
    ds = open_layers(study)
    rehearse(study, ds)
    return ds.urban.check(start=min(run.fit[0] for run in study.periods.values()))


def open_layers(study: Study) -> xr.Dataset:
    """The lazy landscape with its derived drivers."""
    land = study.landscape or study.parcels
    assert land is not None
    with blamed("parcels" if study.parcels else "landscape"):
        ds = land.open(study.drivers)
    if study.transport:
        with blamed("transport"):
            ds = ds.urban.add_transport(**study.transport.arguments())
    for name, derived in study.derived.items():
        with blamed("derived", name):
            ds = derived.add(ds, name)
    return ds


def rehearse(study: Study, ds: xr.Dataset) -> None:
    """The checks that the study's calls begin with. It counts the land, and fits and simulates nothing."""
    for key, run in study.periods.items():
        with blamed("parcels" if study.parcels else "landscape"):
            moves = ds.urban.transitions(*run.fit).to_numpy()
        for name in study.models_of(run):
            model = study.models[name]
            with blamed("models", name):
                built, period = model.build(), run.fit
                lesson = lesson_for(
                    ds, built, period[0], period[1], model.change, model.drivers, study.seed, study.device
                )
                history = History.of(moves, legend_of(ds), lesson.start, lesson.end, lesson.change)
                require_classes_known(built, Classes.of(history, legend_of(ds)))
            with blamed(key):
                _count(ds, run, study.scenarios_of(run), None if traits_of(built).threshold else history)
    if study.forecast:
        _rehearse_exports(study, ds)


def _rehearse_exports(study: Study, ds: xr.Dataset) -> None:
    """On the last observed map, which is cheap beside a forecast that is found to be in vain."""
    last = ds.isel(year=[-1])
    with blamed("summary"):
        last.urban.summary(**study.summary.arguments("reference"))
    if study.boundaries:
        with blamed("boundaries"):
            last.urban.boundaries(**study.boundaries.arguments("year"))


def _count(ds: xr.Dataset, run: Run, scenarios: dict[str, Scenario] | None, history: History | None) -> None:
    """Whether a trend can be met is left to the run, as it follows the land that its model learned from."""
    given = run.arguments()
    stage = Stage.read(ds, run.start, run.end, run.steps, given.get("restricted"), given.get("zones"))
    asked = read_scenarios(
        stage, Scenario(**{key: given[key] for key in Terms.model_fields if key in given}), scenarios
    )
    stock = Stock.take(stage, [(terms, history) for terms in asked.values()])
    for name, terms in asked.items():
        whose = f"the scenario {name!r}" * bool(name)
        if history:
            quotas = Quotas.of(stock, terms, history, name=whose)
            if terms.demand not in TRENDS and not run.demand_range and quotas.solution.doubtful is None:
                quotas.require_met(whose)

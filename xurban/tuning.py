"""How "auto" tunes itself, on the maps of its fit period alone."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .blocks import Blocks, Graph, compute
from .engine.census import count_pairs
from .engine.shaping import Pattern
from .errors import InputError
from .io import landscape
from .learning import Lesson
from .members import Member, observed_pattern
from .metrics import growth_pattern
from .models.auto import DEFAULT_FEEDBACK, Auto
from .models.fitted import FittedModel
from .scenario import Scenario
from .terms import Stage, Terms
from .trials import try_out

FEEDBACKS = (DEFAULT_FEEDBACK, 0.0, 5.0)
# One back-test is noisy, so another feedback must beat the default by this factor.
CLEAR_WIN = 1.01
# Trials of (scatter, outlying cells as a power of those observed). The two hardly affect each other.
PATTERN_TRIALS = np.array([[0, 1], [0.8, 0.7], [1.6, 0.4], [3, 0]])
# Large patches amid old land count as infill though few of their cells do. The infill quota is cut, by up to
# these factors, until they are no more than this share; cutting it further costs too many hits.
INFILL_TRIALS, MOST_INFILL = np.array([0.4, 0.7, 1]), 0.53
TRIAL_SIDE = 2048
LONGEST_TRIAL = 15  # years
FEWEST_CELLS = 100  # of growth, to tune on


def tuned(lesson: Lesson, fitted: FittedModel) -> FittedModel:
    model, years = fitted.model, [year for year in landscape.years_of(lesson.ds) if lesson.start <= year <= lesson.end]
    assert isinstance(model, Auto)
    if fitted.history.converted < FEWEST_CELLS:
        return fitted
    since = next(year for year in years if lesson.end - year <= LONGEST_TRIAL or year == years[-2])
    part = replace(lesson, ds=_busiest(lesson.ds.sel(year=years), since, lesson.end))
    if model.feedback is None and len(years) > 2:
        fitted = replace(fitted, model=replace(model, feedback=_back_tested(part, model, years)))
    return replace(fitted, pattern=_matched(part, fitted, lesson.ds, since)) if model.realistic else fitted


def _back_tested(lesson: Lesson, model: Auto, years: list[int]) -> float:
    """The feedback that best forecasts the later part of the fit period from the earlier."""
    split = min(
        years[1:-1], key=lambda year: abs(year - max(years[0] * 0.6 + years[-1] * 0.4, years[-1] - LONGEST_TRIAL))
    )
    try:
        early = replace(lesson, end=split).learn(replace(model, max_samples=model.max_samples // 3 + 2))
    except InputError:  # nothing changed by then
        return DEFAULT_FEEDBACK
    stage = Stage.read(lesson.ds, split, lesson.end, _steps(lesson.end - split), None, None)
    terms = Terms.read(stage, Scenario(demand="observed", on_shortfall="cap"))
    variants = [replace(early, model=replace(model, feedback=feedback)) for feedback in FEEDBACKS]
    foms = try_out(stage, [Member(own, terms, lesson.seed, False) for own in variants], lesson.device)["fom"].fillna(0)
    return FEEDBACKS[(foms * [CLEAR_WIN, 1, 1]).argmax()]


def _matched(lesson: Lesson, fitted: FittedModel, whole: xr.Dataset, since: int) -> Pattern:
    """The past's growth types, and the settings with which as long a forecast gets the past's patch sizes.

    Only the form is compared, so the forecast itself can be tried, though nobody has its map.
    """
    urban, span = landscape.legend_of(whole).urban, lesson.end - since
    past = overall = growth_pattern(*lesson.ds["landuse"].sel(year=[since, lesson.end]), urban=urban)
    if lesson.ds["landuse"].shape[-2:] != whole["landuse"].shape[-2:]:
        overall = growth_pattern(*whole["landuse"].sel(year=[since, lesson.end]), urban=urban)
    base, size = observed_pattern(overall), observed_pattern(past).outlying_cells
    if past["cells"] < FEWEST_CELLS:
        return base
    stage = Stage.read(lesson.ds, lesson.end, lesson.end + span, _steps(span), None, None)
    target = fitted.history.target
    demand = {lesson.end + span: {f"{target} gain": past["cells"]}} if fitted.change == "urban" else "linear"
    trials = [replace(base, scatter=scatter, outlying_cells=size**power) for scatter, power in PATTERN_TRIALS]

    def tried_out(patterns: list[Pattern]) -> pd.DataFrame:
        terms = (Terms.read(stage, Scenario(demand=demand, pattern=own, on_shortfall="cap")) for own in patterns)
        return try_out(stage, [Member(fitted, own, lesson.seed, True) for own in terms], lesson.device, scored=False)

    found = tried_out(trials)

    # Patches for each cell rise from trial to trial; take the settings at which they are as observed.
    scatter, power = (
        np.interp(wanted, np.maximum.accumulate(tried), settings)
        for wanted, tried, settings in zip(_fineness(past), _fineness(found), PATTERN_TRIALS.T, strict=True)
    )
    cells = base.outlying_cells**power
    sized, quotas = replace(base, scatter=scatter, outlying_cells=cells), INFILL_TRIALS * (base.infill or 0)
    shares = tried_out([replace(sized, infill=quota) for quota in quotas])["infill_area_share"].fillna(0)
    most = max(MOST_INFILL, past["infill_area_share"])
    return replace(sized, infill=np.interp(most, np.maximum.accumulate(shares), quotas))


def _fineness(figures: Any) -> tuple[Any, Any]:
    """Patches for each cell: of attached growth, and of outlying growth."""
    patches, cells = figures["outlying_patches"], figures["outlying_cells"]
    return (figures["patches"] - patches) / np.maximum(figures["cells"] - cells, 1), patches / np.maximum(cells, 1)


def _steps(span: int) -> int:
    """Yearly, as runs are by default."""
    return next(steps for steps in range(min(span, LONGEST_TRIAL), 0, -1) if span % steps == 0)


def _busiest(ds: xr.Dataset, start: int, end: int) -> xr.Dataset:
    """Of a large landscape, the square with the most urban growth."""
    before, legend = landscape.map_of(ds, start), landscape.legend_of(ds)
    if before.size <= TRIAL_SIDE**2:
        return ds
    graph = Graph(Blocks(before.shape, (TRIAL_SIDE,) * 2))
    counts = graph.map(
        "count", count_pairs, graph.read("before", before), graph.read("after", landscape.map_of(ds, end)), legend
    )
    gained = np.ix_(legend.positions(legend.convertible), legend.positions(legend.urban))
    window = list(counts)[np.argmax([pairs[0][gained].sum() for pairs in compute(graph, counts.values())])].window
    return ds.isel(dict(zip("yx", window.slices, strict=True)))

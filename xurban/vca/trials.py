"""Trying a parcel model's settings without looking at the parcels that it holds out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io import landscape
from ..learning import Lesson
from ..members import Member
from ..metrics.scores import scores_of
from ..models.fitted import FittedModel
from ..models.vca import VCA
from ..scenario import Scenario
from ..terms import Stage, Terms
from . import fit
from .evaluate import Trial
from .run import lazy_runs

SHOWN = ["fom", "producers_accuracy", "kappa", "predicted_change"]
TRIED_ON = 1 / 3  # of the squares that are learned from, if there are only two maps


def try_out(lesson: Lesson, variants: Sequence[VCA], split: int | None, steps: int | None, noise: bool) -> pd.DataFrame:
    """A row of scores for each variant."""
    ds, first = lesson.ds, variants[0]
    if any((own.holdout, own.block) != (first.holdout, first.block) for own in variants):
        raise InputError("holdout and block decide which parcels are scored, so trials cannot differ in them.")
    lots = fit.lots(ds, fit.block_of(ds, first), lesson.seed)
    # A forest knows its own parcels by heart, so with two maps some squares are kept from it to be scored.
    low, high = (fit.lot_at(ds, lots, first.holdout + (1 - first.holdout) * share) for share in (0, TRIED_ON))
    tried = (lots >= low) & (split is not None or lots < high)
    ds = landscape.hidden_after(ds, lesson.end - 1, lots >= low)
    early, mask = replace(lesson, ds=ds, end=split or lesson.end), None if split else ~tried
    learned: dict[tuple[object, ...], FittedModel] = {}
    stage = Stage.read(ds, split or lesson.start, lesson.end, steps, None, None)
    terms, members = Terms.read(stage, Scenario(demand="observed")), []
    for own in variants:
        if (key := tuple(getattr(own, name) for name in own.learned_from)) not in learned:
            learned[key] = fit.learn(early, own, mask)
        members.append(Member(replace(learned[key], model=own), terms, lesson.seed, noise))  # type: ignore[arg-type]
    maps = lazy_runs(stage, members, (len(members),))[0][:, [0, -1]].compute()
    years, labels = [stage.schedule.start, lesson.end], np.arange(len(members))
    runs = landscape.with_maps(landscape.bare(ds), maps, years, stage.legend, run=labels)
    trial = Trial.open(ds, runs, None, None, tried, False, ensemble=True)
    return pd.concat(
        [pd.DataFrame(scores_of(own, trial.change, False)) for own in trial.counts(None, "area", False, False)],
        ignore_index=True,
    )

"""Sampling a landscape's change, and letting models learn from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import dask
import numpy as np
import xarray as xr

from .blocks import Blocks
from .blocks.submit import thread_count
from .demand.history import History
from .engine.sampling import Survey, Windows
from .errors import InputError
from .io import dates, landscape
from .io.grid import Grid
from .io.legend import CONVERTIBLE, NODATA, URBAN, Legend
from .kernels.context import FULL
from .models.classes import Classes
from .models.fitted import FittedModel
from .models.inputs import context_of, driver_layers
from .models.protocol import Model, Samples, require_classes_known, traits_of
from .models.rule import places_of
from .models.scaling import Features, Scale

# On a small map a sample rate of a few per cent would leave too little to learn from.
FEWEST_SAMPLES = 2000
MOST_CHANGING = 60
MOST_ORIGINS = 7
SQUARES = 400  # of the grid, for holding samples out


class Prepared(NamedTuple):
    samples: Samples
    unlearned: FittedModel


@dataclass(frozen=True)
class Lesson:
    """What a model is to learn from; all of it is checked."""

    ds: xr.Dataset
    start: int
    end: int
    change: str
    drivers: list[str]
    seed: int
    device: str

    def learn(self, model: Model) -> FittedModel:
        samples, unlearned = self._prepare(model)
        return replace(unlearned, arrays=model.learn(samples, self.seed, self.device))

    def learn_each(self, models: Sequence[Model]) -> list[FittedModel]:
        """Side by side on Dask, with only as many samples in memory as there are threads."""
        fitted: list[FittedModel] = []
        for first in range(0, len(models), at_once := thread_count()):
            prepared = [self._prepare(model) for model in models[first : first + at_once]]
            tasks = [
                dask.delayed(own.model.learn)(dask.delayed(samples, traverse=False), self.seed, self.device)
                for samples, own in prepared
            ]
            fitted += [
                replace(own, arrays=arrays) for (_, own), arrays in zip(prepared, dask.compute(*tasks), strict=True)
            ]
        return fitted

    def _prepare(self, model: Model) -> Prepared:
        ds, traits = self.ds, traits_of(model)
        legend, grid = landscape.legend_of(ds), Grid.of(ds)
        halo = int(model.window) // 2 if traits.sample_windows else 0
        origins, after = self._origins() if traits.context else [self.start], landscape.map_of(ds, self.end)
        blocks, strata = Blocks.like(after, halo), _strata(legend, self.change)
        surveys = [Survey.take(blocks, legend, landscape.map_of(ds, year), after, strata) for year in origins]
        history = History.of(
            surveys[0].transitions, legend, self.start, self.end, self.change, self.seed, traits.reads_classes
        )
        history.require_change()
        classes, totals = Classes.of(history, legend), surveys[0].totals
        require_classes_known(model, classes)
        wanted = min(max(model.sample_rate * totals.sum(), FEWEST_SAMPLES * totals.size // 2), model.max_samples)

        parts: list[Windows] = []
        weights, context = [], {}
        for year, survey in zip(origins, surveys, strict=True):
            own = survey.totals
            each = max(int(wanted) // int(np.count_nonzero(own)) // len(origins), 1)
            sizes = np.minimum(own, each if self.change == "all" else min(each, own.min()))
            if not sizes.any():
                continue
            context = context_of(ds, history, year, self.start) if traits.context else {}
            layers = [*driver_layers(ds, self.drivers, year).values(), *context.values()]
            parts.append(
                survey.sample(sizes.tolist(), self.seed + len(parts), layers, halo, halo * model.driver_windows)
            )
            weights.append(own[parts[-1].strata] / sizes[parts[-1].strata])
        windows = Windows.joined(parts)
        del parts

        scales = [
            Scale.learn(
                name, values[:, values.shape[1] // 2, values.shape[2] // 2], bool(ds[name].attrs.get(dates.CATEGORICAL))
            )
            for name, values in zip(self.drivers, windows.drivers, strict=False)
        ]
        scales += [Scale(name, 0, FULL + 1) for name in context]
        extent = [[float(centres.min()), float(centres.max())] for centres in grid.centres()]
        (y, x), side = places_of(grid, extent), max(math.isqrt(math.prod(grid.shape) // SQUARES), 4)
        roles, states = legend.roles[windows.states], classes.by_byte[windows.states]
        samples = Samples(
            features=_features(scales, windows, roles if model.driver_windows else None),
            roles=roles,
            places=np.column_stack([y[windows.rows], x[windows.columns]]),
            converted=windows.strata % 2 == 1,
            prevalence=totals[1::2].sum() / totals.sum(),
            classes=classes,
            states=states,
            after=np.where(windows.strata % 2, np.take(classes.targets, windows.strata // 2), states[:, halo, halo]),
            weights=np.concatenate(weights),
            inputs=[name for scale in scales for name in scale.names],
            squares=windows.rows // side * -(-grid.shape[1] // side) + windows.columns // side,
            years=history.period,
        )
        return Prepared(samples, FittedModel(model, {}, scales, extent, history, list(context)))

    def _origins(self) -> list[int]:
        """The first map, which has no past, and the latest others: each shows the change from it to the end."""
        later = [year for year in landscape.years_of(self.ds) if self.start < year < self.end]
        # A single year's change is mostly flicker.
        later = [year for year in later if self.end - year > 1][-2 * MOST_ORIGINS :] or later
        picks = np.linspace(0, len(later) - 1, min(len(later), MOST_ORIGINS - 1)).round().astype(int)
        return [self.start, *(later[pick] for pick in picks)]


def _strata(legend: Legend, change: str) -> np.ndarray:
    """By state bytes (before, after): twice the target's number, plus one if it changed; -1 to leave out."""
    roles = legend.roles
    if change == "urban":
        counted = (roles == CONVERTIBLE)[:, np.newaxis] & (roles != NODATA)
        return np.where(counted, roles == URBAN, -1).astype(np.int8)
    changing = legend.bytes_of(legend.changeable)
    if not 2 <= changing.size <= MOST_CHANGING:
        raise InputError(
            f'change="all" takes from 2 to {MOST_CHANGING} classes that are not frozen, and there are {changing.size}. '
            "Freeze fewer, or merge some with reclassify=."
        )
    strata = np.full((256, 256), -1, np.int8)
    strata[np.ix_(changing, changing)] = 2 * np.arange(changing.size) + (changing[:, np.newaxis] != changing)
    return strata


def _features(scales: list[Scale], windows: Windows, roles: np.ndarray | None) -> np.ndarray:
    count, side = len(windows.rows), 1 if roles is None else roles.shape[1]
    land = None if roles is None else roles.reshape(count, -1) != NODATA
    drivers = [values.reshape(count, -1) for values in windows.drivers]
    flat = Features(scales, drivers, (count, side * side), land).stack()
    return flat.reshape(len(flat), count, side, side).swapaxes(0, 1)

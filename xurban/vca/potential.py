"""The factors that the first step of a run ranks, for every parcel."""

from __future__ import annotations

import numpy as np
import xarray as xr

from ..errors import InputError
from ..io import landscape
from ..io.geometry import PARCEL
from ..models.fitted import FittedModel
from ..models.vca import AVCA
from ..scenario import Scenario
from ..terms import Stage, Terms
from .field import Field
from .score import Scorer
from .tasks import Tasks

FACTORS = ["potential", "suitability", "neighbourhood", "accessibility", "local", "zonal"]


def factors(ds: xr.Dataset, model: FittedModel, year: int | None = None) -> xr.Dataset:
    """What a model of parcels multiplies, lazily, by (to, parcel).

    Parameters
    ----------
    year
        A year that has a map; by default the last. Nothing after it is read.

    Returns
    -------
    `suitability` and `neighbourhood`; for "avca", `accessibility` with its `local` and `zonal` parts; and their
    product, the `potential`. All are NaN on unlabelled parcels; the neighbourhood and potential also for a
    parcel's own class.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("parcels", count=400)
    >>> list(ds.urban.factors(ds.urban.fit("vca", trees=10)))
    ['potential', 'suitability', 'neighbourhood']
    """
    if not isinstance(model, FittedModel) or not landscape.has_parcels(ds):
        raise InputError("factors takes parcels, and a model that fit returned for them. For rasters, see potential.")
    year = landscape.map_year(ds, "year", year, -1)
    stage = Stage.read(ds, year, year + 1, 1, None, None)
    tasks, legend = Tasks(stage), stage.legend
    known, scorer, field = (model, Terms.read(stage, Scenario()), 0), tasks.scorer(model), tasks.field(model)
    impedance = tasks.impedance(*known)
    zonal = impedance and tasks.add("zonal", Scorer.zonal, scorer, impedance, field.initial)
    by_strip = zip(field.strips, tasks.suitability(*known), tasks.neighbours(model), tasks.local(*known), strict=True)
    strips = [tasks.add("factors", _of_strip, scorer, *own, zonal) for own in by_strip]
    joined = tasks.add("joined", _joined, tasks.shared_field(model), strips, tasks.initial.size)
    tables = tasks.array([joined], (), np.float32, (len(FACTORS), len(legend.codes)))
    changing = legend.positions(legend.changeable)
    attrs = {"model": model.name, "fit_end": model.history.end, "year": year}
    names = FACTORS if isinstance(model.model, AVCA) else FACTORS[:3]
    layers = {name: (("to", PARCEL), tables[i][changing], attrs | {"long_name": name}) for i, name in enumerate(names)}
    return landscape.bare(ds).assign(layers).assign_coords(to=[legend.names[own] for own in changing])


def _of_strip(
    scorer: Scorer,
    strip: slice,
    suitability: np.ndarray,
    sums: np.ndarray,
    local: np.ndarray | None,
    zonal: np.ndarray | None,
) -> np.ndarray:
    state, legend = scorer.field.initial[strip], scorer.legend
    own = np.where(state == np.arange(len(sums))[:, np.newaxis], np.nan, 1)
    frozen = np.where(np.isin(state, legend.positions(legend.frozen)), np.nan, 1)
    tables = [
        scorer.potential(strip, suitability, sums, local, zonal) * own * frozen,
        suitability,
        scorer.neighbourhood(strip, sums) * own,
        scorer.accessibility(strip, local, zonal),
        1 if local is None else local,
        1 if zonal is None or scorer.zones is None else zonal[:, scorer.zones[strip]],
    ]
    return np.array(np.broadcast_arrays(*tables), np.float32)


def _joined(field: Field, strips: list[np.ndarray], count: int) -> np.ndarray:
    tables = np.full((*strips[0].shape[:2], count), np.nan, np.float32)
    tables[..., field.rows] = np.concatenate(strips, -1)
    return tables

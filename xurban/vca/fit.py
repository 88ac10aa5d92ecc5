"""Learning which parcels take which class."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import dask
import numpy as np
import xarray as xr

from ..access.transport import transport_of
from ..demand.history import History
from ..errors import InputError
from ..io import dates, landscape
from ..io.legend import Legend
from ..kernels.ranking import keys_of
from ..learning import Lesson
from ..models.fitted import FittedModel
from ..models.inputs import driver_layers
from ..models.scaling import Features, Scale
from ..models.vca import AVCA, OWN_INPUTS, VCA
from ..parcels.census import classes_in
from ..parcels.frame import Parcels

SQUARES = 100  # that the land is cut into for holding some out


def default_model(ds: xr.Dataset) -> str:
    return "avca" if transport_of(ds) else "vca"


def require_suited(ds: xr.Dataset, model: Any) -> None:
    """Models of cells and of parcels do not mix."""
    if isinstance(model, VCA) != landscape.has_parcels(ds):
        raise InputError(
            'That model works on parcels, and this landscape is a raster. Use "auto" or another model of cells.'
            if isinstance(model, VCA)
            else 'That model works on rasters, and these are parcels. Use "avca" or "vca", or ds.urban.to_raster().'
        )
    if isinstance(model, AVCA) and not transport_of(ds):
        raise InputError('"avca" needs roads or travel times. Add them with ds.urban.add_transport, or use "vca".')


def learn(lesson: Lesson, model: VCA, mask: Any = None, draw: int | None = None) -> FittedModel:
    """Reads no later class of a parcel that is held out, or outside `mask`. `draw` seeds another forest."""
    ds, start, end, seed = lesson.ds, lesson.start, lesson.end, lesson.seed
    parcels, legend = Parcels.of(ds), landscape.legend_of(ds)
    before, after, size = classes_in(ds, start), classes_in(ds, end), len(legend.codes)
    block = block_of(ds, model)
    known, drawn = (before < size) & (after < size), lots(ds, block, seed)
    cut = lot_at(ds, drawn, model.holdout)
    used = known & (drawn >= cut) & (True if mask is None else parcels.flags("mask", mask))
    area = parcels.square_metres
    pairs = np.bincount(before[used].astype(np.intp) * size + after[used], area[used], size * size).reshape(size, size)
    # Linear demand is for all the land, whatever share of it was learned from.
    pairs = np.rint(pairs * area[known].sum() / max(pairs.sum(), 1)).astype(np.int64)
    history = replace(History.of(pairs, legend, start, end, "all", seed), unit="m2")
    changing = legend.positions(legend.changeable)
    rows = np.flatnonzero(used & np.isin(before, changing) & np.isin(after, changing))
    if not (before[rows] != after[rows]).any():
        raise InputError(
            f"There is no change to learn from: none of the {rows.size:,} parcels that have a class in {start} and in "
            f"{end}, and are neither frozen nor held out, changed. Check the years, or pass holdout=0."
        )
    seed = seed if draw is None else draw
    rows = _sample(parcels, rows, before[rows] != after[rows], model.max_samples, seed)
    layers = dask.compute(*driver_layers(ds, list(lesson.drivers), start).values())
    sizes = np.ones_like(parcels.area) if dates.drawn_after(ds, start) else parcels.area
    columns = [own[rows] for own in (*layers, *own_inputs(sizes, before, legend, legend.names))]
    kinds = [bool(ds[name].attrs.get(dates.CATEGORICAL)) for name in lesson.drivers] + [False] * len(OWN_INPUTS)
    scales = list(map(Scale.learn, [*lesson.drivers, *OWN_INPUTS], columns, kinds))
    arrays = model.learn(Features(scales, columns, rows.shape).stack(), before[rows], after[rows], seed)
    extent = parcels.bounds.reshape(2, 2).T[::-1].tolist()
    own: Any = model  # it is no model of cells, but is kept and saved like one
    return FittedModel(own, arrays | {"holdout": np.array([block, cut])}, scales, extent, history, OWN_INPUTS)


def own_inputs(area: np.ndarray, classes: np.ndarray, legend: Legend, names: Sequence[str]) -> list[np.ndarray]:
    """Those of OWN_INPUTS, with classes by their place among the model's `names`."""
    places = np.array([*map(list(names).index, legend.names), np.nan])
    return [np.log(np.maximum(area, 1)), places[classes]]


def block_of(ds: xr.Dataset, model: VCA) -> float:
    """Rounded, so that subdividing leaves it as it is."""
    return float(model.block or f"{np.sqrt(ds['area'].to_numpy().sum() / SQUARES):.2g}")


def held_out(ds: xr.Dataset, model: FittedModel) -> np.ndarray:
    block, cut = model.arrays["holdout"]
    return lots(ds, block, model.history.seed) < cut


def lot_at(ds: xr.Dataset, drawn: np.ndarray, share: float) -> float:
    """The draw below which lies most nearly this share of the land."""
    found, square = np.unique(drawn, return_inverse=True)
    land = np.bincount(square, ds["area"].to_numpy())
    return float(found[np.abs(np.cumsum(land) - land - share * land.sum()).argmin()]) if share else 0.0


def lots(ds: xr.Dataset, block: float, seed: int) -> np.ndarray:
    """A draw from 0 to 1 for each square. All pieces of a parcel lie in the square of the whole."""
    parcels = Parcels.of(ds)
    parent = np.unique(ds["parent"], return_inverse=True)[1] if "parent" in ds.coords else np.arange(parcels.area.size)
    area = np.maximum(np.bincount(parent, parcels.area), 1e-12)
    centres = [np.bincount(parent, np.nan_to_num(own) * parcels.area) / area for own in parcels.metres.T]
    return _draws((np.round(own, 3) // block for own in centres), seed)[parent]


def _draws(places: Iterable[np.ndarray], seed: int) -> np.ndarray:
    """From 0 to 1, by a hash of whole x and y."""
    x, y = (own.astype(np.int64) for own in places)
    keys, _ = keys_of(x * 1_000_003 + y, np.zeros(x.size, np.int32), np.uint64(0), (seed, 0, 2**16, 0))
    return (keys % 2**31) / 2**31


def _sample(parcels: Parcels, rows: np.ndarray, changed: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Half that changed and half that did not, as far as there are any, in an order that the source's does not sway."""
    order = np.lexsort((parcels.area[rows], _draws(parcels.metres[rows].T * 100, seed)))
    did, did_not = rows[order[changed[order]]], rows[order[~changed[order]]]
    did = did[: max(most // 2, most - did_not.size)]
    return np.append(did, did_not[: most - did.size])

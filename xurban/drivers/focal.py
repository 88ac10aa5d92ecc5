"""Statistics of a square window around each cell."""

from __future__ import annotations

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import as_strided

from ..blocks import Blocks, Graph, Layer
from ..errors import InputError, odd_window, one_of
from ..io.landscape import driver_names, legend_of
from ..io.layers import Frame
from . import adding

STATISTICS = ("mean", "sum", "min", "max", "std")
WIDEST_WINDOW = 2049
TILE = 256  # worked on at a time, to stay in cache


def add_focal(
    ds: xr.Dataset, name: str, of: Any, *, window: int = 3, statistic: str = "mean", as_of: int | None = None
) -> xr.Dataset:
    """Add a statistic of each cell's window. Missing cells are left out of it.

    Parameters
    ----------
    of
        A driver's name, or classes, whose cells count 1 and all others 0. Their mean is their share.
    window
        The window's side in cells, odd.
    statistic
        "mean", "sum", "min", "max" or "std".

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> float(ds.urban.add_focal("built", "urban", window=5)["built"].max())
    1.0
    """
    halo = odd_window(window, 3, WIDEST_WINDOW) // 2
    one_of("statistic", statistic, STATISTICS)
    legend, frame = legend_of(ds), Frame.of(ds, halo)

    def make(layer: Layer, codes: tuple[int, ...] | None = None) -> da.Array:
        graph = Graph(frame.blocks, layer, codes, legend.nodata, halo, statistic)
        values = graph.read("values", layer)
        if codes:
            values = graph.map("members", _members, values, codes, legend.nodata)
        padded = graph.pad("values", values, halo, np.nan)
        focal = graph.array("focal", graph.parts(_focal, padded, halo, statistic), np.float32)
        return focal.rechunk(Frame.of(ds).blocks.chunks)

    if isinstance(of, str) and of not in legend.names:
        return adding.add_from_driver(ds, name, of, make, as_of)
    if isinstance(of, str) and of in driver_names(ds):
        raise InputError(f"{of!r} is both a driver and a class. Pass [{of!r}] for the class, or rename the driver.")
    return adding.add_from_classes(ds, name, of, make, as_of)


def _members(landuse: np.ndarray, codes: tuple[int, ...], nodata: int) -> np.ndarray:
    return np.where(landuse == nodata, np.float32(np.nan), adding.among(landuse, codes))


def _focal(padded: np.ndarray, halo: int, statistic: str) -> np.ndarray:
    shape = padded.shape[0] - 2 * halo, padded.shape[1] - 2 * halo
    result = np.empty(shape, np.float32)
    for tile in Blocks(shape, (max(TILE, 8 * halo),) * 2):
        values = padded[tile.window.grown(halo).shifted(halo, halo).slices]
        values = values.astype(np.float64 if statistic == "std" else np.float32)
        with np.errstate(invalid="ignore", divide="ignore"):
            result[tile.window.slices] = _statistic(values, 2 * halo + 1, statistic)
    return result


def _statistic(values: np.ndarray, window: int, statistic: str) -> np.ndarray:
    if statistic in ("min", "max"):
        return _sliding(np.fmin if statistic == "min" else np.fmax, values, window)
    missing = np.isnan(values)
    count: Any = window**2
    if missing.any():
        values[missing] = 0
        count = _sliding(np.add, (~missing).astype(np.float32), window)
    total = _sliding(np.add, values, window)
    if statistic == "sum":
        return total * (count / count)  # NaN where the window is empty
    if statistic == "mean":
        return total / count
    return np.sqrt(np.maximum(_sliding(np.add, values * values, window) / count - (total / count) ** 2, 0))


def _sliding(combine: np.ufunc, values: np.ndarray, window: int) -> np.ndarray:
    """Windows built by doubling. A running sum's rounding would depend on where the block starts."""
    height, width = values.shape
    flat = values.ravel()
    for stride in (width, 1):
        size = flat.size - (window - 1) * stride
        doubled, covered, span, flat = flat, 1, 1, flat[:size]
        while 2 * span <= window:
            doubled, span = combine(doubled[: -span * stride], doubled[span * stride :]), 2 * span
            if window & span:
                flat, covered = combine(flat, doubled[covered * stride :][:size]), covered + span
    return as_strided(flat, (height - window + 1, width - window + 1), (width * flat.itemsize, flat.itemsize))

"""Slope and aspect."""

from __future__ import annotations

from collections.abc import Callable

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks import Graph, Layer
from ..io.layers import Frame
from ..kernels.terrain import terrain
from .adding import add_from_driver


def add_slope(ds: xr.Dataset, elevation: str, *, name: str = "slope", as_of: int | None = None) -> xr.Dataset:
    """Add the slope, in degrees, of a driver that holds elevation in metres (Horn's method).

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic").drop_vars("slope")
    >>> ds.urban.add_slope("elevation")["slope"].units
    'degrees'
    """
    return add_from_driver(ds, name, elevation, _maker(ds, aspect=False), as_of, units="degrees")


def add_aspect(ds: xr.Dataset, elevation: str, *, name: str = "aspect", as_of: int | None = None) -> xr.Dataset:
    """Add the direction that the ground faces, in degrees clockwise from north; NaN where it is flat."""
    return add_from_driver(ds, name, elevation, _maker(ds, aspect=True), as_of, units="degrees")


def _maker(ds: xr.Dataset, aspect: bool) -> Callable[[Layer], da.Array]:
    frame = Frame.of(ds)
    steps = np.copysign(frame.grid.cell_metres(), [frame.grid.transform.e, frame.grid.transform.a]).tolist()

    def make(layer: Layer) -> da.Array:
        graph = Graph(frame.blocks, aspect, layer, steps)
        padded = graph.pad("elevation", graph.read("elevation", layer), 1, np.nan)
        return graph.array(
            "terrain", graph.parts(terrain, graph.parts(np.asarray, padded, np.float32), *steps, aspect), np.float32
        )

    return make

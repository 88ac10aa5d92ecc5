"""From parcels to a raster landscape, and back."""

from __future__ import annotations

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks import Blocks, Graph, Window, nested
from ..errors import InputError, number
from ..io import dates, landscape
from ..io.geometry import PARCEL
from ..io.grid import GRID_MAPPING, Grid
from ..kernels.polygons import paint
from .frame import Parcels
from .polygons import boxes_of, in_crs, ragged_cells
from .zonal import zonal

UNCHANGED = -(2**40)  # no class, and the winner of a tie


def to_raster(ds: xr.Dataset, resolution: float = 30, *, like: Any = None) -> xr.Dataset:
    """A lazy raster landscape, in which each cell has the classes and drivers of the parcel at its centre.

    Parameters
    ----------
    resolution
        The side of a cell in metres.
    like
        A landscape or DataArray whose grid to take instead.

    Examples
    --------
    >>> xurban.tutorial.open_dataset("parcels", count=100).urban.to_raster(10)["landuse"].dims
    ('year', 'y', 'x')
    """
    parcels = Parcels.of(ds)
    grid = parcels.grid_of(number("resolution", resolution, 0.01)) if like is None else Grid.of(like)
    return on_grid(ds, parcel_index(parcels, grid), grid)


def parcel_index(parcels: Parcels, grid: Grid) -> da.Array:
    """The position of the parcel at each cell's centre, or -1. Of several, the smallest shows."""
    order = np.argsort(-parcels.area, kind="stable")[: np.count_nonzero(parcels.area)]
    shapes = in_crs(parcels.shapes, parcels.crs, grid)[order]
    left, top, right, bottom = boxes_of(shapes, grid).T
    graph, painted = Graph(Blocks.like(grid)), {}
    for block in graph.blocks:
        rows, columns = block.window.slices
        own = (bottom > rows.start) & (top < rows.stop) & (right > columns.start) & (left < columns.stop)
        painted[block] = nested(_painted, shapes[own], order[own], grid, block.window)
    return graph.array("parcels", painted, np.int32)


def _painted(shapes: np.ndarray, values: np.ndarray, grid: Grid, window: Window) -> np.ndarray:
    """GDAL would take ten times as long, as each polygon goes to it through Python."""
    cells = np.full((window.height, window.width), -1, np.int32)
    paint(*ragged_cells(shapes, grid), values, window.top, window.left, cells)
    return cells


def on_grid(ds: xr.Dataset, index: da.Array, grid: Grid) -> xr.Dataset:
    """The variables that have a value for each parcel, at the cells of `index`."""
    layers = {}
    for name, variable in ds.data_vars.items():
        if PARCEL in variable.dims:
            own = variable.variable.transpose(..., PARCEL)
            fill = np.float32(np.nan) if name != "landuse" else own.dtype.type(landscape.legend_of(ds).nodata)
            fill = np.False_ if own.dtype == bool else fill
            values, lead = da.asarray(own.data).rechunk((*[1] * (own.ndim - 1), -1)), own.dims[:-1]
            dims, dtype = (*lead, "y", "x"), np.result_type(own.dtype, fill)
            cells = da.blockwise(_at, dims, values, own.dims, index, "yx", fill, None, concatenate=True, dtype=dtype)
            layers[name] = xr.Variable(dims, cells, dict(own.attrs), {"grid_mapping": GRID_MAPPING})
    return xr.Dataset(layers, attrs=dict(ds.attrs)).assign_coords(_others(ds, layers)).assign_coords(grid.coords())


def from_raster(ds: xr.Dataset, raster: xr.Dataset) -> xr.Dataset:
    """A raster landscape or run on these parcels: each gets the class that covers most of it, and the mean of drivers.

    Of a run from one of the parcels' own years, only the changes come back. A parcel then takes a new class if most of
    it did, unless it is frozen or unlabelled.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("parcels", count=100)
    >>> bool((ds.urban.from_raster(ds.urban.to_raster(5))["landuse"] == ds["landuse"]).all())
    True
    """
    if not isinstance(raster, xr.Dataset):
        raise InputError("from_raster takes a raster landscape. For one layer, see add_zonal.")
    parcels, legend, layers = Parcels.of(ds), landscape.legend_of(raster), {}
    Grid.of(raster)
    start: Any = raster.attrs.get("start")
    kept: Any = legend.nodata
    if (
        "model" in raster.attrs
        and "landuse" in ds
        and start in {*landscape.years_of(ds)} & {*landscape.years_of(raster)}
    ):
        if landscape.legend_of(ds).classes != legend.classes:
            raise InputError("The run has other classes than the parcels. Give both the same codes and names.")
        maps, kept = raster["landuse"], np.asarray(landscape.map_of(ds, start))
        changes = maps.variable.astype(float).where(maps.variable != maps.sel(year=start).variable, UNCHANGED)
        raster = raster.assign(landuse=maps.copy(data=changes.transpose(*maps.dims).data))
    for name in ["landuse", *landscape.driver_names(raster)]:
        own = raster[name].transpose(..., "y", "x")
        statistic = "majority" if name == "landuse" or own.attrs.get(dates.CATEGORICAL) else "mean"
        found = np.array([zonal(parcels, name, own[at], statistic) for at in np.ndindex(own.shape[:-2])])
        if name == "landuse":
            stays = np.isnan(found) | (found == UNCHANGED) | (~np.isin(kept, legend.changeable) & (np.ndim(kept) > 0))
            found = np.where(stays, kept, found).astype(legend.dtype)
        values = parcels.lazy(found.reshape(*own.shape[:-2], -1))
        layers[name] = xr.Variable((*own.dims[:-2], PARCEL), values, dict(own.attrs), {"grid_mapping": GRID_MAPPING})
    return landscape.bare(ds).assign(layers).assign_coords(_others(raster, layers)).assign_attrs(raster.attrs)


def _others(ds: xr.Dataset, layers: dict[Any, xr.Variable]) -> dict[Any, xr.Variable]:
    """The coordinates of the layers that are no places: years, scenarios and runs."""
    dims = {dim for layer in layers.values() for dim in layer.dims} - {"y", "x", PARCEL}
    return {name: own.variable for name, own in ds.coords.items() if set(own.dims) <= dims and name != GRID_MAPPING}


def _at(values: np.ndarray, index: np.ndarray, fill: Any) -> np.ndarray:
    return np.where(index < 0, fill, values[..., index])

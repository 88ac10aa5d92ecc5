"""Rasters as users have them, in files or arrays, behind one way to read a window."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import rasterio
import xarray as xr
from affine import Affine
from rasterio.enums import ColorInterp, MaskFlags

from ..blocks import Blocks, Graph, Layer, Node, Window, nested
from ..errors import InputError, prefixed
from .grid import Grid
from .landscape import as_stored, data_of, nodata_of, require_cells

Raster = str | os.PathLike | xr.DataArray | np.ndarray | da.Array
# GDAL reads what these lack as zeros.
RAW_FORMATS = ("ENVI", "EHdr")
AXIS_NAMES = {"y": ("y", "lat", "latitude"), "x": ("x", "lon", "longitude")}


@dataclass(frozen=True)
class Source:
    """A raster on its own grid. NaN and `nodata` mark its empty cells."""

    name: str
    grid: Grid
    dtype: np.dtype
    nodata: float | None
    read: Callable[[Graph, Window], Node]
    identity: Any  # what the values depend on, for naming tasks
    scale: float = 1
    offset: float = 0

    def then(self, convert: Callable, dtype: Any, nodata: float | None) -> Source:
        """The same raster with `convert` applied to each window."""

        def read(graph: Graph, window: Window) -> Node:
            return nested(convert, self.read(graph, window))

        return Source(self.name, self.grid, np.dtype(dtype), nodata, read, (self.identity, convert))

    def north_up(self) -> Source:
        if self.grid.transform.e < 0:
            return self

        def read(graph: Graph, window: Window) -> Node:
            top = self.grid.shape[0] - window.top - window.height
            return nested(np.flipud, self.read(graph, window._replace(top=top)))

        return replace(self, grid=self.grid.north_up(), read=read, identity=(self.identity, "flip"))

    def lazy(self, blocks: Blocks | None = None) -> da.Array:
        graph = Graph(blocks or Blocks.like(self.grid), self.identity)
        parts = {block: self.read(graph, block.window) for block in graph.blocks}
        return graph.array("read", parts, self.dtype)


def open_source(name: str, raster: Raster) -> Source:
    """`name` is how error messages call the layer."""
    if isinstance(raster, np.ma.MaskedArray):
        raster = np.ma.filled(raster.astype(np.result_type(raster.dtype, np.float32)), np.nan)
    if isinstance(raster, np.ndarray | da.Array):
        raster = xr.DataArray(raster)
    if isinstance(raster, xr.Dataset):
        raster = _only_variable(name, raster)
    if isinstance(raster, xr.DataArray):
        return _array_source(name, raster)
    if not isinstance(raster, str | os.PathLike):
        raise InputError(f"{name} must be a path or a DataArray, not {type(raster).__name__}.")
    path = os.path.expanduser(raster)
    suffix = Path(path).suffix.lower()
    if suffix not in (".zarr", ".nc", ".nc4") or path.lower().startswith("netcdf:"):
        return _file_source(name, path)
    # GDAL would go by a stored transform, which is stale after xarray has sliced or sorted the
    # coordinates. And unlike netCDF4, these engines notice a truncated file.
    with _reading(name, path), xr.set_options(netcdf_engine_order=["h5netcdf", "scipy"]):
        options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if suffix == ".zarr" else {}
        stored = xr.open_dataset(path, decode_coords="all", decode_times=False, **options)
    return open_source(name, stored)


def snapshot(raster: Any) -> Any:
    """For a lazy result, which must not follow what the caller later does to an array."""
    return raster.copy() if isinstance(raster, np.ndarray | xr.DataArray) else raster


def _only_variable(name: str, ds: xr.Dataset) -> xr.DataArray:
    rasters = [str(key) for key, variable in ds.data_vars.items() if variable.ndim > 1]
    if len(rasters) != 1:
        raise InputError(f"{name} holds the variables {rasters}. Pass the one you mean as a DataArray.")
    return ds.set_coords([key for key in ds.data_vars if key not in rasters])[rasters[0]]


def _array_source(name: str, array: xr.DataArray) -> Source:
    require_cells(array)
    axes = {dim: axis for dim in array.dims for axis, names in AXIS_NAMES.items() if str(dim).lower() in names}
    axes = axes if len(axes) == 2 else dict(zip(array.dims[-2:], "yx", strict=False))
    array = array.squeeze([dim for dim in array.dims if dim not in axes and array.sizes[dim] == 1])
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        advice = f" Select one, as in .isel({array.dims[0]}=0)." if array.ndim > 2 else ""
        raise InputError(
            f"{name} must be one layer of numbers, not {array.dtype} with sizes {dict(array.sizes)}.{advice}"
        )
    if array.rio.crs is None and all(str(dim).lower()[:3] in ("lat", "lon") for dim in axes):
        array = array.rio.write_crs(4326)
    array = array.rename({old: new for old, new in axes.items() if old != new}).transpose("y", "x")
    with prefixed(f"{name}: "):
        grid = Grid.of(array)
    layer: Layer = data_of(array.variable)
    if layer.dtype == np.float16 or not layer.dtype.isnative:  # numba takes neither
        layer = layer.astype(np.result_type(layer.dtype, np.float32))
    return Source(
        name,
        grid,
        layer.dtype,
        nodata_of(array.variable),
        lambda graph, window: graph.window(layer, window),
        layer,
        array.attrs.get("scale_factor", 1),
        array.attrs.get("add_offset", 0),
    )


def _file_source(name: str, path: str) -> Source:
    version = None
    if os.path.exists(path):  # GDAL also takes URLs and the names of subdatasets
        path, status = os.path.abspath(path), os.stat(path)
        version = (status.st_mtime_ns, status.st_size)
    with _reading(name, path), rasterio.open(path) as file:
        if sum(kind != ColorInterp.alpha for kind in file.colorinterp) != 1:
            held = f"the layers {file.subdatasets}" if file.subdatasets else f"{file.count} bands"
            raise InputError(f"{name}: {path} holds {held}. Pass the one you mean, such as a DataArray of it.")
        masked = MaskFlags.per_dataset in file.mask_flag_enums[0]
        stored = np.dtype(file.dtypes[0])
        if file.driver in RAW_FORMATS and version and version[1] < file.height * file.width * stored.itemsize:
            raise InputError(
                f"{name}: {path} is truncated: it is too short for its {file.height} x {file.width} cells."
            )
        dtype = np.result_type(stored, np.float32) if masked else stored
        return Source(
            name,
            Grid(file.shape, Affine(*file.transform[:6]), file.crs or None),
            dtype,
            as_stored(file.nodata, stored),
            lambda _, window: nested(_read_file, name, path, window, dtype, masked),
            (name, path, version),
            file.scales[0],
            file.offsets[0],
        )


def _read_file(name: str, path: str, window: Window, dtype: np.dtype, masked: bool) -> np.ndarray:
    ranges = tuple((part.start, part.stop) for part in window.slices)
    with _reading(name, path), rasterio.open(path) as file:
        values = file.read(1, window=ranges, masked=masked, out_dtype=dtype)
    return values.filled(np.nan) if masked else values


@contextmanager
def _reading(name: str, path: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{name}: cannot read {path}; it is missing, truncated or no raster ({error.__cause__ or error})."
        ) from error


# Pictures without georeferencing are valid input, and catch_warnings is not safe in Dask's threads.
warnings.filterwarnings("ignore", "Dataset has no geotransform", rasterio.errors.NotGeoreferencedWarning)

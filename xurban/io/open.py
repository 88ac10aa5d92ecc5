"""From files or arrays to a landscape."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.warp import calculate_default_transform, transform_bounds

from ..blocks import Blocks
from ..errors import InputError, number, whole
from . import align, landscape, tables
from .folder import Location
from .grid import Grid
from .layers import Frame, codes_in, dated_tiles, open_tiles
from .legend import Classes, Legend
from .sources import Source, nodata_of
from .store import open_zarr, to_zarr

Chunks = int | tuple[int, int] | Mapping[str, int] | None
RECLASSIFY_COLUMNS = {
    "from": ("from", "old", "old_code", "old_value", "source", "original"),
    "to": ("to", "new", "new_code", "new_value", "target"),
}


def open_landscape(
    landuse: Mapping[int, Any] | xr.DataArray,
    drivers: Mapping[str, Any] | None = None,
    *,
    classes: Mapping[int, str] | None = None,
    urban: Classes,
    frozen: Classes = (),
    categorical: str | Iterable[str] = (),
    nodata: float | None = None,
    like: Any = None,
    crs: Any = None,
    resolution: float | tuple[float, float] | None = None,
    mask: Any = None,
    reclassify: Mapping[int, int | str | None] | str | os.PathLike | None = None,
    chunks: Chunks = None,
    store: Location | None = None,
) -> xr.Dataset:
    """Open land-use maps and drivers as one lazy Dataset on one grid.

    Parameters
    ----------
    landuse
        A raster for each year. A raster is a path that GDAL reads, a Zarr store, a DataArray, or
        a list of those to mosaic.
    drivers
        A raster for each name, or a mapping from years to rasters for a driver that changes.
    classes
        A name for each code. By default the maps are read once to find their codes.
    urban, frozen
        The urban classes, and those that neither gain nor lose, by name or code.
    categorical
        The drivers whose values are codes, not magnitudes.
    nodata
        A land-use value that marks empty cells, beside the one that each file declares.
    like, crs, resolution
        The grid: that of `like` (by default the first map), in another CRS or at another cell
        size (x, y) if those are given. `crs` also names the CRS of a first map that has none.
    mask
        The study area, as a raster or polygons. Land use outside it becomes nodata.
    reclassify
        The new code or class name for each code in the files (None for nodata), or a table with
        the columns "from" and "to".
    chunks
        The side of a chunk, or (y, x). It never changes a result.
    store
        A new Zarr store to write the landscape to, so that reading and resampling happen once.

    Examples
    --------
    >>> ds = open_landscape(
    ...     {2000: "lu2000.tif", 2010: "lu2010.tif"},
    ...     {"dem": "dem.tif"},
    ...     classes={1: "farmland", 2: "water", 7: "urban"},
    ...     urban="urban",
    ...     frozen=["water"],
    ... )  # doctest: +SKIP
    """
    maps = dated_tiles("landuse", landuse)
    if maps is None:
        raise InputError(
            "landuse must map years to rasters, as in {2000: 'lu2000.tif', 2010: 'lu2010.tif'}."
        )
    if not isinstance(drivers := {} if drivers is None else drivers, Mapping):
        raise InputError("drivers must map names to rasters, as in {'dem': 'dem.tif'}.")
    categorical = {categorical} if isinstance(categorical, str) else set(categorical)
    if absent := categorical - set(drivers):
        raise InputError(
            f"categorical names {absent.pop()!r}, which is not among the drivers: {list(drivers)}."
        )
    if nodata is not None and nodata == nodata:
        number("nodata", nodata)
    opened = {
        name: dated_tiles(name, given) or open_tiles(name, given) for name, given in drivers.items()
    }

    frame = _frame(maps, opened, like, crs, resolution, chunks)
    inside = None if mask is None else frame.study_area(mask)
    mapping = _read_reclassify(reclassify)
    if classes is None:
        found = {
            mapping.get(code, code) for code in codes_in(list(maps.values()), frame, nodata, inside)
        }
        classes = {code: str(code) for code in found if isinstance(code, int)}
    legend = Legend.create(classes, urban, frozen, nodata)
    recoded = {
        old: None if new is None else legend.find("reclassify", new)[0]
        for old, new in mapping.items()
    }

    layers, methods = zip(
        *(frame.classes(tiles, legend, nodata, recoded, inside) for tiles in maps.values()),
        strict=True,
    )
    ds = landscape.assemble(da.stack(layers), list(maps), legend, frame.grid)
    ds["landuse"].attrs |= _resampling(methods)
    if isinstance(landuse, xr.DataArray) and landscape.SMOOTHED_THROUGH in landuse.attrs:
        ds["landuse"].attrs[landscape.SMOOTHED_THROUGH] = landuse.attrs[landscape.SMOOTHED_THROUGH]
    for name, sources in opened.items():
        ds = _with_driver(ds, frame, name, sources, name in categorical)
        if isinstance(given := drivers[name], xr.DataArray):
            ds[name].attrs |= landscape.marks_of(given)
    if store is None:
        return ds
    to_zarr(ds, store)
    return open_zarr(store)


def configure(
    ds: xr.Dataset,
    *,
    classes: Mapping[int, str],
    urban: Classes,
    frozen: Classes = (),
    categorical: str | Iterable[str] = (),
    nodata: float | None = None,
) -> xr.Dataset:
    """Make a landscape of a Dataset that has `landuse(year, y, x)` and drivers on y and x.

    The arguments are those of `open_landscape`. Attributes and other variables are kept.
    """
    if (
        "landuse" not in ds
        or set(ds["landuse"].dims) != {"year", "y", "x"}
        or "year" not in ds.coords
    ):
        found = {name: layer.dims for name, layer in ds.data_vars.items()}
        raise InputError(
            f"configure needs landuse(year, y, x) with a year coordinate, but the Dataset has {found}."
        )
    names = landscape.driver_names(ds)
    marked = [name for name in names if ds[name].attrs.get(landscape.CATEGORICAL)]
    chunks = ds["landuse"].chunksizes
    located = ds if ds.rio.crs is None else ds.rio.write_crs(ds.rio.crs)
    declared = nodata_of(ds["landuse"])
    configured = open_landscape(
        located["landuse"],
        {name: located[name] for name in names},
        classes=classes,
        urban=urban,
        frozen=frozen,
        categorical=[*marked, *([categorical] if isinstance(categorical, str) else categorical)],
        nodata=declared if nodata is None and declared not in classes else nodata,
        like=Grid.of(ds),
        chunks={axis: max(chunks[axis]) for axis in "yx"} if chunks else None,
    )
    for name in names:
        used = (
            "nodata",
            "_FillValue",
            "missing_value",
            "scale_factor",
            "add_offset",
            "grid_mapping",
        )
        kept = {key: value for key, value in ds[name].attrs.items() if key not in used}
        configured[name].attrs = configured[name].attrs | kept
    others = {name: ds.variables[name] for name in ds.data_vars if name not in configured.variables}
    return xr.merge(
        [configured, ds[list(others)].reset_coords(drop=True)], join="left"
    ).assign_attrs(ds.attrs)


def _frame(
    maps: Mapping[int, list[Source]],
    drivers: Mapping[str, Any],
    like: Any,
    crs: Any,
    resolution: Any,
    chunks: Chunks,
) -> Frame:
    if isinstance(like, Grid):
        grid = like
    elif isinstance(like, xr.Dataset) and {"y", "x"} <= set(like.dims):
        grid = Grid.of(like)
    else:
        tiles = next(iter(maps.values())) if like is None else open_tiles("like", like)
        grid = align.union([(tile.north_up() if tile.grid.crs else tile).grid for tile in tiles])
        if grid.crs is None:
            dated = [
                layers.values() if isinstance(layers, dict) else [layers]
                for layers in (maps, *drivers.values())
            ]
            grid = _borrow_location(grid, [tiles[0].grid for layers in dated for tiles in layers])
    grid = _regridded(grid, crs, resolution)
    sides = (chunks.get("y", -1), chunks.get("x", -1)) if isinstance(chunks, Mapping) else chunks
    if sides is None:
        return Frame(grid, Blocks.like(grid))
    height, width = (
        size if side == -1 else whole("chunks", side, 1)
        for side, size in zip(
            sides if isinstance(sides, tuple | list) else (sides, sides), grid.shape, strict=True
        )
    )
    return Frame(grid, Blocks(grid.shape, (height, width)))


def _borrow_location(grid: Grid, others: Sequence[Grid]) -> Grid:
    """A grid that lacks a CRS or a transform takes them from a layer that lies on it."""
    for other in sorted(others, key=lambda other: other.crs is None):
        if not grid.located and other.located and other.shape == grid.shape:
            return other.north_up()
        if other.crs and other.north_up().window_in(
            named := replace(grid.north_up(), crs=other.crs)
        ):
            return named
    return grid


def _regridded(grid: Grid, crs: Any, resolution: Any) -> Grid:
    try:
        target = grid.crs if crs is None else CRS.from_user_input(crs)
    except (CRSError, ValueError) as error:
        raise InputError(f"crs={crs!r} is no CRS ({error}).") from None
    if grid.crs is None and target is not None:
        if not grid.located:
            raise InputError(
                "crs= needs a first map with coordinates. Pass like= with a georeferenced raster."
            )
        grid = replace(grid.north_up(), crs=target)
    if target == grid.crs and resolution is None and grid.transform.is_rectilinear:
        return grid
    west, south, east, north = grid.bounds
    if resolution is None:
        fitted, _, _ = calculate_default_transform(
            grid.crs, target, *grid.shape[::-1], *grid.bounds
        )
        resolution = abs(grid.transform.determinant) ** 0.5 if target == grid.crs else fitted.a
    dx, dy = (number("resolution", size, 1e-9) for size in np.broadcast_to(resolution, 2).tolist())
    if target != grid.crs:
        west, south, east, north = transform_bounds(grid.crs, target, west, south, east, north)
    if not np.isfinite([west, south, east, north]).all():
        raise InputError(f"The first map lies outside the area that crs={crs!r} covers.")
    shape = int(np.ceil((north - south) / dy - 1e-6)), int(np.ceil((east - west) / dx - 1e-6))
    if shape == (1, 1):
        raise InputError(
            f"resolution={resolution} leaves a single cell. It is in the units of the CRS; pass crs= too."
        )
    return Grid(shape, Affine(dx, 0, west, 0, -dy, north), target)


def _read_reclassify(given: Any) -> dict[int, int | str | None]:
    if given is None or isinstance(given, Mapping):
        return {whole("Each code in reclassify", old): new for old, new in (given or {}).items()}
    table = tables.read_table("reclassify", given, RECLASSIFY_COLUMNS)
    named = table["to"].str.contains(r"[^\W\d]")
    olds, news = (
        tables.numbers("reclassify", table["from"]),
        tables.numbers("reclassify", table["to"].mask(named, "")),
    )
    mapping: dict[int, int | str | None] = {}
    for line, old, new, text in zip(table.index, olds, news, table["to"], strict=True):
        target = (
            None if text.casefold() in ("nodata", "nan", "null") else text if named[line] else new
        )
        if not old.is_integer() or (isinstance(target, float) and not target.is_integer()):
            raise InputError(
                f"reclassify, line {line}: 'from' needs a whole code, and 'to' a code, a class or 'nodata'."
            )
        target = int(target) if isinstance(target, float) else target
        if mapping.setdefault(int(old), target) != target:
            raise InputError(
                f"reclassify, line {line}: the code {int(old)} already goes to {mapping[int(old)]!r}."
            )
    return mapping


def _with_driver(
    ds: xr.Dataset, frame: Frame, name: str, sources: Any, categorical: bool
) -> xr.Dataset:
    dated = sources if isinstance(sources, dict) else {0: sources}
    layers, methods = zip(
        *(frame.driver(tiles, categorical) for tiles in dated.values()), strict=True
    )
    attrs = _resampling(methods) | ({landscape.CATEGORICAL: 1} if categorical else {})
    return landscape.with_driver(
        ds, name, dict(zip(dated, layers, strict=True)) if dated is sources else layers[0], attrs
    )


def _resampling(methods: Iterable[str]) -> dict[str, Any]:
    used = sorted(set(methods) - {"none"})
    return {landscape.RESAMPLING: ", ".join(used)} if used else {}

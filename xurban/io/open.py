"""From files or arrays to a landscape."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import dask.array as da
import xarray as xr

from ..errors import InputError, listed, number
from . import dates, landscape
from .folder import Location
from .grid import Grid
from .layers import Frame, codes_in, dated_tiles, open_tiles
from .legend import Classes, Legend
from .reclassify import read_reclassify
from .store import open_zarr, to_zarr
from .target import Chunks, frame_for

# Attributes that describe how a layer's values were stored, and are wrong once those are read.
ENCODING = ("nodata", "_FillValue", "missing_value", "scale_factor", "add_offset", "grid_mapping")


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
    overwrite: bool = False,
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
    store, overwrite
        A Zarr store to write the landscape to, so that reading and resampling happen once, and
        whether to replace one that is there.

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
        raise InputError("landuse must map years to rasters, as in {2000: 'lu2000.tif', 2010: 'lu2010.tif'}.")
    if not isinstance(drivers := {} if drivers is None else drivers, Mapping):
        raise InputError("drivers must map names to rasters, as in {'dem': 'dem.tif'}.")
    categorical = set(listed(categorical))
    if absent := categorical - set(drivers):
        raise InputError(f"categorical names {absent.pop()!r}, which is not among the drivers: {list(drivers)}.")
    if nodata is not None and nodata == nodata:
        number("nodata", nodata)
    opened = {name: dated_tiles(name, given) or open_tiles(name, given) for name, given in drivers.items()}

    dated = [layers.values() if isinstance(layers, dict) else [layers] for layers in (maps, *opened.values())]
    frame = frame_for([tiles for layers in dated for tiles in layers], like, crs, resolution, chunks)
    inside = None if mask is None else frame.study_area(mask)
    mapping = read_reclassify(reclassify)
    if classes is None:
        if any(isinstance(new, str) for new in mapping.values()):
            raise InputError("reclassify names classes, so classes= must give each name its code.")
        found = {mapping.get(code, code) for code in codes_in(list(maps.values()), frame, nodata, inside)}
        classes = {code: str(code) for code in found if isinstance(code, int)}
    legend = Legend.create(classes, urban, frozen, nodata)
    recoded = {old: None if new is None else legend.find("reclassify", [new])[0] for old, new in mapping.items()}

    layers, methods = zip(
        *(frame.classes(tiles, legend, nodata, recoded, inside) for tiles in maps.values()), strict=True
    )
    ds = landscape.assemble(da.stack(layers), list(maps), legend, frame.grid)
    ds["landuse"].attrs |= _resampling(methods)
    if (through := dates.smoothed_through(landuse)) is not None:
        ds["landuse"].attrs[dates.SMOOTHED_THROUGH] = through
    for name, sources in opened.items():
        coded = name in categorical or dates.is_categorical(drivers[name])
        ds = _with_driver(
            ds, frame, name, sources, dates.marks_of(drivers[name]) | ({dates.CATEGORICAL: 1} if coded else {})
        )
    if store is None:
        return ds
    to_zarr(ds, store, overwrite=overwrite)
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
    if "landuse" not in ds or set(ds["landuse"].dims) != {"year", "y", "x"} or "year" not in ds.coords:
        found = {name: layer.dims for name, layer in ds.data_vars.items()}
        raise InputError(f"configure needs landuse(year, y, x) with a year coordinate, but the Dataset has {found}.")
    names = landscape.driver_names(ds)
    chunks = ds["landuse"].chunksizes
    located = ds if ds.rio.crs is None else ds.rio.write_crs(ds.rio.crs)
    # After sel, one driver's year is a coordinate of them all.
    selected = [name for name, coord in ds.coords.items() if coord.ndim == 0 and str(name).endswith("_year")]
    layers = {name: located[name].drop_vars(set(selected) - {f"{name}_year"}) for name in ["landuse", *names]}
    declared = landscape.nodata_of(ds["landuse"].variable)
    configured = open_landscape(
        layers.pop("landuse"),
        {
            name: layer.assign_attrs({dates.FROM_LANDUSE: 1} if landscape.from_landuse(ds, name) else {})
            for name, layer in layers.items()
        },
        classes=classes,
        urban=urban,
        frozen=frozen,
        categorical=categorical,
        nodata=declared if nodata is None and declared not in classes else nodata,
        like=Grid.of(ds),
        chunks={axis: max(chunks[axis]) for axis in "yx"} if chunks else None,
    )
    for name in names:
        configured[name].attrs |= {key: value for key, value in ds[name].attrs.items() if key not in ENCODING}
    others = ds[[name for name in ds.data_vars if name not in configured.variables]].reset_coords(drop=True)
    return xr.merge([configured, others], join="left").assign_attrs(ds.attrs)


def _with_driver(ds: xr.Dataset, frame: Frame, name: str, sources: Any, attrs: dict[str, Any]) -> xr.Dataset:
    dated = sources if isinstance(sources, dict) else {0: sources}
    layers, methods = zip(*(frame.driver(tiles, dates.CATEGORICAL in attrs) for tiles in dated.values()), strict=True)
    attrs = attrs | _resampling(methods)
    return landscape.with_driver(
        ds, name, dict(zip(dated, layers, strict=True)) if dated is sources else layers[0], attrs
    )


def _resampling(methods: Iterable[str]) -> dict[str, Any]:
    used = sorted(set(methods) - {"none"})
    return {landscape.RESAMPLING: ", ".join(used)} if used else {}

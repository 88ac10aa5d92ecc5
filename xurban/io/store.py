"""Landscapes in Zarr, in local folders or at URLs."""

from __future__ import annotations

import uuid
import warnings
from typing import Any

import numpy as np
import xarray as xr
import zarr

from ..blocks import Blocks
from ..errors import InputError
from .folder import CHECKPOINT, FORMAT, ROOT, Folder, Location
from .gdal_index import CHUNK_KEYS, INDEX, gdal_index
from .grid import Grid
from .landscape import legend_of, years_of

FORMAT_VERSION = 1
# Written last. It holds the last year, so a store that is being extended is unfinished again.
COMPLETE_THROUGH = "xurban_complete_through"
MOST_YEARS = 10_000


def to_zarr(ds: xr.Dataset, path: Location, *, overwrite: bool = False) -> None:
    """Write a landscape or a run to a Zarr store, a chunk at a time.

    With `overwrite`, the old store stays until the new one is complete, so `ds` may read from it.
    """
    folder = Folder.at(path)
    prepared, encoding = _encoded(ds)
    replacing = bool(folder.entries())
    if replacing and not overwrite:
        raise InputError(f"{folder.url} exists. Choose another path, or pass overwrite=True.")
    folder.require_replaceable()
    target = folder.beside(f"new-{uuid.uuid4().hex[:8]}") if replacing else folder
    try:
        _write(prepared, target.store, encoding, compute=True)
    except BaseException:
        if replacing:
            target.remove()
        raise
    target.put(INDEX, gdal_index(zarr.open_group(target.store, mode="r"), ds.rio.crs))
    mark_complete(target, years_of(ds)[-1])
    if replacing:
        folder.replace_with(target)


def write_layout(ds: xr.Dataset, folder: Folder) -> None:
    """Write all of a landscape but its maps, which read as nodata. It deletes nothing."""
    prepared, encoding = _encoded(ds)
    objects: dict[str, Any] = {}
    memory = zarr.storage.MemoryStore(objects)
    _write(prepared, memory, encoding, compute=False)
    folder.put(INDEX, gdal_index(zarr.open_group(memory, mode="r"), ds.rio.crs))
    # The root repeats all metadata, so writing it last switches readers to the new layout at once.
    for key in sorted(objects, key=lambda key: (key.endswith(ROOT), key == ROOT)):
        folder.put(key, objects[key].to_bytes())


def _write(prepared: xr.Dataset, store: Any, encoding: dict, compute: Any) -> None:
    """With consolidated metadata, without which plain xarray warns on opening."""
    prepared.to_zarr(
        store, mode="w-", encoding=encoding, consolidated=False, zarr_format=3, compute=compute
    )
    with warnings.catch_warnings(action="ignore", category=zarr.errors.ZarrUserWarning):
        zarr.consolidate_metadata(store)


def stored_years(folder: Folder) -> int:
    """How many years the store's layout has; 0 before there is one."""
    return zarr.open_consolidated(folder.store, mode="r")["year"].size if folder.attrs() else 0  # type: ignore[union-attr]


def mark_complete(folder: Folder, year: int) -> None:
    zarr.open_consolidated(folder.store, mode="r+").attrs[COMPLETE_THROUGH] = year


def open_zarr(path: Location) -> xr.Dataset:
    """Open a stored landscape or run, lazily. Refuses one that was not written to its end."""
    folder = Folder.at(path)
    attrs = folder.attrs()
    if FORMAT not in attrs and CHECKPOINT not in folder.entries():
        found = (
            "was not written by xurban; open it with xarray and configure it"
            if attrs
            else "is no Zarr store"
        )
        raise InputError(f"{folder.url} {found if folder.entries() else 'does not exist'}.")
    require_version(folder, attrs.get(FORMAT, FORMAT_VERSION))
    if COMPLETE_THROUGH in attrs and years_of(ds := read(folder))[-1] == attrs[COMPLETE_THROUGH]:
        return ds
    raise InputError(
        f"{folder.url} is unfinished: writing it was interrupted, or is still going on. Call simulate "
        "again with the same arguments to resume a run, or write a landscape again with overwrite=True."
    )


def require_version(folder: Folder, version: object) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder.url} has format {version}, and this xurban reads {FORMAT_VERSION}. Upgrade xurban."
        )


def read(folder: Folder) -> xr.Dataset:
    """A store as it stands."""
    ds = xr.open_zarr(folder.store, decode_coords="all", consolidated=True, chunks=None)
    # xarray names a store's chunks by its path, and a cluster would reuse an overwritten one's.
    token = uuid.uuid4().hex
    for name, layer in ds.data_vars.items():
        ds[name] = layer.chunk(layer.encoding.get("preferred_chunks", {}), token=f"{name}-{token}")
    ds.attrs = {
        key: value for key, value in ds.attrs.items() if key not in (FORMAT, COMPLETE_THROUGH)
    }
    return ds


def _encoded(ds: xr.Dataset) -> tuple[xr.Dataset, dict[Any, dict[str, Any]]]:
    legend = legend_of(ds)
    sides = dict(zip("yx", Blocks.like(ds["landuse"].transpose(..., "y", "x")).sides, strict=True))
    located = ds.rio.write_transform(Grid.of(ds).transform)
    prepared = located.drop_encoding().assign_attrs({FORMAT: FORMAT_VERSION})
    encoding: dict[Any, dict[str, Any]] = {
        name: {"chunk_key_encoding": CHUNK_KEYS} for name in prepared.variables
    }
    if "year" in ds.dims:  # one chunk, which an extended run fills further
        encoding["year"]["chunks"] = (MOST_YEARS,)
    for name, layer in prepared.data_vars.items():
        if not {"y", "x"} <= set(layer.dims):
            continue
        chunks = {dim: min(sides.get(str(dim), 1), size) for dim, size in layer.sizes.items()}
        prepared[name] = layer.chunk(chunks).assign_attrs(grid_mapping=located.rio.grid_mapping)
        encoding[name]["chunks"] = tuple(chunks.values())
        if layer.dtype.kind == "f":
            encoding[name]["compressors"] = fast_compression(layer.dtype)
    # Not _FillValue, which would make xarray read the classes as floats.
    encoding["landuse"]["fill_value"] = legend.nodata
    return prepared, encoding


def fast_compression(dtype: np.dtype) -> zarr.codecs.BloscCodec:
    """Floats hardly compress, and Zarr's default spends long on trying."""
    return zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle", typesize=dtype.itemsize)

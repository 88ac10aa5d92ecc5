"""Landscapes in Zarr, in local folders or at URLs."""

from __future__ import annotations

import uuid
import warnings
from numbers import Number
from typing import Any

import numpy as np
import xarray as xr
import zarr
from dask.base import tokenize
from zarr.codecs import BloscCodec
from zarr.storage import WrapperStore

from ..blocks import Blocks
from ..errors import InputError, switch
from . import geometry
from .folder import CHECKPOINT, FORMAT, ROOT, Folder, Location
from .gdal_index import CHUNK_KEYS, INDEX, gdal_index
from .grid import Grid
from .landscape import has_parcels, legend_of, space_of, years_of

FORMAT_VERSION = 1
# Written last. It holds the last year, so a store that is being extended is unfinished again.
COMPLETE_THROUGH = "xurban_complete_through"
# Tells a store from one that replaces it.
STAMP = "xurban_stamp"
MOST_YEARS = 10_000

# Readers that do not know it just pass over it. catch_warnings is not safe with runs in several threads.
warnings.filterwarnings("ignore", "Consolidated metadata is currently not part", zarr.errors.ZarrUserWarning)


def to_zarr(ds: xr.Dataset, path: Location, *, overwrite: bool = False) -> None:
    """Write a landscape or a run to a Zarr store, a chunk at a time.

    With `overwrite`, the old store stays until the new one is complete, so `ds` may read from it.
    """
    folder = Folder.at(path)
    replacing = bool(folder.entries())
    if not switch("overwrite", overwrite) and replacing:
        raise InputError(f"{folder.url} exists. Choose another path, or pass overwrite=True.")
    folder.require_replaceable()
    stamp = uuid.uuid4().hex
    target = folder.beside(f"new-{stamp[:8]}") if replacing else folder
    prepared, encoding = _encoded(ds, stamp)
    try:
        layers = _write_metadata(prepared, target.store, encoding)
        if not has_parcels(ds):
            target.put(INDEX, gdal_index(zarr.open_group(target.store, mode="r"), ds.rio.crs))
        target.require_shared(ROOT)
        layers.compute()
    except BaseException:
        if replacing:
            target.remove()
        raise
    mark_complete(target, years_of(ds)[-1])
    if replacing:
        folder.replace_with(target)


def write_layout(ds: xr.Dataset, folder: Folder, stamp: str) -> None:
    """Write all of a landscape but its maps, which read as nodata. It deletes nothing."""
    objects: dict[str, Any] = {}
    memory = zarr.storage.MemoryStore(objects)
    prepared, encoding = _encoded(ds, stamp)
    _write_metadata(prepared, memory, encoding)
    folder.put(INDEX, gdal_index(zarr.open_group(memory, mode="r"), ds.rio.crs))
    # The root repeats all metadata, so writing it last switches readers to the new layout at once.
    for key in sorted(objects, key=lambda key: (key.endswith(ROOT), key == ROOT)):
        folder.put(key, objects[key].to_bytes())


def _write_metadata(prepared: xr.Dataset, store: Any, encoding: dict) -> Any:
    """Returns the writing of the layers. The metadata is consolidated, or plain xarray would warn."""
    layers = prepared.to_zarr(store, mode="w-", encoding=encoding, consolidated=False, zarr_format=3, compute=False)
    zarr.consolidate_metadata(store)
    return layers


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
        found = "was not written by xurban; open it with xarray and configure it" if attrs else "is no Zarr store"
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
        raise InputError(f"{folder.url} has format {version}, and this xurban reads {FORMAT_VERSION}. Upgrade xurban.")


class _Unreplaced(WrapperStore):
    """Refuses to read from a store that is no longer the one that was opened."""

    def __init__(self, store: Any, url: str, stamp: str) -> None:
        super().__init__(store)
        self.url, self.stamp = url, stamp

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found, root = await super().get(key, prototype, byte_range), await super().get(ROOT, prototype)
        if root is None or self.stamp.encode() not in root.to_bytes():
            raise InputError(f"{self.url} has been replaced or deleted since it was opened. Open it again.")
        return found


def read(folder: Folder) -> xr.Dataset:
    """A store as it stands."""
    stamp = folder.attrs()[STAMP]
    guarded = _Unreplaced(folder.store.with_read_only(True), folder.url, stamp)
    ds = xr.open_zarr(guarded, decode_coords="all", consolidated=True, chunks=None, zarr_format=3)
    # xarray names a store's chunks by its path, and a cluster would reuse an overwritten one's.
    for name, layer in ds.data_vars.items():
        token = f"{folder.url} {stamp} {name} {layer.shape} {ds.attrs.get(COMPLETE_THROUGH)}"
        ds[name] = layer.chunk(layer.encoding.get("preferred_chunks", {}), token=tokenize(token))
    ds.attrs = _own_attrs(ds)
    return geometry.from_wkb(ds) if has_parcels(ds) else ds


def _own_attrs(ds: xr.Dataset) -> dict[Any, Any]:
    return {key: value for key, value in ds.attrs.items() if key not in (FORMAT, COMPLETE_THROUGH, STAMP)}


def _encoded(ds: xr.Dataset, stamp: str) -> tuple[xr.Dataset, dict[Any, dict[str, Any]]]:
    legend = legend_of(ds)
    if has_parcels(ds):
        located, sides = geometry.to_wkb(ds), {geometry.PARCEL: geometry.CHUNK}
    else:
        sides = dict(zip("yx", Blocks.like(ds["landuse"].transpose(..., "y", "x")).largest, strict=True))
        located = ds.rio.write_transform(Grid.of(ds).transform)
    prepared = located.drop_encoding()
    prepared.attrs = _own_attrs(ds) | {FORMAT: FORMAT_VERSION, STAMP: stamp}
    prepared["landuse"].attrs = {
        key: value for key, value in ds["landuse"].attrs.items() if key != "_FillValue"
    } | legend.to_attrs()
    owners: list[Any] = [prepared, *prepared.variables.values()]
    for owner in owners:
        for key, value in owner.attrs.items():
            if not isinstance(value, str | Number | np.generic | np.ndarray | list | tuple | dict | None):
                raise InputError(
                    f"The attribute {key!r} is a {type(value).__name__}, which Zarr cannot store. Make it text."
                )
    encoding: dict[Any, dict[str, Any]] = {name: {"chunk_key_encoding": CHUNK_KEYS} for name in prepared.variables}
    if "year" in ds.dims:  # one chunk, which an extended run fills further
        encoding["year"]["chunks"] = (MOST_YEARS,)
    for name, layer in prepared.data_vars.items():
        if not set(space_of(ds)) <= set(layer.dims):
            continue
        chunks = {dim: sides.get(str(dim), 1) for dim in layer.dims}
        prepared[name] = layer.chunk(chunks).assign_attrs(grid_mapping=located.rio.grid_mapping)
        encoding[name]["chunks"] = tuple(chunks.values())
        if layer.dtype.kind == "f":
            encoding[name]["compressors"] = fast_compression(layer.dtype)
    # Not _FillValue, which would make xarray read the classes as floats.
    encoding["landuse"]["fill_value"] = legend.nodata
    return prepared, encoding


def fast_compression(dtype: np.dtype) -> BloscCodec:
    """Floats hardly compress, and Zarr's default spends long on trying."""
    return BloscCodec(cname="lz4", shuffle="shuffle", typesize=dtype.itemsize)

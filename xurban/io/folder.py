"""The place of a store: a local folder or a URL."""

from __future__ import annotations

import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec
import zarr
from fsspec.implementations.local import LocalFileSystem
from zarr.abc.store import Store
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import collect_aiterator, sync

from ..blocks.submit import active_client
from ..errors import InputError
from .gdal_index import INDEX
from .grid import GRID_MAPPING

Location = str | os.PathLike
ROOT = "zarr.json"
# What marks a store as xurban's: an attribute of the root, or a run's manifest.
FORMAT = "xurban_format"
CHECKPOINT = "checkpoint"
MANIFEST = "xurban-manifest"
# Beside arrays: what a store may hold from its first moment, and what GDAL and file browsers leave.
OWN_NAMES = {ROOT, CHECKPOINT, INDEX, "year", "y", "x", GRID_MAPPING, "pam.aux.xml", ".DS_Store", "Thumbs.db"}


@dataclass(frozen=True)
class Folder:
    """A store's objects. Each write is atomic."""

    url: str

    @classmethod
    def at(cls, location: Location) -> Folder:
        if not isinstance(location, str | os.PathLike) or not str(location).strip():
            raise InputError(f"A store must be a path or a URL, not {location!r}.")
        filesystem, path = fsspec.url_to_fs(os.fspath(location))
        # Workers have working directories of their own.
        local = isinstance(filesystem, LocalFileSystem)
        return cls(os.path.realpath(path) if local else os.fspath(location).rstrip("/"))

    @property
    def store(self) -> Store:
        if "://" not in self.url:
            return zarr.storage.LocalStore(self.url)
        # Other processes write here too, so a remembered listing would mislead.
        return zarr.storage.FsspecStore.from_url(self.url, {"use_listings_cache": False})

    # Local files skip Zarr's event loop, whose two threads wait long for a turn when all cores are busy.

    def get(self, key: str) -> bytes | None:
        if "://" in self.url:
            found = sync(self.store.get(key, default_buffer_prototype()))
            return None if found is None else found.to_bytes()
        with suppress(FileNotFoundError, NotADirectoryError):
            return Path(self.url, key).read_bytes()
        return None

    def put(self, key: str, data: bytes) -> None:
        store, buffer = self.store, default_buffer_prototype().buffer.from_bytes(data)
        if isinstance(store, zarr.storage.LocalStore):
            store.set_sync(key, buffer)
        else:
            sync(store.set(key, buffer))

    def create(self, key: str, data: bytes) -> None:
        """Write an object unless it exists; of several writers at once, exactly one succeeds."""
        if "://" not in self.url:
            sync(self.store.set_if_not_exists(key, default_buffer_prototype().buffer.from_bytes(data)))
            return
        filesystem, path = self._filesystem()
        with suppress(FileExistsError):  # zarr's own method checks and then writes, for URLs
            filesystem.pipe_file(f"{path}/{key}", data, mode="create")

    def entries(self, prefix: str = "") -> set[str]:
        """The names directly under `prefix`."""
        if os.path.isfile(self.url):
            raise InputError(f"{self.url} is a file, not a store. Choose another path.")
        return set(collect_aiterator(self.store.list_dir(prefix)))

    def attrs(self) -> dict[str, Any]:
        if ROOT not in self.entries():
            return {}
        return dict(zarr.open_group(self.store, mode="r", use_consolidated=False).attrs)

    def holds_run(self) -> bool:
        """True from the moment that a manifest starts to be written."""
        return any(name.startswith(MANIFEST) for name in self.entries(CHECKPOINT))

    def is_vacant(self) -> bool:
        return self.entries() <= {CHECKPOINT} and not self.entries(CHECKPOINT)

    def require_replaceable(self) -> None:
        """Overwriting deletes a folder, so it is only ever done to one that holds nothing but a store of xurban's."""
        foreign = self.entries()
        if self.is_vacant() or self.holds_run() or FORMAT in self.attrs():
            foreign = {name for name in foreign if not self._is_own(name)}
        if foreign:
            raise InputError(
                f"{self.url} is not overwritten: xurban did not write {', '.join(sorted(foreign)[:5])} in it."
            )

    def require_replaceable_by_run(self) -> None:
        """A run has neither the earlier maps nor the drivers, so it never takes the place of a landscape."""
        self.require_replaceable()
        if not self.is_vacant() and not self.holds_run() and "model" not in self.attrs():
            raise InputError(f"{self.url} holds a landscape, which a run does not replace. Choose another store.")

    def _is_own(self, name: str) -> bool:
        if name in OWN_NAMES or name.endswith(".partial"):
            return True
        return ROOT in self.entries(name) and json.loads(self.get(f"{name}/{ROOT}") or "{}").get("node_type") == "array"

    def require_shared(self, key: str) -> None:
        """Workers that wrote to disks of their own would leave the store empty without an error."""
        if (client := active_client()) and None in client.run(self.get, key).values():
            raise InputError(f"Some workers cannot see {self.url}. Use a shared file system or an S3 URL.")

    def beside(self, suffix: str) -> Folder:
        return Folder(f"{self.url}.{suffix}")

    def remove(self) -> None:
        filesystem, path = self._filesystem()
        # The root goes first, so that a store that is half deleted never looks finished.
        for doomed in (f"{path}/{ROOT}", path):
            if filesystem.exists(doomed):
                filesystem.rm(filesystem.find(doomed) if "://" in self.url else doomed, recursive=True)

    def replace_with(self, finished: Folder) -> None:
        if "://" not in self.url:
            retired = self.beside(f"old-{uuid.uuid4().hex[:8]}")
            os.rename(self.url, retired.url)
            os.rename(finished.url, self.url)
            retired.remove()
            return
        self.remove()
        (filesystem, path), (_, source) = self._filesystem(), finished._filesystem()
        keys = [found.removeprefix(source) for found in filesystem.find(source) if found != f"{source}/{ROOT}"]
        for batch in (keys, [f"/{ROOT}"]):
            filesystem.copy([source + key for key in batch], [path + key for key in batch])
        finished.remove()

    def _filesystem(self) -> tuple[Any, str]:
        return fsspec.url_to_fs(self.url, use_listings_cache=False)

"""What a result depends on: the content of files, settings, and library versions."""

from __future__ import annotations

import hashlib
import json
import os
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import rasterio

from .. import __version__
from ..errors import InputError
from ..io.vectors import is_vector
from .values import Section

LIBRARIES = [
    "dask",
    "geopandas",
    "numba",
    "numpy",
    "pandas",
    "pyproj",
    "rasterio",
    "scikit-learn",
    "scipy",
    "shapely",
    "torch",
    "xarray",
    "zarr",
]
# What a vector file keeps beside itself. Indexes do not change its content.
COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
    ".gml": (".xsd",),
    ".gpkg": (".gpkg-wal",),
}


def versions() -> dict[str, str]:
    own = {"xurban": __version__, "python": platform.python_version(), "gdal": rasterio.__gdal_version__}
    return own | {name: version(name) for name in LIBRARIES}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def relative(path: str | os.PathLike, folder: Path) -> str:
    """`path` as a study file in `folder` would give it."""
    full = Path(path).expanduser().absolute()
    with suppress(ValueError):  # on another drive
        full = Path(os.path.relpath(full, folder.resolve()))
    return full.as_posix()


class Inputs:
    """Reads each file once. Files count by content, so a study can be moved or copied."""

    def __init__(self) -> None:
        self.versions = versions()
        self.hashes: dict[Path, str] = {}
        self._states: dict[Path, tuple[int, int]] = {}
        self._parts: dict[Path, list[Path]] = {}

    def key(self, *facts: Any) -> str:
        """Equal only if the settings, the content of the files among them, and the versions are."""
        return hashlib.sha256(json.dumps([self.versions, facts], default=self._plain).encode()).hexdigest()[:24]

    def require_unchanged(self) -> None:
        """Or a result would be filed under content that it was not made from."""
        for path, state in self._states.items():
            if not path.exists() or _state(path) != state:
                raise InputError(f"{path} changed while the study ran. Run it again.")

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Section):
            return {key: part for key, part in value if part is not None}
        if not isinstance(value, Path):
            return repr(value)
        if value not in self._parts:
            self._parts[value] = _parts_of(value)
        for part in self._parts[value]:
            if part not in self.hashes:
                self._states[part], self.hashes[part] = _state(part), sha256(part)
        root = value if value.is_dir() else None  # where a chunk lies is content too
        return [
            (str(part.relative_to(root)) if root else part.suffix, self.hashes[part]) for part in self._parts[value]
        ]


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _parts_of(path: Path) -> list[Path]:
    """The files that are read for `path`: world files, a VRT's tiles, a shapefile's table and so on."""
    if path.is_dir():
        return sorted(part for part in path.rglob("*") if part.is_file())
    if is_vector(path):
        suffixes = COMPANIONS.get(path.suffix.lower(), ())
        beside = (path.with_suffix(spelled) for suffix in suffixes for spelled in (suffix, suffix.upper()))
        return [path, *(part for part in beside if part.is_file() and part.stat().st_size)]
    parts = [path]
    for part in parts:  # grows, as a VRT may list others
        with suppress(rasterio.RasterioIOError), rasterio.open(part) as file:
            listed = dict.fromkeys(Path(name).resolve() for name in file.files[1:])
            parts += [other for other in listed if other.is_file() and other not in parts]
    return parts

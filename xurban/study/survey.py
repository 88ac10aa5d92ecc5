"""What a folder of rasters holds: land-use maps, drivers, and layers that only their owner can place."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..blocks import Blocks
from ..errors import InputError
from ..io.grid import Grid
from ..io.layers import MOST_UNNAMED_CLASSES, Frame, distinct
from ..io.sources import open_source
from ..io.vectors import is_vector
from .ledger import RECORD

RASTERS = {".tif", ".tiff", ".img", ".asc", ".png", ".vrt", ".nc", ".nc4", ".bil", ".rst", ".jp2"}
YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
MOST_FILES = 500


@dataclass(frozen=True)
class Found:
    path: Path
    grid: Grid
    codes: list[int] | None  # None if the values are no classes

    @property
    def year(self) -> int | None:
        """Of the file's name, or else of its folder's; None if that has several."""
        years = set(YEAR.findall(self.path.stem) or YEAR.findall(self.path.parent.name))
        return int(years.pop()) if len(years) == 1 else None

    @property
    def series(self) -> str:
        """The same for files that differ only in their year."""
        return YEAR.sub("*", str(self.path))


@dataclass(frozen=True)
class Survey:
    maps: dict[int, Found]
    drivers: list[list[Found]]  # a dated one has several
    coded: list[Found]  # masks, restrictions, zones or categorical drivers
    features: list[Path]
    unread: list[str]


def survey(folder: Path) -> Survey:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    rasters, features, unread = [], [], []
    for path in _files(folder):
        if is_vector(path):
            features.append(path)
            continue
        try:
            rasters.append(_read(path))
        except InputError as error:
            unread.append(str(error))
    maps = _maps([found for found in rasters if found.year and len(found.codes or ()) > 1], folder)
    others = [found for found in rasters if found not in maps.values()]
    drivers = _by_series([found for found in others if found.codes is None])
    return Survey(maps, drivers, [found for found in others if found.codes is not None], features, unread)


def _files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for root, folders, names in os.walk(folder):
        if RECORD in names:  # a study's results
            folders[:], names = [], []
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not name.endswith(".zarr"))
        paths = (Path(root, name) for name in sorted(names) if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in RASTERS or is_vector(path)]
        if len(found) > MOST_FILES:
            raise InputError(f"{folder} holds over {MOST_FILES} layers. Name the folder of one study.")
    return found


def _read(path: Path) -> Found:
    source = open_source(path.name, path)
    layer, _ = Frame(source.grid, Blocks.like(source.grid)).driver([source], categorical=True)
    (values,) = distinct([layer])
    is_coded = values.size <= MOST_UNNAMED_CLASSES and bool(np.all(np.abs(values) < 2**31) and np.all(values % 1 == 0))
    return Found(path, source.grid, values.astype(int).tolist() if is_coded else None)


def _by_series(rasters: list[Found]) -> list[list[Found]]:
    groups = defaultdict(list)
    for found in rasters:
        groups[found.series if found.year else found.path].append(found)
    return list(groups.values())


def _maps(dated: list[Found], folder: Path) -> dict[int, Found]:
    """The longest series of like names, or without one the rasters that have much the same classes.

    Beside a series, another name is more likely some program's forecast than an observed map.
    """
    longest = max(_by_series(dated), key=lambda series: (len(series), len(series[0].codes or ())), default=[])
    known = {code for found in longest for code in found.codes or ()}
    alike = [own for own in dated if 2 * len(known & set(own.codes or ())) > len(known | set(own.codes or ()))]
    maps = {found.year: found for found in (longest if longest[1:] else [*alike, *longest]) if found.year}
    if len(maps) < 2:
        raise InputError(
            f"{folder} needs land-use maps of at least two years, and has {len(maps)}. A map is a raster of up to "
            f"{MOST_UNNAMED_CLASSES} whole numbers with its year in its name, such as landuse_2010.tif. "
            "For polygons, write a study file with [parcels], as the manual shows."
        )
    return dict(sorted(maps.items()))

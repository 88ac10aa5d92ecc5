"""A first study file, filled from a folder of rasters."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import jinja2
import rasterio
import xarray as xr

from ..errors import InputError
from ..files import new_file
from ..io.grid import Grid
from ..io.open import open_landscape
from .inputs import relative
from .schema import Validation
from .survey import YEAR, Found, survey

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
# A JSON string is a TOML string.
TEMPLATES.filters["quoted"] = lambda text: json.dumps(str(text), ensure_ascii=False)
FORECAST_YEARS = 10


def init(
    folder: str | os.PathLike = ".",
    path: str | os.PathLike = "study.toml",
    *,
    urban: Sequence[int] = (),
    frozen: Sequence[int] = (),
    overwrite: bool = False,
) -> Path:
    """Write a commented study file for the rasters in `folder` and below it.

    Parameters
    ----------
    urban, frozen
        Codes of the maps. Without `urban`, it is the class that grew most, and the file says that this is a guess.
    """
    source, target = Path(folder).expanduser().absolute(), new_file(path, overwrite)
    found = survey(source)
    first, years = next(iter(found.maps.values())), list(found.maps)
    codes = sorted({code for own in found.maps.values() for code in own.codes or ()})
    if unknown := sorted({*urban, *frozen} - set(codes)):
        raise InputError(f"The maps have no class {unknown[0]}. Their codes are {', '.join(map(str, codes))}.")
    if both := set(urban) & set(frozen):
        raise InputError(f"The class {both.pop()} cannot be both urban and frozen.")
    others = [*found.coded, *(own for series in found.drivers for own in series)]
    located = (own.path for own in others if own.grid.located and own.grid.shape == first.grid.shape)
    like = None if first.grid.located else next(located, None)
    maps = {year: own.path for year, own in found.maps.items()}
    drivers = _named(found.drivers)
    layers = {name: series[0].path for name, series in drivers.items()}  # one may lend the maps its CRS
    ds = open_landscape(maps, layers, classes={code: str(code) for code in codes}, urban=codes[0], like=like)
    guessed, urban = not urban, urban or [_most_grown(ds, frozen)]
    text = TEMPLATES.get_template("study.toml.jinja").render(
        title=source.resolve().name,
        name=target.name,
        stem=target.stem,
        found=found,
        like=like,
        metric=_has_areas(ds),
        classes=_class_names(first.path, codes),
        urban=urban,
        guessed=guessed,
        frozen=frozen,
        drivers=drivers,
        elevation=next((name for name in drivers if re.search(r"dem|elev|srtm", name, re.IGNORECASE)), "dem"),
        years=years,
        start=Validation.default_years({}, years)["start"],
        end=years[-1] + FORECAST_YEARS,
        relative=partial(relative, folder=target.parent),
    )
    target.write_text(text, "utf-8")
    return target


def _has_areas(ds: xr.Dataset) -> bool:
    try:
        Grid.of(ds).cell_area()
    except InputError:
        return False
    return True


def _most_grown(ds: xr.Dataset, frozen: Sequence[int]) -> int:
    moves = ds.urban.transitions()
    growth = moves.sum(axis="index") - moves.sum(axis="columns")
    if (growth := growth.drop(list(map(str, frozen)))).empty:
        raise InputError("All classes are frozen, so nothing could change.")
    return int(growth.idxmax())


def _class_names(path: Path, codes: list[int]) -> dict[int, str]:
    """Maps that xurban wrote carry their names."""
    with rasterio.open(path) as file:
        tags = file.tags(1)
    return {code: tags.get(f"class_{code}", f"class {code}") for code in codes}


def _named(drivers: list[list[Found]]) -> dict[str, list[Found]]:
    named: dict[str, list[Found]] = {}
    for series in drivers:
        stem = series[0].path.stem if len(series) == 1 else YEAR.sub("", series[0].path.stem)
        name = base = re.sub(r"\W+", "_", stem).strip("_")[:50] or "driver"
        for number in range(2, len(drivers) + 3):
            if name not in named and name not in ("landuse", "year", "x", "y"):
                break
            name = f"{base}_{number}"
        named[name] = series
    return named

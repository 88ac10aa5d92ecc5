"""Inputs by year, and the marks that follow a layer from one landscape to the next.

Marks that guard against leaks sit on the year coordinates as well as on the layers, because xarray
keeps a coordinate's attributes through comparisons and `where`, and drops a layer's.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

import xarray as xr

from ..errors import InputError, whole

CATEGORICAL = "categorical"
CATEGORIES = "categories"
FROM_LANDUSE = "from_landuse"
AS_OF = "as_of"
# On the area of parcels: the year whose polygons they are, if earlier maps have others.
DRAWN_IN = "drawn_in"
# On land use: earlier maps were corrected from those up to this year.
SMOOTHED_THROUGH = "smoothed_through"


def by_year(name: str, given: Any) -> dict[int, Any] | None:
    """The parts of a dated input, by ascending year; None if it is not dated."""
    if isinstance(given, tuple) and given and (dated := by_year(name, given[0])):  # (raster, value)
        return {year: (part, *given[1:]) for year, part in dated.items()}
    if isinstance(given, xr.DataArray):
        dimension = next((dim for dim in given.dims if str(dim).endswith("year")), None)
        if dimension is not None:
            years = given[dimension].to_numpy().tolist()
            if dimension not in given.coords or len(set(years)) < len(years):
                raise InputError(f"{name} needs a {dimension!r} coordinate that lists each year once.")
            given = {year: given.isel({dimension: i}) for i, year in enumerate(years)}
    if not isinstance(given, Mapping) or isinstance(given, xr.Dataset):
        year = _made_in(given)
        return None if year is None else {year: given}
    if not given:
        raise InputError(f"{name} has no years.")
    parts = {whole(f"Each year of {name}", year): part for year, part in given.items()}
    for year, part in parts.items():
        if (made_in := _made_in(part)) is not None and made_in > year:
            raise InputError(
                f"{name} {year} comes from a landscape's year {made_in}, so it could give the future away. If it "
                "does not depend on land use, drop its year coordinates."
            )
    return {year: parts[year] for year in sorted(parts)}


def marks_of(given: Any) -> dict[str, Any]:
    """The attributes that a driver made from `given` inherits."""
    found = list(_attributes(given))
    return {
        key: max(attrs[key] for attrs in found if key in attrs)
        for key in (AS_OF, FROM_LANDUSE)
        if any(key in attrs for attrs in found)
    }


def category_names(given: Any) -> dict[int, str]:
    """The texts that a layer's codes stand for, if it was made from text."""
    return dict(enumerate(json.loads(getattr(given, "attrs", {}).get(CATEGORIES, "[]")), 1))


def drawn_after(ds: xr.Dataset, year: int) -> int | None:
    """The year of parcels that are later than `year`. Their sizes tell where lots were split since."""
    drawn = ds["area"].attrs.get(DRAWN_IN, year) if "area" in ds.coords else year
    return drawn if drawn > year else None


def is_categorical(given: Any) -> bool:
    return any(attrs.get(CATEGORICAL) for attrs in _attributes(given))


def smoothed_through(given: Any) -> int | None:
    return max((attrs[SMOOTHED_THROUGH] for attrs in _attributes(given) if SMOOTHED_THROUGH in attrs), default=None)


def _made_in(given: Any) -> int | None:
    """The latest map that a selected layer comes from."""
    coords = (coord for array in _arrays(given) for coord in array.coords.values())
    return max((int(coord) for coord in coords if coord.ndim == 0 and coord.attrs.get(FROM_LANDUSE)), default=None)


def _attributes(given: Any) -> Iterator[Mapping[Any, Any]]:
    for array in _arrays(given):
        yield array.attrs
        yield from (coord.attrs for coord in array.coords.values())


def _arrays(given: Any) -> Iterator[xr.DataArray]:
    if isinstance(given, xr.DataArray):
        yield given
    elif isinstance(given, Mapping | list | tuple):
        for part in given.values() if isinstance(given, Mapping) else given:
            yield from _arrays(part)

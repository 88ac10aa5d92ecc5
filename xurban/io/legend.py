"""A landscape's classes: their codes, names and roles."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError, listed, whole
from ..kernels.counting import recode

MOST_CLASSES = 254
LARGEST_CODE = 2**31 - 1
CONVERTIBLE, FROZEN, URBAN, NODATA = range(4)

Classes = str | int | Iterable[str | int]


@dataclass(frozen=True)
class Legend:
    """Kernels see a map as *state bytes*: the codes themselves if they fit one, else their ranks."""

    codes: tuple[int, ...]  # ascending
    names: tuple[str, ...]
    urban: tuple[int, ...]
    frozen: tuple[int, ...]
    nodata: int
    dtype: np.dtype

    @classmethod
    def create(cls, classes: Mapping[int, str], urban: Classes, frozen: Classes, nodata: float | None) -> Legend:
        """Check what a user gave, and choose the smallest type that holds it."""
        if not isinstance(classes, Mapping) or not 0 < len(classes) <= MOST_CLASSES:
            raise InputError(f"classes must map from 1 to {MOST_CLASSES} codes to names, as in {{1: 'farmland'}}.")
        named = dict(sorted((_code(code), str(name)) for code, name in classes.items()))
        names = list(named.values())
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(
                f"classes gives the name {repeated[0]!r} to several codes. Give each its own "
                "name, or merge them with reclassify=."
            )
        if nodata in named:
            raise InputError(f"nodata={nodata} is also the class {named[int(nodata)]!r}.")
        urban, frozen = _find("urban", urban, named), _find("frozen", frozen, named)
        if not urban:
            raise InputError(f"urban must name at least one of the classes: {', '.join(names)}.")
        if both := set(urban) & set(frozen):
            raise InputError(f"The class {named[both.pop()]!r} cannot be both urban and frozen.")
        dtype, limits = next(
            (np.dtype(kind), limits)
            for kind in (np.uint8, np.int8, np.int16, np.int32)
            if (limits := np.iinfo(kind)).min <= min(named) and max(named) <= limits.max
        )
        if nodata is None or not limits.min <= nodata <= limits.max or nodata != int(nodata):
            nodata = next(code for code in range(limits.max, limits.min, -1) if code not in named)
        return cls(tuple(named), tuple(names), urban, frozen, int(nodata), dtype)

    @classmethod
    def from_attrs(cls, attrs: Mapping[Any, Any], dtype: np.dtype) -> Legend:
        codes, urban, frozen = (
            tuple(int(code) for code in np.atleast_1d(attrs.get(f"{kind}_values", ())))
            for kind in ("flag", "urban", "frozen")
        )
        names = tuple(json.loads(attrs["class_names"]))
        # rioxarray's clip and reproject move the value to _FillValue.
        return cls(codes, names, urban, frozen, int(attrs.get("_FillValue", attrs.get("nodata"))), dtype)

    def to_attrs(self) -> dict[str, Any]:
        """CF flags, which allow no blanks in a name, and the names as they were given."""
        return {
            "flag_values": list(self.codes),
            "flag_meanings": " ".join(re.sub(r"\s+", "_", name) for name in self.names),
            "class_names": json.dumps(self.names, ensure_ascii=False),
            "urban_values": list(self.urban),
            **({"frozen_values": list(self.frozen)} if self.frozen else {}),
            "nodata": self.nodata,
        }

    @property
    def classes(self) -> dict[int, str]:
        return dict(zip(self.codes, self.names, strict=True))

    @property
    def convertible(self) -> tuple[int, ...]:
        return tuple(code for code in self.codes if code not in self.urban + self.frozen)

    @property
    def changeable(self) -> tuple[int, ...]:
        return tuple(code for code in self.codes if code not in self.frozen)

    @property
    def roles(self) -> np.ndarray:
        """By state byte: CONVERTIBLE, FROZEN, URBAN or NODATA."""
        roles = np.full(256, NODATA, np.int8)
        for role, codes in enumerate([self.convertible, self.frozen, self.urban]):
            roles[self.bytes_of(codes)] = role
        return roles

    def positions(self, codes: Iterable[int]) -> list[int]:
        return [self.codes.index(code) for code in codes]

    def find(self, argument: str, wanted: Classes) -> tuple[int, ...]:
        """The codes of classes given by name or code."""
        return _find(argument, wanted, self.classes)

    def bytes_of(self, codes: Iterable[int]) -> np.ndarray:
        if self.dtype.itemsize == 1:
            return np.array([code & 255 for code in codes], np.uint8)
        return np.array([(*self.codes, self.nodata).index(code) for code in codes], np.uint8)

    @property
    def nodata_byte(self) -> int:
        return int(self.bytes_of([self.nodata])[0])

    def encode(self, values: np.ndarray) -> np.ndarray:
        """A block of land use as state bytes."""
        if values.dtype == self.dtype and self.dtype.itemsize == 1:
            return values.view(np.uint8)
        known = (*self.codes, self.nodata)
        table = dict(zip(known, self.bytes_of(known).tolist(), strict=True))
        return Recoding("landuse", table, self.nodata_byte, np.dtype(np.uint8))(values)

    def decode(self, state: np.ndarray) -> np.ndarray:
        if self.dtype.itemsize == 1:
            return state.view(self.dtype)
        return np.array([*self.codes, self.nodata], self.dtype)[state]


@dataclass(frozen=True)
class Recoding:
    """Turns a block's values into codes, and refuses values that it does not know."""

    layer: str
    table: Mapping[Any, int]
    fill: int  # for NaN, and for cells outside the mask
    dtype: np.dtype
    listed_in: str = "classes"
    lenient: bool = False  # lets unknown codes through, for a later check

    def __call__(self, values: np.ndarray, inside: np.ndarray | None = None) -> np.ndarray:
        keys = sorted(self.table)
        results = np.array([*(self.table[key] for key in keys), self.fill], self.dtype)
        recoded = np.empty(values.shape, self.dtype)
        if recode(np.ascontiguousarray(values), np.array(keys, np.float64), results, recoded):
            unknown = ~np.isin(values, keys) & ~np.isnan(values) & (True if inside is None else inside)
            strangers, counts = np.unique(values[unknown], return_counts=True)
            if strangers.size and not self.lenient:
                raise unknown_codes(self.layer, strangers, counts, self.listed_in)
            require_classes(self.layer, strangers)
            recoded[unknown] = np.clip(values[unknown].astype(float), -LARGEST_CODE, LARGEST_CODE)
        if inside is not None:
            recoded[~inside] = self.fill
        return recoded


def require_classes(layer: str, values: np.ndarray, most: int = MOST_CLASSES) -> None:
    """Refuse distinct values that cannot be class codes."""
    if values.size > most or (values != np.round(values)).any():
        raise InputError(
            f"{layer} is a continuous raster, not a map of classes: it has at least {values.size:,} "
            f"values from {values.min():g} to {values.max():g}. Classify it first, or pass it as a driver."
        )


def unknown_codes(layer: str, codes: np.ndarray, counts: np.ndarray, listed_in: str = "classes") -> InputError:
    require_classes(layer, codes)
    found = [f"{code:.0f} ({count:,} cells)" for code, count in zip(codes, counts, strict=True)]
    shown = ", ".join(found[:20]) + (f" and {len(found) - 20} more" if len(found) > 20 else "")
    return InputError(
        f"{layer} has codes that {listed_in} does not list: {shown} in the part read. "
        f"Add them to {listed_in}, or pass nodata= if one marks empty cells."
    )


def _code(code: object) -> int:
    if isinstance(code, Real) and float(code).is_integer():
        code = int(float(code))
    return whole("Each code in classes", code, -LARGEST_CODE, LARGEST_CODE)


def _find(argument: str, wanted: Classes, classes: Mapping[int, str]) -> tuple[int, ...]:
    by_key: dict[object, int] = {key: code for code, name in classes.items() for key in (code, name)}
    keys = listed(wanted)
    for key in keys:
        if not isinstance(key, Hashable) or key not in by_key:
            known = ", ".join(f"{name!r} ({code})" for code, name in classes.items())
            raise InputError(f"{argument} names the unknown class {key!r}. The classes are: {known}.")
    return tuple(dict.fromkeys(by_key[key] for key in keys))

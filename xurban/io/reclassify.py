"""From the codes in a land-use file to those of the landscape."""

from __future__ import annotations

import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, whole
from . import tables
from .legend import Legend, Recoding
from .sources import Source

COLUMNS = {
    "from": ("from", "old", "old_code", "old_value", "source", "original"),
    "to": ("to", "new", "new_code", "new_value", "target"),
}


def read_reclassify(given: Any) -> dict[int, int | str | None]:
    if given is None or isinstance(given, Mapping):
        return {whole("Each code in reclassify", old): _target(new) for old, new in (given or {}).items()}
    if not isinstance(given, str | os.PathLike | pd.DataFrame):
        raise InputError(f"reclassify must be a mapping, as in {{3: 1, 4: 'water'}}, or a table; not {given!r}.")
    table = tables.read_table("reclassify", given, COLUMNS)
    named = table["to"].str.contains(r"[^\W\d]")
    olds, news = (
        tables.numbers("reclassify", table["from"]),
        tables.numbers("reclassify", table["to"].mask(named, "")),
    )
    mapping: dict[int, int | str | None] = {}
    for line, old, new, text in zip(table.index, olds, news, table["to"], strict=True):
        target = None if text.casefold() in ("nodata", "nan", "null") else text if named[line] else new
        if not old.is_integer() or (isinstance(target, float) and not target.is_integer()):
            raise InputError(
                f"reclassify, line {line}: 'from' needs a whole code, and 'to' a code, a class or 'nodata'."
            )
        target = int(target) if isinstance(target, float) else target
        if mapping.setdefault(int(old), target) != target:
            raise InputError(f"reclassify, line {line}: the code {int(old)} already goes to {mapping[int(old)]!r}.")
    return mapping


def _target(new: Any) -> Any:
    if not isinstance(new, Real | str | None):
        raise InputError(f"reclassify gives each code one code, one class or None, not {new!r}.")
    return new


def recoding_for(
    source: Source, legend: Legend, nodata: float | None, reclassify: Mapping[int, int | None]
) -> Recoding:
    # When a class's code means something else in the files, an unlisted code cannot be trusted.
    renumbered = any(old != new and old in legend.codes for old, new in reclassify.items())
    table: dict[float, int] = {} if renumbered else {code: code for code in legend.codes}
    table |= {old: legend.nodata if new is None else new for old, new in reclassify.items()}
    if source.nodata is not None:
        named = legend.classes.get(table.get(source.nodata, legend.nodata))
        if named is None:
            table[source.nodata] = legend.nodata
        elif nodata is None:
            raise InputError(
                f"{source.name} marks {source.nodata:.0f} as nodata, but that is also the class {named!r}. "
                "Drop the class, or pass nodata= with another value to keep it."
            )
    if nodata is not None and not np.isnan(nodata):
        table[float(source.dtype.type(nodata)) if source.dtype.kind == "f" else nodata] = legend.nodata
    return Recoding(source.name, table, legend.nodata, legend.dtype, "reclassify" if renumbered else "classes")

"""From the columns that name each parcel's use to a legend and its codes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..io import tables
from ..io.legend import MOST_CLASSES, Classes, Legend
from ..io.reclassify import COLUMNS
from ..io.spelling import require_spelled

NODATA_NUMBERS = (-999, -9999, -99999)


def coded(
    columns: Mapping[int, pd.Series], classes: Any, reclassify: Any, nodata: Any, urban: Classes | None, frozen: Classes
) -> tuple[Legend, dict[int, np.ndarray]]:
    """Each year's codes. Labels match whatever their letter case and spacing, and 3, 3.0 and "03" are one."""
    renames = _renames(reclassify)
    if isinstance(classes, Mapping) and any(isinstance(key, str) and not key.isdecimal() for key in classes):
        renames, classes = _renames(classes) | renames, list(dict.fromkeys(filter(None, classes.values())))
    marks = set() if nodata is None else {tables.key_of(str(value)) for value in listed(nodata)}
    usual = tables.MISSING | (set() if isinstance(classes, Mapping) else set(map(str, NODATA_NUMBERS)))
    names = classes.values() if isinstance(classes, Mapping) else () if classes is None else listed(classes)
    empty = usual - {tables.key_of(str(name)) for name in names} | marks
    factors, labels, present = {}, {}, set[str]()
    for year, column in columns.items():
        factors[year], found = pd.factorize(column)
        keys = [tables.key_of(str(value)) for value in found]
        present.update(keys)
        renamed = (renames.get(key, value) for key, value in zip(keys, found, strict=True))
        labels[year] = ["" if own is None or tables.key_of(str(own)) in empty else str(own).strip() for own in renamed]
    if classes is None:  # or else a value that was missed is refused as no class
        present -= {tables.key_of(str(new)) for new in renames.values()} - set(renames)
        require_spelled("reclassify", renames, present - empty)
        require_spelled("nodata", marks, present - set(renames) - usual)
    named = _named(classes, [label for own in labels.values() for label in own if label])
    legend = Legend.create(named, list(named), (), None)
    spelled = {tables.key_of(name): name for name in legend.names}

    def find(argument: str, given: Classes) -> tuple[int, ...]:
        return legend.find(
            argument, [spelled.get(tables.key_of(own), own) if isinstance(own, str) else own for own in listed(given)]
        )

    frozen = find("frozen", frozen)
    legend = Legend.create(
        named, [code for code in named if code not in frozen] if urban is None else find("urban", urban), frozen, None
    )
    known = {str(code): code for code in legend.codes} if isinstance(classes, Mapping) else {}
    known |= {tables.key_of(name): code for code, name in legend.classes.items()} | {"": legend.nodata}
    codes = {}
    for year, own in labels.items():
        if strangers := [label for label in own if tables.key_of(label) not in known]:
            raise InputError(
                f"The column {columns[year].name!r} of {year} has values that classes does not list: "
                f"{strangers[:20]}. Add them, reclassify= them, or pass nodata= if they mark unlabelled parcels."
            )
        codes[year] = np.array([known[tables.key_of(label)] for label in [*own, ""]], legend.dtype)[factors[year]]
    return legend, codes


def _named(classes: Any, labels: list[str]) -> dict[int, str]:
    if isinstance(classes, Mapping):
        return {int(code) if isinstance(code, str) else code: name for code, name in classes.items()}
    if classes is not None:
        if isinstance(classes, str) or not isinstance(classes, Iterable):
            raise InputError(f"classes must be a list of names, or map codes to names; not {classes!r}.")
        return _numbered(list(map(str, classes)))
    spellings = {tables.key_of(label): label for label in sorted(labels, reverse=True)}
    if not 1 < len(spellings) <= MOST_CLASSES:
        raise InputError(
            f"The land-use columns hold {len(spellings):,} different values, and there must be from 2 to "
            f"{MOST_CLASSES} classes. Check the columns, or merge values with reclassify=."
        )
    return _numbered([key if _is_code(key) else spellings[key] for key in sorted(spellings)])


def _numbered(names: list[str]) -> dict[int, str]:
    """A name that is a number is its own code, so that frozen=2 cannot mean another class than "2"."""
    keys = list(map(tables.key_of, names))
    for key, times in Counter(keys).most_common(1):
        if times > 1:
            raise InputError(f"classes lists {key!r} twice. Letter case and spacing do not tell classes apart.")
    unused = count(max((int(key) for key in keys if _is_code(key)), default=0) + 1)
    return {int(key) if _is_code(key) else next(unused): name for key, name in zip(keys, names, strict=True)}


def _is_code(key: str) -> bool:
    return key.removeprefix("-").isdecimal() and len(key) < 10


def _renames(given: Any) -> dict[str, Any]:
    if given is None or isinstance(given, Mapping):
        pairs = list((given or {}).items())
    else:
        table = tables.read_table("reclassify", given, COLUMNS)
        if len(lacking := table.index[table["to"] == ""]):
            raise InputError(f"reclassify, line {lacking[0]}: 'to' needs a code, a class or 'nodata'.")
        pairs = list(zip(table["from"], table["to"], strict=True))
    renames: dict[str, Any] = {}
    for old, new in pairs:
        if tables.key_of(str(renames.setdefault(tables.key_of(str(old)), new))) != tables.key_of(str(new)):
            raise InputError(f"reclassify sends {old!r} both to {renames[tables.key_of(str(old))]!r} and to {new!r}.")
    return renames

"""Origin-destination tables, long or square, as people save them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..demand.headers import words
from ..errors import InputError, one_of
from ..io import tables

NAME = "The travel times"
MINUTES = {"seconds": 1 / 60, "minutes": 1.0, "hours": 60.0}
SPELLINGS = {"seconds": r"s|secs?|seconds?|秒", "minutes": r"mins?|minutes?|分钟", "hours": r"h|hrs?|hours?|小时"}
ENDS = {
    "origin": ("origin", "orig", "from", "o", "source"),
    "destination": ("destination", "dest", "to", "d", "target"),
}
PAIR = {
    end: [
        own + joint + word
        for own in spellings
        for joint, word in [("", ""), *product(("", "_"), ("id", "zone", "taz"))]
    ]
    for end, spellings in ENDS.items()
}
# Rates, such as km/h, and times of day are no durations.
NO_DURATION = r"\b(per|km|mi|miles?|speed|depart\w*|arriv\w*|start\w*|end|of day|trips?(?! (time|min|dur)))\b"
DASHES = r"-+|\."  # as statistics programs write for no value


def read_matrix(source: Any, zones: Sequence[Any], units: str | None, column: str | None) -> np.ndarray:
    """Minutes by (origin, destination), and NaN where the table has none. Other zones are passed over."""
    positions = {tables.key_of(str(zone)): i for i, zone in enumerate(zones)}
    if len(positions) < len(zones):
        raise InputError("Some zones have names that differ only in letter case or leading zeros. Rename them.")
    if isinstance(source, pd.DataFrame):
        numbered = isinstance(source.index, pd.RangeIndex) and not source.index.equals(source.columns)
        source = source if numbered and not any(source.index.names) else source.reset_index()
    table, values = None, None
    with suppress(tables.NoHeader):
        table = tables.read_table(NAME, source, PAIR)
    if table is None:
        table, said, origins, destinations, values = _square(source, positions)
    else:
        said = _time_column(table, column)
        # Only the first of the two columns may have merged cells.
        values, inner = _numbers(table[said]), max(PAIR, key=list(table.columns).index)
        for line in table.index[(table[inner] == "") & ~np.isnan(values)][:1]:
            raise InputError(f"{NAME}, line {line}: the {inner} is empty. Fill it in, or delete the row.")
        _require_same_numbering(table[list(PAIR)].stack(), positions)
        origins, destinations = (_positions(table[end], positions) for end in PAIR)
    lines = np.broadcast_to(table.index.to_numpy().reshape(-1, *[1] * (values.ndim - 1)), values.shape)
    origins, destinations = np.broadcast_arrays(origins, destinations)
    listed = (origins >= 0) & (destinations >= 0)
    if not listed.any():
        raise InputError(
            f"{NAME} name none of the zones, which are {list(zones[:5])} and so on. Check the column of zones=."
        )
    # A trip between two zones takes time, so a zero there is a program's mark for no value.
    known = listed & ~np.isnan(values) & ((values != 0) | (origins == destinations))
    at, values, lines = (origins[known], destinations[known]), values[known], lines[known]
    for i in np.flatnonzero(values < 0)[:1]:
        raise InputError(f"{NAME}, line {lines[i]}: {values[i]:g} is negative. Leave the cell empty if it is unknown.")
    matrix = np.full((len(zones),) * 2, np.nan)
    matrix[at] = values
    for i in np.flatnonzero(matrix[at] != values)[:1]:
        raise InputError(
            f"{NAME}, line {lines[i]}: the pair {zones[at[0][i]]!r} to {zones[at[1][i]]!r} has several times. "
            "Keep one mode and hour."
        )
    return matrix * MINUTES[_unit(units, said, table.attrs.get("title", ""))]


def _square(source: Any, positions: dict[str, int]) -> tuple[pd.DataFrame, str, np.ndarray, np.ndarray, np.ndarray]:
    """Origins down the first column, and destinations across."""
    # A row of data starts with a zone too, but the header comes first.
    spellings = {tables.label_of(own) for key in positions for own in (key, f"{key}.0")}
    try:
        table = tables.read_table(NAME, source, {"zones": spellings}, rename=False)
    except tables.NoHeader:
        table = pd.DataFrame([[""]])
    title, table = table.attrs.get("title", ""), table.loc[:, ((table != "").any() | (table.columns != "")).to_numpy()]
    across = _positions(table.columns.to_series()[1:], positions)
    down = _positions(table.iloc[:, 0], positions)
    _require_same_numbering(table.iloc[:, 0], positions)
    lone = {*across.tolist(), -1} ^ {*down.tolist(), -1}
    if lone and tables.key_of(str(table.columns[0])) not in positions:
        raise InputError(f"{NAME}: the zone {list(positions)[min(lone)]!r} has a row or a column, but not both.")
    if lone or (across < 0).all():
        raise InputError(
            f"{NAME} must have the columns origin, destination and time; or be square, with the same zones down the "
            f"first column and across the header. The zones are {list(positions)[:5]} and so on."
        )
    if re.match(r"(?i)(to|dest\w*)\W+(from|orig)", corner := str(table.columns[0])):
        raise InputError(f"{NAME}: the rows must be the origins, and the columns the destinations. Transpose it.")
    cells = pd.Series(table.iloc[:, 1:].to_numpy().ravel(), table.index.repeat(across.size), name="times")
    table.attrs["title"] = title
    return table, corner, down[:, np.newaxis], across, _numbers(cells).reshape(down.size, -1)


def _positions(names: pd.Series, positions: dict[str, int]) -> np.ndarray:
    codes, found = pd.factorize(names.replace("", None).ffill().fillna(""))  # as merged cells leave them
    return np.array([positions.get(tables.key_of(str(name)), -1) for name in found], int)[codes]


def _require_same_numbering(names: Any, positions: dict[str, int]) -> None:
    """Counting from 0 in one and from 1 in the other would shift every pair, and leave only one zone missing."""
    found = {tables.key_of(str(name)) for name in pd.unique(names)} - {""}
    if found != set(positions) and all(key.isdecimal() for key in (*found, *positions)):
        own, given = (sorted(map(int, keys)) for keys in (found, positions))
        if any(own == [number + shift for number in given] for shift in (-1, 1)):
            raise InputError(f"{NAME} count the zones from {own[0]}, and the polygons from {given[0]}. Renumber one.")


def _numbers(cells: pd.Series) -> np.ndarray:
    never = cells.str.fullmatch(r"(?i)inf(inity)?").to_numpy()
    empty = (cells.str.casefold().isin(tables.MISSING) | cells.str.fullmatch(DASHES)).to_numpy()
    values = tables.numbers(NAME, cells.mask(empty | never, "")).to_numpy()
    return np.where(never, np.inf, values)


def _time_column(table: pd.DataFrame, column: str | None) -> str:
    others = [str(header) for header in table.columns if header and header not in PAIR]
    pattern = rf"\b(\w*time|tt|duration|时间|{'|'.join(SPELLINGS.values())})\b"
    if column is None:
        found = [own for own in others if re.search(pattern, words(own)) and not re.search(NO_DURATION, words(own))]
    else:
        found = [own for own in others if words(own) == words(column)]
    if not others:
        raise InputError(f"{NAME} have origins and destinations, but no column of times.")
    if len(found) != 1:
        raise InputError(f"{NAME}: say which of the columns {others} holds the times, with column=.")
    return found[0]


def _unit(given: str | None, header: str, title: str) -> str:
    # In a title, "peak hour" is no unit.
    marked = " ".join(re.findall(r"(?i)(?:[(\[]|units?\s*:|\bin )\s*(\w+)\s*(?=$|[)\],;.\s])", title))
    header = re.sub(r"['\u2019]s\b", "", header)  # as in "driver's time"
    said = re.sub(r"(peak|rush) hours?|\bmin (?=\w*(time|travel|tt|duration))", "", words(f"{header} {marked}"))
    stated = {unit for unit, pattern in SPELLINGS.items() if re.search(rf"\b({pattern})\b", said)}
    stated |= set() if given is None else {one_of("units", given, MINUTES)}
    if len(stated) != 1:
        found = f"are said to be in {' and in '.join(sorted(stated))}" if stated else "do not state their unit"
        raise InputError(f'{NAME} {found}. Give one, in the header or as units="minutes", "hours" or "seconds".')
    return stated.pop()

"""Which transitions are allowed, and what they cost."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, number
from ..io import tables
from ..io.legend import Legend
from .headers import class_named


def ease_of(allowed: Any, costs: Any, legend: Legend) -> np.ndarray:
    """One less the cost, by (from, to) in the legend's order; zero where a move is forbidden or none."""
    size = len(legend.codes)
    ease = 1 - np.eye(size)
    if allowed is not None:
        permitted = _matrix("allowed", allowed, legend)
        if not np.isin(permitted, [0, 1]).all():
            raise InputError("allowed holds 1 for a transition that may happen and 0 for the others. See costs=.")
        ease *= permitted
    if costs is not None:
        ease *= 1 - _matrix("costs", costs, legend)
    frozen = legend.positions(legend.frozen)
    ease[frozen] = ease[:, frozen] = 0
    return ease


def _matrix(name: str, given: Any, legend: Legend) -> np.ndarray:
    if isinstance(given, str | os.PathLike | pd.DataFrame):
        given = _read(name, given, legend)
    if not isinstance(given, Mapping):
        example = "{'forest': ['farmland', 'urban']}" if name == "allowed" else "{'forest': {'urban': 0.8}}"
        raise InputError(f"{name} must be keyed by class, as in {example}, or be a matrix in a table; not {given!r}.")
    matrix = np.zeros((len(legend.codes),) * 2)
    for source, row in given.items():
        if not isinstance(row, Mapping):
            listed = name == "allowed" and not isinstance(row, bool) and isinstance(row, Iterable | int | np.integer)
            row = dict.fromkeys(legend.find(name, row), 1) if listed else dict.fromkeys(legend.codes, row)
        for target, value in row.items():
            value = int(value) if isinstance(value, bool | np.bool_) else value
            at = tuple(legend.positions(legend.find(name, [own]))[0] for own in (source, target))
            matrix[at] = number(f"{name} from {source!r} to {target!r}", value, 0, 1)
    return matrix


def _read(name: str, source: Any, legend: Legend) -> dict[int, dict[int, float]]:
    """A matrix with a row for each class before, named in its first column, and a column for each class after."""
    if isinstance(source, pd.DataFrame):
        source = source if isinstance(source.index, pd.RangeIndex) else source.reset_index()
    wanted = {str(code): (tables.label_of(legend.classes[code]), str(code)) for code in legend.changeable}
    table = tables.read_table(name, source, wanted)
    filled = table.loc[:, (table != "").any().to_numpy()]
    sources = [class_named(f"{name}, line {line}", text, legend) for line, text in filled.iloc[:, 0].items()]
    if filled.columns[0] in wanted or len(set(sources)) < len(sources):
        raise InputError(f"{name}: the first column must name the class before, each one once.")
    if re.match(r"(?i)to\W+from", str(filled.columns[0])):
        raise InputError(f"{name}: the rows must be the classes before, and the columns those after. Transpose it.")
    if lacking := [legend.classes[code] for code in legend.changeable if code not in sources]:
        raise InputError(f"{name}: the table has no row for {lacking}.")
    columns = {int(code): table[code].str.casefold().replace({"true": "1", "false": "0"}) for code in wanted}
    values = {
        code: tables.numbers(name, own.rename(legend.classes[code])).fillna(0).tolist() for code, own in columns.items()
    }
    return {own: {code: column[row] for code, column in values.items()} for row, own in enumerate(sources)}

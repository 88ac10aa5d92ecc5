"""Per-hectare coefficients by class, from mappings and from tables as people save them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..demand.headers import SQUARE_METRES, UNITS, Header, class_in
from ..errors import InputError
from ..io import tables
from ..io.legend import Legend

NAME = "coefficients"
CLASS_COLUMNS = (
    *("class", "classes", "class_name", "class_code", "name", "code", "id", "type", "category"),
    *("landuse", "land_use", "land_use_class", "landcover", "land_cover", "lulc", "lulc_name", "lucode"),
    *("地类", "地类名称", "地类代码", "用地类型", "土地利用类型"),
)
AREAS = {
    **{UNITS[unit]: SQUARE_METRES[unit] for unit in ("hectares", "km2", "mu", "m2")},
    r"acres?|ac": 4046.8564224,
}
# As in t/ha, t per ha and t ha-1. Square units are also written km-2.
PER = r"[\s_]*(?:(?:/|(?<![a-z])per[\s_]|每)[\s_]*(?:{0})|[·*]?(?<![a-z])(?:{0})\^?-1)(?![a-z0-9])"


def read_coefficients(given: Any, legend: Legend) -> pd.DataFrame:
    """What a hectare of each class (rows, in the legend's order) gives of each impact (columns)."""
    table = tables.read_table(NAME, _as_table(given, legend), {"class": CLASS_COLUMNS}, rename=False)
    columns = [table.iloc[:, i] for i in range(table.shape[1])]
    keys = [column for column in columns if tables.label_of(str(column.name)) in CLASS_COLUMNS]
    lines = _lines(keys, legend)
    impacts: dict[str, Any] = {}
    for column in (own.loc[lines] for own in columns if not any(own is key for key in keys)):
        # Notes and sources may stand beside the numbers, and so may a DataFrame's unnamed index.
        if not column.name or not column.str.normalize("NFKC").str.match(r"\W*\d").any():
            continue
        values = tables.numbers(NAME, column)
        if len(empty := values.index[values.isna()]):
            name = legend.names[lines.index(empty[0])]
            raise InputError(f"{NAME}: {column.name!r} is empty for the class {name!r}. Fill it in, with 0 for none.")
        name, square_metres = _per_area(str(column.name)) or (str(column.name), _in_title(table.attrs["title"]))
        if name in impacts:
            raise InputError(f"{NAME} has several columns for {name!r}. Keep one, or rename them.")
        impacts[name] = values.to_numpy() * (SQUARE_METRES["hectares"] / square_metres)
    if not impacts:
        raise InputError(f"{NAME} has no column of numbers beside the classes. Its columns are {[*table.columns]}.")
    return pd.DataFrame(impacts, list(legend.names))


def _as_table(given: Any, legend: Legend) -> Any:
    if isinstance(given, Mapping):
        nested = [isinstance(value, Mapping | pd.Series) for value in given.values()]
        if not nested or any(nested) != all(nested):
            raise InputError(f"{NAME} must map each impact to its classes, as in {{'carbon': {{'forest': 120}}}}.")
        given = pd.DataFrame(dict(given)) if all(nested) else pd.Series(dict(given))
        if given.ndim == 2 and all(_code(label, legend) is not None for label in given.columns):
            given = given.T
    if isinstance(given, pd.Series):
        given = given.to_frame(given.name or "impact")
    if isinstance(given, pd.DataFrame):
        if any(tables.label_of(str(label)) in CLASS_COLUMNS for label in given.columns):
            return given
        if given.index.equals(pd.RangeIndex(len(given))) and not given.select_dtypes(exclude="number").empty:
            return given  # row numbers beside a column of text are no class codes
        return given.set_axis(given.index.to_flat_index().rename("class")).reset_index()
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{NAME} must be a mapping, a DataFrame, or a CSV or xlsx file, not {type(given).__name__}.")
    return given


def _code(label: object, legend: Legend) -> int | None:
    found = class_in(label, legend)
    return found[0] if found and found[1] == Header() else None


def _lines(keys: list[pd.Series], legend: Legend) -> list[int]:
    """Each class's line. Rows for classes that the landscape lacks do no harm."""
    by_key = [{line: code for line, text in key.items() if (code := _code(text, legend)) is not None} for key in keys]
    codes: dict[Any, int] = {}
    for line, code in (pair for own in by_key for pair in own.items()):
        if codes.setdefault(line, code) != code:
            raise InputError(
                f"{NAME}, line {line} names both {legend.classes[codes[line]]!r} and {legend.classes[code]!r}. "
                "Correct it, or keep only one of the columns for the class."
            )
    lines = {name: [line for line in codes if codes[line] == code] for code, name in legend.classes.items()}
    if missing := [name for name, own in lines.items() if not own]:
        unknown = [text for line, text in keys[0].items() if line not in codes]
        aside = f" These name no class: {unknown[:10]}." if unknown else ""
        raise InputError(f"{NAME} lacks the classes {missing}. Add them, with 0 for none.{aside}")
    if repeated := [name for name, own in lines.items() if len(own) > 1]:
        raise InputError(f"{NAME} has the class {repeated[0]!r} on the lines {lines[repeated[0]]}. Keep one.")
    return [own[0] for own in lines.values()]


def _per_area(label: str) -> tuple[str, float] | None:
    """A label without its "per hectare" or the like, and that area in square metres."""
    text = unicodedata.normalize("NFKC", label).replace("\u2212", "-").replace("m^2", "m2")
    text = re.sub(r"m\^?-2", "m2-1", text)
    for pattern, square_metres in AREAS.items():
        rest, count = re.subn(PER.format(pattern), "", text, count=1, flags=re.IGNORECASE)
        if count:
            return re.sub(r"\s*(\(\s*\)|\[\s*\])", "", rest).strip() or "impact", square_metres
    if re.search(r"(?i)(/|\bper )\s*(\d|cell|pixel|sq|ft)", text):
        raise InputError(f"{NAME}: {label!r} is not per hectare, km2, m2, mu or acre. Convert it to one of them.")
    return None


def _in_title(title: str) -> float:
    # A title's slash may be that of a date.
    found = _per_area(re.sub(r"(?<=\d)/(?=\d)", " ", title))
    return found[1] if found else SQUARE_METRES["hectares"]

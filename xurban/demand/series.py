"""Numbers by year and zone, from tables with years down or across."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, number, whole
from ..io import tables
from .headers import parse

ROLES = {
    "year": ("year", "years", "yr", "date", "年", "年份", "年度"),
    "zone": ("zone", "zones", "zone_id", "county", "district", "region", "id", "code", "区县", "分区", "行政区"),
    "class": ("class", "landuse", "land_use", "land_cover", "category", "type", "地类"),
    "units": ("unit", "units", "单位"),
    "kind": ("kind",),
}


@dataclass(frozen=True)
class Series:
    """Columns of numbers, with the same rows of text that say what they are."""

    name: str
    labels: pd.DataFrame  # by line: the text columns, those of ROLES under their standard names
    columns: list[tuple[str, np.ndarray, np.ndarray]]  # each one's header, and its years and values by row
    title: str = ""
    passed_over: Sequence[str] = ()  # the headers of columns that are empty or hold text
    keyed: bool = False  # whether it is a mapping, whose zones cannot be a mere note of the place

    @classmethod
    def read(cls, name: str, source: Any, zone_column: str | None = None, dated: bool = True) -> Series:
        """A table that is not `dated` has the year 0."""
        if isinstance(source, Mapping):
            return cls._from_mapping(name, source)
        if isinstance(source, pd.Series):
            source = source.to_frame(source.name or "value")
        if isinstance(source, pd.DataFrame):
            source = _with_index(source) if dated else _with_zones(source)
        elif not isinstance(source, str | os.PathLike):
            raise InputError(f"{name} must be a mapping by year, a DataFrame or a file, not {source!r}.")
        roles = ROLES | {"zone": (*([tables.label_of(zone_column)] if zone_column else []), *ROLES["zone"], "name")}
        table = _table(name, source, roles, dated)
        if not dated and any(tables.label_of(header) in ROLES["year"] for header in table.columns):
            raise InputError(f"{name} holds in every year, so its table must have no column of years.")
        if not dated:  # a year in a header is the plan's
            table = table.rename(columns=lambda header: re.sub(r"(?<!\d)\d{4}(\.0|年)?(?!\d)", "value", header))
        return cls._from_table(name, table if dated else table.assign(year="0"), roles)

    @classmethod
    def _from_mapping(cls, name: str, given: Mapping[Any, Any]) -> Series:
        """`{year: {header: value}}`, where a value may be `{zone: value}`."""
        rows = [
            (whole(f"Each year of {name}", year), header, zone, number(f"{name} for {header!r} in {year}", value))
            for year, row in given.items()
            for header, values in row.items()
            for zone, value in (values.items() if isinstance(values, Mapping | pd.Series) else [("", values)])
        ]
        if not rows:
            raise InputError(f"{name} is empty.")
        years, headers, zones, values = (np.array(column, object) for column in zip(*rows, strict=True))
        columns = [
            (str(header), years.astype(int), np.where(headers == header, values, np.nan).astype(float))
            for header in dict.fromkeys(headers)
        ]
        labels = pd.DataFrame({"zone": zones.astype(str)} if any(zones != "") else {}, range(len(rows)))
        return cls(name, labels, columns, keyed=True)

    @classmethod
    def _from_table(cls, name: str, table: pd.DataFrame, roles: Mapping[str, Sequence[str]]) -> Series:
        headers = [str(header) for header in table.columns]
        spelled = [tables.label_of(header) for header in headers]
        texts, columns, passed_over = {}, [], []
        taken = {}
        for role, spellings in roles.items():
            if found := [spelled.index(spelling) for spelling in spellings if spelling in spelled]:
                if role == "class" and all(map(_qualifies, table.iloc[:, found[0]].unique())):
                    continue  # such as a column "type" that says "gain"
                taken[found[0]] = role
                # Merged cells leave the rows below their first empty.
                texts[role] = table.iloc[:, found[0]].replace("", None).ffill().fillna("")
        down = None if "year" not in texts else _years(name, texts.pop("year"))
        for i, header in enumerate(headers):
            cells = table.iloc[:, i]
            if i in taken:
                continue
            filled = cells[cells != ""]
            if table.attrs.get("semicolons") and len(dotted := filled[filled.str.contains(".", regex=False)]):
                _require_no_grouping(name, dotted)
            across = re.fullmatch(r"\D*(\d{4})(?:\.0)?(\D*)", header) if down is None else None
            numeric = filled.str.fullmatch(r"[-+\u2212\d\s.,'eE%]+").sum() * 2 >= len(filled) > 0
            if across:
                years = np.full(len(table), int(across[1]))
                columns.append(
                    (re.sub(r"\d{4}(\.0)?年?", " ", header, count=1), years, tables.numbers(name, cells).to_numpy())
                )
            elif down is not None and numeric and header and spelled[i] not in roles["zone"]:
                columns.append((header, down, tables.numbers(name, cells).to_numpy()))
            elif len(filled) and all(_qualifies(text) for text in filled.unique()):
                texts[f"said {i}"] = cells.replace("", None).ffill().fillna("")
            else:
                passed_over.append(header)
                texts |= {f"other {i}": cells} if len(filled) else {}
        if not columns:
            raise InputError(f"{name}: the table has no column of numbers, or none by year. Its columns are {headers}.")
        return cls(name, pd.DataFrame(texts, table.index), columns, table.attrs.get("title", ""), passed_over)

    @property
    def by_zone(self) -> bool:
        return any(header == "zone" or str(header).startswith("other ") for header in self.labels)

    def zones(self, known: Sequence[Any] | None) -> np.ndarray:
        """Each row's position among the `known` zones; -1 if it is none of them, and -2 for a row of totals."""
        if known is None:
            if "zone" in self.labels and (self.keyed or self.labels["zone"].nunique() > 1):
                what = "is keyed by zone" if self.keyed else "has rows for several zones"
                raise InputError(f"{self.name} {what}, such as {self.zone_text(0)}. Say where they are, with zones=.")
            return np.zeros(len(self.labels), int)
        positions = {str(zone): i for i, zone in enumerate(known)}
        positions = {tables.key_of(zone): i for zone, i in positions.items()} | positions
        matches = []
        for header, cells in self.labels.items():
            if header == "zone" or str(header).startswith("other "):
                cells = cells.replace("", None).ffill().fillna("")
                texts = cells.unique().tolist()
                found = {cell: positions.get(cell if cell in positions else tables.key_of(cell), -1) for cell in texts}
                found |= {cell: -2 for cell, at in found.items() if at < 0 and re.fullmatch(tables.TOTAL, cell)}
                matches.append(
                    (sum(at >= 0 for at in found.values()), header == "zone", cells.map(found).to_numpy(int))
                )
        best = max(matches, key=lambda match: match[:2], default=None)
        if best is None or not any(best[:2]):
            needs = "numbers by zone, such as for" if self.keyed else "a column 'zone' that names them, as"
            raise InputError(f"There are zones, so {self.name} needs {needs} {known[0]!r}.")
        return best[2]

    def zone_text(self, row: int) -> str:
        return repr(self.labels["zone"].iloc[row]) if "zone" in self.labels else f"of line {self.labels.index[row]}"


def _qualifies(text: str) -> bool:
    """Whether a cell says nothing but units or a kind."""
    units, kind, rest = parse(text)
    return bool(units or kind) and not rest


def _require_no_grouping(name: str, dotted: pd.Series) -> None:
    if dotted.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").all():
        raise InputError(
            f"{name}, line {dotted.index[0]}: {dotted.iloc[0]!r} may have a decimal point or a thousands separator. "
            "Save the table without the latter, or with another number of decimals."
        )


def _table(name: str, source: Any, roles: Mapping[str, Sequence[str]], dated: bool) -> pd.DataFrame:
    for role in ("year", "zone", "class"):
        with suppress(tables.NoHeader):
            return tables.read_table(name, source, {role: roles[role]}, rename=False)
    wanted = "a column 'year', or with 'zone' or 'class' and years" if dated else "a column 'zone' and one of numbers"
    raise InputError(f"{name}: the table has no header row with {wanted}.")


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    """An index without a name holds the years, unless a column does."""
    if all(table.index.names):
        return table.reset_index()
    if any(tables.label_of(str(header)) in ROLES["year"] for header in table.columns):
        return table
    across = all(re.fullmatch(r"\d{4}", str(header)) for header in table.columns)
    if isinstance(table.index, pd.RangeIndex) and table.index.start == 0 and not across:
        return table
    return table.rename_axis(["zone", "year"][: 1 if across else 2][-table.index.nlevels :]).reset_index()


def _with_zones(table: pd.DataFrame) -> pd.DataFrame:
    """An index without a name holds the zones, unless a column may."""
    return table if table.shape[1] > 1 and not any(table.index.names) else table.rename_axis("zone").reset_index()


def _years(name: str, cells: pd.Series) -> np.ndarray:
    years = {}
    for line, cell in cells.drop_duplicates().items():
        found = re.findall(r"^(\d{1,4})(?:\.0+)?$", cell) or re.findall(r"(?<!\d)\d{4}(?!\d)", cell)
        if len(found) != 1 or re.fullmatch(r"\d{4}\s*[-/\u2013]\s*\d{2}", cell):
            raise InputError(
                f"{name}, line {line}: {cell!r} is not one year. For a period, give its last year. "
                "Put units in the header, and notes above it."
            )
        years[cell] = int(found[0])
    return cells.map(years).to_numpy(int)

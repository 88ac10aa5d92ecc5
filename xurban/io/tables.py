"""Tables as spreadsheets save them."""

from __future__ import annotations

import csv
import io
import os
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
MISSING = {"", "nan", "none", "null", "<null>", "<na>", "na", "n/a", "#n/a", "nodata"}  # as `key_of` gives them
TOTAL = r"(?i)(grand )?totals?:?|sum|合计|总计"
# Numbers as written with a decimal comma, and with a decimal point.
CONTINENTAL = r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?"
ENGLISH = r"[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?"

Wanted = Mapping[str, Collection[str]]


class NoHeader(InputError):
    """No row of a table has the wanted columns."""


def read_table(
    name: str, source: str | os.PathLike | pd.DataFrame, wanted: Wanted, sheet: str | None = None, rename: bool = True
) -> pd.DataFrame:
    """A table's cells as text, indexed by their line in the file.

    The header is the first row that has each `wanted` column under one of its spellings, in any
    letter case; with `rename`, those columns take their standard names. Empty cells are "". `attrs["title"]` holds the
    text above the header.
    """
    if isinstance(source, pd.DataFrame):
        table = _below_header(pd.DataFrame([source.columns, *source.to_numpy(object)]), wanted)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"{name} must be a CSV or xlsx file or a DataFrame, not {type(source).__name__}.")
    else:
        path = Path(source).expanduser()
        try:
            table = (
                _from_workbook(name, path, wanted, sheet)
                if path.suffix.lower() == ".xlsx"
                else _from_text(name, path, wanted)
            )
        except UnicodeError:
            raise InputError(f"{name}: {path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.") from None
        except InputError:
            raise
        except (OSError, ValueError, csv.Error, zipfile.BadZipFile) as error:
            raise InputError(
                f"{name}: cannot read {path}; it is missing or damaged, or a quote is not closed ({error})."
            ) from error
    if table is None:
        needed = "; ".join(" or ".join(spellings) for spellings in wanted.values())
        raise NoHeader(f"{name}: the table has no header row with these columns: {needed}.")
    if table.empty:
        raise InputError(f"{name}: the table has no rows below its header.")
    if rename:
        found = _columns(name, table.columns.to_series(), wanted)
        table.columns = pd.Index([found.get(i, label) for i, label in enumerate(table.columns)])
    return table.iloc[:-1] if _ends_in_total(table) else table


def label_of(cell: str) -> str:
    """A header as it is compared: in lower case, with underscores, and without what is in brackets."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"\s*[(\[].*", "", unicodedata.normalize("NFKC", cell)).casefold())


def key_of(name: str) -> str:
    """The name of a zone or class as it is compared. Spreadsheets drop leading zeros and add decimals."""
    whole, _, decimals = (text := " ".join(unicodedata.normalize("NFKC", name).casefold().split())).partition(".")
    return str(int(whole)) if re.fullmatch(r"-?\d{1,99}", whole) and not decimals.strip("0") else text


def numbers(name: str, column: pd.Series) -> pd.Series:
    """A column of text as floats; empty cells become NaN."""
    values = pd.to_numeric(column, errors="coerce").astype(float)
    if (np.isfinite(values) | (column == "")).all():
        return values
    text = _with_decimal_points(_plain(column))
    if len(doubtful := column[text.str.contains(",") & text.str.fullmatch(ENGLISH)]):
        raise InputError(
            f"{name}, line {doubtful.index[0]}: {doubtful.iloc[0]!r} in column {column.name!r} may have a "
            "decimal comma or a thousands separator. Save the table without the latter."
        )
    values = pd.to_numeric(text, errors="coerce").astype(float)
    if len(bad := column[(text != "") & ~np.isfinite(values)]):
        raise InputError(f"{name}, line {bad.index[0]}: {bad.iloc[0]!r} in column {column.name!r} is no number.")
    return values


def _plain(column: pd.Series) -> pd.Series:
    return column.str.normalize("NFKC").str.replace("\u2212", "-").str.replace(r"[\s']", "", regex=True)


def _style(text: pd.Series) -> str | None:
    """The way of writing numbers that these cells allow, if they allow only one."""
    filled = text[text != ""]
    fitting = [style for style in (CONTINENTAL, ENGLISH) if filled.str.fullmatch(style).all()]
    return fitting[0] if len(fitting) == 1 else None


def _with_decimal_points(text: pd.Series, otherwise: str | None = None) -> pd.Series:
    style = _style(text) or otherwise
    if style is None or not text[text != ""].str.fullmatch(style).all():
        return text
    return text.str.replace(".", "").str.replace(",", ".") if style == CONTINENTAL else text.str.replace(",", "")


def _from_workbook(name: str, path: Path, wanted: Wanted, sheet: str | None) -> pd.DataFrame | None:
    sheets = pd.read_excel(path, None if sheet is None else [sheet], header=None, dtype=str, na_filter=False)
    tables = {title: table for title, cells in sheets.items() if (table := _below_header(cells, wanted)) is not None}
    if len(tables) > 1:
        raise InputError(
            f"{name}: the sheets {list(tables)} of {path} could each be meant. Keep one, or choose with layer=."
        )
    return next(iter(tables.values()), None)


def _from_text(name: str, path: Path, wanted: Wanted) -> pd.DataFrame | None:
    text = path.read_text(encoding="utf-8-sig")

    def rows(separator: str, strict: bool) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)

    for separator in SEPARATORS:
        table = _below_header(_cells(islice(rows(separator, False), HEADER_WITHIN)), wanted)
        if table is None:
            continue
        table = _below_header(_cells(rows(separator, True)), wanted)
        assert table is not None
        named = np.flatnonzero(table.columns != "")
        if separator == "," and len(wide := table.index[(table.iloc[:, named[-1] + 1 :] != "").any(axis=1)]):
            raise InputError(
                f"{name}, line {wide[0]} has more cells than the header. Put quotes around those with commas."
            )
        # Where one column shows decimal commas, 1.200 in another is twelve hundred.
        columns = [_plain(table.iloc[:, i]) for i in range(table.shape[1])]
        if separator != "," and {_style(column) for column in columns} - {None} == {CONTINENTAL}:
            for i, column in enumerate(columns):
                if column[column != ""].str.fullmatch(CONTINENTAL).all():
                    table.iloc[:, i] = _with_decimal_points(column, CONTINENTAL)
        else:  # 1.200 may then be meant either way
            table.attrs["semicolons"] = separator == ";" and ENGLISH not in map(_style, columns)
        return table
    return None


def _cells(rows: Iterator[list[str]]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(zip_longest(*rows))))


def _below_header(cells: pd.DataFrame, wanted: Wanted) -> pd.DataFrame | None:
    text = cells.astype(object).where(cells.notna(), "").astype(str)
    text = text.apply(lambda column: column.str.strip()).set_axis(cells.index + 1)
    for line, row in text.head(HEADER_WITHIN).iterrows():
        labels = {label_of(cell) for cell in row}
        if all(labels.intersection(spellings) for spellings in wanted.values()) and len(labels - {""}) > 1:
            table = text.loc[line:].set_axis(row.tolist(), axis=1)
            table = table[(table != "").any(axis=1) & (table != row.to_numpy()).any(axis=1)].copy()
            table.attrs["title"] = " ".join(text.loc[:line].to_numpy()[:-1].ravel()).strip()
            return table
    return None


def _columns(name: str, row: pd.Series, wanted: Wanted) -> dict[int, str]:
    labels = [label_of(cell) for cell in row]
    matches = {
        column: [i for i, label in enumerate(labels) if label in spellings] for column, spellings in wanted.items()
    }
    for column, positions in matches.items():
        if len(positions) > 1:
            raise InputError(f"{name}: the columns {row.iloc[positions].tolist()} could each be {column!r}. Keep one.")
    return {positions[0]: column for column, positions in matches.items()}


def _ends_in_total(table: pd.DataFrame) -> bool:
    """A last row that is called a total and adds a column up; a filling station may be called Total too."""
    if len(table) < 2 or not table.iloc[-1].str.fullmatch(TOTAL).any():
        return False
    values = table.apply(lambda column: pd.to_numeric(_with_decimal_points(_plain(column)), errors="coerce")).to_numpy(
        float
    )
    return bool(
        np.isnan(values[-1]).all() or (np.isclose(np.nansum(values[:-1], 0), values[-1], 1e-6) & (len(table) > 2)).any()
    )

"""Tables as spreadsheets save them."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Collection, Mapping
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from ..errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows


def read_table(
    name: str, path: str | os.PathLike | pd.DataFrame, wanted: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """A table's cells as text, indexed by their line in the file.

    The header is the first row that has each `wanted` column under one of its spellings, in any
    letter case; those columns take their standard names. Empty cells are "".
    """
    if isinstance(path, pd.DataFrame):
        readings, path = (
            [_as_text(pd.DataFrame([path.columns, *path.to_numpy(object)]))],
            "the DataFrame",
        )
    else:
        readings = [_as_text(cells) for cells in _readings(name, Path(path).expanduser())]
    for cells in readings:
        for line, row in cells.head(HEADER_WITHIN).iterrows():
            if found := _columns(name, row, wanted):
                table = cells.loc[line:].iloc[1:].set_axis(row.where(row != "", row.index), axis=1)
                table.columns = pd.Index(
                    [found.get(i, label) for i, label in enumerate(table.columns)]
                )
                return table[(table != "").any(axis=1) & (table != row.to_numpy()).any(axis=1)]
    needed = "; ".join(" or ".join(spellings) for spellings in wanted.values())
    raise InputError(f"{name}: {path} has no header row with these columns: {needed}.")


def numbers(name: str, column: pd.Series) -> pd.Series:
    """A column of text as floats; empty cells become NaN."""
    text = (
        column.str.normalize("NFKC")
        .str.replace("\u2212", "-")
        .str.replace(r"[\s']", "", regex=True)
    )
    with_comma = text[text.str.contains(",")]
    grouped = with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
    if not grouped.all():
        text = text.where(
            ~text.str.fullmatch(r"[-+]?\d{1,3}(\.\d{3})+,\d*"), text.str.replace(".", "")
        )
        text = text.str.replace(",", ".")
    elif with_comma.str.contains(r",.*[,.]").any():
        text = text.str.replace(",", "")
    elif len(with_comma):
        raise InputError(
            f"{name}, line {with_comma.index[0]}: {with_comma.iloc[0]!r} in column {column.name!r} may "
            "have a decimal comma or a thousands separator. Save the table without the latter."
        )
    values = pd.to_numeric(text, errors="coerce").astype(float)
    if len(bad := column[(text != "") & ~(values.abs() < float("inf"))]):
        raise InputError(
            f"{name}, line {bad.index[0]}: {bad.iloc[0]!r} in column {column.name!r} is no number."
        )
    return values


def _readings(name: str, path: Path) -> list[pd.DataFrame]:
    """The file's cells: by sheet, or by each separator that it may use."""
    try:
        if path.suffix.lower() == ".xlsx":
            sheets = list(
                pd.read_excel(
                    path, sheet_name=None, header=None, dtype=str, na_filter=False
                ).values()
            )
        else:
            text = path.read_text(encoding="utf-8-sig")
            sheets = [
                pd.DataFrame(
                    dict(
                        enumerate(
                            zip_longest(
                                *csv.reader(
                                    io.StringIO(text), delimiter=separator, skipinitialspace=True
                                )
                            )
                        )
                    )
                )
                for separator in SEPARATORS
                if separator in text
            ]
    except UnicodeError:
        raise InputError(
            f"{name}: {path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx."
        ) from None
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{name}: cannot read {path} ({error}).") from error
    return sheets


def _as_text(cells: pd.DataFrame) -> pd.DataFrame:
    text = cells.astype(object).where(cells.notna(), "").astype(str)
    return text.apply(lambda column: column.str.strip()).set_axis(cells.index + 1)


def _columns(
    name: str, row: pd.Series, wanted: Mapping[str, Collection[str]]
) -> dict[int, str] | None:
    labels = [re.sub(r"[\s_-]+", "_", re.sub(r"\s*[(\[].*", "", cell).casefold()) for cell in row]
    matches = {
        column: [i for i, label in enumerate(labels) if label in spellings]
        for column, spellings in wanted.items()
    }
    if not all(matches.values()):
        return None
    for column, positions in matches.items():
        if len(positions) > 1:
            raise InputError(
                f"{name}: the columns {row.iloc[positions].tolist()} could each be {column!r}. Keep one."
            )
    return {positions[0]: column for column, positions in matches.items()}

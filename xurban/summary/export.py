"""Writing tables so that a spreadsheet never runs a name as a formula."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..files import drafted, new_file

MOST_ROWS = 2**20 - 1  # of a sheet, below its header
# Also after a semicolon or a tab, where spreadsheets of some countries start a cell.
FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])""")


def write_csv(path: str | os.PathLike, table: pd.DataFrame, overwrite: bool) -> Path:
    """A CSV has no types, so a name that looks like a formula gets an apostrophe."""
    target = new_file(path, overwrite, ".csv")
    inert = cache(lambda text: FORMULA.sub(r"\1'", text))
    names = table.select_dtypes(exclude="number").astype(object)
    safe = {
        column: pd.Series([inert(cell) if isinstance(cell, str) else cell for cell in cells], cells.index, object)
        for column, cells in names.items()
    }
    with drafted(target) as draft:  # Excel reads UTF-8 only after a byte order mark
        table.assign(**safe).to_csv(draft, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)
    return target


def write_xlsx(path: str | os.PathLike, sheets: Mapping[str, pd.DataFrame], overwrite: bool) -> Path:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    for title, table in sheets.items():
        if len(table) > MOST_ROWS:
            raise InputError(f"{title!r} has {len(table):,} rows, more than a sheet holds. Use to_csv, or fewer years.")
    target, book = new_file(path, overwrite, ".xlsx"), Workbook(write_only=True)

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value, str):
            return None if value != value else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"
        return text

    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for position, header in enumerate(table.columns, 1):
            sheet.column_dimensions[get_column_letter(position)].width = max(len(header) + 2, 12)
        for row in [table.columns, *table.itertuples(index=False)]:
            sheet.append([cell(sheet, value) for value in row])
    with drafted(target) as draft:
        book.save(draft)
    return target

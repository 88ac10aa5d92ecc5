"""Zones, protected areas and census values as layers."""

from __future__ import annotations

import json
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..io import dates, vectors
from ..io.dates import by_year
from ..io.layers import Frame
from . import adding


def add_rasterized(
    ds: xr.Dataset,
    name: str,
    of: Any,
    *,
    column: str | None = None,
    categorical: bool | None = None,
    fill: float = np.nan,
    where: vectors.Where = None,
    layer: str | None = None,
    crs: Any = None,
    as_of: int | None = None,
) -> xr.Dataset:
    """Add the value of the feature over each cell's centre; where several are, that of the last.

    Parameters
    ----------
    of
        Features as for `add_distance`, or a mapping of them by year.
    column
        The column with the values. Without one, the layer is 1 on the features and 0 elsewhere.
    categorical
        Whether the values are codes, such as zone numbers; by default, whether they are text.
        Texts are numbered from 1 in alphabetical order, and listed in the attribute "categories".
    fill
        The value of cells outside all features, with `column`.
    where, layer, crs, as_of
        As for `add_distance`.
    """
    frame = Frame.of(ds)
    read = adding.reader(name, frame, where, layer, crs)
    dated = by_year(name, of)
    tables = [read(source) for source in (dated.values() if dated else [of])]
    attrs: dict[str, Any] = {}
    codes: dict[str, int] = {}
    if column is not None:
        values = pd.concat([vectors.column_of(name, table, column) for table in tables]).dropna()
        if categorical is not False and not pd.api.types.is_numeric_dtype(values):
            if categorical is None and vectors.mostly_numbers(values):
                raise InputError(f"{name}: {column!r} holds mostly numbers, as text. Pass categorical=True or False.")
            codes = {text: code for code, text in enumerate(sorted(set(values.astype(str))), 1)}
            attrs[dates.CATEGORIES] = json.dumps(list(codes), ensure_ascii=False)
        if categorical or codes:
            attrs[dates.CATEGORICAL] = 1

    def make(table: Any) -> da.Array:
        vectors.require_overlap(name, table, frame.grid)
        if column is None:
            return vectors.burn(name, table.geometry, 1, 0, np.uint8, frame.grid).lazy(frame.blocks)
        if codes:
            numbers = vectors.column_of(name, table, column).astype(str).map(codes).to_numpy(float)
        else:
            numbers = vectors.numbers_of(name, table, column)
        # Census codes have more digits than float32 holds.
        dtype = np.float64 if categorical and not codes else np.float32
        return vectors.burn(name, table.geometry, numbers, fill, dtype, frame.grid).lazy(frame.blocks)

    return adding.add(ds, name, dict(zip(dated, tables, strict=True)) if dated else tables[0], make, as_of, **attrs)

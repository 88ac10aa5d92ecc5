"""Zones, such as counties: from a raster of numbers, a layer of the landscape, or polygons with an id column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..blocks import Layer
from ..errors import InputError
from . import align, vectors
from .dates import category_names
from .layers import FLOAT_NODATA, Frame, open_tiles
from .sources import snapshot

OUTSIDE = np.iinfo(np.int32).min
MOST_ZONES = 100_000


@dataclass(frozen=True)
class Zoning:
    """Each cell's zone as an int32 code, or OUTSIDE. A raster's codes are known only once it is read."""

    layer: Layer
    labels: Mapping[int, Any]  # of the codes that stand for something else
    column: str | None = None  # of the polygons

    def label(self, code: int) -> Any:
        """What users call a zone."""
        return self.labels.get(code, code)


def open_zones(given: Any, frame: Frame, ds: xr.Dataset | None = None) -> Zoning:
    """`given` is a raster, the name of a layer of `ds`, or `(polygons, column)`."""
    if polygons := as_polygons(given):
        return _from_polygons(*polygons, frame)
    if isinstance(given, str) and ds is not None and given in ds.data_vars:
        given = ds[given]
    tiles = open_tiles("zones", snapshot(given))
    coded = [tile.then(partial(_codes, tile.nodata), np.int32, OUTSIDE) for tile in frame.located(tiles)]
    placed, _ = align.place(coded, frame.grid, OUTSIDE, align.FOR_CLASSES)
    return Zoning(placed.lazy(frame.blocks), category_names(given))


def require_few(count: int) -> None:
    if count > MOST_ZONES:
        raise InputError(f"zones has at least {count:,} different values, and the limit is {MOST_ZONES:,} zones.")


def zone_polygons(features: Any, column: str | None) -> tuple[np.ndarray, list[Any], str]:
    """Each polygon's code, the codes' labels, and the column that has them. Those that share an id are one zone."""
    vectors.require_polygons("zones", features.geometry.array)
    columns = [name for name in features.columns if name != features.geometry.name]
    if column is None and len(columns) != 1:
        raise InputError(f"Say which column names the zones, as in zones=(polygons, 'id'). The columns are {columns}.")
    ids = vectors.column_of("zones", features, columns[0] if column is None else column)
    if ids.isna().any():
        raise InputError(f"zones: {ids.isna().sum():,} polygons have no {ids.name!r}. Fill it in, or leave them out.")
    codes, labels = pd.factorize(ids.convert_dtypes(), sort=True)
    require_few(len(labels))
    return codes, labels.tolist(), str(ids.name)


def as_polygons(given: Any) -> tuple[Any, str | None] | None:
    """The polygons and their column, if that is how zones are given."""
    if isinstance(given, tuple) and len(given) == 2 and vectors.is_vector(given[0]):
        return given
    return (given, None) if vectors.is_vector(given) else None


def _from_polygons(source: Any, column: str | None, frame: Frame) -> Zoning:
    features = vectors.read_features("zones", source, frame.grid)
    codes, labels, column = zone_polygons(features, column)
    vectors.require_overlap("zones", features, frame.grid)
    burnt = vectors.burn("zones", features.geometry, codes, OUTSIDE, np.int32, frame.grid)
    return Zoning(burnt.lazy(frame.blocks), dict(enumerate(labels)), column)


def _codes(nodata: float | None, values: np.ndarray) -> np.ndarray:
    if values.dtype == np.int32 and nodata is None:
        return values
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.int32)
    if nodata is None and np.can_cast(values.dtype, np.int32):
        return codes
    outside = values == nodata
    if values.dtype.kind == "f":
        outside |= ~(np.abs(values) < FLOAT_NODATA)
    if not np.can_cast(values.dtype, np.int32) and (wrong := (codes != values) & ~outside).any():
        raise InputError(
            f"zones has the value {values[wrong][0]}, but a raster of zones holds whole numbers up to "
            f"{np.iinfo(np.int32).max:,}. Number the zones, or pass (polygons, column)."
        )
    codes[outside] = OUTSIDE
    return codes

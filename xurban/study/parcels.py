"""The table that describes parcels."""

from __future__ import annotations

from typing import Annotated, Any

import xarray as xr
from pydantic import StrictStr

from ..parcels.open import open_parcels
from .layers import YEARS, Recoded, Value
from .values import (
    LISTED,
    SOME,
    Classes,
    Code,
    Crs,
    DatedFile,
    Drivers,
    File,
    Labelled,
    Name,
    NewDriver,
    Number,
    Section,
    Whole,
    YearKey,
    either,
)


class Subdivision(Section):
    max_area: Number | None = None
    deviations: Number | None = None
    parts: Whole | None = None
    passes: Whole | None = None
    roads: File | None = None


Column = Annotated[Any, either("a column, or { file = ..., column = ... }", {str: str, dict: Labelled})]
Dated = Annotated[Any, either("a name, or names by year", {str: str, dict: Annotated[dict[YearKey, StrictStr], SOME]})]
COLUMNS = {str: NewDriver, list: list[NewDriver], dict: dict[NewDriver, Dated]}
SUBDIVISIONS = {int: Number, float: Number, dict: Subdivision}


class Parcels(Section):
    """The arguments of `open_parcels`. `columns` are its drivers from the source's table."""

    source: DatedFile
    landuse: Annotated[dict[YearKey, Column], YEARS]
    columns: Annotated[Any, either("a list of columns, or columns by name", COLUMNS)] = None
    classes: Annotated[Any, either("a list of names, or names by code", {list: list[Name], dict: dict[Code, Name]})] = (
        None
    )
    frozen: Classes | None = None
    urban: Classes | None = None
    reclassify: Annotated[Any, either("a table or a file", {str: File, dict: dict[str, Recoded]})] = None
    nodata: Annotated[list[Value], LISTED] | None = None
    categorical: Drivers | None = None
    id: StrictStr | None = None
    subdivide: Annotated[Any, either("square metres, or a table", SUBDIVISIONS)] = None
    layer: Dated = None
    crs: Crs = None

    def open(self, rasters: dict[str, Any]) -> xr.Dataset:
        columns = [self.columns] if isinstance(self.columns, str) else self.columns or []
        named = columns if isinstance(columns, dict) else {name: name for name in columns}
        return open_parcels(drivers=rasters | named, **self.arguments("columns"))

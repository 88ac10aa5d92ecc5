"""The tables that describe roads and travel times."""

from __future__ import annotations

from typing import Annotated, Any

import xarray as xr
from pydantic import AfterValidator, PlainValidator, StrictStr, TypeAdapter, ValidationInfo

from ..access.times import travel_times
from ..access.transport import by_type
from .values import SOME, DatedFile, File, Labelled, Number, Section, Year, YearKey, context, driver_name, either

SPEEDS = {int: Number, float: Number, str: str, dict: dict[str, dict[str, Number]]}
Speed = Annotated[Any, either("a number, a column, or speeds by a column's values", SPEEDS)]


class TravelTimes(Section):
    """The arguments of `travel_times`."""

    zones: Labelled
    table: File | None = None
    units: StrictStr | None = None
    column: StrictStr | None = None
    missing: Annotated[Any, either('"estimate" or minutes', {str: str, int: Number, float: float})] = None
    roads: File | None = None
    speed: Speed = None
    oneway: StrictStr | None = None
    junctions: StrictStr | None = None
    off_road: Number | None = None
    transit: File | None = None
    transit_speed: Number | None = None

    def build(self) -> xr.DataArray:
        return travel_times(**self.arguments())


def _perhaps_by_year(kind: Any) -> PlainValidator:
    """A table whose keys are all numbers holds one of `kind` for each year."""

    def validate(given: Any, info: ValidationInfo) -> Any:
        dated = isinstance(given, dict) and given and all(map(str.isdecimal, given))
        return TypeAdapter(dict[YearKey, kind] if dated else kind).validate_python(given, context=info.context)

    return PlainValidator(validate)


Times = Annotated[Any, _perhaps_by_year(TravelTimes)]
BY_TYPE = Annotated[dict[Annotated[str, AfterValidator(driver_name)], DatedFile], SOME]
Roads = Annotated[Any, _perhaps_by_year(Annotated[Any, either("a file, or files by type", {str: File, dict: BY_TYPE})])]


class Transport(Section):
    """The arguments of `add_transport`."""

    times: Times = None
    roads: Roads = None
    interchanges: DatedFile = None
    as_of: Year | None = None


def declare_roads(transport: Transport, info: ValidationInfo) -> Transport:
    context(info).drivers |= {f"to_{kind}": None for kind in by_type(transport.roads, transport.interchanges)}
    return transport

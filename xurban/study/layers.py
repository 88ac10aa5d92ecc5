"""The tables that describe the land: its maps, and the drivers that are derived for it."""

from __future__ import annotations

from typing import Annotated, Any

import xarray as xr
from pydantic import AfterValidator, Field, StrictBool, StrictStr, ValidationInfo, model_validator

from ..demand.schedule import LONGEST_SPAN
from ..io.legend import MOST_CLASSES
from ..io.open import open_landscape
from .mistakes import Mistake
from .transport import Roads, Speed, Times
from .values import (
    LISTED,
    SOME,
    Class,
    Classes,
    Code,
    Crs,
    DatedFile,
    DatedRaster,
    Driver,
    Drivers,
    File,
    Name,
    Number,
    Raster,
    Section,
    Whole,
    Year,
    YearKey,
    by_kind,
    context,
    either,
)


def _declare_years(maps: dict[int, Any], info: ValidationInfo) -> dict[int, Any]:
    if len(maps) < 2:
        raise Mistake("needs the land use of at least two years, to learn from the change between them.")
    if max(maps) - min(maps) > LONGEST_SPAN:
        raise Mistake(f"runs from {min(maps)} to {max(maps)}. Is a year mistyped?")
    context(info).years = sorted(maps)
    return maps


def _declare_classes(classes: dict[Any, str], info: ValidationInfo) -> dict[Any, str]:
    context(info).classes = classes
    return classes


YEARS, LEGEND = AfterValidator(_declare_years), AfterValidator(_declare_classes)
Value = Annotated[Any, either("text or a number", {str: str, int: Whole, float: Number, bool: bool})]
Recoded = Annotated[Value, AfterValidator(lambda new: None if new == "nodata" else new)]
Pair = Annotated[list[Number], Field(min_length=2, max_length=2)]


class Rasters(Section):
    """The arguments of `open_landscape`."""

    landuse: Annotated[dict[YearKey, Raster], YEARS]
    classes: Annotated[dict[Code, Name], Field(min_length=1, max_length=MOST_CLASSES), LEGEND]
    urban: Annotated[Classes, SOME]
    frozen: Classes | None = None
    categorical: Drivers | None = None
    nodata: Number | None = None
    like: File | None = None
    crs: Crs = None
    resolution: Annotated[Any, either("a number, or [x, y]", {int: Number, float: Number, list: Pair})] = None
    mask: File | None = None
    reclassify: Annotated[Any, either("a table or a file", {str: File, dict: dict[Code, Recoded]})] = None
    chunks: Annotated[Whole, Field(ge=16)] | None = None

    def open(self, drivers: dict[str, Any]) -> xr.Dataset:
        return open_landscape(drivers=drivers, **self.arguments())


class Derived(Section):
    """The arguments of the accessor's `add_<kind>`."""

    kind: str
    as_of: Year | None = None

    def add(self, ds: xr.Dataset, name: str) -> xr.Dataset:
        return getattr(ds.urban, f"add_{self.kind}")(name=name, **self.build())

    def build(self) -> dict[str, Any]:
        return self.arguments("kind")


class Terrain(Derived):
    elevation: Driver


class FromFeatures(Derived):
    where: dict[str, Annotated[list[Value], LISTED]] | None = None
    layer: StrictStr | None = None
    crs: Crs = None


class Distance(FromFeatures):
    to: DatedFile = None
    to_class: Annotated[Classes, SOME] | None = None

    @model_validator(mode="before")
    @classmethod
    def _class_as_file(cls, given: Any, info: ValidationInfo) -> Any:
        if ("to" in given) == ("to_class" in given) and set(given) <= set(cls.model_fields):
            raise Mistake("needs either to, a file, or to_class, a class of the maps.")
        if given.get("to") in list((context(info).classes or {}).values()):
            raise Mistake("names a class. Write to_class in place of to.", "to")
        return given

    def build(self) -> dict[str, Any]:
        return self.arguments("kind", "to_class") | {"to": self.to_class or self.to}


class RasterDistance(Distance):
    value: Annotated[list[Number], LISTED, SOME] | None = None
    min_cells: Whole | None = None

    def build(self) -> dict[str, Any]:
        given = super().build()
        if (value := given.pop("value", None)) and (to := self.to):
            given["to"] = {year: (file, value) for year, file in to.items()} if isinstance(to, dict) else (to, value)
        return given


class Density(FromFeatures):
    of: DatedFile
    bandwidth: Number | None = None
    weight: StrictStr | None = None


class Focal(Derived):
    of: Driver | None = None
    of_class: Annotated[list[Class], LISTED, SOME] | None = None
    window: Whole | None = None
    statistic: StrictStr | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Focal:
        if (self.of is None) == (self.of_class is None):
            raise Mistake("needs either of, a driver, or of_class, a class of the maps.")
        return self

    def build(self) -> dict[str, Any]:
        return self.arguments("kind", "of_class") | {"of": self.of or self.of_class}


class Rasterized(FromFeatures):
    of: DatedFile
    column: StrictStr | None = None
    categorical: StrictBool | None = None
    fill: Number | None = None


class TravelTime(FromFeatures):
    to: DatedFile
    roads: DatedFile
    speed: Speed = None
    off_road: Number | None = None
    junctions: StrictStr | None = None


class Zonal(Derived):
    raster: DatedRaster
    statistic: StrictStr | None = None


class Accessibility(Derived):
    times: Times = None
    to: dict[str, Number] | None = None
    to_class: Classes | None = None
    roads: Roads = None
    interchanges: DatedFile = None
    beta: Number | None = None
    decay: Number | None = None
    rings: list[Number] | None = None
    local_share: Number | None = None

    @model_validator(mode="after")
    def _one_destination(self) -> Accessibility:
        if self.to is not None and self.to_class is not None:
            raise Mistake("takes either to, amounts by zone, or to_class.")
        return self

    def build(self) -> dict[str, Any]:
        return self.arguments("kind", "to_class") | {"to": self.to_class or self.to}


ON_RASTERS: dict[str, type[Section]] = {
    "slope": Terrain,
    "aspect": Terrain,
    "distance": RasterDistance,
    "density": Density,
    "focal": Focal,
    "rasterized": Rasterized,
    "travel_time": TravelTime,
    "accessibility": Accessibility,
}
ON_PARCELS: dict[str, type[Section]] = {
    "distance": Distance,
    "density": Density,
    "zonal": Zonal,
    "accessibility": Accessibility,
}
AnyDerived = Annotated[Any, by_kind(lambda known: ON_PARCELS if known.parcels else ON_RASTERS)]

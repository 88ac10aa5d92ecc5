"""The kinds of value in a study file, and what its tables have in common."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictStr,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)

from ..demand.headers import UNITS
from ..io.vectors import is_vector
from .mistakes import Mistake, Unknown, nearest, problem_of, shown

TOP_KEYS = ("title", "output", "seed", "device")
LONGEST_FILE_NAME = 40  # characters, of up to four bytes


@dataclass
class Context:
    """What the file has declared so far. Fields are validated in the order of their classes."""

    folder: Path
    text: str
    parcels: bool = False
    classes: dict[Any, str] | None = None  # those of parcels come from the data
    years: list[int] = field(default_factory=list)
    drivers: dict[str, None] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)


def context(info: ValidationInfo) -> Context:
    assert isinstance(info.context, Context), "use xurban.study.load"
    return info.context


class Section(BaseModel):
    """A table. None stands for a key that was left out, so that defaults are the library's alone."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    elsewhere: ClassVar[dict[str, str]] = dict.fromkeys(TOP_KEYS, "at the top of the file, before the first table")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = cls.keys(given)
            for key in given:
                if key not in known and key in cls.elsewhere:
                    raise Mistake(f"belongs {cls.elsewhere[key]}.", key)
                if key not in known:
                    raise Unknown("key", key, known, key)
        return given

    @classmethod
    def keys(cls, given: dict[str, Any]) -> list[str]:
        return list(cls.model_fields)

    def arguments(self, *without: str) -> dict[str, Any]:
        """The keys that were given, as the library takes them."""
        return {key: built(value) for key, value in self if value is not None and key not in without}

    def build(self) -> Any:
        return self.arguments()


def built(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: built(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(built, value))
    return value.build() if isinstance(value, Section) else value


def file_name(name: str) -> str:
    """The part of a file's name that stands for a user's name. It holds no separator and no dot."""
    return re.sub(r"[^\w-]+", "_", name)[:LONGEST_FILE_NAME]


def either(expected: str, shapes: Mapping[type, Any]) -> PlainValidator:
    """A union that goes by TOML's own type, so that a mistake is reported for one member and not for all."""
    adapter: Callable[[Any], TypeAdapter] = cache(lambda shape: TypeAdapter(shapes[shape]))

    def validate(value: Any, info: ValidationInfo) -> Any:
        if type(value) not in shapes:
            raise Mistake(f"must be {expected}, not {shown(value)}.")
        return adapter(type(value)).validate_python(value, context=info.context)

    return PlainValidator(validate)


def by_kind(kinds_in: Callable[[Context], Mapping[str, type[Section]]]) -> PlainValidator:
    """A table whose key `kind` says which other keys it has."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        kinds = kinds_in(context(info))
        if not isinstance(value, dict):
            raise Mistake(f"must be a table with the key kind, not {shown(value)}.")
        if "kind" not in value:
            raise Mistake(f"is missing. Choose from: {', '.join(kinds)}.", "kind")
        if not isinstance(kind := value["kind"], str) or kind not in kinds:
            raise Unknown("kind", kind, kinds, "kind")
        return kinds[kind].model_validate(value, context=info.context)

    return PlainValidator(validate)


def among(what: str, choices: Collection[Any] | Callable[[Context], Collection[Any]]) -> AfterValidator:
    def validate(value: Any, info: ValidationInfo) -> Any:
        known = choices(context(info)) if callable(choices) else choices
        if value not in known:
            raise Unknown(what, value, known)
        return value

    return AfterValidator(validate)


class NoFile(Mistake):
    def __init__(self, given: str, path: Path) -> None:
        super().__init__(f"there is no file {shown(given)}.")
        self.given, self.path = given, path

    def explained(self) -> str:
        if "://" in self.given:
            return f"{shown(self.given)} is a URL. A study checksums its inputs, so download the file first."
        if re.search(r"[\\\x00-\x1f]", self.given):
            return f"{self} Write paths with forward slashes."
        beside = os.listdir(self.path.parent) if os.path.isdir(self.path.parent) else []
        if near := nearest(self.path.name, beside):
            return f"{self} Did you mean {shown(Path(self.given).with_name(near).as_posix())}?"
        return f"{self} Paths are relative to the study file."


def located(given: Any, info: ValidationInfo) -> Path:
    if not isinstance(given, str) or not given.strip() or "\0" in given or len(given) > 4000:
        raise Mistake(f"must be a path in quotes, not {shown(given)}.")
    return Path(os.path.abspath(context(info).folder / os.path.expanduser(given)))


def existing_file(given: Any, info: ValidationInfo) -> Path:
    path = located(given, info)
    if os.path.isfile(path) or (os.path.isdir(path) and path.suffix.lower() in (".zarr", ".gdb")):
        return path
    raise Mistake(f"{shown(given)} is a folder. Name a file in it.") if os.path.isdir(path) else NoFile(given, path)


def _integer_key(key: str) -> int:
    if not re.fullmatch(r"0|-?[1-9][0-9]{0,9}", key):
        raise Mistake("this key must be a whole number: a year, or a code of the maps.")
    return int(key)


def _name(name: str) -> str:
    if not name.strip() or len(name) > 200 or re.search(r"[\x00-\x1f\x7f]", name):
        raise Mistake("must be 1 to 200 characters on one line.")
    return name


def _class(name: Any, info: ValidationInfo) -> Any:
    if type(name) not in (str, int):
        raise Mistake(f"must be a class's name or code, not {shown(name)}.")
    classes = context(info).classes
    if classes is not None and name not in classes and name not in classes.values():
        parts = [part.strip() for part in str(name).split(",")]
        if parts[1:] and set(parts) <= set(classes.values()):
            raise Mistake(f"write several classes as a list: [{', '.join(map(shown, parts))}].")
        raise Unknown("class", name, classes.values())
    return name


def driver_name(name: str) -> str:
    """It names a folder in the landscape's store."""
    if not re.fullmatch(r"\w[\w -]{0,59}(?<! )", name):
        raise Mistake("a driver's name must be 1 to 60 letters, digits, blanks, _ or -.")
    return name


def _new_driver(name: str, info: ValidationInfo) -> str:
    if driver_name(name) in context(info).drivers:
        raise Mistake("there is a driver of this name already. Give each its own.")
    context(info).drivers[name] = None
    return name


def _one_or_more(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value if isinstance(value, list) else [value])
    except ValidationError as error:
        if isinstance(value, list):
            raise
        raise Mistake(problem_of(error)[1]) from None  # without a place in the list that the file does not have


def _distinct_files(named: dict[str, Any]) -> dict[str, Any]:
    seen: dict[str, str] = {}
    for name in named:
        if (other := seen.setdefault(file_name(name).casefold(), name)) != name:
            raise Mistake(f"its files would have the names of those of {shown(other)}. Rename one.", name)
    return named


LISTED = WrapValidator(_one_or_more)
NAME_FILES = AfterValidator(_distinct_files)
SOME = Field(min_length=1)

Whole = Annotated[int, Field(strict=True, gt=-(2**63), lt=2**63)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Year = Annotated[int, Field(strict=True, ge=0, le=9999)]
Code = Annotated[int, BeforeValidator(_integer_key)]
YearKey = Annotated[Year, BeforeValidator(_integer_key)]
MapYear = Annotated[Year, among("year of a map", lambda known: known.years)]
Name = Annotated[StrictStr, AfterValidator(_name)]
Class = Annotated[Any, PlainValidator(_class)]
Classes = Annotated[list[Class], LISTED]
NewDriver = Annotated[StrictStr, AfterValidator(_new_driver)]
Driver = Annotated[StrictStr, among("driver", lambda known: known.drivers)]
Drivers = Annotated[list[Driver], LISTED]
Units = Annotated[StrictStr, among("units", UNITS)]
Crs = Annotated[Any, either('a CRS such as "EPSG:32649"', {str: str, int: Whole})]
File = Annotated[Path, PlainValidator(existing_file)]
TILES = {str: File, list: Annotated[list[File], SOME]}
Raster = Annotated[Any, either("a file, or a list of tiles", TILES)]
DatedRaster = Annotated[
    Any, either("a file, a list of tiles, or files by year", TILES | {dict: Annotated[dict[YearKey, Raster], SOME]})
]
DatedFile = Annotated[Any, either("a file, or files by year", {str: File, dict: Annotated[dict[YearKey, File], SOME]})]


class Valued(Section):
    """The cells of a raster that have a value."""

    file: Raster
    value: Annotated[list[Number], LISTED, SOME]

    def build(self) -> Any:
        return self.file, self.value


class Labelled(Section):
    """Polygons with a column of names."""

    file: File
    column: StrictStr

    def build(self) -> Any:
        return self.file, self.column


def _polygons(path: Path) -> Path:
    if not is_vector(path):
        raise Mistake(
            f'say which value of the raster is meant, as in {{ file = "{path.name}", value = 0 }}: programs differ.'
        )
    return path


Area = Annotated[
    Any,
    either("polygons, or { file = ..., value = ... }", {str: Annotated[File, AfterValidator(_polygons)], dict: Valued}),
]
Zones = Annotated[Any, either("a raster, or { file = ..., column = ... }", {str: File, dict: Labelled})]

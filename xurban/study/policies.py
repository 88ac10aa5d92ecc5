"""The tables that say what is asked of a run: demand, pattern, rules and scenarios."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, PlainValidator, StrictStr, ValidationInfo, model_validator

from .. import rules, scenario
from ..access.transport import TIMES
from ..demand.population import Population
from ..engine import shaping
from ..terms import METHODS, ON_SHORTFALL
from .mistakes import Mistake, Unknown, shown
from .transport import Times
from .values import (
    SOME,
    Area,
    Class,
    Classes,
    DatedRaster,
    Driver,
    File,
    Name,
    Number,
    Section,
    Units,
    Year,
    YearKey,
    among,
    by_kind,
    either,
    existing_file,
)

SHARED = ("model", "fit", "start", "end", "steps", "noise", "restricted", "zones", "runs", "refit", "demand_range")
NUMBERS = {int: Number, float: Number}
ByZone = Annotated[Any, either("a number, or numbers by zone", NUMBERS | {dict: dict[str, Number]})]
Bound = Annotated[Any, either("a number, numbers by zone, or a file", NUMBERS | {dict: dict[str, Number], str: File})]


class Buildable(Section):
    """Stands for an object of the library, whose own checks run as the file is read."""

    @model_validator(mode="after")
    def _builds(self) -> Buildable:
        self.build()
        return self


class Rule(Buildable):
    kind: str
    name: Name | None = None

    def build(self) -> Any:
        return getattr(rules, self.kind.title())(**self.arguments("kind"))


class Boundary(Rule):
    where: Area
    since: Year | None = None


class Forbid(Boundary):
    sources: Classes | None = None
    targets: Classes | None = None


class Incentive(Boundary):
    weight: Number
    targets: Classes | None = None


class Limit(Rule):
    of: Class
    gain: Bound = None
    total: Bound = None
    units: Units | None = None


RULES: dict[str, type[Section]] = {
    "forbid": Forbid,
    "boundary": Boundary,
    "incentive": Incentive,
    "ceiling": Limit,
    "floor": Limit,
}


class Pattern(Buildable):
    outlying: Number | None = None
    outlying_cells: Number | None = None
    infill: Number | None = None
    scatter: Number | None = None

    def build(self) -> Any:
        return shaping.Pattern(**self.arguments())


class People(Buildable):
    people: Annotated[Any, either("a file, or people by year", {str: File, dict: dict[YearKey, ByZone]})]
    per_head: Number | None = None

    def build(self) -> Any:
        return Population(**self.arguments())


def _method_or_file(given: str, info: ValidationInfo) -> str | Path:
    if given not in METHODS and "." not in given:
        raise Unknown("demand", given, METHODS)
    return given if given in METHODS else existing_file(given, info)


def _only_false(value: bool) -> bool:
    if value:
        raise Mistake(f'must be a table, "observed" or false, not {shown(value)}.')
    return value


DEMANDS = {
    str: Annotated[Any, PlainValidator(_method_or_file)],
    dict: Annotated[dict[YearKey, dict[Class, ByZone]], SOME],
}
PATTERNS = {
    dict: Pattern,
    str: Annotated[str, among("pattern", ["observed"])],
    bool: Annotated[bool, AfterValidator(_only_false)],
}
Cost = Annotated[Any, either("a number, or numbers by class", NUMBERS | {dict: dict[Class, Number]})]


class Terms(Section):
    """What `simulate` and `Scenario` both take."""

    demand: Annotated[Any, either("a method, a file, or totals by year", DEMANDS)] = None
    population: People | None = None
    units: Units | None = None
    allowed: Annotated[Any, either("a table or a file", {str: File, dict: dict[Class, Classes]})] = None
    costs: Annotated[Any, either("a table or a file", {str: File, dict: dict[Class, Cost]})] = None
    pattern: Annotated[Any, either('a table, "observed" or false', PATTERNS)] = None
    on_shortfall: Annotated[StrictStr, among("on_shortfall", ON_SHORTFALL)] | None = None
    rules: list[Annotated[Any, by_kind(lambda _: RULES)]] | None = None

    @model_validator(mode="after")
    def _one_demand(self) -> Terms:
        if self.demand is not None and self.population is not None:
            raise Mistake("sets the demand too. Drop either it or demand.", "population")
        return self

    def arguments(self, *without: str) -> dict[str, Any]:
        given = super().arguments(*without)
        return {"demand" if key == "population" else key: value for key, value in given.items()}


class Scenario(Terms):
    elsewhere = Terms.elsewhere | dict.fromkeys(SHARED, "in [forecast], as all scenarios share it")

    drivers: dict[Driver, DatedRaster] | None = None
    planned: dict[Driver, Annotated[dict[YearKey, File], SOME]] | None = None
    times: Times = None

    def build(self) -> Any:
        given = self.arguments()
        if "times" in given:
            given["drivers"] = given.get("drivers", {}) | {TIMES: given.pop("times")}
        return scenario.Scenario(**given)

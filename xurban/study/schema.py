"""A study file as a whole."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    StrictStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..demand.schedule import Schedule
from ..fit import DEVICES, LARGEST_SEED
from ..models import registry
from ..simulate import MOST_RUNS
from .layers import AnyDerived, Pair, Rasters
from .mistakes import Mistake, Unknown, shown
from .parcels import Parcels
from .policies import Buildable, Scenario, Terms
from .slips import refuse_slips
from .transport import Transport, declare_roads
from .values import (
    NAME_FILES,
    SOME,
    Area,
    Class,
    Classes,
    DatedRaster,
    Drivers,
    File,
    MapYear,
    Name,
    NewDriver,
    Number,
    Section,
    Units,
    Whole,
    Year,
    Zones,
    among,
    built,
    context,
    either,
    located,
)

# A classifier is an object, which a file cannot hold.
MODELS = {name: kind for name, kind in registry.BUILT_IN.items() if name != "classifier"}
MOST_MODELS = MOST_SCENARIOS = 100


class Model(Buildable):
    """The arguments of `fit`. All other keys are the model's own options."""

    model_config = ConfigDict(extra="allow")

    kind: str
    change: Annotated[StrictStr, among("change", ["urban", "all"])] | None = None
    drivers: Drivers | None = None
    mask: Area = None

    @classmethod
    def keys(cls, given: dict[str, Any]) -> list[str]:
        return [*cls.model_fields, *(option.name for option in dataclasses.fields(MODELS[given["kind"]]))]

    def build(self) -> Any:
        return registry.create(self.kind, self.model_extra or {})


def _period(years: list[int]) -> list[int]:
    if len(years) != 2 or years[0] >= years[1]:
        raise Mistake("must be the years of two maps, the earlier first, as in [2000, 2010].")
    return years


class Run(Terms):
    """The arguments of `simulate`, and the period that its model is fitted on."""

    fit: Annotated[list[MapYear], AfterValidator(_period)]
    start: MapYear
    end: Year
    steps: Whole | None = None
    noise: StrictBool | None = None
    restricted: Area = None
    zones: Zones = None
    runs: Annotated[Whole, Field(ge=1, le=MOST_RUNS)] | None = None
    refit: StrictBool | None = None
    demand_range: Pair | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_years(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict) or not (years := context(info).years):
            return given
        filled = cls.default_years(given, years) | given
        # From the first map there is no past, so the model learns from the period that follows.
        past = [years[0], filled["start"] if filled["start"] in years[1:] else years[-1]]
        return {"fit": past} | filled

    @classmethod
    def default_years(cls, given: dict[str, Any], years: list[int]) -> dict[str, int]:
        return {"start": years[-1]}

    @model_validator(mode="after")
    def _forward(self) -> Run:
        if self.end <= self.start:
            raise Mistake(f"must be after the start, {self.start}.", "end")
        Schedule.create(self.start, self.end, self.steps)
        return self


class Validation(Run):
    end: MapYear

    @classmethod
    def default_years(cls, given: dict[str, Any], years: list[int]) -> dict[str, int]:
        end = given["end"] if given.get("end") in years else years[-1]
        between = [year for year in years if years[0] < year < end] or years[:1]
        return {"start": min(between, key=lambda year: abs(2 * year - years[0] - end)), "end": end}


class Forecast(Run):
    model: Annotated[StrictStr, among("model", lambda known: known.models)] | None = None


class Summary(Section):
    """The arguments of `summary`."""

    by: Zones = None
    coefficients: Annotated[Any, either("a table or a file", {str: File, dict: dict[Name, dict[Class, Number]]})] = None
    farmland: Classes | None = None
    hazard: dict[Name, Area] | None = None
    reference: StrictStr | None = None
    units: Units | None = None


class Boundaries(Section):
    """The arguments of `boundaries`."""

    year: Year | None = None
    threshold: Number | None = None
    closing: Number | None = None
    opening: Number | None = None
    min_area: Number | None = None
    protected: dict[Name, Area] | None = None


class Study(Section):
    """A study file that has been read and checked. Its paths are absolute."""

    title: Name | None = None
    output: Annotated[Path, PlainValidator(located)]
    seed: Annotated[Whole, Field(ge=0, le=LARGEST_SEED - MOST_RUNS)] = 0
    device: Annotated[StrictStr, among("device", DEVICES)] = "auto"
    drivers: dict[NewDriver, DatedRaster] = Field({})
    landscape: Rasters | None = None
    parcels: Parcels | None = None
    transport: Annotated[Transport, AfterValidator(declare_roads)] | None = None
    derived: dict[NewDriver, AnyDerived] = Field({})
    models: Annotated[dict[Name, Model], SOME, Field(max_length=MOST_MODELS), NAME_FILES] = Field(
        {"auto": {}}, validate_default=True
    )
    validation: Validation | None = None
    forecast: Forecast | None = None
    scenarios: Annotated[dict[Name, Scenario], Field(max_length=MOST_SCENARIOS), NAME_FILES] = Field({})
    summary: Summary = Field({}, validate_default=True)
    boundaries: Boundaries | None = None
    _text: str

    @model_validator(mode="before")
    @classmethod
    def _one_land(cls, given: Any, info: ValidationInfo) -> Any:
        context(info).parcels = parcels = "parcels" in given
        if set(given) <= set(cls.model_fields) and parcels == ("landscape" in given):
            raise Mistake("a study needs either [landscape], for rasters, or [parcels].")
        for key in set(given) & ({"boundaries"} if parcels else {"transport"}):
            raise Mistake(f"is only for a study of {'rasters' if parcels else 'parcels'}.", key)
        return given

    @field_validator("models", mode="wrap")
    @classmethod
    def _kinds(cls, given: Any, validate: Any, info: ValidationInfo) -> Any:
        """A model's name is its kind, unless it has one."""
        if isinstance(given, dict):
            context(info).models = list(given)
            given = {name: {"kind": name} | own if isinstance(own, dict) else own for name, own in given.items()}
            for name, own in given.items():
                if isinstance(own, dict) and own["kind"] not in list(MODELS):
                    raise Unknown("kind of model", own["kind"], MODELS, name)
                if isinstance(own, dict) and own["kind"] == "auto" and context(info).parcels:
                    own["kind"] = "avca" if info.data.get("transport") else "vca"
        return validate(given)

    @model_validator(mode="after")
    def _complete(self, info: ValidationInfo) -> Study:
        self._text = context(info).text
        if self.validation is None and self.forecast is None:
            raise Mistake("there is nothing to run. Add [validation], or [forecast] with an end, or both.")
        for key in ("scenarios", "summary", "boundaries"):
            if key in self.model_fields_set and self.forecast is None:
                raise Mistake("belongs to a forecast. Add [forecast] with an end.", key)
        if self.forecast and self.forecast.model is None and len(self.models) > 1:
            raise Mistake(f'say which model forecasts, as in model = "{next(iter(self.models))}".', "forecast")
        for name, own in self.scenarios.items():
            if own.times is not None and not (self.transport and self.transport.times):
                raise Mistake(f"{shown(name)} has other times, but [transport] has none to replace.", "scenarios")
        if self.summary.reference is not None and self.summary.reference not in self.scenarios:
            raise Unknown("reference scenario", self.summary.reference, self.scenarios, "summary")
        if self.forecast and self.boundaries and self.boundaries.year is not None:
            maps = Schedule.create(self.forecast.start, self.forecast.end, self.forecast.steps).years
            if self.boundaries.year not in maps:
                raise Unknown("year of the forecast", self.boundaries.year, maps, "boundaries")
        refuse_slips(self)
        return self

    @property
    def text(self) -> str:
        """The file as it was read."""
        return self._text

    @property
    def main_model(self) -> str:
        """The name of the one that forecasts, or else of the first."""
        return (self.forecast and self.forecast.model) or next(iter(self.models))

    @property
    def periods(self) -> dict[str, Run]:
        """The validation and the forecast, where the study has them."""
        return {key: run for key, run in [("validation", self.validation), ("forecast", self.forecast)] if run}

    def holds_out(self, run: Run) -> bool:
        """A model of parcels gives up some of them only if it is scored on the period that it learns from."""
        return self.parcels is not None and run is self.validation and run.start < run.fit[1]

    def models_of(self, run: Run) -> list[str]:
        return [self.main_model] if run is self.forecast else list(self.models)

    def scenarios_of(self, run: Run) -> dict[str, Any] | None:
        return built(self.scenarios) if self.scenarios and run is self.forecast else None

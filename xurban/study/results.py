"""Where a study's results lie, and opening them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import xarray as xr

from ..io.store import open_zarr
from ..models.fitted import FittedModel, load_model
from .schema import Run, Study
from .values import file_name

LANDSCAPE = "landscape.zarr"
FORECAST = "runs/forecast.zarr"
SCORES = "tables/scores.csv"
REPORT = "report.html"


def model_file(study: Study, name: str, run: Run) -> str:
    kind = "holdout" if study.holds_out(run) else "fit"
    return f"models/{kind}_{run.fit[0]}-{run.fit[1]}_{file_name(name)}.safetensors"


def validation_store(name: str) -> str:
    return f"runs/validation_{file_name(name)}.zarr"


@dataclass(frozen=True)
class Results:
    """What `run` returns. Each property opens its files anew."""

    study: Study = field(repr=False)
    folder: Path

    @property
    def landscape(self) -> xr.Dataset:
        """The prepared landscape, with its derived drivers."""
        return open_zarr(self.folder / LANDSCAPE)

    @property
    def model(self) -> FittedModel:
        """The model that forecasts, or without a forecast the first."""
        run = self.study.forecast or self.study.validation
        assert run is not None
        return self.fitted(self.study.main_model, run)

    @property
    def validation(self) -> dict[str, xr.Dataset]:
        """Each model's run over the validation period."""
        names = self.study.models if self.study.validation else ()
        return {name: open_zarr(self.folder / validation_store(name)) for name in names}

    @property
    def forecast(self) -> xr.Dataset | None:
        """With the dimension `scenario` if the study has scenarios."""
        return open_zarr(self.folder / FORECAST) if self.study.forecast else None

    @property
    def scores(self) -> pd.DataFrame:
        """A row of `evaluate` for each model; empty without a validation."""
        if self.study.validation is None:
            return pd.DataFrame()
        table = pd.read_csv(self.folder / SCORES).drop(columns="model")
        return table.set_axis(pd.Index(list(self.study.models), name="model"))

    def fitted(self, name: str, run: Run) -> FittedModel:
        return load_model(self.folder / model_file(self.study, name, run))

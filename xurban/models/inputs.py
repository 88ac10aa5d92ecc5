"""The layers that a fitted model reads."""

from __future__ import annotations

import warnings
from typing import Any

from ..blocks import Layer
from ..demand.history import History
from ..drivers.context import context, themes
from ..errors import InputError
from ..io import landscape
from .fitted import FittedModel


def input_layers(ds: Any, model: FittedModel, year: int) -> dict[str, Layer]:
    """A lazy layer for each of `model.inputs`, as known in `year`."""
    return driver_layers(ds, model.drivers, year) | context_layers(ds, model, year)


def driver_layers(ds: Any, names: list[str], year: int) -> dict[str, Layer]:
    return {name: landscape.driver_layer(ds, name, landscape.driver_dates(ds, name, [year])[0]) for name in names}


def context_layers(ds: Any, model: FittedModel, year: int) -> dict[str, Layer]:
    if not model.context:
        return {}
    if year > model.history.start and not any(model.history.start <= past < year for past in landscape.years_of(ds)):
        warnings.warn(
            f"The landscape has no map from {model.history.start} to before {year}, so the model sees no recent growth "
            "and forecasts worse. Keep the earlier maps.",
            stacklevel=2,
        )
    # Maps that the fit left out stay out, unless the model is run before its period.
    layers = context_of(ds, model.history, year, model.history.start if year >= model.history.start else None)
    if not set(model.context) <= set(layers):
        raise InputError("The model was fitted with other classes urban or frozen. Configure the same, or fit again.")
    return {name: layers[name] for name in model.context}


def context_of(ds: Any, history: History, year: int, first: int | None) -> dict[str, Layer]:
    """From the maps of `first` to `year`."""
    legend = landscape.legend_of(ds)
    history.require_classes(legend)
    maps = {past: landscape.map_of(ds, past) for past in landscape.years_of(ds) if (first or past) <= past <= year}
    return context(maps, legend, themes(legend, history.classes or legend.names, history.changing))

"""The layers that a fitted model reads."""

from __future__ import annotations

from typing import Any

from ..blocks import Layer
from ..io import landscape
from .fitted import FittedModel


def input_layers(ds: Any, model: FittedModel, year: int) -> dict[str, Layer]:
    """A lazy layer for each of `model.scales`, as known in `year`."""
    return {
        name: landscape.driver_layer(ds, name, landscape.driver_dates(ds, name, [year])[0]) for name in model.drivers
    }

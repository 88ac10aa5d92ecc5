"""What the model's potential depends on."""

from __future__ import annotations

from typing import Any

import xarray as xr

from ..explain import explain
from ..models.fitted import FittedModel
from ..plot.explanations import response
from .images import new_axes, svg

MOST_CURVES = 6
CURVE_INCHES = (3.2, 2.1)


def drivers_section(ds: xr.Dataset, model: FittedModel) -> dict[str, Any]:
    explained = explain(ds, model)
    importance = explained.importance()
    names, curves = [name for name in importance.index if name in model.drivers][:MOST_CURVES], {}
    if names:
        # A figure each, so that they wrap on a narrow screen.
        drawn = response(explained.response(names), ax=[new_axes(*CURVE_INCHES) for _ in names])
        for name, axes in zip(names, drawn, strict=True):
            axes.set_xlabel(ds[name].attrs.get("units", ""))
            curves[name] = svg(axes)
    return {
        "model": model,
        "to": explained.to,
        "auc": importance["auc"].max(),
        "importance": importance["importance"].to_dict(),
        "curves": curves,
    }

"""What the model's potential depends on."""

from __future__ import annotations

from typing import Any

import xarray as xr

from ..drivers.context import families
from ..errors import InputError
from ..explain import NEIGHBOURS, explain
from ..io import landscape
from ..models.fitted import FittedModel
from ..plot.explanations import response
from ..vca.fit import require_suited
from .images import new_axes, svg

MOST_CURVES, REPEATS = 6, 3
OF_PARCELS = {"area": "the parcel's size", "landuse": "the parcel's present class"}
CURVE_INCHES = (3.8, 2.3)


def require_model(ds: xr.Dataset, model: Any) -> None:
    if not isinstance(model, FittedModel):
        raise InputError(f"model must be what fit returned, not {model!r}. Call ds.urban.fit first.")
    require_suited(ds, model.model)
    if absent := sorted({model.history.start, model.history.end} - set(landscape.years_of(ds))):
        raise InputError(f"model was fitted on maps of {absent}, which the landscape lacks. Leave model= out.")


def drivers_section(ds: xr.Dataset, model: FittedModel) -> dict[str, Any]:
    if landscape.has_parcels(ds):
        return {"model": model, "importance": model.tables["importances"].rename(OF_PARCELS).to_dict(), "curves": {}}
    # Layers of recent change are empty on the first map, so a model that has them is asked later on.
    between = [year for year in landscape.years_of(ds) if model.history.start < year < model.history.end]
    start = between[(len(between) - 1) // 2] if model.context and between else None
    explained = explain(ds, model, start=start, end=model.history.end)
    importance = explained.importance(REPEATS)
    names, curves = [name for name in importance.index if name in model.drivers][:MOST_CURVES], {}
    if names:
        # A figure each, so that they wrap on a narrow screen.
        drawn = response(explained.response(names), ax=[new_axes(*CURVE_INCHES) for _ in names])
        for name, axes in zip(names, drawn, strict=True):
            axes.xaxis.label.set_text(ds[name].attrs.get("units", ""))
            curves[name] = svg(axes)
    plain = {NEIGHBOURS: "the adjoining land use"} | {name: f"{name} nearby" for name in families(model.context)}
    return {
        "model": model,
        "to": explained.to,
        "auc": importance["auc"].max(),
        "importance": importance["importance"].rename(plain).to_dict(),
        "period": (explained.start, explained.end),
        "curves": curves,
    }

"""Figures. Each is a function here, and a method of `ds.urban.plot`; matplotlib loads with the first one."""

from __future__ import annotations

from types import MethodType

import xarray as xr

from ..io.landscape import has_parcels
from . import parcels
from .animation import animate
from .changes import errors, expansion, lei, pattern
from .curves import areas, roc, toc
from .explanations import attention, fusion_weights, importance, response, shap
from .maps import growth, landuse, layer, potential
from .parcels import factor, on_parcels
from .scenarios import differences, reliability, scenarios
from .web import interactive

__all__ = [
    "Plots",
    "animate",
    "areas",
    "attention",
    "differences",
    "errors",
    "expansion",
    "fusion_weights",
    "growth",
    "importance",
    "interactive",
    "landuse",
    "layer",
    "lei",
    "pattern",
    "potential",
    "reliability",
    "response",
    "roc",
    "scenarios",
    "shap",
    "toc",
]


class Plots:
    """The figures of one landscape or run. Those that draw take `ax=`, and return the axes.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.plot.landuse(2010, ax=Figure().subplots()).get_title("left")
    'Land use, 2010'
    """

    def __init__(self, ds: xr.Dataset) -> None:
        self.landuse = MethodType(parcels.landuse if has_parcels(ds) else landuse, ds)
        self.growth = MethodType(on_parcels(growth), ds)
        self.layer = MethodType(on_parcels(layer), ds)
        self.potential = MethodType(factor("potential") if has_parcels(ds) else potential, ds)
        self.suitability = MethodType(factor("suitability"), ds)
        self.accessibility = MethodType(factor("accessibility"), ds)
        self.errors = MethodType(parcels.errors if has_parcels(ds) else errors, ds)
        self.expansion = MethodType(expansion, ds)
        self.lei = MethodType(lei, ds)
        self.pattern = MethodType(pattern, ds)
        self.areas = MethodType(areas, ds)
        self.scenarios = MethodType(on_parcels(scenarios), ds)
        self.differences = MethodType(on_parcels(differences), ds)
        self.reliability = reliability
        self.roc = MethodType(roc, ds)
        self.toc = MethodType(toc, ds)
        self.animate = MethodType(on_parcels(animate), ds)
        self.interactive = MethodType(on_parcels(interactive), ds)
        # An explanation knows its landscape.
        self.importance, self.response, self.shap = importance, response, shap
        self.attention, self.fusion_weights = attention, fusion_weights

    def __repr__(self) -> str:
        return f"Figures: {', '.join(f'{name}()' for name in vars(self))}"

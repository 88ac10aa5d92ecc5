"""Class areas over time, and ROC and TOC curves."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from .. import metrics
from ..errors import InputError, switch
from ..io import landscape
from ..io.legend import Classes
from ..metrics.pairing import map_in, require_comparable
from ..summary import summary
from .axes import add_legend, chart, entitle, swatches
from .changes import area_unit, in_sample, period_of
from .colours import SERIES, palette
from .maps import one_potential

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SQUARE_INCHES = (4.8, 4.6)
Areas = dict[str | None, pd.DataFrame]  # by scenario
DASHES = [(0, (2.5, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (7, 2))]


def areas(
    ds: xr.Dataset,
    sim: xr.Dataset | None = None,
    *,
    classes: Classes | None = None,
    net: bool = False,
    units: str | None = None,
    colours: Mapping[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each class's area over the years, counted on every cell. A run is dashed.

    Each scenario has a line of its own. With runs, that is their mean, in a band from the least to the most.

    Parameters
    ----------
    sim
        A run to draw beside the observed maps.
    classes
        Those to draw; by default all.
    net
        Whether to draw the change since the first map, which shows small classes beside large ones.
    units
        "km2", "hectares", "mu" or "cells"; by default km2, or cells on a grid that distorts areas.
    """
    legend, (size, unit), net = landscape.legend_of(ds), area_unit(ds, units), switch("net", net)
    codes, shades = legend.codes if classes is None else legend.find("classes", classes), palette(legend, colours)
    if not codes:
        raise InputError(f"classes is empty. Choose from: {', '.join(legend.names)}.")
    if sim is not None:
        require_comparable(ds, sim)
    note = ""
    if landscape.has_parcels(ds):  # a year with fewer labels would pass for a loss of area
        known = (ds["landuse"] != legend.nodata).all(set(ds["landuse"].dims) - {"parcel"}).to_numpy()
        note = "" if known.all() else f", on the {known.sum():,} parcels that always have one"
        ds, sim = ds.isel(parcel=known), None if sim is None else sim.isel(parcel=known)
    own, simulated = areas_of(ds, size), {} if sim is None else areas_of(sim, size)
    axes = draw_areas(ax, ds, own, simulated, {code: shades[code] for code in codes}, unit, net)
    entitle(axes, axes.get_title("left") + note)
    return axes


def draw_areas(
    ax: Axes | None,
    ds: xr.Dataset,
    own: Areas,
    run: Areas,
    shades: Mapping[int, str],
    unit: str,
    net: bool,
    **placement: Any,
) -> Axes:
    """The areas of a landscape and of a run, for the classes that have `shades`. `placement` is the legend's."""
    from matplotlib.lines import Line2D
    from matplotlib.patheffects import withStroke
    from matplotlib.ticker import MaxNLocator

    legend, codes = landscape.legend_of(ds), list(shades)
    tables = [(name, table, "model" in ds.attrs) for name, table in own.items()]
    tables += [(name, table, True) for name, table in run.items()]
    start = tables[0][1].index[0][0]
    first = tables[0][1]["area"].xs(start)
    title = "Area of each class" + " (simulated)" * ("model" in ds.attrs)
    axes = chart(ax, title, "year", f"change since {start} ({unit})" if net else f"area ({unit})")
    outline = [withStroke(linewidth=2.8, foreground="0.35")]  # pale colours would vanish on white
    names = [name for name, _, _ in tables if name is not None]
    # Colour tells the classes apart; where there is one, it is free for the scenarios.
    tints = dict(zip(names, cycle(SERIES))) if len(codes) == 1 else {}
    marks: dict[str, Any] = {
        name: {"linestyle": dashes, "marker": marker, "markersize": 6, "markevery": [-1]}
        for name, dashes, marker in zip(names, cycle(DASHES), cycle("s^Dv<"))
    }
    handles: dict[str, Any] = {}
    for (name, table, simulated), code in product(tables, codes):
        style: Any = {"linestyle": DASHES[0]} if simulated else {"marker": "o", "markersize": 5}
        label, shade = legend.classes[code], tints.get(name or "", "0.3") if tints else shades[code]
        values = table.xs(label, level="class") - net * first[label]
        style = {"color": shade, "lw": 2, "path_effects": outline} | marks.get(name or "", style)
        (line,) = axes.plot(values.index, values["area"].array, **style)
        handles.setdefault(label, line if name is None else Line2D([], [], color=shade, lw=2, path_effects=outline))
        if "area_min" in values:
            axes.fill_between(values.index, values["area_min"], values["area_max"], color=shade, alpha=0.25, lw=0)
    if tints:
        entitle(axes, title.replace("each class", handles.popitem()[0]))
    if run and own and "model" not in ds.attrs:
        handles["observed maps"] = Line2D([], [], color="0.3", marker="o", markersize=4)
        handles |= {} if names else {"simulated run": Line2D([], [], color="0.3", linestyle="--")}
    for name, mark in marks.items():
        handle = Line2D([], [], color=tints.get(name, "0.3"), **mark)
        handles[f"{name} (scenario)" if name in handles else name] = handle
    if any("area_min" in table for _, table, _ in tables):
        handles |= swatches({"range of the runs": "0.85"})
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=7))
    axes.ticklabel_format(style="plain", useOffset=False)
    add_legend(axes, handles, **placement)
    return axes


def roc(
    ds: xr.Dataset, ranking: Any, *, start: int | None = None, end: int | None = None, ax: Axes | None = None
) -> Axes:
    """How well a map ranks the cells that became urban, among those that could.

    Parameters
    ----------
    ranking
        What `ds.urban.potential` or `xurban.metrics.roc` returned, another raster, or a dict of these by name.
    start, end
        By default the potential's year, or else the first map, and the last map.
    """
    title, curves = _ranked(ds, ranking, start, end)
    axes = chart(ax, f"ROC{title}", "false alarm rate", "hit rate", SQUARE_INCHES)
    rates = {
        name: (own["false_alarms"] / own["false_alarms"].max(), own["hits"] / own["hits"].max())
        for name, own in curves.items()
    }
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    return _draw_curves(axes, rates, (1, 1), {})


def toc(
    ds: xr.Dataset, ranking: Any, *, start: int | None = None, end: int | None = None, ax: Axes | None = None
) -> Axes:
    """The total operating characteristic (Pontius and Si 2014): `roc` in cells. The arguments are the same."""
    title, curves = _ranked(ds, ranking, start, end)
    counts = {name: (own["hits"] + own["false_alarms"], own["hits"]) for name, own in curves.items()}
    ends = {(int(taken.max()), int(hits.max())) for taken, hits in counts.values()}
    if len(ends) > 1:
        raise InputError("These rankings cover different cells, and a TOC has one frame. Mask them alike, or use roc.")
    cells, gained = ends.pop()
    axes = chart(ax, f"TOC{title}", "hits + false alarms (cells)", "hits (cells)", SQUARE_INCHES)
    (bounds,) = axes.fill([0, gained, cells, cells - gained], [0, gained, gained, 0], fc="0.95", ec="0.6", lw=0.8)
    axes.set(xlim=(0, cells), ylim=(0, gained * 1.02))
    axes.locator_params(nbins=5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    return _draw_curves(axes, counts, (cells, gained), {"possible curves": bounds})


def _draw_curves(ax: Axes, curves: dict[str, tuple[Any, Any]], end: tuple[int, int], more: dict[str, Any]) -> Axes:
    styles = cycle(product(["-", "--", "-."], SERIES))
    handles = {
        name: ax.plot(*curve, color=colour, linestyle=line)[0]
        for (name, curve), (line, colour) in zip(curves.items(), styles, strict=False)
    }
    handles["random ranking"] = ax.plot([0, end[0]], [0, end[1]], ":", color="0.5", linewidth=1)[0]
    add_legend(ax, handles | more, loc="lower right", bbox_to_anchor=(0.96, 0.02))
    return ax


def _ranked(ds: xr.Dataset, ranking: Any, start: int | None, end: int | None) -> tuple[str, dict[str, pd.DataFrame]]:
    """The period as the end of a title, and each curve by its label."""
    named = ranking if isinstance(ranking, Mapping) else {getattr(ranking, "attrs", {}).get("model", "map"): ranking}
    if not named:
        raise InputError("ranking is empty. Pass a potential, or a dict of several by name.")
    dated = [own.attrs["year"] for own in named.values() if isinstance(own, xr.DataArray) and "year" in own.attrs]
    title, curves = "", {}
    for name, own in named.items():
        note = ""
        if not isinstance(own, metrics.ROC):
            start, end = period_of(ds, None, max(dated, default=None) if start is None else start, end)
            note = in_sample(getattr(own, "attrs", {}), start)
            own = one_potential(ds, own, None) if "to" in getattr(own, "dims", ()) else own
            to = own["to"].item() if "to" in getattr(own, "coords", ()) else None
            maps, title = (
                (map_in(ds, "start", start), map_in(ds, "end", end)),
                f" of {to or 'urban'} gain, {start}-{end}",
            )
            own = metrics.roc(own, *maps, urban=to or landscape.legend_of(ds).urban)
        if np.isnan(own.auc):
            raise InputError(f"{name} has no curve: of the cells that it ranks, none or all became urban.")
        curves[f"{name}, AUC {own.auc:.3f}{note}"] = own.curve
    return title, curves


def areas_of(ds: xr.Dataset, size: float) -> Areas:
    """Each scenario's areas by (year, class), in one pass. `size` is a cell's."""
    table = summary(ds, units="m2" if landscape.has_parcels(ds) else "cells").areas * size
    if "scenario" not in table.index.names:
        return {None: table}
    return {str(name): table.xs(name) for name in table.index.unique("scenario")}

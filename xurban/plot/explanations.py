"""Figures of what `explain` finds. Each takes the explanation, or the result of its method of the same name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..explain import NEIGHBOURS, Explanation, ShapValues
from ..io.grid import Grid
from .axes import bar_chart, chart, panels
from .colours import BLUE
from .maps import draw_quantity, landuse
from .overview import PIXELS, Overview, add_image, draw_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SWARM_BINS = 60
MOST_TICKS = 12


def importance(explained: Explanation | pd.DataFrame | ShapValues, *, ax: Axes | None = None) -> Axes:
    """Bars of permutation importance, with one standard deviation; for SHAP values, of their mean size."""
    if isinstance(explained, ShapValues):
        values, spread = explained.importance, None
        title, label = "Importance by SHAP", "mean absolute SHAP value"
    else:
        table = _table(explained, "importance", "importance")
        values, spread = table["importance"], table["std"]
        title, label = "Permutation importance", f"AUC lost by shuffling, from {table['auc'].max():.3f}"
    axes = bar_chart(ax, title, label, values.index)
    axes.barh(range(len(values)), values, 0.65, xerr=spread, color=BLUE, error_kw={"linewidth": 1})
    return axes


def response(explained: Explanation | pd.DataFrame, *, ax: Any = None) -> list[Axes]:
    """A panel for each driver's response curve; the drivers share a scale. `ax` is a list of as many axes."""
    table = _table(explained, "response", "potential")
    curves = table.groupby("driver", sort=False)
    made = panels(ax, len(curves), (2.9, 2.4) if len(curves) > 1 else (4.5, 3.4), 3)
    for axes, (name, curve) in zip(made, curves, strict=True):
        spec = axes.get_subplotspec()
        label = "share of the neighbours" if name == NEIGHBOURS else str(name)
        chart(axes, "", label, "mean potential" if spec is None or spec.is_first_col() else "")
        if curve["categorical"].any():
            axes.bar(range(len(curve)), curve["potential"], 0.7, color=BLUE)
            ticks = range(0, len(curve), -(-len(curve) // MOST_TICKS))
            axes.set_xticks(ticks, [f"{code:.10g}" for code in curve["value"].iloc[ticks]])
        else:
            axes.plot(curve["value"], curve["potential"], color=BLUE, marker="o", markersize=3)
        # A share's curve often dwarfs the drivers', which then would all look flat.
        alike = table[(table["driver"] == NEIGHBOURS) == (name == NEIGHBOURS)]
        axes.set_ylim(0, alike["potential"].max() * 1.08 or 1)
    return made


def shap(explained: Explanation | ShapValues, *, ax: Axes | None = None) -> Axes:
    """A dot for each cell and group, coloured by the driver's rank among the cells; grey if it has none."""
    from matplotlib import colormaps

    found = explained.shap() if isinstance(explained, Explanation) else explained
    if not isinstance(found, ShapValues):
        raise _not_explained(explained, "shap")
    names = found.importance.index
    axes = bar_chart(ax, f"SHAP values of {len(found.values):,} cells", "effect on the potential", names)
    axes.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    values, ranks = found.values[names].to_numpy(), found.data[names].rank(method="min") - 1
    bins = np.rint(values / (np.ptp(values) or 1) * SWARM_BINS)
    heights = np.transpose([row + _swarm(own) for row, own in enumerate(bins.T)])
    colouring: Any = {"cmap": colormaps["viridis"].with_extremes(bad="0.6"), "vmin": 0, "vmax": 1}
    shades = (ranks / ranks.max()).to_numpy().ravel()
    dots = axes.scatter(values.ravel(), heights.ravel(), 9, shades, linewidths=0, plotnonfinite=True, **colouring)
    bar = axes.figure.colorbar(dots, ax=axes, aspect=25, label="driver or share")
    bar.set_ticks([0, 1], labels=["low", "high"])
    return axes


def attention(maps: xr.Dataset, *, ax: Any = None) -> list[Axes]:
    """What `Explanation.attention` returned: a cell's window, and each path's attention in it."""
    from matplotlib.patches import Rectangle

    if not isinstance(maps, xr.Dataset) or "row" not in maps.attrs:
        raise InputError("Pass the attention maps of a cell, as in plot.attention(explained.attention(row, column)).")
    paths, grid = [name for name in maps.data_vars if name != "landuse"], Grid.of(maps)
    made = panels(ax, 1 + len(paths), (3.5, 3.1))
    landuse(maps.drop_attrs(deep=False), ax=made[0])
    for axes, name in zip(made[1:], paths, strict=True):
        (values,), upright = Overview.read([maps[name].to_numpy()], grid, PIXELS)
        draw_map(axes, np.zeros((1, 1, 4)), Grid(upright.shape, upright.transform, None), f"Attention: {name}")
        image = add_image(axes, values, upright, cmap="viridis")
        axes.figure.colorbar(image, cax=axes.inset_axes((1.0, 0.11, 0.04, 0.78)))
    corner = grid.transform @ (grid.shape[1] // 2, grid.shape[0] // 2)
    for axes in made:
        for colour, width in [("white", 3), ("black", 1.4)]:
            axes.add_patch(Rectangle(corner, grid.transform.a, grid.transform.e, fill=False, ec=colour, lw=width))
    return made


def fusion_weights(explained: Explanation, *, pixels: int = PIXELS, ax: Axes | None = None, **colouring: Any) -> Axes:
    """Where `seaf` weighs land suitability more, and where the neighbourhood. `colouring` is as in `layer`."""
    from matplotlib.colors import CenteredNorm

    if not isinstance(explained, Explanation):
        raise InputError(f"Pass what ds.urban.explain returned, not {type(explained).__name__}.")
    weights, label = explained.fusion_weights()["w_ls"], "w_LS = 1 - w_NE"
    centred = {} if {"vmin", "vmax"} & set(colouring) else {"norm": CenteredNorm(0.5)}
    title, colouring = f"Weight of land suitability, {explained.start}", {"cmap": "PiYG"} | centred | colouring
    return draw_quantity(explained.ds, weights, explained.start, title, label, pixels, ax, colouring)


def _swarm(bins: np.ndarray) -> np.ndarray:
    """Offsets that stack the dots of a bin to either side, within a row."""
    turn = pd.Series(bins).groupby(bins).cumcount().to_numpy()
    return (turn + 1) // 2 * (-1) ** turn * min(0.8 / (turn.max() + 1), 0.08)


def _table(explained: Any, method: str, column: str) -> pd.DataFrame:
    table = getattr(explained, method)() if isinstance(explained, Explanation) else explained
    if not isinstance(table, pd.DataFrame) or column not in table or table.empty:
        raise _not_explained(explained, method)
    return table


def _not_explained(given: Any, method: str) -> InputError:
    return InputError(f"Pass what ds.urban.explain or its {method}() returned, not this {type(given).__name__}.")

"""What all figures share: their axes, labels and legends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from .text import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAP_INCHES, CHART_INCHES = (6.6, 5.0), (6.0, 3.8)
LEGEND_ROWS = 18


def panels(ax: Any, count: int, inches: tuple[float, float], across: int = 4, **sharing: Any) -> list[Axes]:
    """The axes that were given, or those of a new figure with panels of `inches`."""
    from matplotlib.axes import Axes

    if ax is not None:
        given = list(np.ravel(ax))
        if len(given) != count or not all(isinstance(one, Axes) for one in given):
            raise InputError(f"ax must be {count} matplotlib Axes for this figure, not {ax!r}.")
        return given
    from matplotlib import pyplot

    down = -(-count // across)
    across = -(-count // down)
    size = inches[0] * across, inches[1] * down
    made = pyplot.subplots(down, across, figsize=size, layout="constrained", squeeze=False, **sharing)[1].ravel()
    for spare in made[count:]:
        spare.remove()
    return list(made[:count])


def chart(ax: Any, title: str, x: str, y: str, inches: tuple[float, float] = CHART_INCHES) -> Axes:
    (axes,) = panels(ax, 1, inches)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(x, **literal(x))
    axes.set_ylabel(y, **literal(y))
    entitle(axes, title)
    return axes


def bar_chart(ax: Any, title: str, x: str, names: Sequence[object]) -> Axes:
    """A chart with a row for each name, from the top."""
    axes = chart(ax, title, x, "", (CHART_INCHES[0], min(1.4 + 0.38 * len(names), 30)))
    axes.set_yticks(range(len(names)), list(map(str, names)), **literal(*names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    return axes


def entitle(ax: Axes, title: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium", **literal(title))


def add_legend(ax: Axes, handles: Mapping[str, Any], **placement: Any) -> None:
    """Beside the axes unless placed elsewhere, so that it hides nothing."""
    placement = placement or {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
    options: dict[str, Any] = {"frameon": False, "fontsize": "small", "ncols": -(-len(handles) // LEGEND_ROWS)}
    # The names are set afterwards, as matplotlib may drop one that starts with an underscore.
    legend = ax.legend(list(handles.values()), ["-"] * len(handles), **options | placement)
    for text, name in zip(legend.get_texts(), handles, strict=True):
        text.set(text=name, **literal(name))


def swatches(colours: Mapping[str, Any]) -> dict[str, Any]:
    from matplotlib.patches import Patch

    return {name: Patch(facecolor=colour, edgecolor="0.4", linewidth=0.4) for name, colour in colours.items()}

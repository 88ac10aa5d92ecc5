"""The maps of a landscape or run as an animated GIF."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import number
from ..files import drafted, new_file
from ..io import landscape
from .axes import MAP_INCHES, entitle
from .colours import painted, palette, palette_key
from .maps import landuse_title, maps_of
from .overview import draw_map


def animate(
    ds: xr.Dataset,
    path: str | os.PathLike,
    years: Iterable[int] | None = None,
    *,
    seconds: float = 0.5,
    dpi: float = 100,
    title: str | None = None,
    colours: Mapping[Any, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a GIF with a frame for each of `years`, by default all, and return its path.

    Parameters
    ----------
    seconds
        How long a frame shows. The last shows three times as long.
    dpi
        At 100, a frame is 660 x 500 pixels.
    title
        What stands before the year.
    """
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from PIL import Image

    legend, pause = landscape.legend_of(ds), round(1000 * number("seconds", seconds, 0.02, 60))
    shades, dpi = palette(legend, colours), number("dpi", dpi, 20, 600)
    target = new_file(path, overwrite, ".gif")
    years, small = maps_of(ds, years, round(max(MAP_INCHES) * dpi))
    figure = Figure(MAP_INCHES, dpi, layout="constrained")
    canvas, key = FigureCanvasAgg(figure), palette_key(legend, shades)
    axes, frames = draw_map(figure.subplots(), painted(small.layers[0], shades), small.grid, "", key), []
    for year, codes in zip(years, small.layers, strict=True):
        axes.images[0].set_data(painted(codes, shades))
        entitle(axes, landuse_title(ds, year) if title is None else f"{title}, {year}")
        canvas.draw()
        figure.set_layout_engine("none")  # or the map would shift between frames
        frame = Image.fromarray(np.array(canvas.buffer_rgba())[..., :3])
        frames.append(frame.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE))
    pauses = [pause] * (len(frames) - 1) + [3 * pause]
    with drafted(target) as draft:
        frames[0].save(draft, "GIF", save_all=True, append_images=frames[1:], duration=pauses, loop=0)
    return target

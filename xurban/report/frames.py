"""The maps behind the year slider."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from ..io import landscape
from ..plot.colours import painted, palette, palette_key
from ..plot.overview import PIXELS, Picture
from ..plot.scenarios import Ends, change_pictures, difference_pictures, scenario_pictures
from .images import Map, png

PIXELS_READ = 2e8  # of all runs' maps together, which bounds the memory
PIXELS_SHOWN = 5e7  # of all frames of a view, which bounds the file


@dataclass
class View:
    """By scenario: the first map, and for each later year an image of what differs from it."""

    maps: dict[str, Map] = field(default_factory=dict)
    frames: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    key: dict[str, str] = field(default_factory=dict)


def views_of(sim: xr.Dataset, years: Sequence[int]) -> dict[str, View]:
    room = min(PIXELS_READ / sim.sizes.get("run", 1), PIXELS_SHOWN) / sim.sizes["scenario"] / len(years)
    views: dict[str, View] = defaultdict(View)
    firsts: dict[tuple[str, str], np.ndarray] = {}
    with ThreadPoolExecutor() as pool:
        for ends in Ends.each(sim, years, min(PIXELS, math.isqrt(int(room)))):
            pictures = _pictures(sim, ends)
            if not firsts:
                for (view, name), picture in pictures.items():
                    views[view].maps[name], firsts[view, name] = Map.of(picture), picture.image
                continue
            frames = pool.map(png, (picture.image for picture in pictures.values()), firsts.values())
            for ((view, name), picture), frame in zip(pictures.items(), frames, strict=True):
                views[view].frames[name].append(frame)
                views[view].key = {**picture.key, **views[view].key}
    return dict(views)


def _pictures(sim: xr.Dataset, ends: Ends) -> dict[tuple[str, str], Picture]:
    """By view and scenario."""
    legend = landscape.legend_of(sim)
    shades = palette(legend)
    key = palette_key(legend, shades)

    firsts, views = ends.last[:, 0], {}  # of the runs
    if legend.convertible:
        views["growth"] = scenario_pictures(sim, ends)
    if sim.attrs.get("change") == "all" or not legend.convertible:
        views["changes"] = change_pictures(sim, ends)
    views["landuse"] = [Picture(painted(codes, shades), ends.grid, "", key) for codes in firsts]
    views["differences"] = difference_pictures(sim, ends, ends.names[0])
    return {
        (view, name): picture
        for view, pictures in views.items()
        for name, picture in zip(ends.names[view == "differences" :], pictures, strict=True)
    }

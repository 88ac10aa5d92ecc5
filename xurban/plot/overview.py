"""Maps reduced to the size of a picture, and drawn with a scale bar."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import dask
import numpy as np
import pyproj
from affine import Affine

from ..blocks import Layer
from ..errors import whole
from ..io.grid import Grid
from .axes import MAP_INCHES, add_legend, entitle, panels, swatches

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PIXELS = 1200


class Overview(NamedTuple):
    """Layers with north up and east to the right."""

    layers: list[np.ndarray]
    grid: Grid

    @classmethod
    def read(cls, layers: Sequence[Layer], grid: Grid, pixels: int) -> Overview:
        """The middle cell of each square, taken chunk by chunk. A majority would hide scattered growth."""
        step = -(-max(grid.shape) // whole("pixels", pixels, 1))
        steps = [min(step, size) for size in grid.shape]
        picked = tuple(slice(own // 2, None, own) for own in steps)
        # All at once, so that a lazy run is computed once.
        small = dask.compute(*(layer[picked] for layer in layers))
        (height, width), transform = small[0].shape, grid.transform @ Affine.scale(*steps[::-1])
        bare = grid.crs is None and grid.transform.e == 1  # an array's first row is its top
        down, right = 1 if transform.e < 0 or bare else -1, 1 if transform.a > 0 else -1
        transform = transform @ Affine.translation(width * (right < 0), height * (down < 0)) @ Affine.scale(right, down)
        return cls([layer[::down, ::right] for layer in small], Grid((height, width), transform, grid.crs))


class Picture(NamedTuple):
    """What `draw_map` draws."""

    image: np.ndarray  # RGBA bytes
    grid: Grid
    title: str
    key: Mapping[str, Any]


def spread(years: Sequence[int], most: int) -> list[int]:
    """Every year, or every second, third, ..., and always the last."""
    return sorted({*years[:: max(-(-(len(years) - 1) // (most - 1)), 1)], years[-1]})


def draw_map(ax: Any, image: np.ndarray, grid: Grid, title: str, key: Mapping[str, Any] | None = None) -> Axes:
    """An RGBA overview in the CRS's coordinates, so that users can draw their own features on it."""
    (axes,) = panels(ax, 1, MAP_INCHES)
    add_image(axes, image, grid)
    axes.set(xticks=[], yticks=[], frame_on=False)
    entitle(axes, title)
    if key:
        add_legend(axes, swatches(key))
    if scale := scale_of(grid):
        _add_scale_bar(axes, grid, *scale)
    return axes


def add_image(ax: Axes, image: np.ndarray, grid: Grid, **colouring: Any) -> Any:
    west, south, east, north = grid.bounds
    extent = (west, east, south, north) if grid.transform.e < 0 else (west, east, north, south)
    return ax.imshow(image, extent=extent, origin="upper", interpolation="nearest", aspect=aspect_of(grid), **colouring)


def aspect_of(grid: Grid) -> float:
    """How much longer a unit of y is than one of x."""
    _, south, _, north = grid.bounds
    squeezed = grid.crs is not None and grid.crs.is_geographic
    return 1 / math.cos(math.radians((south + north) / 2)) if squeezed else 1


@lru_cache(maxsize=8)
def scale_of(grid: Grid) -> tuple[float, str] | None:
    """A scale bar's length along x, and its label; None without a CRS, or outside it."""
    if grid.crs is None or not 0 < (unit := _metres_a_unit(grid)) < math.inf:
        return None
    west, _, east, _ = grid.bounds
    room = (east - west) * unit / 3
    power = 10.0 ** math.floor(math.log10(room))
    metres = max(first * power for first in (1, 2, 5) if first * power <= room * (1 + 1e-9))
    return metres / unit, f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"


def _add_scale_bar(ax: Axes, grid: Grid, length: float, label: str) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    _, south, _, north = grid.bounds
    below = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": ax.transAxes, "frameon": False}
    thickness, font = (north - south) / 150, {"size": "small"}
    ax.add_artist(
        AnchoredSizeBar(ax.transData, length, label, size_vertical=thickness, sep=3, fontproperties=font, **below)
    ).set_clip_on(False)


def _metres_a_unit(grid: Grid) -> float:
    """On the ground, along x at the map's centre: Web Mercator's metres are too long."""
    crs = pyproj.CRS(grid.crs)
    if (geod := crs.get_geod()) is None:
        return crs.axis_info[0].unit_conversion_factor
    to_degrees = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform
    x, y = grid.transform @ (grid.shape[1] / 2, grid.shape[0] / 2)
    return geod.inv(*to_degrees(x, y), *to_degrees(x + grid.transform.a, y))[2] / grid.transform.a

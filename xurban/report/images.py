"""Maps and charts as data URIs. A map's words stay out of its image, so that the browser sets them."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..plot.overview import Picture, aspect_of, scale_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OnGrid = Callable[[Any], Any]  # puts what lies on parcels into cells to draw, and leaves a raster as it is
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Map(NamedTuple):
    uri: str
    title: str
    key: dict[str, str]
    ratio: float  # of width to height
    scale: tuple[float, str] | None  # the bar's share of the width, and its label

    @classmethod
    def of(cls, picture: Picture) -> Map:
        from matplotlib.colors import to_hex

        west, south, east, north = picture.grid.bounds
        key, scale = {name: to_hex(colour) for name, colour in picture.key.items()}, scale_of(picture.grid)
        ratio = (east - west) / (north - south) / aspect_of(picture.grid)
        return cls(png(picture.image), picture.title, key, ratio, scale and (scale[0] / (east - west), scale[1]))


def png(image: np.ndarray, under: np.ndarray | None = None) -> str:
    """Of RGBA bytes in at most 256 colours. It is clear where it equals the image that will lie `under` it."""
    from PIL import Image

    pixels = image.view(np.uint32)[..., 0]
    if under is not None:
        pixels = pixels * (pixels != under.view(np.uint32)[..., 0])
    indices, colours = pd.factorize(pixels.ravel())
    indexed, written = Image.fromarray(indices.astype(np.uint8).reshape(pixels.shape)), io.BytesIO()
    indexed.putpalette(colours.tobytes(), "RGBA")
    indexed.save(written, "PNG")
    return _uri("image/png", written.getvalue())


def new_axes(width: float, height: float) -> Axes:
    """Outside pyplot, which would show it in a notebook."""
    from matplotlib.figure import Figure

    left, bottom, margin = 0.85, 0.5, 0.12  # inches, fixed so that charts line up
    box = left / width, bottom / height, 1 - (left + margin) / width, 1 - (bottom + margin) / height
    return Figure((width, height)).add_axes(box)


def svg(axes: Axes) -> str:
    """Its text stays text, which the reader's fonts set: this machine's may lack the characters."""
    from matplotlib import rc_context

    written = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "xurban"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure: Any = axes.figure
        figure.savefig(written, format="svg", bbox_inches=axes.get_legend() and "tight", metadata={"Date": None})
    return _uri("image/svg+xml", NOT_XML.sub("", written.getvalue()).encode())


def _uri(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"

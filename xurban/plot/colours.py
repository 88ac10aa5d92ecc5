"""Colours that colour-blind readers can tell apart."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.geotiff import Colour, class_colours
from ..io.legend import Legend

# After Okabe and Ito.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
SERIES = [BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY]
# Quiet ones, for the land behind a theme.
OPEN_LAND, FROZEN_LAND, URBAN_LAND = "#f1efe6", "#d5e3ec", "#a6a6a6"
# On linear RGB: normal sight, then protanopia and deuteranopia after Machado, Oliveira and Fernandes (2009).
SIGHTS = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
)
TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])  # relative to white
WHITE = (255, 255, 255)
DARKEST = 28  # in CIELAB lightness: below it, small patches all look black
LOUDEST = 65  # in CIELAB chroma


def palette(legend: Legend, chosen: Mapping[Any, Any] | None = None) -> dict[int, str]:
    """Each code's colour: the user's, else that of the GeoTIFFs, and a new one where those repeat."""
    from matplotlib.colors import is_color_like, to_hex

    usual = class_colours(legend)
    firsts = {colour: code for code, colour in reversed(usual.items())}
    spare = iter(_most_distinct([*firsts, WHITE], len(usual) - len(firsts)))
    distinct = {code: colour if firsts[colour] == code else next(spare) for code, colour in usual.items()}
    colours = {code: "#" + bytes(distinct[code]).hex() for code in legend.codes}
    if chosen is not None and not isinstance(chosen, Mapping):
        raise InputError(f"colours must map classes to colours, as in {{'urban': 'black'}}, not {chosen!r}.")
    for name, colour in (chosen or {}).items():
        if not is_color_like(colour):
            raise InputError(f"colours gives {name!r} the unknown colour {colour!r}. Use a name, or '#rrggbb'.")
        colours |= dict.fromkeys(legend.find("colours", name), to_hex(colour))
    return colours


def palette_key(legend: Legend, shades: Mapping[int, str]) -> dict[str, str]:
    """What the colours of a `palette` mean."""
    return dict(zip(legend.names, shades.values(), strict=True))


def _most_distinct(taken: list[Colour], count: int) -> list[Colour]:
    """Each in turn is the farthest from all before it, for whichever sight finds it nearest."""
    if not count:
        return []
    pool: list[Any] = [*taken, *product(range(20, 240, 24), repeat=3)]
    x, y, z = np.cbrt(np.clip((np.array(pool) / 255) ** 2.2 @ SIGHTS.mT, 0, 1) @ TO_XYZ.T).transpose(2, 0, 1)
    seen = np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)  # CIELAB
    nearest, picks = np.where((seen[0, :, 0] < DARKEST) | (np.hypot(*seen[0, :, 1:].T) > LOUDEST), 0, np.inf), []
    for turn in range(len(taken) + count):
        picks.append(turn if turn < len(taken) else int(nearest.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(seen - seen[:, picks[-1:]], axis=2).min(0))
    return [pool[pick] for pick in picks[len(taken) :]]


def backdrop(legend: Legend) -> dict[int, str]:
    """Each code's quiet colour."""
    roles = [(legend.convertible, OPEN_LAND), (legend.frozen, FROZEN_LAND), (legend.urban, URBAN_LAND)]
    return {code: colour for codes, colour in roles for code in codes}


def backdrop_key(legend: Legend, year: int) -> dict[str, str]:
    """What the quiet colours mean."""
    frozen = legend.classes[legend.frozen[0]] if len(legend.frozen) == 1 else "frozen classes"
    key = {frozen: FROZEN_LAND} if legend.frozen else {}
    if not legend.convertible:  # as on parcels, which are all urban
        return key | {"other land": URBAN_LAND}
    return {f"urban in {year}": URBAN_LAND, **key, "other land": OPEN_LAND}


def painted(codes: np.ndarray, colours: Mapping[Any, Any], under: np.ndarray | None = None) -> np.ndarray:
    """RGBA bytes. Cells of other codes show what is `under`, or nothing."""
    from matplotlib.colors import to_rgba

    image = np.zeros((*codes.shape, 4), np.uint8) if under is None else under.copy()
    pixels = image.view(np.uint32)[..., 0]  # a mask over whole pixels is many times as fast as one over bands
    for code, colour in colours.items():
        shade = np.rint(np.multiply(to_rgba(colour), 255)).astype(np.uint8).view(np.uint32)
        np.copyto(pixels, shade, where=codes == code)
    return image

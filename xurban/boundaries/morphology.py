"""Closing and opening with a disc, on a block with its halo."""

from __future__ import annotations

import numpy as np

from ..blocks import inner

EMPTY, LAND, URBAN = range(3)
Disc = tuple[int, ...]  # how many cells it reaches sideways in the centre's row, the next, and so on


def disc(radius: float, metres: tuple[float, float]) -> Disc:
    """The cells whose centres lie within `radius` of one's own."""
    height, width = metres
    radius *= 1 + 1e-9  # a radius of exactly three cells includes the third
    rows = np.arange(int(radius / height) + 1) * height
    return tuple((np.sqrt(np.maximum(radius**2 - rows**2, 0)) / width).astype(int).tolist())


def halo_of(*discs: Disc) -> int:
    return sum(2 * max(len(own) - 1, own[0]) for own in discs)


def smoothed(padded: np.ndarray, closing: Disc, opening: Disc) -> np.ndarray:
    """The urban land with its gaps closed, cut to the map, and without its thin parts."""
    inside = padded == URBAN
    if inside.any():
        closed = ~_dilated(~_dilated(inside, closing), closing) & (padded != EMPTY)
        inside = _dilated(~_dilated(~closed, opening), opening)
    return inner(inside, halo_of(closing, opening))


def _dilated(mask: np.ndarray, reaches: Disc) -> np.ndarray:
    """Row by row of the disc, from the narrowest: the cost follows its radius, not its area."""
    result, widened, width = np.zeros_like(mask), mask.copy(), 0
    for down in reversed(range(len(reaches))):
        while width < reaches[down]:
            width += 1
            widened[:, width:] |= mask[:, :-width]
            widened[:, :-width] |= mask[:, width:]
        result[down:] |= widened[: -down or None]
        result[: -down or None] |= widened[down:]
    return result

"""The one place that pads a block with its neighbours' cells."""

from __future__ import annotations

import numpy as np

from .layout import Block

Offset = tuple[int, int]
NEIGHBOURS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


def rim(values: np.ndarray, halo: int) -> dict[Offset, np.ndarray]:
    """What a block gives each neighbour, by the block's offset as that neighbour sees it."""
    parts = {-1: slice(-halo, None), 0: slice(None), 1: slice(halo)}
    return {(down, right): values[parts[down], parts[right]].copy() for down, right in NEIGHBOURS}


def pad(
    values: np.ndarray, halo: int, fill: float, offsets: list[Offset], *rims: dict[Offset, np.ndarray]
) -> np.ndarray:
    """`values` inside the rims of its neighbours at `offsets`; `fill` lies beyond the grid."""
    height, width = values.shape
    dtype = np.result_type(values.dtype, np.float32) if np.isnan(fill) else values.dtype
    padded = np.empty((height + 2 * halo, width + 2 * halo), dtype)
    padded[:halo] = padded[-halo:] = padded[:, :halo] = padded[:, -halo:] = fill
    inner(padded, halo)[...] = values
    for (down, right), neighbour in zip(offsets, rims, strict=True):
        piece = neighbour[down, right]
        top, left = (0, halo, halo + height)[down + 1], (0, halo, halo + width)[right + 1]
        padded[top : top + piece.shape[0], left : left + piece.shape[1]] = piece
    return padded


def inner(padded: np.ndarray, halo: int) -> np.ndarray:
    """A view of the block without its halo."""
    return padded[..., halo : padded.shape[-2] - halo, halo : padded.shape[-1] - halo]


def neighbours(block: Block, present: dict[Offset, Block]) -> dict[Offset, Block]:
    """The blocks around `block`, by offset."""
    places = {(down, right): (block.i + down, block.j + right) for down, right in NEIGHBOURS}
    return {offset: present[place] for offset, place in places.items() if place in present}

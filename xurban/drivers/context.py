"""What surrounds a cell at many scales, now and in the recent past: the layers that "auto" learns from.

Windows wider than 33 cells are summed on a grid of 16 x 16 squares, so that no halo is wider than 16.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import dask.array as da
import numpy as np
from scipy.ndimage import correlate1d

from ..blocks import Block, Blocks, Graph, Layer, Node, Window, nested
from ..io.legend import Legend
from ..kernels.context import COARSE, FULL, narrow_shares, refined
from .adding import among

UNKNOWN = FULL + 1  # where there is no earlier map
HALO = 16
FEEDBACK_WINDOW = 21
MOMENTUM_WINDOWS, CLASS_MOMENTUM_WINDOWS = (3, 5, 9, 17), (9,)
# Each wide window is two boxes of squares, one after the other, which tapers its edge.
WIDE = {65: (3, 3), 129: (5, 7), 257: (9, 15)}
MARGIN = 12  # squares
LAGS = {"last": 1, "recent": 3}  # years; the nearest earlier map stands in
MOST_DETAILED_CLASSES = 10


class Theme(NamedTuple):
    """The cells that are of the classes `now` and, on an earlier map, were of `then`."""

    name: str
    windows: Sequence[int]
    now: tuple[int, ...]
    then: tuple[int, ...] = ()
    lag: str = "recent"


def layer_name(theme: str, window: int) -> str:
    return f"{theme} [{window}]"


def share_theme(name: str | None) -> str:
    """Of one class, or of all urban land."""
    return "urban land" if name is None else f"class {name}"


def gain_theme(name: str | None) -> str:
    return "recent growth" if name is None else f"recent gain of {name}"


def themes(legend: Legend, names: Sequence[str], targets: Sequence[str] | None) -> list[Theme]:
    """`names` orders the classes. `targets` are those that may grow, or None for urban gain."""
    urban, others = legend.urban, legend.convertible + legend.frozen
    found = [
        Theme(share_theme(None), (3, 5, 9, FEEDBACK_WINDOW, 33, *WIDE), urban),
        Theme("last growth", (3, 9, 17, 33, 129), urban, others, "last"),
        Theme(gain_theme(None), (*MOMENTUM_WINDOWS, 33, 129), urban, others),
        Theme("urban flicker", (1, 5), others, urban),
    ]
    if legend.frozen:
        found.append(Theme("frozen land", (3, 9, 33, 129), legend.frozen))
        found.append(Theme("land that was frozen", (1, 5, 17), legend.convertible, legend.frozen))
    detailed = len(names) <= MOST_DETAILED_CLASSES
    for name, code in zip(names, legend.find("The model", names), strict=True):
        if targets and name in targets:
            found.append(Theme(share_theme(name), (1, 3, *(9, 65) * detailed, FEEDBACK_WINDOW), (code,)))
            rest = tuple(other for other in legend.codes if other != code)
            found.append(Theme(gain_theme(name), CLASS_MOMENTUM_WINDOWS, (code,), rest))
        elif code in legend.convertible and len(legend.convertible) > 1:
            found.append(Theme(share_theme(name), (1, *(3, 9, 33) * detailed), (code,)))
    return found


def context(maps: Mapping[int, Layer], legend: Legend, wanted: Iterable[Theme]) -> dict[str, Layer]:
    """uint16 layers as of the last of `maps`: shares times FULL, and yearly ones where they tell of change."""
    year = max(maps)
    blocks = Blocks.like(maps[year], HALO)
    layers: dict[str, Layer] = {}
    for theme in wanted:
        earlier = min(set(maps) - {year}, key=lambda past: (abs(year - past - LAGS[theme.lag]), past), default=None)
        names = [layer_name(theme.name, window) for window in theme.windows]
        if theme.then and earlier is None:
            layers |= dict.fromkeys(names, da.full(blocks.shape, UNKNOWN, dtype=np.uint16, chunks=blocks.chunks))
        else:
            pair = [maps[year], *([maps[earlier]] if theme.then and earlier is not None else [])]
            years = year - earlier if theme.then and earlier is not None else 1
            layers |= zip(names, _shares(blocks, pair, theme, years), strict=True)
    return layers


def families(names: Iterable[str]) -> dict[str, list[str]]:
    """The names of layers, by theme."""
    found = defaultdict(list)
    for name in names:
        found[name.rpartition(" [")[0]].append(name)
    return dict(found)


def _shares(blocks: Blocks, maps: list[Layer], theme: Theme, years: int) -> list[da.Array]:
    graph = Graph(blocks, "context", maps, theme, years)
    now, *then = (graph.read(f"map{i}", layer) for i, layer in enumerate(maps))
    members = graph.map("members", _members, now, (theme.now, theme.then), *then)
    padded = graph.keep("padded", graph.pad("members", members, HALO, 0))
    squares = Blocks(
        (-(-blocks.shape[0] // COARSE), -(-blocks.shape[1] // COARSE)),
        (blocks.sides[0] // COARSE, blocks.sides[1] // COARSE),
    )
    sums = dict(zip(squares, graph.map("squares", _squares, members).values(), strict=True))
    layers = []
    for window in theme.windows:
        if window in WIDE:
            parts: dict[Block, Node] = {}
            for block, own in zip(blocks, squares, strict=True):
                around = own.window.grown(MARGIN)
                near = list(squares.touching(around.overlap(squares.window) or around))
                places = tuple(other.window.within(around) for other in near)
                parts[block] = nested(_wide, block, around, places, [sums[other] for other in near], window, years)
        else:
            parts = graph.parts(narrow_shares, padded, HALO, window, years if window > 1 else 1)
        layers.append(graph.array(f"share{window}", parts, np.uint16))
    return layers


def _members(now: np.ndarray, codes: tuple[tuple[int, ...], ...], *then: np.ndarray) -> np.ndarray:
    return reduce(np.logical_and, map(among, (now, *then), codes)).view(np.uint8)


def _squares(members: np.ndarray) -> np.ndarray:
    whole = np.pad(members, [(0, -size % COARSE) for size in members.shape])
    rows = whole.reshape(-1, COARSE, whole.shape[1]).sum(1, np.uint8)
    return rows.reshape(len(rows), -1, COARSE).sum(2, np.int32)


def _wide(
    block: Block, around: Window, places: tuple[Window, ...], pieces: list[np.ndarray], window: int, years: int
) -> np.ndarray:
    sums, frame = np.zeros(around[2:], np.int64), around.within(around)
    for place, piece in zip(places, pieces, strict=True):
        part = place.overlap(frame) or place
        sums[part.slices] = piece[part.within(place).slices]
    taper = np.convolve(np.ones(WIDE[window][0]), np.ones(WIDE[window][1]))
    sums = correlate1d(correlate1d(sums, taper, 0), taper, 1)[MARGIN - 1 : 1 - MARGIN, MARGIN - 1 : 1 - MARGIN]
    return refined((sums * (FULL / (taper.sum() * COARSE) ** 2 / years)).astype(np.float32), block.height, block.width)

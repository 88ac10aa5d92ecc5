"""How well a map of probabilities ranks the cells that became urban: ROC and TOC."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..blocks import compute
from ..errors import whole
from ..io.legend import Classes
from ..io.sources import open_source
from .change import Change
from .grouping import ratio
from .maps import Coded, Maps, known, on_grid

MOST_LEVELS = 2**20
SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class ROC:
    """The area under the ROC curve, and the counts from which ROC and TOC are drawn."""

    auc: float
    tolerance: float  # the most by which `auc` can differ from the exact area
    unranked: int  # cells that could change but have no probability; they are left out
    curve: pd.DataFrame = field(repr=False)  # taking the cells at or above each threshold for growth


class Levels(NamedTuple):
    """The distinct probabilities of the gained cells, as ordered integers without their last `shift` bits."""

    keys: np.ndarray
    counts: np.ndarray
    shift: int

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest probability of each level."""
        lowest = self.keys << np.uint64(self.shift)
        return _floats(lowest), _floats(lowest | np.uint64(2**self.shift - 1))


def roc(
    probability: Any,
    initial: Any,
    observed: Any,
    *,
    urban: Classes,
    frozen: Classes | None = None,
    mask: Any = None,
    points: int = 1000,
) -> ROC:
    """Score a ranking of the cells that could become urban against those that did.

    The maps are read twice, so persist a `probability` that is slow to compute. The area is exact
    while the gained cells have at most 1,048,576 distinct probabilities; beyond that, the nearest
    count as tied, and the result's `tolerance` bounds the error.

    Parameters
    ----------
    probability
        A raster of any numbers that are higher where growth is more likely.
    initial, observed, urban, frozen, mask
        As in `compare`.
    points
        The most probabilities at which the curve is given, evenly spaced among the gained cells.

    Examples
    --------
    >>> roc(np.array([[0.1, 0.4, 0.35, 0.8]]), np.zeros((1, 4)), np.array([[0, 0, 1, 1]]), urban=1).auc
    0.75
    """
    points = whole("points", points, 2, MOST_LEVELS)
    maps = Maps.open({"initial": initial, "observed": observed}, urban, frozen, mask).with_urban()
    source = on_grid(open_source("probability", probability), maps.sources["initial"])
    graph, layer = maps.graph, maps.frame.driver([source], categorical=True)[0]  # which keeps double precision
    cells = graph.read("probability", layer), maps.coded("initial"), maps.coded("observed"), maps.mask
    change = Change(maps.urban, maps.frozen)
    parts = graph.reduce("levels", (), _merged, list(graph.map("gained", _gained, *cells, change).values()))
    # In one graph, the two passes would hold every block in between.
    (levels,) = compute(graph, [graph.add("all-levels", (), _merged, parts)])
    lowest, highest = levels.bounds()
    gained = np.append(0, np.cumsum(levels.counts))
    picked = np.arange(lowest.size)
    if picked.size > points:
        picked = np.unique(np.searchsorted(gained[1:], np.linspace(1, gained[-1], points)))
    with np.errstate(over="ignore"):
        thresholds = np.unique([-np.inf, *lowest[picked], *np.nextafter(highest[picked], np.inf), np.inf])[::-1]
    shared = graph.share("bounds", (lowest, highest, levels.counts, thresholds))
    counted = compute(graph, graph.map("ranked", _ranked, *cells, change, shared).values())
    *totals, below = zip(*counted, strict=True)
    (wins, ties, unranked), rejections = map(sum, totals), np.sum(below, 0)
    misses = gained[np.searchsorted(lowest, thresholds)]
    curve = pd.DataFrame(
        {
            "threshold": thresholds,
            "hits": gained[-1] - misses,
            "false_alarms": rejections[0] - rejections,
            "misses": misses,
            "correct_rejections": rejections,
        }
    ).drop_duplicates(["hits", "false_alarms"], ignore_index=True)
    pairs = float(gained[-1]) * rejections[0]
    tolerance = float(ratio(ties / 2, pairs)) if levels.shift else 0.0
    return ROC(float(ratio(wins + ties / 2, pairs)), tolerance, unranked, curve)


def _gained(
    probability: np.ndarray, initial: Coded, observed: Coded, mask: np.ndarray | None, change: Change
) -> Levels:
    values = probability[known(mask, initial, observed) & change.between(initial, observed)]
    bits = (values[values == values] + np.float64(0)).view(np.uint64)  # adding zero makes -0.0 into 0.0
    keys, counts = np.unique(np.where(bits >= SIGN, ~bits, bits | SIGN), return_counts=True)
    return _merged([Levels(keys, counts, 0)])


def _merged(parts: list[Levels]) -> Levels:
    """With the smallest shift that leaves at most MOST_LEVELS. That is the same however cells were split."""
    shift = max(part.shift for part in parts)
    keys = np.concatenate([part.keys >> np.uint64(shift - part.shift) for part in parts])
    order = np.argsort(keys, kind="stable")
    keys, counts = keys[order], np.concatenate([part.counts for part in parts])[order]
    if keys.size > MOST_LEVELS:
        more = int(np.partition(keys[1:] ^ keys[:-1], -MOST_LEVELS)[-MOST_LEVELS]).bit_length()
        keys, shift = keys >> np.uint64(more), shift + more
    firsts = np.flatnonzero(np.diff(keys, prepend=~keys[:1]))
    return Levels(keys[firsts], np.add.reduceat(counts, firsts), shift)


def _floats(keys: np.ndarray) -> np.ndarray:
    return np.where(keys >= SIGN, keys ^ SIGN, ~keys).view(np.float64)


def _ranked(
    probability: np.ndarray,
    initial: Coded,
    observed: Coded,
    mask: np.ndarray | None,
    change: Change,
    levels: tuple[np.ndarray, ...],
) -> tuple[int, int, int, np.ndarray]:
    """Wins and ties of all gained cells against this block's others; unranked cells; others below each threshold."""
    lowest, highest, counts, thresholds = levels
    could = known(mask, initial, observed) & change.possible(initial)
    ranked = could & (probability == probability)
    others = np.sort(probability[ranked & ~change.between(initial, observed)]).astype(float, copy=False)
    below, up_to = np.searchsorted(others, lowest), np.searchsorted(others, highest, "right")
    unranked = int(np.count_nonzero(could) - np.count_nonzero(ranked))
    return int(counts @ below), int(counts @ (up_to - below)), unranked, np.searchsorted(others, thresholds)

"""Sums by key and ratios on plain arrays: on a small map, pandas would take longer than the counting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


def group(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's rank among the distinct rows of whole numbers, and a row of each rank."""
    packed, span = np.zeros(keys[0].size, np.int64), 1
    for key in keys if packed.size else ():
        low = int(key.min())
        width = int(key.max()) - low + 1
        if span * width >= 2**63:
            packed, key = pd.factorize(packed, sort=True)[0], pd.factorize(key, sort=True)[0]
            span, low, width = int(packed.max()) + 1, 0, int(key.max()) + 1
        packed, span = packed * width + (key.astype(np.int64, copy=False) - low), span * width
    ranks, found = pd.factorize(packed, sort=True)
    members = np.empty(found.size, np.intp)
    members[ranks] = np.arange(ranks.size)
    return ranks, members


def summed(keys: Sequence[np.ndarray] | np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """The distinct keys in ascending order, a line each, above a line with their counts or those summed."""
    ranks, members = group(*keys)
    return np.array([*(key[members] for key in keys), np.bincount(ranks, counts, members.size)], np.int64)


def merged(parts: list[np.ndarray]) -> np.ndarray:
    """Several results of `summed` as one."""
    lines = np.concatenate(parts, axis=1)
    return summed(lines[:-1], lines[-1])


def ratio(part: Any, whole: Any) -> np.ndarray:
    """NaN where the whole is nothing."""
    return part / np.where(np.abs(whole) > 1e-14, whole, np.nan)

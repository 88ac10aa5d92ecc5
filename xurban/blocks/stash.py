"""Keeping maps of classes compressed while they wait for a later pass."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numcodecs import LZ4


class Stash(NamedTuple):
    data: bytes
    shape: tuple[int, ...]
    dtype: np.dtype


def stash(values: np.ndarray) -> Stash:
    return Stash(LZ4().encode(np.ascontiguousarray(values).view(np.uint8)), values.shape, values.dtype)


def unstash(kept: Stash) -> np.ndarray:
    values = np.empty(kept.shape, kept.dtype)
    LZ4().decode(kept.data, values.view(np.uint8))
    return values

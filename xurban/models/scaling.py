"""From drivers to features between 0 and 1, as learned by `fit`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..kernels.scoring import rescale

MOST_CATEGORIES = 256


@dataclass(frozen=True)
class Scale:
    """A magnitude goes from `low`..`high` to 0..1. A categorical driver gets a feature a category."""

    driver: str
    low: float = 0
    high: float = 0
    mean: float = 0  # stands in for missing values
    categories: Sequence[float] | None = None

    @classmethod
    def learn(cls, driver: str, values: np.ndarray, categorical: bool) -> Scale:
        known = values[np.isfinite(values)].astype(np.float64)
        if known.size == 0:
            raise InputError(
                f"The driver {driver!r} has no value on any sampled cell. "
                "Check its extent and nodata, or leave it out with fit(drivers=[...])."
            )
        if not categorical:
            return cls(driver, float(known.min()), float(known.max()), float(known.mean()))
        categories = np.unique(known)
        if categories.size > MOST_CATEGORIES:
            raise InputError(
                f"The categorical driver {driver!r} has {categories.size:,} values, and the limit is "
                f"{MOST_CATEGORIES}. Group them, or do not call it categorical."
            )
        return cls(driver, categories=categories.tolist())

    @property
    def names(self) -> list[str]:
        """Its features."""
        return (
            [self.driver]
            if self.categories is None
            else [f"{self.driver}={code:g}" for code in self.categories]
        )


def features_of(
    scales: Sequence[Scale],
    drivers: Sequence[np.ndarray],
    shape: tuple[int, ...],
    land: np.ndarray | None,
) -> np.ndarray:
    """(feature, row, column). Off the `land`, if that is given, every driver counts as missing."""
    features = np.empty((sum(len(scale.names) for scale in scales), *shape), np.float32)
    slots = iter(features)
    for scale, driver in zip(scales, drivers, strict=True):
        values = driver if land is None else np.where(land, driver, np.float32(np.nan))
        if scale.categories is None:
            rescale(values, scale.low, scale.high, scale.mean, next(slots))
        for code in scale.categories or ():
            next(slots)[...] = values == code
    return features

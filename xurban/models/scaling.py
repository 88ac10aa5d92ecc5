"""From drivers to features between 0 and 1, as learned by `fit`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import InputError
from ..kernels.scoring import add_scaled, times_sigmoid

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
                f"{MOST_CATEGORIES}. Group them, or leave the driver out."
            )
        return cls(driver, categories=categories.tolist())

    @property
    def names(self) -> list[str]:
        """Its features."""
        return [self.driver] if self.categories is None else [f"{self.driver}={code:g}" for code in self.categories]


@dataclass(frozen=True)
class Features:
    """The features of a rectangle of cells, made only when a model asks for them."""

    scales: Sequence[Scale]
    drivers: Sequence[np.ndarray]
    shape: tuple[int, ...]
    land: np.ndarray | None = None  # if given, every driver counts as missing off it

    def stack(self) -> np.ndarray:
        """All of them, as float32 (feature, row, column)."""
        adders = list(self._adders())
        features = np.zeros((len(adders), *self.shape), np.float32)
        for add, feature in zip(adders, features, strict=True):
            add(1.0, feature.ravel())
        return features

    def at(self, cells: np.ndarray) -> np.ndarray:
        """As `stack`, of the given flat cells only: (feature, cell)."""
        land = None if self.land is None else self.land.take(cells)
        return Features(self.scales, [driver.take(cells) for driver in self.drivers], cells.shape, land).stack()

    def weighted_sum(self, weights: np.ndarray, intercept: float) -> np.ndarray:
        """Faster than a product with `stack`, and unlike BLAS always added in the same order."""
        total = np.full(self.shape, intercept, np.float32)
        for add, weight in zip(self._adders(), weights.tolist(), strict=True):
            add(weight, total.ravel())
        return total

    def _adders(self) -> Iterator[Callable[[float, np.ndarray], None]]:
        for scale, driver in zip(self.scales, self.drivers, strict=True):
            values = np.ravel(driver if self.land is None else np.where(self.land, driver, np.float32(np.nan)))
            if scale.categories is None:
                yield partial(add_scaled, values, float(scale.low), float(scale.high), float(scale.mean))
            for code in scale.categories or ():
                yield partial(add_scaled, (values == code).view(np.uint8), 0.0, 1.0, 0.0)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Of float32 logits; a value's bits do not depend on its place in the array."""
    result = np.ones(logits.shape, np.float32)
    times_sigmoid(logits.ravel(), result.ravel())
    return result

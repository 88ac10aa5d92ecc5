"""The steps of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, whole

LONGEST_SPAN = 1000
MOST_STEPS = 10_000


@dataclass(frozen=True)
class Schedule:
    start: int
    end: int
    steps: int

    @classmethod
    def create(cls, start: int, end: object, steps: object) -> Schedule:
        span = whole("end", end) - start
        if not 0 < span <= LONGEST_SPAN:
            raise InputError(f"end={end} must be from 1 to {LONGEST_SPAN} years after the start, {start}.")
        count = span if steps is None else whole("steps", steps, 1, MOST_STEPS)
        if span % count and count % span:
            fitting = ", ".join(str(n) for n in range(1, 2 * span + 1) if span % n == 0 or n % span == 0)
            raise InputError(f"steps={count} must divide the {span} years or be a multiple of them, such as {fitting}.")
        return cls(start, start + span, count)

    @property
    def elapsed(self) -> np.ndarray:
        """Years since the start, at the start and after each step."""
        return np.arange(self.steps + 1) * (self.end - self.start) / self.steps

    @property
    def step_years(self) -> list[float]:
        """The year in which each step begins."""
        return (self.start + np.floor(self.elapsed[:-1])).tolist()

    @property
    def steps_a_map(self) -> int:
        return max(self.steps // (self.end - self.start), 1)

    @property
    def years(self) -> list[int]:
        """The years of the result's maps."""
        return [self.start + round(years) for years in self.elapsed[:: self.steps_a_map]]

    def between(self, years: Sequence[int] | np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Straight lines from nothing at the start through `changes`, by year, at the start and after each step."""
        known = np.array([0, *(year - self.start for year in years)])
        values = np.concatenate([np.zeros_like(changes[:1], float), changes])
        last = np.minimum(np.searchsorted(known, self.elapsed, "right"), len(years)) - 1
        along = (-1, *[1] * (values.ndim - 1))
        slopes = np.diff(values, axis=0) / np.diff(known).reshape(along)
        return slopes[last] * (self.elapsed - known[last]).reshape(along) + values[last]

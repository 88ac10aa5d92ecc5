"""The change in a fit period, from which demand is projected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..io.legend import Legend


@dataclass(frozen=True)
class History:
    """The fit period, and the change in it."""

    start: int
    end: int
    convertible: int  # cells that could have become urban
    converted: int
    target: str  # the urban class that gained most, which cells take in a model of urban gain
    seed: int
    classes: Sequence[str] | None = None  # if the model is tied to them
    changing: Sequence[str] | None = None  # for all classes: those that were not frozen
    transitions: Sequence[Sequence[int]] | None = None  # cells by (before, after) among those
    unit: str | None = None  # what it counts, if not cells

    @classmethod
    def of(
        cls, pairs: np.ndarray, legend: Legend, start: int, end: int, change: str, seed: int = 0, tied: bool = False
    ) -> History:
        """`pairs` counts cells by (class before, class after)."""
        from_open = pairs[legend.positions(legend.convertible), : len(legend.codes)]
        gains = from_open.sum(0)[legend.positions(legend.urban)]
        own = (start, end, int(from_open.sum()), int(gains.sum()), legend.classes[legend.urban[gains.argmax()]], seed)
        if change == "urban":
            return cls(*own, list(legend.names) if tied else None)
        changing = legend.positions(legend.changeable)
        names = [legend.names[position] for position in changing]
        return cls(*own, list(legend.names), names, pairs[np.ix_(changing, changing)].tolist())

    @property
    def change(self) -> str:
        return "urban" if self.transitions is None else "all"

    @property
    def period(self) -> int:
        return self.end - self.start

    @property
    def targets(self) -> list[str]:
        return list(self.changing or [self.target])

    def target_codes(self, legend: Legend) -> tuple[int, ...]:
        if self.changing:
            return legend.find("The model", self.changing)
        return (next((code for code in legend.urban if legend.classes[code] == self.target), legend.urban[0]),)

    def pairs(self, legend: Legend) -> np.ndarray:
        """The transitions, by the classes of `legend`."""
        pairs, own = np.zeros((len(legend.codes),) * 2), legend.positions(self.target_codes(legend))
        pairs[np.ix_(own, own)] = self.transitions
        return pairs

    def __str__(self) -> str:
        changed, could = self._changed()
        did = "became urban" if self.transitions is None else "changed"
        return f"{self.start}-{self.end}: {changed:,} of {could:,} {self.unit or 'cells'} {did}"

    def require_change(self) -> None:
        changed, could = self._changed()
        period = f"from {self.start} to {self.end}"
        if not changed:
            did = "convertible cells became urban" if self.transitions is None else "cells that are not frozen changed"
            raise InputError(
                f"There is no change to learn from: none of the {could:,} {did} {period}. "
                "Check the years, and that urban= and frozen= name the right classes."
            )
        if changed == could and self.transitions is None:
            raise InputError(f"Every convertible cell became urban {period}, so none shows what stays.")

    def require_classes(self, legend: Legend) -> None:
        if self.classes is not None and set(self.classes) != set(legend.names):
            raise InputError(
                f"The model was fitted on the classes {list(self.classes)}, and the landscape has "
                f"{list(legend.names)}. Give them the same names, or fit again."
            )
        if self.changing and (thawed := {legend.classes[code] for code in legend.changeable} - set(self.changing)):
            raise InputError(
                f"{thawed.pop()!r} was frozen when the model was fitted. Freeze it here too, or fit again."
            )

    def _changed(self) -> tuple[int, int]:
        if self.transitions is None:
            return self.converted, self.convertible
        cells = int(np.sum(self.transitions))
        return cells - int(np.trace(self.transitions)), cells

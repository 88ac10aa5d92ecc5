"""The land of each zone and class at the start of a run, and what falls short of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DemandError
from ..io.legend import Legend

MOST_LISTED = 40


@dataclass(frozen=True)
class Ledger:
    """Arrays are by (zone, class), with classes in the legend's order. Without zones there is one row."""

    legend: Legend
    zones: Sequence[Any] | None  # as users call them
    open: np.ndarray
    closed: np.ndarray
    unit: str = "cells"

    @property
    def cells(self) -> np.ndarray:
        return self.open + self.closed

    def name(self, zone: int, position: int | None = None) -> str:
        """As in "'urban' in zone 7"."""
        where = "" if self.zones is None else f" in zone {self.zones[zone]!r}"
        return where if position is None else f"{self.legend.names[position]!r}{where}"

    @property
    def pooled(self) -> Ledger:
        """Of all zones together."""
        return Ledger(self.legend, None, self.open.sum(0, keepdims=True), self.closed.sum(0, keepdims=True), self.unit)

    def shortfalls(self, years: Sequence[int], short: np.ndarray) -> pd.DataFrame:
        """`short` is the cells wanted less those reached, by (year, zone, class)."""
        zone, own, year = np.nonzero(short.transpose(1, 2, 0))
        columns: dict[str, Any] = {} if self.zones is None else {"zone": [self.zones[i] for i in zone.tolist()]}
        columns |= {"class": np.take(self.legend.names, own), "year": np.take(years, year)}
        return pd.DataFrame(columns | {self.unit: short[year, zone, own]})

    def error(
        self, years: Sequence[int], short: np.ndarray, cause: str, rules: Callable[[int], list[str]]
    ) -> DemandError:
        """`rules` names those that hold a zone back."""
        failing, lines = np.argwhere(short.any(0)), []
        for zone, own in failing[:MOST_LISTED]:
            under = f", under {' and '.join(names)}" if (names := rules(zone)) else ""
            for sign, verb in [(1, "falls short"), (-1, "cannot lose enough, and is over")]:
                by_year = zip(years, (sign * short[:, zone, own]).tolist(), strict=True)
                if listed := [f"{year} by {cells:,}" for year, cells in by_year if cells > 0]:
                    lines.append(f"{self.name(zone, own)} {verb} in {', '.join(listed)} {self.unit}{under}.")
        if len(failing) > MOST_LISTED:
            lines.append(f"{len(failing) - MOST_LISTED:,} more are in this error's attribute `shortfalls`.")
        error = DemandError(f"{cause} " + "\n".join(lines))
        error.shortfalls = self.shortfalls(years, short)
        return error

"""What counts as change, and the map of where a simulation got it right."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..io.legend import Classes
from .maps import NODATA, Coded, Maps, known

NAMES = ["initial", "observed", "simulated"]
OUTCOMES = ["null_success", "hit", "wrong_hit", "miss", "false_alarm"]


class Change(NamedTuple):
    """The gain of the `urban` classes from those that are not `frozen`; without any, every change of class."""

    urban: tuple[int, ...]
    frozen: tuple[int, ...]

    def possible(self, initial: np.ndarray | Coded) -> np.ndarray:
        return ~_among(initial, self.urban + self.frozen)

    def between(self, initial: Any, final: Any) -> np.ndarray:
        """Of arrays of codes, or of coded blocks."""
        return self.possible(initial) & _among(final, self.urban) if self.urban else _differs(initial, final)

    def outcomes(self, initial: Any, observed: Any, simulated: Any) -> np.ndarray:
        """Positions in OUTCOMES."""
        did, said = self.between(initial, observed), self.between(initial, simulated)
        both = did & said
        outcomes = did * np.uint8(3) + said * np.uint8(4) - both * np.uint8(6)
        return outcomes if self.urban else outcomes + (both & _differs(observed, simulated))


def open_three(
    rasters: tuple[Any, Any, Any], urban: Classes | None, frozen: Classes | None, mask: Any, lazy: bool = False
) -> tuple[Maps, Change]:
    maps = Maps.open(dict(zip(NAMES, rasters, strict=True)), urban, frozen, mask, lazy=lazy)
    return maps, Change(maps.urban, maps.frozen)


def error_map(
    initial: Any,
    observed: Any,
    simulated: Any,
    *,
    urban: Classes | None = None,
    frozen: Classes | None = None,
    mask: Any = None,
) -> xr.DataArray:
    """A lazy map of 0 null success, 1 hit, 2 wrong hit, 3 miss, 4 false alarm and 255 nodata.

    The arguments are those of `compare`.

    Examples
    --------
    >>> error_map(*np.array([[[0, 0, 0, 1]], [[0, 1, 1, 1]], [[1, 0, 1, 1]]]), urban=1).values.tolist()
    [[4, 3, 1, 0]]
    """
    maps, change = open_three((initial, observed, simulated), urban, frozen, mask, lazy=True)
    return maps.flag_map("errors", maps.graph.parts(_errors, *map(maps.coded, NAMES), maps.mask, change), OUTCOMES)


def _errors(initial: Coded, observed: Coded, simulated: Coded, mask: np.ndarray | None, change: Change) -> np.ndarray:
    return change.outcomes(initial, observed, simulated) | ~known(mask, initial, observed, simulated) * np.uint8(NODATA)


def _among(classes: np.ndarray | Coded, codes: tuple[int, ...]) -> np.ndarray:
    return classes.among(codes) if isinstance(classes, Coded) else (classes[:, np.newaxis] == codes).any(1)


def _differs(one: Any, other: Any) -> np.ndarray:
    return one.differs(other) if isinstance(one, Coded) else one != other

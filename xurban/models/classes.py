"""A landscape's classes, in the order that a model knows them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..demand.history import History
from ..errors import InputError
from ..io.legend import CONVERTIBLE, URBAN, Legend


@dataclass(frozen=True)
class Classes:
    """Classes are matched by name, so a model also runs on a landscape with other codes."""

    change: str
    names: tuple[str, ...]
    roles: tuple[int, ...]  # by position in `names`
    targets: tuple[int, ...]  # the positions of the classes that cells may take
    by_byte: np.ndarray  # each state byte's position; one past the last for nodata
    may_change: np.ndarray  # by state byte

    @classmethod
    def of(cls, history: History, legend: Legend) -> Classes:
        history.require_classes(legend)
        names = tuple(history.classes or legend.names)
        own_bytes = legend.bytes_of(legend.find("The model", names))
        by_byte = np.full(256, len(names), np.uint8)
        by_byte[own_bytes] = np.arange(len(names))
        targets = tuple(names.index(legend.classes[code]) for code in history.target_codes(legend))
        may_change = np.isin(legend.roles, [CONVERTIBLE, URBAN] if history.change == "all" else CONVERTIBLE)
        return cls(history.change, names, tuple(legend.roles[own_bytes].tolist()), targets, by_byte, may_change)

    def position(self, argument: str, name: str) -> int:
        if name not in self.names:
            raise InputError(f"{argument} names the unknown class {name!r}. The classes are: {', '.join(self.names)}.")
        return self.names.index(name)

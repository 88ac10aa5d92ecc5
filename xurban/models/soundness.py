"""Whether the parts of a loaded model fit together. A checksum shows only that the file is as it was written."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..demand.history import History
from ..io.grid import MOST_CELLS
from ..io.legend import MOST_CLASSES
from .protocol import Arrays, traits_of
from .scaling import MOST_CATEGORIES, Scale

if TYPE_CHECKING:
    from .fitted import FittedModel

LARGEST = float(np.finfo(np.float32).max)
LARGEST_LEARNED = 1e18  # two of them multiply without overflow
FARTHEST_YEAR = 2**31


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def require_shapes(arrays: Arrays, shapes: dict[str, tuple[int, ...]], dtype: str = "float32") -> None:
    for name, shape in shapes.items():
        found = f"{arrays[name].dtype} {arrays[name].shape}" if name in arrays else "missing"
        require(found == f"{dtype} {shape}", f"the array {name!r} should be {dtype} {shape}, and is {found}")


def check_loaded(fitted: FittedModel) -> None:
    """Raises a ValueError or a TypeError. A model checks its own arrays, in a method `check_learned(fitted)`."""
    from pydantic import TypeAdapter

    def typed(kind: Any, value: Any) -> None:
        TypeAdapter(kind).validate_json(json.dumps(value), strict=True)

    typed(History, vars(fitted.history))
    typed(list[Scale], [vars(scale) for scale in fitted.scales])
    typed(tuple[list[list[float]], list[str], int | None], (fitted.extent, fitted.context, fitted.calibrated_through))
    _check_history(fitted.history)
    _check_scales(fitted.scales)
    require(np.shape(fitted.extent) == (2, 2) and _in_range(fitted.extent), "its extent is not two ranges")
    traits = traits_of(fitted.model)
    require(fitted.change in traits.changes, f"it cannot model change={fitted.change!r}")
    require(traits.context or not fitted.context, "it takes no layers from past maps")
    require(fitted.drivers + list(fitted.context) == fitted.inputs, "its layers from past maps have no scales")
    require(traits.drivers is None or list(traits.drivers) == fitted.drivers, "its options name other drivers")
    # A user's subclass of a built-in model may learn other arrays.
    if type(fitted.model).__module__.startswith("xurban.") and (check := getattr(fitted.model, "check_learned", None)):
        for name, array in fitted.arrays.items():
            require(_in_range(array, LARGEST_LEARNED), f"the array {name!r} holds absurd numbers")
        check(fitted)


def _check_history(history: History) -> None:
    require(-FARTHEST_YEAR < history.start < history.end < FARTHEST_YEAR, "its fit period is no span of years")
    require(0 <= history.converted <= history.convertible <= MOST_CELLS, "its counts of cells are impossible")
    require(0 <= history.seed < 2**63, "its seed is out of range")
    names = list(history.classes or history.targets)
    require(len(set(names)) == len(names) <= MOST_CLASSES, f"its classes repeat, or are more than {MOST_CLASSES}")
    require({history.target} <= set(history.targets) <= set(names), "the classes that grow are not among its own")
    if history.changing is not None or history.transitions is not None:
        size, cells = len(history.changing or ()), np.array(history.transitions, object)
        require(history.classes and len(set(history.targets)) == size, "its changing classes are missing or repeat")
        require(cells.shape == (size, size), "its transitions are not one for each pair of classes")
        require(cells.min() >= 0 and cells.sum() <= MOST_CELLS, "its counts of transitions are impossible")
    history.require_change()


def _check_scales(scales: Sequence[Scale]) -> None:
    require(len({scale.driver for scale in scales}) == len(scales), "it names a driver twice")
    for scale in scales:
        counted = scale.categories is None or 0 < len(scale.categories) <= MOST_CATEGORIES
        numbers = [scale.low, scale.high, scale.mean, *(scale.categories or ())]
        require(counted and _in_range(numbers) and scale.low <= scale.high, f"the scale of {scale.driver!r} is absurd")


def _in_range(values: Any, largest: float = LARGEST) -> bool:
    return bool((np.abs(np.asarray(values, float)) <= largest).all())

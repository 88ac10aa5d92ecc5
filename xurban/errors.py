"""The errors that users see, and the checks of plain arguments that raise them."""

from __future__ import annotations

import importlib
import math
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np


class InputError(ValueError):
    """A layer or an argument cannot be used. The message says which, and what to do."""


class DemandError(ValueError):
    """The demand cannot be met. The message lists the shortfalls; `shortfalls` may hold them as a DataFrame."""

    shortfalls: Any = None


@contextmanager
def retold(retell: Callable[[str], str]) -> Iterator[None]:
    """Change the message of a user's mistake on its way up."""
    try:
        yield
    except (InputError, DemandError) as error:
        error.args = (retell(str(error)),)
        raise


def prefixed(where: str) -> AbstractContextManager[None]:
    """Say where a user's mistake lies, before its message."""
    return retold(lambda message: where + message)


def whole(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if getattr(value, "shape", None) == ():  # such as ds.year[0]
        value = value.item()  # type: ignore[attr-defined]
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number(name, value, low, high)
    if abs(int(value)) >= 2**63:  # NumPy would overflow
        raise InputError(f"{name} is too large: {value}.")
    return int(value)


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a float, if it is a finite number from `low` to `high`."""
    beyond_floats = isinstance(value, int) and value.bit_length() > 1023
    if isinstance(value, bool) or not isinstance(value, Real) or beyond_floats or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if not low <= float(value) <= high:
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {limits}, not {value}.")
    return float(value)


def odd_window(value: object, low: int, high: int) -> int:
    """`value` as the side of a window that has a centre cell."""
    side = whole("window", value, low, high)
    if side % 2 == 0:
        raise InputError(
            f"window must be odd, so that it has a centre cell; {side} is even. Use {side - 1} or {side + 1}."
        )
    return side


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")
    return value


def switch(name: str, value: object) -> bool:
    """`value`, if it is True or False: the text "False" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def listed(given: Any) -> list[Any]:
    """What may be given as one or as several."""
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def optional(package: str, extra: str) -> Any:
    """A package that one of xurban's extras installs."""
    try:
        with warnings.catch_warnings():  # shap's import uses parts of matplotlib that are on their way out
            warnings.simplefilter("ignore", PendingDeprecationWarning)
            return importlib.import_module(package)
    except ImportError as error:
        raise ImportError(f'This needs the {package} package. Install it: pip install "xurban[{extra}]".') from error

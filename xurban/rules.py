"""Planning rules, for `simulate(rules=[...])` and `Scenario(rules=[...])`.

`where` takes what `restricted=` does: polygons, a boolean raster, or `(raster, value)`. A rule with `since`
holds for every step that ends after that year. `name` is what error messages call a rule.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .errors import InputError, number, whole

__all__ = ["Boundary", "Ceiling", "Floor", "Forbid", "Incentive"]


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    _: KW_ONLY
    name: str | None = None

    def __repr__(self) -> str:
        plain = str | int | float | list | tuple
        short = {key: repr(value) for key, value in vars(self).items() if isinstance(value, plain)}
        shown = ", ".join(f"{key}={text}" for key, text in short.items() if len(text) < 60 and "\n" not in text)
        return f"{type(self).__name__}({shown if self.name is None else repr(self.name)})"


@dataclass(frozen=True, eq=False, repr=False)
class AreaRule(Rule):
    where: Any
    _: KW_ONLY
    since: int | None = None

    def __post_init__(self) -> None:
        if self.where is None:
            raise InputError(f"{type(self).__name__} needs an area. For the whole landscape, use allowed= or costs=.")
        if self.since is not None:
            object.__setattr__(self, "since", whole("since", self.since))


@dataclass(frozen=True, eq=False, repr=False)
class Forbid(AreaRule):
    """No cell in an area goes from one of `sources` to one of `targets`. Both are all classes by default.

    Examples
    --------
    >>> Forbid("protected.gpkg", sources="farmland", targets="urban", since=2025)
    Forbid(where='protected.gpkg', since=2025, sources='farmland', targets='urban')
    """

    _: KW_ONLY
    sources: Any = None
    targets: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Boundary(AreaRule):
    """Land becomes urban only inside an area."""


@dataclass(frozen=True, eq=False, repr=False)
class Incentive(AreaRule):
    """The potential for `targets`, by default urban land, is multiplied by `weight` in an area.

    It moves growth and does not add any. A cell whose potential is zero stays at zero.
    """

    weight: float
    _: KW_ONLY
    targets: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        number("weight", self.weight, 1e-4, 1e4)


@dataclass(frozen=True, eq=False, repr=False)
class Limit(Rule):
    """A limit on one class in each zone, or in the landscape if there are none. It holds in every year.

    Parameters
    ----------
    of
        The class.
    gain, total
        Give one: the net change since the start, or the area. A number for every zone, a mapping or
        Series by zone, or a CSV or xlsx file with a column of zones and one of numbers.
    units
        "cells", "m2", "hectares", "mu" or "km2", unless the table states its own. They may be left out for zero,
        and for cells in a run that counts cells.
    """

    of: str | int
    _: KW_ONLY
    gain: Any = None
    total: Any = None
    units: str | None = None

    def __post_init__(self) -> None:
        if (self.gain is None) == (self.total is None):
            raise InputError(f"{type(self).__name__}({self.of!r}) needs either gain= or total=.")


class Ceiling(Limit):
    """At most so much of a class: `Ceiling("urban", gain="quotas.xlsx", units="hectares")`. See `Limit`."""


class Floor(Limit):
    """At least so much of a class. `Floor("farmland", gain=0)` is no net loss. See `Limit`."""

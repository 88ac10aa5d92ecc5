"""A set of policies and assumptions to simulate beside others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .rules import Rule


@dataclass(frozen=True, kw_only=True, eq=False)
class Scenario:
    """What differs from the arguments of `simulate`. An empty one is the plain run.

    Parameters
    ----------
    demand, units, allowed, costs, pattern, on_shortfall
        In place of those of `simulate`.
    rules
        From `xurban.rules`, beside those of `simulate`.
    drivers
        Rasters in place of the landscape's drivers of the same names. Those given by year take over from then on.
    planned
        Features to add to a driver's network from their opening year: `{"to_roads": {2028: "ring_road.gpkg"}}`.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> plans = {"trend": Scenario(), "sprawl": Scenario(pattern=xurban.Pattern(outlying=0.5))}
    >>> ds.urban.simulate("logistic", end=2025, scenarios=plans).landuse.dims
    ('scenario', 'year', 'y', 'x')
    """

    demand: Any = None
    units: str | None = None
    rules: Sequence[Rule] | Rule = ()
    allowed: Any = None
    costs: Any = None
    pattern: Any = None
    on_shortfall: str | None = None
    drivers: Mapping[str, Any] | None = None
    planned: Mapping[str, Mapping[int, Any]] | None = None

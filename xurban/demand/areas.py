"""Rules that hold in an area, as tables by stratum: the cells that lie in the same areas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..io.legend import Legend
from ..rules import AreaRule, Boundary, Forbid, Incentive
from .schedule import Schedule

MOST_AREAS = 31  # bits of an int32


class Phase(NamedTuple):
    """The rules in force for some steps, by (stratum, from, to)."""

    forbidden: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Placed:
    """A rule on the landscape's strata."""

    rule: AreaRule
    holds: np.ndarray  # by stratum
    moves: np.ndarray  # by (from, to)

    @classmethod
    def of(cls, rule: AreaRule, inside: np.ndarray, legend: Legend) -> Placed:
        return cls(rule, ~inside if isinstance(rule, Boundary) else inside, moves_of(rule, legend))

    @property
    def forbids(self) -> bool:
        return not isinstance(self.rule, Incentive)

    @property
    def table(self) -> np.ndarray:
        return self.holds[:, np.newaxis, np.newaxis] & self.moves


def moves_of(rule: AreaRule, legend: Legend) -> np.ndarray:
    """The transitions that a rule speaks of, by (from, to)."""
    sources, targets = getattr(rule, "sources", None), getattr(rule, "targets", None)
    if isinstance(rule, Boundary):
        require_open_land(legend, repr(rule))
        sources = legend.convertible
    targets = legend.urban if targets is None and not isinstance(rule, Forbid) else targets
    named = (legend.codes if given is None else legend.find(repr(rule), given) for given in (sources, targets))
    return np.outer(*(np.isin(legend.codes, codes) for codes in named))


def require_open_land(legend: Legend, what: str) -> None:
    if not legend.convertible:
        raise InputError(f"{what} is about new urban land, but every class is urban or frozen. Name fewer with urban=.")


def phases_of(placed: Sequence[Placed], schedule: Schedule, shape: tuple[int, int, int]) -> list[Phase]:
    """Each step's; the same object while no rule starts."""
    known: dict[int, Phase] = {}
    phases = []
    for end in schedule.start + schedule.elapsed[1:]:
        started = [own for own in placed if own.rule.since is None or end > own.rule.since]
        if len(started) not in known:
            known[len(started)] = phase = Phase(np.zeros(shape, bool), np.ones(shape))
            for own in started:
                phase.forbidden[own.table] |= own.forbids
                phase.weights[own.table] *= getattr(own.rule, "weight", 1)
        phases.append(known[len(started)])
    return phases


def require_consistent(placed: Sequence[Placed], possible: np.ndarray, land: np.ndarray) -> None:
    """`possible` tells the moves that could be made without these rules, and `land` the strata that have any."""
    for own in placed:
        if not (own.holds != isinstance(own.rule, Boundary))[land].any():
            raise InputError(f"The area of {own.rule!r} holds none of the land that is simulated. Check its extent.")
    for one, other in combinations(sorted(placed, key=lambda own: own.forbids), 2):
        if (
            isinstance(one.rule, Boundary)
            and isinstance(other.rule, Boundary)
            and (one.holds | other.holds)[land].all()
        ):
            raise InputError(f"{one.rule!r} and {other.rule!r} contradict each other: no land is inside both.")
        urged = one.table & possible
        as_early = (other.rule.since or 0) <= (one.rule.since or 0)
        if not one.forbids and other.forbids and as_early and urged.any() and other.table[urged].all():
            raise InputError(
                f"{one.rule!r} and {other.rule!r} contradict each other: the second forbids all that the first urges."
            )

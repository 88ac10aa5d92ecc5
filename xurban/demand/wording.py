"""Planning rules in words, for a run's record and its report."""

from __future__ import annotations

import os
from numbers import Real
from pathlib import Path
from typing import Any

from ..io.legend import Legend
from ..rules import AreaRule, Ceiling, Forbid, Incentive, Limit, Rule


def in_words(rule: Rule, legend: Legend) -> str:
    def classes(given: Any, otherwise: str) -> str:
        return otherwise if given is None else " or ".join(legend.classes[code] for code in legend.find("", given))

    if isinstance(rule, Limit):
        text = f"{classes(rule.of, '')} {_bound(rule)}"
    else:
        assert isinstance(rule, AreaRule)
        area = _file(rule.where[0] if isinstance(rule.where, tuple) else rule.where) or "a given area"
        if isinstance(rule, Forbid):
            move = f"from {classes(rule.sources, 'any class')} to {classes(rule.targets, 'another')}"
            text = f"no change {move} in {area}"
        elif isinstance(rule, Incentive):
            text = f"the potential for {classes(rule.targets, 'urban land')} is multiplied by {rule.weight:g} in {area}"
        else:
            text = f"new urban land only inside {area}"
        text += "" if rule.since is None else f", after {rule.since}"
    return text if rule.name is None else f"{rule.name}: {text}"


def _bound(rule: Limit) -> str:
    given, ceiling = rule.total if rule.gain is None else rule.gain, isinstance(rule, Ceiling)
    verb, side = "covers" if rule.gain is None else "gains", "at most" if ceiling else "at least"
    if not isinstance(given, Real):
        return f"{verb} {side} its zone's amount in {_file(given) or 'a table'}"
    if rule.gain is not None and not ceiling:  # a floor holds at the start, so its gain is never above zero
        verb, side = "loses", "at most"
    if not given:
        return f"has no net {'gain' if ceiling else 'loss'}" if rule.gain is not None else f"{verb} {side} nothing"
    return f"{verb} {side} {abs(float(given)):,.10g} {rule.units or 'cells'}"


def _file(given: Any) -> str | None:
    return Path(given).name if isinstance(given, str | os.PathLike) else None

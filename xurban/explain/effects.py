"""Permutation importance and response curves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed, one_of
from .probe import Probe
from .sample import NEIGHBOURS

Groups = dict[str, list[int]]  # positions among a sample's inputs
TAIL = 0.01  # response curves leave out this share of the values at each end


def grouped(inputs: list[str], given: Mapping[str, Any] | None) -> Groups:
    """The groups that were given, and one for each other input."""
    if inputs.count(NEIGHBOURS) > 1:
        raise InputError(f"A driver is called {NEIGHBOURS!r}, which is taken. Rename it, and fit again.")
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"groups must map names to drivers, as in {{'terrain': ['dem', 'slope']}}, not {given!r}.")
    groups: Groups = {}
    left = list(inputs)
    for group, members in (given or {}).items():
        names = [one_of(f"driver in the group {group!r}:", name, inputs) for name in listed(members)]
        if not names:
            raise InputError(f"The group {group!r} is empty. Give it a driver, or leave it out.")
        for name in names:
            if name not in left:
                raise InputError(f"groups names {name!r} twice. Each driver belongs to one group.")
            left.remove(name)
        groups[str(group)] = [inputs.index(name) for name in names]
    if clashes := set(groups) & set(left):
        raise InputError(f"The group {clashes.pop()!r} has the name of a driver outside it. Rename the group.")
    return groups | {name: [inputs.index(name)] for name in left}


def permutation_importance(probe: Probe, groups: Groups, repeats: int, rng: np.random.Generator) -> pd.DataFrame:
    from sklearn.metrics import roc_auc_score

    cells = np.arange(len(probe.sample))
    donors = probe.unchanged(cells, 1 + repeats * len(groups))
    for repeat in range(repeats):
        # One order for all groups, so that a group's result does not depend on how the others are cut.
        order = rng.permutation(cells)[:, np.newaxis]
        for number, members in enumerate(groups.values()):
            donors[:, 1 + repeat * len(groups) + number, members] = order
    areas = np.array([roc_auc_score(probe.sample.gained, scores) for scores in probe.potential(cells, donors).T])
    losses = areas[0] - areas[1:].reshape(repeats, -1)
    columns = {"importance": losses.mean(0), "std": losses.std(0, ddof=1), "auc": areas[0]}
    table = pd.DataFrame(columns, pd.Index(list(groups), name="group"))
    return table.sort_values("importance", ascending=False, kind="stable")


def response_curve(probe: Probe, cells: np.ndarray, name: str, given: Any, points: int) -> pd.DataFrame:
    """The landscape's mean potential if one input had each value on every cell."""
    sample, categories = probe.sample, None
    found = sample.values(name)
    if name == NEIGHBOURS:
        # Real windows with each share, as made-up ones would have shapes that no town has.
        shares = np.unique(found)
        wanted = np.linspace(shares[0], shares[-1], points) if given is None else _numbers(name, given)
        values = np.unique(shares[np.abs(shares - wanted[:, np.newaxis]).argmin(1)])
        donors = probe.unchanged(cells, values.size)
        donors[..., -1] = np.transpose([np.resize(np.flatnonzero(found == share), cells.size) for share in values])
        potentials = probe.potential(cells, donors)
    else:
        scale = probe.rule.scales[number := sample.inputs.index(name)]
        categories, known = scale.categories, found[~np.isnan(found)]
        if given is not None or categories is not None:
            values = _numbers(name, categories if given is None else given)
        else:
            levels = np.linspace(TAIL, 1 - TAIL, points)
            values = np.unique(np.quantile(known if known.size else [scale.mean], levels, method="nearest"))
        potentials = probe.potential(cells, probe.unchanged(cells, values.size), (number, values))
    mean = np.average(potentials, 0, sample.weights(cells))
    columns = {"driver": name, "value": values.astype(float), "potential": mean, "categorical": categories is not None}
    return pd.DataFrame(columns)


def _numbers(name: str, given: Any) -> np.ndarray:
    values = np.array(listed(given))
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"The values of {name!r} must be a list of finite numbers, not {given!r}.")
    return np.unique(values).astype(float)

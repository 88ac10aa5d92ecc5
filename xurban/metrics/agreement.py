"""Cell-by-cell agreement of a simulated change with the observed one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..blocks import Node, compute
from ..io.legend import Classes
from ..kernels.counting import tally
from .maps import Coded, Maps

NAMES = ["initial", "observed", "simulated"]


def compare(
    initial: Any,
    observed: Any,
    simulated: Any,
    *,
    urban: Classes | None = None,
    frozen: Classes | None = None,
    mask: Any = None,
) -> pd.Series:
    """Score a simulated map on the cells that are valid in all three.

    Parameters
    ----------
    initial, observed, simulated
        Arrays, DataArrays or paths, on one grid.
    urban
        The code or codes whose gain is the change to score. By default any change of class is.
    frozen
        Classes whose cells do not count as urban gain. By default those of `initial`, if it is
        a map of a landscape.
    mask
        True on the cells to score, or polygons.

    Returns
    -------
    The figure of merit with its components, and accuracy and kappas over all classes.
    A ratio that is undefined is NaN.

    Examples
    --------
    >>> initial, observed, simulated = np.array([[[0, 0, 0, 1]], [[0, 1, 1, 1]], [[1, 0, 1, 1]]])
    >>> round(float(compare(initial, observed, simulated, urban=1)["fom"]), 3)
    0.333
    """
    maps = Maps.open(dict(zip(NAMES, (initial, observed, simulated), strict=True)), urban, frozen, mask)
    return scores_of(compute(maps.graph, [crosstab(maps)])[0], maps.urban, maps.frozen)


def crosstab(maps: Maps) -> Node:
    """A task that gives the cells of each combination of classes, as a DataFrame."""
    tables = maps.graph.map("crosstab", _rows, *(maps.layers[name] for name in NAMES), maps.mask)
    return maps.graph.add("crosstab-total", (), _table, list(tables.values()))


def scores_of(table: pd.DataFrame, urban: tuple[int, ...], frozen: tuple[int, ...]) -> pd.Series:
    initial, observed, simulated, cells = (table[name].to_numpy() for name in [*NAMES, "cells"])
    if urban:
        could = ~np.isin(initial, urban + frozen)
        did, said = could & np.isin(observed, urban), could & np.isin(simulated, urban)
        right = did & said
    else:
        did, said = observed != initial, simulated != initial
        right = did & (observed == simulated)
    hits, changed, predicted = cells[right].sum(), cells[did].sum(), cells[said].sum()
    agreement = _ratio(cells[observed == simulated].sum(), cells.sum())
    overall_chance, _ = _expected(table.assign(initial=0))
    chance, most = _expected(table)
    return pd.Series(
        {
            "fom": _ratio(hits, cells[did | said].sum()),
            "hits": hits,
            "wrong_hits": cells[did & said & ~right].sum(),
            "misses": cells[did & ~said].sum(),
            "false_alarms": cells[said & ~did].sum(),
            "null_successes": cells[~did & ~said].sum(),
            "producers_accuracy": _ratio(hits, changed),
            "users_accuracy": _ratio(hits, predicted),
            "overall_accuracy": agreement,
            "kappa": _ratio(agreement - overall_chance, 1 - overall_chance),
            "kappa_simulation": _ratio(agreement - chance, 1 - chance),
            "kappa_transition": _ratio(most - chance, 1 - chance),
            "kappa_transloc": _ratio(agreement - chance, most - chance),
        },
        dtype=float,
    )


def _expected(table: pd.DataFrame) -> tuple[float, float]:
    """The agreement by chance, and the highest possible, given what each initial class became."""
    observed, simulated = (
        table.groupby(["initial", name])["cells"].sum().rename_axis(["initial", "final"]) for name in NAMES[1:]
    )
    both = pd.concat([observed, simulated], axis=1).fillna(0).astype(float)
    sizes = both.iloc[:, 0].groupby("initial").transform("sum")
    total = table["cells"].sum()
    return _ratio((both.prod(axis=1) / sizes).sum(), total), _ratio(both.min(axis=1).sum(), total)


def _ratio(part: float, whole: float) -> float:
    return part / whole if abs(whole) > 1e-14 else np.nan


def _rows(initial: Coded, observed: Coded, simulated: Coded, mask: np.ndarray | None) -> np.ndarray:
    """A block's (initial, observed, simulated, cells)."""
    maps = initial, observed, simulated
    states = [coded.state.ravel() if mask is None else coded.state[mask] for coded in maps]
    by_byte = np.array([np.arange(256), *np.zeros((2, 256), np.int64)])
    present = [np.flatnonzero(tally(state, state, state, by_byte, 256)) for state in states]
    shape = [found.size for found in present]
    offsets = np.zeros((3, 256), np.int64)
    for axis, found in enumerate(present):
        offsets[axis, found] = np.arange(found.size) * np.prod(shape[axis + 1 :], dtype=int)
    counts = tally(states[0], states[1], states[2], offsets, int(np.prod(shape))).reshape(shape)
    where = np.nonzero(counts)
    codes = [coded.codes[found[axis]] for coded, found, axis in zip(maps, present, where, strict=True)]
    return np.column_stack([*codes, counts[where]])


def _table(rows: list[np.ndarray]) -> pd.DataFrame:
    table = pd.DataFrame(np.concatenate(rows), columns=[*NAMES, "cells"]).dropna().astype(np.int64)
    return table.groupby(NAMES, as_index=False).sum()

"""Cell-by-cell agreement of a simulated change with the observed one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..blocks import compute
from ..errors import switch
from ..io.legend import Classes
from .change import open_three
from .crosstab import Crosstab, count_cells
from .maps import Maps
from .scores import scores_of


def compare(
    initial: Any,
    observed: Any,
    simulated: Any,
    *,
    urban: Classes | None = None,
    frozen: Classes | None = None,
    mask: Any = None,
    zones: Any = None,
    changeable: bool = False,
    baselines: bool = True,
) -> Any:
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
    zones
        A raster of whole numbers, or `(polygons, column)`.
    changeable
        True scores only the cells that could change: not frozen at the start, nor, for urban gain, urban.
    baselines
        Whether to add the FoM, accuracy and kappa of no change, of the same change placed at random, and
        of that placed by the neighbourhood's share: `fom_no_change`, `fom_random`, `fom_neighbourhood` and so on.

    Returns
    -------
    A Series, or a DataFrame with a row for each zone: the figure of merit with its components, and
    accuracy, disagreement and kappas over all classes. A ratio that is undefined is NaN.

    Examples
    --------
    >>> initial, observed, simulated = np.array([[[0, 0, 0, 1]], [[0, 1, 1, 1]], [[1, 0, 1, 1]]])
    >>> compare(initial, observed, simulated, urban=1)[["fom", "fom_random"]].round(3).tolist()
    [0.333, 0.5]
    """
    changeable, baselines = switch("changeable", changeable), switch("baselines", baselines)
    maps, change = open_three((initial, observed, simulated), urban, frozen, mask)
    maps = maps.with_zones(zones)
    (counts,) = compute(maps.graph, [count_cells(maps, "simulated", change if baselines else None)])
    return maps.tabulated(
        scores_of(counts.changeable(change) if changeable else counts, change, baselines), counts.zones
    )


def confusion(observed: Any, simulated: Any, *, mask: Any = None) -> pd.DataFrame:
    """Cells by observed class (rows) and simulated class (columns), with names if `observed` is a landscape's map.

    Given an earlier and a later map, it is their matrix of transitions.

    Examples
    --------
    >>> confusion(np.array([[1, 1, 2]]), np.array([[1, 2, 2]])).to_numpy().tolist()
    [[1, 1], [0, 1]]
    """
    maps = Maps.open({"observed": observed, "simulated": simulated}, None, None, mask)
    (counts,) = compute(maps.graph, [count_cells(maps, "simulated", None, initial="observed")])
    return confusion_of(counts.table, maps.names)


def confusion_of(table: Crosstab, names: dict[int, str]) -> pd.DataFrame:
    codes = np.unique(np.concatenate([table.observed, table.simulated, np.array(list(names), np.int64)]))
    cells = np.zeros((codes.size, codes.size), np.int64)
    np.add.at(cells, (np.searchsorted(codes, table.observed), np.searchsorted(codes, table.simulated)), table.cells)
    labels = [names.get(code, code) for code in codes.tolist()]
    return pd.DataFrame(cells, pd.Index(labels, name="observed"), pd.Index(labels, name="simulated"))

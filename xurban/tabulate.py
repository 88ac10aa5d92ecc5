"""The tables of past transitions and of future demand, to inspect and edit."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .blocks import Blocks
from .demand.history import History
from .demand.tables import cells_a_unit
from .engine.census import take_census
from .errors import InputError, one_of
from .io import landscape
from .io.grid import Grid
from .io.layers import Frame
from .io.zones import open_zones
from .models.fitted import FittedModel
from .quotas import Terms


def transitions(
    ds: xr.Dataset, start: int | None = None, end: int | None = None, *, zones: Any = None, units: str = "cells"
) -> pd.DataFrame:
    """The land that went from each class (rows) to each (columns), on the cells that are valid at both dates.

    Parameters
    ----------
    start, end
        Years that have a map; by default the first and the last.
    zones
        As for `simulate`. The rows are then by (zone, from).
    units
        "cells", "hectares", "mu", "km2", or "share" of each row.

    Examples
    --------
    >>> table = xurban.tutorial.open_dataset("synthetic").urban.transitions(2000, 2010, units="share")
    >>> float(table.loc["urban", "urban"])
    1.0
    """
    legend = landscape.legend_of(ds)
    start, end = landscape.map_year(ds, "start", start, 0), landscape.map_year(ds, "end", end, -1)
    if start >= end:
        raise InputError(f"transitions needs two maps, with start before end, but start is {start} and end is {end}.")
    factor = 1 if units == "share" else cells_a_unit(units, Grid.of(ds))
    zoning = None if zones is None else open_zones(zones, Frame.of(ds), ds)
    before, after = landscape.map_of(ds, start), landscape.map_of(ds, end)
    census = take_census(Blocks.like(before), legend, before, None, zoning, {0: (before, after)})
    labels = None if zoning is None or census.zones is None else list(map(zoning.label, census.zones.tolist()))
    rows = _index(labels, pd.Index(legend.names, name="from"))
    table = pd.DataFrame(census.pairs[0].reshape(len(rows), -1), rows, pd.Index(legend.names, name="to"))
    if units == "share":
        return table.div(table.sum(axis=1), axis=0)
    return table if units == "cells" else table / factor


def demand(
    ds: xr.Dataset,
    model: FittedModel | None = None,
    *,
    start: int | None = None,
    end: int,
    steps: int | None = None,
    demand: Any = "markov",
    units: str = "cells",
    restricted: Any = None,
    zones: Any = None,
    allowed: Any = None,
    costs: Any = None,
    change: str | None = None,
) -> pd.DataFrame:
    """The totals that `simulate` aims for with the same arguments. Edit them, and pass them back as its demand.

    Totals that the land cannot meet are returned too; `simulate` refuses them.

    Parameters
    ----------
    model
        What `fit` returned. Without one, the fit period runs from the first map to `start`.
    change
        Without a model: "urban" (the default) or "all".
    units
        Of the result too. Its columns state them, unless they are cells.

    Returns
    -------
    A row for each year, or for each (zone, year), and a column for each class that has a demand.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> ds.urban.demand(end=2030, steps=2, change="all").index.tolist()
    [2020, 2025, 2030]
    """
    terms = Terms.read(ds, start, end, steps, demand, units, restricted, zones, allowed, costs)
    legend, schedule, factor = terms.legend, terms.schedule, cells_a_unit(units, terms.grid)
    history = _history(terms, model, change)
    history.require_classes(legend)
    quotas = terms.quotas(history, Blocks.like(terms.initial))
    codes = legend.codes if history.change == "all" else history.target_codes(legend)
    totals = (quotas.ledger.cells + quotas.changes[:: schedule.steps_a_map])[..., legend.positions(codes)]
    rows = _index(quotas.ledger.zones, pd.Index(schedule.years, name="year"))
    table = pd.DataFrame(totals.swapaxes(0, 1).reshape(len(rows), -1), rows, [legend.classes[code] for code in codes])
    return table if units == "cells" else (table / factor).add_suffix(f" ({units})")


def _history(terms: Terms, model: FittedModel | None, change: str | None) -> History:
    if model is not None:
        if not isinstance(model, FittedModel) or change not in (None, model.change):
            raise InputError("model must be what fit returned, and change its own. Leave one of the two out.")
        return model.history
    change = one_of("change", change or "urban", ["urban", "all"])
    first, start = landscape.years_of(terms.ds)[0], terms.schedule.start
    if first == start and terms.demand not in ("markov", "linear"):  # no past is needed
        return History.of(np.eye(len(terms.legend.codes), dtype=int), terms.legend, start - 1, start, change)
    terms.require_past()
    return History.of(transitions(terms.ds, first, start).to_numpy(), terms.legend, first, start, change)


def _index(zones: Any, inner: pd.Index) -> pd.Index:
    return inner if zones is None else pd.MultiIndex.from_product([zones, inner], names=["zone", inner.name])

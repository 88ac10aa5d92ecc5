"""The tables of past transitions, of future demand and of the room for it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .demand.areas import require_open_land
from .demand.history import History
from .demand.schedule import LONGEST_SPAN
from .demand.tables import cells_a_unit
from .errors import InputError, one_of, whole
from .io import landscape
from .models.fitted import FittedModel
from .models.protocol import traits_of
from .parcels.frame import frame_of, zoning_of
from .quotas import Bounds, Quotas
from .scenario import Scenario
from .stock import Stock, counter
from .terms import TRENDS, Stage, Terms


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
        "cells", "hectares", "mu", "km2", or "share" of each row. Parcels have "m2" in place of cells.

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
    frame, units = frame_of(ds), _own(ds, units)
    factor, zoning = 1 if units == "share" else cells_a_unit(units, frame.grid), zoning_of(ds, frame, zones)
    before, after = landscape.map_of(ds, start), landscape.map_of(ds, end)
    census = counter(frame)(legend, before, None, zoning, {0: (before, after)})
    labels = None if zoning is None or census.zones is None else list(map(zoning.label, census.zones.tolist()))
    rows = _index(labels, pd.Index(legend.names, name="from"))
    table = pd.DataFrame(census.pairs[0].reshape(len(rows), -1), rows, pd.Index(legend.names, name="to"))
    if units == "share":
        return table.div(table.sum(axis=1), axis=0)
    return table if factor == 1 else table / factor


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
        Without a model: "urban", or "all", which is the default for parcels.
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
    stage = Stage.read(ds, start, end, steps, restricted, zones)
    terms = Terms.read(stage, Scenario(demand=demand, units=units, allowed=allowed, costs=costs))
    units = _own(ds, units)
    legend, schedule, factor = stage.legend, stage.schedule, cells_a_unit(units, stage.grid)
    history = _history(stage, terms, model, change)
    history.require_classes(legend)
    stock = Stock.take(stage, [(terms, history)])
    solution = Quotas.of(stock, terms, history).solution
    codes = legend.codes if history.change == "all" else history.target_codes(legend)
    totals = stock.ledger.cells + (solution.changes + solution.short)[:: schedule.steps_a_map]
    rows = _index(stock.ledger.zones, pd.Index(schedule.years, name="year"))
    values = totals[..., legend.positions(codes)].swapaxes(0, 1).reshape(len(rows), -1)
    table = pd.DataFrame(values, rows, [legend.classes[code] for code in codes])
    return table if units == "cells" else (table / factor).add_suffix(f" ({units})")


def capacity(
    ds: xr.Dataset,
    rules: Any = (),
    *,
    start: int | None = None,
    year: int | None = None,
    restricted: Any = None,
    zones: Any = None,
    allowed: Any = None,
    costs: Any = None,
    units: str = "cells",
) -> pd.DataFrame:
    """The room for new urban land on the map of `start`, under planning rules.

    Parameters
    ----------
    rules
        From `xurban.rules`, or a `Scenario` for its rules, allowed transitions and costs.
    year
        Only the rules that hold for the step from this year count. By default all do.
    start, restricted, zones, allowed, costs, units
        As for `simulate`.

    Returns
    -------
    A row for each zone. `convertible` is all land that is neither urban nor frozen; `open` is what `restricted`,
    `allowed` and the rules' areas leave of it; `above_floors` is what of that may go without new land for its
    class; `ceiling` is the most that urban land may gain; and `room` is the least of them.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic")
    >>> ds.urban.capacity(xurban.rules.Ceiling("urban", gain=500))["room"].tolist()
    [500]
    """
    start = landscape.map_year(ds, "start", start, -1)
    end = start + LONGEST_SPAN if year is None else whole("year", year, start) + 1
    stage, given = Stage.read(ds, start, end, 1, restricted, zones), Scenario(rules=rules, allowed=allowed, costs=costs)
    if isinstance(rules, Scenario):
        own = {key: value for key in ("allowed", "costs") if (value := getattr(rules, key)) is not None}
        given = replace(given, rules=rules.rules, **own)
    legend, terms, factor = stage.legend, Terms.read(stage, given), cells_a_unit(_own(ds, units), stage.grid)
    require_open_land(legend, "capacity")
    stock = Stock.take(stage, [(terms, None)])
    bounds, urban = Bounds.of(stock, terms), legend.positions(legend.urban)
    open_cells = np.max([bounds.open_to(target, bounds.phases[0]) for target in urban], axis=0)
    table = pd.DataFrame(
        {
            "convertible": stock.ledger.cells[:, legend.positions(legend.convertible)].sum(1),
            "open": open_cells.sum(1),
            "above_floors": np.minimum(open_cells, -bounds.limits.low).sum(1).astype(np.int64),
            "ceiling": bounds.limits.high[:, urban].min(1),
        },
        pd.Index(stock.ledger.zones or ["all"], name="zone"),
    )
    table["room"] = table.min(axis=1).astype(np.int64)
    return table if units == "cells" else table / factor


def _own(ds: xr.Dataset, units: str) -> str:
    return "m2" if units == "cells" and landscape.has_parcels(ds) else units


def _history(stage: Stage, terms: Terms, model: FittedModel | None, change: str | None) -> History:
    if model is not None:
        if not isinstance(model, FittedModel):
            raise InputError(f"model must be what fit returned, not {model!r}. Demand needs none: leave it out.")
        if change not in (None, model.change):
            raise InputError(f"The model is fitted for change={model.change!r}. Leave change= out.")
        if traits_of(model.model).threshold is not None:
            raise InputError("This model converts by its threshold, so it has no demand.")
        return model.history
    change = one_of("change", change or ("all" if landscape.has_parcels(stage.ds) else "urban"), ["urban", "all"])
    first, start = landscape.years_of(stage.ds)[0], stage.schedule.start
    if first == start and terms.demand not in TRENDS:  # no past is needed
        return History.of(np.eye(len(stage.legend.codes), dtype=int), stage.legend, start - 1, start, change)
    stage.require_past()
    return History.of(transitions(stage.ds, first, start).to_numpy(), stage.legend, first, start, change)


def _index(zones: Any, inner: pd.Index) -> pd.Index:
    return inner if zones is None else pd.MultiIndex.from_product([zones, inner], names=["zone", inner.name])

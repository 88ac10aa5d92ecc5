from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..parcels.frame import Parcels
from ..stock import Stock, _spans
from .census import count_land
from .field import classes_in


def take_stock(stage: Any, asked: Any, initial: Any) -> Stock:
    ds, closed, parcels, size = stage.ds, stage.closed, Parcels.of(stage.ds), len(stage.legend.codes)
    spans = {span for terms, history in asked for span in _spans(stage, terms, history)}
    if any(terms.demand == "observed" for terms, _ in asked):
        unknown = classes_in(ds, stage.later_years()[-1]) == size
        closed = unknown if closed is None else closed | unknown
    rules = {id(rule.where): rule for terms, _ in asked for rule in terms.areas}
    flags = [parcels.flags(repr(rule), rule.where) * np.int32(1 << i) for i, rule in enumerate(rules.values())]
    areas = sum(flags[1:], flags[0]) if flags else None
    maps = {span: (classes_in(ds, span[0]), classes_in(ds, span[1])) for span in sorted(spans)}
    census = count_land(parcels.square_metres, size, initial, closed, stage.zoning, maps, areas)
    stock = Stock(stage, census, closed, areas, {key: i for i, key in enumerate(rules)})
    vars(stock)["ledger"] = replace(stock.ledger, unit="m2")
    return stock

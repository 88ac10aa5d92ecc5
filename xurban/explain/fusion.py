"""SEAF-CA's weights of land suitability and neighbourhood effect: their maps, and a summary by zone."""

from __future__ import annotations

from operator import getitem
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..blocks import Block, Graph, Node, compute
from ..errors import InputError
from ..io import landscape
from ..io.layers import Frame, located
from ..io.legend import CONVERTIBLE, NODATA, URBAN
from ..io.zones import OUTSIDE, open_zones, require_few
from ..models.fitted import FittedModel
from ..models.protocol import Area
from ..models.rule import ModelRule
from ..models.scaling import Features
from ..models.seaf import SEAF

WEIGHTS = {"w_ls": "weight of land suitability", "w_ne": "weight of the neighbourhood effect"}
# Weights are summed as whole multiples of 1 / UNIT, which is exact in any order.
UNIT = 2**24


def weight_maps(ds: xr.Dataset, model: FittedModel, rule: ModelRule, year: int) -> xr.Dataset:
    frame, graph, _, weights = _graph(ds, model, rule, year)
    maps = {}
    for number, (name, meaning) in enumerate(WEIGHTS.items()):
        layer = graph.array(name, graph.parts(getitem, weights, number), np.float32)
        maps[name] = located(name, layer, frame.grid, {"long_name": meaning, "year": year})
    return xr.Dataset(maps)


def weights_by_zone(ds: xr.Dataset, model: FittedModel, rule: ModelRule, year: int, zones: Any) -> pd.DataFrame:
    frame, graph, state, weights = _graph(ds, model, rule, year)
    zoning = None if zones is None else open_zones(zones, frame, ds)
    codes = None if zoning is None else graph.read("zones", zoning.layer)
    parts = graph.map("sums", _sums, weights, state, codes, rule.learned.roles)
    sums = pd.concat(compute(graph, parts.values())).groupby(level=0).sum()
    require_few(len(sums))
    if sums.empty:
        raise InputError("zones covers none of the landscape's land. Check its extent and nodata.")
    table = pd.DataFrame(
        {
            "cells": sums["cells"],
            **{name: sums[name] / UNIT / sums["cells"] for name in WEIGHTS},
            "higher_w_ls": sums["higher"],
            "higher_w_ne": sums["cells"] - sums["higher"],
            "urban_share": sums["urban"] / sums["land"],
        }
    )
    return table.set_axis(pd.Index([zoning.label(code) if zoning else "all" for code in sums.index], name="zone"))


def _graph(
    ds: xr.Dataset, model: FittedModel, rule: ModelRule, year: int
) -> tuple[Frame, Graph, dict[Block, Node], dict[Block, Node]]:
    if not isinstance(model.model, SEAF):
        raise InputError(f"{model.name} has no fusion weights that vary by place. Fit 'seaf'.")
    frame, legend, layer = Frame.of(ds), landscape.legend_of(ds), landscape.map_of(ds, year)
    graph = Graph(frame.blocks, "fusion", rule.learned.digest, rule.learned.device, rule.y, rule.x, legend, layer)
    state = graph.map("encode", legend.encode, graph.read("landuse", layer))
    return frame, graph, state, graph.map("weights", _weights, graph.each, graph.share("rule", rule), state)


def _weights(block: Block, rule: ModelRule, state: np.ndarray) -> np.ndarray:
    assert isinstance(rule.model, SEAF)
    rows, columns = block.window.slices
    area = Area(Features([], [], state.shape), state, rule.y[rows], rule.x[columns])
    return np.where(rule.learned.roles[state] == CONVERTIBLE, rule.model.fusion_weights(rule.learned, area), np.nan)


def _sums(weights: np.ndarray, state: np.ndarray, zones: np.ndarray | None, by_byte: np.ndarray) -> pd.DataFrame:
    roles, zones = by_byte[state], np.zeros(state.shape, np.int32) if zones is None else zones
    land = (roles != NODATA) & (zones != OUTSIDE)
    roles, own = roles[land], np.nan_to_num(weights[:, land])
    columns = {"land": True, "urban": roles == URBAN, "cells": roles == CONVERTIBLE, "higher": own[0] > own[1]}
    units = dict(zip(WEIGHTS, np.rint(own * UNIT).astype(np.int64), strict=True))
    return pd.DataFrame(columns | units).groupby(zones[land]).sum()

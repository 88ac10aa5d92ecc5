"""The maps that a metric is given, block by block."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..blocks import Block, Blocks, Graph, Node, nested
from ..errors import InputError
from ..io import align
from ..io.layers import Frame
from ..io.legend import Classes, Legend, Recoding, require_classes
from ..io.sources import open_source


class Coded(NamedTuple):
    """A block of a map as bytes, with each byte's class code; NaN stands for nodata."""

    state: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True)
class Maps:
    """Maps on one grid, in one graph, with the codes of their urban and frozen classes."""

    graph: Graph
    layers: dict[str, dict[Block, Node]]
    mask: dict[Block, Node] | None
    urban: tuple[int, ...]
    frozen: tuple[int, ...]

    @classmethod
    def open(
        cls, rasters: dict[str, Any], urban: Classes | None, frozen: Classes | None, mask: Any, halo: int = 0
    ) -> Maps:
        first = next(iter(rasters.values()))
        sources = [open_source(name, raster) for name, raster in rasters.items()]
        grid = sources[0].grid
        chunked = sources[0].identity if hasattr(sources[0].identity, "chunks") else grid
        graph = Graph(Blocks.like(chunked, halo))
        layers = {}
        for source in sources:
            located = align.locate(source, grid)
            if located.grid.window_in(grid) != grid.window:
                raise InputError(
                    f"{source.name} is not on the grid of {sources[0].name}. Align them with open_landscape."
                )
            coding = partial(_coded, source.name, source.nodata)
            layers[source.name] = graph.keep(
                source.name, {block: nested(coding, located.read(graph, block.window)) for block in graph.blocks}
            )
        inside = None if mask is None else graph.read("mask", Frame(grid, graph.blocks).flags("mask", mask))
        legend = None
        if isinstance(first, xr.DataArray) and "class_names" in first.attrs:
            legend = Legend.from_attrs(first.attrs, first.dtype)
        if frozen is None:
            frozen = legend.frozen if legend else ()
        return cls(graph, layers, inside, _codes("urban", urban, legend), _codes("frozen", frozen, legend))


def _codes(argument: str, given: Classes | None, legend: Legend | None) -> tuple[int, ...]:
    if given is None:
        return ()
    if legend is not None:
        return legend.find(argument, given)
    codes = np.atleast_1d(list(given) if isinstance(given, Iterable) and not isinstance(given, str) else given)
    if codes.size and codes.dtype.kind not in "iuf":
        raise InputError(f"{argument}={given!r}: these maps have no class names, so give the code.")
    return tuple(codes.tolist())


def _coded(name: str, nodata: float | None, values: np.ndarray) -> Coded:
    if values.dtype.itemsize == 1:
        state = values.view(np.uint8)
        codes = np.arange(256, dtype=np.uint8).view(np.int8 if values.dtype == np.int8 else np.uint8).astype(float)
    else:
        found = pd.unique(values.ravel())
        found = found[~np.isnan(found)]
        require_classes(name, found[found != nodata])
        ranks = {code: rank for rank, code in enumerate(found.tolist())}
        state = Recoding(name, ranks or {0: 255}, 255, np.dtype(np.uint8))(values)
        codes = np.append(found.astype(float), np.full(256 - found.size, np.nan))
    return Coded(np.ascontiguousarray(state), np.where(codes == nodata, np.nan, codes))

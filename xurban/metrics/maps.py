"""The maps that a metric is given, block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import ior
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..blocks import Block, Blocks, Graph, Node, Window, nested
from ..blocks.stash import stash, unstash
from ..errors import InputError, listed
from ..io import align
from ..io.grid import Grid
from ..io.layers import Frame, located
from ..io.legend import Classes, Legend, Recoding, require_classes
from ..io.sources import Source, open_source, snapshot
from ..io.zones import open_zones

NODATA = 255
LARGEST_WHOLE = 2**53
MOST_PLAIN_BLOCKS = 16
Parts = dict[Block, Node]


class Coded(NamedTuple):
    """A block of a map as bytes, with each byte's class code, and the byte that stands for nodata."""

    state: np.ndarray
    codes: np.ndarray
    empty: int

    @property
    def valid(self) -> np.ndarray:
        return self.state != self.empty

    def among(self, codes: Iterable[float]) -> np.ndarray:
        wanted = {byte for code in codes for byte in np.flatnonzero(self.codes == code).tolist()} - {self.empty}
        return reduce(ior, (self.state == byte for byte in wanted)) if wanted else np.zeros(self.state.shape, bool)

    def differs(self, other: Coded) -> np.ndarray:
        if np.array_equal(self.codes, other.codes):
            return self.state != other.state
        return self.codes[self.state] != other.codes[other.state]


@dataclass(frozen=True)
class Maps:
    """Maps on one grid, in one graph, with the codes of their urban and frozen classes."""

    graph: Graph
    grid: Grid
    sources: dict[str, Source]
    values: dict[str, Parts]
    mask: Parts | None
    urban: tuple[int, ...]
    frozen: tuple[int, ...]
    names: dict[int, str]  # of the classes, if the first map is a landscape's
    zones: Parts | None = None
    zone_label: Callable[[int], Any] = int

    @classmethod
    def open(
        cls,
        rasters: dict[str, Any],
        urban: Classes | None,
        frozen: Classes | None,
        mask: Any,
        halo: int = 0,
        lazy: bool = False,
    ) -> Maps:
        """With `lazy`, the graph's tasks must depend on these arguments alone."""
        if lazy:
            rasters = {name: snapshot(raster) for name, raster in rasters.items()}
        first = next(iter(rasters.values()))
        opened = [open_source(name, raster) for name, raster in rasters.items()]
        grid = opened[0].grid
        sources = {source.name: on_grid(source, opened[0]) for source in opened}
        blocks = Blocks.like(opened[0].identity if hasattr(opened[0].identity, "chunks") else grid, halo)
        inside = None if mask is None else Frame(grid, blocks).flags("mask", mask)
        legend = None
        if isinstance(first, xr.DataArray) and "class_names" in first.attrs:
            legend = Legend.from_attrs(first.attrs, first.dtype)
        if frozen is None:
            frozen = legend.frozen if legend else ()
        roles = _codes("urban", urban, legend), _codes("frozen", frozen, legend)
        identity = [(source.name, source.identity, source.nodata) for source in sources.values()], inside, roles, halo
        graph = Graph(blocks, *(identity if lazy else ()))
        values = {
            name: _held(graph, f"map-{name}", {block: source.read(graph, block.window) for block in blocks})
            for name, source in sources.items()
        }
        masks = None if inside is None else graph.read("mask", inside)
        return cls(graph, grid, sources, values, masks, *roles, legend.classes if legend else {})

    @property
    def frame(self) -> Frame:
        return Frame(self.grid, self.graph.blocks)

    def coded(self, name: str) -> Parts:
        return self.graph.parts(partial(_coded, name, self.sources[name].nodata), self.values[name])

    def padded(self, name: str, halo: int) -> Parts:
        """Coded blocks with a halo, which is nodata beyond the grid."""
        coding = partial(_coded, name, self.sources[name].nodata)
        return {
            block: nested(_emptied, nested(coding, part), self.grid.window.within(block.window.grown(halo)))
            for block, part in self.graph.pad(name, self.values[name], halo, 0).items()
        }

    def with_urban(self) -> Maps:
        if not self.urban:
            raise InputError("urban must give the code of the urban class.")
        return self

    def with_zones(self, zones: Any, ds: xr.Dataset | None = None) -> Maps:
        if zones is None:
            return self
        zoning = open_zones(zones, self.frame, ds)
        parts = _held(self.graph, "zones", self.graph.read("zones", zoning.layer))
        return replace(self, zones=parts, zone_label=zoning.label)

    def where_all_valid(self) -> Maps:
        """Masked to the cells that every map has."""
        masks = self.graph.parts(known, self.mask or dict.fromkeys(self.graph.blocks), *map(self.coded, self.values))
        return replace(self, mask=_held(self.graph, "valid", masks))

    def tabulated(self, columns: dict[str, Any], zones: np.ndarray) -> Any:
        """Values by zone as a DataFrame, or as a Series if there are no zones."""
        values = np.array(list(columns.values()), float)
        if self.zones is None:
            return pd.Series(values[:, 0], list(columns))
        return pd.DataFrame(values.T, pd.Index(list(map(self.zone_label, zones.tolist())), name="zone"), list(columns))

    def flag_map(self, name: str, parts: Parts, meanings: list[str]) -> xr.DataArray:
        """Blocks of positions in `meanings` as a lazy layer with CF flags."""
        attrs = {"flag_values": list(range(len(meanings))), "flag_meanings": " ".join(meanings), "nodata": NODATA}
        return located(name, self.graph.array(name, parts, np.uint8), self.grid, attrs)


def known(mask: np.ndarray | None, *maps: Coded) -> np.ndarray:
    """True on the cells within the mask that all the maps have."""
    found = maps[0].valid
    for other in maps[1:]:
        found &= other.valid
    return found if mask is None else found & mask


def on_grid(source: Source, first: Source) -> Source:
    located = align.locate(source, first.grid)
    if located.grid.window_in(first.grid) != first.grid.window:
        raise InputError(f"{source.name} is not on the grid of {first.name}. Align them with open_landscape.")
    return located


def _held(graph: Graph, name: str, parts: Parts) -> Parts:
    """Blocks that several tasks use. Those of a large grid wait and travel compressed."""
    if len(parts) <= MOST_PLAIN_BLOCKS:
        return graph.keep(name, parts)
    return graph.parts(unstash, graph.map(name, stash, parts))


def _codes(argument: str, given: Classes | None, legend: Legend | None) -> tuple[int, ...]:
    if given is None:
        return ()
    if legend is not None:
        return legend.find(argument, given)
    codes = np.array(listed(given))
    if codes.size and codes.dtype.kind not in "iuf":
        raise InputError(f"{argument}={given!r}: these maps have no class names, so give the code.")
    return tuple(codes.tolist())


def _coded(name: str, nodata: float | None, values: np.ndarray) -> Coded:
    codes = np.arange(256)
    if values.dtype.itemsize == 1:
        state = np.ascontiguousarray(values).view(np.uint8)  # NumPy compares strided bytes several times slower
        codes = codes.astype(np.int8).astype(np.int64) if values.dtype == np.int8 else codes
        declared = np.flatnonzero(codes == nodata).tolist()
        empty = declared[0] if declared else next((byte for byte in range(255, -1, -1) if byte not in state), None)
        if empty is None:
            require_classes(name, codes)
        return Coded(state, codes, empty or 0)
    with np.errstate(invalid="ignore"):
        state = values.astype(np.uint8)
    missing = values != values if nodata is None else (values == nodata) | (values != values)
    if (((state == values) & (state != NODATA)) | missing).all():  # codes nearly always fit a byte
        return Coded(state | -missing.view(np.uint8), codes, NODATA)
    found = pd.unique(values[~missing])
    require_classes(name, found)
    if (huge := found[np.abs(found) > LARGEST_WHOLE]).size:
        raise InputError(f"{name} has the value {huge[0]:g}, which is no class code. Declare it as the map's nodata.")
    codes[: found.size] = found
    ranks = {code: rank for rank, code in enumerate(found.tolist())} | ({} if nodata is None else {nodata: NODATA})
    return Coded(Recoding(name, ranks, NODATA, np.dtype(np.uint8))(values), codes, NODATA)


def _emptied(padded: Coded, grid: Window) -> Coded:
    """`grid` is counted from the corner of the padded block, which is this task's own copy."""
    state, top, left = padded.state, max(grid.top, 0), max(grid.left, 0)
    state[:top] = state[grid.top + grid.height :] = state[:, :left] = state[:, grid.left + grid.width :] = padded.empty
    return padded

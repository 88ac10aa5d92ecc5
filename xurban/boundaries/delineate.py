"""From a run to its boundaries, in one graph."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from ..blocks import Block, Graph, Node, compute
from ..blocks.patches import Patches, find_patches, numbered
from ..blocks.stash import stash, unstash
from ..demand.tables import cells_a_unit
from ..drivers.adding import among
from ..errors import InputError, number
from ..files import drafted, new_file
from ..io import landscape, vectors
from ..io.grid import Grid
from ..io.layers import Frame
from ..io.legend import Legend
from ..io.zones import MOST_ZONES, OUTSIDE, Zoning, open_zones
from . import morphology
from .outlines import Outlines, joined, traced

if TYPE_CHECKING:
    import geopandas as gpd

WIDEST_RADIUS = 250  # cells


@dataclass(frozen=True, eq=False)
class Boundaries:
    """`polygons` has a row for each boundary, and `conflicts` one for each protected area within each."""

    polygons: gpd.GeoDataFrame
    conflicts: gpd.GeoDataFrame

    def to_file(self, path: str | os.PathLike, *, overwrite: bool = False) -> Path:
        """Write a GeoPackage with the layers "boundaries" and "conflicts"."""
        # GDAL would keep an older file's other layers.
        with drafted(target := new_file(path, overwrite, ".gpkg")) as draft:
            for layer, table in [("boundaries", self.polygons), ("conflicts", self.conflicts)]:
                table.to_file(draft, layer=layer, engine="pyogrio", geometry_type="MultiPolygon")
        return target


def boundaries(
    ds: xr.Dataset,
    year: int | None = None,
    *,
    threshold: float = 0.5,
    closing: float = 200,
    opening: float = 100,
    min_area: float = 10,
    protected: Any = None,
) -> Boundaries:
    """Polygons around the urban land of `year`, by default the last, for each scenario.

    Parameters
    ----------
    threshold
        With runs: the share of them, at least, in which a cell must be urban.
    closing, opening
        Radii in metres. Closing fills gaps up to about twice its radius wide; opening then removes
        such narrow parts. Zero leaves either out.
    min_area
        In hectares: smaller eight-connected patches are dropped.
    protected
        Land to list conflicts with: polygons, `(polygons, column of names)`, a boolean raster,
        `(raster, value)`, or a dict of these by name.

    Examples
    --------
    >>> found = xurban.tutorial.open_dataset("synthetic", size=100).urban.boundaries(min_area=20)
    >>> bool(found.polygons["hectares"].min() >= 20)
    True
    """
    legend, year = landscape.legend_of(ds), landscape.map_year(ds, "year", year, -1)
    scenarios = [_along(own, "run") for own in _along(ds, "scenario")]
    grid = Grid.of(ds)
    metres, a_hectare = grid.cell_metres(), cells_a_unit("hectares", grid)
    discs = [
        morphology.disc(number(name, radius, 0, WIDEST_RADIUS * min(metres)), metres)
        for name, radius in [("closing", closing), ("opening", opening)]
    ]
    if not number("threshold", threshold, 0, 1):
        raise InputError("threshold must be above 0, or all land would count as urban. Pass a share such as 0.5.")
    votes = max(_rounded_up(threshold * len(scenarios[0])), 1)
    min_cells = max(_rounded_up(number("min_area", min_area, 0) * a_hectare), 1)
    halo = morphology.halo_of(*discs)
    frame = Frame.of(scenarios[0][0], halo)
    reserves, graph = _reserves(protected, frame), Graph(frame.blocks)
    codes = [graph.read(f"protected{i}", own.layer) for i, own in enumerate(reserves.values())]

    tasks: list[Node] = []
    for i, runs in enumerate(scenarios):
        counted: Any = 0
        for j, run in enumerate(runs):
            maps = graph.read(f"map{i}-{j}", landscape.map_of(run, year))
            counted = graph.map("votes", _votes, maps, counted, legend, index=(i, j))
        states = graph.parts(unstash, graph.map("state", _state, counted, votes, index=(i,)))
        masks = graph.parts(morphology.smoothed, graph.pad(f"state{i}", states, halo, morphology.EMPTY), *discs)
        held = graph.parts(unstash, graph.map("hold", stash, masks, index=(i,)))
        patches = find_patches(graph, f"inside{i}", held)
        pieces = graph.map("trace", _trace, held, graph.each, patches, min_cells, *codes, index=(i,))
        tasks.append(graph.add("join", (i,), _join, list(pieces.values())))

    names = ds["scenario"].to_numpy().tolist() if "scenario" in ds["landuse"].dims else [None]
    found = [_rows(own, name, year, reserves) for own, name in zip(compute(graph, tasks), names, strict=True)]
    return Boundaries(*(_placed(pd.concat(own), grid, a_hectare) for own in zip(*found, strict=True)))


def _along(ds: xr.Dataset, dim: str) -> list[xr.Dataset]:
    if ds["landuse"].sizes.get(dim) == 0:
        raise InputError(f"The landscape has no {dim} left. Select at least one.")
    return [ds.isel({dim: i}) for i in range(ds.sizes[dim])] if dim in ds["landuse"].dims else [ds]


def _rounded_up(value: float) -> int:
    return math.ceil(value - 1e-9)  # 0.28 * 25 is a little over 7


def _reserves(given: Any, frame: Frame) -> dict[str, Zoning]:
    """Each protected layer, with a code from 0 for each of its named areas."""

    def opened(source: Any) -> Zoning:
        if (
            isinstance(source, tuple)
            and len(source) == 2
            and vectors.is_vector(source[0])
            and isinstance(source[1], str)
        ):
            try:
                return open_zones(source, frame)
            except InputError as error:
                raise InputError(str(error).replace("zones", "protected", 1)) from None
        return Zoning(da.where(frame.flags("protected", source), np.int32(0), np.int32(OUTSIDE)), {0: ""})

    if isinstance(given, xr.Dataset) or not isinstance(given, Mapping):
        given = {} if given is None else {"protected": given}
    return {str(name): opened(source) for name, source in given.items()}


def _votes(landuse: np.ndarray, before: np.ndarray | int, legend: Legend) -> np.ndarray:
    """The runs so far in which each cell is urban; -1 where any has nodata."""
    votes = np.add(among(landuse, legend.urban), before, dtype=np.int16)
    votes[(landuse == legend.nodata) | (before < 0)] = -1
    return votes


def _state(votes: np.ndarray, needed: int) -> Any:
    return stash(np.add(votes >= 0, votes >= needed, dtype=np.uint8))


def _trace(mask: np.ndarray, block: Block, patches: Patches, min_cells: int, *protected: np.ndarray) -> list[Outlines]:
    """The block's pieces of boundaries, numbered from 1, and then those of their conflicts with each layer."""
    large = patches.sizes >= min_cells
    numbers = (np.cumsum(large) * large)[numbered(mask, block, patches)[mask]]
    inside = mask.copy()
    inside[mask] = numbers > 0
    numbers = numbers[numbers > 0]
    found = [traced(inside, numbers, block)]
    for codes in protected:
        own = codes[inside]
        found.append(traced(inside & (codes != OUTSIDE), (numbers * MOST_ZONES + own)[own != OUTSIDE], block))
    return found


def _join(pieces: list[list[Outlines]]) -> list[Outlines]:
    return [joined(list(own)) for own in zip(*pieces, strict=True)]


def _rows(
    found: list[Outlines], scenario: Any, year: int, reserves: Mapping[str, Zoning]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One scenario's boundaries and conflicts."""
    shared = ({} if scenario is None else {"scenario": scenario}) | {"year": year}
    listed = [
        (label // MOST_ZONES, layer, str(zoning.label(label % MOST_ZONES)), shape)
        for (layer, zoning), own in zip(reserves.items(), found[1:], strict=True)
        for label, shape in zip(own.labels.tolist(), own.shapes, strict=True)
    ]
    conflicts = pd.DataFrame(listed, columns=["boundary", "layer", "name", "geometry"])
    conflicts = conflicts.astype({"boundary": np.int64, "layer": str, "name": str, "geometry": object})
    polygons = pd.DataFrame({"boundary": found[0].labels, "geometry": found[0].shapes})
    return polygons.assign(**shared)[[*shared, *polygons]], conflicts.assign(**shared)[[*shared, *conflicts]]


def _placed(rows: pd.DataFrame, grid: Grid, a_hectare: float) -> gpd.GeoDataFrame:
    import geopandas as gpd

    in_cells = rows.pop("geometry").to_numpy()
    placed = shapely.transform(in_cells, lambda xy: np.column_stack(grid.transform @ tuple(xy.T)))
    table = rows.assign(hectares=shapely.area(in_cells) / a_hectare).reset_index(drop=True)
    return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries(placed, crs=grid.crs))

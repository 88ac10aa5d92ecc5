"""One input as a lazy layer of the landscape: a map of classes, a driver or a mask."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from rasterio.enums import Resampling

from ..blocks import Blocks, Graph, Layer, Node, Window, nested
from ..errors import InputError
from . import align, vectors
from .dates import by_year
from .grid import GRID_MAPPING, Grid
from .landscape import map_of, years_of
from .legend import MOST_CLASSES, Legend, require_classes
from .reclassify import recoding_for
from .sources import Source, open_source, snapshot

# Programs write the extremes of float32 for empty cells, and often round the tag or omit it.
FLOAT_NODATA = 1e38
# A map with more values than this is taken for elevation or the like, unless they are named.
MOST_UNNAMED_CLASSES = 100


def open_tiles(name: str, rasters: Any) -> list[Source]:
    """A raster, or a list of them to mosaic."""
    listed = rasters if isinstance(rasters, list | tuple) else [rasters]
    if not listed:
        raise InputError(f"{name} is an empty list.")
    if any(map(vectors.is_vector, listed)):
        raise InputError(
            f"{name} must be a raster here. Give features as one file or GeoDataFrame to add_distance or the like."
        )
    return [open_source(name, raster) for raster in listed]


def dated_tiles(name: str, given: Any) -> dict[int, list[Source]] | None:
    parts = by_year(name, given)
    return None if parts is None else {year: open_tiles(f"{name} {year}", part) for year, part in parts.items()}


@dataclass(frozen=True)
class Frame:
    """The grid and blocks that layers are put on."""

    grid: Grid
    blocks: Blocks
    origins: tuple[Grid, ...] = ()  # before reprojection: where layers without a CRS lie

    @classmethod
    def of(cls, ds: xr.Dataset, halo: int = 0) -> Frame:
        return cls(Grid.of(ds), Blocks.like(map_of(ds, years_of(ds)[0]), halo))

    def classes(
        self,
        tiles: Sequence[Source],
        legend: Legend,
        nodata: float | None,
        reclassify: Mapping[int, int | None],
        inside: da.Array | None,
    ) -> tuple[da.Array, str]:
        """A land-use map, and how it was resampled."""
        tiles = self.located(tiles)
        recodings = [recoding_for(tile, legend, nodata, reclassify) for tile in tiles]
        source = align.crop(tiles[0], self.grid) if len(tiles) == 1 else None
        finish, resampling = recodings[0], "none"
        if source is None:
            # Codes outside the study area need no name, so with a mask the check waits for it.
            lenient = inside is not None and not reclassify
            dtype = np.dtype(np.int32) if lenient else legend.dtype
            recoded = [
                tile.then(replace(recoding, dtype=dtype, lenient=lenient), dtype, legend.nodata)
                for tile, recoding in zip(tiles, recodings, strict=True)
            ]
            source, resampling = align.place(recoded, self.grid, legend.nodata, align.FOR_CLASSES)
            finish = recoding_for(source, legend, None, {})

        def read(graph: Graph, window: Window) -> Node:
            masked = None if inside is None else graph.window(inside, window)
            return nested(finish, source.read(graph, window), masked)

        identity = (source.identity, finish, inside)
        return replace(source, read=read, dtype=legend.dtype, identity=identity).lazy(self.blocks), resampling

    def driver(self, tiles: Sequence[Source], categorical: bool) -> tuple[da.Array, str]:
        """A driver with NaN in its empty cells, and how it was resampled."""
        tiles = self.located(tiles)
        only = align.crop(tiles[0], self.grid) if len(tiles) == 1 else None
        if only and only.dtype.kind in "iu" and (only.nodata, only.scale, only.offset) == (None, 1, 0):
            return only.lazy(self.blocks), "none"
        # float32 holds codes of up to seven digits only.
        dtype = np.result_type(np.float32, *(tile.dtype for tile in tiles if categorical))
        floats = [
            tile.then(partial(_as_floats, dtype, tile.nodata, tile.scale, tile.offset), dtype, np.nan) for tile in tiles
        ]
        source, resampling = align.place(
            floats, self.grid, np.nan, align.FOR_CLASSES if categorical else align.FOR_MAGNITUDES
        )
        return source.lazy(self.blocks), resampling

    def study_area(self, mask: Any) -> da.Array:
        """True inside. A raster's zeros are outside, unless it has nodata and several other values."""
        if vectors.is_vector(mask):
            return vectors.inside_polygons("mask", mask, self.grid).lazy(self.blocks)
        tiles = open_tiles("mask", mask)
        values, _ = self.driver(tiles, categorical=True)
        inside = ~da.isnan(values)
        if tiles[0].nodata in (None, 0) or distinct([values])[0].size <= 2:
            inside &= values != 0
        return inside

    def flags(self, name: str, source: Any, any_part: bool = False) -> da.Array:
        """True inside polygons, where a boolean raster is, or on the value of (raster, value).

        Of a finer raster, most of a cell must be True, or with `any_part` any of it.
        """
        if vectors.is_vector(source):
            return vectors.inside_polygons(name, source, self.grid).lazy(self.blocks)
        paired = isinstance(source, tuple) and len(source) == 2
        raster, value = source if paired else (source, 1)
        tiles = open_tiles(name, snapshot(raster))
        if not paired and any(tile.dtype != bool for tile in tiles):
            raise InputError(
                f"{name} is a raster of numbers, and programs differ in which number means yes. Say which, "
                f"as in {name}=(raster, 0) for a FLUS or PLUS restriction, or pass True and False."
            )
        # The value counts even if the file calls it nodata, as files of zeros and ones often do.
        matches = [tile.then(partial(_matches, np.atleast_1d(value)), np.uint8, 2) for tile in self.located(tiles)]
        placed, _ = align.place(
            matches, self.grid, 2, (Resampling.nearest, Resampling.max if any_part else Resampling.mode)
        )
        return placed.then(partial(np.equal, 1), bool, None).lazy(self.blocks)

    def widened(self, name: str, source: Any) -> tuple[Frame, Window]:
        """This frame extended over a raster as `flags` takes it, and where this one lies in that."""
        tiles = self.located(open_tiles(name, source[0] if isinstance(source, tuple) else source))
        grid = align.union([self.grid, *(tile.grid for tile in tiles)])
        own = self.grid.window_in(grid)
        assert own is not None
        return Frame(grid, Blocks(grid.shape, self.blocks.sides)), own

    def located(self, tiles: Sequence[Source]) -> list[Source]:
        *earlier, last = self.origins or [self.grid]
        for grid in earlier:
            with suppress(InputError):
                return [align.locate(tile, grid) for tile in tiles]
        return [align.locate(tile, last) for tile in tiles]


def located(name: str, values: Layer, grid: Grid, attrs: dict[str, Any], *leading: str) -> xr.DataArray:
    """Layers with the coordinates and CRS of their grid."""
    layers = xr.DataArray(values, grid.coords(), (*leading, "y", "x"), name, attrs)
    layers.encoding["grid_mapping"] = GRID_MAPPING
    return layers


def distinct(layers: Sequence[da.Array]) -> list[np.ndarray]:
    """Each layer's values other than NaN; it stops collecting beyond the most classes allowed."""
    by_block = [[dask.delayed(_distinct)(block) for block in layer.to_delayed().ravel()] for layer in layers]
    return [_distinct(np.concatenate(found)) for found in dask.compute(*by_block)]


def _distinct(values: np.ndarray) -> np.ndarray:
    found = pd.unique(values.ravel())
    return np.sort(found[~np.isnan(found)][: MOST_CLASSES + 1])


def codes_in(maps: Sequence[Sequence[Source]], frame: Frame, nodata: float | None, inside: da.Array | None) -> set[int]:
    """The codes that land-use maps hold in the study area."""
    layers = [frame.driver(tiles, categorical=True)[0] for tiles in maps]
    masked = layers if inside is None else [da.where(inside, layer, np.nan) for layer in layers]
    codes: set[int] = set()
    for tiles, values in zip(maps, distinct(masked), strict=True):
        require_classes(tiles[0].name, values[values != nodata], MOST_UNNAMED_CLASSES)
        codes.update(values[values != nodata].astype(int).tolist())
    return codes


def _as_floats(dtype: np.dtype, nodata: float | None, scale: float, offset: float, values: np.ndarray) -> np.ndarray:
    empty = np.abs(values) >= FLOAT_NODATA if values.dtype.kind == "f" else np.zeros(values.shape, bool)
    if nodata is not None:
        empty |= values == nodata
    with np.errstate(over="ignore"):
        floats = (values if (scale, offset) == (1, 0) else values * float(scale) + offset).astype(dtype)
    floats[empty] = np.nan
    return floats


def _matches(wanted: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.isin(values, wanted).view(np.uint8)

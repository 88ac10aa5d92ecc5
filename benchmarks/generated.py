"""A synthetic province of any size, generated block by block.

An irregular border encloses 60 % of the grid. Of that land 3 % is water and 5 % urban in 2020, in
towns scattered all over; 0.4 % of the rest converted in each year since 2010.
"""

from __future__ import annotations

from functools import partial

import dask.array as da
import geopandas as gpd
import numpy as np
import shapely
import xarray as xr

import xurban
from xurban.blocks import default_sides
from xurban.kernels.jit import jit

OPEN, WATER, URBAN, OUTSIDE = 1, 2, 3, 255
CLASSES = {OPEN: "open", WATER: "water", URBAN: "urban"}
# Each driver's type, top value, and the wavelength of its pattern in cells.
DRIVERS = {
    "elevation": (np.int16, 2000, 300),
    "slope": (np.uint8, 60, 20),
    "to_roads": (np.uint16, 9000, 40),
    "to_rail": (np.uint16, 30000, 200),
    "to_centre": (np.uint16, 60000, 600),
    "density": (np.uint8, 250, 70),
}
YEARLY_GROWTH = 0.004
COUNTIES = 100


@jit
def _corner(i: int, j: int, salt: int) -> float:
    value = np.uint64(i * 2_654_435_761 + j * 40_503_000_001 + salt * 7_919_000_000_003)
    for _ in range(2):
        value = (value ^ (value >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return (value >> np.uint64(40)) / 2**24


@jit
def _noise(rows: np.ndarray, columns: np.ndarray, wavelength: float, salt: int) -> np.ndarray:
    """Random values from 0 to 1 on a lattice, interpolated."""
    result = np.empty((rows.size, columns.size), np.float32)
    lines = np.empty((2, columns.size), np.float32)
    current = -1
    for r in range(rows.size):
        i = int(rows[r] / wavelength)
        if i != current:
            current = i
            for c in range(columns.size):
                j = int(columns[c] / wavelength)
                part = columns[c] / wavelength - j
                for k in range(2):
                    left, right = _corner(i + k, j, salt), _corner(i + k, j + 1, salt)
                    lines[k, c] = left + part * (right - left)
        down = np.float32(rows[r] / wavelength - i)
        for c in range(columns.size):
            result[r, c] = lines[0, c] + down * (lines[1, c] - lines[0, c])
    return result


def _field(rows: np.ndarray, columns: np.ndarray, name: str, seed: int) -> np.ndarray:
    return _noise(rows, columns, float(DRIVERS[name][2]), 100 * seed + list(DRIVERS).index(name))


def _driver(rows: np.ndarray, columns: np.ndarray, name: str, seed: int) -> np.ndarray:
    dtype, top, _ = DRIVERS[name]
    return (_field(rows, columns, name, seed) * top).astype(dtype)


def _fields(rows: np.ndarray, columns: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
    """How far inland, how wet and how urban each cell is."""

    def noise(wavelength: float, salt: int) -> np.ndarray:
        return _noise(rows, columns, float(wavelength), 100 * seed + salt)

    y, x = (np.float32(axis / size - 0.5) for axis in (rows, columns))
    inland = 0.12 * noise(size / 6, 10) + 0.02 * noise(size / 40, 11) - y[:, None] ** 2 - x**2
    town = noise(30, 12) + 0.3 * noise(7, 13) + 0.15 * noise(2, 14)
    town += 0.5 * _field(rows, columns, "density", seed) - 0.5 * _field(rows, columns, "to_roads", seed)
    return [inland, noise(90, 15), town]


def _maps(rows: np.ndarray, columns: np.ndarray, size: int, seed: int, levels: tuple[float, ...]) -> np.ndarray:
    inland, wet, town = _fields(rows, columns, size, seed)
    maps = np.full((2, *town.shape), OPEN, np.uint8)
    for state, level in zip(maps, levels[2:], strict=True):
        state[town > level] = URBAN
        state[wet > levels[1]] = WATER
        state[inland < levels[0]] = OUTSIDE
    return maps


def province(size: int, seed: int = 0) -> xr.Dataset:
    """A lazy landscape of `size` x `size` cells of 30 m, with maps of 2010 and 2020."""
    sample = np.linspace(0, size - 1, 1500).astype(np.int64)
    inland, wet, town = _fields(sample, sample, size, seed)
    open_in_2020 = 1 - 0.05 / 0.97
    shares = [open_in_2020 / (1 - YEARLY_GROWTH) ** 10, open_in_2020]
    levels = (np.quantile(inland, 0.4), np.quantile(wet, 0.97), *np.quantile(town, shares))
    axis = da.arange(size, chunks=default_sides((size, size))[0])
    maps = da.blockwise(
        _maps,
        "tyx",
        axis,
        "y",
        axis,
        "x",
        new_axes={"t": 2},
        align_arrays=False,
        meta=np.empty((0, 0, 0), np.uint8),
        size=size,
        seed=seed,
        levels=levels,
    )
    layers = {
        name: (
            ("y", "x"),
            da.blockwise(
                partial(_driver, name=name, seed=seed), "yx", axis, "y", axis, "x", meta=np.empty((0, 0), dtype)
            ),
        )
        for name, (dtype, _, _) in DRIVERS.items()
    }
    centres = 30 * (np.arange(size) - size / 2 + 0.5)
    ds = xr.Dataset(
        {"landuse": (("year", "y", "x"), maps), **layers},
        {"year": [2010, 2020], "y": 3_400_000 - centres, "x": 500_000 + centres},
        {"title": "Synthetic province", "source": f"Synthetic data, seed {seed}"},
    ).rio.write_crs(32649)
    return xurban.UrbanAccessor(ds).configure(classes=CLASSES, urban="urban", frozen="water", nodata=OUTSIDE)


def counties(ds: xr.Dataset) -> gpd.GeoDataFrame:
    """Voronoi cells that cover the grid."""
    west, south, east, north = ds.rio.bounds()
    seats = np.random.default_rng(0).uniform([west, south], [east, north], (COUNTIES, 2))
    cells = shapely.voronoi_polygons(shapely.multipoints(seats), extend_to=shapely.box(west, south, east, north))
    return gpd.GeoDataFrame({"id": range(COUNTIES)}, geometry=shapely.get_parts(cells), crs=ds.rio.crs)

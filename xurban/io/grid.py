"""Where a raster's cells lie, and how large they are on the ground."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar

import numpy as np
import pyproj
import rioxarray  # noqa: F401  (registers the .rio accessor)
import xarray as xr
from affine import Affine
from rasterio.crs import CRS

from ..blocks import Window
from ..errors import InputError

# Grids whose cells all agree to this share of a cell are the same grid.
SAME_CELL = 0.02
# National equal-area projections stay inside these; Web Mercator does only near the equator.
LENGTH_DISTORTION = 0.03
AREA_DISTORTION = 0.01
MOST_CELLS = 10**12
GRID_MAPPING = "spatial_ref"


@dataclass(frozen=True)
class Grid:
    """A raster's shape, its transform from (column, row) to (x, y), and its CRS if it has one."""

    shape: tuple[int, int]
    transform: Affine
    crs: CRS | None
    # The y and x that it was read from. xarray aligns only coordinates that agree to the last bit.
    labels: tuple[np.ndarray, np.ndarray] | None = field(default=None, compare=False, repr=False)
    unit: ClassVar[str] = "cells"  # what land is counted in

    def __post_init__(self) -> None:
        if not 0 < self.shape[0] * self.shape[1] <= MOST_CELLS:
            raise InputError(
                f"A grid of {self.shape[0]:,} x {self.shape[1]:,} cells cannot be used: it needs "
                f"from 1 to {MOST_CELLS:.0e} cells. Check the selection, resolution and CRS."
            )

    @classmethod
    def of(cls, data: xr.Dataset | xr.DataArray) -> Grid:
        """The grid of an object with dimensions y and x. Its coordinates decide."""
        if "parcel" in data.dims:
            raise InputError("This works on rasters, and these are parcels. Convert them with ds.urban.to_raster().")
        if not {"y", "x"} <= set(data.dims):
            raise InputError(f"A grid needs the dimensions y and x, but this has {tuple(data.dims)}.")
        stored = data.rio._cached_transform() or Affine.identity()
        if stored.b or stored.d:
            raise InputError("The grid is rotated, which a DataArray cannot keep track of. Pass the file's path.")
        top, dy = _axis(data, "y", stored.f, stored.e)
        left, dx = _axis(data, "x", stored.c, stored.a)
        labels = (data["y"].to_numpy(), data["x"].to_numpy()) if {"y", "x"} <= set(data.coords) else None
        return cls((data.sizes["y"], data.sizes["x"]), Affine(dx, 0, left, 0, dy, top), data.rio.crs, labels)

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.shape)

    @property
    def located(self) -> bool:
        """False for a bare array or picture, which says nothing of where it lies."""
        return self.crs is not None or not self.transform.is_identity

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east, north."""
        rows, columns = self.shape
        xs, ys = zip(*(self.transform @ (column, row) for column in (0, columns) for row in (0, rows)), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def part(self, window: Window) -> Grid:
        """The grid of a window, which may reach beyond this one."""
        moved = self.transform @ Affine.translation(window.left, window.top)
        return Grid((window.height, window.width), moved, self.crs, self.labels if window == self.window else None)

    def north_up(self) -> Grid:
        if self.transform.e < 0:
            return self
        flip = Affine.translation(0, self.shape[0]) @ Affine.scale(1, -1)
        labels = self.labels and (self.labels[0][::-1], self.labels[1])
        return Grid(self.shape, self.transform @ flip, self.crs, labels)

    def window_in(self, other: Grid) -> Window | None:
        """Where this grid lies in `other`, if the cells of the two coincide."""
        if self.crs != other.crs:
            return None
        rows, columns = self.shape
        own = np.array([[0, columns, 0], [0, 0, rows]])
        there = np.array((~other.transform @ self.transform) @ (own[0], own[1]))
        offset = np.round(there[:, :1])
        if np.abs(there - offset - own).max() > SAME_CELL:
            return None
        return Window(int(offset[1, 0]), int(offset[0, 0]), rows, columns)

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The y of each row and the x of each column."""
        rows, columns = map(np.arange, self.shape)
        first = self.transform @ Affine.translation(0.5, 0.5)
        return rows * first.e + first.f, columns * first.a + first.c

    def coords(self) -> xr.Coordinates:
        """y, x and the CF grid mapping."""
        y, x = self.labels or self.centres()
        described = _described(self.crs, self.transform)
        return xr.Coordinates(
            {
                "y": ("y", y, dict(described["y"].attrs)),
                "x": ("x", x, dict(described["x"].attrs)),
                GRID_MAPPING: described[GRID_MAPPING].variable.copy(),
            }
        )

    def cell_metres(self) -> tuple[float, float]:
        """A cell's height and width in metres. Refuses a grid on which those would be wrong."""
        nominal, ground = self._sizes()
        self._refuse_distortion("lengths", ground[:2] / nominal[:, None], LENGTH_DISTORTION)
        return float(nominal[0]), float(nominal[1])

    def cell_area(self) -> float:
        """A cell's area in square metres. Refuses a grid on which that would be wrong."""
        nominal, ground = self._sizes()
        self._refuse_distortion("areas", ground[2] / nominal.prod(), AREA_DISTORTION)
        return float(nominal.prod())

    def _sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """A cell's height and width on the map, and the true height, width and area of nine cells."""
        if self.crs is None:
            raise InputError(
                "The landscape has no CRS, so the size of its cells in metres is unknown. "
                'Name it: ds = ds.rio.write_crs("EPSG:...").'
            )
        crs = pyproj.CRS(self.crs)
        if crs.is_geographic:
            raise InputError(f"The landscape is in degrees, not metres. {self._remedy()}")
        nominal = np.abs([self.transform.e, self.transform.a]) * crs.axis_info[0].unit_conversion_factor
        geod = crs.get_geod()
        if geod is None:  # a local survey grid, which is flat by definition
            return nominal, np.array([*nominal, nominal.prod()])[:, None]
        rows, columns = (np.ravel(axis) for axis in np.meshgrid(*np.outer(self.shape, [0.1, 0.5, 0.9])))
        to_degrees = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform
        here, below, beside = (
            to_degrees(*(self.transform @ (columns + right, rows + down))) for down, right in [(0, 0), (1, 0), (0, 1)]
        )
        (south, _, height), (east, _, width) = geod.inv(*here, *below), geod.inv(*here, *beside)
        area = height * width * np.abs(np.sin(np.radians(south - east)))
        return nominal, np.array([height, width, area])

    def _refuse_distortion(self, what: str, ratios: np.ndarray, limit: float) -> None:
        worst = np.abs(1 / ratios - 1).max()
        if not worst <= limit:
            name = pyproj.CRS(self.crs).name
            raise InputError(f"{name} distorts {what} here by {worst:.0%}. {self._remedy()}")

    def _remedy(self) -> str:
        centre = self.transform @ (self.shape[1] / 2, self.shape[0] / 2)
        lon, lat = pyproj.Transformer.from_crs(self.crs, 4326, always_xy=True).transform(*centre)
        if not np.isfinite(lon + lat):
            return "Check that the CRS is the one that the coordinates are in."
        utm = (32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60
        return f'Open it on a projected grid: open_landscape(..., crs="EPSG:{utm}").'


class MetreGrid(Grid):
    """Cells of one metre under parcels. It is never filled: it lets demand count their land as it counts cells."""

    unit = "m2"

    def cell_area(self) -> float:
        return 1.0


def parse_crs(given: object) -> CRS | None:
    try:
        return None if given is None else CRS.from_user_input(given)
    except ValueError as error:
        raise InputError(f"crs={given!r} is no CRS ({error}).") from None


@lru_cache(maxsize=16)
def _described(crs: CRS | None, transform: Affine) -> xr.Dataset:
    """The CF attributes of a grid; making them takes longer than a small simulation."""
    described = xr.Dataset(coords={"y": [0], "x": [0]})
    if crs is not None:
        described = described.rio.write_crs(crs).rio.write_coordinate_system()
    return described.rio.write_transform(transform)


def _axis(data: xr.Dataset | xr.DataArray, name: str, edge: float, step: float) -> tuple[float, float]:
    """An axis's first edge and step: the stored ones, free of rounding, where they still hold."""
    if name not in data.coords or data.sizes[name] == 0:
        return edge, step
    centres = data[name].to_numpy()
    counted = np.arange(centres.size)
    rounding = np.spacing(np.abs(centres).max()) if centres.dtype.kind == "f" else 0
    first, span = float(centres[0]), float(centres[-1]) - float(centres[0])
    if centres.size > 1 and abs(span - step * counted[-1]) > 1e-6 * abs(step) + rounding:
        step = span / counted[-1]
    if not step or np.abs(first + counted * step - centres).max() > SAME_CELL * abs(step) + rounding:
        raise InputError(f"The {name} coordinates are not evenly spaced, so they are no raster grid.")
    edge += round((first - edge) / step - 0.5) * step
    return (edge if abs(first - step / 2 - edge) <= 1e-6 * abs(step) + rounding else first - step / 2), step

"""The parcels of a landscape, and what lies on them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine

from ..errors import InputError
from ..io import vectors, zones
from ..io.dates import category_names
from ..io.geometry import CHUNK, PARCEL, metres_a_unit
from ..io.grid import Grid, MetreGrid
from ..io.landscape import has_parcels
from ..io.layers import Frame
from ..io.zones import OUTSIDE, Zoning
from .zonal import zonal


@dataclass(frozen=True, eq=False)
class Parcels:
    """The counterpart of a raster's `Frame`. A parcel lies where a point inside it does."""

    shapes: np.ndarray
    area: np.ndarray  # square metres
    centres: np.ndarray  # (parcel, x and y), in the units of the CRS; NaN without geometry
    crs: Any

    @classmethod
    def of(cls, ds: xr.Dataset) -> Parcels:
        if not has_parcels(ds):
            raise InputError("This works on parcels, and this has no dimension 'parcel'. See xurban.open_parcels.")
        if lacking := {PARCEL, "area", "centre_x", "centre_y"} - set(ds.coords):
            raise InputError(f"The parcels have lost their coordinate {lacking.pop()!r}. Open them again.")
        if ds.rio.crs != getattr(ds.xindexes.get(PARCEL), "crs", ds.rio.crs):
            raise InputError("The parcels were reprojected after opening. Reproject their source, and open that.")
        centres = np.column_stack([ds["centre_x"], ds["centre_y"]])
        if np.isnan(centres).all():
            raise InputError("There are no parcels with an area. Check the selection.")
        return cls(ds[PARCEL].to_numpy(), ds["area"].to_numpy(), centres, ds.rio.crs)

    @cached_property
    def metres(self) -> np.ndarray:
        """The centres in metres."""
        return self.centres * metres_a_unit(self.crs)

    @cached_property
    def square_metres(self) -> np.ndarray:
        """Whole areas, whose sums do not depend on their order."""
        return np.where(self.area > 0, np.maximum(np.rint(self.area), 1), 0).astype(np.int64)

    @cached_property
    def bounds(self) -> np.ndarray:
        return shapely.total_bounds(self.shapes)

    @cached_property
    def grid(self) -> MetreGrid:
        fine = self.grid_of(1)
        return MetreGrid(fine.shape, fine.transform, fine.crs)

    def grid_of(self, metres: float) -> Grid:
        """One that covers the parcels, with edges at multiples of its cells."""
        cell = metres / metres_a_unit(self.crs)
        west, south, east, north = self.bounds / cell
        left, top = math.floor(west), math.ceil(north)
        shape = top - math.floor(south), math.ceil(east) - left
        return Grid(shape, Affine(cell, 0, left * cell, 0, -cell, top * cell), self.crs)

    def lazy(self, values: np.ndarray) -> da.Array:
        return da.from_array(values, (*[1] * (values.ndim - 1), CHUNK))

    def within(self, name: str, polygons: np.ndarray) -> np.ndarray:
        """The position of the last of the polygons that holds each parcel, or -1."""
        vectors.require_polygons(name, polygons)
        polygon, parcel = self._points.query(shapely.make_valid(polygons), "intersects")
        found = np.full(self.area.size, -1)
        np.maximum.at(found, parcel, polygon)
        return found

    def flags(self, name: str, source: Any) -> np.ndarray:
        """True inside polygons, where an array by parcel is, or where most of a parcel has (raster, value)."""
        if (vectors.is_vector(source) and not isinstance(source, pd.Series)) or hasattr(source, "geometry"):
            features = vectors.read_features(name, source, self.grid)
            vectors.require_overlap(name, features, self.grid)
            return self.within(name, np.asarray(features.geometry)) >= 0
        if isinstance(source, tuple) and len(source) == 2:
            return np.isin(zonal(self, name, source[0], "majority", keep_nodata=True), source[1])
        flags = self.own(name, source)
        if flags.dtype != bool:
            raise InputError(f"{name} must be True or False for each parcel, not {flags.dtype}.")
        return flags

    def zoning(self, given: Any, ds: xr.Dataset) -> Zoning:
        """`given` is `(polygons, column)`, a value for each parcel, or the name of such a variable of `ds`."""
        if isinstance(given, str) and given in ds.variables:
            given = ds[given]
        if (polygons := zones.as_polygons(given)) and type(given) is not pd.Series:
            features = vectors.read_features("zones", polygons[0], self.grid)
            codes, labels, column = zones.zone_polygons(features, polygons[1])
            vectors.require_overlap("zones", features, self.grid)
            found = np.append(codes, OUTSIDE)[self.within("zones", np.asarray(features.geometry))]
            return Zoning(found.astype(np.int32), dict(enumerate(labels)), column)
        codes, values = pd.factorize(pd.Series(self.own("zones", given)).convert_dtypes(), sort=True)
        zones.require_few(len(values))
        names = category_names(given)
        labels = [names.get(value, value) for value in values.tolist()]
        return Zoning(np.where(codes < 0, OUTSIDE, codes).astype(np.int32), dict(enumerate(labels)))

    def own(self, name: str, given: Any) -> np.ndarray:
        """A copy of an array that has a value for each parcel."""
        if isinstance(given, xr.Dataset):
            raise InputError(f"{name} must be polygons, or have one value for each parcel; it is a whole landscape.")
        if isinstance(given, pd.Series) and given.index.dtype.kind in "iu" and not given.index.is_monotonic_increasing:
            raise InputError(
                f"{name} has its rows out of order. Pass its .to_numpy() if the parcels' source has them in the same "
                "order, and otherwise its .sort_index()."
            )
        values = np.array(given)
        if values.shape != self.area.shape:
            raise InputError(
                f"{name} must be polygons, or have one value for each of the {self.area.size:,} parcels; "
                f"it has the shape {values.shape}."
            )
        if has_parcels(given) and "area" in given.coords and not np.array_equal(given["area"], self.area):
            raise InputError(f"{name} belongs to other parcels, or to these in another order.")
        return values

    @cached_property
    def _points(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.point_on_surface(self.shapes))


def frame_of(ds: xr.Dataset) -> Frame | Parcels:
    return Parcels.of(ds) if has_parcels(ds) else Frame.of(ds)


def zoning_of(ds: xr.Dataset, frame: Frame | Parcels, given: Any) -> Zoning | None:
    if given is None:
        return None
    return frame.zoning(given, ds) if isinstance(frame, Parcels) else zones.open_zones(given, frame, ds)

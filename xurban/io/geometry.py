"""The coordinates of parcels: their polygons, sizes and places, in memory and in a store."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyproj
import shapely
import xarray as xr
from affine import Affine

from .grid import GRID_MAPPING, Grid, parse_crs

PARCEL = "parcel"
CHUNK = 2**18  # parcels
WKB, WKB_END = "wkb", "wkb_end"


def metres_a_unit(crs: Any) -> float:
    return pyproj.CRS(crs).axis_info[0].unit_conversion_factor


def parcel_coords(shapes: np.ndarray, crs: Any) -> xr.Dataset:
    """Polygons with their areas in square metres, and centroids in the units of the CRS; NaN for empty ones."""
    centres = np.full((2, shapes.size), np.nan)
    xy, present = shapely.get_coordinates(shapely.centroid(shapes), return_index=True)
    centres[:, present] = xy.T
    coords = {
        "area": (PARCEL, shapely.area(shapes) * metres_a_unit(crs) ** 2, {"units": "m2"}),
        "centre_x": (PARCEL, centres[0]),
        "centre_y": (PARCEL, centres[1]),
        GRID_MAPPING: Grid((1, 1), Affine.identity(), parse_crs(crs)).coords()[GRID_MAPPING].variable,
    }
    return _indexed(xr.Dataset(coords=coords), shapes, crs)


def to_wkb(ds: xr.Dataset) -> xr.Dataset:
    """Zarr has no standard type for geometry, so it goes as one run of bytes, with each parcel's end in it."""
    encoded = shapely.to_wkb(ds[PARCEL].to_numpy())
    ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    data = np.frombuffer(b"".join(encoded), np.uint8)
    return ds.drop_vars(PARCEL).assign_coords({WKB: ("wkb_byte", data), WKB_END: (PARCEL, ends)})


def from_wkb(ds: xr.Dataset) -> xr.Dataset:
    data, ends = ds[WKB].to_numpy().tobytes(), ds[WKB_END].to_numpy().tolist()
    shapes = shapely.from_wkb([data[start:end] for start, end in zip([0, *ends], ends, strict=False)])
    ds = ds.drop_vars([WKB, WKB_END])
    return _indexed(ds.assign_coords(ds.coords.to_dataset().compute().coords), shapes, ds.rio.crs)


def _indexed(ds: xr.Dataset, shapes: np.ndarray, crs: Any) -> xr.Dataset:
    import xvec  # noqa: F401  (registers the .xvec accessor)

    return ds.assign_coords({PARCEL: shapes}).xvec.set_geom_indexes(PARCEL, crs=pyproj.CRS(crs))

"""Drivers of parcels: statistics of rasters, distances and densities."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any

import dask.array as da
import numpy as np
import shapely
import xarray as xr
from scipy.spatial import KDTree

from .. import drivers
from ..blocks import Blocks, Layer
from ..drivers import adding, features
from ..drivers.planned import by_opening, with_planned
from ..errors import InputError, number
from ..io import dates, landscape, vectors
from ..io.geometry import metres_a_unit
from ..io.grid import Grid
from ..kernels.segments import nearest_to_points
from .frame import Parcels
from .zonal import zonal

CELLS_A_BANDWIDTH = 20


def add_zonal(
    ds: xr.Dataset, name: str, raster: Any, statistic: str = "mean", *, as_of: int | None = None
) -> xr.Dataset:
    """Add a statistic of a raster under each parcel. Cells count by how much of them it covers, however small it is.

    Parameters
    ----------
    raster
        A file or a DataArray in any CRS, or a mapping of them by year.
    statistic
        "mean", "min", "max", "std"; "sum", for counts such as people; or "majority", for codes.
    as_of
        The year that an undated raster shows.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("parcels", count=100)
    >>> ds.urban.add_zonal("rough", ds.urban.to_raster(20)["to_main"], "std")["rough"].dims
    ('parcel',)
    """
    parcels, attrs = Parcels.of(ds), {dates.CATEGORICAL: 1} if statistic == "majority" else {}
    return adding.add(
        ds, name, raster, lambda part: parcels.lazy(zonal(parcels, name, part, statistic)), as_of, **attrs
    )


def add_distance(
    ds: xr.Dataset,
    name: str,
    to: Any,
    *,
    where: vectors.Where = None,
    layer: str | None = None,
    crs: Any = None,
    as_of: int | None = None,
) -> xr.Dataset:
    """Metres from each centroid to features, or to the nearest centroid of another parcel of some classes."""
    parcels, attrs = Parcels.of(ds), {"units": "m", adding.MEASURE: "distance"}

    def to_classes(landuse: Layer, codes: tuple[int, ...]) -> da.Array:
        real = parcels.area > 0
        chosen, found = np.isin(np.asarray(landuse), codes) & real, np.full(real.size, np.nan)
        two = KDTree(parcels.metres[chosen]).query(parcels.metres[real], 2)[0]
        found[real] = np.where(chosen[real], two[:, 1], two[:, 0])
        return parcels.lazy(np.where(np.isinf(found), np.nan, found))

    if not isinstance(to, Mapping) and adding.names_classes(to, landscape.legend_of(ds)):
        return adding.add_from_classes(ds, name, to, to_classes, as_of, **attrs)
    read = adding.reader(name, parcels, where, layer, crs)
    return adding.add(ds, name, to, lambda part: parcels.lazy(_metres_to(parcels, read(part))), as_of, **attrs)


def add_density(
    ds: xr.Dataset, name: str, of: Any, *, bandwidth: float = 1000, as_of: int | None = None, **options: Any
) -> xr.Dataset:
    """The mean of the raster driver over each parcel, from cells of a twentieth of the bandwidth."""
    parcels = Parcels.of(ds)
    grid = parcels.grid_of(number("bandwidth", bandwidth, 1) / CELLS_A_BANDWIDTH)
    surface = drivers.add_density(_blank(ds, grid), name, of, bandwidth=bandwidth, as_of=as_of, **options)[name]
    added = add_zonal(ds, name, surface)
    added[name].attrs |= surface.attrs
    return added


def add_planned(ds: xr.Dataset, name: str, features: Mapping[int, Any], **options: Any) -> xr.Dataset:
    """As for rasters, for a driver that `add_distance`, `add_density` or `add_transport` made."""
    landscape.driver_years(ds, name)  # refuses unknown names
    attrs = dict(ds[name].attrs)
    if landscape.from_landuse(ds, name) or attrs.get(adding.MEASURE) not in ("distance", "density"):
        raise InputError(f"Features can be added only to a distance or a density of features, and {name!r} is neither.")
    opening, distance = by_opening(ds, name, features), attrs[adding.MEASURE] == "distance"
    options = {key: attrs[key] for key in ("bandwidth", "weight") if key in attrs} | options
    made = (add_distance if distance else add_density)(ds[["landuse"]], name, opening, **options)
    planned, combine = (
        {year: landscape.driver_layer(made, name, year) for year in opening},
        np.fmin if distance else np.add,
    )
    return with_planned(ds, name, planned, lambda base, added: reduce(combine, added, base), attrs)


def _blank(ds: xr.Dataset, grid: Grid) -> xr.Dataset:
    legend = landscape.legend_of(ds)
    maps = da.zeros((1, *grid.shape), dtype=legend.dtype, chunks=(1, *Blocks.like(grid).chunks))
    return landscape.assemble(maps, landscape.years_of(ds)[:1], legend, grid)


def _metres_to(parcels: Parcels, targets: Any) -> np.ndarray:
    parts, real = features.single_parts(targets.geometry), parcels.area > 0
    found = np.full(real.size, np.nan)
    found[real] = nearest_to_points(features.pieces_of(parts).table(), parcels.centres[real])
    if (areas := parts.shapes[shapely.get_dimensions(parts.shapes) == 2]).size:
        inside = shapely.STRtree(shapely.points(parcels.centres[real])).query(areas, "intersects")[1]
        found[np.flatnonzero(real)[inside]] = 0
    return found * metres_a_unit(parcels.crs)

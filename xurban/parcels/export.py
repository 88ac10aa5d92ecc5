"""Parcels as a table with geometry, and as files for GIS programs."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..files import drafted, new_file
from ..io import landscape
from ..io.dates import category_names
from ..io.geometry import PARCEL
from .frame import Parcels

if TYPE_CHECKING:
    import geopandas as gpd

MOST_COLUMNS = 1990  # SQLite, and so a GeoPackage, holds 2,000


def to_geodataframe(ds: xr.Dataset) -> gpd.GeoDataFrame:
    """A row for each parcel, with classes by name in the columns `landuse_2012` and so on, and the drivers.

    Scenarios and runs come before the year, as in `landuse_compact_2030`.

    Examples
    --------
    >>> list(xurban.tutorial.open_dataset("parcels", count=100).urban.to_geodataframe().filter(like="landuse"))
    ['landuse_2010', 'landuse_2015', 'landuse_2020']
    """
    import geopandas as gpd

    parcels, classes = Parcels.of(ds), landscape.legend_of(ds).classes
    kept = [name for name in ("id", "parent", "area", "held_out") if name in ds.coords]
    columns: dict[str, Any] = {name: ds[name].to_numpy() for name in kept}
    for name, variable in ds[["landuse", *landscape.driver_names(ds)]].compute().items():
        own = variable.transpose(..., PARCEL)
        own = own.expand_dims("year") if name == "landuse" and "year" not in own.dims else own
        names = classes if name == "landuse" else category_names(own)
        values, labels = own.to_numpy(), [own[dim].to_numpy().tolist() for dim in own.dims[:-1]]
        for at in np.ndindex(own.shape[:-1]):
            header = "_".join(map(str, [name, *(line[i] for line, i in zip(labels, at, strict=True))]))
            if header.casefold() in {"geometry", "geom", "fid", *map(str.casefold, columns)}:
                raise InputError(f"The table would have the column {header!r} twice. Rename the driver or scenario.")
            columns[header] = pd.Series(values[at]).map(names) if names else values[at]
    return gpd.GeoDataFrame(columns, geometry=parcels.shapes, crs=parcels.crs.to_wkt())


def to_geopackage(ds: xr.Dataset, path: str | os.PathLike, *, overwrite: bool = False) -> None:
    """Write the table of `to_geodataframe` as the layer `parcels`, with a run's attributes as its metadata."""
    import geopandas as gpd

    target = new_file(path, overwrite, ".gpkg")
    if target.exists() and (others := set(gpd.list_layers(target)["name"]) - {"parcels"}):
        raise InputError(f"{target} is not overwritten: it has the layer {others.pop()!r} too. Choose another path.")
    table, metadata = to_geodataframe(ds), {f"xurban_{key}": str(value) for key, value in ds.attrs.items()}
    if table.shape[1] > MOST_COLUMNS:
        raise InputError(f"A GeoPackage cannot hold {table.shape[1]:,} columns. Select years, or use GeoParquet.")
    with drafted(target) as draft:
        table.to_file(draft, layer="parcels", driver="GPKG", layer_metadata=metadata, use_arrow=True)


def to_geoparquet(ds: xr.Dataset, path: str | os.PathLike, *, overwrite: bool = False) -> None:
    """Write the table of `to_geodataframe`."""
    with drafted(new_file(path, overwrite)) as draft:
        to_geodataframe(ds).to_parquet(draft)

"""What the runs of an ensemble of parcels say together."""

from __future__ import annotations

import numpy as np
import xarray as xr

from ..io import landscape


def class_probability(sim: xr.Dataset) -> xr.DataArray:
    """The share of the runs in which each parcel has each class, by (to, ..., year, parcel); NaN if it has none."""
    legend, maps = landscape.legend_of(sim), sim["landuse"]
    codes = xr.DataArray(list(legend.codes), {"to": list(legend.names)})
    shares = (codes == maps).mean("run", dtype=np.float32).where(maps.isel(run=0, drop=True) != legend.nodata)
    return shares.drop_attrs(deep=False).rename("probability").assign_attrs(long_name="probability of the class")

"""A run on parcels in a store. It takes seconds, so it is computed again to resume or extend it."""

from __future__ import annotations

import numpy as np
import xarray as xr

from ..errors import InputError
from ..io import store
from ..io.folder import Folder
from ..io.landscape import has_parcels

SETTINGS = ("model", "model_options", "drivers", "fit_start", "fit_end", "start", "seed", "noise")


def stored_run(run: xr.Dataset, folder: Folder, overwrite: bool) -> xr.Dataset:
    """Without `overwrite`, it replaces only an unfinished run with its settings, or one whose maps it repeats."""
    attrs, refusal = folder.attrs(), f"{folder.url} holds another run. Choose another store, or pass overwrite=True."
    folder.require_replaceable_by_run()
    guarded = bool(folder.entries()) and not overwrite
    if guarded and any(attrs.get(key) != run.attrs[key] for key in SETTINGS):
        raise InputError(refusal)
    if guarded and store.COMPLETE_THROUGH in attrs:
        old = store.open_zarr(folder.url)
        years = np.intersect1d(old["year"], run["year"])
        same = has_parcels(old) and years.size == min(old.sizes["year"], run.sizes["year"])
        if not same or not old["landuse"].sel(year=years).equals(run["landuse"].sel(year=years)):
            raise InputError(refusal)
        if years.size == run.sizes["year"]:
            return old.sel(year=years).assign_attrs(run.attrs)
    store.to_zarr(run, folder.url, overwrite=True)
    return store.open_zarr(folder.url)

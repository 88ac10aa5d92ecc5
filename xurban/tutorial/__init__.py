"""Landscapes to try things on."""

from __future__ import annotations

from typing import Any

import xarray as xr

from ..errors import one_of
from .parcels import parcels
from .real import dongguan, wuhan
from .synthetic import synthetic

DATASETS = {"synthetic": synthetic, "parcels": parcels, "wuhan": wuhan, "dongguan": dongguan}


def open_dataset(name: str, **options: Any) -> xr.Dataset:
    """Open a generated city, "synthetic" or "parcels", or a real one, "wuhan" or "dongguan".

    Real ones are read from the folder that XURBAN_DATA names, or else downloaded once from their
    authors' repositories. Rasters take `chunks=`, the generated ones `seed=`, "synthetic" `size=`
    and "parcels" `count=`.

    Examples
    --------
    >>> open_dataset("synthetic", size=64).year.values.tolist()
    [2000, 2005, 2010, 2015, 2020]
    """
    opener: Any = DATASETS[one_of("dataset", name, DATASETS)]
    return opener(**options)

"""Taking in a run: checked, and computed once for all the figures that read it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from ..blocks.stash import stash, unstash
from ..errors import InputError
from ..io import landscape
from ..metrics.pairing import require_comparable


def require_run(ds: xr.Dataset, sim: Any, argument: str) -> None:
    require_comparable(ds, sim, argument)
    if len(years := landscape.years_of(sim)) < 2:
        raise InputError(f"{argument} has only the map of {years[0]}. Pass the run with its first map too.")


def computed_once(sim: xr.Dataset, years: Sequence[int]) -> xr.Dataset:
    """The run's maps of `years`. Those yet to be simulated are kept compressed; a store's are read at each use."""
    sim = sim.sel(year=list(years))
    if landscape.has_parcels(sim):  # their maps are small
        return sim.compute()
    maps = sim["landuse"].data
    if not isinstance(maps, da.Array) or not any(str(name).startswith("simulate-") for name in maps.dask.layers):
        return sim
    single = tuple((1,) * count for count in maps.numblocks)
    packed = maps.map_blocks(_pack, chunks=single, meta=np.empty((0,) * maps.ndim, object)).persist()
    unpacked = packed.map_blocks(_unpack, chunks=maps.chunks, meta=maps._meta)
    return sim.assign(landuse=sim["landuse"].copy(deep=False, data=unpacked))


def _pack(block: np.ndarray) -> np.ndarray:
    packed = np.empty(1, object)
    packed[0] = stash(block)
    return packed.reshape((1,) * block.ndim)


def _unpack(packed: np.ndarray) -> np.ndarray:
    return unstash(packed.item())

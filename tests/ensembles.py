"""Random maps by scenario and run, as `simulate` returns them."""

from functools import cache

import numpy as np
import xarray as xr
from landscapes import FARM, FOREST, NODATA, URBAN, WATER, YEARS, opened

SCENARIOS = ["trend", "compact"]


def random_maps(seed, shape=(37, 41), runs=3, urban=0.3):
    """By (scenario, run, year, y, x), with one first map. Any class may become any other, nodata too."""
    rng = np.random.default_rng(seed)
    chances = [*np.array([0.5, 0.1, 0.3, 0.1]) * (1 - urban), urban]
    size = (len(SCENARIOS), runs, len(YEARS), *shape)
    maps = rng.choice(np.uint8([FARM, WATER, FOREST, NODATA, URBAN]), size, p=chances)
    return np.where((rng.random(size) < 0.4) & (np.arange(len(YEARS)) > 0)[:, None, None], maps, maps[0, 0, 0])


def ensemble(maps, chunks=None):
    plain = _plain(maps.shape[-2:])
    landuse = xr.Variable(("scenario", "run", "year", "y", "x"), maps, plain.landuse.attrs, plain.landuse.encoding)
    ds = plain.assign(landuse=landuse).assign_coords(scenario=SCENARIOS, run=range(maps.shape[1]))
    return ds if chunks is None else ds.chunk(scenario=1, run=1, year=1, y=chunks[0], x=chunks[1])


@cache
def _plain(shape):
    return opened(dict.fromkeys(YEARS, np.full(shape, FARM, np.uint8)))

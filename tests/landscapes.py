"""Small synthetic landscapes and files for the tests."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr
from affine import Affine
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.naive_bayes import GaussianNB

import xurban
from xurban import models

FARM, WATER, FOREST, URBAN, NODATA = 1, 2, 3, 7, 255
CLASSES = {FARM: "farm", WATER: "water", FOREST: "forest", URBAN: "urban"}
LEGEND = {"classes": CLASSES, "urban": "urban", "frozen": ["water"]}
YEARS = [2000, 2005, 2010]
CRS = "EPSG:32649"
CORNER = Affine(30, 0, 500_000, 0, -30, 3_400_000)


@dataclass(frozen=True)
class Case:
    """A model, and the change that it is fitted for."""

    model: object
    change: str = "urban"

    def fit(self, ds, **options):
        return ds.urban.fit(self.model, change=self.change, device="cpu", **options)


# Every built-in model, in each of its forms.
QUICK = {"epochs": 1, "max_samples": 160}
MODELS = {
    "auto": Case(models.Auto(trees=3, feedback=2)),
    "auto-all": Case(models.Auto(trees=2, feedback=2, realistic=False), "all"),
    "logistic": Case(models.Logistic()),
    "logistic-all": Case(models.Logistic(neighbourhood="decay", window=5), "all"),
    "seaf-dense": Case(models.SEAF(**QUICK)),
    "seaf-window": Case(models.SEAF(convolution="window", window=5, **QUICK)),
    "se": Case(models.SE(window=11, **QUICK)),
    "je": Case(models.JE(**QUICK)),
    "mul": Case(models.MUL(window=5, **QUICK)),
    "wsum": Case(models.WSUM(window=7, **QUICK)),
    "ann": Case(models.ANN(iterations=10)),
    "ann-all": Case(models.ANN(iterations=10, neighbourhood="circular"), "all"),
    "cart": Case(models.CART(trees=2)),
    "flus": Case(models.FLUS(iterations=10), "all"),
    "plus": Case(models.PLUS(trees=2), "all"),
    "classifier": Case(models.Classifier(GaussianNB(), neighbourhood="von_neumann", window=7)),
    "suitability": Case(models.Suitability("access")),
}
every_model = pytest.mark.parametrize("case", MODELS.values(), ids=MODELS)
shapes = st.tuples(st.integers(24, 70), st.integers(24, 70))
chunkings = st.tuples(st.integers(7, 48), st.integers(7, 48))

DATA = Path(os.environ.get("XURBAN_DATA") or "no real data")
real_data = pytest.mark.skipif(not DATA.is_dir(), reason="XURBAN_DATA names no folder")


def raster(values, transform=CORNER, crs=CRS, **attrs):
    values = np.asarray(values)
    y = transform.f + transform.e * (np.arange(values.shape[0]) + 0.5)
    x = transform.c + transform.a * (np.arange(values.shape[1]) + 0.5)
    coords = {"y": y, "x": x, "spatial_ref": _grid_mapping(transform, crs).copy()}
    array = xr.DataArray(values, coords, ("y", "x"), attrs=attrs)
    array.encoding["grid_mapping"] = "spatial_ref"
    return array


@cache
def _grid_mapping(transform, crs):
    array = xr.DataArray([[0]], dims=("y", "x")).rio.write_transform(transform)
    return (array.rio.write_crs(crs) if crs else array)["spatial_ref"].variable


def write(path, values, transform=CORNER, crs=CRS, nodata=None, driver="GTiff", **options):
    bands = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    count, height, width = bands.shape
    with rasterio.open(path, "w", driver, width, height, count, crs, transform, bands.dtype, nodata, **options) as file:
        file.write(bands)
    return path


def arrays(shape=(60, 70), seed=0):
    """Maps by year and drivers, with an empty corner and holes in a driver."""
    rng = np.random.default_rng(seed)

    def field(scale):
        smooth = ndimage.gaussian_filter(rng.standard_normal(shape), scale)
        return np.float32((smooth - smooth.mean()) / smooth.std())

    height, access = field(3), field(2)
    state = np.select([height < -1.4, height > 0.8], [WATER, FOREST], FARM).astype(np.uint8)
    state[: shape[0] // 3, : shape[1] // 3] = NODATA
    maps = {}
    for year in YEARS:
        near = ndimage.uniform_filter(np.float32(state == URBAN), 3)
        cells = np.flatnonzero(np.isin(state, [FARM, FOREST]))
        appeal = (1.5 * access + 4 * near + rng.gumbel(size=shape)).flat[cells]
        state = state.copy()
        state.flat[cells[np.argsort(-appeal)[: cells.size // 20]]] = URBAN
        maps[year] = state
    height[rng.random(shape) < 0.03] = np.nan
    return maps, {"height": height, "access": {2000: access + 5, 2012: np.abs(access + 5 + field(2))}}


def landscape(shape=(60, 70), seed=0, chunks=None):
    return _landscape(shape, seed, chunks).copy()


@cache
def _landscape(shape, seed, chunks):
    return opened(*arrays(shape, seed), chunks)


def opened(maps, drivers=None, chunks=None, **options):
    def located(given):
        return {key: located(part) for key, part in given.items()} if isinstance(given, dict) else raster(given)

    return xurban.open_landscape(
        located(maps), located(drivers or {}), **LEGEND | options, nodata=NODATA, chunks=chunks
    )


@cache
def fitted(model=MODELS["logistic"]):
    return (model if isinstance(model, Case) else Case(model)).fit(landscape())


def gains(sim, urban=URBAN):
    """The urban cells gained since the start, by map."""
    counts = (sim.landuse == urban).sum(["y", "x"]).to_numpy()
    return (counts - counts[0]).tolist()


def same_maps(one, other):
    np.testing.assert_array_equal(one.year, other.year)
    np.testing.assert_array_equal(one.landuse, other.landuse)

"""What the manual and the notebooks run on in the tests: small defaults, and synthetic stand-ins for a user's files."""

import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import geopandas as gpd
import matplotlib
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from distributed import LocalCluster
from matplotlib import pyplot

import xurban
from xurban import models, tutorial

ROOT = Path(__file__).parent.parent
SIDE, LOTS = 80, 256
WEST, SOUTH, WIDTH = 480_000, 3_360_000, 40_000  # of the synthetic city, whose coordinates the pages use
QUICK = {"epochs": 1, "trees": 3, "iterations": 4, "max_samples": 400, "feedback": 2, "realistic": False}


@cache
def _city():
    with mock.patch.object(sys.modules[tutorial.synthetic.__module__], "CELL_METRES", WIDTH // SIDE):
        return tutorial.synthetic(SIDE).compute()


def city(size=None, chunks=None):
    """The synthetic city with fewer, larger cells, whatever size is asked for."""
    return _city().chunk(year=1, y=chunks or SIDE, x=chunks or SIDE)


@cache
def _lots():
    return tutorial.parcels(LOTS)


@contextmanager
def one_worker():
    """A cluster within this process, which has the kernels loaded."""
    address = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **address) as cluster:
        yield cluster
        # First, or the scheduler's own order to close races with this one and the event loop never ends.
        cluster.sync(cluster.workers[0].close)


def offline():
    pytest.fail("A test must not download: give this data set a stand-in.")


@pytest.fixture
def small(monkeypatch, tmp_path):
    """An empty working folder, small tutorial data, and models that hardly train."""
    monkeypatch.chdir(tmp_path)
    datasets = dict.fromkeys(tutorial.DATASETS, offline) | {"synthetic": city, "parcels": lambda: _lots().copy()}
    monkeypatch.setattr(tutorial, "DATASETS", datasets)
    for model in models.registry.BUILT_IN.values():
        defaults = model.__init__.__kwdefaults__
        for option in QUICK.keys() & defaults.keys():
            monkeypatch.setitem(defaults, option, QUICK[option])
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def changed_runs(names):
    """Computes each run that an example left among its `names`, and tells by name whether land changed in it."""
    runs = {name: own for name, own in names.items() if isinstance(own, xr.Dataset) and "fit_start" in own.attrs}
    maps = {name: run.landuse.compute() for name, run in runs.items()}
    return {name: bool((own.isel(year=0) != own.isel(year=-1)).any()) for name, own in maps.items()}


def recoded(codes):
    """The city's maps with other codes for farmland, water, forest and urban land."""
    table = np.full(256, 255, np.uint8)
    table[[1, 2, 3, 7]] = codes
    maps = city().landuse.drop_attrs(deep=False)
    return maps.copy(data=table[maps.values]).rio.write_nodata(255)


def write_layer(path, layer):
    path.parent.mkdir(parents=True, exist_ok=True)
    layer = layer.drop_vars("year", errors="ignore").rio.write_crs(city().rio.crs)
    if path.suffix == ".nc":
        layer.to_netcdf(path)
    else:
        layer.rio.to_raster(path)


def write_features(path, shapes, layer=None, **columns):
    gpd.GeoDataFrame(columns, geometry=list(shapes), crs=city().rio.crs).to_file(path, layer=layer)


def write_rasters(folder):
    ds, maps = city(), recoded([1, 2, 1, 7])
    opened = (ds.elevation < 200).astype("uint8")
    layers = {f"{prefix}lu{year}.tif": maps.sel(year=year) for year in (2000, 2010, 2020) for prefix in ("", "data/")}
    layers |= {"north.tif": maps[-1, : SIDE // 2], "south.tif": maps[-1, SIDE // 2 :]}
    layers |= {"flus_2020.tif": maps.sel(year=2015), "plus_2020.tif": maps.sel(year=2020)}
    layers |= dict(zip(["lu2001.tif", "lu2006.tif"], recoded([3, 2, 4, 1])[:2], strict=True))
    layers |= dict.fromkeys(["dem.tif", "srtm.tif", "data/dem.tif"], ds.elevation)
    layers |= dict.fromkeys(["roads.tif", "p00.tif", "p00.nc"], ds.to_roads)
    layers |= dict.fromkeys(["p10.tif", "p10.nc"], ds.to_roads * 2)
    layers |= dict.fromkeys(["soil.img", "restricted.tif", "restriction.tif"], opened)
    for name, layer in layers.items():
        write_layer(folder / name, layer)
    ds.urban.to_zarr(folder / "province.zarr")
    ds.urban.fit("logistic").save(folder / "model.safetensors")


def write_vectors(folder):
    """The roads cross in the middle of the lots, which lie in the west of the city."""
    lots = _lots().urban.to_geodataframe().set_crs(city().rio.crs, allow_override=True)
    before, after = (_lots().landuse.sel(year=year).values for year in (2010, 2020))
    names = dict(zip(_lots().landuse.flag_values, _lots().landuse.flag_meanings.split(), strict=True))
    uses = {f"use_{year}": pd.Series(use).map(names) for year, use in [(2010, before), (2020, after)]}
    uses |= {"use_2012": uses["use_2010"], "use_2021": uses["use_2020"]}
    write_features(folder / "parcels.gpkg", lots.geometry, lot=range(LOTS), rent=_lots().rent.values, **uses)

    west, south, east, north = lots.total_bounds
    x, y = (west + east) / 2, (south + north) / 2
    roads = list(shapely.linestrings([[(WEST, y), (WEST + WIDTH, y)], [(x, SOUTH), (x, SOUTH + WIDTH)]]))
    bypass = shapely.LineString([(west, south), (east, north)])
    for name in ("roads.gpkg", "roads.shp", "streets.gpkg"):
        write_features(folder / name, roads, highway=["motorway", "trunk"], kmh=[100, 60])
    write_features(folder / "osm.gpkg", roads, layer="lines", highway=["motorway", "path"])
    for name in ("with_bypass.gpkg", "roads_with_bypass.gpkg"):
        write_features(folder / name, [*roads, bypass])
    for name in ("bypass.gpkg", "highways.gpkg"):
        write_features(folder / name, [bypass])
    for name in ("ramps.gpkg", "centre.geojson"):
        write_features(folder / name, [shapely.Point(x, y)])
    write_features(folder / "zones.gpkg", shapely.box([west, x], south, [x, east], north), zone=["a", "b"])
    halves = shapely.box([WEST, WEST + WIDTH / 2], SOUTH, [WEST + WIDTH / 2, WEST + WIDTH], SOUTH + WIDTH)
    write_features(folder / "counties.gpkg", halves, name=["West", "East"])
    write_features(folder / "boundary.gpkg", [shapely.union_all(halves).buffer(-1000)])


def write_tables(folder):
    (folder / "od.csv").write_text("origin,destination,time\na,a,2\na,b,9\nb,b,3\n")
    (folder / "firms.csv").write_text("x,y,staff\n495000,3381000,40\n503000,3374000,7\n")
    matrix = ",urban,water,cropland,forest\nurban,1,0,0,0\nwater,0,1,0,0\ncropland,1,0,1,1\nforest,1,0,1,1\n"
    (folder / "cost_matrix.csv").write_text(matrix)
    pd.DataFrame({"name": ["West", "East"], "quota": [500, 90_000]}).to_excel(folder / "quotas.xlsx", index=False)


@cache
def users_files(parent):
    """A folder with every file that the manual names. All are synthetic."""
    folder = parent / "manual"
    for write in (write_rasters, write_vectors, write_tables):
        write(folder)
    return folder


def synthetic_wuhan():
    return city().urban.add_distance("to_towns", "urban")


def synthetic_dongguan():
    """Its years and classes, with orchards where the city has steep forest."""
    maps = recoded([3, 2, 4, 1])
    maps = maps.where((maps != 4) | (city().slope < city().slope.compute().median()), 5)
    return xurban.open_landscape(
        {2001: maps.sel(year=2000, drop=True), 2006: maps.sel(year=2020, drop=True)},
        {"elevation": city().elevation},
        classes={1: "urban", 2: "water", 3: "cropland", 4: "forest", 5: "orchard"},
        urban="urban",
        frozen="water",
        nodata=255,
    )

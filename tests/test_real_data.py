"""Published counts and scores. These run when XURBAN_DATA names the folder of real data."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import xarray as xr
from landscapes import DATA, gains, real_data

import xurban

pytestmark = real_data


def transitions(ds, start, end):
    before, after = ds.landuse.sel(year=[start, end]).to_numpy()
    codes = ds.landuse.flag_values
    return [[int(((before == old) & (after == new)).sum()) for new in codes] for old in codes]


@pytest.fixture(scope="module")
def wuhan():
    ds = xurban.tutorial.open_dataset("wuhan", chunks=600)
    return ds.sel({dim: [2000, 2010, 2020] for dim in ds.dims if dim.endswith("year")})


def test_wuhan_has_the_papers_maps(wuhan):
    assert (wuhan.landuse.shape, wuhan.rio.crs, wuhan.rio.resolution()) == ((3, 1706, 1453), "EPSG:32649", (90, -90))
    assert transitions(wuhan, 2000, 2010) == [[774612, 22896, 37662], [23261, 133017, 4534], [33, 834, 63961]]
    assert transitions(wuhan, 2010, 2020) == [[742889, 16265, 38752], [25087, 129574, 2086], [228, 1169, 104760]]


def test_wuhan_observed_growth_pattern(wuhan):
    patches = xurban.metrics.expansion(wuhan.landuse[1], wuhan.landuse[2], urban=250)
    by_type = patches.groupby("type")["cells"]
    assert (len(patches), round(patches["lei"].mean(), 3)) == (8071, 30.696)
    assert (by_type.size()["outlying"], by_type.sum()["outlying"], by_type.size()["infill"]) == (2514, 5464, 1927)


@pytest.mark.parametrize(("steps", "fom"), [(1, 0.183), (10, 0.199)])
def test_wuhan_demand_and_the_share_baseline(wuhan, steps, fom):
    model = wuhan.urban.fit("logistic", end=2010, window=9, drivers=[])
    options = {"start": 2010, "end": 2020, "steps": steps, "noise": False}
    sim = wuhan.urban.simulate(model, **options).persist()
    assert gains(sim, 250)[-1] == 35_982
    assert wuhan.urban.evaluate(sim)["fom"] == pytest.approx(fom, abs=0.001)
    assert gains(wuhan.urban.simulate(model, demand="observed", **options), 250)[-1] == 38_752


def test_seaf_forecasts_wuhan(wuhan):
    model = wuhan.urban.fit("seaf", end=2010, epochs=3)
    assert wuhan.urban.evaluate(wuhan.urban.simulate(model, start=2010, end=2020, steps=1, noise=False))["fom"] >= 0.18


def test_flus_hits_dongguans_totals():
    classes = {1: "urban", 2: "water", 3: "cropland", 4: "forest", 5: "orchard"}
    ds = xurban.tutorial.open_dataset("dongguan").urban.configure(classes=classes, urban="urban").persist()
    scores = ds.urban.evaluate(ds.urban.simulate(ds.urban.fit("flus"), start=2001, end=2006, demand="observed"))
    assert (scores["quantity_disagreement"], scores["in_sample"]) == (pytest.approx(0, abs=1e-12), 1)
    assert scores["kappa"] >= 0.488


def test_dongguan():
    ds = xurban.tutorial.open_dataset("dongguan")
    table, before = ds.urban.check(), ds.landuse[0]
    assert ds.landuse.shape == (2, 531, 768)
    assert (table["resampling"] == "none").all()
    assert table.loc[["landuse 2001", "landuse 2006"], "missing"].sum() == 12
    assert (ds.elevation.isnull() & (before != before.nodata)).sum() == 1777
    assert table["min"].min() > -100
    unchanged = xurban.metrics.compare(before, ds.landuse[1], before)
    assert (unchanged["misses"], round(unchanged["kappa"], 6)) == (99_376, 0.499726)
    restriction = DATA / "dongguan/restrictedarea.tif"
    sim = ds.urban.simulate("logistic", end=2010, restricted=(restriction, 0)).landuse.to_numpy()
    with rasterio.open(restriction) as file:
        assert (sim[0] != sim[-1]).any()
        assert (sim[0] == sim[-1])[file.read(1) == 0].all()


def test_plum_island():
    folder = DATA / "plum-island"
    ds = xurban.open_landscape(
        {year: folder / f"lu_pie_{year}.tif" for year in (1985, 1991, 1999)},
        {name: folder / f"{name}.tif" for name in ("dist_built_1985", "elevation", "slope")},
        classes={1: "forest", 2: "built", 3: "other"},
        urban="built",
    )
    assert transitions(ds, 1985, 1991) == [[46672, 1926, 415], [0, 37085, 37], [359, 1339, 25730]]
    ours = ds.urban.add_distance("to_built", "built").to_built[0]
    assert np.nanmedian(np.abs(ours - ds.dist_built_1985)) < 1


def test_molusce():
    folder = DATA / "molusce"
    drivers = {name: folder / f"{name}.tif" for name in ("dist_river", "dist_roads")}
    ds = xurban.open_landscape({1: folder / "init.tif", 2: folder / "final.tif"}, drivers, urban=4)
    assert transitions(ds, 1, 2) == [
        [4065, 4, 2, 1],
        [1657, 62871, 260, 364],
        [514, 539, 80689, 1969],
        [2, 15, 7, 8677],
    ]
    assert (ds.urban.check()["max"][list(drivers)] > 255).all()


def test_wuhan_30m():
    folder = DATA / "wuhan-30m"
    ds = xurban.open_landscape(
        {year: folder / f"wh{year}_refy.tif" for year in (2003, 2005, 2010, 2013)},
        {name: folder / f"drivers/wh_{name}.tif" for name in ("Pop", "df_dem", "soiltype")},
        urban=4,
        frozen=6,
        categorical="soiltype",
    )
    assert (ds.landuse.shape, ds.landuse.flag_values) == ((4, 2931, 2931), [1, 2, 3, 4, 5, 6, 7])
    assert (ds.landuse == 4).sum(["y", "x"]).values.tolist() == [362_518, 401_413, 612_505, 929_417]
    table = ds.urban.check()
    assert not table[["min", "max"]].isin([2147483648, 65536, -9999]).any(axis=None)
    sim = ds.urban.simulate("logistic", start=2010, end=2013, restricted=(folder / "WaterWuhan.tif", 0))
    assert ds.urban.evaluate(sim)["fom"] > 0.1


@pytest.mark.parametrize(("name", "urban"), [("augusta_nlcd", 24), ("vaud_g100_clc00_V18_5", 1)])
def test_class_areas_equal_fragstats(name, urban):
    ds = xurban.open_landscape({2000: DATA / f"fragstats/{name}.tif"}, urban=urban)
    table = pd.read_csv(DATA / f"fragstats/{name}.class", skipinitialspace=True).rename(columns=str.strip)
    cell_hectares = abs(np.prod(ds.rio.resolution())) / 1e4
    codes = table["TYPE"].astype(str).str.extract(r"(\d+)")[0].astype(int)
    assert sorted(codes) == ds.landuse.flag_values
    np.testing.assert_allclose([(ds.landuse == code).sum() * cell_hectares for code in codes], table["CA"], rtol=1e-4)


def test_drivers_on_four_grids():
    folder = DATA / "urbanvca"
    drivers = {path.stem: path for path in folder.glob("*.tif")}
    land = xr.ones_like(rioxarray.open_rasterio(drivers["dem"]), np.uint8).drop_attrs(deep=False)
    ds = xurban.open_landscape({2015: land}, drivers, urban=1, mask=folder / "2015.shp")
    assert (ds.urban.check()["coverage"] > 0.85).all()

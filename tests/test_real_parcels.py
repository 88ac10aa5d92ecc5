"""Parcels with published values. These run when XURBAN_DATA names the folder of real data."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from landscapes import DATA, real_data
from lots import areas

import xurban

pytestmark = real_data


def test_shenzhen_subdivides_as_published():
    ds = xurban.open_parcels(f"{DATA}/shenzhen/shenzhentaz.shp", landuse={2017: "split_flag"}, classes={1: "taz"})
    cut = ds.urban.subdivide(3e6, passes=3)
    assert cut.sizes["parcel"] == pytest.approx(957, rel=0.05)
    assert float(cut.area.sum()) == pytest.approx(float(ds.area.sum()))


def test_torontos_sparse_table_loads():
    zones, file = (f"{DATA}/toronto/toronto_taz625.gpkg", "GTA06"), f"{DATA}/toronto/toronto_od.csv"
    with pytest.raises(xurban.InputError, match="of the 390,625 pairs of zones have no travel time"):
        xurban.travel_times(zones, file, units="minutes")
    times = xurban.travel_times(zones, file, units="minutes", missing="estimate").to_series()
    given = pd.read_csv(file, dtype={"Origin": str, "Destination": str}, index_col=[0, 1]).query("travel_time > 0")
    assert np.array_equal(times.loc[given.index], given["travel_time"])
    assert (times.to_numpy().reshape(625, 625) + np.eye(625) > 0).all()


def test_the_urbanvca_sample_in_sample():
    files, names = f"{DATA}/urbanvca", ("dem", "highway", "metro", "osm", "resident", "restaurant")
    layers, drivers = (
        {year: f"{files}/{year}.shp" for year in (2015, 2018)},
        {own: f"{files}/{own}.tif" for own in names},
    )
    ds = xurban.open_parcels(layers, landuse="DLMC", drivers=drivers, subdivide=8000)
    run = ds.urban.simulate(ds.urban.fit(holdout=0), start=2015, end=2018, demand="observed")
    assert ds.urban.evaluate(run)["fom"] >= 0.412


def test_cambridge_end_to_end():
    files = f"{DATA}/cambridge"
    ds = xurban.open_parcels(f"{files}/parcels.gpkg", landuse={2012: "lu2012", 2021: "lu2021"}, id="ML")
    known = (ds.landuse != 255).all("year").values
    assert (known.sum(), (known & (ds.landuse[0] != ds.landuse[1]).values).sum()) == (4674, 278)
    streets = gpd.read_file(f"{files}/streets.gpkg")
    times = xurban.travel_times(f"{files}/block_groups.gpkg", roads=streets, speed=30, oneway="Direction")
    assert 3 < times.median() < 10 and not times.equals(times.copy(data=times.T.values))
    ds = ds.urban.add_transport(times, roads=streets[streets["MajorRoad"] > 0])
    run = ds.urban.simulate(ds.urban.fit(trees=20), start=2012, end=2021, demand="observed").compute()
    changed = (run.landuse[0] != run.landuse[-1]).values
    assert not changed[~known].any()
    assert np.abs(areas(run, known)[-1] - areas(ds, known)[-1]).max() < ds.area[changed].max()

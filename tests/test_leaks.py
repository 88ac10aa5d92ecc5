"""Drivers made from land use keep their mark and date, however they are passed on."""

import numpy as np
import pytest
import xarray as xr
from landscapes import LEGEND, URBAN, YEARS, arrays, opened, same_maps

import xurban


def reopened(ds, driver):
    return xurban.open_landscape(ds.landuse, {"z": driver}, **LEGEND)


def towns(ds):
    return ds.urban.add_distance("z", URBAN).z


@pytest.mark.parametrize(
    "derive",
    [
        lambda ds: ds.urban.add_distance("z", (ds.landuse, URBAN)),
        lambda ds: ds.urban.add_distance("z", {year: ds.landuse.sel(year=year) == URBAN for year in YEARS}),
        lambda ds: ds.urban.add_distance("z", URBAN).assign(z=xr.where(towns(ds) > 90, 90, towns(ds))),
        lambda ds: reopened(ds, {year: towns(ds).sel(z_year=year) for year in YEARS}),
        lambda ds: ds.assign(z=towns(ds).rename(z_year="year")).drop_attrs().urban.configure(**LEGEND, nodata=255),
    ],
)
def test_later_maps_do_not_reach_a_run(derive):
    maps, _ = arrays()
    model = derive(opened(maps)).urban.fit("logistic")
    scrambled = maps | {2005: np.random.default_rng(0).permuted(maps[2005], axis=0)}
    same_maps(*(derive(opened(each)).urban.simulate(model, start=2000, end=2010) for each in (maps, scrambled)))


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        (lambda ds: ds.urban.add_distance("z", (ds.landuse.sel(year=2010), URBAN)), "starts in 2010"),
        (lambda ds: ds.urban.add_distance("z", ds.landuse.sel(year=2010) == URBAN), "starts in 2010"),
        (lambda ds: reopened(ds, towns(ds).sel(z_year=2010)), "starts in 2010"),
        (lambda ds: reopened(ds, {2000: towns(ds).sel(z_year=2010)}), "year 2010"),
        (lambda ds: ds.assign(z=towns(ds).min("z_year")), "lost its year"),
    ],
)
def test_a_layer_of_a_later_map_is_refused(derive, message):
    with pytest.raises(xurban.InputError, match=message):
        derive(opened(arrays()[0])).urban.fit("logistic")


def test_a_dated_driver_of_ones_own_is_not_held():
    maps, drivers = arrays()
    cube = xr.DataArray(list(drivers["access"].values()), {"year": list(drivers["access"])}, ("year", "y", "x"))
    ds = opened(maps)
    same_maps(
        reopened(ds, cube).urban.simulate("logistic", end=2015),
        opened(maps, {"z": drivers["access"]}).urban.simulate("logistic", end=2015),
    )


def test_a_score_says_when_the_fit_saw_its_years():
    ds = opened(*arrays())
    runs = [ds.urban.simulate(ds.urban.fit("logistic", end=end), start=2005, end=2010) for end in (2005, 2010)]
    assert [ds.urban.evaluate(sim)["in_sample"] for sim in runs] == [0, 1]

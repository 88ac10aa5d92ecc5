import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from landscapes import (
    CLASSES,
    CRS,
    FARM,
    FOREST,
    NODATA,
    URBAN,
    WATER,
    arrays,
    fitted,
    gains,
    landscape,
    opened,
    raster,
    same_maps,
    write,
)

import xurban

MAPS, DRIVERS = arrays()
OPEN = {year: np.isin(state, [FARM, FOREST]) for year, state in MAPS.items()}
NOW = int((MAPS[2010] == URBAN).sum())
GAINED = int((OPEN[2000] & (MAPS[2010] == URBAN)).sum())


def simulate(**options):
    return landscape().urban.simulate(fitted(), **options)


def test_markov_demand_follows_the_formula_over_any_horizon():
    rate = GAINED / OPEN[2000].sum()
    assert gains(simulate(end=2037)) == [round(OPEN[2010].sum() * (1 - (1 - rate) ** (t / 10))) for t in range(28)]


def test_linear_demand_repeats_the_yearly_gain():
    assert gains(simulate(end=2030, steps=2, demand="linear")) == [0, GAINED, 2 * GAINED]


def test_observed_demand_is_the_gross_gain_on_cells_valid_at_both_dates():
    maps = {year: state.copy() for year, state in MAPS.items()}
    maps[2010][maps[2000] == URBAN] = FARM
    maps[2010][maps[2000] == WATER] = URBAN
    maps[2010][-3:] = NODATA
    sim = opened(maps, DRIVERS).urban.simulate(fitted(), start=2000, end=2010, steps=2, demand="observed")
    assert gains(sim) == [(OPEN[2000] & (state == URBAN)).sum() for state in maps.values()]


@pytest.mark.parametrize(
    ("demand", "units"),
    [
        ({2012: {"urban": NOW + 40}, 2016: {URBAN: NOW + 60}}, "cells"),
        (pd.DataFrame({"urban": [NOW + 40, NOW + 60]}, [2012, 2016]) * 0.09, "hectares"),
        (pd.DataFrame({"year": [2016, 2012], "urban": np.array([NOW + 60, NOW + 40]) * 0.09 * 15}), "mu"),
    ],
)
def test_totals_are_interpolated(demand, units):
    assert gains(simulate(end=2014, demand=demand, units=units)) == [0, 20, 40, 45, 50]


@pytest.mark.parametrize("demand", ["markov", "linear", "observed", {2020: {"urban": 777}}])
def test_a_step_does_not_depend_on_the_end(demand):
    short, long = (simulate(start=2000, end=end, demand=demand) for end in (2003, 2010))
    same_maps(short, long.sel(year=short.year))


@pytest.mark.parametrize(("steps", "years"), [(1, [2010, 2014]), (2, [2010, 2012, 2014]), (12, range(2010, 2015))])
def test_the_result_holds_each_whole_year_that_ends_a_step(steps, years):
    sim = simulate(end=2014, steps=steps)
    assert sim.year.values.tolist() == list(years)
    assert gains(sim)[-1] == gains(simulate(end=2014))[-1]
    np.testing.assert_array_equal(sim.landuse[0], MAPS[2010])


def test_the_result_is_a_landscape_that_records_its_making():
    ds = landscape()
    sim = ds.urban.simulate(fitted(), end=2012, seed=9, noise=False)
    assert sim.rio.crs == CRS
    assert sim.landuse.attrs == ds.landuse.attrs
    xr.align(sim.landuse[0], ds.height, join="exact")
    wanted = {"model": "logistic", "seed": 9, "noise": 0, "demand": "markov", "steps": 2, "fit_end": 2010}
    assert wanted.items() <= sim.attrs.items()


def test_without_a_model_the_default_is_fitted_up_to_the_start():
    ds = landscape()
    same_maps(
        ds.urban.simulate("logistic", start=2005, end=2008),
        ds.urban.simulate(ds.urban.fit("logistic", end=2005), start=2005, end=2008),
    )


def test_without_noise_the_seed_only_breaks_ties():
    same_maps(simulate(end=2012, noise=False, seed=1), simulate(end=2012, noise=False, seed=2))


def test_a_dated_driver_counts_from_its_year():
    ds = landscape()
    dated, held = (part.urban.simulate(fitted(), end=2014) for part in (ds, ds.sel(access_year=[2000])))
    assert (dated.landuse != held.landuse).any(["y", "x"]).values.tolist() == [False, False, False, True, True]


def test_a_landscape_survives_selection():
    part = landscape(chunks=16).isel(y=slice(25, 55), x=slice(3, 60, 2)).sel(year=2005, access_year=2000)
    sim = part.urban.simulate(fitted(), end=2008)
    assert sim.rio.transform(recalc=True) == part.rio.transform(recalc=True)
    assert gains(sim)[-1] > 0


def test_growth_takes_the_urban_class_that_grew_most():
    maps = {year: np.where(MAPS[2000] == URBAN, 9, state) for year, state in MAPS.items()}
    ds = opened(maps, classes=CLASSES | {9: "old town"}, urban=["old town", "urban"])
    sim = ds.urban.simulate("logistic", end=2012)
    assert gains(sim)[-1] > 0
    assert gains(sim, 9)[-1] == 0
    old, new = ((maps[2010] == code).sum() for code in (9, URBAN))
    assert gains(ds.urban.simulate("logistic", end=2011, demand={2011: {"old town": old, "urban": new + 5}})) == [0, 5]
    with pytest.raises(xurban.InputError, match="change no other class"):
        ds.urban.simulate("logistic", end=2011, demand={2011: {"old town": old + 5, "urban": new}})


def test_every_way_to_restrict_closes_the_same_cells(tmp_path):
    closed = np.zeros((60, 70), bool)
    closed[20:50, 10:40] = True
    box = shapely.box(500_300, 3_398_500, 501_200, 3_399_400)
    gpd.GeoSeries([box], crs=CRS).to_crs(4326).to_file(tmp_path / "park.gpkg")
    flus = write(tmp_path / "flus.tif", np.uint8(~closed), nodata=0)
    expected = simulate(end=2020, restricted=closed).compute()
    assert (expected.landuse.values[-1] == MAPS[2010])[closed].all()
    assert (simulate(end=2020).landuse.values[-1] != MAPS[2010])[closed].any()
    for restricted in [
        raster(closed),
        raster(closed)[::-1],
        raster(closed)[15:, :45],
        box,
        tmp_path / "park.gpkg",
        (flus, 0),
    ]:
        same_maps(simulate(end=2020, restricted=restricted), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 2003}, "no land-use map of 2003. The years are 2000, 2005, 2010"),
        ({"end": 2010}, "after the start, 2010"),
        ({"end": 2015.5}, "end must be a whole number"),
        ({"end": 10**9}, "from 1 to 1000 years"),
        ({"steps": 3}, "such as 1, 2, 4, 8"),
        ({"seed": -1}, "seed must be"),
        ({"noise": 0.5}, "noise must be True or False"),
        ({"overwrite": "False"}, "overwrite must be True or False"),
        ({"device": "gpu"}, "Unknown device 'gpu'"),
        ({"demand": "marcov"}, "Unknown demand 'marcov'"),
        ({"demand": "observed"}, "needs a map of 2014"),
        ({"demand": 500}, "totals by year and class"),
        ({"demand": {2014: {"city": 500}}}, "unknown class 'city'"),
        ({"demand": {2014: {"farm": 500}}}, r"takes totals for \['urban'\]"),
        ({"demand": {2012: {"urban": 600}}}, "2014 or later"),
        ({"demand": {2014: {"urban": np.nan}}}, "finite number"),
        ({"demand": {2014: {"urban": 600}}, "units": "acres"}, "Unknown units"),
        ({"restricted": np.ones((60, 70))}, "which number means yes"),
        ({"restricted": np.ones((6, 7), bool)}, "restricted has 6 x 7 cells"),
        ({"restricted": shapely.box(0, 0, 1, 1)}, "lies far from the landscape"),
    ],
)
def test_bad_arguments_name_the_cause(options, message):
    with pytest.raises(xurban.InputError, match=message):
        simulate(**{"end": 2014} | options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ds: ds.drop_vars("height"), "'height' is missing from the landscape"),
        (lambda ds: ds.sel(access_year=[2012]), "'access' starts in 2012"),
        (lambda ds: ds.where(ds.height > 0), "landuse has become float"),
        (lambda ds: ds.drop_attrs(), "not a landscape"),
        (lambda ds: ds.isel(x=[0, 1, 5]), "not evenly spaced"),
        (lambda ds: ds.assign(landuse=ds.landuse.where(ds.landuse != FARM, 99)), r"99 \(\d"),
    ],
)
def test_a_spoilt_landscape_names_the_cause(change, message):
    with pytest.raises(xurban.InputError, match=message):
        change(landscape()).urban.simulate(fitted(), end=2012)


def test_demand_that_cannot_be_met_names_the_cause():
    with pytest.raises(xurban.DemandError, match="totals, not gains"):
        simulate(end=2012, demand={2012: {"urban": 50}})
    with pytest.raises(xurban.DemandError, match=r"only 0 can convert \([\d,]+ more are restricted"):
        simulate(end=2012, restricted=np.ones((60, 70), bool))


def test_a_lazy_run_keeps_the_restriction_of_its_call():
    closed = np.eye(60, 70, dtype=bool)
    lazy, expected = simulate(end=2015, restricted=closed), simulate(end=2015, restricted=closed).compute()
    closed[:] = ~closed
    same_maps(lazy, expected)


def test_a_landscape_survives_rioxarray(tmp_path):
    clipped = landscape().rio.clip([shapely.Point(501_200, 3_399_000).buffer(600)])
    clipped.urban.to_zarr(tmp_path / "a")
    sim = clipped.urban.simulate(fitted(), start=clipped.year[1], end=2008)
    same_maps(xurban.open_zarr(tmp_path / "a").urban.simulate(fitted(), start=2005, end=2008), sim)
    assert gains(sim)[-1] > 0


def test_a_driver_assigned_by_hand_keeps_its_nodata():
    ds = landscape()
    by_hand = ds.assign(height=ds.height.fillna(-9999).assign_attrs(_FillValue=-9999))
    assert by_hand.urban.fit("logistic").digest == ds.urban.fit("logistic").digest


def test_a_run_continues_from_another_with_a_fitted_model():
    first = simulate(end=2012)
    second = landscape().drop_dims("year").assign(landuse=first.landuse).urban.simulate(fitted(), end=2014)
    np.testing.assert_array_equal(second.landuse[0], first.landuse[-1])
    with pytest.raises(xurban.InputError, match="Pass a fitted one"):
        first.urban.simulate("logistic", end=2014)

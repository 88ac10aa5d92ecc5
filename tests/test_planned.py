"""Planned features, against drivers made from the whole network of each year."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from landscapes import CRS, arrays, landscape, opened

import xurban
from xurban import InputError

OLD, RING, SPUR, LATER = (
    shapely.LineString(np.reshape(ends, (2, 2)) + np.array([500_000, 3_398_200]))
    for ends in [(0, 100, 2100, 300), (200, 1700, 1900, 900), (1000, 0, 1100, 1800), (0, 900, 400, 1000)]
)


def features(*shapes):
    return gpd.GeoDataFrame({"lanes": [shape.length / 500 for shape in shapes]}, geometry=list(shapes), crs=CRS)


def shapely_distance(ds, *shapes):
    return shapely.distance(shapely.points(*np.meshgrid(ds.x, ds.y)), shapely.union_all(shapes))


def test_a_distance_is_to_all_that_is_open_for_any_chunks():
    found = []
    for chunks in (None, 32):
        ds = landscape(chunks=chunks).urban.add_distance("roads", {2000: features(OLD), 2020: features(OLD, LATER)})
        found.append(ds.urban.add_planned("roads", {2025: features(SPUR), 2015: features(RING)}).roads.compute())
    assert found[0].identical(found[1])
    assert ds.roads_year.values.tolist() == [2000, 2020]
    np.testing.assert_array_equal(found[0].sel(roads_year=2000), ds.roads[0])
    for year, shapes in {2015: [RING], 2020: [RING, LATER], 2025: [RING, LATER, SPUR]}.items():
        np.testing.assert_allclose(found[0].sel(roads_year=year), shapely_distance(ds, OLD, *shapes), atol=0.01)


def test_a_density_keeps_its_bandwidth_and_weights_through_a_store(tmp_path):
    options = {"bandwidth": 120, "weight": "lanes"}
    landscape()[["landuse"]].urban.add_density("roads", features(OLD), **options).urban.to_zarr(tmp_path / "a.zarr")
    ds = xurban.open_zarr(tmp_path / "a.zarr")
    planned = ds.urban.add_planned("roads", {2015: features(RING)}).urban.add_planned("roads", {2020: features(SPUR)})
    networks = {2000: features(OLD), 2015: features(OLD, RING), 2020: features(OLD, RING, SPUR)}
    np.testing.assert_allclose(planned.roads, landscape().urban.add_density("all", networks, **options)["all"], 1e-5)
    with pytest.raises(InputError, match="density of lines, but points"):
        ds.urban.add_planned("roads", {2015: features(RING.centroid)})


def test_a_fitted_model_runs_unchanged_until_the_opening_year():
    ds = landscape().urban.add_distance("roads", features(OLD), as_of=2010)
    model, planned = ds.urban.fit("logistic"), ds.urban.add_planned("roads", {2012: features(RING, SPUR)})
    before, after = (own.urban.simulate(model, end=2016, noise=False).landuse.to_numpy() for own in (ds, planned))
    np.testing.assert_array_equal(before[:3], after[:3])
    assert (before[-1] != after[-1]).any()
    assert planned.roads.attrs["as_of"] == 2010


def test_your_own_distance_needs_its_measure_and_true_units():
    kilometres = shapely_distance(landscape(), OLD) / 1000
    kilometres[:3] = np.nan
    ds, plan = opened(arrays()[0], {"roads": kilometres}), {1990: features(RING)}
    with pytest.raises(InputError, match="pass measure="):
        ds.urban.add_planned("roads", plan)
    with pytest.raises(InputError, match="no distance in m"):
        ds.urban.add_planned("roads", plan, measure="distance").compute()
    ds["roads"].attrs.update(measure="distance", units="km")
    found = ds.urban.add_planned("roads", plan).roads.sel(roads_year=1990)
    np.testing.assert_allclose(found, np.minimum(kilometres, shapely_distance(ds, RING) / 1000), atol=1e-5)


def test_a_first_station_fills_a_distance_that_had_no_target():
    ds = landscape().urban.add_distance("stations", np.zeros((60, 70), bool))
    found = ds.urban.add_planned("stations", {2015: features(RING.centroid)}).stations
    assert found[0].isnull().all()
    np.testing.assert_allclose(found[1], shapely_distance(ds, RING.centroid), atol=0.01)


def test_what_cannot_be_added_to_is_refused():
    ds = landscape().urban.add_distance("towns", "urban").urban.add_distance("roads", features(OLD))
    ds, plan = ds.urban.add_travel_time("minutes", features(OLD.centroid), features(OLD)), {2015: features(RING)}
    for name, planned, options, message in [
        ("towns", plan, {}, "made from land use"),
        ("minutes", plan, {"measure": "distance"}, "holds travel times"),
        ("rail", plan, {}, "'rail' is missing"),
        ("roads", features(RING), {}, "by opening year"),
        ("roads", plan, {"measure": "density"}, "was made with 'distance'"),
        ("roads", plan, {"bandwidth": 100}, "bandwidth= does not apply"),
        ("height", plan, {"measure": "density"}, "Pass bandwidth="),
    ]:
        with pytest.raises(InputError, match=message):
            ds.urban.add_planned(name, planned, **options)

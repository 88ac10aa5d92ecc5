"""The conformance suite: six promises, for every built-in model."""

import gc
import tempfile
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import pairwise

import dask
import dask.array as da
import geopandas as gpd
import lots
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from dask.callbacks import Callback
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import (
    CLASSES,
    CRS,
    FARM,
    FOREST,
    MODELS,
    NODATA,
    URBAN,
    WATER,
    arrays,
    chunkings,
    every_model,
    fitted,
    gains,
    landscape,
    opened,
    same_maps,
    shapes,
)

import xurban
from xurban.access.transport import zone_numbers
from xurban.models.registry import BUILT_IN
from xurban.parcels import zonal
from xurban.vca import field

OF_PARCELS = ["avca", "vca"]
every_parcel_model = pytest.mark.parametrize("name", OF_PARCELS)
any_model = st.sampled_from(list(MODELS.values()))


def test_the_suite_covers_every_built_in_model():
    of_parcels = {type(lots.fitted(name).model) for name in OF_PARCELS}
    assert {type(case.model) for case in MODELS.values()} | of_parcels == set(BUILT_IN.values())


def few(model):
    return replace(model, max_samples=40) if "max_samples" in vars(model) else model


@cache
def persisted(shape, chunks):
    """Opened once for all the models."""
    return landscape(shape, chunks=chunks).persist()


def forecast(ds, case, **options):
    model = case.fit(ds, seed=3)
    return model, ds.urban.simulate(model, end=2013, seed=4, device="cpu", **options).compute()


@settings(max_examples=8)
@given(any_model, shapes, chunkings, st.integers(0, 99), st.sampled_from([1, 4]))
def test_one_seed_one_map_for_any_chunks_and_threads(case, shape, chunks, seed, threads):
    with dask.config.set(scheduler="synchronous"):
        whole_model, whole = forecast(landscape(shape, seed).compute(), case)
    with dask.config.set(scheduler="threads", num_workers=threads):
        chunked_model, chunked = forecast(landscape(shape, seed).chunk(y=chunks[0], x=chunks[1]), case)
    assert chunked_model.digest == whole_model.digest
    xr.testing.assert_identical(chunked, whole)


@every_model
def test_one_seed_one_map_in_blocks_on_a_cluster_and_in_a_store(case, client, tmp_path):
    local_model, local = forecast(landscape((45, 60)), case)
    ds = persisted((45, 60), 32)
    with dask.config.set(scheduler=client):
        remote_model, remote = forecast(ds, case)
        stored = ds.urban.simulate(remote_model, end=2013, seed=4, device="cpu", store=tmp_path)
    assert remote_model.digest == local_model.digest
    xr.testing.assert_identical(remote, local)
    xr.testing.assert_identical(stored, local)


@every_model
def test_another_seed_another_map(case):
    one, other = (landscape().urban.simulate(fitted(case), end=2014, seed=seed) for seed in (0, 1))
    assert (one.landuse != other.landuse).any()


@settings(max_examples=16)
@given(any_model, shapes, chunkings, st.floats(0, 1), st.sampled_from([1, 2, 4, 8]))
def test_demand_is_met_exactly_and_nothing_else_changes(case, shape, chunks, share, steps):
    maps, drivers = arrays(shape)
    before, closed = maps[2010], np.random.default_rng(0).random(shape) < 0.2
    free = np.isin(before, [FARM, FOREST]) & ~closed
    wanted = int(share * free.sum())
    demand = {2014: {"urban": (before == URBAN).sum() + wanted}}
    ds = opened(maps, drivers, chunks)
    sim = ds.urban.simulate(fitted(case), end=2014, steps=steps, demand=demand, restricted=closed).compute()
    assert gains(sim) == pytest.approx((sim.year.values - 2010) * wanted / 4, abs=0.5)
    changed = sim.landuse.to_numpy() != before
    assert not changed[:, closed | np.isin(before, [WATER, NODATA])].any()
    if case.change == "urban":
        assert (sim.landuse.to_numpy()[changed] == URBAN).all()
        assert (changed[1:] >= changed[:-1]).all()


@every_model
def test_every_zone_gets_the_totals_of_its_demand_table(case):
    ds, zones = persisted((60, 70), 32), np.add.outer(np.arange(60) // 25 * 10, np.arange(70) // 18)
    table = ds.urban.demand(fitted(case), end=2016, steps=2, zones=zones)
    maps = ds.urban.simulate(fitted(case), end=2016, steps=2, zones=zones).landuse.compute()
    assert table.diff()["urban"].max() > 10
    for (zone, year), totals in table.iterrows():
        cells = maps.sel(year=year).to_numpy()[zones == zone]
        assert {name: (cells == code).sum() for code, name in CLASSES.items() if name in table} == dict(totals)


@every_model
def test_a_shortfall_is_listed_by_class_and_year(case):
    ds = landscape()
    free, now = (int(ds.landuse[-1].isin(codes).sum()) for codes in ([FARM, FOREST], [URBAN]))
    demand = {2012: {"urban": now + free}, 2014: {"urban": now + free + 20}}
    with pytest.raises(xurban.DemandError, match=r"'urban'.*short in 2013 by 10, 2014 by 20 cells"):
        ds.urban.simulate(fitted(case), end=2014, demand=demand)


@cache
def derived(scrambled):
    maps, drivers = arrays()
    if scrambled:
        rng = np.random.default_rng(0)
        maps[2010] = rng.permuted(maps[2010], axis=0)
        drivers["access"][2012] = rng.random((60, 70))
    ds = opened(maps, drivers, chunks=32).urban.add_distance("to_towns", "urban", min_cells=3)
    ds = ds.urban.add_focal("built", "urban", window=5).urban.add_distance("to_forest", ds.landuse == FOREST)
    ds["by_hand"] = (ds.landuse == URBAN).astype("float32")
    return ds.persist()


@every_model
def test_no_peeking(case):
    def run(ds):
        learned = case.fit(ds, end=2005)
        return learned.digest, ds.urban.simulate(learned, start=2005, end=2012).compute()

    (digest, sim), (scrambled_digest, scrambled) = run(derived(False)), run(derived(True))
    assert scrambled_digest == digest
    same_maps(scrambled, sim)


def unreadable(ds, driver):
    def read(block):
        raise AssertionError("a driver was read")

    ds, data = ds.copy(), ds[driver].data
    ds[driver] = ds[driver].copy(data=data.map_blocks(read, meta=data._meta))
    return ds


def assert_one_pass_that_reads_no_driver(ds, driver, learned, demand):
    ds, passes = unreadable(ds, driver), []
    with dask.config.set(scheduler=lambda graph, keys, **_: passes.append(keys) or dask.get(graph, keys)):
        sim = ds.urban.simulate(learned, start=2005, end=2010, demand=demand)
    assert len(passes) == 1
    with pytest.raises(AssertionError, match="a driver was read"):
        sim.compute()


@every_model
@pytest.mark.parametrize("demand", ["markov", "observed", {2010: {"urban": 500}}], ids=["markov", "observed", "table"])
def test_simulate_is_lazy(case, demand):
    assert_one_pass_that_reads_no_driver(landscape(chunks=32), "access", fitted(case), demand)


@every_model
@pytest.mark.parametrize("zoned", [False, True])
def test_the_graph_grows_as_blocks_times_steps(case, zoned):
    def tasks(shape, steps):
        ds = persisted(shape, 16).sel(access_year=[2000])
        zones = np.add.outer(np.arange(shape[0]) // 20 * 10, np.arange(shape[1]) // 20) if zoned else None
        return len(ds.urban.simulate(fitted(case), end=2010 + steps, zones=zones).landuse.data.dask)

    for side in (48,) if zoned else (48, 96):
        assert 0 < tasks((side, side), 15) - tasks((side, side), 5) <= 10 * 4.4 * (side // 16) ** 2


@contextmanager
def in_blocks():
    """No task on a grid of 128 x 128 in chunks of 32 gives more than a quarter of a layer."""
    sizes = []

    def note(key, result, *_):
        if isinstance(result, np.ndarray) and result.ndim > 1 and "strata" not in key[0]:
            sizes.append(np.prod(result.shape[-2:]))

    with Callback(posttask=note):
        yield
    assert 32 * 32 <= max(sizes) <= 128 * 128 / 4


@every_model
def test_no_task_holds_a_whole_layer(case):
    ds = landscape((128, 128), chunks=32)
    with in_blocks():
        learned = replace(case, model=few(case.model)).fit(ds, end=2005)
        ds.urban.evaluate(ds.urban.simulate(learned, start=2005, end=2010))


@pytest.mark.parametrize("name", ["logistic", "seaf-dense", "je", "plus", "auto"])  # one for each way of holding scores
def test_memory_of_a_stored_run_follows_the_block(name, tmp_path):
    model = fitted(MODELS[name])

    def peak(repeats):
        tile = landscape((128, 128)).sel(access_year=[2000]).compute()
        ds = xr.Dataset(
            {
                name: (layer.dims, da.tile(da.from_array(layer.data), (repeats, repeats)), layer.attrs)
                for name, layer in tile.data_vars.items()
            },
            {"year": tile.year.values, "access_year": [2000]},
        )
        demand = {2012: {"urban": int((tile.landuse[-1] == URBAN).sum()) * repeats**2 + 100}}
        gc.collect()
        tracemalloc.start()
        with dask.config.set(scheduler="synchronous"):
            ds.urban.simulate(model, end=2012, steps=1, demand=demand, store=tempfile.mkdtemp(dir=tmp_path))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    landscape().urban.simulate(model, end=2011, store=tmp_path / "warm")  # compiles, and fills the caches
    # Holding the scores alone would take 20 bytes a cell, and the layers that "auto" derives 72. It does hold ten
    # masks for the blocks within its widest window, which here are all.
    assert peak(3) - peak(1) < (50 if name == "auto" else 14) * (384**2 - 128**2)


@every_model
def test_inputs_are_never_modified(case, tmp_path):
    ds = landscape().compute()
    closed = np.zeros((60, 70), bool)
    original = ds.copy(deep=True)
    learned = case.fit(ds, end=2005)
    for store in (None, tmp_path):
        ds.urban.evaluate(ds.urban.simulate(learned, start=2005, end=2010, restricted=closed, store=store))
    xr.testing.assert_identical(ds, original)
    assert not closed.any()


@every_model
def test_a_cell_without_drivers_can_still_change(case):
    maps, drivers = arrays()
    drivers["height"][30:], drivers["access"][2000][30:] = np.nan, np.inf
    closed = np.arange(60)[:, None].repeat(70, 1) < 30
    after = opened(maps, drivers).urban.simulate(fitted(case), end=2012, restricted=closed).landuse[-1].to_numpy()
    assert (after != maps[2010])[30:].sum() > 30
    for code in (NODATA, WATER):
        np.testing.assert_array_equal(after == code, maps[2010] == code)


@every_model
def test_a_store_is_never_overwritten_unasked(case, tmp_path):
    ds = landscape()
    first = ds.urban.simulate(fitted(case), end=2012, store=tmp_path).compute()
    with pytest.raises(xurban.InputError, match="seed is 0 there and 1 here"):
        ds.urban.simulate(fitted(case), end=2012, seed=1, store=tmp_path)
    with pytest.raises(xurban.InputError, match="exists"):
        ds.urban.to_zarr(tmp_path)
    xr.testing.assert_identical(xurban.open_zarr(tmp_path), first)


ROAD, RING = (
    gpd.GeoSeries([shapely.LineString(np.reshape(ends, (2, 2)) + np.array([500_000, 3_396_200]))], crs=CRS).to_frame()
    for ends in [(0, 100, 3800, 3000), (200, 3700, 3500, 900)]
)


def halves_apart(ds):
    """The travel times between the landscape's two halves."""
    west, south, east, north = ds.rio.bounds()
    halves = shapely.box([west, (west + east) / 2], south, [(west + east) / 2, east], north)
    zones = gpd.GeoDataFrame({"zone": [1, 2]}, geometry=halves, crs=ds.rio.crs)
    return xurban.travel_times(zones, pd.DataFrame([[2, 9], [9, 3]], [1, 2], [1, 2]), units="minutes")


LAYERS = {
    "distance": lambda ds: ds.urban.add_distance("new", "urban", min_cells=2)["new"],
    "slope": lambda ds: ds.urban.add_slope("height")["slope"],
    "aspect": lambda ds: ds.urban.add_aspect("height")["aspect"],
    "focal": lambda ds: ds.urban.add_focal("new", "access")["new"],
    "density": lambda ds: ds.urban.add_density("new", ROAD, bandwidth=60)["new"],
    "rasterized": lambda ds: ds.urban.add_rasterized("new", ROAD.buffer(200))["new"],
    "travel time": lambda ds: ds.urban.add_travel_time("new", RING.centroid, ROAD)["new"],
    "planned": lambda ds: ds.urban.add_distance("new", ROAD).urban.add_planned("new", {2015: RING})["new"],
    "accessibility": lambda ds: ds.urban.add_accessibility("new", halves_apart(ds), to="urban", roads=ROAD)["new"],
    "potential": lambda ds: ds.urban.potential(fitted(), 2005),
    "potential of auto": lambda ds: ds.urban.potential(fitted(MODELS["auto"]), 2005),
}


@pytest.mark.parametrize("derive", LAYERS.values(), ids=LAYERS)
def test_a_derived_layer_is_lazy_bounded_blind_to_later_maps_and_the_same_for_any_chunks(derive):
    ds = landscape((128, 128)).compute()
    original, whole = ds.copy(deep=True), derive(ds).compute()
    xr.testing.assert_identical(ds, original)
    assert whole.std() > 0
    maps, drivers = arrays((128, 128))
    scrambled = opened(maps | {2010: maps[2010][::-1]}, drivers, chunks=32)
    with dask.config.set(scheduler=lambda *args, **options: pytest.fail("computed")):
        lazy = derive(scrambled)
    with in_blocks():
        found = lazy.persist()
    earlier = {"new_year": slice(2005)} if "from_landuse" in whole.attrs else {}
    xr.testing.assert_identical(found.sel(earlier), whole.sel(earlier))


def forecast_on_parcels(ds, name):
    model = ds.urban.fit(name, end=2005, trees=12, seed=3)
    return model, ds.urban.simulate(model, start=2005, end=2008, seed=4).compute()


@every_parcel_model
def test_one_seed_one_map_of_parcels_for_any_order_chunks_and_strips(name, monkeypatch):
    with dask.config.set(scheduler="synchronous"):
        model, run = forecast_on_parcels(lots.town().compute(), name)
    order = np.random.default_rng(0).permutation(400)
    monkeypatch.setattr(field, "STRIP", 50)
    other_model, other = forecast_on_parcels(lots.opened(lots.table().iloc[order]).chunk(parcel=37), name)
    assert other_model.digest == model.digest
    assert np.array_equal(other.landuse, run.landuse[:, order])
    assert not np.array_equal(lots.town().urban.simulate(model, start=2005, end=2008, seed=5).landuse, run.landuse)


@every_parcel_model
def test_one_seed_one_map_of_parcels_on_a_cluster_and_in_a_store(name, client, tmp_path):
    local_model, local = forecast_on_parcels(lots.town(), name)
    with dask.config.set(scheduler=client):
        remote_model, remote = forecast_on_parcels(lots.town(), name)
        stored = lots.town().urban.simulate(remote_model, start=2005, end=2008, seed=4, store=tmp_path)
    assert remote_model.digest == local_model.digest
    xr.testing.assert_identical(remote, local)
    xr.testing.assert_identical(stored, local)


@every_parcel_model
@settings(max_examples=10)
@given(st.integers(0, 999), st.booleans(), st.sampled_from([1, 3, 6]), st.sampled_from([None, "chain", "zones"]))
def test_demand_is_met_to_within_one_parcel(name, seed, even, steps, kind):
    ds, rng = lots.opened(lots.table(seed=seed, even=even)), np.random.default_rng(seed)
    places = {"a": zone_numbers(ds) < 2, "b": zone_numbers(ds) >= 2} if kind == "zones" else {"": True}
    now = np.array([lots.areas(ds, own)[-1, :4] for own in places.values()])
    wanted = np.array([0.3 * own + 0.7 * own.sum() * rng.dirichlet([1] * 4) for own in now])
    if kind == "chain":
        wanted = now + now[:, 1:].min() * 0.4 * np.array([-1, 0.2, 0.3, 0.5])
    demand = {use: dict(zip(places, wanted[:, i].tolist(), strict=True)) for i, use in enumerate(lots.NAMES[:3])}
    options = {"chain": {"allowed": dict(pairwise(lots.NAMES[:4]))}, None: {}}
    options["zones"] = {"zones": np.where(zone_numbers(ds) < 2, "a", "b")}
    run = ds.urban.simulate(
        lots.fitted(name), end=2013, steps=steps, demand={2013: demand}, units="m2", **options[kind]
    ).compute()
    for own, first, last in zip(places.values(), now, wanted, strict=True):
        line = first + np.outer((run.year - 2010) / 3, last - first)
        assert np.abs(lots.areas(run, own)[:, :4] - line).max() <= ds.area.max() + 20


@every_parcel_model
def test_a_shortfall_of_parcels_is_listed_by_class_zone_and_year(name):
    ds, zones = lots.town(), np.where(zone_numbers(lots.town()) < 2, "a", "b")
    demand = {2011: {"home": {"a": 9e6, "b": lots.areas(ds, zones == "b")[-1, 1]}}}
    with pytest.raises(xurban.DemandError, match=r"'home' in zone 'a' falls short in 2011 by [\d,]+ m2") as caught:
        ds.urban.simulate(lots.fitted(name), end=2011, demand=demand, units="m2", zones=zones)
    room = lots.areas(ds, zones == "a")[-1, :4].sum()
    assert caught.value.shortfalls["m2"].tolist() == pytest.approx([9e6 - room], abs=50)


@every_parcel_model
def test_no_peeking_at_later_maps_or_held_out_parcels(name):
    def forecast_of(source):
        ds = lots.opened(source).urban.add_distance("to_shops", "shop")
        return forecast_on_parcels(ds.urban.add_accessibility("reach", lots.times(), to="home"), name)

    source = lots.table()
    model, run = forecast_of(source)
    scrambled_model, scrambled = forecast_of(source.assign(use2010=source.use2010[::-1].to_numpy()))
    assert scrambled_model.digest == model.digest and scrambled.landuse.equals(run.landuse)
    hidden = source.assign(use2005=source.use2005.mask(run.held_out.values & source.use2005.notna(), "works"))
    assert forecast_of(hidden)[0].digest == model.digest
    assert float(run.area[run.held_out].sum() / run.area.sum()) == pytest.approx(0.4, abs=0.03)


def test_no_peeking_at_where_lots_were_split_later(tmp_path):
    """Change is random, and each lot that is built on becomes four."""
    old, rng = lots.table(900, even=True), np.random.default_rng(0)
    old = old.assign(use=rng.choice(["farm", "home"], 900, p=[0.7, 0.3]))
    built = (old.use == "farm") & (rng.random(900) < 0.2)
    pieces = xurban.open_parcels(old[built], landuse={2000: "use2000"}, subdivide={"parts": 4}).parcel.values
    now = pd.concat([old[~built], gpd.GeoDataFrame({"use": "home"}, range(pieces.size), geometry=pieces, crs=old.crs)])
    xurban.open_parcels(now, landuse={2000: (old, "use"), 2005: "use"}).urban.subdivide(2500).urban.to_zarr(tmp_path)
    ds = xurban.open_zarr(tmp_path)
    scores = ds.urban.evaluate(ds.urban.simulate(ds.urban.fit(trees=12), start=2000, end=2005, steps=1, runs=4))
    assert scores["later_drivers"] == 1
    assert scores["fom"] < 3 * scores["fom_random"]


@every_parcel_model
@pytest.mark.parametrize("demand", ["markov", "observed"])
def test_simulate_is_lazy_on_parcels(name, demand):
    assert_one_pass_that_reads_no_driver(lots.town(), "height", lots.fitted(name), demand)


@every_parcel_model
def test_the_graph_grows_as_strips_times_steps_and_tables_by_class_are_a_strips(name, monkeypatch):
    monkeypatch.setattr(field, "STRIP", 40)
    short, long = (lots.town().urban.simulate(lots.fitted(name), end=end).landuse.data for end in (2012, 2016))
    iterations, widths = 4 * lots.fitted(name).model.iterations, []
    assert 2 * 10 <= (len(long.dask) - len(short.dask)) / iterations <= 2 * 10 + 4

    def note(key, result, *_):
        if isinstance(result, np.ndarray) and result.ndim == 2 and len(result) == len(lots.NAMES):
            widths.append(result.shape[1])

    with Callback(posttask=note):
        short.compute()
    assert 30 < max(widths) <= 40


@every_parcel_model
def test_a_stored_ensemble_of_parcels_is_never_in_one_place(name, tmp_path):
    results = []
    with Callback(posttask=lambda key, result, *_: results.append(result)):
        stored = lots.town().urban.simulate(lots.fitted(name), end=2014, runs=4, store=tmp_path)
    largest = max(own.size for own in results if isinstance(own, np.ndarray) and own.dtype == stored.landuse.dtype)
    assert 400 <= largest <= stored.landuse.size / 4


@every_parcel_model
def test_no_parcel_is_lost(name):
    ds = lots.town().copy(deep=True)
    ds["height"] = ds.height.where(ds.parent % 3 > 0)
    before, west = ds.copy(deep=True), zone_numbers(ds) % 2 == 0
    run = ds.urban.simulate(lots.fitted(name), end=2020, restricted=lots.WEST, on_shortfall="cap")
    first, *_, last = run.landuse.values
    changed = first != last
    assert np.array_equal(first, ds.landuse[-1]) and (changed & np.isnan(ds.height.values)).any()
    assert not changed[west | (first >= 5)].any() and (last[changed] < 5).all()
    xr.testing.assert_identical(ds, before)


@every_parcel_model
def test_a_store_of_parcels_is_extended_but_never_overwritten_unasked(name, tmp_path):
    ds, model, path = lots.town(), lots.fitted(name), tmp_path / "run.zarr"
    expected = ds.urban.simulate(model, end=2013).compute()
    for end in (2012, 2013, 2011):
        assert ds.urban.simulate(model, end=end, store=path).landuse.equals(expected.landuse.sel(year=slice(end)))
    for other in ({"seed": 1}, {"demand": "linear", "restricted": lots.WEST, "on_shortfall": "cap"}):
        with pytest.raises(xurban.InputError, match="overwrite=True"):
            ds.urban.simulate(model, end=2013, store=path, **other)
    assert xurban.open_zarr(path).equals(expected)
    ds.urban.to_zarr(own := tmp_path / "town.zarr")
    with pytest.raises(xurban.InputError, match="holds a landscape, which a run does not replace"):
        xurban.open_zarr(own).urban.simulate(model, end=2011, store=own, overwrite=True)
    assert xurban.open_zarr(own).equals(ds)


@every_parcel_model
def test_a_half_written_store_of_parcels_is_not_taken_for_finished(name, tmp_path):
    ds, model = unreadable(lots.town(), "height"), lots.fitted(name)
    with pytest.raises(AssertionError, match="a driver was read"):
        ds.urban.simulate(model, end=2012, store=tmp_path)
    with pytest.raises(xurban.InputError, match="unfinished"):
        xurban.open_zarr(tmp_path)
    assert (xr.open_zarr(tmp_path).landuse[-1] == 255).all()
    finished = lots.town().urban.simulate(model, end=2012, store=tmp_path)
    assert finished.landuse.equals(lots.town().urban.simulate(model, end=2012).landuse)


@cache
def relief():
    """Random heights under the parcels, in chunks."""
    heights = lots.town().urban.to_raster(16).height.fillna(0)
    return heights.copy(data=np.random.default_rng(0).random(heights.shape)).chunk(32)


def scrambled_parcels(order):
    """The town in another order and other chunks, with a wrong last map."""
    source = lots.table()
    return lots.opened(source.assign(use2010=source.use2010[::-1].to_numpy()).iloc[order]).chunk(parcel=37)


LAYERS_OF_PARCELS = {
    "zonal": lambda ds: ds.urban.add_zonal("new", relief(), "std")["new"],
    "distance to a class": lambda ds: ds.urban.add_distance("new", "shop")["new"],
    "distance": lambda ds: ds.urban.add_distance("new", lots.MAIN)["new"],
    "density": lambda ds: ds.urban.add_density("new", lots.MAIN, bandwidth=300)["new"],
    "planned": lambda ds: ds.urban.add_planned("to_main", {2015: lots.HIGHWAY})["to_main"],
    "transport": lambda ds: ds["to_interchange"] + zone_numbers(ds),
    "accessibility": lambda ds: ds.urban.add_accessibility("new", lots.times(), to="home", roads=lots.MAIN)["new"],
    "factors": lambda ds: ds.urban.factors(lots.fitted(), 2005).to_dataarray(),
}


@pytest.mark.parametrize("derive", LAYERS_OF_PARCELS.values(), ids=LAYERS_OF_PARCELS)
def test_a_layer_of_parcels_is_blind_to_later_maps_and_the_same_for_any_order_and_tiles(derive, monkeypatch):
    ds, order = lots.town().compute(), np.random.default_rng(0).permutation(400)
    original, whole = ds.copy(deep=True), derive(ds).compute()
    xr.testing.assert_identical(ds, original)
    assert whole.std() > 0
    monkeypatch.setattr(field, "STRIP", 50)
    monkeypatch.setattr(zonal, "TILE", 32)
    scrambled = scrambled_parcels(order)
    earlier = {"new_year": slice(2005)} if "from_landuse" in whole.attrs else {}
    np.testing.assert_array_equal(derive(scrambled).sel(earlier), whole.sel(earlier).isel(parcel=order))


def test_a_raster_under_parcels_is_read_in_tiles(monkeypatch):
    measure, sizes = zonal._measure, []
    monkeypatch.setattr(zonal, "TILE", 32)
    monkeypatch.setattr(zonal, "_measure", lambda cells, *rest: sizes.append(cells.size) or measure(cells, *rest))
    lots.town().urban.add_zonal("new", relief())
    assert 32 * 32 / 2 <= max(sizes) <= relief().size / 8


PLACE = ["centre_x", "centre_y"]
CONVERSIONS = {
    "subdivide": lambda ds: ds.urban.subdivide(900, roads=lots.MAIN).sortby(PLACE),
    "to_raster": lambda ds: ds.urban.to_raster(16),
    "from_raster": lambda ds: ds.urban.from_raster(ds.urban.to_raster(16)).sortby(PLACE),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_a_conversion_of_parcels_is_blind_to_later_maps_and_the_same_for_any_order_and_tiles(convert, monkeypatch):
    ds, order = lots.town().compute(), np.random.default_rng(0).permutation(400)
    original, whole = ds.copy(deep=True), convert(ds).compute()
    xr.testing.assert_identical(ds, original)
    monkeypatch.setattr(zonal, "TILE", 32)
    monkeypatch.setattr("xurban.blocks.layout.default_sides", lambda *_: (32, 32))
    found = convert(scrambled_parcels(order)).compute()
    assert not np.array_equal(found.landuse[-1], whole.landuse[-1])
    np.testing.assert_array_equal(found.landuse[:-1], whole.landuse[:-1])
    np.testing.assert_array_equal(found.height, whole.height)


def test_parcels_become_a_raster_lazily():
    cells = unreadable(lots.town(), "height").urban.to_raster(16)
    with pytest.raises(AssertionError, match="a driver was read"):
        cells.compute()

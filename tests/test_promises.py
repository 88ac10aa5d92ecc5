"""The conformance suite: six promises, for every built-in model."""

import gc
import tempfile
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import dask
import dask.array as da
import geopandas as gpd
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
from xurban.models.registry import BUILT_IN

any_model = st.sampled_from(list(MODELS.values()))


def test_the_suite_covers_every_built_in_model():
    """Those of parcels are held to the same promises in test_vca.py, which takes them from the same registry."""
    of_cells = {kind for kind in BUILT_IN.values() if not issubclass(kind, xurban.models.VCA)}
    assert {type(case.model) for case in MODELS.values()} == of_cells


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


@every_model
@pytest.mark.parametrize("demand", ["markov", "observed", {2010: {"urban": 500}}], ids=["markov", "observed", "table"])
def test_simulate_is_lazy(case, demand):
    passes = []

    def scheduler(graph, keys, **options):
        passes.append(keys)
        return dask.get(graph, keys)

    def unreadable(block):
        raise AssertionError("a driver was read")

    ds, learned = landscape(chunks=32), fitted(case)
    ds["access"] = ds.access.copy(data=ds.access.data.map_blocks(unreadable, meta=np.float32([[[]]])))
    with dask.config.set(scheduler=scheduler):
        sim = ds.urban.simulate(learned, start=2005, end=2010, demand=demand)
    assert len(passes) == 1
    with pytest.raises(AssertionError, match="a driver was read"):
        sim.compute()


@every_model
def test_the_graph_grows_as_blocks_times_steps(case):
    def tasks(shape, steps):
        ds = persisted(shape, 16).sel(access_year=[2000])
        return len(ds.urban.simulate(fitted(case), end=2010 + steps).landuse.data.dask)

    for side in (48, 96):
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

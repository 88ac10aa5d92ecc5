"""The default model, its layers, pattern controls, ensembles, calibration and validation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from landscapes import FARM, FOREST, MODELS, NODATA, URBAN, WATER, arrays, fitted, gains, landscape, opened, same_maps
from scipy import ndimage
from sklearn.metrics import brier_score_loss

import xurban
from xurban import Pattern
from xurban.demand.history import History
from xurban.io.landscape import legend_of
from xurban.kernels.context import FULL
from xurban.models import Auto, Logistic
from xurban.models.inputs import context_of


@pytest.fixture(scope="module")
def city():
    return xurban.tutorial.open_dataset("synthetic", size=200).persist()


@pytest.fixture(scope="module")
def auto(city):
    return city.urban.fit(end=2010)


def pattern(sim):
    return xurban.metrics.growth_pattern(sim.landuse[0], sim.landuse[-1], urban="urban")


def test_context_layers_equal_filters_for_any_chunks():
    maps, _ = arrays((150, 170))

    def layers(chunks):
        ds = opened(maps, chunks=chunks)
        found = context_of(ds, History.of(np.eye(4, dtype=int), legend_of(ds), 2000, 2010, "urban"), 2010, 2000)
        return dict(
            zip(found, np.array(xr.Dataset({k: (("y", "x"), v) for k, v in found.items()}).to_dataarray()), strict=True)
        )

    whole, cut = layers(None), layers(48)
    np.testing.assert_array_equal(list(whole.values()), list(cut.values()))
    new = np.float64((maps[2010] == URBAN) & (maps[2005] != URBAN))
    for name, values, side in [
        ("urban land", maps[2010] == URBAN, 21),
        ("frozen land", maps[2010] == WATER, 3),
        ("recent growth", new / 5, 33),
    ]:
        expected = ndimage.uniform_filter(np.float64(values), side, mode="constant")
        np.testing.assert_allclose(whole[f"{name} [{side}]"] / FULL, expected, atol=1e-5)
    tapered = ndimage.uniform_filter(ndimage.uniform_filter(np.pad(new / 5, 100), 81), 113)[100:-100, 100:-100]
    np.testing.assert_allclose(whole["recent growth [129]"] / FULL, tapered, atol=0.04 * tapered.max())


def test_auto_beats_the_neighbourhood_and_takes_the_pasts_form(city, auto):
    best = city.urban.evaluate(city.urban.simulate(auto, start=2010, end=2020, noise=False))
    assert best["fom"] > 1.1 * best["fom_neighbourhood"]
    past, sim = pattern(city.sel(year=[2000, 2010])), city.urban.simulate(auto, start=2010, end=2020)
    assert pattern(sim)["patches"] == pytest.approx(past["patches"], rel=0.25)
    assert pattern(sim)["outlying_area_share"] == pytest.approx(past["outlying_area_share"], abs=0.02)
    assert (best["in_sample"], "pattern" in sim.attrs) == (0, True)


def test_auto_follows_recent_growth_through_flicker_with_uneven_dates_and_no_drivers():
    """Of many equal towns, the same few grow in every period."""
    rng = np.random.default_rng(0)
    state = np.full((160, 160), FARM, np.uint8)
    state[10::20, 10::20] = URBAN
    state[ndimage.binary_dilation(state == URBAN, iterations=2)] = URBAN
    booming = np.kron(rng.random((8, 8)) < 0.3, np.ones((20, 20), bool))
    maps = {}
    for year in (1998, 2001, 2002, 2007, 2012):
        grown = ndimage.binary_dilation(state == URBAN) & (rng.random(state.shape) < np.where(booming, 0.6, 0.03))
        state = np.where(grown, URBAN, state).astype(np.uint8)
        maps[year] = np.where(rng.random(state.shape) < 0.004, FARM + URBAN - state, state).astype(np.uint8)
    sim = opened(maps).urban.simulate(start=2007, end=2012, noise=False).landuse.to_numpy()
    assert booming[sim[0] != sim[-1]].mean() > 0.75


def test_a_saved_auto_keeps_its_layers_and_pattern(city, auto, tmp_path):
    auto.save(tmp_path / "model")
    loaded = xurban.load_model(tmp_path / "model")
    assert (loaded.pattern, loaded.drivers, loaded.digest) == (
        auto.pattern,
        ["elevation", "slope", "to_roads"],
        auto.digest,
    )
    assert "recent growth" in city.urban.explain(loaded, start=2010, samples=200).importance().index


@pytest.mark.parametrize("name", ["logistic", "seaf-dense", "plus"])
def test_any_model_takes_a_pattern(city, name):
    model = MODELS[name].fit(city, end=2010)

    def run(**settings):
        return city.urban.simulate(model, end=2030, pattern=Pattern(**settings)).compute()

    compact, sprawling = run(infill=0.5), run(outlying=0.4, outlying_cells=3)
    assert gains(compact) == gains(sprawling) == gains(city.urban.simulate(model, end=2030))
    assert pattern(compact)["outlying_area_share"] < 0.01
    assert pattern(sprawling)["outlying_area_share"] == pytest.approx(0.4, abs=0.07)
    assert pattern(sprawling)["outlying_cells"] / pattern(sprawling)["outlying_patches"] == pytest.approx(3.5, abs=0.8)
    assert pattern(compact)["mei"] > pattern(sprawling)["mei"] + 10
    assert pattern(run(scatter=3))["patches"] > 1.2 * pattern(run(scatter=-3))["patches"]


def test_a_pattern_gives_one_map_in_blocks_zones_and_stores(tmp_path):
    options = {
        "end": 2016,
        "pattern": Pattern(outlying=0.5, outlying_cells=6, infill=0.1, scatter=1),
        "zones": np.arange(4200).reshape(60, 70) // 1500,
    }
    whole = landscape().urban.simulate(fitted(), **options).compute()
    same_maps(landscape(chunks=16).urban.simulate(fitted(), **options), whole)
    landscape(chunks=32).urban.simulate(fitted(), store=tmp_path, **options | {"end": 2013})
    same_maps(landscape(chunks=32).urban.simulate(fitted(), store=tmp_path, **options), whole)
    with pytest.raises(xurban.InputError, match="the pattern"):
        landscape().urban.simulate(fitted(), store=tmp_path, **options | {"pattern": "observed"})


def test_an_ensemble_is_its_runs_and_shares_static_work(tmp_path):
    calls = []

    class Counting(Logistic):
        def static(self, learned, area):
            calls.append(1)
            return super().static(learned, area)

    ds = landscape().sel(access_year=[2000])
    model = ds.urban.fit(Counting(alpha=1))
    runs = ds.urban.simulate(model, end=2013, runs=3, seed=5).compute()
    ds.urban.simulate(model, end=2012, runs=3, seed=5, store=tmp_path)
    xr.testing.assert_identical(ds.urban.simulate(model, end=2013, runs=3, seed=5, store=tmp_path), runs)
    assert len(calls) == 2
    for run in range(3):
        same_maps(runs.isel(run=run), ds.urban.simulate(model, end=2013, seed=5 + run))
    np.testing.assert_array_equal(xr.open_zarr(tmp_path).landuse, runs.landuse)
    with pytest.raises(xurban.InputError, match="list of scenarios and runs"):
        ds.urban.simulate(model, end=2013, runs=4, seed=5, store=tmp_path)


def test_runs_may_refit_and_vary_the_demand(city):
    demand = {2022: {"urban gain": 1000}}
    runs = city.urban.simulate("logistic", end=2022, runs=4, demand=demand, demand_range=(0.6, 1.4))
    assert [gains(runs.isel(run=run))[-1] for run in range(4)] == [700, 900, 1100, 1300]
    model = city.urban.fit("logistic", max_samples=100)
    refitted = city.urban.simulate(model, end=2022, runs=2, refit=True)
    same_maps(
        refitted.isel(run=1), city.urban.simulate(city.urban.fit("logistic", max_samples=100, seed=1), end=2022, seed=1)
    )


def test_what_an_ensemble_says_equals_numpy_and_scikit_learn():
    ds = landscape(chunks=32)
    runs = ds.urban.simulate(Logistic(alpha=2), start=2005, end=2010, runs=5).persist()
    maps, before, after = runs.landuse.to_numpy(), *ds.landuse[1:].to_numpy()
    chance, could = (maps == URBAN).mean(0), np.isin(before, [FARM, FOREST])
    np.testing.assert_allclose(runs.urban.probability(), np.where(before == NODATA, np.nan, chance), rtol=1e-6)
    years = np.median(np.where((maps == URBAN).any(1), 2005 + (maps == URBAN).argmax(1), np.inf), axis=0)
    np.testing.assert_array_equal(runs.urban.conversion_year(), np.where(could & np.isfinite(years), years, np.nan))
    assert runs.urban.conversion_year().rio.crs == runs.urban.probability().rio.crs == ds.rio.crs
    table = ds.urban.reliability(runs, bins=5)
    assert table.attrs["brier"] == pytest.approx(brier_score_loss(after[could] == URBAN, chance[-1][could]))
    expected = pd.Series(after[could] == URBAN).groupby(chance[-1][could]).agg(["mean", "size"]).reset_index()
    np.testing.assert_allclose(table, expected)
    each = pd.DataFrame([ds.urban.evaluate(runs.isel(run=run)) for run in range(5)])
    scores = ds.urban.evaluate(runs)
    assert [scores["fom"], scores["fom_std"], scores["mei"]] == pytest.approx(
        [each.fom.mean(), each.fom.std(), each.mei.mean()]
    )
    assert ds.urban.evaluate(runs, zones=np.int32(could))["hits"].tolist() == [0, pytest.approx(each.hits.mean())]


def test_calibration_scores_forecasts_of_the_past_and_returns_the_best(city):
    space = {"window": [3, 9], "alpha": [0.05, 3], "penalty": [0.1, 1e4]}
    best, trials = city.urban.calibrate("logistic", space, end=2010)
    for _, trial in trials.iloc[::3].iterrows():
        model = city.urban.fit("logistic", end=2005, window=int(trial.window), alpha=trial.alpha, penalty=trial.penalty)
        sim = city.urban.simulate(model, start=2005, end=2010, demand="observed")
        assert trial["objective"] == pytest.approx(city.urban.evaluate(sim)["fom"])
    assert trials["objective"].is_monotonic_decreasing
    assert {name: best.options[name] for name in space} == dict(trials.iloc[0][list(space)])
    assert (best.history.end, best.calibrated_through) == (2010, 2010)
    later = city.copy()
    later["landuse"] = later.landuse.where(later.year <= 2010, later.landuse.roll(x=50))
    pd.testing.assert_frame_equal(later.urban.calibrate("logistic", space, end=2010).trials, trials)


def test_calibration_searches_ranges_thresholds_and_patterns(city):
    best, trials = city.urban.calibrate("logistic", {"outlying": (0, 0.8), "window": (3, 7)}, "pattern", trials=6)
    assert set(trials["window"]) == {3, 5, 7}
    assert best.pattern.outlying == trials["outlying"].iloc[0] < 0.3
    _, trials = city.urban.calibrate(xurban.models.CART(trees=2), {"threshold": [0.01, 0.2, 5]})
    assert trials.sort_values("threshold")["predicted_change"].is_monotonic_decreasing


def test_a_backtest_scores_each_origin_and_later_map(city):
    table = city.urban.backtest({"small": Logistic(), "wide": Logistic(window=7)}, horizon=10, noise=False)
    assert table.loc["wide"].index.tolist() == [(2005, 2010), (2005, 2015), (2010, 2015), (2010, 2020), (2015, 2020)]
    expected = city.urban.evaluate(
        city.urban.simulate(Logistic(window=7), start=2010, end=2020, noise=False), year=2015
    )
    assert (table.loc[("wide", 2010, 2015), "fom"], table["in_sample"].max()) == (expected["fom"], 0)


def test_a_mask_hides_the_outcome_elsewhere():
    maps, drivers = arrays()
    west = np.arange(70)[None].repeat(60, 0) < 45
    other = maps | {year: np.where(west, maps[year], maps[2000]) for year in (2005, 2010)}
    for model in (Logistic(), Auto(trees=2)):
        assert len({opened(own, drivers).urban.fit(model, mask=west).digest for own in (maps, other)}) == 1


def test_cross_validation_gives_no_credit_for_memory():
    rng = np.random.default_rng(0)
    before = np.full((80, 80), FARM, np.uint8)
    after = np.where(rng.random((80, 80)) < 0.1, URBAN, before)
    ds = opened({2000: before, 2010: after}, dict(zip("abc", rng.random((3, 80, 80)), strict=True)))
    model = xurban.models.PLUS(min_leaf=1, trees=5, sample_rate=1)
    seen = ds.urban.simulate(ds.urban.fit(model, change="urban"), start=2000, end=2010, steps=1, noise=False)
    held_out = ds.urban.cross_validate(model, folds=3, steps=1, noise=False).loc["plus"]
    assert held_out["hits"] + held_out["misses"] == (after == URBAN).sum()
    assert held_out["fom"] < 0.08 < 0.15 < ds.urban.evaluate(seen)["fom"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: Pattern(outlying=0.7, infill=0.4), "more than all"),
        (lambda ds: ds.urban.simulate(fitted(), end=2012, pattern=0.3), "must be a xurban.Pattern"),
        (lambda ds: ds.urban.simulate(fitted(), start=2005, end=2010, pattern="observed"), "neither after the start"),
        (lambda ds: ds.urban.simulate(fitted(), start=2005, end=2010, runs=2, refit=True), "neither after the start"),
        (lambda ds: ds.urban.simulate(fitted(), end=2012, demand_range=(1, 2)), "Pass runs="),
        (lambda ds: ds.urban.simulate(fitted(), end=2012, runs=10**6), "runs must be from 1 to 1000"),
        (lambda ds: ds.urban.simulate(fitted(), end=2012).urban.probability(), "needs an ensemble"),
        (lambda ds: ds.urban.calibrate("logistic", {"windw": [3]}), "Unknown setting"),
        (lambda ds: ds.urban.calibrate("logistic", {"window": 3}), "list of values or a range"),
        (lambda ds: ds.urban.backtest(fitted()), "fitted anew"),
        (lambda ds: ds.isel(year=[0, 1]).urban.backtest(), "three maps"),
        (lambda ds: ds.urban.simulate(replace(fitted(MODELS["auto"]), context=["x"]), end=2012), "fit again"),
    ],
)
def test_bad_arguments_name_the_cause(call, message):
    with pytest.raises(xurban.InputError, match=message):
        call(landscape())

"""The transition potential, against formulas and against a run's first step."""

import dask
import numpy as np
import pytest
from landscapes import FARM, FOREST, MODELS, URBAN, arrays, every_model, fitted, landscape, opened
from scipy import ndimage
from scipy.special import expit

import xurban
from xurban import models


def share(state, code):
    return ndimage.convolve(np.float64(state == code), [[1, 1, 1], [1, 0, 1], [1, 1, 1]], mode="constant") / 8


def test_logistic_follows_its_formula_with_the_drivers_of_that_year():
    (maps, drivers), model = arrays(), fitted()
    raw = {"height": drivers["height"], "access": drivers["access"][2000]}
    scaled = [
        np.clip((np.nan_to_num(raw[s.driver], nan=s.mean) - s.low) / (s.high - s.low), 0, 1) for s in model.scales
    ]
    logit = np.tensordot(model.arrays["coefficients"], scaled, 1) + model.arrays["intercept"]
    expected = np.where(np.isin(maps[2005], [FARM, FOREST]), expit(logit) * share(maps[2005], URBAN), np.nan)
    found = landscape().urban.potential(model, 2005)
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert found.dims == ("y", "x")
    assert found.rio.crs == landscape().rio.crs


@every_model
def test_chunks_do_not_matter(case):
    whole, cut = (landscape(chunks=chunks).urban.potential(fitted(case), device="cpu") for chunks in (None, (32, 48)))
    assert whole.max() > 0
    np.testing.assert_array_equal(whole, cut)


@pytest.mark.parametrize("name", ["seaf-dense", "ann", "cart"])
def test_a_step_without_noise_takes_the_highest(name):
    ds, model = landscape(), fitted(MODELS[name])
    values = ds.urban.potential(model, device="cpu").to_numpy()
    maps = ds.urban.simulate(model, end=2011, noise=False, device="cpu").landuse.to_numpy()
    taken = maps[0] != maps[1]
    assert taken.sum() > 10
    assert values[taken].min() >= np.nanmax(values[~taken]) * (1 - 1e-6)


def test_all_classes_are_named_and_a_cell_has_none_for_its_own():
    state, found = arrays()[0][2010], landscape().urban.potential(fitted(MODELS["flus"]))
    assert found["to"].values.tolist() == ["farm", "forest", "urban"]
    np.testing.assert_array_equal(found.sel(to="forest").notnull(), np.isin(state, [FARM, URBAN]))
    frozen = opened(*arrays(), frozen=["water", "forest"]).urban.potential(fitted(MODELS["flus"]))
    assert frozen["to"].values.tolist() == ["farm", "urban"]
    np.testing.assert_array_equal(frozen.sel(to="urban").notnull(), state == FARM)


def test_a_cell_that_may_seed_a_patch_has_the_mean_of_its_draws():
    maps, drivers = arrays()
    # With one value of every driver, the forest's probability P is the same on all cells.
    flat = opened(maps, {"height": np.zeros_like(drivers["height"]), "access": np.full_like(drivers["height"], 7)})
    found = flat.urban.potential(landscape().urban.fit(models.PLUS(trees=2), change="urban")).to_numpy()
    near = share(maps[2010], URBAN)
    chance = np.nanmean(found[near == 0.25]) / 0.25
    draws = (np.arange(100_000) + 0.5) / 100_000
    assert chance > 0.05
    np.testing.assert_allclose(
        found[(near == 0) & (maps[2010] == FARM)], np.mean(chance * draws * 0.1 * (draws < chance)), rtol=1e-3
    )


def test_it_is_lazy_and_sees_nothing_later():
    (maps, drivers), model = arrays(), fitted()
    ds = landscape()
    with dask.config.set(scheduler=lambda *args, **options: pytest.fail("computed")):
        ds.urban.potential(model, 2005)
    scrambled = opened(maps | {2010: maps[2010][::-1]}, drivers)
    np.testing.assert_array_equal(*(own.urban.potential("logistic", 2005) for own in (ds, scrambled)))
    with pytest.raises(xurban.InputError, match="gives the future away"):
        ds.urban.smooth().urban.potential(model, 2005)


@pytest.mark.parametrize(("options", "message"), [({"year": 2003}, "no land-use map"), ({"device": "tpu"}, "device")])
def test_bad_arguments(options, message):
    with pytest.raises(xurban.InputError, match=message):
        landscape().urban.potential(fitted(), **options)

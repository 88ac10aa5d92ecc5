"""Explanations, against whole maps of the potential, closed forms, and planted drivers."""

import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import torch
from landscapes import (
    FARM,
    FOREST,
    MODELS,
    NODATA,
    URBAN,
    WATER,
    arrays,
    every_model,
    fitted,
    landscape,
    opened,
    raster,
)
from scipy import ndimage
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import xurban
from xurban.explain import NEIGHBOURS, probe
from xurban.models.display import as_html


@dataclass
class Additive:
    """A user's model: a term for each of two drivers, for the neighbours, and for the place."""

    window: int = 3
    alpha: float = 0.05
    sample_rate: float = 1
    max_samples: int = 10_000
    driver_windows = False
    needs_neighbour = False
    static_layers = 1

    def learn(self, samples, seed, device):
        return {}

    def static(self, learned, area):
        access, height = area.features.stack()
        return (2 * access + 0 * height + area.y[:, np.newaxis] + 3 * area.x)[np.newaxis]

    def score(self, learned, state, static, rows, columns):
        windows = np.lib.stride_tricks.sliding_window_view(state, (3, 3))[rows, columns]
        return static[0, rows, columns] + (learned.roles[windows] == 2).sum((1, 2)) / 8


@cache
def planted():
    """Growth follows `pull`, avoids soil 30, and likes neighbours; the decoys are as smooth as `pull`."""
    rng, shape = np.random.default_rng(1), (160, 160)
    pull, decoy, other, soil, kind = (ndimage.gaussian_filter(rng.standard_normal(shape), 1.5) * 5 for _ in range(5))
    soil, kind = (10 * (1 + np.digitize(field, [-0.4, 0.4])) for field in (soil, kind))
    before = np.where(rng.random(shape) < 0.3, URBAN, FARM).astype(np.uint8)
    near = ndimage.uniform_filter(np.float32(before == URBAN), 3)
    after = np.where(rng.random(shape) < expit(2 * pull - 3 * (soil == 30) + 7 * near - 4), URBAN, before)
    drivers = {"pull": pull, "decoy": decoy, "other decoy": other, "soil": soil, "decoy kind": kind}
    return opened({2000: before, 2010: after.astype(np.uint8)}, drivers, categorical=["soil", "decoy kind"])


@pytest.mark.parametrize("name", ["logistic", "ann"])
def test_importance_and_shap_find_the_planted_drivers(name):
    explained = planted().urban.explain(planted().urban.fit(name, window=3, sample_rate=0.4), samples=1000)
    for found in explained.importance()["importance"], explained.shap(20, background=16).importance:
        assert set(found.index[:3]) == {"pull", "soil", NEIGHBOURS}
        assert found.iloc[2] > 3 * found.iloc[3]
    curves = explained.response(["pull", "soil"]).set_index(["driver", "value"])["potential"]
    assert curves["pull"].iloc[-1] > 3 * curves["pull"].iloc[0]
    assert curves["soil"].index.tolist() == [10, 20, 30]
    assert curves["soil"].idxmin() == 30


@every_model
def test_windows_in_a_mosaic_score_as_they_do_on_the_map(case, monkeypatch):
    monkeypatch.setattr(probe, "MOSAIC_VALUES", 2000)  # several mosaics
    ds, model = landscape(), fitted(case)
    asked = ds.urban.explain(model, samples=16, device="cpu")._probe
    cells, whole = np.arange(16), ds.urban.potential(model, 2000, device="cpu")
    expected = (whole.sel(to="urban") if case.change == "all" else whole).values[
        asked.sample.rows, asked.sample.columns
    ]
    assert np.ptp(expected) > 0
    found = asked.potential(cells, asked.unchanged(cells, 3))
    np.testing.assert_allclose(found, np.tile(expected, (3, 1)).T, rtol=1e-5)


def test_on_all_cells_the_auc_and_the_response_are_those_of_whole_maps():
    (maps, drivers), model = arrays(), fitted(MODELS["logistic-all"])
    explained = landscape().urban.explain(model, samples=10_000)
    values = landscape().urban.potential(model, 2000).sel(to="urban").to_numpy()
    could = ~np.isnan(values)
    assert explained.importance(2)["auc"].iloc[0] == pytest.approx(
        roc_auc_score(maps[2010][could] == URBAN, values[could])
    )
    level = [opened(maps, drivers | {"access": np.full(could.shape, value)}) for value in (4.0, 6.5)]
    expected = [float(ds.urban.potential(model, 2000).sel(to="urban").mean()) for ds in level]
    np.testing.assert_allclose(explained.response({"access": [4, 6.5]}, cells=10_000)["potential"], expected, rtol=1e-5)
    # A sample is half conversions, and must still stand for the landscape.
    np.testing.assert_allclose(explained.response({"access": [4, 6.5]}, cells=600)["potential"], expected, rtol=0.15)


def test_a_users_additive_model_has_its_terms_as_shap_values():
    ds = landscape()
    model = ds.urban.fit(Additive())
    explained = ds.urban.explain(model, samples=30)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    found = explained.shap(30, background=30)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    rows, columns = np.transpose(found.values.index.tolist())
    scale, (maps, drivers) = model.scales[0], arrays()
    near = ndimage.correlate(np.float64(maps[2000] == URBAN), np.ones((3, 3)), mode="constant")[rows, columns] / 8
    access = 2 * np.clip((drivers["access"][2000][rows, columns] - scale.low) / (scale.high - scale.low), 0, 1)
    expected = np.transpose([access - access.mean(), 0 * access, near - near.mean()])
    np.testing.assert_allclose(found.values[["access", "height", NEIGHBOURS]], expected, atol=1e-5)
    np.testing.assert_allclose(found.data[NEIGHBOURS], near)
    total = ds.urban.potential(model, 2000).values[rows, columns]
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), total, rtol=1e-5)
    assert found.to_shap().feature_names == list(found.values)
    assert explained.importance().loc["height", "importance"] == 0
    curve = explained.response(NEIGHBOURS)
    np.testing.assert_allclose(np.diff(curve["potential"]), np.diff(curve["value"]), atol=1e-5)


def test_without_drivers_the_neighbours_explain_it_all():
    explained = landscape().urban.explain(landscape().urban.fit("logistic", drivers=[]), samples=40)
    found, line = explained.shap(6), explained.response()
    slope = line["potential"].iloc[-1] / line["value"].iloc[-1]
    np.testing.assert_allclose(found.base + found.values[NEIGHBOURS], slope * found.data[NEIGHBOURS], atol=1e-6)


def test_a_group_is_shuffled_as_one():
    ds, model = landscape(), fitted()
    everything = ds.urban.explain(model, groups={"all": ["height", "access", NEIGHBOURS]}).importance(20)
    assert everything.index.tolist() == ["all"]
    assert everything["auc"].item() - everything["importance"].item() == pytest.approx(0.5, abs=0.02)
    apart, joined = (
        ds.urban.explain(model, groups=groups).importance() for groups in (None, {"land": ["height", "access"]})
    )
    pd.testing.assert_series_equal(apart.loc[NEIGHBOURS], joined.loc[NEIGHBOURS])


def test_chunks_do_not_matter():
    zones = raster(np.arange(60 * 70).reshape(60, 70) // 900)
    one, other = (
        landscape(chunks=chunks).urban.explain(fitted(MODELS["seaf-dense"]), samples=12, device="cpu")
        for chunks in (None, 16)
    )
    for ask in [
        lambda own: own.importance(2),
        lambda own: own.response("height", points=3),
        lambda own: own.shap(2, background=4).values,
        lambda own: own.fusion_by_zone(zones),
        lambda own: own.attention(30, 33).to_dataframe(),
    ]:
        pd.testing.assert_frame_equal(ask(one), ask(other), check_exact=True)


@pytest.mark.parametrize(("name", "paths"), [("seaf-window", 2), ("mul", 2), ("je", 1)])
def test_attention_follows_its_formula(name, paths):
    ds, model, state = landscape(), fitted(MODELS[name]), arrays()[0][2000]
    halo, explained = model.model.window // 2, ds.urban.explain(model, device="cpu")
    row, column = 59, 40  # on the edge
    found = explained.attention(row, column)
    assert found.identical(explained.attention(x=ds.x[column], y=ds.y[row]))
    assert (len(found.data_vars), found.x[halo], found.y[halo]) == (1 + paths, ds.x[column], ds.y[row])
    window = np.pad(state, halo, constant_values=NODATA)[row : row + 2 * halo + 1, column : column + 2 * halo + 1]
    np.testing.assert_array_equal(found.landuse, window)
    layers, path = [(window == URBAN) + (window == WATER) / 2], "joint" if name == "je" else "neighbourhood"
    for scale in model.scales if name == "je" else []:
        raw = {"height": ds.height, "access": ds.access[0]}[scale.driver].reindex(x=found.x, y=found.y).values
        raw = np.where(np.isnan(raw) | (window == NODATA), scale.mean, raw)
        layers.append(np.clip((raw - scale.low) / (scale.high - scale.low), 0, 1))
    kernels, pooled = model.arrays[f"{path}.attention.weight"][0], [np.mean(layers, 0), np.max(layers, 0)]
    sums = sum(ndimage.correlate(*pair, mode="constant") for pair in zip(pooled, kernels, strict=True))
    expected = expit(sums + model.arrays[f"{path}.attention.bias"])
    if model.model.dense:
        expected = np.pad(expected[1:-1, 1:-1], 1, constant_values=np.nan)
    np.testing.assert_allclose(found[path], expected, atol=1e-5)


def test_fusion_weights_are_the_networks_and_zones_sum_them_up():
    ds, model, state = landscape(chunks=32), fitted(MODELS["seaf-window"]), arrays()[0][2000]
    with dask.config.set(scheduler=lambda *args, **options: pytest.fail("computed")):
        explained = ds.urban.explain(model, device="cpu")
        maps = explained.fusion_weights()
    network = model.model.network(2).eval()
    network.load_state_dict({name: torch.tensor(model.arrays[name]) for name in network.state_dict()})
    places = np.stack(np.meshgrid(np.linspace(1, 0, 60), np.linspace(0, 1, 70), indexing="ij"), -1)
    weights = network.fusion(torch.tensor(places.reshape(-1, 2), dtype=torch.float32)).detach().numpy()
    expected = np.where(np.isin(state, [FARM, FOREST]), weights.T.reshape(2, 60, 70), np.nan)
    np.testing.assert_allclose(maps.to_dataarray(), expected, atol=1e-5)

    zones = np.broadcast_to(np.where(np.arange(70) < 41, 5, 9), state.shape)
    table, (ls, ne) = explained.fusion_by_zone(raster(zones)), maps.to_dataarray().to_numpy()[:, zones == 9]
    land = state[(zones == 9) & (state != NODATA)]
    own = [
        np.isfinite(ls).sum(),
        np.nanmean(ls),
        np.nanmean(ne),
        (ls > ne).sum(),
        (ls <= ne).sum(),
        np.mean(land == URBAN),
    ]
    np.testing.assert_allclose(table.loc[9], own, rtol=1e-5)
    assert explained.fusion_by_zone().loc["all", "cells"] == table["cells"].sum()


def test_without_shap_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match=r"xurban\[shap\]"):
        landscape().urban.explain(fitted()).shap()


def test_reprs_tell_the_period_and_keep_names_as_text():
    maps, drivers = arrays()
    ds = opened(maps, {"<i>high": drivers["height"]})
    model = ds.urban.fit("cart", trees=2, end=2005)
    explained = ds.urban.explain(model, samples=8)
    assert "2000-2005 (in-sample" in repr(explained)
    assert "in-sample" not in repr(ds.urban.explain(model, start=2005))
    for html in as_html(model), explained._repr_html_(), explained.shap(2)._repr_html_():
        assert "&lt;i&gt;high" in html
        assert "<i>" not in html
    assert all(word in as_html(model) for word in ["2000-2005", "trees=2", "coefficients", "rules"])


@pytest.mark.parametrize(
    ("options", "ask", "message"),
    [
        ({"model": "logistic"}, repr, "what fit returned"),
        ({"start": 2005, "end": 2000}, repr, "not after start"),
        ({"start": 2010}, lambda own: own.importance(), "No map follows"),
        ({"to": "forest"}, repr, "Choose from: urban"),
        ({"model": "flus", "to": "forest"}, lambda own: own.importance(), "needs both kinds"),
        ({"groups": ["height"]}, repr, "groups must map"),
        ({"groups": {"a": ["depth"]}}, repr, "'depth'"),
        ({"groups": {"a": []}}, repr, "empty"),
        ({"groups": {"a": "height", "b": "height"}}, repr, "twice"),
        ({"groups": {"access": "height"}}, repr, "name of a driver"),
        ({"model": "wide"}, lambda own: own.importance(), "Use at most"),
        ({}, lambda own: own.response("depth"), "Unknown driver"),
        ({}, lambda own: own.response({"height": ["low"]}), "finite numbers"),
        ({}, lambda own: own.attention(30, 30), "no attention"),
        ({}, lambda own: own.attention(30, x=1), "Choose the cell"),
        ({}, lambda own: own.attention(x=0, y=0), "x must be from"),
        ({"model": "je"}, lambda own: own.attention(0, 0), "nodata"),
        ({"model": "je"}, lambda own: own.fusion_weights(), "no fusion weights"),
    ],
)
def test_bad_arguments(options, ask, message):
    known = {
        None: fitted(),
        "flus": fitted(MODELS["flus"]),
        "je": fitted(MODELS["je"]),
        "wide": replace(fitted(), model=xurban.models.Logistic(window=1025)),
    }
    name = options.get("model")
    with pytest.raises(xurban.InputError, match=message):
        ask(landscape().urban.explain(**options | {"model": known.get(name, name)}))


def test_the_manuals_example_runs():
    page = (Path(__file__).parent.parent / "docs/explaining.md").read_text("utf-8")
    names = {"xurban": xurban}
    exec(page.split("```")[1].removeprefix("python"), names)
    assert names["importance"].index.tolist() == [NEIGHBOURS, "to_roads", "terrain"]

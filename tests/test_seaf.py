"""SEAF's shortcuts against every window, its network against the paper, and its devices."""

from dataclasses import replace

import dask
import numpy as np
import pytest
import torch
from landscapes import FARM, FOREST, NODATA, URBAN, WATER, arrays, fitted, landscape, opened, same_maps
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, special

import xurban
from xurban.blocks import Block
from xurban.io.grid import Grid
from xurban.io.landscape import legend_of
from xurban.models import SEAF
from xurban.models.nets import devices, inference
from xurban.models.rule import ModelRule

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
FORMS = ["dense", "window"]
MAPS, DRIVERS = arrays((70, 90))
STATE = MAPS[2010].copy()
STATE[30:, 30:] = FARM  # open country, where one tile stands for all
ROWS, COLUMNS = np.int32(np.nonzero(np.isin(STATE, [FARM, FOREST])))
LAYERS = {"access": DRIVERS["access"][2000], "height": DRIVERS["height"]}
DS = opened({2000: MAPS[2000], 2005: MAPS[2005]}, LAYERS)


def potential(model, device="cpu", some=slice(None)):
    """As the engine computes it."""
    rule = ModelRule(model, legend_of(DS), Grid.of(DS), device)
    state = np.pad(STATE, rule.halo, constant_values=NODATA)
    drivers = [np.pad(layer, rule.halo, constant_values=np.nan) for layer in LAYERS.values()]
    static = rule.static(drivers, Block(0, 0, 0, 0, *STATE.shape), state)
    return rule.score(state, static, ROWS[some].copy(), COLUMNS[some].copy())[0]


def every_window(model):
    side = model.model.window

    def windows(layer, fill):
        return sliding_window_view(np.pad(layer, side // 2, constant_values=fill), (side, side))[ROWS, COLUMNS]

    drivers = []
    for scale in model.scales:
        raw = windows(np.where(STATE == NODATA, np.nan, LAYERS[scale.driver]), np.nan)
        drivers.append(np.clip((np.nan_to_num(raw, nan=scale.mean) - scale.low) / (scale.high - scale.low), 0, 1))
    states = windows((STATE == WATER) / 2 + (STATE == URBAN), 0)[:, None]
    return np.stack(drivers, 1), states, np.column_stack([1 - ROWS / 69, COLUMNS / 89])


def network_of(model):
    network = model.model.network(2).double().eval()
    network.load_state_dict({name: torch.tensor(model.arrays[name]) for name in network.state_dict()})
    return network


@pytest.mark.parametrize(
    ("form", "window"), [*(("dense", side) for side in (5, 7, 9, 11, 25)), *(("window", side) for side in (5, 9, 25))]
)
def test_shortcuts_equal_evaluating_every_window(form, window):
    model = DS.urban.fit("seaf", convolution=form, window=window, epochs=2, max_samples=200, device="cpu")
    some = slice(None, None, 1 if window < 25 else 9)
    network = network_of(model).requires_grad_(False)
    # In batches that stay in cache.
    batches = (torch.tensor(part[some], dtype=torch.float64).split(64) for part in every_window(model))
    expected = torch.cat(list(map(network, *batches)))
    assert expected.std() > 1e-4
    np.testing.assert_allclose(special.logit(np.float64(potential(model, some=some))), expected, atol=1e-5)


@pytest.mark.parametrize(("form", "window"), [("dense", 9), ("dense", 11), ("window", 5)])
@pytest.mark.parametrize("name", ["se", "je", "mul", "wsum"])
def test_the_baselines_fuse_as_the_paper_says(name, form, window):
    model = DS.urban.fit(name, convolution=form, window=window, epochs=1, max_samples=200, device="cpu")
    network = network_of(model).requires_grad_(False)
    drivers, states, _ = (torch.tensor(part[::5], dtype=torch.float64) for part in every_window(model))
    if name == "je":
        expected = network.head(network.joint(torch.cat([drivers, states], 1))).sigmoid()
    else:
        ls, ne = network.suitability(drivers), network.neighbourhood(states)
        v_ls, v_ne = network.head(ls).sigmoid(), network.state_head(ne).sigmoid()
        fused = {"se": network.head((ls + ne) / 2).sigmoid(), "mul": v_ls * v_ne, "wsum": 1.01 * v_ls + 0.8 * v_ne}
        expected = fused[name]
    assert expected.std() > 1e-5
    np.testing.assert_allclose(potential(model)[::5], expected.flatten(), atol=2e-6)


def test_the_window_form_follows_the_papers_equations():
    model = DS.urban.fit(SEAF.paper(epochs=2), device="cpu")
    w = model.arrays

    def convolved(layers, name):
        filters = zip(w[f"{name}.weight"], w[f"{name}.bias"], strict=True)
        padded = np.pad(layers, [(0, 0), (1, 1), (1, 1)])
        return np.array([signal.correlate(padded, kernel, "valid")[0] + bias for kernel, bias in filters])

    def path(layers, name):
        layers = layers * special.expit(convolved([layers.mean(0), layers.max(0)], f"{name}.attention"))
        for block in range(3):
            layers = np.maximum(convolved(layers, f"{name}.blocks.{block}"), 0)
        assert layers.shape == (16, 9, 9)
        return layers

    found = potential(model)
    for cell, (drivers, states, place) in list(enumerate(zip(*every_window(model), strict=True)))[::500]:
        for unit in (0, 3, 6):
            norm = {part: w[f"fusion.{unit + 1}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")}
            place = w[f"fusion.{unit}.weight"] @ place + w[f"fusion.{unit}.bias"] - norm["running_mean"]
            place = np.maximum(place / np.sqrt(norm["running_var"] + 1e-5) * norm["weight"] + norm["bias"], 0)
        ls, ne = special.softmax(place)
        fused = ls * path(drivers, "suitability") + ne * path(states, "neighbourhood")
        assert found[cell] == pytest.approx(
            special.expit((w["head.weight"] * fused).sum() + w["head.bias"][0]), abs=1e-5
        )


@pytest.mark.parametrize("form", FORMS)
def test_a_cells_score_does_not_depend_on_its_batch(form):
    model = DS.urban.fit("seaf", convolution=form, epochs=1, device="cpu")
    rule = ModelRule(model, legend_of(DS), Grid.of(DS), "cpu")
    state, static = np.pad(STATE, 4, constant_values=NODATA), np.ones((2, *STATE.shape), np.float32)
    together = rule.score(state, static, ROWS, COLUMNS)[0]
    for part in (slice(1, None, 7), slice(2000, 2003), slice(900, None)):
        np.testing.assert_array_equal(
            rule.score(state, static, ROWS[part].copy(), COLUMNS[part].copy())[0], together[part]
        )


@pytest.mark.parametrize("form", FORMS)
def test_it_forecasts_far_better_than_chance(form):
    ds = xurban.tutorial.open_dataset("synthetic", size=160)
    sim = ds.urban.simulate(SEAF(convolution=form, epochs=4), start=2010, end=2020, noise=False)
    assert ds.urban.evaluate(sim)["fom"] > 0.25  # chance scores 0.015


def test_training_stops_early_and_keeps_the_best_epoch():
    recipe = SEAF(epochs=100, patience=3, one_cycle=False, augment=False)
    stopped = DS.urban.fit(recipe, device="cpu").arrays
    best = stopped["losses"].argmin() + 1
    assert len(stopped["losses"]) == best + 3 < 100
    short = DS.urban.fit(replace(recipe, epochs=int(best)), device="cpu").arrays
    np.testing.assert_array_equal(stopped["head.weight"], short["head.weight"])


def test_torchs_settings_neither_matter_nor_change():
    digests, threads = [], torch.get_num_threads()
    for count in (1, 3):
        torch.set_num_threads(count)
        generator = torch.manual_seed(count).get_state()
        with torch.set_grad_enabled(count == 1):
            model = landscape().urban.fit("seaf", epochs=2, device="cpu")
        landscape(chunks=16).urban.simulate(model, end=2011).compute()
        digests.append(model.digest)
        assert torch.get_num_threads() == count
        assert torch.equal(torch.get_rng_state(), generator)
    torch.set_num_threads(threads)
    assert digests[0] == digests[1]


def test_weights_are_loaded_once_in_a_process(monkeypatch, tmp_path):
    model, built, build = landscape().urban.fit("seaf", epochs=1, seed=77), [], SEAF.network
    monkeypatch.setattr(SEAF, "network", lambda self, features: built.append(1) or build(self, features))
    landscape(chunks=16).urban.simulate(model, end=2013, store=tmp_path)
    assert len(built) == 1


def test_batches_shrink_when_memory_is_short():
    def double(tiles):
        if len(tiles) > 100:
            raise torch.OutOfMemoryError
        return 2 * tiles

    layers = np.random.default_rng(0).random((1, 40, 40), np.float32)
    doubled = inference.Tiles.covering(np.ones((40, 40), bool), 1).layers(double, layers, torch.device("cpu"))
    np.testing.assert_array_equal(doubled, 2 * layers)


def test_workers_take_turns_at_the_gpus(client, monkeypatch):
    assert client.gather([client.submit(devices.worker_number, workers=[name], pure=False) for name in (0, 1)]) == [
        0,
        1,
    ]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "worker_number", lambda: 3)
    assert [str(devices.resolve(name)) for name in ("auto", "cuda", "cpu")] == ["cuda:1", "cuda:1", "cpu"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU")
def test_asking_for_a_gpu_that_is_not_there():
    with pytest.raises(xurban.InputError, match="no GPU"):
        DS.urban.fit("seaf", device="cuda")


@needs_gpu
@pytest.mark.parametrize("form", FORMS)
def test_cuda_potential_is_within_1e_4_of_the_cpus(form):
    model = DS.urban.fit("seaf", convolution=form, epochs=2, device="cpu")
    np.testing.assert_allclose(potential(model, "cuda"), potential(model, "cpu"), atol=1e-4)


@needs_gpu
@pytest.mark.parametrize("form", FORMS)
def test_cuda_training_repeats_and_is_within_005_of_the_cpus_loss(form):
    one, again, cpu = (
        DS.urban.fit("seaf", convolution=form, dropout=0, device=name) for name in ("cuda", "cuda", "cpu")
    )
    assert one.digest == again.digest
    assert one.arrays["losses"].min() == pytest.approx(cpu.arrays["losses"].min(), abs=0.05)


@needs_gpu
@pytest.mark.parametrize("form", FORMS)
def test_cuda_gives_one_map_for_any_chunks(form):
    model = fitted(SEAF(epochs=2, convolution=form))
    with dask.config.set(num_workers=4):
        same_maps(*(landscape(chunks=chunks).urban.simulate(model, end=2014, device="cuda") for chunks in (None, 16)))

import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
import safetensors.numpy
from landscapes import FARM, FOREST, MODELS, URBAN, arrays, every_model, fitted, gains, landscape, opened, same_maps

import xurban
from xurban.models import SEAF, Logistic


@dataclass(frozen=True)
class Downhill:
    """A user's own model: the lowest cells go first."""

    window: int = 1
    alpha: float = 0.0
    sample_rate: float = 0.05
    max_samples: int = 1000
    driver_windows = needs_neighbour = False
    static_layers = 1

    def learn(self, samples, seed, device):
        return {"turned": np.arange(6.0).reshape(2, 3).T}

    def static(self, learned, area):
        return 2 - area.features.stack()

    def score(self, learned, state, static, rows, columns):
        return static[0, rows, columns]


def samples_of(ds, model, **options):
    seen = []

    class Recording(type(model)):
        def learn(self, samples, seed, device):
            seen.append(samples)
            return {}

    ds.urban.fit(Recording(**vars(model)), **options)
    return seen[0]


def test_import_neither_loads_heavy_libraries_nor_compiles():
    script = (
        "import sys, gc, numba, xurban; assert not {'torch', 'matplotlib', 'folium', 'shap'} & set(sys.modules);"
        "kernels = [x for x in gc.get_objects() if type(x) is numba.core.registry.CPUDispatcher];"
        "assert len(kernels) > 20 and not any(kernel.signatures for kernel in kernels)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_logistic_recovers_planted_coefficients_and_probabilities():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 500, 500), np.float32)
    soil = rng.choice([10, 20, 30], (500, 500))
    chance = 1 / (1 + np.exp(4 - 3 * a + 2 * b - 1.5 * (soil == 20)))
    before = np.full((500, 500), FARM, np.uint8)
    maps = {2000: before, 2010: np.where(rng.random((500, 500)) < chance, URBAN, before)}
    ds = opened(maps, {"a": 100 * a, "b": b, "flat": np.ones((500, 500)), "soil": soil}, categorical="soil")
    model = ds.urban.fit("logistic", sample_rate=1)
    found = dict(zip(model.features, model.arrays["coefficients"], strict=True))
    assert [found["a"], found["b"], found["flat"]] == pytest.approx([3, -2, 0], abs=0.1)
    assert [found["soil=20"] - found["soil=10"], found["soil=30"] - found["soil=10"]] == pytest.approx(
        [1.5, 0], abs=0.1
    )
    assert model.arrays["intercept"][0] + found["soil=10"] == pytest.approx(-4, abs=0.1)


def test_the_sample_is_systematic_balanced_and_five_per_cent():
    maps, drivers = arrays((260, 260))
    samples = samples_of(opened(maps, {"height": drivers["height"]}, chunks=48), SEAF())
    could = np.isin(maps[2000], [FARM, FOREST])
    assert samples.converted.sum() == (~samples.converted).sum() == int(0.05 * could.sum()) // 2
    rows, columns = np.rint(np.abs(samples.places - [1, 0]).T * 259).astype(int)
    for label in (False, True):
        stratum = could & ((maps[2010] == URBAN) == label)
        own = rows[samples.converted == label], columns[samples.converted == label]
        assert stratum[own].all()
        assert np.ptp(np.diff(stratum.cumsum().reshape(260, 260)[own])) <= 1
    padded = np.pad(maps[2000], 4)
    windows = [padded[row : row + 9, column : column + 9] == URBAN for row, column in zip(rows, columns, strict=True)]
    np.testing.assert_array_equal(samples.roles == 2, windows)
    assert (samples.features.min(), samples.features.max()) == (0, 1)


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"classifier"}))
def test_a_saved_model_gives_the_same_map(name, tmp_path):
    model = fitted(MODELS[name])
    model.save(tmp_path / "model")
    loaded = xurban.load_model(tmp_path / "model")
    assert (loaded.model, loaded.digest, repr(loaded)) == (model.model, model.digest, repr(model))
    same_maps(*(landscape().urban.simulate(each, end=2013) for each in (loaded, model)))


def test_saving_replaces_another_file_only_when_asked(tmp_path):
    path, other = tmp_path / "model", fitted(Logistic(window=5))
    fitted().save(path)
    fitted().save(path)
    with pytest.raises(xurban.InputError, match="exists"):
        other.save(path)
    other.save(path, overwrite=True)
    assert xurban.load_model(path).model.window == 5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b'format\\": 1', b'format\\": 2'), "format 2"),
        (lambda data: safetensors.numpy.save({"a": np.zeros(1)}), "not a saved xurban model"),
    ],
)
def test_a_spoilt_model_file_is_refused(tmp_path, spoil, message):
    fitted().save(path := tmp_path / "model")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(xurban.InputError, match=message):
        xurban.load_model(path)


def test_a_model_of_ones_own(tmp_path):
    maps, _ = arrays()
    height = np.random.default_rng(0).random((60, 70))
    ds = opened(maps, {"height": height}, chunks=32)
    ds.urban.fit(Downhill()).save(tmp_path / "own")
    with pytest.raises(xurban.InputError, match="model_class"):
        xurban.load_model(tmp_path / "own")
    model = xurban.load_model(tmp_path / "own", Downhill)
    np.testing.assert_array_equal(model.arrays["turned"], [[0, 3], [1, 4], [2, 5]])
    for store in (None, tmp_path / "run"):
        sim = ds.urban.simulate(model, end=2015, store=store)
        lowest = np.sort(height[np.isin(maps[2010], [FARM, FOREST])])[: gains(sim)[-1]]
        np.testing.assert_array_equal(np.sort(height[sim.landuse[-1].values != maps[2010]]), lowest)


def test_scores_that_cannot_be_ranked_are_refused():
    class Broken(Downhill):
        def score(self, learned, state, static, rows, columns):
            return np.full(rows.size, np.nan)

    with pytest.raises(xurban.InputError, match="score of nan"):
        landscape().urban.simulate(replace(fitted(), model=Broken(), scales=fitted().scales[:1]), end=2011).compute()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "sleuth"}, "Unknown model 'sleuth'"),
        ({"model": SEAF}, r"such as xurban.models.SEAF\(\)"),
        ({"model": "seaf", "window": 8}, "must be odd"),
        ({"model": "seaf", "window": 27}, "from 5 to 25"),
        ({"model": "seaf", "convolution": "fft"}, "Unknown convolution"),
        ({"model": "seaf", "drivers": []}, "at least one driver"),
        ({"model": SEAF(), "window": 11}, "Options go with a model's name"),
        ({"model": "logistic", "window": 4}, "must be odd"),
        ({"windw": 5}, "option 'windw'"),
        ({"alpha": -1}, "alpha must be"),
        ({"start": 1999}, "no land-use map of 1999"),
        ({"start": 2010, "end": 2005}, "start before end"),
        ({"drivers": ["roads"]}, "'roads' is missing"),
        ({"change": "some"}, "Unknown change"),
    ],
)
def test_bad_arguments_name_the_cause(arguments, message):
    with pytest.raises(xurban.InputError, match=message):
        landscape().urban.fit(**arguments)


def test_data_that_teach_nothing_name_the_cause():
    maps, _ = arrays()
    with pytest.raises(xurban.InputError, match="no change to learn from"):
        opened({2000: maps[2000], 2010: maps[2000]}).urban.fit("logistic")
    with pytest.raises(xurban.InputError, match="'void' has no value"):
        opened(maps, {"void": np.full((60, 70), np.nan)}).urban.fit("logistic")
    with pytest.raises(xurban.InputError, match="limit is 256"):
        opened(maps, {"id": np.arange(4200).reshape(60, 70)}, categorical="id").urban.fit("logistic")


@every_model
def test_numpy_integers_are_options_like_any_other(case):
    small = {name: np.uint8(value) for name, value in vars(case.model).items() if type(value) is int and value < 256}
    learned = replace(case, model=replace(case.model, **small)).fit(landscape())
    assert learned.digest == fitted(case).digest

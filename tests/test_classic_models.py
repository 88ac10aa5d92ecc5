"""Neighbourhoods, trees, the small network, and the models built from them, against SciPy and scikit-learn."""

import numpy as np
import oracle
import pytest
from landscapes import CLASSES, FARM, FOREST, NODATA, URBAN, WATER, arrays, gains, landscape, opened, same_maps
from scipy import ndimage, special
from sklearn import ensemble, linear_model, pipeline, preprocessing, svm, tree

import xurban
from xurban.blocks import Block
from xurban.io.grid import Grid
from xurban.io.landscape import legend_of
from xurban.kernels.perceptron import perceptron
from xurban.models import FittedModel, Suitability
from xurban.models.rule import ModelRule
from xurban.models.trees import Forest

MAPS, DRIVERS = arrays()
LAYERS = {"access": DRIVERS["access"][2000], "height": DRIVERS["height"]}
DS, STATE = opened(MAPS, LAYERS | {"one": np.ones((60, 70))}), MAPS[2010]
OPEN = np.isin(STATE, [FARM, FOREST])


def potential(model, cells=OPEN):
    """(target, cell), as the engine gets it."""
    rule = ModelRule(model, legend_of(DS), Grid.of(DS), "cpu")
    state = np.pad(STATE, rule.halo, constant_values=NODATA)
    drivers = [DS[name].to_numpy() for name in model.drivers]
    return rule.score(state, rule.static(drivers, Block(0, 0, 0, 0, 60, 70), state), *np.int32(np.nonzero(cells)))


def scaled(model):
    layers = [(np.nan_to_num(DS[s.driver].to_numpy(), nan=s.mean) - s.low) / (s.high - s.low) for s in model.scales]
    return np.clip(layers, 0, 1)


def share(values, window=3, kernel=None):
    kernel = np.ones((window, window)) if kernel is None else kernel.astype(float)
    kernel[len(kernel) // 2, len(kernel) // 2] = 0
    return ndimage.correlate(np.float64(values), kernel / kernel.sum(), mode="constant")


def network(arrays, inputs):
    for name in ("hidden", "output"):
        inputs = special.expit(arrays[name][:, :1] + arrays[name][:, 1:].astype(float) @ inputs)
    return inputs


@pytest.mark.parametrize("window", [3, 7, 31])
@pytest.mark.parametrize("shape", ["moore", "von_neumann", "circular", "decay"])
def test_neighbourhoods_equal_a_correlation(shape, window):
    radius = window // 2
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = y**2 + x**2 <= radius * (radius + 1)
    kernels = {
        "von_neumann": abs(y) + abs(x) <= radius,
        "circular": disc,
        "decay": disc * np.exp(-2 * np.hypot(y, x) / radius),
    }
    model = DS.urban.fit(Suitability("one", neighbourhood=shape, window=window, weights={"water": 0.3, "forest": -0.2}))
    counts = (STATE == URBAN) + 0.3 * (STATE == WATER) - 0.2 * (STATE == FOREST)
    found = potential(model)[0]
    np.testing.assert_allclose(found, np.maximum(share(counts, window, kernels.get(shape)), 0)[OPEN], atol=1e-4)
    few = OPEN & (np.arange(60 * 70).reshape(60, 70) % 501 == 0)  # which are summed the other way
    np.testing.assert_array_equal(potential(model, few)[0], found[few[OPEN]])


def test_weights_for_all_classes_are_by_target():
    weights = {"forest": 0.5, "urban": {"water": 2}}
    model = DS.urban.fit(Suitability(dict.fromkeys(["farm", "forest", "urban"], "one"), weights=weights))
    expected = [STATE == FARM, 0.5 * (STATE == FOREST), (STATE == URBAN) + 2 * (STATE == WATER)]
    np.testing.assert_allclose(potential(model), [share(counts)[OPEN] for counts in expected], atol=1e-6)


def test_a_class_that_attracts_is_looked_for():
    sim = DS.urban.simulate(Suitability("one", weights={"urban": 0, "water": 1}), end=2011).landuse.to_numpy()
    assert share(STATE == WATER)[sim[0] != sim[1]].min() > 0


@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(7),
        ensemble.ExtraTreesClassifier(5, min_samples_leaf=4),
        ensemble.GradientBoostingClassifier(n_estimators=10),
        ensemble.HistGradientBoostingClassifier(max_iter=10),
        ensemble.RandomForestClassifier(2, min_samples_split=10**4),
    ],
    ids=repr,
)
def test_trees_equal_scikit_learns(estimator):
    rng = np.random.default_rng(0)
    features = np.float32(rng.integers(-20, 40, (5000, 4)) / 39)
    estimator.set_params(random_state=0).fit(features[:900], features[:900] @ [2, -1, 1, 0] + rng.normal(size=900) > 1)
    forest = Forest.of(estimator)
    forest.check(4)
    # Values on and beside the thresholds, where rounding would show.
    edges = np.append(forest.thresholds, 0)
    edges = rng.choice(edges[np.isfinite(edges)], (3000, 4)).astype(np.float32)
    features = np.vstack([features, edges, np.nextafter(edges, 2), np.nextafter(edges, -1)])
    np.testing.assert_allclose(forest.probability(features.T), estimator.predict_proba(features)[:, 1], rtol=1e-14)


@pytest.mark.parametrize(("column", "value"), [(0, 9), (0, -1), (2, 10**6), (2, 0)])
def test_trees_that_point_outside_are_refused_on_loading(tmp_path, column, value):
    model = DS.urban.fit("plus", trees=1, change="urban")
    model.arrays["forest0.nodes"][0, column] = value
    model.save(tmp_path / "model")
    with pytest.raises(xurban.InputError, match="trees are damaged"):
        xurban.load_model(tmp_path / "model")


@pytest.mark.parametrize("sizes", [(1, 1, 1), (4, 8, 3), (7, 13, 5)])
def test_the_perceptron_equals_numpys(sizes):
    rng, (inputs, hidden, outputs) = np.random.default_rng(0), sizes
    weights = {
        "hidden": np.float32(rng.normal(0, 9, (hidden, inputs + 1))),
        "output": np.float32(rng.normal(0, 2, (outputs, hidden + 1))),
    }
    values = rng.random((inputs, 777), np.float32)
    np.testing.assert_allclose(perceptron(values, *weights.values()), network(weights, values), rtol=1e-4)


@pytest.mark.parametrize("change", ["urban", "all"])
def test_ann_sees_drivers_shares_and_the_class(change):
    model = DS.urban.fit("ann", change=change, drivers=list(LAYERS), iterations=30)
    inputs = [*scaled(model), *(share(code == STATE, 7) for code in CLASSES), *(code == STATE for code in CLASSES)]
    np.testing.assert_allclose(potential(model), network(model.arrays, np.array(inputs)[:, OPEN]), rtol=2e-4, atol=1e-9)


def test_flus_is_occurrence_times_weight_times_share():
    model = DS.urban.fit("flus", drivers=list(LAYERS), weights={"farm": 0.25})
    occurrence = network(model.arrays, scaled(model)[:, OPEN])
    shares = [weight * share(code == STATE)[OPEN] for code, weight in [(FARM, 0.25), (FOREST, 1), (URBAN, 1)]]
    scores = occurrence * shares
    np.testing.assert_allclose(potential(model), scores / np.maximum(scores.sum(0), 1e-30), rtol=2e-4, atol=1e-9)
    assert ((occurrence[1] > occurrence[0]) == (STATE[OPEN] == FOREST)).mean() > 0.95  # forest is on high ground


def test_a_roulette_draws_in_proportion_to_potential():
    factors = xurban.engine.rule.random_factors(0.05, True, roulette=True)
    one, other = np.random.default_rng(0).choice(factors, (2, 10**5))
    assert (3 * one > other).mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("noise", [True, False])
def test_plus_seeds_patches_by_the_published_rule(noise):
    model = DS.urban.fit("plus", change="urban", drivers=list(LAYERS), seeding=2, alpha=0)
    chance = Forest.stored(model.arrays, "forest0").probability(scaled(model).reshape(2, -1)).reshape(60, 70)
    draw = ((oracle.draws(3, 0, np.arange(60 * 70), 0) >> np.uint64(16)) % np.uint64(65536) + 0.5).reshape(
        60, 70
    ) / 65536
    near = share(STATE == URBAN)
    scores = np.where(near > 1e-9, chance * near, chance * 2 * (draw * (draw < chance) if noise else chance**2 / 2))
    sim = DS.urban.simulate(model, end=2020, steps=1, seed=3, noise=noise).compute()
    expected = oracle.step(STATE, OPEN - 1, [URBAN], [scores], [chance], np.array([gains(sim)[1:]]), 0, 3, 0)
    np.testing.assert_array_equal(sim.landuse[-1], expected)
    assert (near[expected != STATE] < 1e-9).sum() > 10


def test_cart_finds_planted_drivers_and_rules():
    rng = np.random.default_rng(0)
    road, slope, noise = rng.random((3, 300, 300), np.float32)
    before = np.full((300, 300), FARM, np.uint8)
    maps = {2000: before, 2010: np.where((road < 0.2) & (slope < 0.6) & (rng.random((300, 300)) < 0.5), URBAN, before)}
    tables = opened(maps, {"road": 1000 * road, "slope": slope, "noise": noise}).urban.fit("cart", trees=5).tables
    assert tables["importances"].sort_values().index.tolist() == ["noise", "slope", "road"]
    assert np.sign(tables["coefficients"]["urban"])[["noise", "road", "slope"]].tolist() == [0, -1, -1]
    best = tables["rules"].iloc[0]
    (first, _, near), (second, _, flat) = (part.split() for part in best["rule"].split(" and "))
    assert (first, second) == ("road", "slope")
    assert [float(near) / 1000, float(flat), best["probability"]] == pytest.approx([0.2, 0.6, 0.5], abs=0.03)


def test_a_threshold_converts_every_cell_that_reaches_it(tmp_path):
    model = DS.urban.fit("cart", threshold=0.2, trees=2, drivers=list(LAYERS))
    sim = DS.chunk(32).urban.simulate(model, end=2013, seed=2).compute()
    suitability = special.expit(
        np.tensordot(model.arrays["coefficients"], scaled(model), 1) + model.arrays["intercept"]
    )
    state = STATE
    for step in range(3):
        uniform = (oracle.draws(2, step, np.arange(60 * 70), 0) % np.uint64(65536) + 0.5).reshape(60, 70) / 65536
        reached = (1 + (-np.log(uniform)) ** 0.7) * suitability * share(state == URBAN) >= 0.2
        state = np.where(reached & OPEN, URBAN, state)
        np.testing.assert_array_equal(sim.landuse[step + 1], state)
    assert (gains(sim)[-1] > 30, sim.attrs["demand"]) == (True, "threshold")
    same_maps(DS.chunk(16).urban.simulate(model, end=2013, seed=2, store=tmp_path), sim)
    with pytest.raises(xurban.InputError, match="takes no demand"):
        DS.urban.simulate(model, end=2013, demand="linear")


def test_by_threshold_a_cell_takes_its_best_allowed_class():
    model = DS.urban.fit("ann", change="all", threshold=1.2, alpha=0, drivers=list(LAYERS), iterations=30)
    land = OPEN | (STATE == URBAN)
    outputs = potential(model, land)
    outputs[2, STATE[land] == FOREST] = 0
    expected = np.where(outputs.max(0) >= 0.6, np.array([FARM, FOREST, URBAN])[outputs.argmax(0)], STATE[land])
    sim = DS.urban.simulate(model, end=2011, costs={"forest": {"urban": 1}})
    np.testing.assert_array_equal(sim.landuse[-1].to_numpy()[land], expected)
    assert (expected != STATE[land]).any()


@pytest.mark.parametrize(
    "estimator",
    [pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()), svm.LinearSVC()],
    ids=["pipeline", "no-probabilities"],
)
def test_any_classifier_gives_the_suitability_but_is_not_saved(estimator, tmp_path):
    model = DS.urban.fit(estimator, drivers=list(LAYERS), window=5)
    chance = special.expit(model.arrays["estimator0"].decision_function(scaled(model)[:, OPEN].T))
    np.testing.assert_allclose(potential(model)[0], chance * share(STATE == URBAN, 5)[OPEN], atol=1e-6)
    with pytest.raises(xurban.InputError, match="only as code"):
        model.save(tmp_path / "model")
    assert not hasattr(estimator, "classes_")


def test_a_forest_of_ones_own_is_saved(tmp_path):
    model = DS.urban.fit(ensemble.RandomForestClassifier(3), change="all")
    model.save(tmp_path / "model")
    loaded = xurban.load_model(tmp_path / "model")
    assert isinstance(loaded, FittedModel) and loaded.digest == model.digest
    same_maps(*(DS.urban.simulate(each, end=2012) for each in (model, loaded)))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("flus", {"weights": {"urbn": 1}}, "unknown class 'urbn'"),
        ("flus", {"weights": {"water": {"farm": 1}}}, "does not grow"),
        ("plus", {"neighbourhood": "hexagon"}, "von_neumann"),
        ("plus", {"allowed": {}}, "belongs to simulate"),
        ("cart", {"change": "all"}, "models only change='urban'"),
        ("ann", {"threshold": 0}, "threshold must be"),
        ("classifier", {}, "needs the option estimator="),
        ("classifier", {"estimator": linear_model.Ridge()}, "must be a scikit-learn classifier"),
        ("suitability", {"layers": np.ones((60, 70))}, "name of a layer"),
        ("suitability", {"layers": {"farm": "access", "urban": "access"}}, r"no layer for \['forest'\]"),
        ("suitability", {"layers": "height"}, "must be zero or more"),
    ],
)
def test_bad_options_name_the_cause(model, options, message):
    with pytest.raises(xurban.InputError, match=message):
        landscape().urban.simulate(landscape().urban.fit(model, **options), end=2011).compute()

"""The engine against the oracle, cell for cell."""

from dataclasses import dataclass, replace

import dask.array as da
import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import CLASSES, FARM, FOREST, NODATA, URBAN, arrays, chunkings, gains, landscape, opened, shapes
from scipy import ndimage

import xurban
from xurban.blocks import Blocks
from xurban.engine.lazy import lazy_runs
from xurban.engine.plan import Ground, Plan, Step
from xurban.engine.rule import Regions, Setup, random_factors
from xurban.engine.stored import stored_runs
from xurban.io.folder import Folder
from xurban.io.grid import Grid
from xurban.io.landscape import assemble, legend_of
from xurban.models import Logistic

TARGETS = [URBAN, FOREST, FARM]


def neighbours(state, code, halo):
    return ndimage.convolve(np.int32(state == code), np.ones((2 * halo + 1,) * 2, int), mode="constant")


@dataclass
class WholeNumberRule:
    """Few distinct scores and many zeros, so that ties and the second tier decide."""

    halo: int
    targets: list
    attractors: np.ndarray | None
    driver_halo: int = 0
    static_halo: int = 0
    static_identity: str = ""

    @property
    def static_layers(self):
        return len(self.targets)

    def static(self, drivers, block, state):
        return np.float32([drivers[0] - t for t in range(len(self.targets))])

    def score(self, state, static, rows, columns):
        at = rows + self.halo, columns + self.halo
        counts = np.array([neighbours(state, target, self.halo)[at] for target in self.targets])
        return counts * np.abs(static[:, rows, columns])


def case(shape, chunks, seed, halo, many, zone_count, alpha, appetite):
    """A plan with random quotas that can be met, and the oracle's maps."""
    rng = np.random.default_rng(seed)
    ds = landscape(shape, seed)
    state, targets = ds.landuse.to_numpy()[0], TARGETS if many else TARGETS[:1]
    layers = {("x", date): rng.integers(-1, 3, shape) for date in (0, 2)}
    closed, zones = (rng.random(shape) < 0.1, rng.integers(-1, zone_count, (4, 4)).repeat(20, 0).repeat(20, 1))
    zones = zones[: shape[0], : shape[1]]
    groups = np.full(256, -1, np.int16)
    groups[[FARM, FOREST]] = [0, int(many)]
    maps, steps = [state], []
    for number in range(4):
        key, now = ("x", number // 2 * 2), maps[-1]
        origins = np.where(closed | (zones < 0) | (groups[now] < 0), -1, zones * (1 + many) + groups[now])
        room = np.bincount(origins[origins >= 0], minlength=zone_count * (1 + many))
        counts = np.int64(room[:, None] * appetite * rng.random((room.size, len(targets))) / len(targets))
        suitability = [layers[key] - t for t in range(len(targets))]
        scores = [neighbours(now, code, halo) * np.abs(own) for code, own in zip(targets, suitability, strict=True)]
        maps.append(oracle.step(now, origins, targets, scores, suitability, counts, alpha, seed, number))
        steps.append(Step(counts, (key,)))
    rule = WholeNumberRule(halo, targets, np.uint8(targets) if seed % 2 else None)
    setup = Setup(
        rule,
        groups,
        np.uint8(targets),
        random_factors(alpha, True),
        seed,
        shape[1],
        "",
        Regions(*[np.arange(zone_count)] * 3),
    )
    blocks = Blocks.like(da.empty(shape, chunks=chunks), halo)
    ground = Ground(legend_of(ds), blocks, tuple(blocks), state, layers, closed, zones)
    return ds, ground, [Plan(setup, tuple(steps))], np.array(maps)


cases = st.tuples(
    shapes,
    chunkings,
    st.integers(0, 1000),
    st.sampled_from([1, 2, 19]),
    st.booleans(),
    st.integers(1, 5),
    st.sampled_from([0, 0.05, 2]),
    st.sampled_from([0.03, 0.3, 1]),
)


@settings(max_examples=30)
@given(cases)
def test_lazy_run_equals_the_oracle_for_many_classes_and_zones(drawn):
    _, ground, plans, expected = case(*drawn)
    np.testing.assert_array_equal(lazy_runs(ground, plans), expected)


@settings(max_examples=8)
@given(cases, st.sampled_from([1, 2]))
def test_stored_run_equals_the_oracle_for_many_classes_and_zones(tmp_path_factory, drawn, steps_a_map):
    ds, ground, plans, expected = case(*drawn)
    expected = expected[::steps_a_map]
    layout = assemble(
        da.empty_like(expected, chunks=(1, *ground.blocks.chunks)), range(len(expected)), ground.legend, Grid.of(ds)
    )
    folder = Folder.at(tmp_path_factory.mktemp("run"))
    stored = stored_runs(replace(ground, steps_a_map=steps_a_map), plans, layout, {}, folder, False, False)
    np.testing.assert_array_equal(stored.landuse, expected)


@pytest.mark.parametrize(("window", "total"), [(3, 300), (3, 2500), (7, 900)])
def test_logistic_equals_the_oracle_through_the_public_call(window, total):
    maps, drivers = arrays()
    ds = opened(maps, drivers, chunks=16)
    model = ds.urban.fit("logistic", window=window, alpha=0.7)
    state = maps[2010]
    demand = {2014: {"urban": (state == URBAN).sum() + total}}
    sim = ds.urban.simulate(model, end=2014, demand=demand, seed=5).compute()
    for number, quota in enumerate(np.diff(gains(sim))):
        layers = {"height": drivers["height"], "access": drivers["access"][2012 if number >= 2 else 2000]}
        logit = model.arrays["intercept"].astype(float)
        for scale, weight in zip(model.scales, model.arrays["coefficients"], strict=True):
            known = np.nan_to_num(layers[scale.driver], nan=scale.mean)
            logit = logit + weight * np.clip((known - scale.low) / (scale.high - scale.low), 0, 1)
        scores = neighbours(state, URBAN, window // 2) / (window**2 - 1) / (1 + np.exp(-logit))
        origins = np.isin(state, [FARM, FOREST]) - 1
        state = oracle.step(state, origins, [URBAN], [scores], [logit], np.array([[quota]]), 0.7, 5, number)
        np.testing.assert_array_equal(sim.landuse[number + 1], state)


def test_ties_scatter_and_draw_no_stripes():
    before = np.full((64, 64), FARM, np.uint8)
    after = before.copy()
    after[0, :40] = URBAN
    ds = opened({2000: before, 2010: after})
    sim = ds.urban.simulate(ds.urban.fit("logistic"), start=2000, end=2001, demand={2001: {"urban": 1024}}, noise=False)
    quarters = (sim.landuse[-1].to_numpy() == URBAN).reshape(2, 32, 2, 32).sum((1, 3))
    assert np.abs(quarters - 256).max() < 50


@pytest.mark.parametrize("alpha", [0.05, 1, 3])
def test_the_random_factor_has_the_published_distribution(alpha):
    factors = random_factors(alpha, True)
    assert np.median(factors) == pytest.approx(1 + np.log(2) ** alpha, rel=1e-4)
    assert factors.mean() == pytest.approx(random_factors(alpha, False)[0], rel=2e-3)


def test_only_cells_near_a_change_are_scored_again():
    scored = []

    class Counting(Logistic):
        def score(self, learned, state, static, rows, columns):
            scored.append(rows.size)
            return super().score(learned, state, static, rows, columns)

    ds = landscape()
    now = int((ds.landuse[-1] == URBAN).sum())
    model = ds.urban.fit(Counting(), drivers=["height"])
    ds.urban.simulate(model, end=2015, demand={2015: {"urban": now + 10}}).compute()
    assert scored[0] > 300
    assert 0 < sum(scored[1:]) <= 4 * 2 * 8


@pytest.mark.parametrize("codes", [(0, -3, 5, -100), (1110, 5120, 3110, 70_000), (255, 0, 256, 17)])
def test_any_codes_give_the_same_city(codes):
    maps, drivers = arrays()
    recode = dict(zip(CLASSES, codes, strict=True)) | {NODATA: -7}
    other = xurban.open_landscape(
        {year: np.vectorize(recode.get)(state) for year, state in maps.items()},
        drivers,
        classes={recode[code]: name for code, name in CLASSES.items()},
        urban="urban",
        frozen="water",
        nodata=-7,
        chunks=32,
    )
    sim = other.urban.simulate("logistic", end=2013).landuse
    expected = opened(maps, drivers).urban.simulate("logistic", end=2013).landuse
    np.testing.assert_array_equal(sim, np.vectorize((recode | {NODATA: sim.nodata}).get)(expected.to_numpy()))

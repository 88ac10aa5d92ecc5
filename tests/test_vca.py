"""The equations of A-VCA, and what users do with runs on parcels."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from lots import HIGHWAY, MAIN, NAMES, RAMPS, WEST, ZONES, areas, fitted, layer, opened, table, times, town
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import cohen_kappa_score

import xurban
from xurban import InputError, Scenario, rules
from xurban.access.transport import zone_numbers
from xurban.kernels.parcel_flows import above_mean, settle
from xurban.models.votes import vote_shares, voting_forest
from xurban.parcels.census import classes_in
from xurban.parcels.frame import Parcels
from xurban.vca import field
from xurban.vca.field import Field


def plain_factors(ds, codes, model):
    """Neighbourhood, local and zonal accessibility by (class, parcel), straight from the paper."""
    shapes, known = ds.parcel.values, codes != 255
    centres, size = shapely.centroid(shapes), shapely.area(shapes)
    apart, floored = shapely.distance(centres[:, None], centres), np.maximum(size, np.median(size[known]))
    weights = np.exp(-apart / model.radius) * (apart < model.radius) * (1 - np.eye(size.size)) * size / floored[:, None]
    members = np.array([codes == code for code in range(1, 5)])
    near = members @ weights.T / (floored[known].max() / floored[known].min())
    main, highway, ramp = (shapely.distance(centres, own.union_all()) for own in (MAIN, HIGHWAY, RAMPS))
    ring = np.select([ramp <= 250, ramp <= 500, ramp <= 1000], [250, 500, 1000], 0)
    on_highway, metres = (ring > 0) | (highway < main), np.where(ring > 0, ring, np.minimum(main, highway))
    local = np.array([1 / (1 + metres / 1000)] * 4)
    local[2] = np.where(on_highway, 1.5 / (1 + metres / 500), 1 / (1 + metres / 500))
    zone = np.argmax([shapely.contains(own, centres) for own in ZONES.geometry], 0)
    zonal = np.array([np.exp(-0.05 * times().values) @ np.bincount(zone, size * own) for own in members])
    return near, local, (zonal / zonal.max(1, keepdims=True))[:, zone]


def tuned(**options):
    own = replace(fitted().model, road_weight={"shop": {"highway": 1.5}}, road_decay={"shop": 0.5}, **options)
    return replace(fitted(), model=own)


def test_the_factors_are_the_papers(monkeypatch):
    monkeypatch.setattr(field, "STRIP", 70)
    ds, model = town(), tuned()
    codes, found = ds.landuse.values[0], ds.urban.factors(model, 2000).compute()
    near, local, zonal = plain_factors(ds, codes, model.model)
    other = (codes != 255) & (codes != np.arange(1, 5)[:, None])
    np.testing.assert_allclose(found.neighbourhood.values[other], near[other], 1e-5)
    np.testing.assert_allclose(found.local.values[other], local[other], 1e-5)
    np.testing.assert_allclose(found.zonal.values[other], zonal[other], 1e-3)
    expected = np.where(other & (codes != 5), found.suitability * near * local**0.6 * zonal**0.4, np.nan)
    np.testing.assert_allclose(found.potential, expected, 1e-3)


def test_a_worked_case():
    lots = [shapely.box(-5, -5, 5, 5), shapely.box(290, -10, 310, 10), shapely.box(-10, 595, 10, 605)]
    source = layer(lots, then=["vacant", "industrial", "industrial"], now=["industrial"] * 3)
    zones = layer([shapely.box(-50, -50, 50, 700), shapely.box(50, -50, 400, 700)], zone=[1, 2])
    ds = xurban.open_parcels(source, landuse={2000: "then", 2001: "now"})
    od = xurban.travel_times(zones, roads=layer([shapely.LineString([(0, 0), (9, 0)])])).copy(data=[[0.0, 20], [20, 0]])
    ds = ds.urban.add_transport(od, roads=layer([shapely.LineString([(-900, -850), (900, -850)])]))
    found = ds.urban.factors(ds.urban.fit(holdout=0, area_floor=1, trees=5), 2000).sel(to="industrial").isel(parcel=0)
    assert found.neighbourhood == pytest.approx(np.exp(-300 / 500) * (400 / 100) / (400 / 100), 1e-5)
    assert found.local == pytest.approx(1 / (1 + 0.85 / 1.7))  # the paper's D for industry on main roads
    assert found.zonal == pytest.approx((200 + 400 / np.e) / (400 + 200 / np.e))
    assert found.accessibility == pytest.approx((2 / 3) ** 0.6 * 0.7331**0.4, 1e-4)


def test_suitability_is_the_share_of_votes():
    rng = np.random.default_rng(0)
    features, classes = rng.random((3, 300), np.float32), rng.choice([0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12], 300)
    forest = RandomForestClassifier(31, random_state=0).fit(features.T, classes)
    votes = forest.classes_[np.array([tree.predict(features.T) for tree in forest.estimators_], int)]
    np.testing.assert_allclose(
        vote_shares(voting_forest(forest), features, 13), [(votes == k).mean(0) for k in range(13)], 1e-6
    )


def test_updating_around_changes_equals_searching_again(monkeypatch):
    monkeypatch.setattr(field, "STRIP", 70)
    own = Field.of(Parcels.of(town()), classes_in(town(), 2000), 5, 333)
    changed, later = np.arange(0, own.rows.size, 7), own.initial.copy()
    later[changed] = (later[changed] + 1) % 5
    changes = np.array([changed, own.initial[changed], later[changed]])
    for strip in own.strips:
        assert np.array_equal(
            own.updated(own.neighbours(strip), strip, changes), replace(own, initial=later).neighbours(strip)
        )


def test_only_moves_that_reach_their_transitions_mean_are_candidates():
    scores, state = np.float32([[np.nan] * 4 + [1, 9], [1, 2, 6, -5, np.nan, np.nan]]), np.uint8([0, 0, 0, 0, 1, 1])
    moves = above_mean(scores, state, state.astype(int), np.ones(4, int), False)
    assert np.transpose(moves).tolist() == [[5, 0], [2, 1]]
    assert above_mean(scores, state, state.astype(int), np.array([0, 1, 0, 0]), True)[0].tolist() == [0, 1, 2, 3]


def test_each_step_takes_the_best_parcels_by_the_map_as_it_then_is():
    ds, model = opened(table(even=True)), tuned()
    demand = {2002: {"farm": areas(ds)[0, 0] - 16 * 2500, "shop": areas(ds)[0, 2] + 16 * 2500}}
    run = ds.urban.simulate(
        model, start=2000, end=2002, demand=demand, units="m2", allowed={"farm": "shop"}, noise=False
    )
    codes, votes = ds.landuse.values[0].copy(), ds.urban.factors(model, 2000).suitability.values[2]
    for simulated in run.landuse.values[1:]:
        near, local, zonal = (own[2] for own in plain_factors(ds, codes, model.model))
        codes[np.argsort(-np.where(codes == 1, votes * near * local**0.6 * zonal**0.4, 0))[:8]] = 3
        assert simulated.tolist() == codes.tolist()


@given(st.integers(0, 10**6), st.integers(2, 9), st.integers(1, 40), st.booleans())
def test_rounding_leaves_no_class_off_by_a_parcel(seed, classes, count, even):
    rng = np.random.default_rng(seed)
    sizes, shares = np.full(count, 100) if even else rng.integers(2, 500, count), np.zeros((count, classes), np.int64)
    for row, size in zip(shares, sizes, strict=True):
        np.add.at(row, rng.integers(0, classes, 3), np.diff([0, *sorted(rng.integers(0, size, 2)), size]))
    chosen = settle(shares.copy(), np.zeros(classes, np.int64))
    assert (shares[np.arange(count), chosen] > 0).all()
    assert np.abs(np.bincount(chosen, sizes, classes) - shares.sum(0)).max() <= sizes.max()


def test_demand_needs_units():
    with pytest.raises(InputError, match="Parcels have no cells"):
        town().urban.simulate(fitted(), end=2011, demand={2011: {"home": 900}})


def test_pieces_are_held_out_with_their_parcel():
    whole, cut = (
        ds.urban.simulate(ds.urban.fit("vca", trees=2), end=2011) for ds in (town(), town().urban.subdivide(parts=3))
    )
    assert np.array_equal(cut.held_out, whole.held_out.values.repeat(3))


def test_a_saved_model_comes_back(tmp_path):
    tuned().save(tmp_path / "model")
    assert xurban.load_model(tmp_path / "model").digest == tuned().digest


def test_the_potential_of_a_named_model_is_that_which_a_run_would_rank():
    xr.testing.assert_identical(
        town().urban.potential("vca"), town().urban.potential(town().urban.fit("vca", holdout=0))
    )


def test_rules_and_costs_bind():
    ds, west = town(), zone_numbers(town()) % 2 == 0
    plans = {
        "free": Scenario(),
        "ban": Scenario(rules=rules.Forbid(WEST, targets="home"), costs={"works": {"shop": 1}}),
    }
    plans["lure"] = Scenario(rules=rules.Incentive(WEST, weight=1000, targets="home"))
    maps = ds.urban.simulate(fitted(), end=2015, scenarios=plans).landuse.values
    free, ban, lure = ((maps[:, 1:] == 2) & (maps[:, :-1] != 2) & west).sum((1, 2))
    assert ban == 0 < free < lure
    assert not ((maps[1, :-1] == 4) & (maps[1, 1:] == 3)).any()


@pytest.mark.parametrize("weight", ["area", "count"])
def test_scores_against_their_definitions(weight):
    ds = town()
    runs = ds.urban.simulate(fitted(), start=2000, end=2005, demand="observed", runs=3).compute()
    before, after = ds.landuse.values[:2]
    kept, rows = runs.held_out.values & (before < 255) & (after < 255), []
    weights = (ds.area.values if weight == "area" else 1) * kept
    for said in runs.landuse.values[:, -1]:
        hits, kappa = (
            weights @ ((before != after) & (said == after)),
            cohen_kappa_score(after, said, sample_weight=weights),
        )
        rows.append(
            [hits / (weights @ ((before != after) | (before != said))), hits / (weights @ (before != after)), kappa]
        )
    scores = ds.urban.evaluate(runs, weight=weight)
    np.testing.assert_allclose(scores[["fom", "producers_accuracy", "kappa"]], np.mean(rows, 0))
    assert scores["producers_accuracy_std"] == pytest.approx(np.std(rows, 0, ddof=1)[1])
    assert scores[["held_out", "in_sample"]].tolist() == [1, 0]
    assert ds.urban.evaluate(runs, held_out=False)[["held_out", "in_sample"]].tolist() == [0, 1]


def test_shares_by_sub_area_and_figures():
    ds = town()
    run = ds.urban.simulate(fitted(), start=2005, end=2010).compute()
    where = (zone_numbers(ds) == 1) & (ds.landuse.values[1:] < 255).all(0)
    found = ds.urban.shares(run, zones=ZONES).loc["b"]
    for column, land in {"actual": areas(ds, where)[-1], "simulated": areas(run, where)[-1]}.items():
        np.testing.assert_allclose(found[column], 100 * land / land.sum())
    assert ds.urban.evaluate(run)["held_out"] == 0 and "by area" in ds.urban.assess(run).title
    plot, (one, two, three) = ds.urban.plot, Figure().subplots(3)
    assert (
        plot.accessibility(fitted(), to="shop", part="zonal", pixels=99, ax=one)
        .get_title("left")
        .startswith("Zonal acc")
    )
    votes = ds.urban.factors(fitted()).suitability.sel(to="home")
    assert plot.suitability(fitted(), to="home", pixels=400, ax=two).images[-1].get_array().max() == votes.max()
    assert f"{(ds.landuse < 255).all('year').sum().compute().item()} parcels" in plot.areas(
        ax=Figure().subplots()
    ).get_title("left")
    assert "miss" in [text.get_text() for text in plot.errors(run, pixels=99, ax=three).get_legend().texts]


def test_calibration_never_scores_held_out_parcels():
    def search(source):
        return opened(source).urban.calibrate(
            xurban.models.AVCA(trees=8), {"radius": [150, 600], "beta": [0.01, 1]}, end=2005, steps=1
        )

    source = table()
    best, trials = search(source)
    assert (best.model.radius, best.model.beta) == tuple(trials.iloc[0, :2]) and trials["fom"].is_monotonic_decreasing
    hidden = town().urban.simulate(best, end=2011).held_out.values & source.use2005.notna()
    assert search(source.assign(use2005=source.use2005.mask(hidden, "works")))[1].equals(trials)


def test_where_accessibility_drives_change_avca_beats_vca_and_a_new_road_moves_growth():
    ds = xurban.tutorial.open_dataset("parcels", count=2500)
    model = ds.urban.fit("avca", end=2015, holdout=0, trees=30)
    models = model, replace(model, model=xurban.models.VCA())  # the same forest
    avca, vca = (ds.urban.evaluate(ds.urban.simulate(own, start=2015, end=2020, steps=1, runs=4)) for own in models)
    assert avca["fom"] > vca["fom"] + 2 * vca["fom_std"] > 3 * vca["fom_random"]

    corner, faster = zone_numbers(ds) == 56, ds.travel_time.copy()
    faster[56] = np.minimum(faster[56], 5)
    road = [shapely.LineString(ds.isel(parcel=corner).parcel.values[0].exterior.coords)]
    plans = {"now": Scenario(), "times": Scenario(drivers={"travel_time": {2022: faster}})}
    plans["road"] = Scenario(drivers=plans["times"].drivers, planned={"to_highway": {2022: road}})
    maps = ds.urban.simulate(model, end=2024, scenarios=plans).landuse.values
    assert (maps[1:, :3] == maps[0, :3]).all()
    now, by_times, by_road = ((maps[:, -1] != maps[:, 0]) & corner).sum(1)
    assert now < by_times < by_road


def test_zones_go_by_name_and_rules_that_would_do_nothing_are_refused():
    ds, backwards = town(), slice(None, None, -1)
    turned = ds.isel(origin=backwards, destination=backwards)
    xr.testing.assert_allclose(turned.urban.factors(fitted()).zonal, ds.urban.factors(fitted()).zonal)
    for own, message in [(ds.isel(origin=backwards), "same order"), (turned.isel(origin=[0], destination=[0]), "lack")]:
        with pytest.raises(InputError, match=message):
            own.urban.simulate(fitted(), end=2011)
    with pytest.raises(InputError, match="Name fewer with urban="):
        ds.urban.simulate(fitted(), end=2011, rules=rules.Boundary(WEST))


def test_a_parcel_changes_once_while_others_are_left_and_true_areas_add_up():
    maps = town().urban.simulate(fitted(), end=2016).landuse.values
    changes = (maps[1:] != maps[:-1]).sum(0)
    assert (changes > 1).sum() < 0.05 * (changes == 1).sum()
    totals = dict(zip(NAMES, areas(town())[-1].tolist(), strict=True))
    run = town().urban.simulate(fitted(), end=2011, demand={2011: totals}, units="m2")
    np.testing.assert_allclose(areas(run)[-1], list(totals.values()), 0.02)


def test_tables_of_parcels_are_in_square_metres():
    ds, runs = (
        town(),
        {name: town().urban.simulate(fitted(name), start=2000, end=2005).compute() for name in ("avca", "vca")},
    )
    moved = ds.area.values @ ((ds.landuse[0] == 1) & (ds.landuse[-1] == 2)).values
    assert ds.urban.transitions().loc["farm", "home"] == pytest.approx(moved, 1e-3)
    found = runs["vca"].urban.summary(by=ZONES, hazard=WEST, units="m2")
    np.testing.assert_allclose(found.areas["area"].xs(("b", 2005)), areas(runs["vca"], zone_numbers(ds) == 1)[-1], 0, 5)
    assert "to_urban" not in found.areas and found.names == ["areas", "exposure"]  # all land is urban
    wanted = ds.urban.demand(fitted(), end=2012)
    run = ds.urban.simulate(fitted(), end=2012, demand=wanted, runs=3).compute()
    assert np.abs(areas(run) - wanted.to_numpy()).max() < ds.area.max()
    shares = run.urban.probability().sel(to="home").where(run.landuse[0] < 255, 0)
    np.testing.assert_allclose(shares, (run.landuse == 2).mean("run"))
    table = ds.urban.compare(runs)
    assert table["fom"].tolist() == pytest.approx([ds.urban.evaluate(own)["fom"] for own in runs.values()])
    assert (table["fom_low"] < table["fom_high"]).all() and table["held_out"].all() and not table["in_sample"].any()
    for refused in (ds.urban.smooth, ds.urban.backtest, run.urban.conversion_year, ds.urban.plot.lei):
        with pytest.raises(InputError, match="to_raster"):
            refused()


def test_growth_on_parcels_shows_when_each_took_its_last_class():
    ds = town().isel(parcel=(town().landuse < 5).all("year").values)
    axes = ds.urban.plot.growth(pixels=300, ax=Figure().subplots())
    assert axes.get_title("left") == "Changes of class, 2000-2010"
    legend, image = axes.get_legend(), axes.images[0].get_array()
    first, second, third = ds.landuse.values
    changes = {"2000-2005": (first != second) & (second == third), "2005-2010": second != third}
    for (period, changed), text, patch in zip(changes.items(), legend.texts, legend.get_patches(), strict=False):
        shown = (image == np.rint(np.multiply(patch.get_facecolor(), 255))).all(-1).sum() / (image[..., 3] > 0).sum()
        assert (text.get_text(), shown) == (period, pytest.approx(np.average(changed, weights=ds.area), rel=0.15))


def test_a_limit_of_zero_needs_no_units():
    free, held = (
        areas(town().urban.simulate(fitted(), end=2030, steps=2, rules=own, on_shortfall="cap"))[:, 1]
        for own in ([], rules.Ceiling("home", gain=0))
    )
    assert held[-1] - held[0] <= float(town().area.max()) < free[-1] - free[0]

"""Demand: Markov chains, flows between classes, zones, population and tables as people save them."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import CLASSES, CRS, FARM, FOREST, MODELS, NODATA, URBAN, WATER, arrays, fitted, opened, raster, write
from scipy import linalg, optimize

import xurban
from xurban.demand import markov
from xurban.kernels.flows import solve_flows

CODES = {name: code for code, name in CLASSES.items()}
ZONES = np.repeat([[11, 12], [13, 14]], [30, 30], 0).repeat([35, 35], 1)


def shifting():
    """Besides the growth, forest and farm turn into each other."""
    maps, drivers = arrays()
    rng = np.random.default_rng(1)
    for year, share in [(2005, 0.05), (2010, 0.12)]:
        state, draws = maps[year].copy(), rng.random((60, 70))
        maps[year][(state == FOREST) & (draws < 2 * share)] = FARM
        maps[year][(state == FARM) & (draws < share / 4)] = FOREST
    return maps, drivers


MAPS, DRIVERS = shifting()
DS = opened(MAPS, DRIVERS, chunks=32).persist()
NOW = {name: int((MAPS[2010] == code).sum()) for name, code in CODES.items()}


@pytest.fixture(scope="module")
def many():
    return DS.urban.fit("logistic", change="all")


def totals(state):
    return {name: int((np.asarray(state) == code).sum()) for name, code in CODES.items()}


def moves(sim):
    maps = sim.landuse.to_numpy()
    return {(CLASSES[a], CLASSES[b]) for a, b in zip(maps[:-1].ravel(), maps[1:].ravel(), strict=True) if a != b}


def test_transitions_are_a_cross_tabulation():
    table = DS.urban.transitions(2000, 2010, zones=ZONES)
    for (zone, before), row in table.iterrows():
        assert dict(row) == totals(MAPS[2010][(zone == ZONES) & (MAPS[2000] == CODES[before])])
    pd.testing.assert_frame_equal(
        DS.urban.transitions(units="hectares"), table.groupby("from", sort=False).sum() * 0.09
    )


@pytest.mark.parametrize(
    "matrix", [[[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.05, 0.05, 0.9]], [[0.9, 0.09, 0.01], [0, 0.9, 0.1], [0, 0, 1]]]
)
def test_markov_equals_scipys_fractional_power(matrix):
    periods, cells = np.array([0, 0.3, 1, 1.5, 3.7]), np.array([[500, 300, 200]])
    expected = [cells @ linalg.fractional_matrix_power(np.array(matrix), power) for power in periods]
    np.testing.assert_allclose(markov.project(cells, np.array([matrix]), periods), expected, atol=1e-6)


@pytest.mark.parametrize(
    "matrix",
    [
        [[0.2, 0.8, 0], [0.7, 0.3, 0], [0, 0, 1]],
        [[0.7, 0.3, 0], [0, 0.7, 0.3], [0, 0, 1]],
        [[0, 1, 0], [0, 1, 0], [0, 0, 1]],
    ],
)
def test_a_matrix_without_a_valid_root_still_gives_totals(matrix):
    cells = np.array([[500, 0, 200]])
    projected = markov.project(cells, np.array([matrix], float), np.arange(21) / 10)
    assert projected.min() >= 0
    np.testing.assert_allclose(projected.sum(2), 700)
    np.testing.assert_allclose(projected[[10, 20]], [cells @ np.linalg.matrix_power(matrix, n) for n in (1, 2)])
    assert np.abs(np.diff(projected, axis=0)).max() < 60


def one_zone(free, rates, ease, wanted):
    aims = np.stack(np.broadcast_arrays(wanted, -np.inf, np.inf, 1), -1)[None]
    return solve_flows(free, np.array([0, free.size]), rates, ease, aims, np.zeros_like(ease))


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from([3, 50, 10**7]))
def test_flows_miss_the_totals_by_no_more_than_a_linear_programme(seed, size, most):
    rng = np.random.default_rng(seed)
    free = rng.integers(most, size=size)
    ease = rng.random((size, size)) * (rng.random((size, size)) < 0.6) * (1 - np.eye(size))
    wanted = np.where(rng.random(size) < 0.2, np.nan, rng.multinomial(free.sum(), rng.dirichlet(free / most * 9 + 0.1)))
    rates = rng.random((1, size, size)) * (rng.random((size, size)) < 0.7) / 3
    flows = one_zone(free, rates, ease, wanted)
    assert flows.min() >= 0
    assert flows.sum(1).tolist() == free.tolist()
    assert not flows[ease + np.eye(size) == 0].any()
    one, asked = np.eye(size), ~np.isnan(wanted)
    sums = np.block([[np.kron(one, np.ones(size)), 0 * one, 0 * one], [np.kron(np.ones(size), one), one, -one]])
    bounds = [(0, None if open_ else 0) for open_ in (ease + one).flat] + [(0, None)] * 2 * size
    best = optimize.linprog([*[0] * size**2, *asked, *asked], None, None, sums, [*free, *np.nan_to_num(wanted)], bounds)
    assert np.nansum(np.abs(flows.sum(0) - wanted)) == round(best.fun)


def test_flows_are_historys_where_the_totals_are_and_scale_with_them_elsewhere():
    free, rates = np.array([[6000, 3000, 1000]]), np.array([[[0.85, 0.05, 0.1], [0.02, 0.93, 0.05], [0, 0, 1]]])

    def solved(wanted):
        return one_zone(free[0], rates, 1 - np.eye(3), wanted)

    np.testing.assert_array_equal(solved((free @ rates[0])[0].round()), (free.T * rates[0]).round())
    assert solved([np.nan, np.nan, 2500])[:, 2].tolist() == [1200, 300, 1000]


def test_markov_totals_after_one_period_follow_the_matrix(many):
    pairs = DS.urban.transitions().to_numpy()
    expected = np.array(list(NOW.values())) @ (pairs / pairs.sum(1, keepdims=True))
    sim = DS.urban.simulate(many, end=2020).compute()
    assert list(totals(sim.landuse[-1]).values()) == pytest.approx(expected, abs=1)
    assert {("forest", "farm"), ("farm", "forest"), ("farm", "urban")} <= moves(sim)
    np.testing.assert_array_equal(DS.urban.simulate(many, end=2013).landuse, sim.landuse[:4])


def test_linear_totals_continue_the_net_change(many):
    before = totals(MAPS[2000])
    table = DS.urban.demand(many, end=2015, demand="linear")
    assert dict(table.loc[2015]) == pytest.approx(
        {name: now + (now - before[name]) / 2 for name, now in NOW.items()}, abs=0.5
    )


def test_observed_totals_are_met_on_the_cells_valid_at_both_dates(many):
    maps = {year: state.copy() for year, state in MAPS.items()}
    maps[2010][40:45] = maps[2005][:, 50:53] = NODATA
    valid = (maps[2005] != NODATA) & (maps[2010] != NODATA)
    sim = opened(maps, DRIVERS).urban.simulate(many, start=2005, end=2010, demand="observed")
    assert totals(sim.landuse[-1].to_numpy()[valid]) == totals(maps[2010][valid])


def test_a_chain_runs_through_the_allowed_transitions(many):
    demand = {2014: {"urban": NOW["urban"] + 300, "farm": NOW["farm"], "forest": NOW["forest"] - 300}}
    sim = DS.urban.simulate(many, end=2014, demand=demand, allowed={"forest": "farm", "farm": ["urban"]}).compute()
    assert totals(sim.landuse[-1]) == NOW | demand[2014]
    assert moves(sim) == {("forest", "farm"), ("farm", "urban")}


@pytest.mark.parametrize("change", ["urban", "all"])
def test_costs_shift_the_change_and_one_forbids_it(change, many, tmp_path):
    def from_forest(**options):
        sim = DS.urban.simulate(
            many if change == "all" else fitted(), end=2020, steps=1, demand={2020: {"urban": 900}}, **options
        )
        return ((sim.landuse[0] == FOREST) & (sim.landuse[1] == URBAN)).sum().compute()

    assert from_forest() > from_forest(costs={"forest": {"urban": 0.8}}) > from_forest(costs={"forest": 1}) == 0
    (tmp_path / "matrix.csv").write_text("Cost matrix\n;Farm;Forest;Urban\nfarm;1;1;1\nforest;1;1;0\nurban;0;0;1\n")
    assert from_forest(allowed=tmp_path / "matrix.csv") == 0


def test_unreachable_totals_name_class_zone_and_year(many):
    table = DS.urban.demand(many, end=2012, steps=1, zones=ZONES).drop(2010, level="year")
    table.loc[(13, 2012), ["forest", "farm"]] += [200, -200]
    with pytest.raises(xurban.DemandError, match=r"'forest' in zone 13 falls short in 2012 by \d+ cells") as caught:
        DS.urban.simulate(
            many, end=2012, steps=1, zones=ZONES, demand=table, allowed={"farm": "urban", "forest": ["farm", "urban"]}
        )
    assert (13, "forest", 2012) in caught.value.shortfalls.set_index(["zone", "class", "year"]).index
    table.loc[(12, 2012), "urban"] += 5
    with pytest.raises(xurban.DemandError, match=r"must add up to the land.*In 2012 in zone 12"):
        DS.urban.simulate(many, end=2012, zones=ZONES, demand=table)
    with pytest.raises(xurban.DemandError, match=r"'urban' in zone 14 falls short in 2012 by"):
        DS.urban.simulate(
            fitted(), end=2012, zones=ZONES, demand={2012: {"urban gain": {11: 0, 12: 1, 13: 2, 14: 1500}}}
        )


@pytest.mark.parametrize("units", ["cells", "hectares", "mu", "km2"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_saved_demand_table_gives_its_totals(many, tmp_path, units, suffix):
    table, path = DS.urban.demand(many, end=2020, steps=2, zones=ZONES, units=units).round(4), tmp_path / f"d.{suffix}"
    table.to_csv(path) if suffix == "csv" else table.to_excel(path)  # which merges each zone's cells
    pd.testing.assert_frame_equal(
        DS.urban.demand(many, end=2020, steps=2, zones=ZONES, demand=path),
        DS.urban.demand(many, end=2020, steps=2, zones=ZONES),
    )


def test_each_zone_follows_its_own_rate_and_neighbours_act_across_borders():
    table = DS.urban.demand(end=2020, steps=1, zones=ZONES)
    for zone in np.unique(ZONES):
        before, now = (np.isin(MAPS[year][zone == ZONES], [FARM, FOREST]).sum() for year in (2000, 2010))
        assert table.loc[zone, "urban"].diff()[2020] == round(now * (1 - now / before))
    before = np.full((20, 40), FARM, np.uint8)
    before[:, 19] = URBAN
    ds, zones = opened({2010: before}, chunks=16), np.repeat([[1, 2]], 20, 1).repeat(20, 0)
    sim = ds.urban.simulate(
        DS.urban.fit("logistic", drivers=[]), end=2011, zones=zones, demand={2011: {"urban gain": {1: 0, 2: 20}}}
    )
    assert (sim.landuse[-1, :, 19:21] == URBAN).all()


def test_zones_as_polygons_layers_and_files_agree(tmp_path):
    boxes = [shapely.box(500_000 + x, 3_399_100 - y, 501_050 + x, 3_400_000 - y) for y in (0, 900) for x in (0, 1050)]
    counties = gpd.GeoDataFrame(
        {"Name": [*"abcd", "far"], "area": 1}, geometry=[*boxes, shapely.box(0, 0, 1, 1)], crs=CRS
    )
    forms = [
        (counties.to_crs(4326), "name"),
        "county",
        write(tmp_path / "zones.tif", np.float32(ZONES), nodata=-1),
        raster(ZONES.repeat(2, 0).repeat(2, 1), DS.rio.transform() @ DS.rio.transform().scale(0.5)),
    ]
    ds = DS.urban.add_rasterized("county", counties, column="name")
    expected = ds.urban.simulate(fitted(), end=2013, zones=ZONES).landuse.to_numpy()
    for zones in forms:
        np.testing.assert_array_equal(ds.urban.simulate(fitted(), end=2013, zones=zones).landuse, expected)
    assert ds.urban.demand(end=2011, zones="county").index.unique("zone").tolist() == [*"abcd", "far"]


def test_thousands_of_zones_some_empty_and_land_outside_them(many, tmp_path):
    zones = np.where(np.arange(70) < 66, np.arange(4200).reshape(60, 70) // 2 * 1000, np.nan)
    table = DS.urban.demand(many, end=2020, steps=2, zones=zones)
    final = DS.urban.simulate(many, end=2020, steps=2, zones=zones, store=tmp_path).landuse[-1].to_numpy()
    counted = pd.crosstab(zones.ravel(), final.ravel()).reindex(columns=list(CLASSES))
    np.testing.assert_array_equal(counted, table.xs(2020, level="year"))
    np.testing.assert_array_equal(final[:, 66:], MAPS[2010][:, 66:])
    assert (final != MAPS[2010]).sum() > 50


def gains_of(text, tmp_path, **options):
    (path := tmp_path / "demand.csv").write_text(text, encoding="utf-8")
    table = DS.urban.demand(end=2020, steps=2, demand=path, zones=ZONES // 13 * 7, **options)["urban"].unstack()
    return table.sub(table[2010], axis=0)[[2015, 2020]].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "zone,year,urban gain\n0,2020,100\n7,2020,200",
        "Plan in mu, 2010-2020\nzone,year,type,urban\n0,2020,gain,135\n7,2020,gain,270",
        "zone,year,urban cumulative gain,uom\n0,2010,9,ha\n0,2020,18,ha\n7,2020,200,cells",
        "New urban land (ha)\n\nCounty;Name;2020\n000;West;9,0\n7.0;East;18\nTotal;;27",
        "Zone,Year,Class,Value,Unit,Kind\n0,2020-12-31,Urban,135,mu,gain\n7,2020-12-31,URBAN,0.18,km²,gain",
        "zone,year,urban yearly gain\n0,2012,10\n,2030,10\n7,2020,20\n99,2020,0",
        "zone,year,period gain (cells)\n0,2005,999\n0,2015,100\n0,2025,100\n7,2020,200",
        "区县,年份,累计新增urban(公顷)\n0,2015年,4.5\n0,2020年,9\n7,2015年,\n7,2020年,18",
    ],
)
def test_tables_as_people_type_them(text, tmp_path):
    assert gains_of(text, tmp_path) == [[50, 100], [100, 200]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zone,year,urban gain\n0,2020,100", "lacks the zones 7"),
        ("zone,year,urban gain\n0,2020,100\n7,2020,1\n07,2020,2", "'urban' in zone 7 lists the year 2020 twice"),
        ("zone,year,urban gain\n0,2020,100\n7,2020,1\n8,2020,2", "zone '8', which zones= lacks"),
        ("year,urban gain\n2020,100", "needs a column 'zone'"),
        ("zone,year,urban gain\n0,2015,5\n0,2020,9\n7,2020,1", "how the gains of several years add up"),
        ("zone,year,urban gain (万亩)\n0,2020,1\n7,2020,1", "cannot tell what '万'"),
        ("In thousand hectares\nzone,year,urban gain\n0,2020,1\n7,2020,1", "states no single one of the units"),
        ("zone,year,urban gain,urbn\n0,2020,1,1\n7,2020,1,1", "unknown class 'urbn'"),
        ("zone,year,urban gain\n0,2011-2020,1\n7,2020,1", "line 2: '2011-2020' is not one year"),
        ("zone,year,urban gain\n0,2019,1\n7,2020,1", "needs one that is 2020 or later"),
        ("zone,year,urban,forest\n0,2020,900,2 ha\n7,2020,900,#REF!", "'forest' names a class"),
        ("High gain scenario\nzone,year,urban\n0,2020,900\n7,2020,900", "speaks of gains"),
        ("Gain in acres\nzone,year,urban gain\n0,2020,1\n7,2020,1", "no single one of the units"),
        ("zone;year;urban gain\n0;2020;1.200\n7;2020;1", "thousands separator"),
        ("zone,year,forest\n0,2020,1\n7,2020,1", 'fit with change="all"'),
        ("zone,year,urban\n0,2020,500\n7,2020,many", "line 3: 'many'"),
    ],
)
def test_doubtful_tables_are_refused(text, message, tmp_path):
    with pytest.raises(xurban.InputError, match=message):
        gains_of(text, tmp_path)


def test_population_times_the_fitted_land_per_head(many):
    urban = {year: (state == URBAN).sum() for year, state in MAPS.items()}
    people = {2000: 1000, 2005: 1900, 2010: 2500, 2020: 3500, 2030: 3000}
    slope = np.polyfit([people[year] for year in urban], list(urban.values()), 1)[0]
    for model in (fitted(), many):
        table = DS.urban.demand(model, end=2030, steps=4, demand=xurban.Population(people))
        assert (table["urban"] - urban[2010]).tolist() == pytest.approx(
            slope * np.array([0, 500, 1000, 1000, 1000]), abs=0.51
        )
    by_zone = pd.DataFrame({2010: [100, 200], 2020: [150, 200]}, index=pd.Index([0, 1], name="zone"))
    table = DS.urban.demand(end=2020, steps=1, demand=xurban.Population(by_zone), zones=ZONES // 13)["urban"].unstack()
    assert (table[2020] / table[2010]).tolist() == pytest.approx([1.5, 1], abs=0.01)


def test_demand_by_zone_never_reads_a_later_map():
    with pytest.raises(xurban.InputError, match="neither after the start"):
        DS.urban.simulate(fitted(), start=2005, end=2010, zones=ZONES)


def test_a_model_of_all_classes_goes_by_their_names(many):
    recode = {FARM: 9, WATER: 8, FOREST: 6, URBAN: 0, NODATA: NODATA}
    maps = {year: np.vectorize(recode.get)(state).astype(np.uint8) for year, state in MAPS.items()}
    other = opened(maps, DRIVERS, classes={recode[code]: name for code, name in CLASSES.items()})
    demand = {2012: {"urban": 600, "forest": 400}}
    expected = DS.urban.simulate(many, end=2012, steps=1, demand=demand).landuse[-1].to_numpy()
    found = other.urban.simulate(many, end=2012, steps=1, demand=demand).landuse[-1].to_numpy()
    assert (found == np.vectorize(recode.get)(expected)).mean() > 0.999
    with pytest.raises(xurban.InputError, match="'water' was frozen"):
        opened(MAPS, DRIVERS, frozen=[]).urban.simulate(many, end=2012)
    with pytest.raises(xurban.InputError, match="fitted on the classes"):
        opened(MAPS, DRIVERS, classes=CLASSES | {FARM: "field"}).urban.simulate(fitted(MODELS["ann"]), end=2012)

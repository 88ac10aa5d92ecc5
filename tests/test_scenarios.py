"""Scenarios, and planning rules that are never broken."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import CRS, FARM, FOREST, MODELS, URBAN, chunkings, fitted, gains, landscape, raster, same_maps

import xurban
from xurban import Scenario
from xurban.rules import Boundary, Ceiling, Floor, Forbid, Incentive

ROWS, COLUMNS = np.indices((60, 70))
ZONES = 1 + (ROWS >= 30) * 2 + (COLUMNS >= 35)
DS = landscape(chunks=32).persist()
START = DS.landuse[-1].to_numpy()
BY_CHANGE = {"urban": MODELS["logistic"], "all": MODELS["logistic-all"]}
both_changes = pytest.mark.parametrize("change", BY_CHANGE)


def net(maps, code):
    """By (map, zone)."""
    counts = np.array([[(state[zone == ZONES] == code).sum() for zone in range(1, 5)] for state in np.asarray(maps)])
    return counts - counts[0]


def patchy(rng, share):
    return (rng.random((6, 7)) < share).repeat(10, 0).repeat(10, 1) | ((ROWS > 55) & (COLUMNS > 65))


@both_changes
@settings(max_examples=8)
@given(st.integers(0, 10**6), chunkings, st.sampled_from(["cap", "spill"]), st.sampled_from([2, 6]), st.booleans())
def test_no_rule_floor_or_ceiling_is_ever_broken(change, seed, chunks, on_shortfall, steps, patterned):
    rng = np.random.default_rng(seed)
    farmland, reserve, inside = patchy(rng, 0.4), patchy(rng, 0.2), patchy(rng, 0.7)
    since, most, loss = rng.integers(2010, 2016, 3).tolist(), rng.integers(0, 90, 4), rng.integers(0, 40, 4)
    rules = [
        Forbid(farmland, sources="farm", targets="urban", since=since[0]),
        Forbid(reserve, since=since[1]),
        Boundary(inside, since=since[2]),
        Ceiling("urban", gain=dict(enumerate(most.tolist(), 1))),
        Floor("farm", gain=pd.Series(-loss, range(1, 5))),
    ]
    options = {"end": 2016, "steps": steps, "zones": ZONES, "rules": rules, "on_shortfall": on_shortfall}
    options |= {
        "demand": {2016: {"urban gain": int(rng.integers(400))}},
        "pattern": xurban.Pattern(outlying=0.3) if patterned else None,
    }
    sim = landscape(chunks=chunks).urban.simulate(fitted(BY_CHANGE[change]), **options).compute()
    maps = sim.landuse.to_numpy()
    for year, before, after in zip(sim.year.values[1:], maps, maps[1:], strict=False):
        built = (before != URBAN) & (after == URBAN)
        broken = [built & farmland & (before == FARM), (before != after) & reserve, built & ~inside]
        assert not any(cells.any() for cells, first in zip(broken, since, strict=True) if year > first)
    assert (net(maps, URBAN) <= most).all()
    assert (net(maps, FARM) >= -loss).all()
    short = sim.urban.shortfalls().query("`class` == 'urban' and year == 2016")["cells"].sum()
    assert gains(sim)[-1] + short == options["demand"][2016]["urban gain"]
    same_maps(DS.urban.simulate(fitted(BY_CHANGE[change]), **options), sim)


@both_changes
def test_scenarios_equal_separate_runs_also_in_a_store(change, tmp_path):
    model, east = fitted(BY_CHANGE[change]), COLUMNS > 45
    arguments = {
        "trend": {},
        "reserve": {"rules": [Forbid(east, targets="urban", since=2011), Incentive(ROWS > 40, 3)]},
        "=sprawl": {"pattern": xurban.Pattern(outlying=0.4), "demand": "linear", "costs": {"forest": 0.5}},
    }
    options = {
        "end": 2013,
        "restricted": ROWS == 30,
        "runs": 2,
        "scenarios": {name: Scenario(**own) for name, own in arguments.items()},
    }
    sim = DS.urban.simulate(model, **options).compute()
    assert sim.landuse.dims == ("scenario", "run", "year", "y", "x")
    for name, own in arguments.items():
        same_maps(
            sim.sel(scenario=name, run=1), DS.urban.simulate(model, end=2013, restricted=ROWS == 30, seed=1, **own)
        )
    xr.testing.assert_identical(DS.urban.simulate(model, store=tmp_path, **options), sim)
    xr.testing.assert_identical(xurban.open_zarr(tmp_path), sim)
    assert len(list((tmp_path / "checkpoint").glob("static-*"))) == 2  # one for each date of the drivers
    options["scenarios"]["reserve"] = Scenario(rules=[Forbid(east, targets="urban"), Incentive(ROWS > 40, 3)])
    with pytest.raises(xurban.InputError, match="in the scenario 'reserve'"):
        DS.urban.simulate(model, store=tmp_path, **options)


def test_scenarios_share_their_draws_so_a_rule_changes_only_what_it_must():
    model, strip = fitted(xurban.models.Logistic(alpha=1)), COLUMNS > 60
    sim = DS.urban.simulate(model, end=2020, steps=1, scenarios={"a": Scenario(), "b": Scenario(rules=Forbid(strip))})
    plain, ruled = sim.landuse[:, -1].to_numpy() != START
    assert (ruled & ~plain).sum() == (plain & strip).sum() > 0


@both_changes
def test_a_rule_changes_nothing_before_its_year_or_where_it_cannot_bind(change):
    plans = {
        "plain": Scenario(),
        "late": Scenario(rules=Forbid(COLUMNS < 35, targets="urban", since=2013)),
        "idle": Scenario(rules=[Forbid(COLUMNS < 35, sources="water"), Floor("farm", total=1)]),
    }
    plain, late, idle = DS.urban.simulate(fitted(BY_CHANGE[change]), end=2016, scenarios=plans).landuse.to_numpy()
    np.testing.assert_array_equal(idle, plain)
    np.testing.assert_array_equal(late[:4], plain[:4])
    assert (late[-1] != plain[-1]).any()


def test_a_late_boundary_is_filled_before_demand_is_capped():
    inside = (ROWS > 50) & (COLUMNS > 60)
    options = {"end": 2016, "demand": {2016: {"urban gain": 600}}, "rules": Boundary(inside, since=2013)}
    sim = DS.urban.simulate(fitted(), on_shortfall="cap", **options)
    assert not np.isin(sim.landuse[-1].to_numpy()[inside], [FARM, FOREST]).any()
    with pytest.raises(xurban.DemandError, match=f"2016 by {600 - gains(sim)[-1]} cells"):
        DS.urban.simulate(fitted(), **options)


def test_an_incentive_draws_growth_from_its_year():
    south = ROWS > 45
    plans = {"none": Scenario(), "zone": Scenario(rules=Incentive(south, 50, since=2012))}
    none, zone = DS.urban.simulate(fitted(), end=2016, scenarios=plans).landuse.to_numpy()
    np.testing.assert_array_equal(none[:3], zone[:3])
    assert (zone[-1] != zone[2])[south].sum() > 2 * (none[-1] != none[2])[south].sum()
    assert (zone[-1] == URBAN).sum() == (none[-1] == URBAN).sum()


@both_changes
def test_a_full_county_raises_caps_or_spills(change):
    options = {"end": 2012, "zones": ZONES, "rules": Ceiling("urban", gain={1: 99, 2: 99, 3: 12, 4: 99}, name="quota")}
    options["demand"] = {2012: {"urban gain": dict.fromkeys(range(1, 5), 20)}}
    model = fitted(BY_CHANGE[change])
    with pytest.raises(
        xurban.DemandError, match=r"'urban' in zone 3 falls short in 2012 by 8 cells, under Ceiling\('quota'\)"
    ):
        DS.urban.simulate(model, **options)
    capped, spilled = (DS.urban.simulate(model, on_shortfall=way, **options) for way in ("cap", "spill"))
    assert net(capped.landuse, URBAN).tolist() == [[0] * 4, [10] * 4, [20, 20, 12, 20]]
    assert capped.urban.shortfalls().to_numpy().tolist() == [[3, "urban", 2012, 8]]
    final = net(spilled.landuse, URBAN)[-1]
    assert (final.sum(), final[2]) == (80, 12)
    assert spilled.urban.shortfalls().set_index("zone")["cells"].to_dict() == {
        i: 20 - n for i, n in enumerate(final, 1) if n != 20
    }


def test_no_net_loss_of_farmland_is_made_up_from_other_land():
    options = {"end": 2014, "demand": {2014: {"urban gain": 200}}, "rules": Floor("farm", gain=0)}
    only_urban = DS.urban.simulate(fitted(), **options).landuse.to_numpy()
    assert set(START[only_urban[-1] != START]) == {FOREST}
    maps = DS.urban.simulate(fitted(BY_CHANGE["all"]), allowed={"farm": "urban", "forest": "farm"}, **options).landuse
    assert [net(maps, code)[-1].sum() for code in (URBAN, FARM, FOREST)] == [200, 0, -200]


def test_capacity_is_what_a_run_can_fill(tmp_path):
    (tmp_path / "quota.csv").write_text("New urban land\nCounty;Quota (ha)\n1;900\n2;4,5\n3;900\n4;900\nTotal;2704,5\n")
    rules = [Forbid(ROWS % 2 == 0, sources="forest"), Boundary(COLUMNS > 20, since=2015), Floor("farm", gain=-300)]
    rules.append(Ceiling("urban", gain=tmp_path / "quota.csv"))
    table = DS.urban.capacity(rules, zones=ZONES, restricted=ROWS > 55)
    free = ((START == FARM) | ((START == FOREST) & (ROWS % 2 == 1))) & (COLUMNS > 20) & (ROWS <= 55)
    assert table["open"].tolist() == np.bincount(ZONES[free])[1:].tolist()
    assert table.loc[2, "room"] == 50
    assert DS.urban.capacity(Scenario(rules=rules), zones=ZONES, year=2014).loc[3, "open"] > table.loc[3, "open"] + 100
    options = {"end": 2020, "steps": 1, "zones": ZONES, "restricted": ROWS > 55, "rules": rules}
    full = DS.urban.simulate(fitted(), demand={2020: {"urban gain": table["room"].sum()}}, **options)
    assert net(full.landuse, URBAN)[-1].tolist() == table["room"].tolist()
    with pytest.raises(xurban.DemandError, match=r"by 1 cells, under .*Boundary.*Ceiling"):
        DS.urban.simulate(fitted(), demand={2020: {"urban gain": table["room"].sum() + 1}}, **options)


def test_a_scenario_may_replace_a_driver_or_add_a_planned_road():
    ds = DS.urban.add_distance("to_roads", ROWS == 50)
    model = ds.urban.fit("logistic", drivers="to_roads")
    model.arrays["coefficients"][:] = -30
    road = gpd.GeoSeries([shapely.LineString([(500_015, 3_399_835), (502_085, 3_399_835)])], crs=CRS)
    by_hand = raster(30.0 * np.minimum(abs(ROWS - 50), abs(ROWS - 5)))
    plans = {
        "none": Scenario(),
        "planned": Scenario(planned={"to_roads": {2012: road}}),
        "raster": Scenario(drivers={"to_roads": {2012: by_hand}}),
    }
    none, planned, replaced = ds.urban.simulate(model, end=2016, scenarios=plans).landuse.to_numpy()
    np.testing.assert_array_equal(planned, replaced)
    np.testing.assert_array_equal(planned[:3], none[:3])
    new = planned[-1] != planned[2]
    assert (none[-1] != START)[:12].sum() == 0 < min(new[:12].sum(), new[44:].sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"rules": [Floor("farm", gain=5, name="keep"), Ceiling("farm", gain=0, name="most")]},
            r"Floor\('keep'\) and Ceiling\('most'\) contradict",
        ),
        (
            {"rules": [Boundary(ROWS < 25, name="north"), Boundary(ROWS > 35, name="south")]},
            r"'north'.* and .*'south'.* contradict",
        ),
        (
            {"rules": [Forbid(ROWS > 40, name="park"), Incentive(ROWS > 50, 2, name="zone")]},
            r"'zone'.* and .*'park'.* contradict",
        ),
        ({"rules": Ceiling("urban", total=10)}, "broken at the start"),
        ({"rules": Boundary((ROWS == 59) & (COLUMNS < 9), name="wall")}, r"falls short in .* under Boundary\('wall'\)"),
        ({"rules": Forbid((ROWS < 9) & (COLUMNS < 9))}, "holds none of the land"),
        ({"rules": Forbid(ROWS > 9, sources="field")}, "unknown class 'field'"),
        ({"rules": Ceiling("urban", gain=pd.Series({1: 5})), "zones": ZONES}, "lacks the zones 2, 3, 4"),
        ({"rules": Ceiling("urban", gain=pd.DataFrame({"zone": [1], "yearly gain": [5]}))}, "for the whole run"),
        ({"rules": ["protected.gpkg"]}, "rules takes Forbid"),
        ({"scenarios": {"a": {"demand": "linear"}}}, "to xurban.Scenario"),
        ({"scenarios": {"a": Scenario(demand="lineal")}}, "In the scenario 'a': Unknown demand"),
        ({"scenarios": {"a": Scenario(drivers={"slope": ROWS})}}, "'slope' is missing"),
    ],
)
def test_contradictions_and_mistakes_are_refused_before_the_first_step(options, message):
    with pytest.raises((xurban.InputError, xurban.DemandError), match=message):
        DS.urban.simulate(fitted(), end=2015, **options)


def test_a_limit_is_never_taken_for_cells_in_a_run_of_other_units():
    def run(limit):
        options = {"units": "hectares", "on_shortfall": "cap"}
        return DS.urban.simulate(fitted(), end=2015, steps=1, rules=limit, **options)

    with pytest.raises(xurban.InputError, match=r'units of its own.*Add units="hectares"'):
        run(Ceiling("urban", gain=9))
    stated = [Ceiling("urban", gain=1.8, units="hectares"), Ceiling("urban", gain=20, units="cells")]
    stated += [Ceiling("urban", gain=pd.DataFrame({"zone": ["all"], "gain (ha)": [1.8]})), Ceiling("urban", gain=0)]
    assert [gains(run(limit))[-1] for limit in stated] == [20, 20, 20, 0]


def test_a_restriction_by_a_value_that_no_land_has_is_refused():
    with pytest.raises(xurban.InputError, match=r"restricted closes nothing.*the value 0"):
        DS.urban.simulate(fitted(), end=2011, restricted=(ZONES, 0))


def test_a_run_records_its_rules_in_words(tmp_path):
    raster(ZONES.astype(np.uint8)).rio.to_raster(path := tmp_path / "plan.tif")
    rules = {
        Forbid((path, 1), sources=FARM, since=2011): "no change from farm to another in plan.tif, after 2011",
        Boundary(ROWS > 5, name="UGB"): "UGB: new urban land only inside a given area",
        Incentive(ROWS > 50, 2.5): "the potential for urban land is multiplied by 2.5 in a given area",
        Ceiling("urban", gain=1200.5, units="mu"): "urban gains at most 1,200.5 mu",
        Ceiling("urban", total={1: 900}): "urban covers at most its zone's amount in a table",
        Floor("forest", gain=-30): "forest loses at most 30 cells",
        Floor("forest", gain=0): "forest has no net loss",
    }
    run = DS.urban.simulate(fitted(), end=2012, zones=ZONES, rules=list(rules), on_shortfall="cap")
    assert json.loads(run.attrs["rules"]) == list(rules.values())

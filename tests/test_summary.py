"""Summaries, against plain NumPy counts."""

import csv
from collections import Counter
from functools import cache

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from ensembles import ensemble, random_maps
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import CLASSES, CRS, FARM, FOREST, NODATA, URBAN, YEARS, arrays, fitted, landscape, raster

from xurban import InputError, Scenario
from xurban.io.landscape import legend_of
from xurban.summary.coefficients import read_coefficients

HECTARES = 0.09
CARBON = {"farm": 40.5, "water": 0, "forest": 120, "urban": -8}


@cache
def legend():
    return legend_of(landscape())


@settings(max_examples=5)
@given(st.integers(0, 99), st.tuples(st.integers(14, 41), st.integers(14, 41)))
def test_tables_match_plain_counts_add_up_to_the_map_and_ignore_chunks(seed, chunks):
    maps, rng = random_maps(seed, runs=2), np.random.default_rng(seed)
    zones = rng.choice([-5, 3, 2_000_000_000, -1], maps.shape[-2:]).astype(np.int32)
    hazards = {name: rng.random(zones.shape) < 0.3 for name in ("flood", "slide")}
    options = {"by": raster(zones, nodata=-1), "farmland": ["farm", "forest"], "hazard": hazards}
    found, in_memory = (
        ensemble(maps, own).urban.summary(coefficients={"carbon": CARBON}, **options) for own in (chunks, None)
    )
    for name in ("areas", "farmland", "impacts", "exposure", "growth"):
        pd.testing.assert_frame_equal(found.table(name), in_memory.table(name), check_exact=True)

    areas, farmland, impacts, exposure = found.areas, found.farmland, found.impacts, found.exposure
    first, last = maps[1, :, 0], maps[1, :, -1]
    valid, farmed = (first != NODATA) & (last != NODATA), np.isin([first, last], [FARM, FOREST])
    stock = np.zeros(256)
    stock[list(CLASSES)] = [CARBON[name] for name in CLASSES.values()]
    for label, code in [(-5, -5), (2_000_000_000, 2_000_000_000), ("(outside)", -1)]:
        at = "compact", label, 2010

        def by_run(cells, code=code):
            return (cells * (zones == code)).sum((1, 2)) * HECTARES

        urban = by_run(last == URBAN)
        spread = areas.loc[(*at, "urban"), ["area", "area_std", "area_min", "area_max"]]
        np.testing.assert_allclose(spread, [urban.mean(), urban.std(ddof=1), urban.min(), urban.max()], atol=1e-9)
        lost, gained = by_run(farmed[0] & ~farmed[1] & valid), by_run(~farmed[0] & farmed[1] & valid)
        expected = [lost.mean(), (gained - lost).mean(), by_run(farmed[0] & (last == URBAN)).mean()]
        np.testing.assert_allclose(farmland.loc[at, ["lost", "net", "to_urban"]], expected, atol=1e-9)
        expected = [by_run(stock[last]).mean(), by_run((stock[last] - stock[first]) * valid).mean()]
        np.testing.assert_allclose(impacts.loc[(*at, "carbon"), ["total", "change"]], expected, atol=1e-9)
        for name, inside in hazards.items():
            new = by_run((last == URBAN) & (first != URBAN) & valid & inside)
            assert exposure.loc[(*at, name, "urban"), "gained"] == pytest.approx(new.mean())

    added = found.table("areas", each_run=True)["area"].groupby(["scenario", "run", "year"], sort=False).sum()
    np.testing.assert_allclose(added, (maps != NODATA).sum((3, 4)).ravel() * HECTARES)
    paired = np.diff((maps[:, :, -1] == URBAN).sum((2, 3)), axis=0)[0] * HECTARES
    difference = found.differences.total.areas.loc[("compact", 2010, "urban"), ["area", "area_std"]]
    np.testing.assert_allclose(difference, [paired.mean(), paired.std(ddof=1)], atol=1e-9)


def test_a_lazy_run_is_read_once_and_growth_stands_beside_the_past():
    ds, reads = landscape(chunks=48), Counter()

    def spy(block, block_id=None):
        reads[block_id] += 1
        return block

    plans = {"trend": Scenario(), "compact": Scenario(demand="observed")}
    sim = ds.urban.simulate(fitted(), start=2000, end=2010, steps=2, scenarios=plans)
    sim["landuse"] = sim.landuse.copy(data=sim.landuse.data.map_blocks(spy, meta=np.empty((0,) * 4, np.uint8)))
    found = sim.urban.summary(hazard=arrays()[0][2000] == FARM, reference="compact", units="mu")
    assert (len(reads), set(reads.values())) == (2 * 3 * 4, {1})
    gained = np.diff((sim.landuse.sel(scenario="trend", year=[2000, 2010]) == URBAN).sum(["y", "x"])).item()
    maps, mu = arrays()[0], 15 * HECTARES
    past = ((maps[2010] == URBAN) & (maps[2000] != URBAN)).sum()
    assert found.growth.loc[("trend", 2010)].tolist() == pytest.approx(
        [gained * mu, gained * mu / 10, past * mu / 10, gained / past]
    )
    assert found.exposure.loc[("trend", 2000, "hazard", "farm"), "area"] == pytest.approx(
        (maps[2000] == FARM).sum() * mu
    )
    assert found.differences.areas.index.unique("scenario").tolist() == ["trend"]


def test_observed_landscapes_by_polygons_keep_the_land_outside():
    boxes = [shapely.box(500_000, 3_398_200, 500_900, 3_400_000), shapely.box(0, 0, 1, 1)]
    found = landscape().urban.summary((gpd.GeoDataFrame({"id": ["west", "away"]}, geometry=boxes, crs=CRS), "id"))
    farm = arrays()[0][2005] == FARM
    areas = found.areas["area"].xs((2005, "farm"), level=["year", "class"]) / HECTARES
    assert areas.to_dict() == pytest.approx({"away": 0, "west": farm[:, :30].sum(), "(outside)": farm[:, 30:].sum()})
    assert found.growth.index.tolist() == YEARS[1:]
    assert found.growth["historical"].isna().all()
    assert "Summary of 2010" in repr(found)
    assert "growth" not in repr(landscape().sel(year=2000).urban.summary())


def test_coefficients_come_in_many_forms(tmp_path):
    table = pd.DataFrame({"Class": [*map(str.title, CARBON), "tundra"], "carbon": [*CARBON.values(), 1], "note": "x"})
    table.to_excel(tmp_path / "a.xlsx", startrow=2, index=False)
    table.to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    by_code = pd.DataFrame({"lucode": list(CLASSES), "LULC_name": list(CARBON), "carbon": list(CARBON.values())})
    by_class = {name: {"carbon": value} for name, value in CARBON.items()}
    forms = [{"carbon": CARBON}, by_class, pd.Series(CARBON, name="carbon"), table, by_code]
    for form in [*forms, tmp_path / "a.xlsx", tmp_path / "a.csv"]:
        assert read_coefficients(form, legend()).to_dict() == {"carbon": CARBON}


@pytest.mark.parametrize(
    ("header", "name", "factor"),
    [
        ("carbon (t/ha/yr)", "carbon (t/yr)", 1),
        ("carbon_t_per_km2", "carbon_t", 0.01),
        ("C (kg m⁻²)", "C (kg)", 1e4),
        ("产值(元/亩)", "产值(元)", 15),
    ],
)
def test_a_header_says_what_area_its_coefficients_are_for(header, name, factor):
    assert read_coefficients({header: CARBON}, legend()).loc["forest", name] == pytest.approx(120 * factor)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coefficients": {"farm": 1, "forrest": 2}}, "lacks the classes .*'forest'.* name no class: .'forrest'"),
        ({"coefficients": {"a": CARBON, "b": {"farm": 1}}}, "'b' is empty for the class 'water'"),
        ({"coefficients": CARBON | {"urban": "high"}}, "'high' .* is no number"),
        ({"coefficients": CARBON | {URBAN: 1}}, "'urban' on the lines"),
        ({"coefficients": {"t/cell": CARBON}}, "not per hectare"),
        ({"coefficients": 3}, "coefficients must be"),
        ({"farmland": "rice"}, "farmland names the unknown class"),
        ({"reference": "trend"}, "reference='trend'"),
        ({"hazard": np.ones((60, 70))}, "hazard is a raster of numbers"),
        ({"by": np.full((60, 70), np.nan)}, "by covers none"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        landscape().urban.summary(**options)


def test_exports_keep_names_as_text_and_never_overwrite(tmp_path):
    names = ["=1+1", "007"]
    sim = ensemble(random_maps(0, runs=1)).assign_coords(scenario=names)
    found = sim.urban.summary(np.arange(37 * 41).reshape(37, 41) % 2 - 1, {"@武汉;-x": CARBON})
    book = openpyxl.load_workbook(found.to_excel(tmp_path / "plan.xlsx"))
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    header, *rows = book["areas by zone"].values
    assert header[:5] == ("scenario", "zone", "year", "class", "area (hectares)")
    assert [row[:4] for row in rows] == found.areas.index.tolist()
    np.testing.assert_allclose([row[4] for row in rows], found.areas["area"])
    assert book["impacts differences"]["A2"].value == "007"

    with found.to_csv(tmp_path / "plan.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if (row["table"], row["quantity"]) == ("impacts by zone", "total")]
    assert [rows[0][key] for key in ("scenario", "zone", "year", "impact")] == ["'=1+1", "-1", "2000", "'@武汉;'-x"]
    assert [float(row["value"]) for row in rows] == found.impacts["total"].tolist()

    for write, name in [(found.to_csv, "plan.csv"), (found.to_excel, "plan.xlsx")]:
        with pytest.raises(InputError, match="overwrite=True"):
            write(tmp_path / name)
    assert len(pd.read_csv(found.to_csv(tmp_path / "plan.csv", "areas", overwrite=True))) == len(found.areas)
    with pytest.raises(InputError, match="Pass farmland="):
        found.to_csv(tmp_path / "other.csv", "farmland")

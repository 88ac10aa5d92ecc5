import csv
import json
import re
import shutil
import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st

import xurban
from xurban import DemandError, InputError, study
from xurban.rules import Ceiling, Forbid
from xurban.study import layers, policies, schema, steps
from xurban.study.inputs import Inputs
from xurban.study.values import Section, file_name

LAND = """
[drivers]
elevation = "inputs/elevation.tif"
[landscape]
landuse = { 2000 = "inputs/landuse_2000.tif", 2010 = "inputs/landuse_2010.tif", 2020 = "inputs/landuse_2020.tif" }
classes = { 1 = "=farmland", 2 = "water", 3 = "林地", 7 = "urban" }
urban = "urban"
frozen = ["water"]
"""
SMALL = f"""{LAND}
[models.logistic]
[forecast]
end = 2022
"""
FULL = f"""title = "A <b>city</b>"
seed = 3
{LAND}
[derived]
slope = {{ kind = "slope", elevation = "elevation" }}
to_roads = {{ kind = "distance", to = "inputs/roads.shp", where = {{ type = "main" }} }}
to_water = {{ kind = "distance", to_class = "water" }}
towns = {{ kind = "focal", of_class = "urban", window = 5 }}
[models.logistic]
[models."../wide"]
kind = "logistic"
window = 5
drivers = ["slope", "to_roads"]
[validation]
steps = 2
[forecast]
model = "../wide"
fit = [2000, 2010]
end = 2024
steps = 2
runs = 2
[scenarios.trend]
[scenarios."=../../plan"]
demand = {{ 2024 = {{ urban = 900 }} }}
pattern = {{ outlying = 0.3 }}
on_shortfall = "cap"
rules = [
    {{ kind = "forbid", where = {{ file = "inputs/hills.tif", value = 1 }}, since = 2022 }},
    {{ kind = "ceiling", of = "urban", gain = 40, units = "hectares" }},
]
[summary]
farmland = "=farmland"
by = {{ file = "inputs/halves.gpkg", column = "name" }}
[boundaries]
min_area = 5
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Inputs, which no test changes."""
    folder = study.write_demo(tmp_path_factory.mktemp("home"), size=64).parent
    with rasterio.open(folder / "inputs/elevation.tif") as file:
        (west, south, east, north), crs = file.bounds, file.crs
    roads = shapely.linestrings([[(west, south), (east, north)], [(west, north), (east, south)]])
    gpd.GeoDataFrame({"type": ["main", "lane"]}, geometry=roads, crs=crs).to_file(folder / "inputs/roads.shp")
    halves = shapely.box([west, west + 3000], south, [west + 3000, east], north)
    gpd.GeoDataFrame({"name": ["@west", "east"]}, geometry=halves, crs=crs).to_file(folder / "inputs/halves.gpkg")
    return folder


def written(folder, text, name="study.toml"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def copied(source, folder):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def full(home, tmp_path_factory):
    folder = copied(home, tmp_path_factory.mktemp("full") / "deep").parent
    return study.run(written(folder, FULL), progress=False)


@pytest.fixture
def quick_report(monkeypatch):
    """Figures take most of a small study's time."""
    monkeypatch.setattr(steps, "write_report", lambda ds, path, title, **_: path.write_text(f"Title: {title}"))


@pytest.fixture(scope="module")
def small_once(home, tmp_path_factory):
    folder = copied(home, tmp_path_factory.mktemp("small")).parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "write_report", lambda ds, path, **_: path.write_text("first"))
        study.run(written(folder, SMALL), progress=False)
    return folder


@pytest.fixture
def small(small_once, tmp_path, quick_report):
    """The file of a finished study, in a copy of its folder."""
    return copied(small_once, tmp_path)


def done_again(file, capsys):
    study.run(file)
    return re.findall(r"^\[\d+/\d+\] ([^:\n]*)$", capsys.readouterr().err, re.MULTILINE)


def keys(file):
    loaded = study.load(file)
    return {step.name: step.key for step in steps.steps_of(study.Results(loaded, loaded.output), Inputs(), False)}


def test_a_study_gives_what_the_same_calls_give(full):
    inputs = full.folder.parent / "inputs"
    ds = xurban.open_landscape(
        {year: inputs / f"landuse_{year}.tif" for year in (2000, 2010, 2020)},
        {"elevation": inputs / "elevation.tif"},
        classes={1: "=farmland", 2: "water", 3: "林地", 7: "urban"},
        urban="urban",
        frozen="water",
    )
    ds = ds.urban.add_slope("elevation").urban.add_distance("to_roads", inputs / "roads.shp", where={"type": "main"})
    model = ds.urban.fit("logistic", end=2010, drivers=["slope", "to_roads"], window=5, seed=3)
    scores = ds.urban.evaluate(ds.urban.simulate(model, start=2010, end=2020, steps=2, seed=3))
    assert full.scores.loc["../wide", "fom"] == pytest.approx(scores["fom"])
    assert scores["fom"] > 0
    rules = [Forbid((inputs / "hills.tif", 1), since=2022), Ceiling("urban", gain=40, units="hectares")]
    terms = {"demand": {2024: {"urban": 900}}, "pattern": xurban.Pattern(outlying=0.3), "on_shortfall": "cap"}
    plan = ds.urban.simulate(model, end=2024, steps=2, seed=3, rules=rules, **terms).landuse.compute()
    np.testing.assert_array_equal(full.forecast.landuse.sel(scenario="=../../plan", run=0), plan)
    with rasterio.open(full.folder / "maps/forecast_2024__plan.tif") as file:
        np.testing.assert_array_equal(file.read(1), plan.sel(year=2024))
    with rasterio.open(full.folder / "maps/probability_forecast_2024_trend.tif") as file:
        assert file.crs == ds.rio.crs
        assert set(np.unique(file.read(1, masked=True).compressed())) == {0, 0.5, 1}
    assert set(gpd.read_file(full.folder / "maps/boundaries.gpkg", layer="boundaries").scenario) == {
        *full.study.scenarios
    }


def test_names_stay_text_and_stay_in_the_results(full):
    assert {path.name for path in full.folder.parent.iterdir()} == {"inputs", "study.toml", "study-results"}
    assert [path.name for path in full.folder.parent.parent.iterdir()] == ["deep"]
    tables = {path.stem: path.read_text("utf-8-sig").splitlines() for path in full.folder.glob("tables/*.csv")}
    assert set(tables) == {"areas", "check", "comparison", "farmland", "growth", "scores", "shortfalls", "transitions"}
    cells = {cell for lines in tables.values() for row in csv.reader(lines) for cell in row}
    assert {"'=farmland", "'=../../plan", "'@west", "林地"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert "A &lt;b&gt;city" in (full.folder / "report.html").read_text("utf-8")


def test_the_record_has_inputs_versions_seeds_and_every_result(full):
    record = json.loads((full.folder / "record.json").read_text("utf-8"))
    assert record["finished"]
    assert record["study_file"] == FULL
    assert record["run_seeds"] == {"validation": [3], "forecast": [3, 4]}
    assert record["versions"]["numpy"] == np.__version__
    assert {"inputs/roads.dbf", "inputs/hills.tif", "inputs/halves.gpkg"} <= set(record["inputs"])
    listed = {full.folder / name for step in record["steps"].values() for name in step["files"]}
    assert listed == {*full.folder.glob("[!.l]*/*"), full.folder / "landscape.zarr", full.folder / "report.html"}
    assert sum(name.startswith("fit ../wide") for name in record["steps"]) == 1


def test_a_moved_study_with_new_comments_is_up_to_date(small, capsys):
    written(small.parent, f"# a remark\n{SMALL}")
    assert done_again(small, capsys) == []


def test_a_changed_setting_does_again_what_depends_on_it(small, capsys):
    written(small.parent, SMALL.replace("2022", "2021"))
    later = ["forecast", "write the forecast's maps", "summarise the forecast", "write the report"]
    assert done_again(small, capsys) == later
    assert [path.name for path in small.parent.glob("study-results/maps/*.tif")] == ["forecast_2021.tif"]


def test_a_deleted_result_is_made_again(small, capsys):
    shutil.rmtree(small.parent / "study-results/tables")
    assert done_again(small, capsys) == ["check the data", "summarise the forecast"]


def test_results_that_the_study_no_longer_has_go_and_other_files_stay(small):
    notes = written(small.parent / "study-results/maps", "mine", "notes.txt")
    results = study.run(written(small.parent, f"{LAND}[models.logistic]\n[validation]\nsteps = 1"), progress=False)
    assert not list(results.folder.glob("*/forecast*"))
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "first"),
    [
        ("seed = 3", "seed = 4", "fit logistic on 2000-2010"),
        ('frozen = ["water"]', "", "prepare the landscape"),
        ('"main"', '"lane"', "prepare the landscape"),
        ("window = 5\n", "window = 7\n", "fit ../wide on 2000-2010"),
        ("[validation]", "[validation]\nnoise = false", "validate logistic"),
        ("since = 2022", "since = 2020", "forecast"),
        ('model = "../wide"', 'model = "logistic"', "forecast"),
        ("min_area = 5", "min_area = 6", "draw growth boundaries"),
        ("A <b>", "The <b>", "write the report"),
    ],
)
def test_a_setting_changes_the_key_of_its_step_and_of_none_before(home, old, new, first):
    before, after = (keys(written(home, text, "keys.toml")) for text in (FULL, FULL.replace(old, new)))
    assert next(name for name in before if before[name] != after[name]) == first


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("elevation.tif", "prepare the landscape"),
        ("roads.dbf", "prepare the landscape"),
        ("landuse_2000.tif.aux.xml", "prepare the landscape"),
        ("hills.tif", "forecast"),
        ("halves.gpkg", "summarise the forecast"),
    ],
)
def test_a_byte_of_an_input_changes_the_key_of_its_step(home, tmp_path, name, first):
    before = keys(file := written(copied(home, tmp_path).parent, FULL))
    with (tmp_path / "inputs" / name).open("ab") as changed:
        changed.write(b" ")
    assert next(step for step, key in keys(file).items() if key != before[step]) == first


def test_the_tiles_of_a_vrt_and_the_versions_count(home, tmp_path, monkeypatch):
    file = written(copied(home, tmp_path).parent, SMALL.replace("inputs/elevation.tif", "dem.vrt"))
    rasterio.shutil.copy(tmp_path / "inputs/elevation.tif", tmp_path / "dem.vrt", driver="VRT")
    first = keys(file)
    shutil.copy(tmp_path / "inputs/to_roads.tif", tmp_path / "inputs/elevation.tif")
    second = keys(file)
    monkeypatch.setattr("xurban.study.inputs.__version__", "99")
    assert len({*first.values(), *second.values(), *keys(file).values()}) == 3 * len(first)


def test_an_input_that_changes_during_a_run_stops_it(small, monkeypatch):
    def meddle(ds, path, **_):
        shutil.copy(small.parent / "inputs/to_roads.tif", small.parent / "inputs/elevation.tif")

    monkeypatch.setattr(steps, "write_report", meddle)
    with pytest.raises(InputError, match=r"elevation\.tif changed while the study ran"):
        study.run(written(small.parent, f'title = "new"\n{SMALL}'), progress=False)
    assert not json.loads((small.parent / "study-results/record.json").read_text("utf-8"))["finished"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tables/areas.csv", SMALL, "has been changed since xurban wrote it"),
        ("tables/farmland.csv", f"{SMALL}[summary]\nfarmland = 1", "is in the way"),
        ("runs/forecast.zarr/notes.txt", f"{SMALL}steps = 1", "forecast.zarr has been changed"),
        ("record.json", SMALL, "damaged, or is not xurban's"),
    ],
)
def test_a_users_file_among_the_results_is_never_replaced(small, name, text, message):
    mine = written(small.parent / "study-results", "mine", name)
    with pytest.raises(InputError, match=message):
        study.run(written(small.parent, text), progress=False)
    assert mine.read_text() == "mine"


def test_the_folder_of_something_else_is_refused(small):
    with pytest.raises(InputError, match=r"holds the results of study\.toml"):
        study.run(written(small.parent, f'output = "study-results"\n{SMALL}', "other.toml"))
    before = sorted(small.parent.glob("inputs/*"))
    with pytest.raises(InputError, match="is not empty"):
        study.run(written(small.parent, f'output = "inputs"\n{SMALL}', "other.toml"))
    assert sorted(small.parent.glob("inputs/*")) == before
    with pytest.raises(InputError, match="lies among the results"):
        study.run(written(small.parent, SMALL.replace("inputs/elevation.tif", "study-results/maps/forecast_2022.tif")))
    with FileLock(small.parent / "study-results/.xurban-lock"), pytest.raises(InputError, match="Another xurban"):
        study.run(written(small.parent, SMALL))


def test_a_record_cannot_name_files_outside_the_results(small):
    record = small.parent / "study-results/record.json"
    record.write_text(record.read_text("utf-8").replace('"report.html"', '"../study.toml"'), "utf-8")
    with pytest.raises(InputError, match="outside that folder"):
        study.run(small)


def test_the_report_is_written_again_only_from_results_that_are_up_to_date(small, capsys):
    written(small.parent, f'title = "New"\n{SMALL}')
    assert study.report(small).read_text() == "Title: New"
    assert study.report(small, small.parent / "copy.html").read_text() == "Title: New"
    assert done_again(small, capsys) == []
    with pytest.raises(InputError, match="'forecast' is not done, or is out of date"):
        study.report(written(small.parent, f"{SMALL}steps = 1"))


def test_demand_that_cannot_be_met_names_its_table(small):
    with pytest.raises(DemandError, match=r"^forecast: ") as caught:
        study.run(written(small.parent, f"{SMALL}demand = {{ 2022 = {{ urban = 99999 }} }}"), progress=False)
    assert len(caught.value.shortfalls)


MISTAKES = [
    ("[forecast]", "[forcast]", 'forcast: unknown key "forcast". Did you mean "forecast"?'),
    ("steps = 2\nruns", "step = 2\nruns", 'forecast.step: unknown key "step". Did you mean "steps"?'),
    ("[validation]", "[validation]\nseed = 1", "validation.seed: belongs at the top of the file"),
    ('urban = "urban"', 'urban = "Urban"', 'landscape.urban: unknown class "Urban". Did you mean "urban"?'),
    ('urban = "urban"', "", "landscape.urban: is missing"),
    ("landuse_2010.tif", "landuse2010.tif", 'Did you mean "inputs/landuse_2010.tif"?'),
    ("inputs/elevation", "inputs\\elevation", 'line 5, elevation = "inputs\\elevation.tif": Unescaped'),
    ("inputs/hills", "inputs\\\\hills", "forward slashes"),
    ("inputs/elevation.tif", "inputs/roads.dbf", "landscape: elevation: cannot read"),
    ('elevation = "inputs', '"../x" = "inputs', 'drivers."../x": a driver\'s name must be'),
    ("end = 2024", 'end = "2024"', 'forecast.end: must be a whole number, not "2024". Drop the quotes.'),
    ("end = 2024", "end = 2020", "forecast.end: must be after the start, 2020."),
    ("end = 2024", "end = 2025", "forecast: steps"),
    ("[2000, 2010]", "[2000, 2011]", "forecast.fit[2]: unknown year of a map 2011. Choose from: 2000, 2010, 2020."),
    ("[models.logistic]", "[models.logistik]", 'Did you mean "logistic"?'),
    ("window = 5\n", "windw = 5\n", 'models."../wide".windw: unknown key "windw". Did you mean "window"?'),
    ("window = 5\n", "window = 4\n", 'models."../wide": window must be odd'),
    ('"slope", "to_roads"', '"slope", "roads"', 'drivers[2]: unknown driver "roads". Did you mean "to_roads"?'),
    ('model = "../wide"', "", "forecast: say which model"),
    ('to_class = "water"', 'to = "water"', "derived.to_water.to: names a class. Write to_class"),
    ('type = "main"', 'typ = "main"', "derived.to_roads: "),
    ('"forbid"', '"forbidden"', 'rules[1].kind: unknown kind "forbidden". Did you mean "forbid"?'),
    ('{ file = "inputs/hills.tif", value = 1 }', '"inputs/hills.tif"', "say which value of the raster"),
    ("[scenarios.trend]", "[scenarios.trend]\ndemand = 'markow'", 'Did you mean "markov"?'),
    ("[scenarios.trend]", "[scenarios.trend]\n[scenarios.Trend]", "scenarios.Trend: its files would have the names"),
    ("[scenarios.trend]", "[scenarios.trend]\n[scenarios.trend]", "Give each key and table once."),
    ('column = "name"', 'column = "nam"', "summary: "),
    ("min_area = 5", "min_area = -5", "boundaries: min_area must be"),
    ('"cap"', "“cap”", "Use straight quotes"),
    ("outlying = 0.3", "outlying = 30", "pattern: outlying must be from 0 to 1"),
    ('urban = "urban"', 'urban = "urban"\nresolution = 1e-6', "landscape: "),
    ('to_class = "water"', 'to = "inputs/landuse_2020.tif", value = 7', "derived.to_water.to: this is the map of 2020"),
    ("landuse_2010", "landuse_2020", "landuse.2020: this is the file of 2010 too"),
    ("since = 2022", "since = 2024", "rules[1].since: is not before the end"),
    ("runs = 2", "refit = true", "forecast: refit and demand_range"),
    ("2024 = { urban", "2022 = { urban", "needs one that is 2024 or later"),
    ("[scenarios.trend]", "[scenarios.trend]\ndemand = { 2024 = { urban = 90000 } }", "scenario 'trend': The demand"),
    ("[scenarios.trend]", "[scenarios.a]\nunits = 'km2'\nrules = [{kind='floor', of=1, total=2}]", "units of its own"),
    ("[scenarios.trend]", "[scenarios.trend]\nend = 2030", "scenarios.trend.end: belongs in [forecast]"),
    ('urban = "urban"', 'urban = "urban, water"', 'as a list: ["urban", "water"]'),
    ('urban = "urban"', 'urban = "urban"\nresolution = 0.1', "over 200 times as fine"),
    ("window = 5\n", "weights = { urbn = 1 }\n", "weights names the unknown class 'urbn'"),
    ("[scenarios.trend]", "[scenarios.a]\nrules = [{kind='ceiling', of=7, total=2}]\ndemand='linear'", "is broken"),
    ("[scenarios.trend]", "[scenarios.a]\nrules = [{kind='ceiling', of=7, gain={2022=9}}]", "keyed by zone"),
    ("[scenarios.trend]", "[scenarios.a]\nallowed = { '林地' = 1 }", "scenario 'a': No class may become 'urban'"),
    ('to_class = "water"', 'to = "inputs/hills.tif"', "Say which, as in value = 0."),
    ("inputs/elevation.tif", "inputs/roads.shp", "a density of features in [derived]."),
    ('urban = "urban"', 'urban = "urban"\ncrs = "EPSG:4326"', 'Set crs = "EPSG:32649" in [landscape].'),
    ("[models.logistic]", "[models.vca]", "That model works on parcels"),
    ("runs = 2", "runs = 1000000000", "forecast.runs: "),
]


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_gets_one_line_with_its_key_before_anything_is_written(home, old, new, message):
    with pytest.raises((InputError, xurban.DemandError)) as caught:
        study.run(written(home, FULL.replace(old, new, 1), "wrong.toml"))
    assert message in str(caught.value)
    assert not re.search(r"\n|\bds\.|add_\w|\w=[ ,.]", str(caught.value))
    assert not (home / "wrong-results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(f"{code} = 'c{code}'\n" for code in range(10**5)), "over 1 MB"),
        (SMALL.replace('1 = "=farmland"', ", ".join(f"{i} = 'c{i}'" for i in range(10, 999))), "at most 254"),
        ("a = " + "[" * 10**5, "nested too deeply"),
        ("a" + ".a" * 10**5 + " = 1", "over 50 parts"),
        ("seed = " + "9" * 10**4, "too long"),
        (f"seed = 0x{'f' * 10**4}\n{SMALL}", "seed: "),
        (SMALL + "".join(f"[scenarios.s{i}]\n" for i in range(500)), "at most 100"),
        ("", "needs either"),
    ],
    ids=range(8),
)
def test_an_absurd_file_is_refused(home, text, message):
    with pytest.raises(InputError, match=message):
        study.load(written(home, text, "absurd.toml"))


def test_a_file_from_notepad_is_read_or_refused_by_its_encoding(home):
    (file := home / "notepad.toml").write_bytes(f'title = "A\xa0city"{SMALL}'.replace("\n", "\r\n").encode("utf-8-sig"))
    assert study.load(file).landscape.classes[3] == "林地"
    file.write_bytes(SMALL.encode("gbk"))
    with pytest.raises(InputError, match="not UTF-8"):
        study.load(file)


def refused_clearly_or_read(read, file):
    try:
        return read(file) is not None
    except InputError as error:
        return "\n" not in str(error) and len(str(error)) < 1000


@settings(max_examples=100)
@given(st.integers(0, len(FULL)), st.integers(0, 30), st.binary(max_size=4))
def test_damaged_bytes_never_crash(home, position, lost, added):
    data = FULL.encode()
    (home / "damaged.toml").write_bytes(data[:position] + added + data[position + lost :])
    assert refused_clearly_or_read(study.load, home / "damaged.toml")


def sections(kind=Section):
    return [own for child in kind.__subclasses__() for own in (child, *sections(child))]


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_toml(key)} = {as_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def places(value):
    """Each (table or list, key) in a parsed file."""
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(part) if isinstance(part, dict | list) else ()


KEYS = st.sampled_from(sorted({key for own in sections() for key in own.model_fields} | {"2000", "alpha", "window"}))
ODD = [0, -1, 2010, 10**15, 10**400, 1e-300, 1e300, float("nan"), float("inf"), True, "", "urban", "\n", "..", "inputs"]
FILES = ["inputs/hills.tif", "inputs/roads.shp", "study.toml"]
VALUES = st.recursive(
    st.sampled_from(ODD + FILES),
    lambda own: st.lists(own, max_size=2) | st.dictionaries(KEYS, own, max_size=2),
    max_leaves=3,
)


@settings(max_examples=100)
@given(st.data(), VALUES, st.none() | KEYS)
def test_absurd_values_never_crash(home, data, value, new_key):
    parsed = tomllib.loads(FULL)
    listed = list(places(parsed))
    table, key = listed[data.draw(st.integers(0, len(listed) - 1))]
    table[new_key if new_key and isinstance(table, dict) else key] = value
    file = written(home, "\n".join(f"{key} = {as_toml(part)}" for key, part in parsed.items()), "absurd.toml")
    assert refused_clearly_or_read(study.check, file)


@given(st.text(min_size=1))
def test_no_name_becomes_a_path(name):
    assert re.fullmatch(r"[^/\\.:\s\x00]{1,40}", file_name(name))


def test_init_finds_maps_classes_and_drivers(home, tmp_path):
    shutil.copytree(home / "inputs", data := tmp_path / "my data")
    for name, source in {
        "人口 2000": "elevation",
        "人口 2010": "to_roads",
        "gdp_2020": "elevation",
        "park_2015": "hills",
    }.items():
        shutil.copy(data / f"{source}.tif", data / f"{name}.tif")
    written(data, "no raster", "broken.tif")
    loaded = study.load(file := study.init(data, tmp_path / "city.toml", frozen=[2]))
    assert loaded.landscape.landuse == {year: data / f"landuse_{year}.tif" for year in (2000, 2010, 2020)}
    assert loaded.landscape.classes == {1: "farmland", 2: "water", 3: "forest", 7: "urban"}
    assert (loaded.landscape.urban, loaded.landscape.frozen) == ([7], [2])
    assert set(loaded.drivers) == {"elevation", "to_roads", "人口"}
    assert list(loaded.drivers["人口"]) == [2000, 2010]
    assert (loaded.validation.fit, loaded.validation.start, loaded.forecast.end) == ([2000, 2010], 2010, 2030)
    text = file.read_text("utf-8")
    assert all(word in text for word in ("is a guess", "park_2015.tif", "gdp_2020.tif", "broken.tif", "roads.shp"))
    with pytest.raises(InputError, match="exists"):
        study.init(data, file)

    # Each line that is turned off works once it is turned on.
    text = (
        re.sub(r"(?m)^# (?=[\w.]+ = |\[)", "", text)
        .replace('["soil"]', "[]")
        .replace("roads.gpkg", "my data/roads.shp")
    )
    text = re.sub(r"(boundary|counties|protected)\.gpkg", "my data/halves.gpkg", text)
    text = text.replace("restriction.tif", "my data/hills.tif").replace("to_roads = {", "to_main = {")
    assert "to_main" in study.check(written(tmp_path, text)).index


def test_init_needs_two_dated_maps(tmp_path):
    with pytest.raises(InputError, match="at least two years"):
        study.init(tmp_path, tmp_path / "study.toml")
    assert not list(tmp_path.iterdir())


def test_the_manual_names_every_key():
    page = (Path(__file__).parent.parent / "docs/studies.md").read_text("utf-8")
    names = {key for own in sections() for key in own.model_fields} | {
        *layers.ON_RASTERS,
        *layers.ON_PARCELS,
        *policies.RULES,
        *schema.MODELS,
    }
    assert not {name for name in names if not re.search(rf"`[^`\n]*\b{name}\b[^`\n]*`", page)}


PARCELS = """
[parcels]
source = "lots.gpkg"
landuse = { 2010 = "landuse_2010", 2015 = "landuse_2015" }
columns = ["rent"]
frozen = "park"
[transport]
roads = { main = "roads.gpkg" }
times = { zones = { file = "zones.gpkg", column = "zone" }, roads = "roads.gpkg", speed = 1, off_road = 0.5 }
[derived]
to_shops = { kind = "distance", to_class = "shops" }
[models.auto]
trees = 8
[validation]
steps = 1
[forecast]
end = 2017
[scenarios.today]
[scenarios."=faster"]
times.2016 = { zones = { file = "zones.gpkg", column = "zone" }, roads = "roads.gpkg", speed = 50 }
"""


def test_a_study_of_parcels_gives_what_the_same_calls_give(tmp_path, quick_report, capsys):
    lots = xurban.tutorial.open_dataset("parcels", count=400).urban.to_geodataframe()
    lots.to_file(tmp_path / "lots.gpkg")
    zones = lots.assign(zone=lots.index // 100).dissolve("zone").reset_index()[["zone", "geometry"]]
    zones.to_file(tmp_path / "zones.gpkg")
    zones.boundary.to_file(roads := tmp_path / "roads.gpkg")
    results = study.run(file := written(tmp_path, PARCELS), progress=False)

    years = {2010: "landuse_2010", 2015: "landuse_2015"}
    ds = xurban.open_parcels(lots, landuse=years, drivers="rent", frozen="park")
    ds = ds.urban.add_transport(xurban.travel_times((zones, "zone"), roads=roads, speed=1, off_road=0.5), roads=roads)
    ds = ds.urban.add_distance("to_shops", "shops")
    scores = ds.urban.evaluate(ds.urban.simulate(ds.urban.fit("avca", trees=8), start=2010, end=2015, steps=1))
    assert results.scores.loc["auto", ["fom", "held_out"]].tolist() == pytest.approx([scores["fom"], 1])
    today = ds.urban.simulate(ds.urban.fit("avca", trees=8, holdout=0), end=2017).urban.to_geodataframe()
    maps = {name: gpd.read_file(results.folder / f"maps/forecast_2017_{name}.gpkg") for name in ("today", "_faster")}
    assert maps["today"].landuse_2017.tolist() == today.landuse_2017.tolist() != maps["_faster"].landuse_2017.tolist()
    assert "'=faster" in (results.folder / "tables/areas.csv").read_text("utf-8")
    assert done_again(file, capsys) == []

    for old, new, message in [
        ('"distance", to_class = "shops"', '"slope"', "Choose from: distance, density, zonal"),
        ('"landuse_2015"', '"landuse2015"', "^parcels: "),
        ("[models.auto]\ntrees = 8", "[models.seaf]", "^models.seaf: .* parcels"),
        ("[validation]", "[boundaries]", "only for a study of rasters"),
    ]:
        with pytest.raises(InputError, match=message):
            study.check(written(tmp_path, PARCELS.replace(old, new)))


def test_a_store_that_lost_a_chunk_is_not_read_as_nodata(small):
    shutil.rmtree(small.parent / "study-results/runs/forecast.zarr/landuse/2")
    with pytest.raises(InputError, match=r"forecast\.zarr has been changed"):
        study.run(written(small.parent, f"{SMALL}[summary]\nunits = 'km2'"), progress=False)

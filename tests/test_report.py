"""The HTML report: its numbers, its maps, and what a browser makes of it."""

import base64
import io
import os
import re
import shutil
from collections import Counter
from xml.etree import ElementTree

import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from ensembles import ensemble, random_maps
from landscapes import FARM, FOREST, URBAN, WATER, arrays, fitted, landscape, opened
from matplotlib.colors import to_rgba
from PIL import Image
from playwright.sync_api import sync_playwright

import xurban
from xurban.plot.colours import VERMILION
from xurban.report import frames, scenarios, write_report

TITLE = '</title><script>alert("title")</script> 武汉'
CLASSES = {FARM: "<img src=x onerror=alert(1)>", WATER: "耕地 & 'water'", FOREST: r"$\nosuch{$", URBAN: '"><b>town'}
SCENARIOS = ["</script><h1>trend", '{{ 7 * 7 }} " onload="alert(2)\x01']
DRIVER, MODELS = "<i>$x_{ 高程", ["<u>yearly", "one & only"]
OFFLINE = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


def sections(path):
    return re.findall(r'<section id="(\w+)"', path.read_text("utf-8"))


def decoded(uri):
    return base64.b64decode(uri.partition(",")[2])


def pixels(uri):
    return Image.open(io.BytesIO(decoded(uri))).convert("RGBA")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A whole report, every name in which is hostile, and the tasks that writing it ran."""
    maps, drivers = arrays()
    ds = opened(maps, {DRIVER: drivers["height"]}, classes=CLASSES, urban=URBAN, frozen=WATER)
    model = ds.urban.fit("logistic")
    runs = {
        name: ds.urban.simulate(model, start=2005, end=2010, steps=n) for name, n in zip(MODELS, (5, 1), strict=True)
    }
    closed = xurban.Scenario(rules=xurban.rules.Forbid(ds[DRIVER] > 0, name="<s>hills"))
    future = ds.urban.simulate(
        model, end=2013, scenarios=dict(zip(SCENARIOS, [xurban.Scenario(), closed], strict=True))
    )
    path, tasks = tmp_path_factory.mktemp("report") / "report.html", Counter()
    with Callback(pretask=lambda key, *_: tasks.update([key])):
        write_report(ds, path, model=model, validation=runs, scenarios=future, title=TITLE)
    return {"ds": ds, "runs": runs, "future": future, "path": path, "tasks": tasks}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split())


@pytest.fixture
def page(browser, study):
    """The report, which must make no request and no complaint, whatever a test does."""
    page, events, url = browser.new_page(offline=True), [], study["path"].as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: events.append(happened))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or events.append(request.url))
    page.goto(url)
    yield page
    page.close()
    assert events == []


def test_a_lazy_run_is_computed_once(study):
    steps = [count for key, count in study["tasks"].items() if "resolve" in str(key)]
    assert steps == [1] * (5 + 1 + 2 * 3)


def test_names_stay_text(page):
    assert page.title() == page.inner_text("h1") == TITLE
    assert page.locator("script").count() == page.locator("h1").count() == 1
    assert page.locator("u, s, [onerror], [onload]").count() == 0
    text = page.inner_text("main")
    assert [name for name in [*CLASSES.values(), *SCENARIOS, *MODELS, DRIVER, "<s>hills"] if name not in text] == []
    uris = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth && image.src)")
    assert all(uris)
    chart = ElementTree.fromstring(decoded(page.get_attribute("#scenarios .charts img", "src")))
    assert SCENARIOS[0] in [text.strip() for text in chart.itertext()]


def test_the_numbers_are_those_of_assess_and_summary(page, study):
    text = page.inner_text("#validation")
    for sim in study["runs"].values():
        found = study["ds"].urban.assess(sim)
        assert found.caveats
        for expected in [*found.caveats, *map("{:.3f}".format, found.scores.loc["fom"])]:
            assert expected in text
    net = study["future"].urban.summary(units="km2").areas["net"].xs((2013, CLASSES[URBAN]), level=["year", "class"])
    row = page.locator("#scenarios tr", has_text=CLASSES[URBAN]).locator("td").all_inner_texts()
    assert list(map(float, row[1:])) == pytest.approx(net.tolist(), abs=1e-4)


def test_the_slider_shows_each_years_growth_by_keyboard(page, study):
    built = (study["future"].landuse == URBAN).to_numpy()
    page.focus("#year")
    for frame, year in reversed(list(enumerate(range(2010, 2014)))):
        assert page.inner_text("output") == page.get_attribute("#year", "aria-valuetext") == str(year)
        for maps, panel in zip(built, page.locator("#scenarios .layers:visible").all(), strict=True):
            image, *above = (pixels(own.get_attribute("src")) for own in panel.locator("img:visible").all())
            for layer in above:
                image.alpha_composite(layer)
            new = np.isclose(np.array(image) / 255, to_rgba(VERMILION)).all(-1)
            np.testing.assert_array_equal(new, maps[frame] & ~maps[0])
        page.keyboard.press("ArrowLeft")
    for key in ("Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    (caption,) = page.locator("#scenarios [data-view]:visible figcaption").all_inner_texts()
    assert f"against {SCENARIOS[0]}" in caption


def test_the_maps_of_a_section_zoom_together(page):
    first, second = page.locator("#errors .layers").all()
    image = second.locator("img")
    whole = image.bounding_box()
    first.press("Enter")
    zoomed = image.bounding_box()
    first.press("ArrowRight")
    assert zoomed["width"] == pytest.approx(3 * whole["width"])
    assert image.bounding_box()["x"] < zoomed["x"]


def test_it_fits_a_phone_and_prints_unfolded(page):
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.is_hidden("#controls")
    assert page.locator("table:visible").count() == page.locator("table").count()


def test_sections_follow_the_inputs(study, tmp_path):
    assert sections(study["path"]) == ["brief", "data", "validation", "errors", "pattern", "drivers", "scenarios"]
    ds = landscape()
    assert sections(write_report(ds.sel(year=[2010]), tmp_path / "new" / "one.html")) == ["brief", "data"]
    # Nothing changes, so that most scores are undefined; and the run goes on past the last map.
    still = opened(dict.fromkeys([2005, 2010], arrays()[0][2005]), arrays()[1])
    sim = still.urban.simulate(fitted(), start=2005, end=2015, steps=2, runs=2)
    path = write_report(still, tmp_path / "still.html", validation=sim, scenarios=sim)
    text = re.sub(r'src="[^"]*"', "", path.read_text("utf-8"))
    assert sections(path) == ["brief", "data", "validation", "errors", "pattern", "scenarios"]
    assert "nothing to hit" in text
    assert not re.search(r"\b(nan|inf|None)\b", text)


def test_a_large_study_is_cut_to_size(monkeypatch, tmp_path):
    monkeypatch.setattr(frames, "PIXELS_SHOWN", 2 * 20**2)
    for limit, most in {"MOST_YEARS": 2, "MOST_SCENARIOS": 1, "MOST_RUNS": 2, "MOST_CHARTS": 1}.items():
        monkeypatch.setattr(scenarios, limit, most)
    sim = ensemble(random_maps(0), chunks=(20, 30))
    text = write_report(sim.isel(scenario=0, run=0, drop=True), tmp_path / "r.html", scenarios=sim).read_text("utf-8")
    sizes = {pixels(uri).size for uri in re.findall(r'<img data-frame="\d+" src="([^"]*)"', text)}
    assert sizes == {(14, 12)}
    assert re.findall(r'<option value="\d" label="(\d+)"', text) == ["2000", "2010"]
    assert "first 1 scenarios, and the tables all 2" in text
    assert "first 2 runs" in text


def test_parcels_are_reported_by_their_own_areas(tmp_path):
    ds = xurban.tutorial.open_dataset("parcels", count=400)
    model = ds.urban.fit("vca", end=2015, trees=5)
    sim = ds.urban.simulate(model, start=2010, end=2015, steps=1)
    policies = {"trend": xurban.Scenario(), "linear": xurban.Scenario(demand="linear")}
    future = ds.urban.simulate(model, end=2025, steps=1, scenarios=policies, runs=2)
    path = write_report(ds, tmp_path / "r.html", model=model, validation={"one": sim, "same": sim}, scenarios=future)
    text = path.read_text("utf-8")
    assert sections(path) == ["brief", "data", "validation", "errors", "drivers", "scenarios"]
    assert re.findall(r'data-view="(\w+)"', text) == ["changes", "landuse", "differences"]
    assert "only the parcels that it never saw" in text
    assert "on the same parcels" in text and "no clear difference" in text
    assert f"<b>{ds.urban.evaluate(sim)['fom']:.3f}</b>" in text
    changed = (future.landuse.isel(year=-1) != future.landuse.isel(year=0)).mean("run").to_numpy()
    shown = re.findall(r"2025:\s+([\d.]+) hectares changed", text)[:2]
    assert list(map(float, shown)) == pytest.approx(changed @ ds["area"].to_numpy() / 1e4, abs=0.02)
    with pytest.raises(xurban.InputError, match="works on rasters"):
        write_report(ds, tmp_path / "other.html", model=fitted())


def test_bad_arguments_are_refused_before_anything_is_read(tmp_path):
    ds, path = landscape(), tmp_path / "report.html"
    future = ds.urban.simulate(fitted(), end=2012)
    unread = ds.assign(landuse=ds.landuse.copy(data=da.map_blocks(pytest.fail, ds.landuse.data, meta=ds.landuse.data)))
    for message, options in {
        "must be what fit returned": {"model": "logistic"},
        r"validation\['a'\] must be what simulate returned": {"validation": {"a": "run.zarr"}},
        "from 1 to 12 runs": {"validation": {}},
        "no later map to score it against": {"validation": future},
        "several scenarios": {"validation": future.expand_dims(scenario=["a"])},
        "only the map of 2012": {"scenarios": future.sel(year=[2012])},
        "not on the grid": {"scenarios": future.isel(x=slice(9))},
        "must end in .html": {"path": tmp_path / "report.pdf"},
    }.items():
        with pytest.raises(xurban.InputError, match=message):
            write_report(unread, **{"path": path} | options)
    with pytest.raises(xurban.InputError, match=r"fitted on maps of \[2000\]"):
        write_report(unread.sel(year=[2005, 2010]), path, model=fitted())
    path.write_text("mine")
    with pytest.raises(xurban.InputError, match="overwrite=True"):
        write_report(unread, path)
    assert path.read_text() == "mine"
    assert sections(write_report(ds, path, overwrite=True)) == ["brief", "data"]

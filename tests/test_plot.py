"""Figures: what they draw is read back from the axes, and compared with the maps."""

import itertools
import re
import sys
from functools import cache
from pathlib import Path

import dask.array as da
import matplotlib
import numpy as np
import pyproj
import pytest
from affine import Affine
from dask.callbacks import Callback
from landscapes import (
    CLASSES,
    FARM,
    FOREST,
    LEGEND,
    MODELS,
    NODATA,
    URBAN,
    WATER,
    arrays,
    fitted,
    landscape,
    opened,
    raster,
)
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from PIL import Image
from skimage.color import rgb2lab
from sklearn.metrics import roc_auc_score

import xurban
from xurban.explain import NEIGHBOURS
from xurban.plot.text import literal

matplotlib.use("agg")
ROOT = Path(__file__).parent.parent
MAPS = arrays()[0]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@cache
def run():
    return landscape().urban.simulate(fitted(), start=2000, end=2010, steps=2).compute()


def key(ax):
    legend = ax.get_legend()
    return {text.get_text(): handle for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)}


def cells(ax, name):
    """Where the picture has the colour that the legend gives `name`."""
    return (np.abs(np.asarray(ax.images[0].get_array()) - 255 * np.array(key(ax)[name].get_facecolor())) < 1).all(-1)


def named(names):
    values = np.arange(len(names) * 4, dtype=np.uint8).reshape(4, -1) % len(names)
    return xurban.open_landscape({2000: raster(values)}, classes=dict(enumerate(names)), urban=names[0])


@pytest.mark.parametrize("flipped", [{}, {"y": slice(None, None, -1), "x": slice(None, None, -1)}])
def test_land_use_is_north_up_with_its_legend_and_coordinates(flipped):
    ax = Figure().subplots()
    assert landscape().isel(flipped).urban.plot.landuse(2005, colours={"forest": "black"}, ax=ax) is ax
    for code, name in CLASSES.items():
        np.testing.assert_array_equal(cells(ax, name), MAPS[2005] == code)
    np.testing.assert_array_equal(ax.images[0].get_array()[..., 3] == 0, MAPS[2005] == NODATA)
    assert to_hex(key(ax)["forest"].get_facecolor()) == "#000000"
    assert list(ax.images[0].get_extent()) == [500_000, 502_100, 3_398_200, 3_400_000]
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:32649", Affine(30, 0, 500_000, 0, -30, 3_400_000), 1),
        ("EPSG:3857", Affine(30, 0, 0, 0, -30, 8_399_738), 0.5),  # at 60 degrees north
        ("EPSG:4326", Affine(0.001, 0, 10, 0, -0.001, 60), 55_800),
    ],
)
def test_the_scale_bar_is_true_on_the_ground(crs, transform, metres):
    ds = xurban.open_landscape({2000: raster(MAPS[2000], transform, crs)}, **LEGEND, nodata=NODATA)
    (bar,) = ds.urban.plot.landuse().artists
    length, unit = bar.txt_label.get_text().split()
    drawn = bar.size_bar.get_children()[0].get_width()
    assert drawn * metres == pytest.approx(float(length) * {"m": 1, "km": 1000}[unit], rel=0.01)


def test_a_bare_array_has_its_first_row_on_top():
    ax = xurban.open_landscape({2000: MAPS[2000]}, **LEGEND, nodata=NODATA).urban.plot.landuse()
    np.testing.assert_array_equal(cells(ax, "farm"), MAPS[2000] == FARM)
    assert ax.yaxis_inverted()
    assert not ax.artists


def test_a_large_map_is_reduced_before_its_chunks_meet():
    lazy = da.from_array(np.tile(MAPS[2010], (10, 10)), (130, 170))
    ds = opened({2010: np.zeros(lazy.shape, np.uint8) + FARM})
    ds["landuse"] = ds.landuse.copy(data=lazy[np.newaxis])
    sizes = []
    with Callback(posttask=lambda _, result, *__: sizes.append(np.size(result))):
        ax = ds.urban.plot.landuse(pixels=100)
    assert max(sizes) <= 130 * 170
    np.testing.assert_array_equal(cells(ax, "urban"), lazy[3::7, 3::7] == URBAN)


def test_many_classes_keep_colours_of_their_own():
    colours = [
        patch.get_facecolor()[:3] for patch in key(named([f"c{i}" for i in range(24)]).urban.plot.landuse()).values()
    ]
    lab = rgb2lab(np.array([*colours, to_rgb("white")]))
    assert min(np.linalg.norm(one - other) for one, other in itertools.combinations(lab, 2)) > 10


def test_names_are_drawn_as_written():
    names = [r"$\nosuch{$", "_wet", "a & <b>"]
    ax = named(names).urban.plot.landuse()
    ax.figure.canvas.draw()  # maths would fail to parse
    assert list(key(ax)) == names


def test_chinese_names_find_a_font():
    if literal("耕地") == literal("farm"):
        pytest.skip("no font here has Chinese")
    ax = named(["建设用地", "耕地"]).urban.plot.landuse()
    ax.figure.canvas.draw()  # a missing glyph warns, which is an error here
    assert list(key(ax)) == ["建设用地", "耕地"]


def test_growth_dates_each_cell():
    ax = landscape().urban.plot.growth()
    np.testing.assert_array_equal(cells(ax, "urban in 2000"), MAPS[2000] == URBAN)
    for start, end in itertools.pairwise(MAPS):
        np.testing.assert_array_equal(cells(ax, f"{start}-{end}"), (MAPS[start] != URBAN) & (MAPS[end] == URBAN))


def test_errors_and_types_of_growth():
    ax, old = landscape().urban.plot.errors(run()), MAPS[2000] == URBAN
    did, said = (MAPS[2010] == URBAN) & ~old, (run().landuse.values[-1] == URBAN) & ~old
    for name, expected in {"hit": did & said, "miss": did & ~said, "false alarm": said & ~did}.items():
        assert expected.any()
        np.testing.assert_array_equal(cells(ax, name), expected)
    np.testing.assert_array_equal(cells(ax, "water"), MAPS[2000] == WATER)
    assert ax.get_title("left").endswith("2000-2010 (in-sample)")

    before = np.full((5, 12), FARM, np.uint8)
    before[1:4, 1:4], before[2, 2] = URBAN, FARM
    after = before.copy()
    after[2, [2, 4, 8, 10]] = URBAN
    plot = opened({2000: before, 2010: after}).urban.plot
    ax = plot.expansion()
    assert [np.nonzero(cells(ax, name))[1].tolist() for name in ("infill", "edge", "outlying")] == [[2], [4], [8, 10]]
    assert [bar.get_height() for bar in plot.lei().patches] == [50, 0, 0, 0, 25, 0, 0, 0, 0, 0, 25]
    bars = plot.pattern(zones=raster(np.tile(np.arange(12) // 6, (5, 1)))).patches
    np.testing.assert_allclose([bar.get_width() / 0.0009 for bar in bars], [0, 2, 1, 0, 1, 0])
    assert [label.split(":")[0] for label in key(landscape().urban.plot.lei(run()))] == ["observed", "simulated"]


def test_areas_count_every_cell():
    observed, simulated = landscape(chunks=32).urban.plot.areas(run(), classes="forest", units="hectares").lines
    np.testing.assert_allclose(
        observed.get_xydata(), [[year, (own == FOREST).sum() * 0.09] for year, own in MAPS.items()]
    )
    np.testing.assert_allclose(simulated.get_ydata(), (run().landuse == FOREST).sum(["y", "x"]) * 0.09)
    assert (observed.is_dashed(), simulated.is_dashed()) == (False, True)
    lines = landscape().urban.plot.areas(net=True, units="cells").lines
    assert sum(line.get_ydata()[-1] for line in lines) == 0


def test_roc_and_toc_enclose_the_area_that_scikit_learn_finds():
    ds = landscape()
    potential = ds.urban.potential(fitted(), 2005).compute()
    could = potential.notnull().values
    gained = MAPS[2010][could] == URBAN
    expected = roc_auc_score(gained, potential.values[could])
    ax = ds.urban.plot.roc(potential)
    assert np.trapezoid(*ax.lines[0].get_data()[::-1]) == pytest.approx(expected)
    assert f"logistic, AUC {expected:.3f} (in-sample)" in key(ax)
    taken, hits = ds.urban.plot.toc({"mine": potential}).lines[0].get_xydata().T
    assert (taken[-1], hits[-1]) == (could.sum(), gained.sum())
    assert np.trapezoid(hits, taken - hits) / gained.sum() / (~gained).sum() == pytest.approx(expected)


def test_maps_of_numbers_hold_their_values():
    ds, seaf = landscape(), landscape().urban.explain(fitted(MODELS["seaf-dense"]), device="cpu")
    many = ds.urban.potential(fitted(MODELS["flus"]), 2005)
    for ax, expected in [
        (ds.urban.plot.potential(fitted(), 2005), ds.urban.potential(fitted(), 2005)),
        (ds.urban.plot.potential(many, to="farm"), many.sel(to="farm")),
        (ds.urban.plot.layer("access"), ds.access[0].where(MAPS[2010] != NODATA)),
        (ds.urban.plot.fusion_weights(seaf), seaf.fusion_weights().w_ls),
        (ds.urban.plot.attention(seaf.attention(40, 40))[2], seaf.attention(40, 40).neighbourhood),
    ]:
        np.testing.assert_array_equal(ax.images[-1].get_array().filled(np.nan), expected)


def test_charts_of_explanations_hold_their_tables():
    plot, explained = landscape().urban.plot, landscape().urban.explain(fitted(), samples=100)
    ax, table = plot.importance(explained), explained.importance()
    assert [label.get_text() for label in ax.get_yticklabels()] == table.index.tolist()
    assert [bar.get_width() for bar in ax.patches] == table["importance"].tolist()
    curves = explained.response().set_index("driver")[["value", "potential"]]
    for ax, name in zip(plot.response(explained), ["access", "height", NEIGHBOURS], strict=True):
        np.testing.assert_array_equal(ax.lines[0].get_xydata(), curves.loc[name])
    values = explained.shap(10, background=4)
    effects, rows = np.asarray(plot.shap(values).collections[0].get_offsets()).T
    for row, name in enumerate(values.importance.index):
        np.testing.assert_array_equal(effects[np.rint(rows) == row], values.values[name])


def test_an_animation_has_a_frame_a_map_and_replaces_no_file(tmp_path):
    path, urban = run().urban.plot.animate(tmp_path / "run.gif", colours={"urban": "#ff00ff"}, dpi=50), []
    with Image.open(path) as gif:
        for frame in range(gif.n_frames):
            gif.seek(frame)
            urban.append((np.abs(np.asarray(gif.convert("RGB"), int) - (255, 0, 255)).max(-1) < 16).sum())
    assert len(urban) == 3
    assert 0 < urban[0] < urban[1] < urban[2]
    with pytest.raises(xurban.InputError, match="exists"):
        run().urban.plot.animate(path)


def test_the_web_map_lies_in_place_and_keeps_names_as_text(monkeypatch):
    page = landscape().urban.plot.interactive()
    to_degrees = pyproj.Transformer.from_crs(32649, 4326).transform
    corners = [to_degrees(500_000, 3_398_200), to_degrees(502_100, 3_400_000)]
    np.testing.assert_allclose(page.get_bounds(), corners, atol=4e-4)
    html = named(["<b>town</b>", "{{ 6 * 7 }}", "耕地"]).urban.plot.interactive().get_root().render()
    assert all(name in html for name in ["&lt;b&gt;town", "&#123;&#123; 6 * 7 }}", "耕地"])
    assert "<b>" not in html
    assert "tileLayer" not in html
    monkeypatch.setitem(sys.modules, "folium", None)
    with pytest.raises(ImportError, match=r"xurban\[maps\]"):
        landscape().urban.plot.interactive()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda plot: plot.landuse(1999), "no land-use map"),
        (lambda plot: plot.landuse(colours={"sea": "blue"}), "unknown class"),
        (lambda plot: plot.landuse(colours={"farm": "sunny"}), "unknown colour"),
        (lambda plot: plot.landuse(ax="left"), "ax must be"),
        (lambda plot: plot.landuse(pixels=0), "pixels"),
        (lambda plot: plot.growth([2000]), "two maps"),
        (lambda plot: plot.layer(landscape().access), "Select one map"),
        (lambda plot: plot.layer(landscape().height[1:]), "not on the grid"),
        (lambda plot: plot.potential(fitted(), to="farm"), "Choose from: urban"),
        (lambda plot: plot.errors(run().landuse), "what simulate returned"),
        (lambda plot: plot.areas(units="acres"), "Unknown units"),
        (lambda plot: plot.roc(landscape().urban.potential(fitted())), "two maps"),
        (lambda plot: plot.importance(fitted()), "ds.urban.explain"),
        (lambda plot: plot.attention(landscape()), "attention maps"),
        (lambda plot: plot.animate("run.mp4"), "must end in .gif"),
    ],
)
def test_bad_arguments(draw, message):
    with pytest.raises(xurban.InputError, match=message):
        draw(landscape().urban.plot)


def test_the_gallery_shows_every_picture_and_stays_small():
    files = list((ROOT / "docs/gallery").iterdir())
    shown = re.findall(r"\(gallery/(.+?)\)", (ROOT / "docs/gallery.md").read_text("utf-8"))
    assert sorted(shown) == sorted(file.name for file in files)
    assert sum(file.stat().st_size for file in files) < 1_200_000

"""Patches and landscape metrics, against plain loops and FRAGSTATS."""

import dask
import numpy as np
import pandas as pd
import pytest
import rioxarray
from hypothesis import example, given
from hypothesis import strategies as st
from landscapes import CORNER, DATA, FARM, NODATA, URBAN, chunkings, landscape, raster, real_data, shapes
from scipy import ndimage
from test_metrics import chunked, few, three_maps

import xurban
from xurban.metrics import expansion, expansion_map, growth_pattern, landscape_metrics, patches

VAUD = "vaud_g100_clc00_V18_5"


@given(shapes, chunkings, st.sampled_from([1, 2, 3, 20]), st.sampled_from([0.05, 0.45]))
@example((70, 70), (16, 16), 2, 0.3)  # enough blocks to be held compressed
def test_expansion_equals_a_dilation_of_each_patch(shape, chunks, buffer, growth):
    rng = np.random.default_rng(0)
    before = rng.choice(np.uint8([FARM, URBAN, NODATA]), shape, p=[0.85, 0.1, 0.05])
    after = np.where((rng.random(shape) < growth) & (before == FARM), URBAN, before)
    labels, count = ndimage.label(after != before, np.ones((3, 3)))
    expected = []
    for patch in (labels == label for label in range(1, count + 1)):
        ring = ndimage.maximum_filter(patch, 2 * buffer + 1, mode="constant") & ~patch & (before != NODATA)
        expected.append([patch.sum(), 100 * (before[ring] == URBAN).sum() / max(ring.sum(), 1), *np.argwhere(patch)[0]])
    maps = chunked([before, after], chunks)
    table = expansion(*maps, urban=URBAN, buffer=buffer)
    np.testing.assert_allclose(table[["cells", "lei", "row", "column"]], expected)
    assert table["type"].tolist() == [
        "outlying" if lei == 0 else "infill" if lei > 50 else "edge" for lei in table["lei"]
    ]
    types = np.append(0, table["type"].cat.codes + 1)[labels]
    painted = expansion_map(*maps, urban=URBAN, buffer=buffer)
    np.testing.assert_array_equal(painted, np.where(before == NODATA, 255, types))


def test_expansion_map_is_lazy_and_keeps_buffers_apart():
    maps = landscape(chunks=32).landuse[:2]
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        narrow, wide = (expansion_map(*maps, urban="urban", buffer=buffer) for buffer in (1, 5))
    assert narrow.flag_meanings == "none outlying edge infill"
    assert ((narrow == 1) & (wide == 2)).any()


def test_growth_pattern_sums_up_the_patches():
    maps = landscape(chunks=32).landuse[:2]
    table, pattern = expansion(*maps, urban=URBAN), growth_pattern(*maps, urban=URBAN)
    assert pattern[["patches", "cells", "mei"]].tolist() == [len(table), table["cells"].sum(), table["lei"].mean()]
    assert pattern["area_weighted_mei"] == pytest.approx(np.average(table["lei"], weights=table["cells"]))
    for kind, cells in table.groupby("type", observed=False)["cells"]:
        assert pattern[f"{kind}_share"] == len(cells) / len(table) > 0
        assert pattern[f"{kind}_area_share"] == cells.sum() / table["cells"].sum()


def test_a_patch_counts_in_the_zone_that_holds_most_of_it():
    before = np.array([[1, 0, 0, 0, 0, 0, 0, 0, 0, 0]])
    after = np.array([[1, 1, 1, 1, 0, 1, 1, 0, 0, 1]])
    zones = np.array([[1, 1, 2, 2, 2, 4, 3, 5, 5, np.nan]])
    table = growth_pattern(before, after, urban=1, zones=zones)
    assert table["patches"].to_dict() == {1: 0, 2: 1, 3: 1, 4: 0, 5: 0}
    assert table[["edge_cells", "outlying_cells"]].T.to_numpy().tolist() == [[1, 2, 0, 0, 0], [0, 0, 1, 1, 0]]
    np.testing.assert_array_equal(table["mei"], [np.nan, 50, 0, np.nan, np.nan])


def test_outlying_growth_by_ring():
    ds, centre = landscape(chunks=16), CORNER @ (40, 30)
    table = growth_pattern(*ds.landuse[:2], urban="urban", rings=[300, 750], centre=centre)
    outlying = expansion_map(*ds.landuse[:2], urban="urban").compute() == 1
    distances = np.hypot(ds.y - centre[1], ds.x - centre[0]).to_numpy()[outlying]
    assert table.index.tolist() == ["0-300", "300-750", "750+"]
    assert table["outlying_cells"].tolist() == np.histogram(distances, [0, 300, 750, np.inf])[0].tolist()
    assert table["patches"].sum() == len(expansion(*ds.landuse[:2], urban="urban"))


@few
@given(shapes, chunkings, st.sampled_from([(1, 2), (1, 2, 3, 7), (-4, 5, 900)]))
def test_patches_equal_a_labelling_of_each_class(shape, chunks, codes):
    landuse, mask = three_maps(shape, codes)[1], np.add.outer(*map(np.arange, shape)) > 9
    expected, edge = [], 0
    for code in codes:
        labels, count = ndimage.label((landuse == code) & mask, np.ones((3, 3)))
        for patch in (np.pad(labels == label, 1) for label in range(1, count + 1)):
            perimeter = 10 * np.diff(patch, axis=0).sum() + 20 * np.diff(patch, axis=1).sum()
            expected.append([*np.argwhere(patch)[0] - 1, code, patch.sum(), perimeter])
    for metres, values in [(10, np.where(mask, landuse, NODATA)), (20, np.where(mask, landuse, NODATA).T)]:
        edge += metres * ((values[1:] != values[:-1]) & (values[1:] != NODATA) & (values[:-1] != NODATA)).sum()
    (cut,), (whole,), options = (
        chunked([landuse], chunks),
        chunked([landuse], shape),
        {"mask": mask, "cell_size": (10, 20)},
    )
    table, metrics = patches(cut, **options), landscape_metrics(cut, **options)
    assert table[["row", "column", "class", "cells", "perim"]].to_numpy().tolist() == sorted(expected)
    assert metrics.equals(landscape_metrics(whole, **options))
    assert metrics.loc["landscape", ["np", "te"]].tolist() == [len(expected), edge]
    for code, own in table.groupby("class", observed=True):
        summary = [own["area"].median(), np.ptp(own["area"]), np.average(own["shape"], weights=own["cells"])]
        assert metrics.loc[code, ["area_md", "area_ra", "shape_am"]].tolist() == pytest.approx(summary)


def test_a_square_and_a_chessboard():
    square = landscape_metrics(raster(np.ones((6, 6), np.uint8))).loc["landscape"]
    assert square[["np", "lpi", "ed", "lsi", "shape_mn", "ai", "ta"]].tolist() == [1, 100, 0, 1, 1, 100, 3.24]
    assert square[["contag", "shei", "iji", "pafrac"]].isna().all()
    board = landscape_metrics(raster(np.indices((6, 6)).sum(0) % 2))
    assert board.loc[0, ["np", "ai", "clumpy", "pladj", "te"]].tolist() == [1, 0, -1, 0, 60 * 30]
    assert board.loc["landscape", ["contag", "shei"]].tolist() == pytest.approx([50, 1])


def test_maps_without_land_or_growth():
    empty = raster(np.full((5, 5), NODATA, np.uint8), nodata=NODATA)
    assert patches(empty).empty
    assert (landscape_metrics(empty).loc["landscape"].dropna() == 0).all()
    assert growth_pattern(empty, empty, urban=URBAN)[["mei", "outlying_share"]].isna().all()
    assert growth_pattern(empty, empty, urban=URBAN, zones=np.ones((5, 5))).empty


def test_classes_have_their_names():
    landuse = landscape().landuse[0]
    assert landscape_metrics(landuse).index.tolist() == ["farm", "water", "forest", "urban", "landscape"]
    assert set(patches(landuse)["class"]) == {"farm", "water", "forest", "urban"}


def test_bad_input_names_the_cause():
    maps = landscape().landuse[:2]
    for options, message in [
        ({"rings": [100]}, "centre=None"),
        ({"rings": [200, 100], "centre": CORNER @ (5, 5)}, "ascend"),
        ({"rings": [100], "centre": (114.3, 30.6)}, "outside the maps"),
        ({"rings": [100], "zones": maps[0]}, "not both"),
    ]:
        with pytest.raises(xurban.InputError, match=message):
            growth_pattern(*maps, urban="urban", **options)
    with pytest.raises(xurban.InputError, match=r"no CRS.*cell_size="):
        landscape_metrics(np.ones((3, 3)))
    with pytest.raises(xurban.InputError, match="cell_size must be a positive"):
        patches(np.ones((3, 3)), cell_size=0)


def fragstats(name):
    table = pd.read_csv(DATA / "fragstats" / name, skipinitialspace=True).rename(
        columns=lambda key: key.strip().lower()
    )
    return table.set_index(table["type"].str[4:].astype(int) if "type" in table else pd.Index(["landscape"]))


@real_data
@pytest.mark.parametrize(("name", "columns"), [("augusta_nlcd", [29, 36]), (VAUD, [10, 10])])
@pytest.mark.parametrize("chunks", [-1, 112])
def test_landscape_metrics_equal_fragstats(name, columns, chunks):
    with rioxarray.open_rasterio(DATA / f"fragstats/{name}.tif") as file:
        ours = landscape_metrics(file.load().chunk(chunks))
    for level, count in zip(["class", "land"], columns, strict=True):
        theirs = fragstats(f"{name}.{level}").filter(ours.columns)
        assert theirs.shape[1] == count
        np.testing.assert_allclose(ours.loc[theirs.index, theirs.columns], theirs, rtol=0, atol=5.1e-5)


@real_data
def test_patches_equal_fragstats():
    columns = ["area", "perim", "para", "shape", "frac"]
    tables = patches(DATA / f"fragstats/{VAUD}.tif").set_index("class"), fragstats(f"{VAUD}.patch")
    ours, theirs = (sorted(table[columns].reset_index().to_numpy().tolist()) for table in tables)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=5.1e-5)


@real_data
def test_wuhans_growth_and_baselines_for_any_chunking():
    maps = xurban.tutorial.open_dataset("wuhan").landuse.sel(year=[2010, 2020]).compute()
    for chunks in [(-1, -1), (160, 208), (2000, 48)]:
        pattern = growth_pattern(*maps.chunk(y=chunks[0], x=chunks[1]), urban="urban").round(3)
        assert pattern[["patches", "mei", "outlying_patches", "outlying_cells"]].tolist() == [8071, 30.696, 2514, 5464]
    scores = xurban.metrics.compare(*maps, maps[1], urban="urban")
    assert round(scores["overall_accuracy_no_change"], 3) == 0.921
    assert scores["fom_random"] == pytest.approx(38_752 / (2 * 797_906 - 38_752))

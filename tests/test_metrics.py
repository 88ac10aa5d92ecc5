import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from landscapes import FARM, FOREST, NODATA, URBAN, WATER, chunkings, fitted, landscape, raster, shapes, write
from scipy import ndimage
from sklearn.metrics import accuracy_score, cohen_kappa_score

import xurban
from xurban.metrics import compare, expansion


def test_components_of_a_worked_case():
    initial, observed, simulated = np.array(
        [[[1, 1, 1, 1, 1, 1, 2, 3]], [[3, 3, 3, 2, 1, 1, 3, 3]], [[3, 2, 1, 3, 3, 1, 2, 3]]]
    )
    parts = ["hits", "wrong_hits", "misses", "false_alarms", "null_successes", "fom"]
    assert compare(initial, observed, simulated)[parts].tolist() == [1, 2, 2, 1, 2, 1 / 6]
    assert compare(initial, observed, simulated, urban=3)[parts].tolist() == [1, 0, 3, 2, 2, 1 / 6]
    assert compare(initial, observed, simulated, urban=3, frozen=2)[parts].tolist() == [1, 0, 2, 2, 3, 1 / 5]


@given(shapes, chunkings, st.sampled_from([[0, 1, 2], [-5, 0, 300, 70_000], [1.0, 2.0, np.nan]]))
def test_kappas_equal_their_definitions(shape, chunks, codes):
    rng = np.random.default_rng(0)
    maps = rng.choice(codes, (3, *shape))
    maps[1:] = np.where(rng.random((2, *shape)) < 0.6, maps[0], maps[1:])
    mask = rng.random(shape) < 0.8
    scores = compare(*(da.from_array(layer, chunks) for layer in maps), mask=mask)
    o, a, s = maps[:, mask & ~np.isnan(maps).any(0)]
    assert scores["overall_accuracy"] == pytest.approx(accuracy_score(a, s))
    assert scores["kappa"] == pytest.approx(cohen_kappa_score(a, s))
    chance = sum((o == j).mean() * (a[o == j] == i).mean() * (s[o == j] == i).mean() for i in set(a) for j in set(o))
    assert scores["kappa_simulation"] == pytest.approx(((a == s).mean() - chance) / (1 - chance))
    assert scores["kappa_transition"] * scores["kappa_transloc"] == pytest.approx(scores["kappa_simulation"])


def test_undefined_ratios_are_nan():
    same = np.ones((5, 5), int)
    scores = compare(same, same, same)
    assert scores[["fom", "kappa", "kappa_simulation"]].isna().all()
    assert scores["overall_accuracy"] == 1
    assert np.isnan(compare(same, same, same, mask=same == 0)["overall_accuracy"])
    assert expansion(same, same, urban=1).empty


@given(shapes, chunkings, st.integers(1, 3), st.sampled_from([0.05, 0.45]))
def test_expansion_equals_a_dilation_of_each_patch(shape, chunks, buffer, growth):
    rng = np.random.default_rng(0)
    before = rng.choice(np.uint8([FARM, URBAN, NODATA]), shape, p=[0.85, 0.1, 0.05])
    after = np.where((rng.random(shape) < growth) & (before == FARM), URBAN, before)
    labels, count = ndimage.label(after != before, np.ones((3, 3)))
    expected = []
    for patch in (labels == label for label in range(1, count + 1)):
        ring = ndimage.maximum_filter(patch, 2 * buffer + 1, mode="constant") & ~patch & (before != NODATA)
        expected.append([patch.sum(), 100 * (before[ring] == URBAN).sum() / max(ring.sum(), 1), *np.argwhere(patch)[0]])
    maps = [raster(layer, nodata=NODATA).chunk(y=chunks[0], x=chunks[1]) for layer in (before, after)]
    table = expansion(*maps, urban=URBAN, buffer=buffer)
    np.testing.assert_allclose(table[["cells", "lei", "row", "column"]], expected)
    assert table["type"].tolist() == [
        "outlying" if lei == 0 else "infill" if lei > 50 else "edge" for lei in table["lei"]
    ]


def test_evaluate_agrees_with_the_metrics_on_files(tmp_path):
    ds = landscape(chunks=16)
    sim = ds.urban.simulate(fitted(), start=2000, end=2010, demand="observed").persist()
    maps = ds.landuse[0], ds.landuse[1], sim.landuse.sel(year=2005)
    files = [write(tmp_path / f"{i}.tif", layer, nodata=NODATA) for i, layer in enumerate(maps)]
    scores = ds.urban.evaluate(sim, year=2005)
    expected = compare(*files, urban=URBAN, frozen=WATER)
    pd.testing.assert_series_equal(scores[expected.index], expected, check_names=False)
    assert scores["mei"] == expansion(files[0], files[2], urban=URBAN)["lei"].mean()
    assert scores["misses"] == scores["false_alarms"] > 0
    assert ds.urban.evaluate(sim.sel(year=2005)).equals(scores)
    assert ds.urban.evaluate(ds)["fom"] == 1


def test_evaluate_within_a_mask():
    ds = landscape()
    sim, could = (ds.urban.simulate(fitted(), start=2005, end=2010), ds.landuse[1].isin([FARM, FOREST]))
    whole, masked = ds.urban.evaluate(sim), ds.urban.evaluate(sim, mask=could)
    assert masked["fom"] == whole["fom"]
    assert masked["overall_accuracy"] < whole["overall_accuracy"]


def test_bad_input_names_the_cause():
    ds = landscape()
    with pytest.raises(xurban.InputError, match="no map of 2012 to score against"):
        ds.urban.evaluate(ds.urban.simulate(fitted(), end=2012))
    with pytest.raises(xurban.InputError, match="swapped"):
        ds.urban.simulate(fitted(), start=2005, end=2010).urban.evaluate(ds)
    with pytest.raises(xurban.InputError, match="not on the grid"):
        ds.urban.evaluate(ds.isel(x=slice(1, None)))
    with pytest.raises(xurban.InputError, match="simulated is a continuous raster"):
        compare(ds.landuse[0], ds.landuse[1], ds.height)
    with pytest.raises(xurban.InputError, match="give the code"):
        expansion(np.ones((2, 2)), np.ones((2, 2)), urban="urban")

"""Agreement of maps, against its definitions and scikit-learn."""

from collections import Counter

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import CLASSES, FARM, FOREST, NODATA, URBAN, WATER, chunkings, landscape, raster, shapes
from scipy import ndimage
from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix, roc_auc_score

import xurban
from xurban.metrics import by_resolution, compare, confusion, error_map, expansion, roc

few = settings(max_examples=10)


def chunked(maps, chunks):
    return [raster(layer, nodata=NODATA).chunk(y=chunks[0], x=chunks[1]) for layer in maps]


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
    for urban in (None, 2):
        nothing = compare(same, same, same, urban=urban, mask=same == 0).dropna()
        assert nothing.to_dict() == dict.fromkeys(
            ["hits", "wrong_hits", "misses", "false_alarms", "null_successes", "cells"], 0
        )
    assert compare(same, same, same, mask=same == 0, zones=same).empty
    assert expansion(same, same, urban=1).empty
    assert by_resolution(same, same, same)["fom"].isna().all()
    assert np.isnan([roc(same, same, observed, urban=2).auc for observed in (same, 2 * same)]).all()


def three_maps(shape, codes=(FARM, WATER, FOREST, URBAN), seed=0):
    """Clumps of classes with holes; a third of the cells change in each later map."""
    rng = np.random.default_rng(seed)
    clumps = rng.choice(codes, (shape[0] // 6 + 1, shape[1] // 6 + 1)).repeat(6, 0).repeat(6, 1)[: shape[0], : shape[1]]
    maps = np.where(rng.random((3, *shape)) < [[[0.1]], [[0.3]], [[0.3]]], rng.choice(codes, (3, *shape)), clumps)
    return np.where(rng.random(maps.shape) < 0.02, NODATA, maps).astype(
        np.uint8 if 0 <= min(codes) <= max(codes) < 255 else np.int32
    )


def changes(initial, final, urban):
    return (initial != final) if urban is None else ~np.isin(initial, [urban, WATER]) & (final == urban)


def test_the_cart_ca_papers_table_2():
    counts = [198_682, 22_991, 22_486, 80_135]
    observed, simulated = (
        np.repeat(np.uint8(classes), counts).reshape(2, -1) for classes in ([0, 0, 1, 1], [0, 1, 0, 1])
    )
    scores = compare(0 * observed, observed, simulated, urban=1)
    assert scores[["overall_accuracy", "kappa", "producers_accuracy"]].round(4).tolist() == [0.8598, 0.6763, 0.7809]
    assert confusion(observed, simulated).to_numpy().ravel().tolist() == counts
    in_cells = scores[["observed_change", "predicted_change", "total_error"]] * scores["cells"]
    assert in_cells.tolist() == pytest.approx([22_486 + 80_135, 22_991 + 80_135, 22_486 + 22_991])


@few
@given(shapes, chunkings, st.sampled_from([(1, 2, 7), (-9, 2, 1000), tuple(range(90))]))
def test_confusion_and_disagreement_equal_scikit_learns_matrix(shape, chunks, codes):
    maps = three_maps(shape, codes)
    matrix = confusion_matrix(*maps[1:, (maps[1:] != NODATA).all(0)])
    layers = chunked(maps, chunks)
    np.testing.assert_array_equal(confusion(*layers[1:]), matrix)
    scores, shares = compare(layers[1], *layers[1:]), matrix / matrix.sum()
    omitted, committed = shares.sum(1) - shares.diagonal(), shares.sum(0) - shares.diagonal()
    assert scores["quantity_disagreement"] == pytest.approx(np.abs(omitted - committed).sum() / 2)
    assert scores["allocation_disagreement"] == pytest.approx(np.minimum(omitted, committed).sum())


def drawn_baseline(maps, urban, by_neighbours, rng):
    """One map of a baseline, allocated cell by cell."""
    initial, _, simulated = maps
    valid, result = (maps != NODATA).all(0), initial.copy()
    classes = np.array([FARM, FOREST, URBAN] if urban is None else [URBAN])
    window = np.ones((9, 9), int)
    counts = [ndimage.correlate(1 * (initial == code), window, mode="constant") * (initial != code) for code in classes]
    level, neighbour = np.max(counts, 0), classes[np.argmax(counts, 0)]
    pools = [initial == code for code in CLASSES] if urban is None else [np.isin(initial, [FARM, FOREST])]
    for pool in pools:
        flows = Counter(simulated[valid & pool & changes(initial, simulated, urban)].tolist())
        for code in flows if by_neighbours else ():
            cells = rng.permutation(np.flatnonzero(valid & pool & (neighbour == code) & (level > 0)))
            best = cells[np.argsort(-level.flat[cells], kind="stable")][: flows[code]]
            result.flat[best] = code
            flows[code] -= best.size
        rest = list(flows.elements())
        result.flat[rng.permutation(np.flatnonzero(valid & pool & (result == initial)))[: len(rest)]] = rest
    return result[valid]


@pytest.mark.parametrize("urban", [URBAN, None])
@pytest.mark.parametrize("baseline", ["random", "neighbourhood"])
def test_baselines_are_the_mean_of_drawn_ones(urban, baseline):
    maps, rng = three_maps((50, 60)), np.random.default_rng(0)
    # Observed growth on edges, so that the neighbourhood is worth knowing.
    maps[1][ndimage.binary_dilation(maps[0] == URBAN) & (maps[1] == FARM)] = URBAN
    scores = compare(*chunked(maps, (16, 32)), urban=urban, frozen=WATER)
    initial, observed, _ = maps[:, (maps != NODATA).all(0)]
    drawn = np.array([drawn_baseline(maps, urban, baseline == "neighbourhood", rng) for _ in range(100)])
    did, said = changes(initial, observed, urban), changes(initial, drawn, urban)
    assert scores[f"fom_{baseline}"] == pytest.approx((did & (drawn == observed)).sum() / (did | said).sum(), abs=0.002)
    assert scores[f"overall_accuracy_{baseline}"] == pytest.approx((drawn == observed).mean(), abs=0.002)
    kappa = cohen_kappa_score(np.tile(observed, len(drawn)), drawn.ravel())
    assert scores[f"kappa_{baseline}"] == pytest.approx(kappa, abs=0.002)
    assert scores["kappa_no_change"] == pytest.approx(cohen_kappa_score(observed, initial))
    assert scores["fom_no_change"] == 0 < scores["fom_random"] < scores["fom_neighbourhood"]


@few
@given(shapes, chunkings, st.sampled_from([URBAN, None]), st.sampled_from([(1, 2, 3, 7), (7, 2, -1, 500)]))
def test_each_zone_scores_as_its_mask_does_for_any_chunking(shape, chunks, urban, codes):
    maps = three_maps(shape, codes)
    zones = np.add.outer(np.arange(shape[0]) // 20 * 1000, np.arange(shape[1]) // 40 - 5.0)
    zones[:3] = np.nan
    options = {"urban": urban, "frozen": WATER}
    table = compare(*chunked(maps, chunks), zones=zones, **options)
    assert table.index.tolist() == np.unique(zones[3:]).tolist()
    for zone in table.index[[0, -1]]:
        alone = compare(*chunked(maps, shape), mask=zones == zone, **options)
        pd.testing.assert_series_equal(table.loc[zone], alone, check_names=False)


def test_a_landscapes_map_keeps_its_frozen_classes_as_floats():
    maps = landscape().landuse.compute()
    maps[1:] = maps[1:].where(maps[0] != WATER, URBAN)
    floats = compare(*maps.where(maps != NODATA), urban="urban")
    assert floats.equals(compare(*maps, urban=URBAN, frozen=WATER))
    assert floats["hits"] < compare(*maps, urban=URBAN, frozen=[])["hits"]


def test_more_combinations_than_the_first_table_holds():
    maps = three_maps((90, 90))
    table = compare(*chunked(maps, (90, 90)), zones=np.arange(8100).reshape(90, 90))
    np.testing.assert_array_equal(table["overall_accuracy"], (maps[1] == maps[2])[(maps != NODATA).all(0)])


@few
@given(shapes, chunkings, st.sampled_from([URBAN, None]))
def test_error_map_and_coarser_cells_equal_their_definitions(shape, chunks, urban):
    initial, observed, simulated = maps = three_maps(shape, (FARM, WATER, 300, URBAN))
    valid, options = (maps != NODATA).all(0), {"urban": urban, "frozen": WATER}
    did, said = (valid & changes(initial, final, urban) for final in maps[1:])
    expected = np.select([~valid, did & (observed == simulated), did & said, did, said], [255, 1, 2, 3, 4])
    np.testing.assert_array_equal(error_map(*chunked(maps, chunks), **options), expected)
    table = by_resolution(*chunked(maps, chunks), factors=[1, 2, 6, 7, 100], **options)
    assert table.loc[1].tolist() == compare(*chunked(maps, chunks), **options)[table.columns].tolist()
    for factor, row in table.iterrows():
        flows, losses = [], []
        for changed, final in [(did, observed), (said, simulated)]:
            places = [*(np.argwhere(changed).T // factor), initial[changed] * (urban is None)]
            flows.append(Counter(zip(*places, final[changed], strict=True)))
            losses.append(Counter(zip(*places, strict=True)))
        hits, paired = (flows[0] & flows[1]).total(), (losses[0] & losses[1]).total()
        assert row.tolist()[1:] == [hits, paired - hits, did.sum() - paired, said.sum() - paired]


def test_error_map_is_lazy_located_and_its_own(tmp_path):
    ds = landscape(chunks=32)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        errors = error_map(*ds.landuse, urban="urban")
    assert (errors.dtype, errors.rio.crs, errors.rio.transform()) == (np.uint8, ds.rio.crs, ds.rio.transform())
    assert errors.flag_meanings.split()[errors.flag_values.index(3)] == "miss"
    errors.rio.to_raster(tmp_path / "errors.tif")
    with rasterio.open(tmp_path / "errors.tif") as file:
        assert (file.nodata, file.crs) == (255, ds.rio.crs)
    maps = np.uint8([[[0, 0]], [[1, 0]], [[1, 1]]])
    lazy = error_map(*maps)
    maps[:] = 0
    assert lazy.values.tolist() == [[1, 4]]


def ranking(shape, levels=None, dtype=np.float32):
    initial, observed, _ = three_maps(shape)
    rng = np.random.default_rng(1)
    values = rng.normal(size=shape) + (observed == URBAN)
    values = (values if levels is None else np.round(values * levels)).astype(dtype)
    values[rng.random(shape) < 0.05] = np.nan
    could = np.isin(initial, [FARM, FOREST]) & (observed != NODATA)
    return values, initial, observed, could


@few
@given(shapes, chunkings, st.sampled_from([None, 1, 30]), st.sampled_from([np.float32, np.float64]))
def test_roc_equals_scikit_learns(shape, chunks, levels, dtype):
    values, initial, observed, could = ranking(shape, levels, dtype)
    result = roc(da.from_array(values, 20), *chunked([initial, observed], chunks), urban=URBAN, frozen=WATER)
    gained, scores = (layer[could & ~np.isnan(values)] for layer in (observed == URBAN, values.astype(float)))
    assert (result.auc, result.tolerance) == (pytest.approx(roc_auc_score(gained, scores), abs=1e-12), 0)
    assert result.unranked == (could & np.isnan(values)).sum()
    taken = scores >= result.curve[["threshold"]].to_numpy()
    counts = [(cells & kind).sum(1) for cells in (taken, ~taken) for kind in (gained, ~gained)]
    np.testing.assert_array_equal(result.curve.iloc[:, 1:].T, counts)
    assert np.trapezoid(counts[0] / gained.sum(), counts[1] / (~gained).sum()) == pytest.approx(result.auc)


def test_roc_of_too_many_levels_keeps_its_tolerance_for_any_chunking(monkeypatch):
    monkeypatch.setattr("xurban.metrics.ranking.MOST_LEVELS", 60)
    values, initial, observed, could = ranking((120, 120))
    whole, cut = (
        roc(values, *chunked([initial, observed], chunks), urban=URBAN, frozen=WATER, points=10)
        for chunks in [(120, 120), (16, 16)]
    )
    exact = roc_auc_score(*(layer[could & ~np.isnan(values)] for layer in (observed == URBAN, values)))
    assert 0 < abs(whole.auc - exact) <= whole.tolerance < 0.05
    assert (cut.auc, cut.tolerance) == (whole.auc, whole.tolerance)
    assert cut.curve.equals(whole.curve)
    assert len(whole.curve) <= 22


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: compare(one, one, one * np.float32(-3e38)), "simulated has the value -3e.38"),
        (lambda one: compare(one, one, one, changeable="no"), "changeable must be True or False"),
        (lambda one: compare(one, one, one, zones=one / 2), "zones has the value 0.5"),
        (lambda one: by_resolution(one, one, one, factors=4), "factors must list"),
        (lambda one: by_resolution(one, one, one, factors=[0]), "Each of factors must be from 1"),
        (lambda one: roc(one[1:], one, one, urban=1), "probability has 3 x 4 cells"),
        (lambda one: roc(one, one, one, urban=[]), "urban must give the code"),
        (lambda one: expansion(one, one, urban="urban"), "give the code"),
        (lambda one: compare(one, one, one + np.eye(4) / 2), "simulated is a continuous raster"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(xurban.InputError, match=message):
        call(np.ones((4, 4), np.uint8))

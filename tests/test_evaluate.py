"""`evaluate`, `assess` and `compare` on runs."""

from functools import cache

import dask
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from dask.callbacks import Callback
from landscapes import CORNER, CRS, FARM, FOREST, NODATA, URBAN, WATER, arrays, fitted, landscape, opened, raster, write

import xurban
from xurban.metrics import by_resolution, compare, confusion, expansion, growth_pattern, landscape_metrics

FLAGS = ["in_sample", "observed_demand", "smoothed_maps", "later_drivers"]


@cache
def forecast(**options):
    ds = landscape(chunks=32)
    return ds, ds.urban.simulate(ds.urban.fit("logistic", end=2005), start=2005, end=2010, **options).persist()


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
    changeable = ds.urban.evaluate(sim, changeable=True)
    pd.testing.assert_series_equal(changeable[:"kappa_neighbourhood"], masked[:"kappa_neighbourhood"])
    assert changeable["mei"] == whole["mei"]
    plain = ds.urban.evaluate(sim, baselines=False)
    assert plain.equals(whole[plain.index])
    assert len(whole) - len(plain) == 9


def test_bad_input_names_the_cause():
    ds = landscape()
    with pytest.raises(xurban.InputError, match="no map of 2012 to score against"):
        ds.urban.evaluate(ds.urban.simulate(fitted(), end=2012))
    with pytest.raises(xurban.InputError, match="swapped"):
        ds.urban.simulate(fitted(), start=2005, end=2010).urban.evaluate(ds)
    with pytest.raises(xurban.InputError, match="not on the grid"):
        ds.urban.evaluate(ds.isel(x=slice(1, None)))


def test_evaluate_by_polygons_or_a_layer():
    ds, sim = forecast()
    halves = [shapely.box(*CORNER @ (left, 60), *CORNER @ (left + 35, 0)) for left in (0, 35)]
    table = ds.urban.evaluate(sim, zones=(gpd.GeoDataFrame({"name": ["west", "东"]}, geometry=halves, crs=CRS), "name"))
    assert table.index.tolist() == ["west", "东"]
    whole, east = ds.urban.evaluate(sim), np.indices((60, 70))[1] >= 35
    assert table.columns.equals(whole.index)
    assert table[["hits", "cells"]].sum().tolist() == whole[["hits", "cells"]].tolist()
    assert table.at["东", "fom_neighbourhood"] == pytest.approx(ds.urban.evaluate(sim, mask=east)["fom_neighbourhood"])
    by_layer = ds.assign(district=(("y", "x"), east * 1)).urban.evaluate(sim, zones="district")
    np.testing.assert_array_equal(by_layer, table)


def test_flags_say_what_the_run_knew():
    def raised(ds, sim, **options):
        return ds.urban.evaluate(sim, **options)[FLAGS].pipe(lambda flags: flags.index[flags != 0].tolist())

    ds, sim = forecast()
    assert raised(ds, sim) == raised(ds, sim.assign_attrs(calibrated_through=2005)) == []
    assert raised(ds, sim.assign_attrs(calibrated_through=2010)) == ["in_sample"]
    assert raised(*forecast(demand="observed")) == ["observed_demand"]
    assert raised(ds.urban.smooth(), sim) == ["smoothed_maps"]
    assert raised(ds.assign(height=ds.height.assign_attrs(as_of=2024)), sim) == ["later_drivers"]
    assert raised(ds.urban.add_slope("height", as_of=2024), sim) == []
    assert np.isnan(ds.drop_vars("height").urban.evaluate(sim)["later_drivers"])
    # The last yearly step starts in 2009, and a single step in 2005.
    for date, steps, expected in [(2009, None, ["later_drivers"]), (2010, None, []), (2009, 1, [])]:
        dated = ds.assign_coords(access_year=[2000, date])
        assert raised(dated, forecast(steps=steps)[1] if steps else sim) == expected
    held = ds.urban.add_distance("to_towns", "urban")
    assert raised(held, sim.assign_attrs(drivers='["to_towns"]', start=2000, steps=10, fit_end=2000)) == []


def test_assess_holds_the_tables_of_the_metrics():
    ds, sim = forecast(demand="observed")
    zones = np.indices((60, 70))[0] // 30
    report, scores = ds.urban.assess(sim, zones=zones), ds.urban.evaluate(sim)
    initial, observed, simulated = ds.landuse[1], ds.landuse[2], sim.landuse[-1]
    assert report.scores["simulated"].equals(scores[report.scores.index])
    assert report.scores.at["fom", "neighbourhood"] == scores["fom_neighbourhood"]
    assert report.confusion.equals(confusion(observed, simulated))
    assert report.confusion.index.tolist() == ["farm", "water", "forest", "urban"]
    assert report.by_resolution.equals(by_resolution(initial, observed, simulated, urban="urban"))
    assert report.zones.equals(ds.urban.evaluate(sim, zones=zones))
    for name, final in [("simulated", simulated), ("observed", observed)]:
        assert report.pattern.at["edge_share", name] == growth_pattern(initial, final, urban="urban")["edge_share"]
        assert report.pattern.at["urban: ed", name] == landscape_metrics(final).at["urban", "ed"]
    assert "demand was the observed change" in report.caveats[0]
    assert f"{scores['fom']:.3f}" in repr(report)


def test_assess_says_when_a_baseline_is_as_good():
    ds, sim = forecast()
    mirrored = sim.landuse.compute()
    gained = (mirrored[-1] != mirrored[0]).to_numpy()[::-1, ::-1]
    mirrored[-1] = mirrored[0].where(~gained | (mirrored[0] != FARM), URBAN)
    text = " ".join(ds.urban.assess(sim.assign(landuse=mirrored)).caveats)
    assert "neighbourhood's share alone" in text
    assert "Predicting no change" in text
    assert "No change was observed" in repr(ds.urban.assess(sim, mask=np.zeros((60, 70), bool)))


def test_assess_escapes_names_and_needs_no_crs():
    classes = {FARM: "<i>farm", WATER: "water", FOREST: "林地", URBAN: "<b>town"}
    ds = xurban.open_landscape(arrays()[0], classes=classes, urban=URBAN, nodata=NODATA)
    report = ds.urban.assess(ds.assign_attrs(model="<script>", drivers='["<u>"]'))
    html = report._repr_html_()
    assert all(f"<{tag}>" not in html and f"&lt;{tag}&gt;" in html for tag in ("i", "b", "script", "u"))
    assert "林地" in html
    assert "<b>town: ai" in report.pattern.index
    assert "<b>town: ed" not in report.pattern.index


def test_compare_takes_runs_stores_files_and_arrays(tmp_path):
    ds, sim = forecast()
    other = forecast(steps=1, demand="observed")[1]
    other.urban.to_zarr(tmp_path / "run.zarr")
    file = write(tmp_path / "flus.tif", sim.landuse[-1].astype(np.float32), crs=None, nodata=NODATA)
    table = ds.urban.compare({"own": sim, "stored": tmp_path / "run.zarr", "file": file, "array": other.landuse})
    for name, run in zip(table.index, [sim, other] * 2, strict=True):
        keys = ["fom", "fom_neighbourhood", "kappa", "mei", "mei_observed"]
        assert table.loc[name, keys].tolist() == ds.urban.evaluate(run)[keys].tolist()
    made = ["model", "demand", "steps", "alpha", "fit_period", "observed_demand"]
    assert table.loc["stored", made].tolist() == ["logistic", "observed", 1, fitted().model.alpha, "2000-2005", 1]
    assert table.loc["file", made].isna().all()
    assert table.loc["file", "difference":"difference_high"].tolist() == [0, 0, 0]
    assert (table.attrs["start"], table.attrs["year"], table.attrs["reference"]) == (2005, 2010, "own")


def test_compare_uses_one_change_and_the_cells_that_all_have():
    ds, sim = forecast()
    south = np.indices((60, 70))[0] >= 30
    partial = raster(np.where(south, sim.landuse[-1], NODATA).astype(np.uint8))
    table = ds.urban.compare({"all": sim.assign_attrs(change="all"), "urban": sim, "partial": partial})
    assert table.attrs["change"] == "urban"
    assert set(table["fom"]) == {ds.urban.evaluate(sim, mask=south)["fom"]}


def test_intervals_equal_a_plain_bootstrap_of_squares_for_any_chunking():
    maps = arrays((96, 96))[0]
    ds, rng = opened(maps), np.random.default_rng(0)
    gained = maps[2010] != maps[2005]
    said = {
        name: (gained ^ (rng.random((96, 96)) < flips)) & (maps[2005] == FARM)
        for name, flips in [("a", 0.1), ("b", 0.03)]
    }
    runs = {name: raster(np.where(cells, URBAN, maps[2005]).astype(np.uint8)) for name, cells in said.items()}
    options = {"start": 2005, "year": 2010, "block": 12, "confidence": 0.9, "reference": "b"}
    table = ds.urban.compare(runs, **options)
    assert table.equals(opened(maps, chunks=32).urban.compare(runs, **options))

    def by_square(cells):
        return cells.reshape(8, 12, 8, 12).sum((1, 3))[(maps[2005] != NODATA).reshape(8, 12, 8, 12).any((1, 3))]

    draws = rng.integers(by_square(gained).size, size=(5000, by_square(gained).size))
    a, b = (
        by_square(gained & cells)[draws].sum(1) / by_square(gained | cells)[draws].sum(1) for cells in said.values()
    )
    assert table.loc["a", ["fom_low", "fom_high"]].tolist() == pytest.approx(np.quantile(a, [0.05, 0.95]), abs=0.005)
    interval = table.loc["a", ["difference_low", "difference_high"]].tolist()
    assert interval == pytest.approx(np.quantile(a - b, [0.05, 0.95]), abs=0.005)
    assert interval[0] < table.at["a", "difference"] < interval[1] < 0
    assert ds.urban.compare(runs, **options | {"block": 48})["difference_low"].isna().all()


def test_compare_refuses_what_cannot_be_compared():
    ds, sim = forecast()
    for runs, options, message in [
        ([sim], {}, "runs must map names"),
        ({"a": sim}, {"reference": "b"}, "not among the runs"),
        ({"a": sim, "b": sim.assign_attrs(start=2000)}, {}, "starts differ"),
        ({"a": sim.landuse[-1]}, {}, "Pass start= and year="),
        ({"a": sim, "b": sim.landuse[1]}, {}, r"runs\['b'\] has no map of 2010"),
        ({"a": sim, "b": sim.isel(year=[0, 1])}, {}, "share no year after 2005"),
        ({"a": sim, "b": raster(np.full((60, 70), 9))}, {}, r"runs\['b'\] has codes"),
        ({"a": sim, "b": "missing.tif"}, {}, "cannot read missing.tif"),
    ]:
        with pytest.raises(xurban.InputError, match=message):
            ds.urban.compare(runs, **options)


def test_no_task_holds_a_whole_layer():
    ds, sizes = landscape((128, 128), chunks=32), []
    with Callback(posttask=lambda key, result, *_: sizes.append(getattr(result, "size", 0))):
        ds.urban.assess(ds, zones=ds.landuse[0])
        ds.urban.compare({"a": ds})
    assert 32 * 32 <= max(sizes) <= 128 * 128 / 2


def test_a_cluster_gives_the_same_tables(client):
    ds, sim = forecast()

    def tables():
        ranked = xurban.metrics.roc(ds.access[0], *ds.landuse[1:], urban="urban")
        types = xurban.metrics.expansion_map(*ds.landuse[1:], urban="urban").to_pandas()
        return [*list(vars(ds.urban.assess(sim, zones=ds.landuse[0])).values())[2:], ranked.curve, types]

    with dask.config.set(scheduler=client):
        distributed = tables()
    assert all(map(pd.DataFrame.equals, distributed, tables()))


def test_growth_on_frozen_land_is_pointed_out():
    maps, drivers = arrays()
    usual = opened(maps, drivers)
    maps[2010] = np.where(maps[2005] == WATER, URBAN, maps[2010]).astype(np.uint8)
    ds, new = opened(maps, drivers), (maps[2010] == URBAN) & ~np.isin(maps[2005], [URBAN, NODATA])
    said = f"{(maps[2005][new] == WATER).mean():.0%} of the "
    sim = ds.urban.simulate(fitted(), start=2005, end=2010).compute()
    assert f"{said}real urban growth was on frozen classes" in repr(ds.urban.assess(sim).caveats)
    assert f"{said}urban growth was on frozen classes" in ds.urban.check().notes["landuse 2010"]
    assert "frozen" not in repr(usual.urban.assess(sim).caveats) + "".join(usual.urban.check().notes)

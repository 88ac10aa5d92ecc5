"""Opening, cutting, measuring and storing parcels."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from lots import CRS, EAST, MAIN, NAMES, NORTH, layer, table, town

import xurban
from xurban import InputError

YEARS = {2000: "use2000", 2010: "use2010"}
BENT = shapely.Polygon([(0, 0), (90, 0), (90, 70), (60, 70), (60, 25), (30, 25), (30, 70), (0, 70)])
HOLED = shapely.Point(150, 40).buffer(35).difference(shapely.Point(160, 40).buffer(12))
ODD = [BENT, HOLED, shapely.box(203, 3, 206, 5), shapely.union(shapely.box(0, 80, 20, 95), shapely.box(50, 85, 99, 99))]


def odd():
    return xurban.open_parcels(
        layer(ODD, use=list("abab"), people=[8, 4, 2, 6]), landuse={2000: "use"}, drivers="people"
    )


def raster(values, cell=10.0):
    y, x = (np.arange(size) * cell + cell / 2 for size in values.shape)
    return xr.DataArray(values, {"y": NORTH + y[::-1], "x": EAST + x}).rio.write_crs(CRS)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "parquet"])
def test_every_format_gives_the_same_parcels_in_order(suffix, tmp_path):
    source, path = table(30), tmp_path / f"lots.{suffix}"
    saved = source.to_crs(4326) if suffix == "geojson" else source
    saved.to_parquet(path) if suffix == "parquet" else saved.to_file(path)
    ds = xurban.open_parcels(path, landuse=YEARS, classes=NAMES)
    assert ds.landuse.dims == ("year", "parcel") and ds.landuse.chunks and ds.rio.crs == CRS
    assert list(ds.xvec.geom_coords) == ["parcel"]
    assert ds.landuse[1].values.tolist() == [255 if pd.isna(own) else NAMES.index(own) + 1 for own in source.use2010]
    np.testing.assert_allclose(ds.area, source.area, 1e-6)


def test_labels_match_however_they_are_typed():
    source = layer(ODD, a=[" Home", "SHOP", "", "home "], b=["shop", "n/a", "Home", "mall"], c=[3.0, np.nan, 10, 0])
    ds = xurban.open_parcels(source, landuse={1: "A", 2: "b"}, reclassify={"Mall": "shop"})
    assert ds.landuse.values.tolist() == [[1, 2, 255, 1], [2, 255, 1, 2]]
    coded = xurban.open_parcels(source, landuse={1: "c"}, classes={3: "home", 10: "shop"}, nodata=0)
    assert coded.landuse.values.tolist() == [[3, 255, 10, 255]]
    with pytest.raises(InputError, match=r"does not list: \['mall'\]"):
        xurban.open_parcels(source, landuse={1: "b"}, classes=["home", "shop"])
    with pytest.raises(InputError, match="column of land use"):
        xurban.open_parcels(source, landuse={1: "a", 2: "b"}, drivers="B")


def test_faulty_geometry_is_kept_and_counted():
    bowtie = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    shapes = [bowtie, ODD[3], shapely.box(0, 0, 0.1, 2), None, shapely.Point(1, 1), BENT, BENT]
    source = layer(shapes, use=list("abababa"), lot=[1, 2, 2, 3, 4, 5, 5])
    before = source.copy()
    ds = xurban.open_parcels(source, landuse={2000: "use"}, id="lot")
    np.testing.assert_allclose(ds.area, [50, 986, 0.2, 0, 0, 4950, 4950], 1e-6)
    assert list(json.loads(ds.landuse.found).values()) == [1, 2, 2, 1, 1, 2]
    assert "duplicate ids: 2" in ds.urban.check().loc["geometry (m2)", "notes"]
    assert source.equals(before)


def test_feet_and_mercator_give_true_areas():
    source = gpd.GeoDataFrame(
        {"use": ["a", "b"]}, geometry=shapely.box([23e4, 231e3], 9e5, [2301e2, 2311e2], 9001e2), crs=26986
    )
    for crs in (2249, 3857):
        ds = xurban.open_parcels(source.to_crs(crs), landuse={2000: "use"})
        np.testing.assert_allclose(ds.area, 10_000, 2e-3)
        np.testing.assert_allclose(ds.urban.add_distance("d", source[:1].centroid).d, [0, 1000], 1e-3, 0.01)
    with pytest.raises(InputError, match="no CRS"):
        xurban.open_parcels(source.set_crs(None, allow_override=True), landuse={2000: "use"})


def test_layers_are_matched_by_overlap():
    then = layer(shapely.box([0, 100, 200], 0, [100, 200, 300], 50), use=list("aab"))
    now = layer(shapely.box([0, 30, 60, 140], 0, [30, 60, 140, 240], 50), use=list("bbca"))
    # 60 % b in two pieces; 60 % a; and only 40 % of the last has any class.
    assert xurban.open_parcels({1: then, 2: now}, landuse="use").landuse.values.tolist() == [[1, 1, 2], [2, 1, 255]]
    cut = xurban.open_parcels({1: then, 2: now}, landuse="use", subdivide=2500)
    assert cut.landuse[1].values.tolist() == [2, 3, 3, 1, 1, 255]


@pytest.mark.parametrize("how", [{"max_area": 300}, {"deviations": 0}, {"parts": 3}, {"parts": 4, "roads": MAIN}])
def test_subdividing_conserves_land_and_attributes(how):
    ds = odd()
    cut = ds.urban.subdivide(**how, counts="people")
    for parent, whole in enumerate(ds.parcel.values):
        pieces = cut.isel(parcel=cut.parent.values == parent)
        assert shapely.union_all(pieces.parcel.values).symmetric_difference(whole).area < 1e-5
        assert pieces.area.sum() == pytest.approx(whole.area)
        assert (pieces.landuse.values == ds.landuse.values[0, parent]).all()
        np.testing.assert_allclose(pieces.people, ds.people.values[parent] * pieces.area / whole.area)
        if "parts" in how:
            np.testing.assert_allclose(pieces.area, [whole.area / how["parts"]] * how["parts"], 1e-6)
    assert "parts" in how or cut.area.max() <= how.get("max_area", ds.area.mean())


def test_cuts_cross_the_long_side_or_are_square_to_the_road():
    turned = [
        shapely.affinity.rotate(own, 30, (0, 0)) for own in (shapely.box(0, 0, 40, 100), shapely.box(900, 0, 910, 10))
    ]
    ds = xurban.open_parcels(layer(turned, use=["a", "b"]), landuse={2000: "use"})
    road = layer([shapely.affinity.rotate(shapely.LineString([(-50, -5), (200, -5)]), 30, (0, 0))])
    assert shapely.length(ds.urban.subdivide(2000).parcel.values[:2]) == pytest.approx([180, 180])
    assert shapely.length(ds.urban.subdivide(2000, roads=road).parcel.values[:2]) == pytest.approx([240, 240])
    with pytest.raises(InputError, match="the limit is 10,000,000"):
        xurban.open_parcels(layer([shapely.box(0, 0, 9e3, 9e3)] * 2, use=["a", "b"]), landuse={1: "use"}, subdivide=1)


@pytest.mark.parametrize("statistic", ["mean", "sum", "min", "max", "std", "majority"])
def test_zonal_statistics_are_those_of_exact_overlaps(statistic):
    values = np.random.default_rng(0).integers(1, 5, (9, 21)).astype(float)  # the last parcel reaches beyond it
    values[5:7, :2] = np.nan
    row, column = np.indices(values.shape)
    cells, expected = shapely.box(column * 10, 80 - row * 10, column * 10 + 10, 90 - row * 10), []
    for shape in ODD:
        weights = shapely.area(shapely.intersection(cells, shape)) / 100 * ~np.isnan(values)
        own, weights = values[weights > 0], weights[weights > 0]
        mean, spread = np.average(own, weights=weights), np.sqrt(np.cov(own, aweights=weights, ddof=0))
        found = [mean, own @ weights, own.min(), own.max(), spread, np.bincount(own.astype(int), weights).argmax()]
        expected.append(found[["mean", "sum", "min", "max", "std", "majority"].index(statistic)])
    np.testing.assert_allclose(odd().urban.add_zonal("z", raster(values), statistic).z, expected, 1e-6, 1e-6)


def test_distances_and_densities_match_brute_force():
    ds = town()
    centres, targets = shapely.centroid(ds.parcel.values), layer([*ODD, shapely.Point(900, 1200)])
    features = pd.concat([targets, MAIN])
    np.testing.assert_allclose(
        ds.urban.add_distance("d", features).d, shapely.distance(centres, features.union_all()), 0, 1e-6
    )
    apart = shapely.distance(centres[:, None], centres) + np.diag(np.full(centres.size, np.inf))
    np.testing.assert_allclose(ds.urban.add_distance("d", "shop").d[1], apart[:, ds.landuse.values[1] == 3].min(1))
    metres = shapely.distance(centres, targets.geometry[4])
    peak = 1e6 / (2 * np.pi * 400**2)
    density = ds.urban.add_density("d", targets[4:], bandwidth=400).d
    np.testing.assert_allclose(density, peak * np.exp(-0.5 * (metres / 400) ** 2), 0, 0.02 * peak)
    planned = ds.urban.add_planned("to_main", {2007: targets[4:]}).to_main
    np.testing.assert_allclose(planned.sel(to_main_year=[2000, 2007]), [ds.to_main, np.minimum(ds.to_main, metres)])


def test_a_store_and_the_gis_files_keep_everything(tmp_path):
    source = table(60).assign(lot=[f"={i}" for i in range(60)], soil=["clay", "sand", None] * 20)
    ds = xurban.open_parcels(source, landuse=YEARS, drivers=["soil", "height"], id="lot").isel(parcel=slice(5, None))
    for own, name in [(ds, "lots.zarr"), (town(), "town.zarr")]:
        own.urban.to_zarr(tmp_path / name)
        back = xurban.open_zarr(tmp_path / name)
        xr.testing.assert_equal(back, own)
        assert back.rio.crs == back.xindexes["parcel"].crs == CRS and back.landuse.found == own.landuse.found
    ds.urban.to_geopackage(tmp_path / "a.gpkg")
    ds.urban.to_geoparquet(tmp_path / "a.parquet")
    for back in (gpd.read_file(tmp_path / "a.gpkg"), gpd.read_parquet(tmp_path / "a.parquet")):
        for column, original in {"landuse_2010": "use2010", "soil": "soil", "id": "lot"}.items():
            assert back[column].fillna("").tolist() == source[original][5:].fillna("").tolist()
        assert shapely.equals(back.geometry.array, source.geometry.array[5:]).all()
    with pytest.raises(InputError, match="exists"):
        ds.urban.to_geopackage(tmp_path / "a.gpkg")


def test_parcels_become_a_raster_and_come_back():
    ds = xurban.open_parcels(table(100, even=True), landuse=YEARS, drivers="height", frozen="water")
    cells = ds.urban.to_raster(10)
    assert (
        np.bincount(cells.landuse[0].values.ravel())[:6].tolist()
        == (25 * np.bincount(ds.landuse[0].values)[:6]).tolist()
    )
    xr.testing.assert_allclose(ds.urban.from_raster(cells).drop_vars("parcel"), ds.drop_vars("parcel"))
    with pytest.raises(InputError, match="to_raster"):
        ds.urban.fit("flus")
    with pytest.raises(InputError, match="works on parcels"):
        cells.urban.fit("vca")


def test_a_raster_run_brings_back_only_its_changes():
    ds = town()
    cells = ds.urban.to_raster(10)[["landuse"]].sel(year=[2005, 2010]).compute().assign_attrs(model="any", start=2005)
    cells["landuse"][1] = cells.landuse[0].where((cells.x < EAST + 980) | (cells.landuse[0] == 255), 2)
    first, last = ds.urban.from_raster(cells).landuse.values
    assert np.array_equal(first, ds.landuse[1])
    changed, east = first != last, ds.centre_x.values > EAST + 1000
    assert not changed[~east | (first >= 5)].any() and (last[changed] == 2).all()
    assert changed[east & np.isin(first, [1, 3, 4]) & (ds.area.values > 1600)].all()


def test_each_cell_takes_the_parcel_at_its_centre(monkeypatch):
    monkeypatch.setattr("xurban.blocks.layout.default_sides", lambda *_: (32, 32))
    cells = odd().urban.to_raster(1.7)
    inside = [shapely.contains_xy(shape, *np.meshgrid(cells.x - EAST, cells.y - NORTH)) for shape in ODD]
    assert cells.people.data.npartitions > 4
    np.testing.assert_array_equal(cells.people, np.select(inside, [8, 4, 2, 6], np.nan))


def test_the_check_groups_thousands():
    ds = xurban.open_parcels(table(1100).assign(gap=np.nan), landuse=YEARS, drivers="gap")
    assert ds.urban.check().loc["gap", "notes"].startswith("1,")


def in_a_row(drivers=None, **options):
    """With the columns that are lists among the options."""
    columns = {key: options.pop(key) for key in ("use", "value") if key in options}
    left = np.arange(len(columns["use"])) * 10
    source = layer(shapely.box(left, 0, left + 9, 9), **columns)
    return xurban.open_parcels(source, landuse={2000: "use"}, drivers=drivers, **options)


@pytest.mark.parametrize("typed", ["Residental", "retial", "res low", "prak"])
def test_a_misspelt_value_is_refused(typed):
    for option in ({"reclassify": {typed: "other"}}, {"nodata": typed}):
        with pytest.raises(xurban.InputError, match=f"{typed.lower()!r}, but the data has"):
            in_a_row(use=["Residential", "retail", "res_low", "park"], **option)


def test_a_value_that_is_merely_absent_is_not_refused():
    use = ["minor road", "Office A", "paved", "zone 10", "bank"]
    absent = dict.fromkeys(["major road", "Office B", "unpaved", "zone 11", "tank"], "other")
    assert in_a_row(use=use, reclassify=absent).equals(in_a_row(use=use))


def test_numbers_keep_their_codes_beside_text_and_a_listed_name_is_a_class():
    ds = in_a_row(use=[1, 2, 10, 11], reclassify={11: "housing"}, frozen=[2])
    assert (ds.landuse.flag_meanings, ds.landuse.values.tolist()) == ("1 2 10 housing", [[1, 2, 10, 11]])
    assert ds.landuse.frozen_values == [2]
    assert in_a_row(use=["NA", "RA", "null"], classes=["NA", "RA"]).landuse.values.tolist() == [[1, 2, 255]]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["1,200.5", "950", "N/A", "NA"], [1200.5, 950, np.nan, np.nan]),
        ([3, -9999, 0, 1], [3, np.nan, 0, 1]),
        (["b", "a", "1", None], [3, 2, 1, np.nan]),
        (["$12", "$3", "$4", "$5"], "no number"),
        (["1,200", "950", "3,400", "7"], "decimal comma or a thousands"),
        (["1", "2", "3", "A"], "categorical="),
    ],
)
def test_a_column_of_numbers_is_never_taken_for_categories(column, expected):
    if isinstance(expected, str):
        with pytest.raises(xurban.InputError, match=expected):
            in_a_row("value", use=list("abab"), value=column)
        assert len(set(in_a_row("value", use=list("abab"), value=column, categorical="value").value.values)) == 4
    else:
        np.testing.assert_array_equal(in_a_row("value", use=list("abab"), value=column).value, expected)


def test_a_series_out_of_order_is_not_read_by_position():
    flags = pd.Series(np.arange(400) < 100)
    assert town().urban.summary(by=flags).areas.equals(town().urban.summary(by=flags.to_numpy()).areas)
    with pytest.raises(xurban.InputError, match="out of order"):
        town().urban.summary(by=flags[::-1])


def test_the_check_notes_a_column_of_ids():
    ds = in_a_row("value", use=list("ab") * 150, value=[f"lot {i}" for i in range(300)])
    assert "too many for a model" in ds.urban.check().notes["value"]

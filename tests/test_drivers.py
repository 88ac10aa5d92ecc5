"""Each driver against an independent implementation, for any chunking."""

import json
import shutil
import subprocess

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from landscapes import (
    CORNER,
    CRS,
    FARM,
    LEGEND,
    NODATA,
    URBAN,
    WATER,
    arrays,
    chunkings,
    fitted,
    landscape,
    opened,
    raster,
    shapes,
    write,
)
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import xurban

OBLONG = CORNER @ Affine.scale(1, 1.5)
WEST, NORTH = CORNER.c, CORNER.f


def blank(shape=(60, 70), chunks=32, transform=CORNER, crs=CRS, **drivers):
    layers = {name: raster(values, transform, crs) for name, values in drivers.items()}
    return xurban.open_landscape({2000: raster(np.full(shape, FARM), transform, crs)}, layers, **LEGEND, chunks=chunks)


def features(*shapes, **columns):
    """Coordinates are metres east and south of the grid's corner."""
    placed = shapely.transform(list(shapes), lambda xy: xy * [1, -1] + [WEST, NORTH])
    return gpd.GeoDataFrame(columns, geometry=placed, crs=CRS)


def centres(ds):
    return shapely.points(*np.meshgrid(ds.x, ds.y))


@given(shapes, chunkings, st.sampled_from([1, 3, 40, 900]), st.sampled_from([CORNER, OBLONG]))
def test_distance_to_cells_equals_scipys(shape, chunks, count, transform):
    targets = np.zeros(shape, bool)
    targets.flat[np.random.default_rng(count).integers(targets.size, size=count)] = True
    expected = ndimage.distance_transform_edt(~targets, (-transform.e, transform.a))
    found = blank(shape, chunks, transform).urban.add_distance("d", targets).d
    np.testing.assert_array_equal(found, np.float32(expected))


@settings(max_examples=10)
@given(chunkings, st.sampled_from([1, 4, 15]))
def test_distance_to_patches_of_a_size_by_year(chunks, min_cells):
    found = landscape(chunks=chunks).urban.add_distance("d", ["urban", WATER], min_cells=min_cells).d
    assert found.from_landuse
    for year, state in arrays()[0].items():
        labels, _ = ndimage.label(np.isin(state, [URBAN, WATER]), np.ones((3, 3)))
        large = (np.bincount(labels.ravel()) >= min_cells)[labels] & (labels > 0)
        np.testing.assert_allclose(found.sel(d_year=year), ndimage.distance_transform_edt(~large, 30), rtol=1e-6)


def test_distance_to_nothing_is_missing():
    assert blank().urban.add_distance("d", "urban").d.isnull().all()


def test_raster_targets_beyond_the_grid_and_thinner_than_a_cell_count():
    wide = np.zeros((300, 300), np.uint8)
    wide[:, 1] = 5
    found = (
        blank()
        .urban.add_distance("d", (raster(wide, CORNER @ Affine.translation(-10, -10) @ Affine.scale(1 / 3)), 5))
        .d
    )
    np.testing.assert_allclose(found, np.broadcast_to(30 * (np.arange(70) + 10), (60, 70)))


@settings(max_examples=15)
@given(chunkings, st.integers(0, 99), st.sampled_from([CORNER, OBLONG]))
def test_distance_to_features_equals_shapelys(chunks, seed, transform):
    rng = np.random.default_rng(seed)

    def somewhere(*shape):
        return rng.uniform(-1500, 3500, (*shape, 2))

    ring = shapely.Point(somewhere()).buffer(900).difference(shapely.MultiPoint(somewhere(9)).buffer(200))
    walk = shapely.LineString(somewhere() + rng.normal(0, 40, (300, 2)).cumsum(0))
    given = features(
        *shapely.points(somewhere(20)),
        shapely.GeometryCollection([ring, walk]),
        shapely.MultiLineString(list(somewhere(2, 2))),
    )
    ds = blank(chunks=chunks, transform=transform)
    found = ds.urban.add_distance("d", given.to_crs(4326)).d
    np.testing.assert_allclose(found, shapely.distance(centres(ds)[..., None], given.geometry.array).min(-1), atol=1e-3)
    np.testing.assert_array_equal(
        found, blank(chunks=None, transform=transform).urban.add_distance("d", given.to_crs(4326)).d
    )


def test_picking_features_dates_and_layers(tmp_path):
    roads = features(shapely.Point(15, 15), shapely.Point(615, 15), None, Highway=["Primary", "track", "primary"])
    for layer in ("roads", "rails"):
        roads.to_file(path := tmp_path / "路网.gpkg", layer=layer)
    ds = blank().urban.add_distance("a", path, layer="roads", where={"highway": ["primary", "trunk"]}, as_of=2024)
    ds = ds.urban.add_distance("b", {2010: roads, 2000: roads[:1]})
    ds = ds.urban.add_distance("c", roads, where=lambda table: table.Highway == "track")
    assert (ds.a[0, 20], ds.a.as_of, ds.b[:, 0, 20].values.tolist(), ds.c[0, 0]) == (600, 2024, [600, 0], 600)
    for options, message in [
        ({}, "Choose one with layer="),
        ({"layer": "roads", "where": {"highway": ["track", "Primry"]}}, "'primry', but the data has 'primary'"),
        ({"layer": "roads", "where": {"type": 1}}, "no column 'type'"),
        ({"layer": "roads", "where": {"highway": "motorway"}}, "no features that match"),
        ({"layer": "roads", "min_cells": 5}, "min_cells= does not apply"),
    ]:
        with pytest.raises(xurban.InputError, match=message):
            blank().urban.add_distance("a", path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n500315,3399385\n",
        "Schools 2020\n\nName;Easting (m);NORTHING (m)\nA;500.315,0;3.399.385,0\n;;\n",
        'X,Y\n"500,315.0","3,399,385"\n',
        "lat\tlon\n{lat}\t{lon}\n",
        "名称,经度,纬度\n站,{lon},{lat}\n",
    ],
)
def test_tables_of_points(tmp_path, text):
    point = features(shapely.Point(315, 615)).to_crs(4326).geometry[0]
    (tmp_path / "points.csv").write_text(text.format(lon=point.x, lat=point.y), "utf-8")
    found = blank().urban.add_distance("d", tmp_path / "points.csv").d
    assert [found[20, 10], found[20, 11]] == pytest.approx([0, 30], abs=1e-3)


def test_a_dataframe_of_points():
    assert blank().urban.add_distance("d", pd.DataFrame({"X": [500315], "Y": [3399385.0]})).d[20, 11] == 30


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n30.73,111.0\n", "swapped"),
        ("x,y\n500315,\n", "line 2: a coordinate is empty"),
        ("x,y\n111°E,30°N\n", "is no number"),
        ("n,x,y\n1,200,500315,3399385\n", "line 2 has more cells than the header"),
        ('x,y,name\n500315,3399385,"Big\n500345,3399385,Small\n', "quote is not closed"),
    ],
)
def test_a_doubtful_table_of_points_names_the_cause(tmp_path, text, message):
    (tmp_path / "points.csv").write_text(text, "utf-8")
    with pytest.raises(xurban.InputError, match=message):
        blank().urban.add_distance("d", tmp_path / "points.csv")


@pytest.mark.parametrize("transform", [CORNER, OBLONG, CORNER @ Affine.scale(1, -1)])
def test_slope_and_aspect_of_a_plane_are_right_at_edges_and_holes(transform):
    grid = raster(np.zeros((60, 70)), transform)
    height = (0.3 * (grid.y - NORTH) + 0.4 * (grid.x - WEST)).to_numpy()
    height[31, 30:33] = np.nan
    built = xr.Dataset({"landuse": (grid + FARM).expand_dims(year=[2000]), "dem": grid.copy(data=height)})
    ds = built.chunk(16).urban.configure(**LEGEND).urban.add_slope("dem").urban.add_aspect("dem")
    np.testing.assert_allclose(ds.slope, height * 0 + np.degrees(np.arctan(0.5)), atol=1e-3)
    np.testing.assert_allclose(ds.aspect, height * 0 + 180 + np.degrees(np.arctan(4 / 3)), atol=1e-3)


@pytest.mark.parametrize("kind", ["slope", "aspect"])
def test_terrain_agrees_with_gdaldem(tmp_path, kind):
    if not shutil.which("gdaldem"):
        pytest.skip("gdaldem is not installed")
    height = np.int16(np.nan_to_num(arrays()[1]["height"]) * 8)
    subprocess.run(["gdaldem", kind, "-q", write(tmp_path / "dem.tif", height), tmp_path / "out.tif"], check=True)
    with rasterio.open(tmp_path / "out.tif") as file:
        expected = file.read(1, masked=True).filled(np.nan)
    found = blank(dem=height).urban.add_slope("dem").urban.add_aspect("dem")[kind]
    np.testing.assert_allclose(found[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-3)


@pytest.mark.parametrize(
    ("transform", "crs", "message"),
    [
        (Affine(0.001, 0, 114, 0, -0.001, 30.6), 4326, 'in degrees.*crs="EPSG:32650"'),
        (
            Affine(30, 0, 12_720_000, 0, -30, 3_580_000),
            3857,
            r'Pseudo-Mercator distorts \w+ here by (17|35)%.*crs="EPSG:32650"',
        ),
        (CORNER, None, "no CRS"),
    ],
)
def test_grids_without_true_metres_are_refused_with_the_remedy(transform, crs, message):
    ds = blank(transform=transform, crs=crs, dem=np.ones((60, 70)))
    for call in [
        lambda: ds.urban.add_slope("dem"),
        lambda: ds.urban.add_distance("d", "urban"),
        lambda: ds.urban.add_density("d", shapely.Point(0, 0)),
        lambda: ds.urban.add_travel_time("d", shapely.Point(0, 0), shapely.Point(0, 0)),
        lambda: ds.urban.simulate(fitted(), end=2001, demand={2001: {"urban": 5}}, units="hectares"),
    ]:
        with pytest.raises(xurban.InputError, match=message):
            call()


def test_feet_become_metres():
    ds = blank(transform=Affine(100, 0, 750_000, 0, -100, 2_960_000), crs=2249)
    assert ds.urban.add_distance("d", np.eye(60, 70, dtype=bool)).d[0, 1] == pytest.approx(30.48, abs=1e-3)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(shapes, chunkings, st.sampled_from([3, 5, 7, 13, 41]), st.sampled_from(["mean", "sum", "min", "max", "std"]))
def test_focal_equals_numpy_on_every_window(shape, chunks, window, statistic):
    values = arrays(shape)[1]["height"] + 100
    values[:12, :12] = np.nan
    windows = sliding_window_view(np.pad(np.float64(values), window // 2, constant_values=np.nan), (window, window))
    expected = np.where(np.isnan(windows).all((2, 3)), np.nan, getattr(np, f"nan{statistic}")(windows, axis=(2, 3)))
    found, whole = (
        blank(shape, each, v=values).urban.add_focal("f", "v", window=window, statistic=statistic).f
        for each in (chunks, None)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(found, whole)


def test_focal_share_of_a_class_leaves_nodata_out_and_keeps_its_mark():
    ds = opened({2000: np.uint8([[URBAN, FARM, NODATA]] * 2)}).urban.add_focal("share", "urban")
    np.testing.assert_array_equal(ds.share[0, 0], [0.5, 0.5, 0])
    assert ds.urban.add_focal("smoother", "share").smoother.from_landuse


def test_a_categorical_driver_is_never_a_magnitude():
    ds = opened(arrays()[0], {"soil": arrays()[0][2000]}, categorical="soil")
    for call in (lambda: ds.urban.add_slope("soil"), lambda: ds.urban.add_focal("f", "soil")):
        with pytest.raises(xurban.InputError, match="'soil' is categorical"):
            call()


@settings(max_examples=8)
@given(chunkings, st.sampled_from([CORNER, OBLONG]))
def test_density_of_points_equals_the_sum_of_gaussians(chunks, transform):
    rng = np.random.default_rng(0)
    points = features(*shapely.points(rng.uniform(-600, 2700, (50, 2))), jobs=rng.uniform(0, 9, 50))
    ds, whole = (
        blank(chunks=each, transform=transform).urban.add_density("d", points, bandwidth=300, weight="jobs")
        for each in (chunks, None)
    )
    distances = shapely.distance(centres(ds)[..., None], points.geometry.array)
    expected = (np.exp(-0.5 * (distances / 300) ** 2) / (2 * np.pi * 0.3**2)) @ points.jobs.to_numpy()
    np.testing.assert_allclose(ds.d, expected, atol=0.005 * expected.max())
    np.testing.assert_array_equal(ds.d, whole.d)


def test_density_of_a_long_line_is_a_gaussian_ridge():
    found = (
        blank((60, 300), None)
        .urban.add_density("d", features(shapely.LineString([(-5000, 915), (15000, 915)])), bandwidth=150)
        .d
    )
    ridge = np.exp(-0.5 * ((np.arange(60) - 30) / 5) ** 2) / (np.sqrt(2 * np.pi) * 0.15)
    np.testing.assert_allclose(found, ridge[:, None].repeat(300, 1), atol=0.002)


@settings(max_examples=8)
@given(chunkings)
def test_rasterized_equals_a_test_of_each_centre(chunks):
    discs = shapely.buffer(shapely.points([(500, 500), (900, 700), (2100, 1800)]), 477)
    zones = features(*discs, people=[10.5, 20, 30], code=[420102001, 420102002, 7], use=["park", "farm", "park"])
    ds = blank(chunks=chunks).urban.add_rasterized("inside", zones.to_crs(4326))
    ds = ds.urban.add_rasterized("people", zones, column="people").urban.add_rasterized("use", zones, column="use")
    ds = ds.urban.add_rasterized("code", zones, column="code", categorical=True, fill=0)
    within = [zone.contains(centres(ds)) for zone in zones.geometry][::-1]
    np.testing.assert_array_equal(ds.inside, np.any(within, 0))
    np.testing.assert_array_equal(ds.people, np.select(within, [30, 20, 10.5], np.nan))
    np.testing.assert_array_equal(ds.code, np.select(within, [7, 420102002, 420102001]))
    np.testing.assert_array_equal(ds.use, np.select(within, [2, 1, 2], np.nan))
    assert json.loads(ds.use.categories) == ["farm", "park"]
    assert ["categorical" in ds[name].attrs for name in ("people", "code", "use")] == [False, True, True]


MAIN = shapely.LineString([(-3000, 15), (2400, 15)])
CROSSING = shapely.LineString([(1215, -207), (1215, 1785)])
GOAL = features(shapely.Point(-3000, 15))


def test_travel_time_follows_snells_law_from_a_straight_road():
    ds = blank().urban.add_travel_time("t", GOAL, features(MAIN), speed=60, off_road=6)
    along, across = np.meshgrid(ds.x - WEST + 3000, NORTH - ds.y - 15)
    np.testing.assert_allclose(
        ds.t, along / 1000 + across / 100 * np.sqrt(1 - 0.1**2), atol=0.15
    )  # half a cell on foot
    np.testing.assert_array_equal(
        ds.t, blank(chunks=17).urban.add_travel_time("t", GOAL, features(MAIN), speed=60, off_road=6).t
    )


def test_travel_time_with_speeds_junctions_and_dates():
    roads = features(MAIN, CROSSING, MAIN, kind=["trunk", "lane", "lane"], kmh=["60", "30", "30"])

    def minutes(roads=roads, **options):
        return blank().urban.add_travel_time("t", GOAL, roads, off_road=6, **options).t[..., 59, 40].to_numpy()

    driving, walking = 4.215 + 1.77 * 2, 4.215 + 17.7 * np.sqrt(0.99)
    assert minutes(speed="kmh") == pytest.approx(driving, abs=0.05)
    assert minutes(speed={"kind": {"trunk": 60, "lane": 30}}) == pytest.approx(driving, abs=0.05)
    assert minutes(speed="kmh", junctions="vertices") == pytest.approx(walking, abs=0.05)
    assert minutes({2000: roads[:1], 2010: roads}, speed="kmh") == pytest.approx([walking, driving], abs=0.05)
    with pytest.raises(xurban.InputError, match=r"2 roads .* no speed.*'lane'"):
        minutes(speed={"kind": {"trunk": 60}})


def test_check_lists_what_a_modeller_should_know():
    maps, drivers = arrays()
    maps[2005][50, :7] = np.where(maps[2000][50, :7] == WATER, FARM, WATER)
    maps[2010][50, :7] = maps[2000][50, :7]
    height, access, land = drivers["height"], drivers["access"][2000], maps[2000] != NODATA
    layers = {"height": height, "feet": 3.28 * height, "flat": np.ones((60, 70)), "census": {2010: access}}
    layers = {name: {2010: raster(v[2010])} if isinstance(v, dict) else raster(v) for name, v in layers.items()}
    layers["coarse"] = raster(np.random.default_rng(0).random((30, 35)), CORNER @ Affine.scale(2))
    ds = xurban.open_landscape(
        {year: raster(state) for year, state in maps.items()}, layers, **LEGEND, nodata=NODATA, chunks=32
    )
    ds = ds.urban.add_distance("osm", features(shapely.Point(9, 9)), as_of=2024)
    table = ds.urban.check()
    missing = (np.isnan(height) & land).sum()
    expected = [1 - missing / land.sum(), missing, np.nanmin(height[land]), np.nanmax(height[land])]
    assert table.loc["height", ["coverage", "missing", "min", "max"]].tolist() == pytest.approx(expected)
    assert table["resampling"][table["resampling"] != "none"].to_dict() == {"coarse": "bilinear"}
    assert table["collinear"][table["collinear"] != ""].to_dict() == {"feet": "height (1.00)", "height": "feet (1.00)"}
    assert table["flicker"][table["flicker"] > 0].to_dict() == {"landuse 2005": 7}
    assert table.index[table["notes"].str.contains("dated")].tolist() == ["census 2010", "osm"]
    assert table.loc["flat", "notes"] == "constant"
    assert "dated" not in ds.urban.check(start=2010).loc["census 2010", "notes"]
    pd.testing.assert_frame_equal(ds.chunk(17).urban.check(), table)


def test_smoothing_mends_flicker_and_never_gives_the_future_away():
    histories = [[1, 7, 1, 1, 1], [1, 7, 1, 7, 1], [1, 1, 7, 7, 7], [1, 255, 1, 2, 3], [255, 7, 255, 1, 1]]
    ds = opened({2000 + i: np.uint8([state] * 2) for i, state in enumerate(np.transpose(histories))})
    assert ds.urban.smooth().landuse[:, 0].values.T.tolist() == [[1] * 5, [1] * 5, *histories[2:]]
    early = ds.urban.smooth(end=2002)
    assert early.landuse[:, 0, 1].values.tolist() == [1, 1, 1, 7, 1]
    assert early.urban.simulate("logistic", start=2002, end=2003).year.size == 2
    reopened = xurban.open_landscape({year: early.landuse.sel(year=year) for year in (2000, 2001)}, **LEGEND)
    for call in (
        reopened.urban.fit,
        lambda: early.urban.fit("logistic", end=2001),
        lambda: early.urban.simulate(fitted(), start=2001, end=2003),
    ):
        with pytest.raises(xurban.InputError, match=r"smooth\(end=2001\)"):
            call()


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y,staff\nA,500315,3399385,1200\nB,500615,3399385,35\nTotal,500915,3399385,\n",
        "name;x;y;staff\nA;500315,0;3399385;1.200\nB;500615,0;3399385;35\n",
        "name,x,y,staff\nA,500315,3399385,1200\nB,500615,3399385,35\nTotal,1000930,6798770,1235\n",
    ],
)
def test_a_tables_numbers_are_magnitudes_and_its_total_is_no_point(tmp_path, text):
    (path := tmp_path / "firms.csv").write_text(text)
    ds = (
        blank().urban.add_rasterized("staff", path, column="Staff").urban.add_distance("d", path, where={"staff": 35.0})
    )
    assert ds.staff.values[np.isfinite(ds.staff)].tolist() == [1200, 35]
    assert "categorical" not in ds.staff.attrs
    assert ds.d[20, 20] == 0


def test_sheets_swapped_axes_and_bare_geometries(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as book:
        for sheet, x in [("a", 500315), ("b", 500615)]:
            pd.DataFrame({"POINT_X": [x], "POINT_Y": [3399385]}).to_excel(book, sheet_name=sheet)
    assert blank().urban.add_distance("d", path, layer="b").d[20, 20] == 0
    in_degrees = features(shapely.Point(315, 615)).to_crs(4326).geometry[0]
    assert blank().urban.add_distance("d", in_degrees).d[20, 10] < 1e-3
    for source, options, message in [
        (path, {}, "could each be meant"),
        (shapely.Point(3399385, 500315), {"crs": CRS}, "swapped"),
        (in_degrees, {"crs": "UTM49"}, "is no CRS"),
    ]:
        with pytest.raises(xurban.InputError, match=message):
            blank().urban.add_distance("d", source, **options)

"""Files as modellers have them."""

import dask.array as da
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
import xarray as xr
from affine import Affine
from landscapes import (
    CLASSES,
    CORNER,
    CRS,
    FARM,
    FOREST,
    LEGEND,
    NODATA,
    URBAN,
    WATER,
    arrays,
    raster,
    same_maps,
    write,
)
from rasterio.warp import Resampling, reproject

import xurban
from xurban import open_landscape

MAPS, DRIVERS = arrays()
MAP, HEIGHT = MAPS[2000], DRIVERS["height"]
CLEAN = raster(MAP, nodata=NODATA)
SOUTH_UP = CORNER @ Affine.translation(0, 60) @ Affine.scale(1, -1)


def marked(nodata, dtype):
    return np.where(MAP == NODATA, nodata, MAP.astype(float)).astype(dtype)


def paletted(path):
    with rasterio.open(write(path, MAP, nodata=NODATA), "r+") as file:
        file.write_colormap(1, {code: (code, 9, 9) for code in CLASSES})
    return path


def with_mask_band(path):
    with rasterio.open(write(path, marked(0, np.uint8)), "r+") as file:
        file.write_mask(MAP != NODATA)
    return path


def converted(path, driver):
    rasterio.shutil.copy(write(path.with_name("source.tif"), MAP, nodata=NODATA), path, driver=driver)
    return path


def in_zarr(path):
    CLEAN.to_dataset(name="lu").to_zarr(path, consolidated=False)
    return path


def in_netcdf(path, layer, engine="h5netcdf"):
    layer.astype(np.int16).to_dataset(name="lu").to_netcdf(path, engine=engine)
    return path


def tiles(folder):
    return [
        write(folder / "east.tif", marked(-1, np.int16)[:, 30:], CORNER @ Affine.translation(30, 0), nodata=-1),
        write(folder / "south-west.tif", MAP[25:, :40], CORNER @ Affine.translation(0, 25), nodata=NODATA),
        CLEAN[:25, :30],
    ]


FORMS = {
    "Chinese path": lambda folder: write(folder / "土地 利用.tif", MAP, nodata=NODATA),
    "int8": lambda folder: write(folder / "a.tif", marked(-128, np.int8), nodata=-128),
    "nodata 15": lambda folder: write(folder / "a.tif", marked(15, np.uint8), nodata=15),
    "floats": lambda folder: write(folder / "a.tif", marked(-3.4e38, np.float32), nodata=-3.4e38),
    "NaN": lambda folder: write(folder / "a.tif", marked(np.nan, np.float64)),
    "palette": lambda folder: paletted(folder / "a.tif"),
    "mask band": lambda folder: with_mask_band(folder / "a.tif"),
    "south-up": lambda folder: write(folder / "a.tif", MAP[::-1], SOUTH_UP, nodata=NODATA),
    "no CRS": lambda folder: write(folder / "a.tif", MAP, crs=None, nodata=NODATA),
    "picture": lambda folder: write(folder / "a.png", MAP, None, None, NODATA, "PNG"),
    "NetCDF": lambda folder: converted(folder / "a.nc", "netCDF"),
    "sorted NetCDF": lambda folder: in_netcdf(folder / "a.nc", CLEAN.sortby("y").T),
    "sliced NetCDF 3": lambda folder: in_netcdf(
        folder / "a.nc", raster(np.pad(MAP, 5), CORNER @ Affine.translation(-5, -5), nodata=NODATA)[5:-5, 5:-5], "scipy"
    ),
    "ASCII grid": lambda folder: converted(folder / "a.asc", "AAIGrid"),
    "Zarr": lambda folder: in_zarr(folder / "a.zarr"),
    "tiles": tiles,
    "rioxarray": lambda folder: rioxarray.open_rasterio(write(folder / "a.tif", MAP, nodata=NODATA), masked=True),
    "transposed": lambda _: CLEAN.T.chunk(11),
    "masked array": lambda _: np.ma.masked_equal(MAP, NODATA),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first", [True, False])
def test_any_form_of_a_map_gives_the_clean_result(tmp_path, form, first):
    maps = [FORMS[form](tmp_path), CLEAN][:: 1 if first else -1]
    ds = open_landscape(dict(zip([2000, 2010], maps, strict=True)), **LEGEND, chunks=32)
    np.testing.assert_array_equal(ds.landuse, [MAP, MAP])
    assert (ds.rio.crs, ds.rio.transform(), ds.landuse.dtype) == (CRS, CORNER, np.uint8)
    assert "resampling" not in ds.landuse.attrs


def test_a_landscape_is_plain_lazy_and_described():
    def unreadable(block):
        raise AssertionError("read too early")

    lazy = CLEAN.copy(data=da.from_array(MAP).map_blocks(unreadable, meta=MAP))
    ds = open_landscape({2010: lazy, 2000: lazy}, {"people": {2005: lazy, 1995: lazy}, "dem": lazy}, **LEGEND)
    assert (ds.year.values.tolist(), ds.people_year.values.tolist()) == ([2000, 2010], [1995, 2005])
    assert (ds.landuse.dims, ds.people.dims) == (("year", "y", "x"), ("people_year", "y", "x"))
    assert (ds.landuse.flag_values, ds.landuse.flag_meanings) == ([1, 2, 3, 7], "farm water forest urban")


def test_classes_are_found_also_those_of_one_year_and_masks_may_differ():
    later = np.where(MAP == FOREST, 0, MAP)
    later[-1] = NODATA
    ds = open_landscape({2000: CLEAN, 2010: raster(later, nodata=NODATA)}, urban=URBAN)
    assert ds.landuse.flag_values == [0, 1, 2, 3, 7]
    np.testing.assert_array_equal(ds.landuse, [MAP, later])


@pytest.mark.parametrize(
    ("nodata", "dtype"),
    [
        (2147483648, np.float32),
        (65536, np.int32),
        (-9999, np.int16),
        (-3.402823e38, np.float32),
        (-1.797e308, np.float64),
    ],
)
def test_a_drivers_nodata_becomes_nan(tmp_path, nodata, dtype):
    values = np.where(np.isnan(HEIGHT), nodata, np.round(np.float64(HEIGHT) * 10)).astype(dtype)
    ds = open_landscape({2000: CLEAN}, {"h": write(tmp_path / "h.tif", values, nodata=nodata)}, **LEGEND)
    np.testing.assert_array_equal(ds.h, np.round(np.float64(HEIGHT) * 10))


def test_scale_and_offset_are_applied(tmp_path):
    with rasterio.open(write(tmp_path / "h.tif", np.int16(MAP)), "r+") as file:
        file.scales, file.offsets = [0.5], [100]
    np.testing.assert_array_equal(open_landscape({2000: CLEAN}, {"h": tmp_path / "h.tif"}, **LEGEND).h, MAP / 2 + 100)


def plane(transform, shape, crs=CRS):
    """A driver whose right value is known everywhere, in any CRS."""
    located = raster(np.zeros(shape), transform, crs)
    x, y = rasterio.warp.transform(crs, CRS, *(axis.ravel() for axis in np.meshgrid(located.x, located.y)))
    return located.copy(data=np.reshape(np.array(x) - 500_000 + 2 * (3_400_000 - np.array(y)), shape))


@pytest.mark.parametrize(
    ("transform", "shape", "crs", "method", "tolerance"),
    [
        (CORNER @ Affine.translation(-3, -5), (80, 80), CRS, None, 0),
        (CORNER @ Affine.translation(-0.008, 0.008), (60, 70), CRS, None, 1),
        (CORNER @ Affine.translation(-1.4, -1.3), (64, 74), CRS, "bilinear", 0.01),
        (CORNER @ Affine.translation(-9, -9) @ Affine.scale(4, 2.5), (40, 30), CRS, "bilinear", 0.01),
        (CORNER @ Affine.scale(1 / 3), (180, 210), CRS, "average", 0.01),
        (Affine(0.0005, 0, 110.99, 0, -0.0005, 30.74), (80, 80), "EPSG:4326", "bilinear", 2),
    ],
)
def test_drivers_are_aligned(transform, shape, crs, method, tolerance):
    ds = open_landscape({2000: CLEAN}, {"p": plane(transform, shape, crs)}, **LEGEND, chunks=32)
    assert ds.p.attrs.get("resampling") == method
    np.testing.assert_allclose(ds.p, plane(CORNER, (60, 70)), atol=tolerance + 1e-3)


def test_interpolation_reaches_across_the_seams_of_tiles_and_uncovered_cells_are_missing():
    whole = plane(CORNER @ Affine.translation(-9, -9) @ Affine.scale(4), (12, 30))
    ds = open_landscape({2000: CLEAN}, {"p": [whole[:, :9], whole[:, 9:]]}, **LEGEND)
    np.testing.assert_allclose(ds.p[:36], plane(CORNER, (36, 70)), atol=0.01)
    assert ds.p[40:].isnull().all()


def test_resampling_does_not_depend_on_chunks():
    def opened(chunks, source_chunks):
        layers = {"h": raster(HEIGHT).chunk(source_chunks), "soil": CLEAN}
        return open_landscape(
            {2000: CLEAN}, layers, **LEGEND, categorical=["soil"], crs=32650, resolution=3.7, chunks=chunks
        )

    whole = opened(None, -1).compute()
    # Narrow, within one of GDAL's tiles, across its edge, and ending on it.
    for chunks, source_chunks in [((64, 1000), 7), ((207, 333), 23), ((432, 171), 48), ((512, 256), 16)]:
        xr.testing.assert_identical(opened(chunks, source_chunks).compute(), whole)


def test_classes_and_categories_take_the_nearest_or_the_most_common():
    fine = np.kron(MAP, np.ones((3, 3), np.uint8))
    fine[1::3, 1::3] = np.where(MAP == NODATA, NODATA, WATER)
    layer = raster(fine, CORNER @ Affine.scale(1 / 3), nodata=NODATA)
    ds = open_landscape({2000: layer}, {"soil": layer}, **LEGEND, categorical="soil", resolution=30)
    np.testing.assert_array_equal(ds.landuse[0], MAP)
    np.testing.assert_array_equal(ds.soil.fillna(NODATA), MAP)
    finer = open_landscape({2000: CLEAN}, **LEGEND, like=layer)
    np.testing.assert_array_equal(finer.landuse[0], np.kron(MAP, np.ones((3, 3))))
    assert (ds.landuse.resampling, finer.landuse.resampling) == ("mode", "nearest")


def test_reprojection_agrees_with_gdal_on_the_whole_raster():
    ds = open_landscape({2000: CLEAN}, **LEGEND, crs="EPSG:32650", resolution=(20, 25))
    expected = np.full(ds.landuse.shape[1:], NODATA, np.uint8)
    reproject(
        MAP,
        expected,
        CORNER,
        src_crs=CRS,
        dst_transform=ds.rio.transform(),
        dst_crs=32650,
        src_nodata=NODATA,
        resampling=Resampling.nearest,
    )
    assert ds.rio.resolution() == (20, -25)
    assert (ds.landuse[0] == expected).mean() > 0.999


def test_masks(tmp_path):
    inside = np.zeros((60, 70), bool)
    inside[20:50, 10:40] = True
    box = gpd.GeoSeries([shapely.box(500_300, 3_398_500, 501_200, 3_399_400)], crs=CRS).to_crs(3857)
    masks = [
        inside,
        box,
        write(tmp_path / "ones.tif", np.uint8(inside), nodata=255),
        write(tmp_path / "districts.tif", np.where(inside, np.arange(70) % 5, 15).astype(np.uint8), nodata=15),
        raster(np.ones((60, 70)))[20:50, 10:40],
    ]
    for mask in masks:
        ds = open_landscape({2000: raster(np.where(inside, MAP, 99), nodata=NODATA)}, **LEGEND, mask=mask)
        np.testing.assert_array_equal(ds.landuse[0], np.where(inside, MAP, NODATA))


TABLES = {
    "clean": 'from,to\n1,1\n2,"water"\n3,1\n7,7\n9,nodata\n',
    "spreadsheet": "\ufeffLand classes;;\r\n;;\r\nName; OLD ;New\r\nfarm;1,0;1\r\n;;\r\nlake;2;water\r\n"
    "wood;3;1\r\n城;7;7.0\r\n;9;NoData",
    "tabs": "to\tfrom\n1\t1\n2\t2\n1\t3\n7\t7\n1\t3\nnodata\t9\n",
}


@pytest.mark.parametrize("form", [*TABLES, "xlsx", "mapping", "partial"])
def test_reclassify(tmp_path, form):
    given = {1: 1, 2: "water", 3: 1, 7: 7, 9: None} if form == "mapping" else {3: "farm", 9: None}
    if form in TABLES:
        (given := tmp_path / "table.CSV").write_bytes(TABLES[form].encode())
    if form == "xlsx":
        pd.DataFrame({"From": [3, 9], "To": [1, "nodata"]}).to_excel(given := tmp_path / "table.xlsx", startrow=2)
    classes = {1: "farm", 2: "water", 7: "urban"}
    ds = open_landscape({2000: marked(9, np.uint8)}, classes=classes, urban="urban", reclassify=given)
    np.testing.assert_array_equal(ds.landuse[0], np.where(MAP == FOREST, FARM, MAP))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a,b\n1,2\n", "no header row"),
        (b"from,to\n3,1\n3,2\n", "line 3: the code 3 already goes to 1"),
        (b"from,to\n3,\n", "line 2"),
        (b"from,to\n", "no rows"),
        (b"from,to\nthree,1\n", "line 2: 'three'"),
        (b"from;to\n1,234;1\n", "decimal comma or a thousands separator"),
        (b"from,old,to\n1,2,3\n", "could each be 'from'"),
        ("from,to\n3,耕地\n".encode("gbk"), "not UTF-8"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    (tmp_path / "table.csv").write_bytes(text)
    with pytest.raises(xurban.InputError, match=message):
        open_landscape({2000: CLEAN}, **LEGEND, reclassify=tmp_path / "table.csv")


def test_reclassifying_comes_before_the_most_common_class_is_taken():
    fine = raster(np.uint8([[11, 12, 13], [11, 12, 7], [7, 7, 13]]), CORNER @ Affine.scale(1 / 3))
    ds = open_landscape({2000: fine}, **LEGEND, like=CLEAN, reclassify=dict.fromkeys([11, 12, 13], FOREST))
    assert ds.landuse[0, 0, 0] == FOREST


def test_store_writes_the_result_once(tmp_path):
    ds = open_landscape({2000: write(tmp_path / "a.tif", MAP, nodata=NODATA)}, **LEGEND, store=tmp_path / "s")
    (tmp_path / "a.tif").unlink()
    np.testing.assert_array_equal(ds.landuse[0], MAP)


def test_configure_gives_a_users_dataset_the_same_forecast():
    y, x = np.arange(60) * 0.1 + 7, np.arange(70)
    built = xr.Dataset(
        {
            "landuse": (("x", "y", "year"), np.array([MAPS[2010], MAPS[2000]], np.int64).T),
            "height": (("y", "x"), np.nan_to_num(HEIGHT, nan=-999), {"nodata": -999, "units": "m"}),
            "note": ("year", ["new", "old"]),
        },
        {"year": [2010, 2000], "y": y, "x": x},
        {"author": "me"},
    )
    original = built.copy(deep=True)
    ds = built.urban.configure(**LEGEND, nodata=NODATA)
    xr.testing.assert_identical(built, original)
    xr.align(ds.height, built.height, join="exact")
    assert (ds.attrs, ds.height.units, ds.note.values.tolist()) == ({"author": "me"}, "m", ["old", "new"])
    expected = open_landscape({2000: MAPS[2000], 2010: MAPS[2010]}, {"height": HEIGHT}, **LEGEND, nodata=NODATA)
    same_maps(ds.urban.simulate("logistic", end=2013), expected.urban.simulate("logistic", end=2013))
    same_maps(ds[["landuse"]].where(ds.landuse != NODATA).urban.configure(**LEGEND), ds)


def truncated(path):
    path.write_bytes(path.read_bytes()[:-2000])
    return path


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (lambda folder: folder / "gone.tif", "landuse 2010: cannot read .*gone.tif"),
        (lambda folder: truncated(write(folder / "a.tif", MAP, nodata=NODATA)), "landuse 2010: .*truncated"),
        (lambda folder: truncated(write(folder / "a.img", MAP, driver="ENVI")), "landuse 2010: .*truncated"),
        (lambda folder: truncated(in_netcdf(folder / "a.nc", CLEAN, "scipy")), "landuse 2010: .*truncated"),
        (lambda folder: truncated(in_netcdf(folder / "a.nc", CLEAN)), "landuse 2010: .*truncated"),
        (lambda folder: folder / "parcels.shp", "landuse 2010 must be a raster"),
        (lambda _: raster(MAP, CORNER @ Affine.rotation(9)), "landuse 2010: The grid is rotated"),
        (lambda folder: write(folder / "a.tif", [MAP] * 3), "landuse 2010: .* 3 bands"),
        (
            lambda folder: write(folder / "a.tif", MAP, nodata=FARM),
            "landuse 2010 marks 1 as nodata, but that is also the class 'farm'",
        ),
        (lambda _: raster(HEIGHT), "landuse 2010 is a continuous raster"),
        (lambda _: raster(np.arange(4200).reshape(60, 70)), "landuse 2010 is a continuous raster"),
        (lambda _: raster(MAP), r"landuse 2010 has codes that classes does not list: 255 \(460 cells\)"),
        (lambda _: raster(MAP, CORNER @ Affine.translation(500, 0)), "landuse 2010 does not overlap"),
        (lambda _: raster(MAP, crs=32749), "landuse 2010 does not overlap"),
        (lambda _: raster(MAP, CORNER @ Affine.scale(2), None), "landuse 2010 has no CRS"),
        (lambda _: MAP[1:], "landuse 2010 has 59 x 70 cells"),
        (lambda _: 5, "landuse 2010 must be a path or a DataArray"),
    ],
)
def test_a_bad_layer_is_named(tmp_path, second, message):
    with pytest.raises(xurban.InputError, match=message):
        open_landscape({2000: CLEAN, 2010: second(tmp_path)}, **LEGEND).compute()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"urban": "city"}, "urban names the unknown class 'city'"),
        ({"frozen": "urban"}, "both urban and frozen"),
        ({"nodata": 1}, "also the class 'farm'"),
        ({"classes": CLASSES | {9: "farm"}}, "several codes"),
        ({"classes": {code: str(code) for code in range(10**5)}}, "from 1 to 254"),
        ({"categorical": ["soil"]}, "categorical names 'soil'"),
        ({"drivers": {"landuse": CLEAN}}, "already has 'landuse'"),
        ({"landuse": {"2000": CLEAN}}, "Each year of landuse"),
        ({"landuse": [CLEAN]}, "must map years"),
        ({"crs": "EPSG:0"}, "is no CRS"),
        ({"resolution": 1e-6}, "times as fine"),
        ({"chunks": 0}, "chunks must be"),
        ({"chunks": (1, 8, 8)}, "one number or two"),
        (
            {"landuse": {2000: raster(MAP, Affine(1e-3, 0, 114, 0, -1e-3, 30), None)}, "crs": 32650},
            "looks like degrees",
        ),
        ({"landuse": {2000: np.arange(200).reshape(10, 20)}, "classes": None}, "continuous raster"),
        ({"reclassify": {1: 3, 3: 1}}, "reclassify does not list: 2"),
    ],
)
def test_bad_arguments_name_the_cause(options, message):
    with pytest.raises(xurban.InputError, match=message):
        open_landscape(**{"landuse": {2000: CLEAN}} | LEGEND | options).compute()


def test_layers_without_a_crs_are_located_before_the_grid_changes():
    maps = {2000: CLEAN, 2005: raster(MAP, crs=None), 2010: MAP}
    for options in [{"resolution": 70}, {"crs": 32650}, {"like": CLEAN[::2, ::2]}]:
        found = open_landscape(maps, **LEGEND, nodata=NODATA, **options).landuse.to_numpy()
        assert (found == found[0]).all()
        assert (found == URBAN).any()


def test_codes_outside_the_mask_need_no_name_when_resampling_either():
    stray, inside = raster(np.where(MAP == NODATA, 15, MAP)), raster(MAP != NODATA)
    ds = open_landscape({2000: stray}, **LEGEND, mask=inside, resolution=15)
    np.testing.assert_array_equal(ds.landuse[0], np.kron(MAP, np.ones((2, 2))))
    with pytest.raises(xurban.InputError, match="does not list: 15"):
        open_landscape({2000: stray}, **LEGEND, mask=inside | True, resolution=15).compute()


def test_a_categorical_driver_stays_so_in_a_new_landscape():
    soil = open_landscape({2000: CLEAN}, {"soil": raster(MAP)}, **LEGEND, categorical="soil").soil
    again = open_landscape({2000: CLEAN}, {"soil": soil}, **LEGEND, resolution=21).soil
    assert again.categorical
    assert set(np.unique(again.fillna(NODATA))) == set(np.unique(MAP))


def test_a_failed_store_can_be_written_again(tmp_path):
    with pytest.raises(xurban.InputError, match="does not list"):
        open_landscape({2000: CLEAN}, classes={1: "farm", 7: "urban"}, urban=7, store=tmp_path / "s")
    ds = open_landscape({2000: CLEAN}, **LEGEND, store=tmp_path / "s", overwrite=True)
    np.testing.assert_array_equal(ds.landuse[0], MAP)

"""Landscapes in Zarr, and maps in GeoTIFF."""

import dask
import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr
from landscapes import CLASSES, CORNER, CRS, NODATA, URBAN, arrays, fitted, landscape, opened, same_maps

import xurban


def test_a_landscape_comes_back_whole(tmp_path):
    maps, drivers = arrays()
    classes = CLASSES | {URBAN: "建设 用地"}
    ds = opened(maps, drivers | {"soil": maps[2000]}, 32, classes=classes, urban=URBAN, categorical="soil")
    ds = ds.urban.add_distance("to_towns", URBAN).urban.add_slope("height", as_of=2008).assign_attrs(title="mine")
    ds.urban.to_zarr(tmp_path / "武汉 市.zarr")
    back = xurban.open_zarr(tmp_path / "武汉 市.zarr")
    xr.testing.assert_identical(back, ds)
    assert (back.landuse.dtype, back.rio.crs, back.rio.transform()) == (np.uint8, CRS, CORNER)
    assert back.landuse.chunks == ds.landuse.chunks
    assert back.urban.fit("logistic").digest == ds.urban.fit("logistic").digest


def test_uneven_chunks_and_a_second_trip_change_nothing(tmp_path):
    landscape(chunks=16).urban.to_zarr(tmp_path / "first")
    part = xurban.open_zarr(tmp_path / "first").isel(y=slice(5, 50), x=slice(3, None)).chunk(year=2)
    part.urban.to_zarr(tmp_path / "second")
    xr.testing.assert_equal(xurban.open_zarr(tmp_path / "second"), part)


@pytest.mark.parametrize("run", [False, True])
def test_stores_open_in_plain_xarray_and_in_gdal(tmp_path, run):
    ds, path = landscape(chunks=32), tmp_path / "a.zarr"
    ds = ds.urban.simulate(fitted(), end=2012, store=path) if run else ds.urban.to_zarr(path) or ds
    plain = xr.open_zarr(path, decode_coords="all")
    assert (plain.landuse.dtype, plain.rio.crs, plain.attrs["xurban_format"]) == (np.uint8, CRS, 1)
    same_maps(plain, ds)
    with rasterio.open(f'ZARR:"{path}":/landuse:2') as file:
        assert (file.crs, file.transform, file.nodata) == (CRS, CORNER, NODATA)
        np.testing.assert_array_equal(file.read(1), ds.landuse[2])


def test_overwriting_the_store_that_is_being_read_loses_nothing(tmp_path):
    landscape().urban.to_zarr(path := tmp_path / "a")
    xurban.open_zarr(path).urban.add_slope("height").urban.to_zarr(path, overwrite=True)
    xr.testing.assert_identical(xurban.open_zarr(path), landscape().urban.add_slope("height"))
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_is_never_taken_for_finished_and_spares_the_old_store(tmp_path):
    ds = landscape()
    broken = opened({2000: np.full((60, 70), 99)})
    ds.urban.to_zarr(tmp_path / "old")
    for name in ("old", "new"):
        with pytest.raises(xurban.InputError, match="99"):
            broken.urban.to_zarr(tmp_path / name, overwrite=True)
    xr.testing.assert_identical(xurban.open_zarr(tmp_path / "old"), ds)
    with pytest.raises(xurban.InputError, match="unfinished"):
        xurban.open_zarr(tmp_path / "new")


@pytest.mark.parametrize("name", ["thesis.docx", "checkpoint/weights.bin"])
def test_other_peoples_files_are_never_touched(tmp_path, name):
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text("precious")
    for target in (tmp_path, file):
        with pytest.raises(xurban.InputError, match=r"did not write|is a file"):
            landscape().urban.to_zarr(target, overwrite=True)
        with pytest.raises(xurban.InputError, match=r"did not write|is a file"):
            landscape().urban.simulate(fitted(), end=2011, store=target, overwrite=True)
    assert [found.read_text() for found in tmp_path.rglob("*") if found.is_file()] == ["precious"]


def test_files_put_inside_a_store_keep_it_from_being_overwritten(tmp_path):
    landscape().urban.simulate(fitted(), end=2011, store=tmp_path).urban.to_geotiff(tmp_path / "map.tif")
    with pytest.raises(xurban.InputError, match=r"did not write map\.tif"):
        landscape().urban.simulate(fitted(), end=2011, store=tmp_path, overwrite=True)


def test_a_dataset_whose_store_was_replaced_says_so(tmp_path):
    old = landscape().urban.simulate(fitted(), end=2011, store=tmp_path / "a")
    landscape().urban.simulate(fitted(), end=2011, seed=1, store=tmp_path / "a", overwrite=True)
    with pytest.raises(xurban.InputError, match="replaced or deleted"):
        old.compute()


def test_a_store_that_workers_cannot_see_is_refused(client):
    with dask.config.set(scheduler=client):
        with pytest.raises(xurban.InputError, match="cannot see"):
            landscape().urban.to_zarr("memory://landscape")
        with pytest.raises(xurban.InputError, match="cannot see"):
            landscape().urban.simulate("logistic", end=2011, store="memory://run")


def test_what_cannot_be_written_is_refused_before_anything_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(xurban.InputError, match="attribute 'home'"):
        landscape().assign_attrs(home=tmp_path).urban.to_zarr("a")
    for save in (fitted().save, landscape().urban.to_geotiff):
        with pytest.raises(xurban.InputError, match="local file"):
            save("memory://bucket/file")
    assert not list(tmp_path.iterdir())


def test_what_is_no_store_of_ours_is_named(tmp_path):
    with pytest.raises(xurban.InputError, match="does not exist"):
        xurban.open_zarr(tmp_path / "nowhere")
    group = zarr.create_group(tmp_path / "other", attributes={"a": 1})
    with pytest.raises(xurban.InputError, match="not written by xurban"):
        xurban.open_zarr(tmp_path / "other")
    group.attrs["xurban_format"] = 2
    with pytest.raises(xurban.InputError, match="Upgrade xurban"):
        xurban.open_zarr(tmp_path / "other")


def test_geotiff_is_cloud_optimised_with_colours_and_names(tmp_path, monkeypatch):
    monkeypatch.setattr("xurban.io.geotiff.CELLS_AT_ONCE", 1)
    name = "<城市> & co"
    ds = opened(arrays((600, 530))[0], chunks=256, classes=CLASSES | {URBAN: name}, urban=URBAN)
    ds.urban.to_geotiff(path := tmp_path / "map.tif", year=2005)
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(file.read(1), ds.landuse[1])
        assert (file.crs, file.transform, file.nodata) == (CRS, CORNER, NODATA)
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert set(np.unique(file.read(1, out_shape=(300, 265)))) == {*CLASSES, NODATA}
        assert len({file.colormap(1)[code] for code in CLASSES}) == 4
        assert file.tags(1)["class_7"] == name
    rasterio.shutil.copy(path, tmp_path / "seen.vrt", driver="VRT")
    assert "<Category>&lt;城市&gt; &amp; co</Category>" in (tmp_path / "seen.vrt").read_text("utf-8")
    with pytest.raises(xurban.InputError, match="exists"):
        ds.urban.to_geotiff(path)


@pytest.mark.parametrize("codes", [(-3, 7), (100, 1110), (1, 70_000)])
def test_geotiff_keeps_any_codes(tmp_path, codes):
    values = np.resize(codes, (5, 7))
    xurban.open_landscape({2000: values}, urban=codes[1]).urban.to_geotiff(tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        np.testing.assert_array_equal(file.read(1), values)

"""What format 1 stored must open in every later version. The files in format-1.zip are synthetic.

They hold `landscape((24, 30))`, a logistic and a SEAF model, and a run of each to 2012. Those in
format-1-parcels.zip hold the first 100 parcels of `lots.town()`, an A-VCA model, and its run to 2012.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from landscapes import CLASSES, CRS, gains, same_maps

import xurban


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def test_a_landscape_opens_whole(stored):
    ds = xurban.open_zarr(stored / "landscape.zarr")
    assert (sorted(ds.data_vars), ds.rio.crs, ds.landuse.flag_values) == (
        ["access", "height", "landuse"],
        CRS,
        list(CLASSES),
    )
    assert gains(ds) == [0, 27, 53]
    assert ds.access_year.values.tolist() == [2000, 2012]
    assert np.nanstd(ds.height) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", ["logistic", "seaf"])
def test_a_model_gives_the_run_that_it_gave(stored, name):
    model = xurban.load_model(stored / f"{name}.safetensors")
    sim = xurban.open_zarr(stored / "landscape.zarr").urban.simulate(model, end=2012, device="cpu")
    same_maps(sim, xurban.open_zarr(stored / f"{name}.zarr"))


def test_a_run_extends(stored):
    ds, model = xurban.open_zarr(stored / "landscape.zarr"), xurban.load_model(stored / "logistic.safetensors")
    same_maps(ds.urban.simulate(model, end=2015, store=stored / "logistic.zarr"), ds.urban.simulate(model, end=2015))


def test_parcels_open_whole_and_give_the_run_that_they_gave(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1-parcels.zip"), tmp_path)
    ds, run = (xurban.open_zarr(tmp_path / f"{name}.zarr") for name in ("parcels", "run"))
    assert (ds.travel_time.shape, ds.rio.crs, ds.travel_zone.values[-1]) == ((4, 4), "EPSG:32650", "b")
    np.testing.assert_allclose([shape.area for shape in ds.parcel.values], ds.area)
    again = ds.urban.simulate(xurban.load_model(tmp_path / "avca.safetensors"), end=2012)
    assert again.landuse.equals(run.landuse) and (run.landuse[0] != run.landuse[-1]).any()

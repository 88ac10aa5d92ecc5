"""`simulate(store=...)`: resuming, extending and refusing."""

import errno
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
import xarray as xr
import zarr
from dask.callbacks import Callback
from landscapes import FARM, MODELS, NODATA, URBAN, arrays, fitted, landscape, opened, same_maps
from zarr.storage import LocalStore

import xurban
from xurban.engine import stepwise
from xurban.models import Logistic


def run(store=None, ds=None, model=None, **options):
    ds = landscape(chunks=32) if ds is None else ds
    return ds.urban.simulate(model or fitted(), store=store, **{"end": 2014, "progress": False} | options)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def visited(monkeypatch):
    """The steps at which blocks were worked on."""
    steps, visit = set(), stepwise._visit
    monkeypatch.setattr(stepwise, "_visit", lambda *args: steps.add(args[2].step) or visit(*args))
    return steps


def fail_from(monkeypatch, allowed):
    """A disk that is full after so many writes."""
    count = itertools.count()

    def limited(write):
        def method(self, key, value):
            if next(count) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(self, key, value)

        return method

    for name in ("set", "set_sync", "set_if_not_exists"):
        monkeypatch.setattr(LocalStore, name, limited(getattr(LocalStore, name)))


@pytest.mark.parametrize("steps", [1, 2, 4, 12])
def test_a_stored_run_equals_the_lazy_one(tmp_path, steps):
    options = {"steps": steps, "restricted": np.random.default_rng(0).random((60, 70)) < 0.3}
    stored = run(tmp_path, **options)
    assert stored.landuse.chunks is not None
    xr.testing.assert_identical(stored, run(**options))
    xr.testing.assert_identical(xurban.open_zarr(tmp_path), stored)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "checkpoint/closed")[0], options["restricted"])
    assert zarr.open_array(tmp_path / "checkpoint/static-0")[0, -1, -1] < 0


@pytest.mark.parametrize("extending", [False, True])
def test_a_full_disk_at_any_write_ends_in_the_same_bytes(tmp_path, monkeypatch, extending):
    ds = landscape((30, 40), chunks=32)
    options = {"ds": ds, "start": 2010, "end": 2013, "restricted": np.eye(30, 40, dtype=bool)}
    (tmp_path / "seed").mkdir()
    if extending:
        run(tmp_path / "seed", **options | {"end": 2011})
    expected = run(shutil.copytree(tmp_path / "seed", tmp_path / "whole"), **options).compute()
    for allowed in itertools.count():
        store = shutil.copytree(tmp_path / "seed", tmp_path / str(allowed))
        with monkeypatch.context() as patch, dask.config.set(scheduler="synchronous"):
            fail_from(patch, allowed)
            try:
                run(store, **options)
                break
            except OSError as error:
                assert error.errno == errno.ENOSPC
        try:
            earlier = xurban.open_zarr(store)
        except xurban.InputError as error:
            assert "unfinished" in str(error) or allowed == 0
        else:
            same_maps(earlier, expected.sel(year=[2010, 2011]))
            assert extending
        run(store, **options)
        assert contents(store) == contents(tmp_path / "whole")
    assert allowed > 15


def test_resuming_repeats_no_complete_step_and_missing_years_read_as_nodata(tmp_path, monkeypatch, visited):
    conclude = stepwise._conclude
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def interrupted(reports, work, exact):
            if work.step == 2:
                raise KeyboardInterrupt
            return conclude(reports, work, exact)

        patch.setattr(stepwise, "_conclude", interrupted)
        run(tmp_path)
    with pytest.raises(xurban.InputError, match="unfinished"):
        xurban.open_zarr(tmp_path)
    plain = xr.open_zarr(tmp_path).landuse
    assert (plain == NODATA).all(["y", "x"]).values.tolist() == [False, False, False, True, True]
    visited.clear()
    same_maps(run(tmp_path, ds=landscape(chunks=48)), run())
    assert visited == {2, 3, 4}
    visited.clear()
    same_maps(run(tmp_path), run())
    assert not visited


@pytest.mark.parametrize("steps_a_year", [1, 2])
def test_a_later_end_extends_and_an_earlier_one_reads(tmp_path, visited, steps_a_year):
    for end, first_step in [(2011, 0), (2015, steps_a_year), (2013, None)]:
        visited.clear()
        options = {"end": end, "steps": (end - 2010) * steps_a_year}
        xr.testing.assert_identical(run(tmp_path, **options), run(**options))
        assert min(visited, default=None) == first_step
    assert xurban.open_zarr(tmp_path).attrs["end"] == 2015


def edited(layer):
    maps, drivers = arrays()
    {"map": maps[2010], "height": drivers["height"], "access": drivers["access"][2012]}[layer][40, 40:43] = (
        FARM,
        URBAN,
        FARM,
    )
    return opened(maps, drivers)


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    run(store := tmp_path_factory.mktemp("plain"))
    return store


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"noise": False}, "noise is True there and False here"),
        (lambda: {"start": 2005}, "start is 2010 there and 2005 here"),
        (lambda: {"steps": 2}, "the years a step is 1.0 there and 2.0 here"),
        (lambda: {"demand": "linear"}, r"the demand of step 1 \(to 2011\) is \d+ there"),
        (lambda: {"restricted": np.eye(60, 70, dtype=bool)}, "restricted differs"),
        (lambda: {"model": fitted(Logistic(window=5))}, "window is 3 there and 5 here"),
        (lambda: {"model": landscape().urban.fit("logistic", seed=1)}, "the fitted model differs"),
        (lambda: {"ds": edited("map")}, "the map at the start differs"),
        (lambda: {"ds": edited("height")}, "the driver 'height' differs"),
        (lambda: {"ds": edited("access"), "end": 2020}, "the driver 'access' differs"),
    ],
)
def test_another_run_is_refused_with_what_differs(tmp_path, plain_run, options, message):
    store, options = shutil.copytree(plain_run, tmp_path / "run"), options()
    before = contents(store)
    with pytest.raises(xurban.InputError, match=message):
        run(store, **options)
    assert contents(store) == before
    xr.testing.assert_identical(run(store, overwrite=True, **options), run(**options))
    assert list(tmp_path.iterdir()) == [store]


def test_a_run_may_replace_the_run_that_it_reads_but_no_landscape(tmp_path):
    landscape().urban.to_zarr(tmp_path / "a")
    for overwrite, message in [(False, "is not a run"), (True, "holds a landscape")]:
        with pytest.raises(xurban.InputError, match=message):
            run(tmp_path / "a", overwrite=overwrite)
    ds = landscape().drop_dims("year").assign(landuse=run(tmp_path / "b", end=2011).landuse)
    expected = run(ds=ds).compute()
    same_maps(run(tmp_path / "b", ds, overwrite=True), expected)


def test_overwriting_rebuilds_a_finished_run(tmp_path):
    run(store := tmp_path / "run")
    shutil.rmtree(store / "landuse/2")
    run(store, end=2012, overwrite=True)
    same_maps(xurban.open_zarr(store), run(end=2012))


def test_equal_runs_at_once_write_equal_bytes(tmp_path):
    model = fitted(MODELS["seaf-dense"])
    landscape(chunks=32).urban.to_zarr(tmp_path / "copy")
    run(tmp_path / "alone", xurban.open_zarr(tmp_path / "copy"), model)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: run(tmp_path / "shared", model=model), range(3)))
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


def test_of_two_different_runs_at_once_one_is_refused(tmp_path):
    fitted()
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(run, tmp_path, seed=seed) for seed in (0, 1)]
    (winner,) = [seed for seed, future in enumerate(futures) if future.exception() is None]
    assert isinstance(futures[1 - winner].exception(), xurban.InputError)
    same_maps(xurban.open_zarr(tmp_path), run(seed=winner))


@pytest.mark.parametrize("name", ["logistic", "seaf-dense", "je", "plus"])
def test_blocks_of_nodata_are_neither_read_nor_written(tmp_path, name):
    def guarded(block, block_id=None):
        assert max(block_id) > 1, "a driver was read where there is no land"
        return block

    ds = landscape((96, 96), chunks=16)
    ds["height"] = ds.height.copy(data=ds.height.data.map_blocks(guarded, meta=np.float32([[]])))
    learned = MODELS[name].fit(ds)
    same_maps(run(tmp_path, ds, learned, end=2012), run(None, ds, learned, end=2012))
    assert len(contents(tmp_path / "landuse")) == 1 + 3 * (36 - 4)
    assert len(contents(tmp_path / "checkpoint/static-0")) == 1 + 36 - 4


def test_a_step_takes_under_four_tasks_a_block(tmp_path):
    def tasks(end):
        done = []
        with Callback(posttask=lambda key, *_: done.append(key)):
            run(tmp_path / str(end), landscape((96, 96), chunks=16).sel(access_year=[2000]), end=end)
        return len(done)

    fitted()
    assert 0 < (tasks(2018) - tasks(2012)) / 6 / 32 < 4


def test_progress_shows_the_time_left(tmp_path, capsys):
    run(tmp_path / "quiet")
    assert capsys.readouterr().err == ""
    run(tmp_path / "loud", progress=True)
    assert "4/4 [00:0" in (shown := capsys.readouterr().err)
    assert "<00:00" in shown

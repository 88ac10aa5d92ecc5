"""Real scheduler and worker processes, killed clients, and S3, all on loopback."""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import dask
import numpy as np
import pytest
import rasterio
import s3fs
import xarray as xr
from distributed import Client
from landscapes import MODELS, fitted, landscape, same_maps
from moto.server import ThreadedMotoServer

import xurban
from xurban.io.folder import Folder

EXAMPLES = Path(__file__).parent.parent / "examples"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def started(stack, *arguments, **options):
    process = stack.enter_context(subprocess.Popen([sys.executable, *map(str, arguments)], **options))
    stack.callback(process.kill)
    return process


@pytest.fixture(scope="module")
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        s3fs.S3FileSystem(skip_instance_cache=True).mkdir("runs")
        yield "s3://runs"
    server.stop()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, bucket):
    """The scheduler's address, and two workers that each have a folder of their own. Its last test kills one."""
    with ExitStack() as stack:
        file = tmp_path_factory.mktemp("scheduler") / "scheduler.json"
        shared = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            file,
        ]
        started(stack, "-m", "dask", "scheduler", "--port", 0, *shared)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        worker = ["-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *shared]
        workers = [started(stack, *worker, cwd=tmp_path_factory.mktemp("worker")) for _ in range(2)]
        yield json.loads(file.read_text())["address"], workers


def test_the_example_job_runs_on_a_cluster_through_s3_and_extends(cluster, bucket, tmp_path):
    ds = landscape(chunks=32)
    ds.urban.to_zarr(f"{bucket}/job/in.zarr")
    for end in (2011, 2013):
        job = [EXAMPLES / "cluster_job.py", f"{bucket}/job/in.zarr", f"{bucket}/job/out.zarr", str(end)]
        subprocess.run(
            [sys.executable, *job, "--model", "logistic", "--scheduler", cluster[0]], cwd=tmp_path, check=True
        )
    expected = ds.urban.simulate("logistic", end=2013)
    xr.testing.assert_identical(xurban.open_zarr(f"{bucket}/job/out.zarr"), expected)
    with rasterio.open(tmp_path / "landuse.tif") as file:
        np.testing.assert_array_equal(file.read(1), expected.landuse[-1])


def test_a_worker_killed_in_a_step_changes_nothing(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    ds, model = landscape((96, 96), chunks=16), fitted(MODELS["seaf-dense"])
    expected = ds.urban.simulate(model, end=2018).compute()
    with Client(address) as client, ThreadPoolExecutor(1) as pool:
        client.wait_for_workers(2)
        running = pool.submit(ds.urban.simulate, model, end=2018, store="run.zarr")
        wait_for(lambda: running.done() or (tmp_path / "run.zarr/landuse/3").exists())
        assert not running.done(), running.result()
        workers[0].kill()
        same_maps(running.result().compute(), expected)
        assert len(client.nthreads()) == 1


def test_s3_stores_refuse_and_replace_as_folders_do(bucket):
    ds, url = landscape(), f"{bucket}/a.zarr"
    ds.urban.to_zarr(f"{url}2")
    ds.urban.simulate(fitted(), end=2013, store=url)
    with pytest.raises(xurban.InputError, match="seed is 0 there"):
        ds.urban.simulate(fitted(), end=2011, seed=1, store=url)
    ds.urban.simulate(fitted(), end=2011, seed=1, store=url, overwrite=True)
    same_maps(xurban.open_zarr(url), ds.urban.simulate(fitted(), end=2011, seed=1))
    xr.testing.assert_identical(xurban.open_zarr(f"{url}2"), ds)
    folder = Folder.at(url)
    assert folder.entries("landuse") == {"0", "1", "zarr.json"}
    for data in (b"first", b"second"):
        folder.create("checkpoint/once", data)
    assert folder.get("checkpoint/once") == b"first"


def test_a_client_killed_at_random_moments_ends_in_the_same_map(tmp_path):
    ds, store = landscape((96, 96), chunks=32), tmp_path / "run.zarr"
    ds.urban.to_zarr(tmp_path / "in.zarr")
    script = "import xurban; xurban.open_zarr(source).urban.simulate('logistic', end=2050, store=store)"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["xurban", "sklearn.linear_model"])  # imported once for all the clients
    rng = np.random.default_rng(0)
    for sign in ["checkpoint", "checkpoint/static-0", "checkpoint/changes/1", "checkpoint/changes/12"]:
        with ExitStack() as stack:
            process = context.Process(target=exec, args=(script, {"source": tmp_path / "in.zarr", "store": store}))
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            wait_for((store / sign).exists)
            time.sleep(rng.uniform(0, 0.05))
            assert process.is_alive()
        with pytest.raises(xurban.InputError, match="unfinished"):
            xurban.open_zarr(store)
    same_maps(ds.urban.simulate("logistic", end=2050, store=store), ds.urban.simulate("logistic", end=2050))


def test_no_client_is_started(tmp_path, monkeypatch):
    monkeypatch.setattr(Client, "__init__", lambda *_, **__: pytest.fail("a client was started"))
    with dask.config.set(scheduler="threads"):
        assert landscape().urban.simulate("logistic", end=2011, store=tmp_path).year.size == 2

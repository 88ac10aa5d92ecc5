import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import xurban
from xurban import study
from xurban.cluster import on_cluster
from xurban.study import steps
from xurban_cli import main

STUDY = """
[landscape]
landuse = { 2000 = "inputs/landuse_2000.tif", 2020 = "inputs/landuse_2020.tif" }
classes = { 1 = "farmland", 2 = "water", 3 = "forest", 7 = "urban" }
urban = "urban"
[drivers]
to_roads = "inputs/to_roads.tif"
[models.logistic]
[forecast]
end = 2022
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with a study. Its report is a blank, as figures would take most of the time."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(steps, "write_report", lambda ds, path, **_: path.write_text("blank"))
    study.write_demo(tmp_path, size=48).write_text(STUDY)
    return tmp_path


def test_help_and_version_import_nothing_heavy():
    script = "import sys, xurban_cli\ntry: xurban_cli.main(sys.argv[1:])\nfinally: assert 'numpy' not in sys.modules"
    for flag, expected in [("--help", "score"), ("--version", f"xurban {xurban.__version__}")]:
        assert expected in subprocess.check_output([sys.executable, "-c", script, flag], text=True)


def test_the_demo_runs_and_leaves_other_files_alone(folder, monkeypatch, capsys):
    monkeypatch.setattr(study, "write_demo", partial(study.write_demo, size=64))
    assert main(["demo"]) == 0
    assert "fom" in capsys.readouterr().out
    assert xurban.open_zarr("xurban-demo/results/runs/forecast.zarr").sizes["scenario"] == 3
    assert main(["demo", "."]) == 1
    assert "is not the demo's" in capsys.readouterr().err
    assert (folder / "study.toml").read_text() == STUDY


def test_init_and_check(folder, capsys):
    assert main(["init", "inputs"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main(["init", "inputs", "--overwrite", "--urban", "7", "--frozen", "2,3"]) == 0
    assert study.load("study.toml").landscape.frozen == [2, 3]
    assert main(["check"]) == 0
    assert "elevation" in capsys.readouterr().out
    assert not (folder / "study-results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check wrong.toml", 'wrong.toml: forecast.ends: unknown key "ends". Did you mean "end"?'),
        ("run missing.toml", "there is no such file"),
        ("report", "First: xurban run study.toml"),
        ("init inputs -o study.toml/new.toml", "study.toml"),
        ("init inputs -o new.toml --urban 9", "no class 9"),
        ("score inputs/landuse_2000.tif inputs/landuse_2020.tif wrong.toml", "cannot read"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(folder, capsys, arguments, message):
    (folder / "wrong.toml").write_text(STUDY.replace("end =", "ends ="))
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("arguments", ["", "run --workers 0", "run --workers 2 --scheduler x", "init --urban town"])
def test_wrong_arguments_get_the_usage(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())


def test_score_gives_the_scores_of_compare(folder, capsys):
    first, between, last = (f"inputs/landuse_{year}.tif" for year in (2000, 2010, 2020))
    assert (
        main(["score", first, last, between, last, "--urban", "7", "--mask", "inputs/hills.tif", "--csv", "s.csv"]) == 0
    )
    table = pd.read_csv("s.csv", index_col="map")
    expected = xurban.metrics.compare(first, last, between, urban=7, mask=("inputs/hills.tif", 1))
    np.testing.assert_allclose(table.loc[between], expected)
    assert table.loc[last, "fom"] == 1 > expected["fom"]
    assert "fom_neighbourhood" in capsys.readouterr().out
    assert (
        main(["score", first, last, between, "--urban", "9"]) == main(["score", first, last, "inputs/hills.tif"]) == 1
    )
    assert capsys.readouterr().err.count("which the observed maps lack") == 2


def test_a_killed_run_goes_on_from_its_checkpoints(folder, capsys):
    (folder / "study.toml").write_text(f"{STUDY}steps = 24")
    with subprocess.Popen([sys.executable, "-m", "xurban_cli", "run", "--quiet"]) as process:
        while not (third := list(folder.glob("study-results/.xurban-work/*/runs/forecast.zarr/checkpoint/changes/2"))):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    written = third[0].stat().st_mtime_ns
    assert not (folder / "study-results/runs").exists()

    assert main(["run"]) == 0
    log = capsys.readouterr().err
    assert "fit logistic on 2000-2020: up to date" in log
    assert "forecast: resuming" in log
    assert os.stat("study-results/runs/forecast.zarr/checkpoint/changes/2").st_mtime_ns == written
    results = study.run("study.toml", progress=False)
    whole = results.landscape.urban.simulate(results.model, end=2022, steps=24)
    np.testing.assert_array_equal(results.forecast.landuse, whole.landuse)
    assert not (folder / "study-results/.xurban-work").exists()


def test_a_scheduler_does_the_work_that_is_left(folder, client):
    written = study.run("study.toml", progress=False).folder / "maps/forecast_2022.tif"
    alone = written.read_bytes()
    written.unlink()
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert main(["run", "--quiet", "--scheduler", client.scheduler.address]) == 0
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    assert written.read_bytes() == alone


def test_a_scheduler_that_does_not_answer_is_one_line(folder, monkeypatch, capsys):
    monkeypatch.setattr("xurban.cluster.CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert main(["run", "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}"]) == 1
    assert "--scheduler: cannot connect" in capsys.readouterr().err


def test_a_run_says_that_it_waits_for_a_worker(folder, monkeypatch, capsys):
    monkeypatch.setattr("xurban.cluster.WATCH_SECONDS", 0.01)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **options) as local, on_cluster(local.scheduler_address, None):
        time.sleep(0.1)
        assert "Waiting" not in capsys.readouterr().err
        local.scale(0)
        assert any(time.sleep(0.05) or "Waiting for a worker" in capsys.readouterr().err for _ in range(400))


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
def test_ctrl_c_with_workers_is_one_line(folder):
    (folder / "study.toml").write_text(f"{STUDY}steps = 2000")
    command = [sys.executable, "-m", "xurban_cli", "run", "--quiet", "--workers", "1"]
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=heeding) as process:
        while not list(folder.glob("study-results/.xurban-work/*/runs/forecast.zarr/checkpoint/changes/1")):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.read().strip() == "xurban: interrupted. The same command goes on from here."
    assert process.returncode == 130

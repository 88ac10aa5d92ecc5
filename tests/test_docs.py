"""Every example of the README and the manual, on synthetic stand-ins for the files that it names."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from manual import ROOT, changed_runs, one_worker, small, users_files  # noqa: F401

import xurban.study
import xurban_cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STUDIES = ROOT / "docs" / "studies.md"
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    """Each is padded to its line in the page, so that a traceback points there."""
    text = page.read_text("utf-8")
    found = [block for block in FENCE.finditer(text) if block[1] == language]
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in found]


def commands(page):
    """The words of each command, and the output that the page shows for it."""
    shown = (part.partition("\n") for block in blocks(page, "console") for part in block.split("\n$ ")[1:])
    return [(shlex.split(line, comments=True), output.strip()) for line, _, output in shown]


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.stem)


@pytest.fixture
def folder(small, tmp_path_factory, monkeypatch):  # noqa: F811
    shutil.copytree(users_files(tmp_path_factory.getbasetemp()), Path.cwd(), dirs_exist_ok=True)
    # It takes half of a study's time, and test_study.py covers it. Reports that a page asks for by name are real.
    monkeypatch.setattr("xurban.study.steps.write_report", lambda ds, path, **_: Path(path).write_text("report"))


@pytest.fixture
def slurm(monkeypatch):
    """A local cluster stands in for dask-jobqueue's."""
    with ExitStack() as stack:

        def cluster(cores, processes, memory, walltime):
            local = stack.enter_context(one_worker())
            local.scale = lambda jobs: None
            return local

        monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=cluster))
        yield


def test_no_block_is_of_a_kind_that_goes_untested():
    kinds = {block[1] for page in PAGES for block in FENCE.finditer(page.read_text("utf-8"))}
    assert kinds <= {"python", "console", "toml"}


@pages_with("python")
def test_a_pages_python_runs_in_order(page, folder, slurm):
    names = {"__name__": __name__}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec", dont_inherit=True), names)
    runs = changed_runs(names)
    assert all(runs.values()), runs
    if not runs:  # a page that only prepares layers
        latest = names["ds"].isel({dim: [-1] for dim in names["ds"].dims if dim.endswith("year")})
        assert (latest.urban.check()["coverage"] > 0.9).all()


@pages_with("console")
def test_a_pages_commands_exist(page):
    for (program, *arguments), _ in commands(page):
        if program == "xurban":
            assert xurban_cli.parser().parse_args(arguments).command == arguments[0]
        elif program == "make":
            assert subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, capture_output=True).returncode == 0
        elif program == "python":
            assert (ROOT / arguments[0]).is_file()
        else:
            assert program in ("pip", "dask")


def test_the_command_lines_examples_run(folder, capsys):
    for (_, *arguments), shown in commands(STUDIES):
        if shown:  # the page's example of a mistake
            study = Path("study.toml")
            study.write_text(study.read_text("utf-8").replace("[forecast]", "[forecast]\nstep = 2"), "utf-8")
        capsys.readouterr()
        assert xurban_cli.main(arguments) == bool(shown)
        assert not shown or capsys.readouterr().err.strip() == shown
    assert all(map(Path.is_file, map(Path, ["xurban-demo/results/report.html", "scores.csv"])))


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")], ids=lambda _: "toml")
def test_a_study_file_runs(text, folder):
    Path("study.toml").write_text(text, "utf-8")
    forecast = xurban.study.run("study.toml", progress=False).forecast
    assert list(forecast.scenario.values) == list(tomllib.loads(text)["scenarios"])
    assert changed_runs({"forecast": forecast}) == {"forecast": True}

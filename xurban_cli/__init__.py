"""The command line. It lies outside `xurban`, which takes seconds to import, so that --help answers at once."""

from __future__ import annotations

import argparse
import gc
import io
import sys
from collections.abc import Callable, Sequence
from typing import Any

INTERRUPTED = 130
MOST_WORKERS = 1024


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parser().parse_args(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _imported()(**arguments)
    except KeyboardInterrupt:
        resumes = arguments["command"] in ("demo", "run")
        print("\nxurban: interrupted." + " The same command goes on from here." * resumes, file=sys.stderr)
        return INTERRUPTED


def _imported() -> Callable[..., int]:
    """Modules live as long as the process, so searching them for garbage, now and at its exit, is a second lost."""
    gc.disable()
    from xurban.cli import execute

    gc.freeze()
    gc.enable()
    return execute


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="xurban",
        description="Simulate urban growth and land-use change with cellular automata.",
        epilog="Start with `xurban demo`. For your own maps: init, edit the study file, check, run.",
    )
    root.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, study: bool = False) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        if study:
            own.add_argument("file", nargs="?", default="study.toml", help="the study file (default: %(default)s)")
        return own

    def codes(own: argparse.ArgumentParser, flag: str, text: str) -> None:
        own.add_argument(flag, type=_codes, action="extend", default=[], metavar="CODE[,CODE]", help=text)

    demo = command("demo", "generate a synthetic city, and run a whole study on it")
    demo.add_argument("folder", nargs="?", default="xurban-demo", help="where to write (default: %(default)s)")

    init = command("init", "write a commented study file for a folder of rasters")
    init.add_argument("folder", nargs="?", default=".", help="maps have their year in their names (default: here)")
    init.add_argument("-o", "--output", default="study.toml", metavar="FILE", help="default: %(default)s")
    codes(init, "--urban", "the urban classes (default: the class that grew most)")
    codes(init, "--frozen", "classes that neither gain nor lose, such as water")

    command("check", "look for mistakes in a study file, and list its layers", study=True)

    run = command("run", "prepare, fit, validate, forecast and report; resumes if interrupted", study=True)
    where = run.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the same files")
    where.add_argument("--workers", type=_workers, metavar="N", help="start N processes here (default: threads)")
    run.add_argument("-q", "--quiet", action="store_true", help="print only errors")

    score = command("score", "rate maps that any program simulated, beside three baselines")
    score.add_argument("initial", help="the map that the simulation started from")
    score.add_argument("observed", help="the real map of the year at which it ended")
    score.add_argument("simulated", nargs="+", help="one or more simulated maps, on the same grid")
    codes(score, "--urban", "score the gain of these classes (default: every change of class)")
    codes(score, "--frozen", "classes whose cells do not count as urban gain")
    score.add_argument("--mask", metavar="FILE", help="the study area, as polygons or a raster")
    score.add_argument("--changeable", action="store_true", help="score only the cells that could change")
    score.add_argument("--csv", metavar="FILE", help="also write the scores there")

    report = command("report", "write the HTML report of a finished study again", study=True)
    report.add_argument("-o", "--output", metavar="FILE", help="default: report.html in the results")

    for writer in (init, score, report):
        writer.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    return root


class _Version(argparse.Action):
    """argparse's own would look the version up for every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"xurban {version('xurban')}")
        parser.exit()


def _codes(text: str) -> list[int]:
    try:
        return [int(code) for code in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"takes codes of the maps, such as 7 or 7,8; not {text!r}") from None


def _workers(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_WORKERS:
        raise argparse.ArgumentTypeError(f"must be from 1 to {MOST_WORKERS}, not {text!r}")
    return int(text)

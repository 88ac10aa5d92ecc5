"""Run the benchmarks one after another, each in a process of its own. With --full, the long ones instead."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

from timing import timed

USUAL = [
    "calls.py small",
    "parcels_speed.py",
    "parcels_accuracy.py",
    "auto_speed.py",
    "auto_forecast.py wuhan",
    "many_classes.py",
    "models_speed.py small",
    "models_speed.py trees",
    "models_speed.py zones",
    "logistic_speed.py",
    "seaf_speed.py",
    "metrics_speed.py wuhan memory small",
]
LONG = [
    "calls.py large",
    "auto_forecast.py rivals",
    "wuhan_forecast.py",
    "wuhan_backtest.py",
    "seaf_tables.py",
    "models_speed.py large",
    "drivers_speed.py",
    "metrics_speed.py province",
    "summary_speed.py",
    "scenarios_speed.py",
    "province.py size",
    "province.py size --models auto",
    "province.py workers --full",
    "province.py long",
    "province.py client",
    "province.py billion --models logistic",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("only", nargs="*", help="words, one of which a benchmark's command must hold")
    arguments, failed = parser.parse_args(), []
    for command in LONG if arguments.full else USUAL:
        if any(word in command for word in arguments.only or [""]):
            print(f"==== {command}", flush=True)
            seconds, done = timed(lambda: subprocess.run([sys.executable, *command.split()], cwd=Path(__file__).parent))  # noqa: B023
            print(f"==== {command}: {seconds:.0f} s\n", flush=True)
            failed += [command] * bool(done.returncode)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)

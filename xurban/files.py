"""Writing a local file without harm to one that is there."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError, switch


def new_file(path: str | os.PathLike, replaceable: bool, *suffixes: str) -> Path:
    """A local file that may be written, with its folder made. It must end in one of `suffixes`, if there are any."""
    target = Path(path).expanduser()
    if "://" in os.fspath(path) or target.is_dir():
        raise InputError(f"{path} must be the path of a local file.")
    if suffixes and target.suffix.lower() not in suffixes:
        raise InputError(f"The path {path} must end in {suffixes[0]}.")
    if not switch("overwrite", replaceable) and target.exists():
        raise InputError(f"{target} exists. Choose another path, or pass overwrite=True.")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


@contextmanager
def drafted(target: Path) -> Iterator[Path]:
    """Where to write, in a folder of its own. Only a finished file takes the target's place."""
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        yield (draft := Path(folder, f"draft{target.suffix}"))
        draft.replace(target)

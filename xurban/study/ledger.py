"""The folder of results, and the record of which files in it are the study's own and up to date."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from ..errors import InputError
from ..io.folder import ROOT, Folder
from .inputs import sha256

RECORD = "record.json"
WORK = ".xurban-work"  # a step's files wait here until it is complete
LOCK = ".xurban-lock"
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


class Entry(BaseModel):
    key: str
    seconds: float
    files: dict[str, str]  # SHA-256 by path; of a store, that of its root and its list of files


class Record(BaseModel, extra="allow"):
    xurban_study_format: Literal[1]
    study: str
    finished: bool = False
    steps: dict[str, Entry] = {}


class Ledger:
    """A file is replaced or deleted only if the record lists it, with the content that it still has."""

    def __init__(self, folder: Path, study: str) -> None:
        self.folder, self.record = folder, _read(folder, study)

    @classmethod
    @contextmanager
    def locked(cls, folder: Path, study: str) -> Iterator[Ledger]:
        """The system frees the lock when a process dies."""
        _read(folder, study)  # before anything is written there
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another xurban is writing to {folder}. Wait for it to end.") from None
        with lock:
            yield cls(folder, study)

    def is_current(self, step: str, key: str) -> bool:
        entry = self.record.steps.get(step)
        return entry is not None and self._own(step) == list(entry.files) and entry.key == key

    def was_begun(self, key: str) -> bool:
        return any((self.folder / WORK / key).glob("*"))

    def workplace(self, key: str, resumes: bool) -> Path:
        """Named by the key, so an interrupted step finds its own checkpoints and no others."""
        place = self.folder / WORK / key
        if place.exists() and not resumes:
            shutil.rmtree(place)
        place.mkdir(parents=True, exist_ok=True)
        return place

    def commit(self, step: str, key: str, seconds: float) -> None:
        """Put what the step wrote in place of what it wrote before."""
        place = self.folder / WORK / key
        made = {path.relative_to(place).as_posix(): _fingerprint(path) for path in _outputs(place)}
        own = self._own(step)
        for name in made:
            if name not in own and os.path.lexists(self.folder / name) and not _is_sidecar(name):
                raise InputError(f"{self.folder / name} is in the way, and xurban did not write it. Move it.")
        self._delete(own)
        # The record goes first: files that it lists and that are missing are just made again.
        self.record.steps[step] = Entry(key=key, seconds=round(seconds, 2), files=made)
        self.save()
        for name in made:
            (self.folder / name).parent.mkdir(exist_ok=True)
            (place / name).replace(self.folder / name)

    def keep_only(self, steps: list[str]) -> None:
        """Delete the results of steps that the study no longer has."""
        for step in [step for step in self.record.steps if step not in steps]:
            self._delete(self._own(step))
            del self.record.steps[step]
        self.save()

    def finish(self) -> None:
        self.save(finished=True)
        shutil.rmtree(self.folder / WORK)

    def save(self, **facts: Any) -> None:
        self.record = self.record.model_copy(update=facts)
        draft = self.folder / WORK / RECORD
        draft.parent.mkdir(exist_ok=True)
        draft.write_text(json.dumps(self.record.model_dump(), indent=1, ensure_ascii=False) + "\n", "utf-8")
        draft.replace(self.folder / RECORD)

    def _own(self, step: str) -> list[str]:
        """Those of a step's files that are still there."""
        files = self.record.steps[step].files if step in self.record.steps else {}
        present = [name for name in files if (self.folder / name).exists()]
        for name in present:
            if not _is_sidecar(name) and _fingerprint(self.folder / name) != files[name]:
                raise InputError(f"{self.folder / name} has been changed since xurban wrote it. Move or delete it.")
        return present

    def _delete(self, names: list[str]) -> None:
        for path in (self.folder / name for name in names):
            if path.is_dir():
                Folder.at(path).require_replaceable()
                # Moved first, so that a half-deleted store is never left in the results.
                path.replace(self.workplace("old", resumes=False) / path.name)
            else:
                path.unlink()
            with suppress(OSError):  # unless it holds other files
                path.parent.rmdir()


def _read(folder: Path, study: str) -> Record:
    advice = "Set output in the study file to another folder."
    if not (folder / RECORD).exists():
        if folder.is_file() or (folder.exists() and set(os.listdir(folder)) - LITTER - {WORK, LOCK}):
            raise InputError(f"output: {folder} is not empty, and holds no study's results. {advice}")
        return Record(xurban_study_format=1, study=study)
    try:
        record = Record.model_validate_json((folder / RECORD).read_bytes())
    except ValidationError:
        raise InputError(f"output: {folder / RECORD} is damaged, or is not xurban's. {advice}") from None
    for name in (name for entry in record.steps.values() for name in entry.files):
        if Path(name).anchor or ".." in Path(name).parts or not Path(name).parts:
            raise InputError(f"output: {folder / RECORD} lists {name!r}, which is outside that folder. {advice}")
    if record.study != study and (folder / record.study).exists():
        raise InputError(f"output: {folder} holds the results of {Path(record.study).name}. {advice}")
    return record.model_copy(update={"study": study})


def _outputs(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        yield from _outputs(path) if path.is_dir() and path.suffix != ".zarr" else [path]


def _fingerprint(path: Path) -> str:
    """A store's chunks count by name and size: one that is lost would read as nodata."""
    if not path.is_dir():
        return sha256(path)
    parts = (own for own in path.rglob("*") if own.is_file() and own.name not in LITTER and not _is_sidecar(own.name))
    listed = sorted((own.relative_to(path).as_posix(), own.stat().st_size) for own in parts)
    return hashlib.sha256(json.dumps([listed, (path / ROOT).exists() and sha256(path / ROOT)]).encode()).hexdigest()


def _is_sidecar(name: str) -> bool:
    """A GIS keeps its statistics there as soon as it shows the map."""
    return name.endswith(".aux.xml")

"""Choosing the device, and pinning what would change floating-point results."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from ...errors import InputError


def resolve(name: str) -> torch.device:
    """The device of this process: decided where the work runs, which need not be the client."""
    gpus = 0 if name == "cpu" or not torch.cuda.is_available() else torch.cuda.device_count()
    if name == "cuda" and not gpus:
        raise InputError('device="cuda", but torch finds no GPU here. Use device="auto" or "cpu".')
    return torch.device("cuda", worker_number() % gpus) if gpus else torch.device("cpu")


def worker_number() -> int:
    """A number that differs among the Dask workers of a machine, to share its GPUs out."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # not in a worker
            # LocalCluster names its workers 0, 1, ...; `dask worker --name gpu` gpu-0, gpu-1, ...
            last = str(distributed.get_worker().name).rpartition("-")[2]
            return int(last) if last.isdigit() else os.getpid()
    return 0


class _Pins:
    """torch's settings belong to the process, so the last thread to leave puts them back."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.undo = ExitStack()
        self.threads = 1


_PINS = _Pins()


@contextmanager
def pinned(device: torch.device) -> Iterator[None]:
    """One CPU thread, and on a GPU deterministic convolutions at full precision."""
    with _PINS.lock:
        # Asking first also stops torch from resetting a new thread's count later.
        own_threads = torch.get_num_threads()
        if _PINS.holders == 0:
            _PINS.threads = own_threads
            if device.type == "cuda":
                flags: Any = torch.backends.cudnn.flags
                _PINS.undo.enter_context(flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False))
        _PINS.holders += 1
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _PINS.lock:
            _PINS.holders -= 1
            if _PINS.holders == 0:
                _PINS.undo.close()
                torch.set_num_threads(_PINS.threads)

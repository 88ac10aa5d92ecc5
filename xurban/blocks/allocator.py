"""Letting Dask workers reuse the memory that they free."""

from __future__ import annotations

import ctypes
import os
import platform

DASK_DEFAULT = "65536"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def reuse_freed_memory() -> None:
    """Undo a side effect of the setting that Dask starts its workers with, unless a user changed that.

    It makes glibc map every array over 128 kB afresh, and the page faults then take as long as the
    work. The values here are those that glibc settles on by itself in any other process.
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == DASK_DEFAULT and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(M_TRIM_THRESHOLD, 2**26)

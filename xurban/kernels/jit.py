"""The one jit policy.

Dask owns the threads, so kernels release the GIL and are never `parallel`. There is no
`fastmath`: it would let a cell's value depend on its position in a block. numba's cache does not
notice edits to a callee in another file, so a kernel calls only kernels of its own file.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile `function` at its first call."""
    kernel = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        kernel.enable_caching()
    return cast(Function, kernel)

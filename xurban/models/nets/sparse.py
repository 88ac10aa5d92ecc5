"""A dense path of one input layer, computed only where the wanted cells need it.

Tiles waste most of their work on cells that are built up or far from any town, and more so as towns grow.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ...kernels.frontier import mark_near_classes
from ...kernels.sparse import by_patch, inputs_of, marked_cells
from .layers import Path

# Rows of each matrix product, by whether it has one input layer: one shape, so that a cell's bits do not
# depend on the others.
BATCH = {False: 1024, True: 4096}
CELLS_AT_ONCE = 2**15


def read_out_at(
    path: Path, head: Tensor, state: np.ndarray, levels: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The 1 x 1 `head` on the path's features of the windows of `levels[state]` whose corners are given."""
    height, width = (size - path.window + 1 for size in state.shape)
    marks = np.zeros((height, -(-width // 64)), np.uint64)
    mark_near_classes(state, np.flatnonzero(levels).astype(np.uint8), path.window // 2, marks)
    busy = marked_cells(marks, rows, columns)
    corners = rows[busy] * np.int32(state.shape[1]) + columns[busy]
    effects = np.empty(rows.size, np.float32)
    if busy.size < rows.size:  # every window of open land alone has the same effect
        blank = np.full((path.window, path.window), levels.argmin(), np.uint8)
        effects[:] = _read_out(path, head, blank, levels, np.zeros(1, np.int32))[0]
    effects[busy] = _read_out(path, head, state, levels, corners)
    return effects


def _read_out(path: Path, head: Tensor, state: np.ndarray, levels: np.ndarray, corners: np.ndarray) -> np.ndarray:
    slots, effects = np.zeros(state.size, np.int32), np.empty(corners.size, np.float32)
    distinct, digits = np.unique(levels, return_inverse=True)
    attended = _attended(path, tuple(distinct.tolist()))
    for start in range(0, corners.size, CELLS_AT_ONCE):
        cells = corners[start : start + CELLS_AT_ONCE]
        count, tables = cells.size, []
        for convolution in reversed(path.blocks):
            _, inputs, size, _ = convolution.get_parameter("weight").shape
            side, batch = np.arange(size, dtype=np.int32), BATCH[inputs == 1]
            offsets = np.add.outer(side * state.shape[1], side).ravel()
            cells, table = inputs_of(cells, offsets, slots, -(-cells.size // batch) * batch)
            tables.append(torch.from_numpy(table))
        features = torch.from_numpy(by_patch(state, digits, distinct.size, cells, attended))[:, None]
        for block in path.blocks:
            weight, bias = block.get_parameter("weight"), block.get_parameter("bias")
            features = _convolved(features, tables.pop(), weight, bias).relu_()
        effects[start : start + count] = (features * head.flatten()).sum(1)[:count].numpy()
    return effects


@lru_cache(maxsize=8)
def _attended(path: Path, levels: tuple[float, ...]) -> np.ndarray:
    """The centre of every possible 3 x 3 patch, times its attention."""
    patches = torch.cartesian_prod(*[torch.tensor(levels)] * 9).view(-1, 1, 3, 3)
    return (patches[:, :, 1:2, 1:2] * path.attend(patches)).flatten().numpy()


def _convolved(features: Tensor, table: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    matrix = weight.permute(2, 3, 1, 0).flatten(0, 2).contiguous()
    result = torch.empty(len(table), len(bias))
    source = features.flatten() if features.shape[1] == 1 else features  # gathers far faster
    batch = BATCH[features.shape[1] == 1]
    for rows, part in zip(table.view(-1, batch * table.shape[1]), result.split(batch), strict=True):
        torch.addmm(bias, source.index_select(0, rows).view(batch, -1), matrix, out=part)
    return result

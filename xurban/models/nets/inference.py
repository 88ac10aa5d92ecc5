"""Running a network over a block, in tiles anchored to the grid and batches of one shape.

A window of the window form is a tile of one cell. The same code runs on the CPU and on a GPU.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...kernels.tiles import blank_tiles, from_tiles, mark_tiles
from ..protocol import Learned
from . import devices
from .training import seeded

# Input cells in a batch: on the CPU what stays in cache, on a GPU what keeps it busy.
BATCH_CELLS = {"cpu": 12_000, "cuda": 600_000}
# torch computes the tail of a vector differently, so batches leave none.
BATCH_MULTIPLE = 32
NETWORKS_KEPT = 8

_networks: dict[tuple[str, torch.device], Any] = {}
_loading = threading.Lock()
_thread = threading.local()


@contextmanager
def loaded(build: Callable[[int], Any], learned: Learned) -> Iterator[tuple[Any, torch.device]]:
    """The trained network, built once in each process, and its device."""
    device = devices.resolve(learned.device)
    key = (learned.digest, device)
    with _loading:
        if key not in _networks:
            if len(_networks) >= NETWORKS_KEPT:
                del _networks[next(iter(_networks))]
            network = seeded(partial(build, learned.features), 0)
            network.load_state_dict({name: torch.tensor(learned.arrays[name]) for name in network.state_dict()})
            _networks[key] = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
            if device.type == "cuda":
                torch.cuda.synchronize(device)  # other threads' streams will read the weights
        network = _networks[key]
    with devices.pinned(device), torch.inference_mode(), _own_stream(device):
        yield network, device


def _own_stream(device: torch.device) -> Any:
    """A stream for each Dask thread, so that one block's copies overlap another's convolutions."""
    if device.type != "cuda":
        return nullcontext()
    streams = vars(_thread).setdefault("streams", {})
    if device not in streams:
        streams[device] = torch.cuda.Stream(device)
    return torch.cuda.stream(streams[device])


@dataclass(frozen=True)
class Tiles:
    """The tiles of a block to run on."""

    shape: tuple[int, ...]  # of the block
    side: int
    places: np.ndarray  # (2, tile): rows and columns, counted in tiles
    slots: np.ndarray  # by tile row and column: its position among the results

    @classmethod
    def covering(cls, wanted: np.ndarray, side: int) -> Tiles:
        rows = np.logical_or.reduceat(wanted, np.arange(0, wanted.shape[0], side), axis=0)
        marked = np.logical_or.reduceat(rows, np.arange(0, wanted.shape[1], side), axis=1)
        return cls._of(marked, wanted.shape, side)

    @classmethod
    def holding(cls, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...], side: int) -> Tiles:
        marked = np.zeros([-(-size // side) for size in shape], bool)
        mark_tiles(rows, columns, side.bit_length() - 1, marked)
        return cls._of(marked, shape, side)

    @classmethod
    def _of(cls, marked: np.ndarray, shape: tuple[int, ...], side: int) -> Tiles:
        places = np.array(np.nonzero(marked))
        slots = np.zeros(marked.shape, np.int32)
        slots[marked] = np.arange(places.shape[1])
        return cls(shape, side, places, slots)

    def sharing_blank(self, state: np.ndarray, blank: np.ndarray) -> Tiles:
        """Keep one of the tiles whose padded `state` holds only `blank` bytes, for all of them."""
        reach = self.side + state.shape[0] - self.shape[0]
        same = blank_tiles(state, blank, self.places * self.side, reach)
        first = same.argmax()
        kept = ~same
        kept[first] = True
        positions = np.cumsum(kept, dtype=np.int32) - 1
        positions[same] = positions[first]
        return Tiles(self.shape, self.side, self.places[:, kept], positions[self.slots])

    def run(
        self,
        function: Callable[[Tensor], Tensor],
        stacks: list[np.ndarray],
        device: torch.device,
        levels: np.ndarray | None = None,
    ) -> np.ndarray:
        """`function` of each tile of the padded `stacks` of layers, as (tile, output, row, column).

        With `levels`, the last stack is of bytes, which are looked up in it on the device.
        """
        reach = self.side + stacks[0].shape[1] - self.shape[0]
        spare = [(0, 0), *((0, -size % self.side) for size in self.shape)]
        whole = (np.pad(layers, spare) if np.any(spare) else layers for layers in stacks)
        squares = [
            upload(layers, device).unfold(1, reach, self.side).unfold(2, reach, self.side).permute(1, 2, 0, 3, 4)
            for layers in whole
        ]
        table = None if levels is None else upload(levels, device)
        places, count = upload(self.places, device), self.places.shape[1]

        def in_batches(size: int) -> Tensor:
            results = []
            for start in range(0, count, size):
                # The last batch repeats a tile to keep its shape.
                rows, columns = places[:, torch.arange(start, start + size, device=device).clamp_(max=count - 1)]
                batch = [part[rows, columns] for part in squares]
                if table is not None:
                    batch[-1] = table[batch[-1].long()]
                results.append(function(torch.cat(batch, 1) if len(batch) > 1 else batch[0].contiguous()))
            return torch.cat(results)[:count]

        size = max(BATCH_CELLS[device.type] // reach**2 // BATCH_MULTIPLE, 1) * BATCH_MULTIPLE
        while True:
            try:
                return in_batches(size).contiguous().cpu().numpy()
            except torch.OutOfMemoryError:
                if size <= BATCH_MULTIPLE:
                    raise
                size = max(size // 2 // BATCH_MULTIPLE, 1) * BATCH_MULTIPLE

    @property
    def _first(self) -> Tiles:
        return replace(self, places=np.zeros((2, 1), np.int64))

    def at(self, results: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The given cells' values among what `run` returned."""
        return from_tiles(results, self.slots, rows, columns)

    def layers(self, function: Callable[[Tensor], Tensor], layers: np.ndarray, device: torch.device) -> np.ndarray:
        """As `run`, but put together as (output, row, column); cells of other tiles are zero."""
        results = (self if self.places.size else self._first).run(function, [layers], device)[: self.places.shape[1]]
        rows, columns = self.slots.shape
        joined = np.zeros((results.shape[1], rows, self.side, columns, self.side), np.float32)
        joined[:, self.places[0], :, self.places[1], :] = results
        return joined.reshape(-1, rows * self.side, columns * self.side)[:, : self.shape[0], : self.shape[1]]


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor

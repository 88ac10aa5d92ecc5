"""A run's objects in its store: the maps, the static scores and each step's changes.

A block is exactly one Zarr chunk, so it goes straight through the chunk's codec. Zarr's own
pipeline copies and compares each chunk several times, which took half of a step's time.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc, Zstd

from ..blocks import Block, Blocks, inner
from ..blocks.stash import Stash, stash, unstash
from ..errors import InputError
from ..io.folder import CHECKPOINT, Folder
from ..io.legend import Legend
from ..io.store import fast_compression

CHANGES = f"{CHECKPOINT}/changes"


@dataclass(frozen=True)
class Layers:
    """A Zarr array (layer, y, x) of working layers, with one object for each block that is written."""

    folder: Folder
    blocks: Blocks
    name: str
    count: int
    dtype: np.dtype
    halo: int  # each block's chunk holds its own

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(side + 2 * self.halo for side in self.blocks.largest)

    def create(self) -> None:
        objects: dict[str, Any] = {}
        zarr.create_group(zarr.storage.MemoryStore(objects), path=CHECKPOINT).create_array(
            self.name,
            shape=(self.count, *(sum(sizes) + 2 * self.halo * len(sizes) for sizes in self.blocks.chunks)),
            chunks=(self.count, *self.sides),
            dtype=self.dtype,
            compressors=fast_compression(self.dtype),
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=(f"{self.name}_layer", "y", "x"),
        )
        for key, metadata in objects.items():
            if key.startswith(CHECKPOINT):
                self.folder.create(key, metadata.to_bytes())

    def unwritten(self, blocks: tuple[Block, ...]) -> list[Block]:
        written = self.folder.entries(f"{CHECKPOINT}/{self.name}")
        return [block for block in blocks if self._key(block).rpartition("/")[2] not in written]

    def write(self, values: np.ndarray, block: Block) -> None:
        chunk = _filled_out(values, self.sides, 0)
        self.folder.put(self._key(block), Blosc("lz4", shuffle=Blosc.SHUFFLE).encode(chunk))

    def read(self, block: Block) -> np.ndarray:
        chunk = np.empty((self.count, *self.sides), self.dtype)
        Blosc().decode(_required(self.folder, self._key(block)), chunk)
        return np.ascontiguousarray(chunk[:, : block.height + 2 * self.halo, : block.width + 2 * self.halo])

    def _key(self, block: Block) -> str:
        return f"{CHECKPOINT}/{self.name}/c.0.{block.i}.{block.j}"


@dataclass(frozen=True)
class Checkpoint:
    """Small enough to send with every step. An object is written whole or not at all."""

    folder: Folder
    blocks: Blocks
    legend: Legend
    halo: int
    member: tuple[int, ...] = ()  # the run's place among scenarios and runs

    @property
    def _changes(self) -> str:
        return "/".join([CHANGES, *map(str, self.member)])

    def _map_key(self, position: int, block: Block) -> str:
        return "/".join(map(str, ["landuse", *self.member, position, block.i, block.j]))

    def layers(self, name: str, count: int, dtype: Any, halo: int = 0) -> Layers:
        layers = Layers(self.folder, self.blocks, name, count, np.dtype(dtype), halo)
        layers.create()
        return layers

    def steps_done(self) -> int:
        """A step's changes are written after every map before it, so they mark it complete."""
        written, done = self.folder.entries(self._changes), 0
        while str(done) in written:
            done += 1
        return done

    def write_changes(self, step: int, changes: np.ndarray) -> None:
        # The first writer wins, so that two runs at once follow one history even on unlike processors.
        gaps = np.diff(changes, prepend=[0, 0]).astype("<i8")  # one spare, as Zstd cannot hold nothing
        self.folder.create(f"{self._changes}/{step}", Zstd(1, checksum=True).encode(gaps))

    def read_changes(self, step: int) -> np.ndarray:
        return np.cumsum(np.frombuffer(Zstd().decode(_required(self.folder, f"{self._changes}/{step}")), "<i8"))[1:]

    def read_state(self, position: int, block: Block, halo_cells: Stash | None) -> np.ndarray:
        """A padded block of a stored map. Given its halo's cells, it reads no neighbour."""
        padded = block.window.grown(self.halo)
        state = np.full((padded.height, padded.width), self.legend.nodata_byte, np.uint8)
        chunk = np.empty(self.blocks.largest, self.legend.dtype)
        for source in [block] if halo_cells else self.blocks.touching(padded.overlap(self.blocks.window) or padded):
            data, part = self.folder.get(self._map_key(position, source)), source.window.overlap(padded)
            if data is not None and part is not None:  # blocks without land have no object
                Zstd().decode(data, chunk)
                state[part.within(padded).slices] = self.legend.encode(chunk[part.within(source.window).slices])
        if halo_cells:
            sides = self._sides(state)
            pieces = np.split(unstash(halo_cells), np.cumsum([side.size for side in sides])[:-1])
            for side, piece in zip(sides, pieces, strict=True):
                side[...] = piece.reshape(side.shape)
        return state

    def write_state(self, state: np.ndarray, block: Block, position: int) -> Stash:
        """Store a padded block's map, and return its halo's cells."""
        chunk = _filled_out(self.legend.decode(inner(state, self.halo)), self.blocks.largest, self.legend.nodata)
        self.folder.put(self._map_key(position, block), Zstd(1).encode(chunk))
        return stash(np.concatenate([side.ravel() for side in self._sides(state)]))

    def _sides(self, state: np.ndarray) -> list[np.ndarray]:
        depth = max(self.halo, 1)
        return [state[:depth], state[-depth:], state[:, :depth], state[:, -depth:]]


def _filled_out(values: np.ndarray, sides: tuple[int, ...], fill: int) -> np.ndarray:
    """Zarr stores the chunks at the grid's edges at full size."""
    lacking = [(0, side - size) for side, size in zip(sides, values.shape[-2:], strict=True)]
    if values.shape[-2:] != sides:
        values = np.pad(values, [(0, 0)] * (values.ndim - 2) + lacking, constant_values=fill)
    return np.ascontiguousarray(values)


def _required(folder: Folder, key: str) -> bytes:
    if (data := folder.get(key)) is None:
        raise InputError(f"{folder.url} has lost {key}, or this worker cannot see it.")
    return data

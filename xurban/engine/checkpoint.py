"""A run's objects in its store: the maps, the static scores and each step's changes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import zarr
from numcodecs import Zstd

from ..blocks import Block, Blocks, inner
from ..blocks.stash import Stash, stash, unstash
from ..io.folder import CHECKPOINT, Folder
from ..io.legend import Legend
from ..io.store import fast_compression

CHANGES = f"{CHECKPOINT}/changes"


@dataclass(frozen=True)
class Checkpoint:
    """Small enough to send with every step. An object is written whole or not at all."""

    folder: Folder
    blocks: Blocks
    legend: Legend
    halo: int

    def array(self, path: str) -> zarr.Array:
        return zarr.open_array(self.folder.store, path=path, mode="r+", zarr_format=3)

    def require_layers(self, name: str, count: int, dtype: np.dtype) -> zarr.Array:
        """An array of working layers, with an object for each block that has been written."""
        objects: dict = {}
        zarr.create_group(zarr.storage.MemoryStore(objects), path=CHECKPOINT).create_array(
            name,
            shape=(count, *self.blocks.shape),
            chunks=(count, *self.blocks.sides),
            dtype=dtype,
            compressors=fast_compression(dtype),
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=(f"{name}_layer", "y", "x"),
        )
        for key, metadata in objects.items():
            if key.startswith(CHECKPOINT):
                self.folder.create(key, metadata.to_bytes())
        return self.array(f"{CHECKPOINT}/{name}").with_config({"write_empty_chunks": True})

    def unwritten(self, name: str, blocks: tuple[Block, ...]) -> list[Block]:
        written = self.folder.entries(f"{CHECKPOINT}/{name}")
        return [block for block in blocks if f"c.0.{block.i}.{block.j}" not in written]

    def steps_done(self) -> int:
        """A step's changes are written after every map before it, so they mark it complete."""
        written, done = self.folder.entries(CHANGES), 0
        while str(done) in written:
            done += 1
        return done

    def write_changes(self, step: int, changes: np.ndarray) -> None:
        # The first writer wins, so that two runs at once follow one history even on unlike processors.
        gaps = np.diff(changes, prepend=[0, 0]).astype("<i8")  # one spare, as Zstd cannot hold nothing
        self.folder.create(f"{CHANGES}/{step}", Zstd(1, checksum=True).encode(gaps.tobytes()))

    def read_changes(self, step: int) -> np.ndarray:
        return np.cumsum(np.frombuffer(Zstd().decode(self.folder.get(f"{CHANGES}/{step}")), "<i8"))[1:]

    def read_state(self, maps: zarr.Array, position: int, block: Block, halo_cells: Stash | None) -> np.ndarray:
        """A padded block of a stored map. Given its halo's cells, it reads no neighbour."""
        padded = block.window.grown(self.halo)
        state = np.full((padded.height, padded.width), self.legend.nodata_byte, np.uint8)
        window = block.window if halo_cells else padded.overlap(self.blocks.window)
        assert window is not None
        state[window.within(padded).slices] = self.legend.encode(np.asarray(maps[(position, *window.slices)]))
        if halo_cells:
            sides = self._sides(state)
            pieces = np.split(unstash(halo_cells), np.cumsum([side.size for side in sides])[:-1])
            for side, piece in zip(sides, pieces, strict=True):
                side[...] = piece.reshape(side.shape)
        return state

    def write_state(self, maps: zarr.Array, position: int, block: Block, state: np.ndarray) -> Stash:
        """Store a padded block's map, and return its halo's cells."""
        maps[(position, *block.window.slices)] = self.legend.decode(inner(state, self.halo))
        return stash(np.concatenate([side.ravel() for side in self._sides(state)]))

    def _sides(self, state: np.ndarray) -> list[np.ndarray]:
        depth = max(self.halo, 1)
        return [state[:depth], state[-depth:], state[:, :depth], state[:, -depth:]]

"""How a grid is cut into blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

# Blocks start at multiples of this, so a network's tiles are the same for every chunking.
ALIGNMENT = 16
# Kernels pack a cell's row and column into one int32, and memory should follow the block.
LONGEST_SIDE = 4096
DEFAULT_SIDE = 2048


class Window(NamedTuple):
    """A rectangle of cells."""

    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def shifted(self, down: int, right: int) -> Window:
        return self._replace(top=self.top + down, left=self.left + right)

    def grown(self, cells: int) -> Window:
        top, left, height, width = self
        return Window(top - cells, left - cells, height + 2 * cells, width + 2 * cells)

    def within(self, outer: Window) -> Window:
        """The same cells, counted from the corner of `outer`."""
        return self.shifted(-outer.top, -outer.left)

    def overlap(self, other: Window) -> Window | None:
        top, left = max(self.top, other.top), max(self.left, other.left)
        height = min(self.top + self.height, other.top + other.height) - top
        width = min(self.left + self.width, other.left + other.width) - left
        return Window(top, left, height, width) if height > 0 and width > 0 else None


class Block(NamedTuple):
    """A block's place among the blocks, its first cell and its size."""

    i: int
    j: int
    top: int
    left: int
    height: int
    width: int

    @property
    def window(self) -> Window:
        return Window(*self[2:])


def default_sides(shape: tuple[int, ...]) -> tuple[int, int]:
    """Blocks of about equal size, as large as a worker's memory likes: tasks cost time."""
    height, width = (-(-size // (512 * -(-size // DEFAULT_SIDE))) * 512 for size in shape[-2:])
    return height, width


@dataclass(frozen=True)
class Blocks:
    """A regular cut of a grid; only the last row and column of blocks may be smaller."""

    shape: tuple[int, int]
    sides: tuple[int, int]

    @classmethod
    def like(cls, layer: Any, halo: int = 0) -> Blocks:
        """The cut nearest to a layer's chunks in which a halo reaches only adjacent blocks."""
        shape = layer.shape[-2:]
        chunks = getattr(layer, "chunks", None) or [(side,) for side in default_sides(shape)]
        height, width = (_aligned(max(min(max(sizes), LONGEST_SIDE), halo)) for sizes in chunks[-2:])
        return cls(shape, (height, width))

    def split(self, wanted: int, halo: int) -> Blocks:
        """Smaller blocks if there are fewer than `wanted`, so that slow work spreads over the cores."""
        if len(list(islice(self, wanted))) == wanted or self.halved(halo) == self:
            return self
        return self.halved(halo).split(wanted, halo)

    def halved(self, halo: int) -> Blocks:
        """Twice as many blocks, unless these are small already."""
        height, width = self.sides
        half = _aligned(max(height, width) // 2)
        if half < max(halo, 256):
            return self
        return Blocks(self.shape, (half, width) if height > width else (height, half))

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        return tuple(
            tuple(min(side, size - start) for start in range(0, size, side))
            for size, side in zip(self.shape, self.sides, strict=True)
        )

    @property
    def largest(self) -> tuple[int, int]:
        """The first block's shape, which is that of a store's chunks."""
        return min(self.sides[0], self.shape[0]), min(self.sides[1], self.shape[1])

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.shape)

    def __iter__(self) -> Iterator[Block]:
        return self.touching(self.window)

    def touching(self, window: Window) -> Iterator[Block]:
        """The blocks that hold a part of a window of the grid."""
        (rows, columns), (height, width) = self.shape, self.sides
        for i in range(window.top // height, -(-(window.top + window.height) // height)):
            for j in range(window.left // width, -(-(window.left + window.width) // width)):
                top, left = i * height, j * width
                yield Block(i, j, top, left, min(height, rows - top), min(width, columns - left))


def _aligned(side: int) -> int:
    return -(-side // ALIGNMENT) * ALIGNMENT

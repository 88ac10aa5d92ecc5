"""Eight-connected patches, exact across the seams of blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from dask.task_spec import TaskRef
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..kernels.patches import CELLS, FIRST, KIND, label_runs, rims_of
from .graph import Graph, Node
from .layout import Block, Blocks


class Patches(NamedTuple):
    """Patches are numbered from 1 by their first cell, so the numbers suit any chunking."""

    sizes: np.ndarray  # by number; 0 is the background
    firsts: np.ndarray  # each one's first global cell
    numbers: dict[Block, np.ndarray]  # by a block's own label


class Pieces(NamedTuple):
    """The parts of patches that one block holds."""

    measures: np.ndarray  # as `label_runs` gives them from label 1 on, but FIRST is a global cell
    rims: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, runs: np.ndarray, measures: np.ndarray, block: Block, grid_width: int) -> Pieces:
        rows, columns = np.divmod(measures[:, FIRST], block.width)
        measures[:, FIRST] = (rows + block.top) * grid_width + columns + block.left
        return cls(measures[1:], rims_of(runs, block.height, block.width))

    def split(self) -> tuple[np.ndarray, Pieces]:
        """The measures of the patches that are whole, and the pieces that may go on in another block."""
        reaches = np.zeros(len(self.measures) + 1, bool)
        for rim in self.rims:
            reaches[rim] = True
        reaches[0] = False
        relabelled = np.cumsum(reaches, dtype=np.int32)
        rims = relabelled[self.rims[0]], relabelled[self.rims[1]]
        return self.measures.compress(~reaches[1:], 0), Pieces(self.measures.compress(reaches[1:], 0), rims)


def find_patches(graph: Graph, name: str, masks: dict[Block, Node]) -> TaskRef:
    """A task that gives the `Patches` of a boolean layer."""
    pieces = graph.map(f"label-{name}", _pieces, masks, graph.each, graph.blocks.shape[1])
    return graph.add(f"join-{name}", (), join, graph.blocks, list(pieces.values()))


def labelled(state: np.ndarray, background: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`label_runs` of a block of bytes or booleans."""
    return label_runs(np.require(state, requirements=["C", "W"]).view(np.uint8), background)


def numbered(mask: np.ndarray, block: Block, patches: Patches) -> np.ndarray:
    """Each cell's patch number. Labelling again costs less than holding every block's labels."""
    numbers = np.zeros(mask.shape, np.int32)
    numbers[mask] = by_cell(labelled(mask)[0], patches.numbers[block])
    return numbers


def by_cell(runs: np.ndarray, by_label: np.ndarray) -> np.ndarray:
    """A value for each cell of the runs, in reading order."""
    return np.repeat(by_label[runs[:, 3]], runs[:, 2] - runs[:, 1])


def seams(blocks: Blocks, pieces: list[Pieces]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The pieces that face each other along each seam: left and right (0), or upper and lower (1).

    They are counted from 0 through all blocks, and -1 is the background.
    """
    starts = np.cumsum([0, *(len(piece.measures) for piece in pieces)])
    positions = np.arange(len(pieces)).reshape([len(sizes) for sizes in blocks.chunks])

    def line(members: np.ndarray, axis: int, side: int) -> np.ndarray:
        rims = ((pieces[member].rims[axis][side], starts[member]) for member in members)
        return np.concatenate([np.where(rim > 0, rim + start - 1, -1) for rim, start in rims])

    for axis, bands in enumerate([positions.T, positions]):
        for band in range(1, len(bands)):
            yield axis, line(bands[band - 1], axis, 1), line(bands[band], axis, 0)


def join(blocks: Blocks, pieces: list[Pieces]) -> Patches:
    """Unite the pieces of one kind that touch."""
    kinds, firsts, cells = (
        np.concatenate([piece.measures[:, column] for piece in pieces]) for column in (KIND, FIRST, CELLS)
    )
    links = [np.empty((2, 0), np.int64)]
    for _, near, far in seams(blocks, pieces):
        pairs = np.hstack([[near, far], [near[1:], far[:-1]], [near[:-1], far[1:]]])
        pairs = pairs[:, (pairs >= 0).all(0)]
        links.append(pairs[:, kinds[pairs[0]] == kinds[pairs[1]]])
    # Most patches lie within one block, so only the linked pieces enter the graph.
    linked, ends = np.unique(np.concatenate(links, axis=1), return_inverse=True)
    if linked.size:
        edges = coo_array((np.ones(ends.size // 2, bool), ends.reshape(2, -1)), shape=(linked.size, linked.size))
        count, patch = connected_components(edges, directed=False)
        earliest = np.full(count, np.iinfo(np.int64).max)
        np.minimum.at(earliest, patch, firsts[linked])
        firsts[linked] = earliest[patch]
    firsts, ranks = np.unique(firsts, return_inverse=True)
    numbers = (ranks + 1).astype(np.int32)
    sizes = np.bincount(numbers, cells, firsts.size + 1).astype(np.int64)
    cuts = np.cumsum([len(piece.measures) for piece in pieces])[:-1]
    own_numbers = [np.append(np.int32(0), part) for part in np.split(numbers, cuts)]
    return Patches(sizes, np.append(-1, firsts), dict(zip(blocks, own_numbers, strict=True)))


def _pieces(mask: np.ndarray, block: Block, grid_width: int) -> Pieces:
    return Pieces.of(*labelled(mask)[:2], block, grid_width)

"""Eight-connected patches, exact across the seams of blocks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from dask.task_spec import TaskRef
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from ..kernels.patches import sizes_and_firsts
from . import halos
from .graph import Graph, Node
from .layout import Block, Blocks


class Patches(NamedTuple):
    """Patches are numbered from 1 by their first cell, so the numbers suit any chunking."""

    sizes: np.ndarray  # by number; 0 is the background
    firsts: np.ndarray  # each one's first global cell
    numbers: dict[Block, np.ndarray]  # by a block's own label


class _Summary(NamedTuple):
    sizes: np.ndarray
    firsts: np.ndarray
    rim: dict[halos.Offset, np.ndarray]


def find_patches(graph: Graph, name: str, masks: dict[Block, Node]) -> TaskRef:
    """A task that gives the `Patches` of a boolean layer."""
    summaries = graph.map(f"label-{name}", _summarise, masks, graph.each, graph.blocks.shape[1])
    return graph.add(f"join-{name}", (), _join, graph.blocks, list(summaries.values()))


def numbered(mask: np.ndarray, block: Block, patches: Patches) -> np.ndarray:
    """Each cell's patch number. Labelling again costs less than holding every block's labels."""
    return patches.numbers[block][label(mask, connectivity=2)]


def _summarise(mask: np.ndarray, block: Block, grid_width: int) -> _Summary:
    labels, count = label(mask, connectivity=2, return_num=True)
    sizes, rows, columns = sizes_and_firsts(labels, count + 1)[:, 1:]
    return _Summary(sizes, (rows + block.top) * grid_width + columns + block.left, halos.rim(labels, 1))


def _join(blocks: Blocks, summaries: list[_Summary]) -> Patches:
    by_block = dict(zip(blocks, summaries, strict=True))
    ends = np.cumsum([summary.sizes.size for summary in summaries])
    starts = {block: end - by_block[block].sizes.size for block, end in zip(blocks, ends, strict=True)}
    present = {block[:2]: block for block in blocks}
    links = [np.empty((2, 0), np.int64)]
    for block, summary in by_block.items():
        for (down, right), other in halos.neighbours(block, present).items():
            if other > block:
                own, facing = (summary.rim[-down, -right].ravel(), by_block[other].rim[down, right].ravel())
                for a, b in [(own, facing), (own[1:], facing[:-1]), (own[:-1], facing[1:])]:
                    touching = (a > 0) & (b > 0)
                    links.append(np.array([a[touching] + starts[block], b[touching] + starts[other]]) - 1)
    pairs = np.concatenate(links, axis=1)
    linked = coo_array((np.ones(pairs.shape[1], bool), pairs), shape=(ends[-1], ends[-1]))
    count, patch = connected_components(linked, directed=False)
    firsts = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(firsts, patch, np.concatenate([summary.firsts for summary in summaries]))
    firsts, rank = np.unique(firsts, return_inverse=True)
    numbers = (rank[patch] + 1).astype(np.int32)
    sizes = np.bincount(numbers, np.concatenate([summary.sizes for summary in summaries]), count + 1)
    own_numbers = [np.insert(part, 0, 0) for part in np.split(numbers, ends[:-1])]
    return Patches(sizes.astype(np.int64), np.insert(firsts, 0, -1), dict(zip(blocks, own_numbers, strict=True)))

"""Systematic samples of cells, with the windows around them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..blocks import Block, Blocks, Graph, Layer, compute, inner
from ..io.legend import Legend
from ..kernels.counting import count_by_row, pick_by_rank
from . import census


class Windows(NamedTuple):
    """Sampled cells, sorted by cell."""

    rows: np.ndarray
    columns: np.ndarray
    strata: np.ndarray
    states: np.ndarray  # (sample, row, column), in state bytes
    drivers: list[np.ndarray]  # each (sample, row, column)

    @classmethod
    def joined(cls, parts: Sequence[Windows]) -> Windows:
        if len(parts) == 1:
            return parts[0]
        rows, columns, strata, states, drivers = zip(*parts, strict=True)
        cells = np.concatenate(rows), np.concatenate(columns), np.concatenate(strata), np.concatenate(states)
        return cls(*cells, list(map(np.concatenate, zip(*drivers, strict=True))))


@dataclass(frozen=True)
class Survey:
    """The change between two maps. `strata[before, after]`, in state bytes, is -1 for cells to skip."""

    blocks: Blocks
    legend: Legend
    before: Layer
    after: Layer
    strata: np.ndarray
    transitions: np.ndarray  # cells by (class before, class after), nodata last
    row_counts: np.ndarray  # (row, column of blocks, stratum)
    land: tuple[Block, ...]

    @classmethod
    def take(cls, blocks: Blocks, legend: Legend, before: Layer, after: Layer, strata: np.ndarray) -> Survey:
        graph = Graph(blocks)
        maps = graph.read("before", before), graph.read("after", after)
        counted = compute(graph, graph.map("count", _count, *maps, legend, strata).values())
        row_counts = np.zeros((blocks.shape[0], len(blocks.chunks[1]), strata.max() + 1), np.int64)
        for block, (_, by_row) in zip(blocks, counted, strict=True):
            row_counts[block.window.slices[0], block.j] = by_row
        land = tuple(block for block, (pairs, _) in zip(blocks, counted, strict=True) if pairs[:-1].any())
        return cls(
            blocks, legend, before, after, strata, np.sum([pairs for pairs, _ in counted], axis=0), row_counts, land
        )

    @property
    def totals(self) -> np.ndarray:
        """The cells of each stratum."""
        return self.row_counts.sum((0, 1))

    def sample(self, sizes: Sequence[int], seed: int, drivers: Sequence[Layer], halo: int, driver_halo: int) -> Windows:
        """Take `sizes[stratum]` cells, evenly spaced in reading order from a start that `seed` picks."""
        flat = self.row_counts.reshape(-1, len(sizes))
        ranks = (np.cumsum(flat, axis=0) - flat).reshape(self.row_counts.shape)
        chosen: dict[Block, list[np.ndarray]] = {block: [] for block in self.land}
        rng = np.random.default_rng(seed)
        for stratum, (size, total) in enumerate(zip(sizes, self.totals, strict=True)):
            picks = (np.arange(size) * total + rng.integers(max(total, 1))) // max(size, 1)
            row, j = np.divmod(np.searchsorted(ranks[..., stratum].ravel(), picks, "right") - 1, ranks.shape[1])
            owner = row // self.blocks.sides[0] * ranks.shape[1] + j
            for block, own in chosen.items():
                own.append(picks[owner == block.i * ranks.shape[1] + block.j])
        wanted = {block: tuple(picks) for block, picks in chosen.items() if any(map(len, picks))}

        graph = Graph(self.blocks)
        encoded = graph.map("encode", self.legend.encode, graph.read("before", self.before, self.land))
        state = graph.pad("before", encoded, halo, self.legend.nodata_byte)
        after = graph.parts(self.legend.encode, graph.read("after", self.after, self.land))
        own_ranks = {block: ranks[block.window.slices[0], block.j] for block in wanted}
        cells = graph.map(
            "pick", _pick, wanted, own_ranks, graph.each, state, after, graph.share("strata", self.strata)
        )
        # A task for each driver, so that no worker waits with several in memory.
        gathered = [
            graph.map(
                f"gather{i}",
                _gather,
                cells,
                graph.pad(f"driver{i}", graph.read(f"driver{i}", layer, self.land), driver_halo, np.nan),
                graph.each,
            )
            for i, layer in enumerate(drivers)
        ]
        joined = [graph.add("join", (i,), np.concatenate, list(parts.values())) for i, parts in enumerate(gathered)]
        results = compute(graph, [*cells.values(), *joined])
        rows, columns, strata, states = map(np.concatenate, zip(*results[: len(cells)], strict=True))
        order = np.lexsort((columns, rows))
        return Windows(
            rows[order], columns[order], strata[order], states[order], [found[order] for found in results[len(cells) :]]
        )


def _count(before: np.ndarray, after: np.ndarray, legend: Legend, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = census.count_pairs(before, after, legend)[0]
    return pairs, count_by_row(legend.encode(before), legend.encode(after), strata)


def _pick(
    picks: tuple[np.ndarray, ...],
    ranks: np.ndarray,
    block: Block,
    state: np.ndarray,
    after: np.ndarray,
    strata: np.ndarray,
) -> tuple[np.ndarray, ...]:
    before = inner(state, (state.shape[0] - block.height) // 2)
    found = [pick_by_rank(before, after, strata == i, ranks[:, i].copy(), own) for i, own in enumerate(picks)]
    rows, columns = np.concatenate(found, axis=1)
    cells = (rows + block.top, columns + block.left, np.repeat(np.arange(len(picks)), list(map(len, picks))))
    return *cells, _windows(state, block, rows, columns)


def _gather(cells: tuple[np.ndarray, ...], padded: np.ndarray, block: Block) -> np.ndarray:
    return _windows(padded, block, cells[0] - block.top, cells[1] - block.left)


def _windows(padded: np.ndarray, block: Block, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    side = padded.shape[0] - block.height + 1
    return sliding_window_view(padded, (side, side))[rows, columns]

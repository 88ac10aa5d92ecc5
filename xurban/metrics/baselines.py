"""The expected crosstabs of three simple forecasts. They follow from counts, without simulating."""

from __future__ import annotations

import numpy as np

from .change import Change
from .crosstab import Counts, Crosstab
from .grouping import group, ratio

BASELINES = ["no_change", "random", "neighbourhood"]


def baselines_of(counts: Counts, change: Change) -> list[Crosstab]:
    """In the order of BASELINES. The last two make the run's own quantities of change in each zone.

    A *flow* is what the run moved from a *pool* to a class. For urban gain, all of a zone's convertible
    cells are one pool, and go to the urban class that the run gained most of; otherwise each class is a pool.
    """
    table, neighbour = counts.table, counts.neighbour
    said, target = change.between(table.initial, table.simulated), table.simulated
    pool, _ = group(table.zone, change.possible(table.initial) if change.urban else table.initial)
    if change.urban:
        commonest = max(sorted(change.urban), key=lambda code: table.cells[said & (target == code)].sum())
        neighbour = target = np.full_like(target, commonest)
    pools, classes = np.tile(pool, 2), np.append(target, neighbour)
    flows, members = group(pools, classes)
    made, offered = flows.reshape(2, -1)
    quotas = np.bincount(made, table.cells * said, members.size)

    def completed(taken: np.ndarray) -> Crosstab:
        """With `taken` cells of each row gone to their neighbour, and the rest of each flow placed at random."""
        left = np.maximum(quotas - np.bincount(offered, taken, members.size), 0)
        rest = _at_random(table._replace(cells=table.cells - taken), pool, pools[members], classes[members], left)
        first = table._replace(simulated=neighbour, cells=taken).where(taken > 0)
        return Crosstab(*map(np.append, first, rest))

    best = _best_first(table.cells, offered, counts.level, quotas)
    return [table._replace(simulated=table.initial), completed(0 * best), completed(best)]


def _best_first(cells: np.ndarray, flow: np.ndarray, level: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """The cells of each row that its flow takes, from the highest level down to 1. Ties share evenly."""
    tier, members = group(flow, -level)
    sizes, flows = np.bincount(tier, cells, members.size), flow[members]
    ahead = np.cumsum(sizes) - sizes
    ahead -= ahead[np.searchsorted(flows, flows)]
    return cells * (level > 0) * np.clip((quotas[flows] - ahead) / sizes, 0, 1)[tier]


def _at_random(
    table: Crosstab, pool: np.ndarray, flow_pool: np.ndarray, flow_class: np.ndarray, quotas: np.ndarray
) -> Crosstab:
    """Every cell of a pool has the same chance to join each of its flows, which are sorted by pool."""
    rank, members = group(pool, table.initial, table.observed)
    free, pool = table.where(members)._replace(cells=np.bincount(rank, table.cells, members.size)), pool[members]
    flow_pool, flow_class, quotas = flow_pool[quotas > 0], flow_class[quotas > 0], quotas[quotas > 0]
    chances = np.nan_to_num(ratio(quotas, np.bincount(pool, free.cells)[flow_pool]))
    firsts, ends = np.searchsorted(flow_pool, pool), np.searchsorted(flow_pool, pool, "right")
    rows = np.repeat(np.arange(pool.size), ends - firsts)
    flows = firsts[rows] + np.arange(rows.size) - np.searchsorted(rows, rows)
    moved = free.where(rows)._replace(simulated=flow_class[flows], cells=free.cells[rows] * chances[flows])
    stayed = free._replace(simulated=free.initial, cells=free.cells - np.bincount(rows, moved.cells, pool.size))
    return Crosstab(*map(np.append, moved, stayed))

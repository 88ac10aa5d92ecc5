"""Filling flows of area with whole parcels.

A move is one parcel taking one class. Its flow is `origin * classes + class`, where the origin is its part and its
present class. Scores are by (class, parcel): NaN where there is no move, and negative for those that score zero.
"""

from __future__ import annotations

import numpy as np

from .jit import jit


@jit
def above_mean(
    scores: np.ndarray, state: np.ndarray, origins: np.ndarray, wanted: np.ndarray, all_pass: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The parcels and classes of the moves whose flow is `wanted`, and that reach the mean of their transition."""
    size, count = scores.shape[0], 0
    parcels, classes = np.empty(scores.size, np.int32), np.empty(scores.size, np.uint8)
    for to in range(size):
        sums, moves, best = np.zeros(size), np.zeros(size), np.zeros(size)
        for i in range(state.size):
            if scores[to, i] == scores[to, i]:
                sums[state[i]] += max(scores[to, i], 0)
                moves[state[i]] += 1
                best[state[i]] = max(best[state[i]], scores[to, i])
        floors = np.minimum(sums / moves, best)  # the mean of equal scores may round above them
        for source in range(size):
            floors[source] = -np.inf if all_pass or not floors[source] > 0 else floors[source]
        for i in range(state.size):
            parcels[count], classes[count] = i, to
            count += (scores[to, i] >= floors[state[i]]) & (wanted[origins[i] * size + to] > 0)
    return parcels[:count].copy(), classes[:count].copy()


@jit
def fill(
    parcels: np.ndarray, flows: np.ndarray, area: np.ndarray, usual: np.ndarray, spare: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The area that each move gives to its flow, taking them in order. A flow's last parcel gives only a part.

    A parcel is passed over if it is over twice both what the flow lacks and the `usual` size of its class.
    """
    given = np.zeros(parcels.size, np.int64)
    for move, (i, flow) in enumerate(zip(parcels, flows)):  # noqa: B905  (numba lacks strict)
        if wanted[flow] > 0 and spare[i] == area[i] and area[i] <= 2 * max(wanted[flow], usual[i]):
            given[move] = min(area[i], wanted[flow])
            spare[i] -= given[move]
            wanted[flow] -= given[move]
    return given


@jit
def top_up(parcels: np.ndarray, flows: np.ndarray, spare: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """As `fill`, from whatever is left of any parcel."""
    given = np.zeros(parcels.size, np.int64)
    for move in range(parcels.size):
        given[move] = min(spare[parcels[move]], wanted[flows[move]])
        spare[parcels[move]] -= given[move]
        wanted[flows[move]] -= given[move]
    return given


@jit
def _cancel_cycle(shares: np.ndarray, new: int, split: list[int]) -> bool:
    """Shift area round a cycle of parcels and classes through `new`, which keeps all totals, until a share is gone."""
    size = shares.shape[1]
    for start in range(size):
        if not shares[new, start]:
            continue
        via, came, queue = np.full(size, -1), np.full(size, -1), [start]
        came[start] = start
        for own in queue:
            for parcel in split:
                for other in range(size if shares[parcel, own] else 0):
                    if shares[parcel, other] and came[other] < 0:
                        via[other], came[other] = parcel, own
                        queue.append(other)
        for end in queue[1:]:
            if shares[new, end]:
                hops, own = [(new, start, end)], end
                while own != start:
                    hops.append((via[own], own, came[own]))
                    own = came[own]
                forth = min([shares[parcel, less] for parcel, _, less in hops])
                back = min([shares[parcel, more] for parcel, more, _ in hops])
                for parcel, more, less in hops:
                    shares[parcel, more] += forth if forth <= back else -back
                    shares[parcel, less] -= forth if forth <= back else -back
                return True
    return False


@jit
def settle(shares: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """One class for each parcel whose area is shared (parcel, class), so that no total is off by a whole parcel.

    Without cycles the shares form trees (Shmoys and Tardos). Going down one, a class is given or denied each of its
    parcels as keeps its own error small. `errors` is how far each total is off beforehand.
    """
    size, split = shares.shape[1], [0][:0]
    for new in range(len(shares)):
        while _cancel_cycle(shares, new, split):
            pass
        split.append(new)
        split = [parcel for parcel in split if np.count_nonzero(shares[parcel]) > 1]
    chosen = np.array([shares[parcel].argmax() for parcel in range(len(shares))])
    pending = list(range(size))
    while pending:
        own = pending.pop()
        mine = [parcel for parcel in split if shares[parcel, own]]
        split = [parcel for parcel in split if not shares[parcel, own]]
        for parcel in mine:
            area, least = shares[parcel].sum(), np.inf
            bound = max(area, abs(errors[own]))
            for option in np.flatnonzero(shares[parcel]):
                after = (errors - shares[parcel]).astype(np.float64)
                after[option] += area
                cost = (after * after).sum() * (1e12 if abs(after[own]) > bound else 1)
                if cost < least:
                    chosen[parcel], least = option, cost
            errors -= shares[parcel]
            errors[chosen[parcel]] += area
            pending.extend([other for other in range(size) if shares[parcel, other] and other != own])
    return chosen

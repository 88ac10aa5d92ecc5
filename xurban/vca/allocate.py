"""One step's iterations: from the totals that it must reach to the parcels that change."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..demand import flows
from ..demand.ledger import Ledger
from ..demand.limits import Limits
from ..errors import DemandError
from ..kernels.parcel_flows import above_mean, fill, settle, top_up
from ..kernels.ranking import keys_of
from .field import Field

FIRST_TRANCHE = 8192  # of the best moves, which are sorted
NO_MOVES = np.zeros((3, 0), np.int64)


class Aim(NamedTuple):
    """One step's."""

    year: int
    totals: np.ndarray  # of the open land, by (zone, class)
    rates: np.ndarray  # history's, by (zone, from, to)
    ease: np.ndarray  # by (part, from, to); zero where a move is forbidden
    weights: np.ndarray  # by (to, stratum * classes + from): what multiplies a score; NaN where a move is forbidden


class Tally(NamedTuple):
    """How far a step has got. Tasks copy what they change of it."""

    state: np.ndarray
    spare: np.ndarray  # each parcel's area that no flow has yet
    wanted: np.ndarray  # by flow: the area that it lacks; nothing once the step is done
    shared: np.ndarray = NO_MOVES  # lines of parcel, class and area, for parcels that a flow takes only part of
    changes: np.ndarray = NO_MOVES  # of the last iteration: lines of parcel, class before and class after

    @property
    def done(self) -> bool:
        return not self.wanted.any()


@dataclass(frozen=True, eq=False)
class Allocator:
    field: Field
    ledger: Ledger
    parts: np.ndarray  # by parcel: the part of a zone whose flows it shares; -1 if it is closed
    zones: np.ndarray  # by part

    @cached_property
    def usual(self) -> np.ndarray:
        """By parcel: the median area of its first class."""
        return pd.Series(self.field.area).groupby(self.field.initial).transform("median").to_numpy()

    def first(self) -> Tally:
        return Tally(self.field.initial, self.field.area, np.zeros(0, np.int64))

    def begin(self, last: Tally, aim: Aim) -> Tally:
        """The flows start from the land as it is, so what whole parcels left over is made up for."""
        by_part, by_zone = self._land(last.state)
        ledger, free = replace(self.ledger, open=by_zone), np.full(by_zone.shape, np.inf)
        changes = np.array([0 * by_zone, aim.totals - by_zone])
        parts = flows.Parts(self.zones, by_part, [aim.ease])
        (moves,) = flows.solve(ledger, parts, changes, aim.rates, Limits(-free, free, free), False).moves
        tally = Tally(last.state, self.field.area * (self.parts >= 0), moves.ravel())
        return self._settled(tally, last.state, aim) if tally.done else tally

    def iterate(self, tally: Tally, strips: list[np.ndarray], aim: Aim, salt: int, last: bool) -> Tally:
        """Make the best moves that reach their transition's mean score; in the `last` iteration, any that it takes."""
        if tally.done:
            return tally._replace(changes=NO_MOVES)
        field, scores, spare, wanted = self.field, np.hstack(strips), tally.spare.copy(), tally.wanted.copy()
        origins = np.maximum(self.parts, 0) * field.classes + tally.state
        parcels, targets = above_mean(scores, tally.state, origins, wanted, last)
        moves = parcels, targets, origins[parcels] * field.classes + targets
        taken = self._best_first(*moves, scores[targets, parcels], spare, wanted, salt)
        if last and wanted.any():  # only large parcels are left, so the smallest go first
            left = np.flatnonzero((wanted[moves[2]] > 0) & (spare[parcels] > 0))
            left = left[np.argsort(field.area[parcels[left]], kind="stable")]
            taken.append(np.array([parcels[left], targets[left], top_up(parcels[left], moves[2][left], spare, wanted)]))
        made = np.hstack([tally.shared, *taken])
        whole, state = made[2] == field.area[made[0]], tally.state.copy()
        state[made[0, whole]] = made[1, whole]
        result = Tally(state, spare, wanted, made[:, ~whole & (made[2] > 0)])
        return self._settled(result, tally.state, aim) if last or result.done else _with_changes(result, tally.state)

    def _best_first(
        self,
        parcels: np.ndarray,
        targets: np.ndarray,
        own_flows: np.ndarray,
        scores: np.ndarray,
        spare: np.ndarray,
        wanted: np.ndarray,
        salt: int,
    ) -> list[np.ndarray]:
        """As one greedy pass, but most moves are out of the running before they would be sorted."""
        area, taken, size = self.field.area, [], FIRST_TRANCHE
        while parcels.size:
            best = scores >= (np.partition(scores, -size)[-size] if scores.size > size else -np.inf)
            rows = np.flatnonzero(best)
            keys, _ = keys_of(
                self.field.ids[parcels[rows]], scores[rows].view(np.int32), np.uint64(0), (salt, 0, 2**16, 0)
            )
            rows = rows[np.argsort(~keys, kind="stable")]
            given = fill(parcels[rows], own_flows[rows], area, self.usual, spare, wanted)
            taken.append(np.array([parcels[rows], targets[rows], given])[:, given > 0])
            rows, size = np.flatnonzero(~best & (wanted > 0)[own_flows]), 4 * size
            parcels, targets, own_flows, scores = parcels[rows], targets[rows], own_flows[rows], scores[rows]
        return taken

    def _settled(self, tally: Tally, before: np.ndarray, aim: Aim) -> Tally:
        """Give each shared parcel one class."""
        field, state, (parcel, target, given) = self.field, tally.state.copy(), tally.shared
        parcels, rows = np.unique(parcel, return_inverse=True)
        shares, own = np.zeros((parcels.size, field.classes), np.int64), (np.arange(parcels.size), state[parcels])
        np.add.at(shares, (rows, target), given)
        shares[own] = field.area[parcels] - shares.sum(1)
        zones, errors = self.zones[self.parts[parcels]], self._land(state)[1] - aim.totals
        np.add.at(errors, zones, shares)
        np.subtract.at(errors, (zones, own[1]), field.area[parcels])
        for zone, some in pd.Series(zones).groupby(zones).indices.items():
            state[parcels[some]] = settle(shares[some], errors[zone].copy())
        self._require_met(state, aim)
        return _with_changes(Tally(state, tally.spare, np.zeros(0, np.int64)), before)

    def _require_met(self, state: np.ndarray, aim: Aim) -> None:
        short, largest = aim.totals - self._land(state)[1], np.zeros(len(aim.totals), np.int64)
        np.maximum.at(largest, self.zones[self.parts[self.parts >= 0]], self.field.area[self.parts >= 0])
        if (short := short * (np.abs(short) > largest[:, np.newaxis])).any():
            cause = "Whole parcels cannot meet the totals with the transitions that are allowed."
            error: DemandError = self.ledger.error([aim.year], short[np.newaxis], cause, lambda _: [])
            raise error

    def _land(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The open square metres by (part, class) and by (zone, class)."""
        size = self.field.classes
        sums = np.bincount((self.parts + 1) * size + state, self.field.area, (self.zones.size + 1) * size)
        by_part = sums[size:].reshape(-1, size).astype(np.int64)
        return by_part, np.add.reduceat(by_part, np.searchsorted(self.zones, np.arange(len(self.ledger.open))))


def _with_changes(tally: Tally, before: np.ndarray) -> Tally:
    changed = np.flatnonzero(tally.state != before)
    return tally._replace(changes=np.array([changed, before[changed], tally.state[changed]], np.int64))

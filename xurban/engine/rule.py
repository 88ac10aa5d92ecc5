"""What the engine asks of a model, and what it needs to know of a run."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ..blocks import Block
from ..kernels.ranking import NOISE_LEVELS
from .shaping import Shaping


class Rule(Protocol):
    """Scores the cells of one block. A cell's score must not depend on the block that it is in."""

    @property
    def halo(self) -> int:
        """How far, in cells, `score` looks at the state around a cell."""

    @property
    def driver_halo(self) -> int:
        """How far, in cells, `static` looks at the drivers around a cell: up to `halo`."""

    @property
    def static_halo(self) -> int:
        """How wide a halo the static layers keep: 0 or `driver_halo`."""

    @property
    def static_layers(self) -> int:
        """How many layers `static` gives."""

    @property
    def static_identity(self) -> str:
        """Equal for rules that make the same static layers of the same drivers."""

    @property
    def attractors(self) -> np.ndarray | None:
        """The state bytes of the classes without which in its halo a cell scores zero.

        None if any cell may score above zero.
        """

    def static(self, drivers: list[np.ndarray], block: Block, state: np.ndarray) -> np.ndarray:
        """Float32 layers (layer, row, column) from the padded drivers.

        The first layers, one a target class, rank the cells that score zero. `state` is the
        run's first, padded. Drivers where it is nodata must not count: they may be unread.
        """

    def score(self, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Float32 scores (target, cell), zero or more, of the given cells of the padded `state`."""


class Policy(NamedTuple):
    """The rules in force. A *stratum* is a set of cells that lie in the same areas of rules."""

    ease: np.ndarray | None = None  # float32 (target, stratum * 256 + state byte): multiplies the scores
    closes: np.ndarray | None = None  # by (stratum, state byte)


class Regions(NamedTuple):
    """Cells of one zone and one stratum. Those of no region are closed."""

    codes: np.ndarray  # ascending, as in `census.ZoneRuns`
    zones: np.ndarray  # by region: the number of the zone whose quotas it shares
    strata: np.ndarray


@dataclass(frozen=True)
class Setup:
    """What every task of a run needs.

    A quota is a number of cells to move from an *origin* to a target class, where
    `origin = zone * group_count + group`. The source classes of a group share their quotas.
    """

    rule: Rule
    groups: np.ndarray  # by state byte; -1 for classes that never change
    targets: np.ndarray  # state bytes
    factors: np.ndarray  # the random factor's equally likely values
    seed: int
    grid_width: int
    identity: str  # differs whenever the fields above do; hashing them would be slow
    regions: Regions | None = None
    shaping: Shaping | None = None
    threshold: float | None = None  # if given, every cell that reaches it changes, and quotas do not count
    seeding: float = 0  # if given, a score of -P is the chance P to seed a patch
    noise: bool = True

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def sources(self) -> np.ndarray:
        """For each target, the rule's own that it comes from."""
        return self.shaping.sources(self.targets.size - 3) if self.shaping else np.arange(self.targets.size)

    def place(self, step: int, block: Block, target: int) -> tuple[int, int, int, int]:
        """What the kernels need to hash (seed, step, global cell, class) in a block."""
        first_cell = block.top * self.grid_width + block.left
        return salt_of(self.seed, step), first_cell, self.grid_width, int(self.sources[target])


def salt_of(*numbers: int) -> int:
    """For the hash that all draws come from."""
    digest = hashlib.blake2b(" ".join(map(str, numbers)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


@lru_cache(maxsize=8)
def random_factors(alpha: float, noise: bool, roulette: bool = False) -> np.ndarray:
    """`1 + (-ln u) ** alpha` (White and Engelen) at evenly spaced u; without noise, its mean.

    With `roulette` it is `1 / -ln u`: the best of such scores is drawn in proportion to its potential.
    """
    if not noise:
        return np.full(NOISE_LEVELS, 1 + math.gamma(1 + alpha), np.float32)
    exponential = -np.log((np.arange(NOISE_LEVELS) + 0.5) / NOISE_LEVELS)
    return (1 / exponential if roulette else 1 + exponential**alpha).astype(np.float32)

"""The four models that the SEAF-CA paper compares with. `Convolutional` has their options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..errors import number
from ..kernels.scoring import at_cells
from .convolutional import LEVELS, Convolutional
from .protocol import Area, Learned, Traits
from .scaling import sigmoid

if TYPE_CHECKING:
    from .nets.layers import Network


@dataclass(frozen=True, kw_only=True)
class SE(Convolutional):
    """Separate extraction: SEAF-CA with both fusion weights fixed at one half."""

    static_layers: ClassVar[int] = 1

    def network(self, features: int) -> Network:
        from .nets.layers import DualPath

        return DualPath(features, self.window, self.dense, self.dropout, adaptive=False)

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        return (self.land_suitability(learned, area) / 2 + learned.arrays["head.bias"])[np.newaxis]

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        return sigmoid(
            self.neighbourhood_effect(learned, state, rows, columns) / 2 + at_cells(static, rows, columns)[0]
        )


@dataclass(frozen=True, kw_only=True)
class JE(Convolutional):
    """Joint extraction (after Xing and others): one path over the drivers and the states together."""

    traits: ClassVar[Traits] = Traits(static_windows=True)

    def static_layers(self, learned: Learned) -> int:
        return learned.features

    def network(self, features: int) -> Network:
        from .nets.layers import JointPath

        return JointPath(features, self.window, self.dense, self.dropout)

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        """Attention mixes the state into the first layer, so nothing but the scaling is static."""
        return area.features.stack()

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        from .nets.inference import Tiles, loaded
        from .nets.layers import read_out

        tiles = Tiles.holding(rows, columns, tuple(size - self.window + 1 for size in state.shape), self.tile)
        with loaded(self.network, learned) as (network, device):
            logits = tiles.run(
                lambda cubes: read_out(network.head, network.joint(cubes)),
                [static, state[np.newaxis]],
                device,
                LEVELS[learned.roles],
            )
        return sigmoid(tiles.at(logits, rows, columns) + learned.arrays["head.bias"])


@dataclass(frozen=True, kw_only=True)
class MUL(Convolutional):
    """The product of two networks' probabilities, one from the drivers and one from the states."""

    static_layers: ClassVar[int] = 1

    def network(self, features: int) -> Network:
        from .nets.layers import TwoNetworks

        return TwoNetworks(features, self.window, self.dense, self.dropout)

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        return sigmoid(self.land_suitability(learned, area) + learned.arrays["head.bias"])[np.newaxis]

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        effect = self.neighbourhood_effect(learned, state, rows, columns) + learned.arrays["state_head.bias"]
        return self._fused(at_cells(static, rows, columns)[0], sigmoid(effect))

    def _fused(self, suitability: np.ndarray, neighbourhood: np.ndarray) -> np.ndarray:
        return suitability * neighbourhood


@dataclass(frozen=True, kw_only=True)
class WSUM(MUL):
    """The weighted sum of the two probabilities of `MUL`; the default weights are Feng's."""

    suitability_weight: float = 1.01
    neighbourhood_weight: float = 0.8

    traits: ClassVar[Traits] = Traits(dynamic=("alpha", "suitability_weight", "neighbourhood_weight"))

    def __post_init__(self) -> None:
        super().__post_init__()
        number("suitability_weight", self.suitability_weight, 0, 1e9)
        number("neighbourhood_weight", self.neighbourhood_weight, 0, 1e9)

    def _fused(self, suitability: np.ndarray, neighbourhood: np.ndarray) -> np.ndarray:
        return self.suitability_weight * suitability + self.neighbourhood_weight * neighbourhood

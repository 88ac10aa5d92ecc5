"""SEAF-CA: separate extraction and adaptive fusion (Xu, Guan, Yang, Xing, Chen and Wu)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..blocks import ALIGNMENT
from ..io.legend import CONVERTIBLE
from ..kernels.scoring import at_cells
from .convolutional import Convolutional
from .protocol import Area, Learned
from .scaling import sigmoid

if TYPE_CHECKING:
    from .nets.layers import Network


@dataclass(frozen=True, kw_only=True)
class SEAF(Convolutional):
    """Two convolutional paths, for drivers and for states, weighted by place. `Convolutional` has the options.

    Examples
    --------
    >>> SEAF(window=15).convolution
    'dense'
    >>> SEAF.paper().epochs
    100
    """

    static_layers: ClassVar[int] = 2

    def network(self, features: int) -> Network:
        from .nets.layers import DualPath

        return DualPath(features, self.window, self.dense, self.dropout)

    def fusion_weights(self, learned: Learned, area: Area) -> np.ndarray:
        """w_LS and w_NE, (2, row, column), on the tiles that hold a convertible cell."""
        from .nets.inference import Tiles, loaded

        wanted = (learned.roles == CONVERTIBLE)[area.state]
        places = np.stack(np.broadcast_arrays(area.y[:, np.newaxis], area.x))
        with loaded(self.network, learned) as (network, device):
            return Tiles.covering(wanted, ALIGNMENT).layers(network.weights, places, device)

    # logit = w_LS * ls + b + w_NE * ne, and only ne depends on the state.

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        weights = self.fusion_weights(learned, area)
        weights[0] = weights[0] * self.land_suitability(learned, area) + learned.arrays["head.bias"]
        return np.where((learned.roles == CONVERTIBLE)[area.state], weights, 0)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        fixed, logit = at_cells(static, rows, columns)
        logit *= self.neighbourhood_effect(learned, state, rows, columns)
        logit += fixed
        return sigmoid(logit)

"""SEAF-CA: separate extraction and adaptive fusion (Xu, Guan, Yang, Xing, Chen and Wu)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..blocks import ALIGNMENT
from ..errors import InputError, number, odd_window, one_of, whole
from ..io.legend import CONVERTIBLE
from ..kernels.scoring import fused_potential
from .protocol import Area, Arrays, Learned, Samples, check_shared_options, use_python_numbers

if TYPE_CHECKING:
    from .nets.layers import DualPath

# The network's input for each role. Beyond the study area lies open land, as in the paper.
LEVELS = np.array([0, 0.5, 1, 0], np.float32)
PAPER_RECIPE: dict[str, Any] = {
    "convolution": "window",
    "epochs": 100,
    "batch_size": 128,
    "learning_rate": 5e-4,
    "one_cycle": False,
    "dropout": 0.2,
    "augment": False,
}


@dataclass(frozen=True, kw_only=True)
class SEAF:
    """Two convolutional paths, for drivers and for states, weighted by place.

    Parameters
    ----------
    window
        The side of the square that both paths see: odd, from 5 to 25.
    convolution
        "window" pads inside each window, as the authors do. "dense" does not, so that neighbouring
        cells share their convolutions, and is far faster.
    alpha
        The exponent of the random factor `1 + (-ln u) ** alpha`.
    sample_rate, max_samples
        The share of the convertible cells to learn from, and the most cells.
    epochs, patience
        Training ends after `epochs`, or `patience` epochs after the best loss on a held-out tenth.
    batch_size, learning_rate, dropout
        For Adam. With `one_cycle` the rate rises to `learning_rate` and falls again.
    augment
        Whether to turn and mirror the windows at random.

    Examples
    --------
    >>> SEAF(window=15).convolution
    'dense'
    >>> SEAF.paper().epochs
    100
    """

    window: int = 9
    convolution: str = "dense"
    alpha: float = 0.05
    sample_rate: float = 0.05
    max_samples: int = 50_000
    epochs: int = 12
    patience: int = 10
    batch_size: int = 256
    learning_rate: float = 5e-3
    one_cycle: bool = True
    dropout: float = 0.0
    augment: bool = True

    driver_windows: ClassVar[bool] = True
    needs_neighbour: ClassVar[bool] = False
    static_layers: ClassVar[int] = 2

    def __post_init__(self) -> None:
        use_python_numbers(self)
        odd_window(self.window, 5, 25)
        one_of("convolution", self.convolution, ["dense", "window"])
        whole("epochs", self.epochs, 1)
        whole("patience", self.patience, 1)
        whole("batch_size", self.batch_size, 2)
        number("learning_rate", self.learning_rate, 1e-9, 1)
        number("dropout", self.dropout, 0, 0.9)
        check_shared_options(self)

    @classmethod
    def paper(cls, **options: Any) -> SEAF:
        """The paper's network and training recipe."""
        return cls(**(PAPER_RECIPE | options))

    def network(self, features: int) -> DualPath:
        """The untrained torch module."""
        from .nets.layers import DualPath

        return DualPath(features, self.window, self.convolution == "dense", self.dropout)

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        from .nets.training import train

        features = samples.features.shape[1]
        if features == 0:
            raise InputError("seaf needs at least one driver. Add one, or use the model 'logistic'.")
        inputs = samples.features, LEVELS[samples.roles][:, np.newaxis], samples.places
        return train(partial(self.network, features), inputs, samples.converted, self, seed, device)

    # The last layer is linear, so logit = w_LS * ls + b + w_NE * ne, and only ne depends on the state.

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        from .nets.inference import Tiles, loaded

        wanted = (learned.roles == CONVERTIBLE)[area.state]
        if not wanted.any():
            return np.zeros((self.static_layers, *wanted.shape), np.float32)
        places = np.stack(np.broadcast_arrays(area.y[:, np.newaxis], area.x))
        with loaded(self.network, learned) as (network, device):
            tiles = Tiles.covering(wanted, self._tile)
            suitability = tiles.layers(network.land_suitability, area.features.stack(), device)
            weights = Tiles.covering(wanted, ALIGNMENT).layers(network.weights, places, device)
        weights[0] = weights[0] * suitability[0] + learned.arrays["head.bias"]
        return np.where(wanted, weights, 0)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        from .nets.inference import Tiles, loaded

        levels = LEVELS[learned.roles]
        tiles = Tiles.holding(rows, columns, static.shape[1:], self._tile)
        # Every window of open land alone has the same effect, so one of them stands for all.
        tiles = tiles.sharing_blank(state, levels == 0)
        with loaded(self.network, learned) as (network, device):
            effects = tiles.run(network.neighbourhood_effect, state[np.newaxis], device, levels)
        return fused_potential(static, effects, tiles.slots, rows, columns)

    @property
    def _tile(self) -> int:
        return ALIGNMENT if self.convolution == "dense" else 1

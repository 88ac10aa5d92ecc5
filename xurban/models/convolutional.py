"""What SEAF-CA and its four baselines share: options, training, and running a path over a block."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..blocks import ALIGNMENT
from ..errors import InputError, number, odd_window, one_of, switch, whole
from ..io.legend import CONVERTIBLE
from .protocol import Area, Arrays, Learned, Samples, check_shared_options, use_python_numbers
from .soundness import require, require_shapes

if TYPE_CHECKING:
    from .fitted import FittedModel
    from .nets.layers import Network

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
class Convolutional(ABC):
    """The options of `SEAF`, `SE`, `JE`, `MUL` and `WSUM`.

    Parameters
    ----------
    window
        The side of the square that the network sees: odd, from 5 to 25.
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

    def __post_init__(self) -> None:
        use_python_numbers(self)
        odd_window(self.window, 5, 25)
        one_of("convolution", self.convolution, ["dense", "window"])
        whole("epochs", self.epochs, 1)
        whole("patience", self.patience, 1)
        whole("batch_size", self.batch_size, 2)
        number("learning_rate", self.learning_rate, 1e-9, 1)
        number("dropout", self.dropout, 0, 0.9)
        switch("one_cycle", self.one_cycle)
        switch("augment", self.augment)
        check_shared_options(self)

    @classmethod
    def paper(cls, **options: Any) -> Self:
        """The paper's network and training recipe."""
        return cls(**(PAPER_RECIPE | options))

    @abstractmethod
    def network(self, features: int) -> Network:
        """The untrained torch module."""

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        from .nets.training import train

        features = samples.features.shape[1]
        if features == 0:
            raise InputError(
                f"{type(self).__name__.lower()} needs at least one driver. Add one, or use the model 'logistic'."
            )
        inputs = samples.features, LEVELS[samples.roles][:, np.newaxis], samples.places
        return train(partial(self.network, features), inputs, samples.converted, self, seed, device)

    def check_learned(self, fitted: FittedModel) -> None:
        from .nets.training import seeded

        arrays, features = fitted.arrays, len(fitted.features)
        # So that the network which is built to compare with is no larger than the file.
        require(0 < features < sum(array.size for array in arrays.values()), "its network is not for its drivers")
        for name, value in seeded(partial(self.network, features), 0).state_dict().items():
            require_shapes(arrays, {name: tuple(value.shape)}, value.numpy().dtype.name)

    # The heads are linear, so each of two separate paths comes down to one number a cell, without the bias.

    def land_suitability(self, learned: Learned, area: Area) -> np.ndarray:
        from .nets.inference import Tiles, loaded
        from .nets.layers import read_out

        wanted = (learned.roles == CONVERTIBLE)[area.state]
        with loaded(self.network, learned) as (network, device):
            return Tiles.covering(wanted, self.tile).layers(
                lambda drivers: read_out(network.head, network.suitability(drivers)), area.features.stack(), device
            )[0]

    def neighbourhood_effect(
        self, learned: Learned, state: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        from .nets.inference import Tiles, loaded
        from .nets.layers import read_out
        from .nets.sparse import read_out_at

        levels = LEVELS[learned.roles]
        with loaded(self.network, learned) as (network, device):
            path, head = network.neighbourhood, network.state_head
            if device.type == "cpu" and path.dense and path.side == 1:
                return read_out_at(path, head.weight, state, levels, rows, columns)
            shape = tuple(size - self.window + 1 for size in state.shape)
            # Every window of open land alone has the same effect, so one of them stands for all.
            tiles = Tiles.holding(rows, columns, shape, self.tile).sharing_blank(state, levels == 0)
            effects = tiles.run(lambda states: read_out(head, path(states)), [state[np.newaxis]], device, levels)
        return tiles.at(effects, rows, columns)

    @property
    def dense(self) -> bool:
        return self.convolution == "dense"

    @property
    def tile(self) -> int:
        return ALIGNMENT if self.dense else 1

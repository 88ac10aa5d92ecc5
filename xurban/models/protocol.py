"""What a model is, and what it is given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from ..errors import number, whole
from .scaling import Features

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Samples:
    """Convertible cells of the fit period's first map, as many that became urban as did not."""

    features: np.ndarray  # (sample, feature, row, column), 0 to 1; 1 x 1 without driver windows
    roles: np.ndarray  # (sample, row, column): 0 convertible, 1 frozen, 2 urban, 3 nodata
    places: np.ndarray  # (sample, 2): y and x, 0 to 1
    converted: np.ndarray  # (sample,), boolean
    prevalence: float  # the share of all convertible cells that became urban


@dataclass(frozen=True)
class Learned:
    """What `learn` returned, with what is needed to apply it to a landscape."""

    arrays: Arrays
    features: int  # how many it learned from
    roles: np.ndarray  # the role of each state byte, as in `Samples.roles`
    device: str
    digest: str  # of the model and its arrays, for caches


@dataclass(frozen=True)
class Area:
    """A rectangle of the grid, whose first row and column are multiples of 16."""

    features: Features  # with a halo if the model has driver windows
    state: np.ndarray  # the bytes of the run's first map, without a halo
    y: np.ndarray  # by row, 0 to 1
    x: np.ndarray  # by column, 0 to 1


@runtime_checkable
class Model(Protocol):
    """A model's options, with its formulas as methods. The attributes are saved as JSON.

    A cell's values must not depend on which other cells are computed with it.
    """

    @property
    def window(self) -> int:
        """The side of the square of cells that `score` looks at; odd."""

    @property
    def alpha(self) -> float:
        """The exponent of the random factor."""

    @property
    def sample_rate(self) -> float:
        """The share of the convertible cells to learn from."""

    @property
    def max_samples(self) -> int:
        """The most cells to learn from."""

    @property
    def driver_windows(self) -> bool:
        """Whether it looks at the drivers in the whole window, or at the cell only."""

    @property
    def needs_neighbour(self) -> bool:
        """Whether a cell with no urban cell in its window always scores zero."""

    @property
    def static_layers(self) -> int:
        """How many layers `static` gives."""

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        """The model's parameters."""

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        """What depends on drivers alone, (layer, row, column). Layer 0 ranks cells that score zero."""

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """The potential, zero or more, of the given cells of a block.

        `state` has a halo, so a cell's window is `state[row : row + window, column : column + window]`.
        """


def use_python_numbers(model: Model) -> None:
    """NumPy's small integers would overflow in index arithmetic, and torch refuses them."""
    for option, value in vars(model).items():
        if isinstance(value, np.generic):
            object.__setattr__(model, option, value.item())


def check_shared_options(model: Model) -> None:
    number("alpha", model.alpha, 0, 10)
    number("sample_rate", model.sample_rate, 0, 1)
    whole("max_samples", model.max_samples, 2)

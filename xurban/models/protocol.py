"""What a model is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..errors import number, whole
from .classes import Classes
from .scaling import Features

Arrays = dict[str, np.ndarray]


class Gain(NamedTuple):
    """The sampled cells that could have taken one class."""

    features: np.ndarray  # (sample, feature)
    converted: np.ndarray
    weights: np.ndarray | None  # under which half converted; None if all are equal
    prevalence: float  # the share of all such cells that did
    squares: np.ndarray

    @property
    def learnable(self) -> bool:
        return 0 < self.converted.sum() < self.converted.size

    def thinned(self, seed: int) -> np.ndarray:
        """Positions, some of them repeated, that stand in for the weights."""
        if self.weights is None:
            return np.arange(self.converted.size)
        points = np.arange(round(self.weights.sum())) + np.random.default_rng(seed).uniform(0.01, 0.99)
        return np.searchsorted(np.cumsum(self.weights), points)


@dataclass(frozen=True)
class Samples:
    """Cells of the fit period's first map that could change.

    For urban gain, as many became urban as did not. For all classes, there are as many of each
    class of the last map that changed to it as that kept it, as far as there are such cells.
    """

    features: np.ndarray  # (sample, feature, row, column), 0 to 1; 1 x 1 without driver windows
    roles: np.ndarray  # (sample, row, column): 0 convertible, 1 frozen, 2 urban, 3 nodata
    places: np.ndarray  # (sample, 2): y and x, 0 to 1
    converted: np.ndarray  # (sample,), boolean
    prevalence: float  # the share of all such cells that converted
    classes: Classes
    states: np.ndarray  # as `roles`, but positions in `classes.names`
    after: np.ndarray  # (sample,): the position of the class that it ended as
    weights: np.ndarray  # (sample,): how many cells it stands for
    inputs: Sequence[str]  # each feature's name
    squares: np.ndarray  # (sample,): the number of the square of the grid that it lies in
    years: int  # of the fit period

    @property
    def before(self) -> np.ndarray:
        return self.states[:, self.states.shape[1] // 2, self.states.shape[2] // 2]

    def gain(self, target: int) -> Gain:
        """`target` is a position in `classes.names`."""
        features = self.features[:, :, self.features.shape[2] // 2, self.features.shape[3] // 2]
        if self.classes.change == "urban":
            return Gain(features, self.converted, None, self.prevalence, self.squares)
        could = self.before != target
        did, weights = self.after[could] == target, self.weights[could]
        cells = np.bincount(did, weights, 2)
        return Gain(
            features[could],
            did,
            weights / cells[did.astype(int)] * did.sum(),
            cells[1] / (cells.sum() or 1),
            self.squares[could],
        )


@dataclass(frozen=True)
class Learned:
    """What `learn` returned, with what is needed to apply it to a landscape."""

    arrays: Arrays
    features: int  # how many it learned from
    roles: np.ndarray  # the role of each state byte, as in `Samples.roles`
    device: str
    digest: str  # of the model and its arrays, for caches
    classes: Classes
    inputs: Sequence[str]  # the names of its layers


@dataclass(frozen=True)
class Area:
    """A rectangle of the grid, whose first row and column are multiples of 16."""

    features: Features  # with a halo if the model has driver windows
    state: np.ndarray  # the bytes of the run's first map, without a halo
    y: np.ndarray  # by row, 0 to 1
    x: np.ndarray  # by column, 0 to 1


@dataclass(frozen=True)
class Traits:
    """What a model may say of itself beyond `Model`, in an attribute `traits`."""

    changes: tuple[str, ...] = ("urban",)  # what it can model, the default first
    drivers: Sequence[str] | None = None  # the drivers that it is tied to
    dynamic: tuple[str, ...] = ("alpha",)  # the options that neither `learn` nor `static` reads
    context: bool = False  # whether it learns from every map, and from layers that are derived from them
    reads_classes: bool = False  # whether it tells classes of one role apart
    sample_windows: bool = True  # whether `learn` looks beyond the centre cell
    static_windows: bool = False  # whether `static` keeps the halo of the drivers
    attractors: Callable[[Classes], np.ndarray] | None = None  # the bytes that `needs_neighbour` means
    threshold: float | None = None  # potential x random factor that converts a cell, in place of demand
    seeding: float = 0  # a score of -P becomes P x r x seeding if a step's draw r is below P, and else zero
    roulette: bool = False  # draws in proportion to potential, in place of the random factor
    tables: Callable[[Any], dict[str, Any]] | None = None  # readable results, from the fitted model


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
    def static_layers(self) -> int | Callable[[Learned], int]:
        """How many layers `static` gives."""

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        """The model's parameters."""

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        """What depends on drivers alone, (layer, row, column).

        The first layers, one for each target class, rank the cells that score zero."""

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """The potential, zero or more, of the given cells of a block: (cell,) or (target, cell).

        `state` has a halo, so a cell's window is `state[row : row + window, column : column + window]`.
        """


def traits_of(model: Model) -> Traits:
    return getattr(model, "traits", Traits())


def require_classes_known(model: Model, classes: Classes) -> None:
    """Refuses weights for classes that there are not."""
    if attractors := traits_of(model).attractors:
        attractors(classes)


def use_python_numbers(model: object) -> None:
    """NumPy's small integers would overflow in index arithmetic, and torch refuses them."""
    for option, value in vars(model).items():
        object.__setattr__(model, option, plain(value))


def plain(value: Any) -> Any:
    """In Python's own types. A mapping is copied, so that a model does not follow later edits."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def check_shared_options(model: Any) -> None:
    number("alpha", model.alpha, 0, 10)
    number("sample_rate", model.sample_rate, 0, 1)
    whole("max_samples", model.max_samples, 2)
    if (threshold := traits_of(model).threshold) is not None:
        number("threshold", threshold, 1e-9)

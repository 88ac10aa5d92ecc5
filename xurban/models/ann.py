"""ANN-CA, after Li and Yeh (2002): a network sees a cell's drivers, its neighbourhood and its class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..kernels.scoring import at_cells
from . import perceptron
from .neighbourhood import UNIT, Neighbourhood, check_neighbourhood
from .protocol import Area, Arrays, Learned, Samples, Traits, check_shared_options, use_python_numbers
from .soundness import require_shapes

if TYPE_CHECKING:
    from .fitted import FittedModel

CELLS_AT_ONCE = 2**15


@dataclass(frozen=True, kw_only=True)
class ANN:
    """One sigmoid hidden layer, with an output for urban land or for each class.

    Parameters
    ----------
    window, neighbourhood
        The side and shape, as in `Classic`, of the neighbourhood whose class shares are inputs.
    hidden, iterations
        The hidden units, and the most iterations of L-BFGS.
    alpha
        The exponent of the random factor `1 + (-ln u) ** alpha`.
    threshold
        If given, a cell takes its best class if output x random factor reaches it, and there is no demand.
        The random factor is about 2 at the default alpha.
    sample_rate, max_samples
        The share of the cells that may change to learn from, and the most cells.

    Examples
    --------
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.fit("ann", change="all").targets
    ['farmland', 'forest', 'urban']
    """

    window: int = 7
    neighbourhood: str | None = None
    hidden: int = 12
    iterations: int = 150
    alpha: float = 0.05
    threshold: float | None = None
    sample_rate: float = 0.05
    max_samples: int = 20_000

    driver_windows: ClassVar[bool] = False
    needs_neighbour: ClassVar[bool] = False

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_neighbourhood(self.window, self.neighbourhood, widest=101)
        perceptron.check_size(self.hidden, self.iterations)
        check_shared_options(self)

    @property
    def traits(self) -> Traits:
        return Traits(
            changes=("urban", "all"), dynamic=("alpha", "threshold"), reads_classes=True, threshold=self.threshold
        )

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        classes, cells = samples.classes, Neighbourhood.of(self.neighbourhood, self.window).cells
        known = range(len(classes.names))
        shares = [np.einsum("nij,ij->n", samples.states == own, cells) / cells.sum() for own in known]
        inputs = np.column_stack([samples.features[:, :, 0, 0], *shares, samples.before[:, np.newaxis] == known])
        labels = samples.after[:, np.newaxis] == classes.targets
        # Of each class, the cells that changed weigh as much as those that did not.
        stratum = 2 * samples.before.astype(int) + samples.converted
        weights = samples.weights / np.bincount(stratum, samples.weights)[stratum]
        weights *= np.bincount(samples.before)[samples.before]
        if classes.change == "urban":
            weights = np.ones_like(weights)
        return perceptron.train(inputs, labels, weights, self.hidden, self.iterations, seed)

    def check_learned(self, fitted: FittedModel) -> None:
        inputs = len(fitted.features) + 2 * len(fitted.history.classes or ())
        require_shapes(fitted.arrays, perceptron.shapes(inputs, self.hidden, len(fitted.targets)))

    def static_layers(self, learned: Learned) -> int:
        return max(learned.features, 1)

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        return area.features.stack() if learned.features else np.zeros((1, *area.state.shape), np.float32)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        classes, halo = learned.classes, self.window // 2
        members = classes.by_byte == np.arange(len(classes.names))[:, np.newaxis]
        neighbourhood, scores = Neighbourhood.of(self.neighbourhood, self.window), []
        for start in range(0, rows.size, CELLS_AT_ONCE):
            some = rows[start : start + CELLS_AT_ONCE], columns[start : start + CELLS_AT_ONCE]
            own = state.ravel().take((some[0] + halo) * state.shape[1] + some[1] + halo)
            inputs = [
                at_cells(static[: learned.features], *some),
                neighbourhood.shares(state, members * UNIT, *some),
                members.take(own, axis=1),
            ]
            scores.append(perceptron.outputs(learned.arrays, np.concatenate(inputs, dtype=np.float32)))
        return np.concatenate(scores, axis=1)

"""The classic constrained automaton: suitability x neighbourhood x random factor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from ..errors import number, odd_window
from ..io.legend import URBAN
from ..kernels.scoring import share_times_suitability
from .protocol import Area, Arrays, Learned, Samples, check_shared_options, use_python_numbers


@dataclass(frozen=True, kw_only=True)
class Logistic:
    """A logistic regression on the drivers, times the urban share of the neighbourhood.

    Parameters
    ----------
    window
        The side of the neighbourhood, odd.
    alpha
        The exponent of the random factor `1 + (-ln u) ** alpha`.
    penalty
        The strength of the ridge penalty on the coefficients of the scaled drivers.
    sample_rate, max_samples
        The share of the convertible cells to learn from, and the most cells.

    Examples
    --------
    >>> Logistic(window=5).window
    5
    """

    window: int = 3
    alpha: float = 0.05
    penalty: float = 0.1
    sample_rate: float = 0.05
    max_samples: int = 50_000

    driver_windows: ClassVar[bool] = False
    needs_neighbour: ClassVar[bool] = True
    static_layers: ClassVar[int] = 1

    def __post_init__(self) -> None:
        use_python_numbers(self)
        odd_window(self.window, 3, 101)
        number("penalty", self.penalty, 1e-9)
        check_shared_options(self)

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        from sklearn.linear_model import LogisticRegression

        features = samples.features[:, :, 0, 0].astype(np.float64)
        coefficients, intercept = np.zeros(0), 0.0
        if features.size:
            regression = LogisticRegression(C=1 / self.penalty, solver="newton-cholesky", tol=1e-8)
            with threadpool_limits(1):  # the thread count changes how sums are rounded
                regression.fit(features, samples.converted)
            coefficients, intercept = regression.coef_[0], regression.intercept_[0]
        # The sample is half conversions; this makes the output a probability for all cells.
        intercept += np.log(samples.prevalence / (1 - samples.prevalence))
        return {"coefficients": coefficients.astype(np.float32), "intercept": np.array([intercept], np.float32)}

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        arrays = learned.arrays
        return area.features.weighted_sum(arrays["coefficients"], arrays["intercept"][0])[np.newaxis]

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        return share_times_suitability(state, (learned.roles == URBAN).view(np.uint8), static[0], rows, columns)

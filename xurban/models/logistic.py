"""The classic constrained automaton: a logistic regression x neighbourhood x random factor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..errors import number
from ..kernels.scoring import at_cells, times_sigmoid
from .classic import Classic
from .protocol import Area, Arrays, Gain, Learned, Samples, Traits
from .soundness import require_shapes

if TYPE_CHECKING:
    from .fitted import FittedModel

# The logit of a class that no cell took in the fit period.
UNSEEN = -15


@dataclass(frozen=True, kw_only=True)
class Logistic(Classic):
    """A logistic regression on the drivers, times the urban share of the neighbourhood.

    Parameters
    ----------
    window, neighbourhood, weights, alpha
        As in `Classic`.
    penalty
        The strength of the ridge penalty on the coefficients of the scaled drivers.
    sample_rate, max_samples
        The share of the cells that may change to learn from, and the most cells.

    Examples
    --------
    >>> Logistic(window=5).window
    5
    """

    penalty: float = 0.1
    sample_rate: float = 0.05
    max_samples: int = 50_000

    def __post_init__(self) -> None:
        super().__post_init__()
        number("penalty", self.penalty, 1e-9)

    @property
    def traits(self) -> Traits:
        return replace(super().traits, tables=self.tables)

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        fits = np.array([self.regress(samples.gain(target)) for target in samples.classes.targets], np.float32)
        return {
            "coefficients": fits[0, 1:] if samples.classes.change == "urban" else fits[:, 1:],
            "intercept": fits[:, 0],
        }

    def regress(self, gain: Gain) -> np.ndarray:
        """The intercept, then the coefficients."""
        from sklearn.linear_model import LogisticRegression

        fitted = np.zeros(1 + gain.features.shape[1])
        if not gain.learnable:
            fitted[0] = UNSEEN
            return fitted
        if gain.features.size:
            regression = LogisticRegression(solver="newton-cholesky", tol=1e-8)
            # scikit-learn 1.10 replaces C with its inverse.
            regression.set_params(
                **{"alpha": self.penalty} if hasattr(regression, "alpha") else {"C": 1 / self.penalty}
            )
            with threadpool_limits(1):  # the thread count changes how sums are rounded
                regression.fit(gain.features.astype(np.float64), gain.converted, gain.weights)
            fitted[:] = *regression.intercept_, *regression.coef_[0]
        # The sample is half conversions; this makes the output a probability for all cells.
        fitted[0] += np.log(gain.prevalence / (1 - gain.prevalence))
        return fitted

    def check_learned(self, fitted: FittedModel) -> None:
        targets, features = len(fitted.targets), len(fitted.features)
        shape = (features,) if fitted.change == "urban" else (targets, features)
        require_shapes(fitted.arrays, {"coefficients": shape, "intercept": (targets,)})

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        fits = zip(np.atleast_2d(learned.arrays["coefficients"]), learned.arrays["intercept"], strict=True)
        logits = [area.features.weighted_sum(*fit) for fit in fits]
        return logits[0][np.newaxis] if len(logits) == 1 else np.stack(logits)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        scores = self.attraction(learned, state, rows, columns)
        times_sigmoid(at_cells(static, rows, columns).ravel(), scores.ravel())
        return scores

    def tables(self, fitted: FittedModel) -> dict[str, Any]:
        values = np.column_stack([np.atleast_2d(fitted.arrays["coefficients"]), fitted.arrays["intercept"]])
        return {"coefficients": pd.DataFrame(values.T, [*fitted.features, "constant"], fitted.targets)}

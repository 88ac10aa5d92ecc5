"""Any scikit-learn classifier as the suitability of a classic automaton."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from ..errors import InputError
from .classic import Classic
from .protocol import Area, Gain, Learned, Samples
from .soundness import require
from .trees import Forest, check_forests

if TYPE_CHECKING:
    from .fitted import FittedModel

BATCH = 4096  # one shape, so that a cell's bits do not depend on the others


@dataclass(frozen=True, kw_only=True)
class PerClass(Classic):
    """A classifier for each target class, trained on which cells became that class."""

    sample_rate: float = 0.05
    max_samples: int = 50_000

    def unfitted(self) -> Any:
        raise NotImplementedError

    def learn(self, samples: Samples, seed: int, device: str) -> dict[str, Any]:
        if samples.features.shape[1] == 0:
            raise InputError("A classifier needs at least one driver. Add one, or use the model 'logistic'.")
        learned: dict[str, Any] = {}
        for number, target in enumerate(samples.classes.targets):
            if (gain := samples.gain(target)).learnable:
                estimator = _fitted(self.unfitted(), gain, seed)
                forest = Forest.of(estimator)
                learned |= forest.arrays(f"forest{number}") if forest else {f"estimator{number}": estimator}
        return learned

    def check_learned(self, fitted: FittedModel) -> None:
        require(all(name.startswith("forest") for name in fitted.arrays), "it holds arrays that are not trees")
        check_forests(fitted.arrays, len(fitted.features))

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        wanted = np.flatnonzero(learned.classes.may_change[area.state])
        features = area.features.at(wanted)
        layers = np.zeros((self.static_layers(learned), *area.state.shape), np.float32)
        for number, layer in enumerate(layers):
            if f"forest{number}.nodes" in learned.arrays:
                layer.ravel()[wanted] = Forest.stored(learned.arrays, f"forest{number}").probability(features)
            elif f"estimator{number}" in learned.arrays and wanted.size:
                layer.ravel()[wanted] = _probability(learned.arrays[f"estimator{number}"], features)
        return layers


@dataclass(frozen=True)
class Classifier(PerClass):
    """A scikit-learn classifier's probability, times the neighbourhood. `fit` also takes the classifier itself.

    Parameters
    ----------
    estimator
        It is cloned and fitted on the scaled drivers. Trees, forests and boosted trees become arrays,
        which run faster and can be saved; any other runs as it is, and cannot be saved.
    window, neighbourhood, weights, alpha, sample_rate, max_samples
        As in `Logistic`.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> ds = xurban.tutorial.open_dataset("synthetic", size=100)
    >>> ds.urban.fit(Classifier(RandomForestClassifier(10), window=5)).name
    'classifier'
    """

    estimator: Any

    def unfitted(self) -> Any:
        from sklearn.base import clone

        if not is_classifier(self.estimator):
            raise InputError(
                "estimator must be a scikit-learn classifier with predict_proba or decision_function, "
                f"not {self.estimator!r}. A loaded model keeps only its description."
            )
        return clone(self.estimator)


def is_classifier(given: object) -> bool:
    answers = hasattr(given, "predict_proba") or hasattr(given, "decision_function")
    return answers and hasattr(given, "get_params") and not isinstance(given, type)


def _fitted(estimator: Any, gain: Gain, seed: int) -> Any:
    unseeded = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
    estimator.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    # Not every classifier takes weights, so the sample is thinned in proportion to them.
    chosen = gain.thinned(seed)
    with threadpool_limits(1):  # the thread count changes how sums are rounded
        estimator.fit(gain.features[chosen].astype(np.float64), gain.converted[chosen])
    return getattr(estimator, "best_estimator_", estimator)  # a search also holds its timings, which vary


def _probability(estimator: Any, features: np.ndarray) -> np.ndarray:
    count = features.shape[1]
    batches = np.pad(features.T.astype(np.float64), [(0, -count % BATCH), (0, 0)]).reshape(-1, BATCH, len(features))
    if hasattr(estimator, "predict_proba"):
        return np.concatenate([estimator.predict_proba(batch)[:, 1] for batch in batches])[:count]
    return expit(np.concatenate([estimator.decision_function(batch) for batch in batches]))[:count]

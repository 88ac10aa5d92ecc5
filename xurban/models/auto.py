"""The default model: boosted trees and a small network on a cell's surroundings and their recent change."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from ..drivers import context
from ..errors import number, switch, whole
from ..kernels.context import FULL
from ..kernels.scoring import at_cells
from . import perceptron
from .classes import Classes
from .logistic import UNSEEN
from .neighbourhood import Neighbourhood, counts_of
from .protocol import Area, Arrays, Gain, Learned, Samples, Traits, check_shared_options, use_python_numbers
from .soundness import require, require_shapes
from .trees import Forest, check_forests

if TYPE_CHECKING:
    from .fitted import FittedModel

# Each of the forests holds out another fifth of the grid's squares, to see when more trees stop helping.
FORESTS, FOLDS = 2, 5
BOOSTING = {"learning_rate": 0.1, "max_leaf_nodes": 24, "l2_regularization": 10, "max_features": 0.4, "max_bins": 63}
NETWORK = {"hidden": 12, "iterations": 60, "penalty": 20}
NETWORK_SAMPLES = 50_000
DEFAULT_FEEDBACK = 2.0
# Growth clusters more than the trees expect; far more so if two maps gave them no history to learn from.
DEFAULT_MOMENTUM = {True: 0.3, False: 0.7}
SMALLEST_LOGIT = -40


@dataclass(frozen=True, kw_only=True)
class Auto:
    """Learns from every map up to `end`, and tunes itself on them.

    Parameters
    ----------
    feedback
        What the logit gains if the 21 x 21 cells around a cell all take a class in the run. By default
        it is chosen by a back-test inside the fit period, where there are three maps or more.
    momentum
        The weight in the logit of `ln(1 + recent gain nearby / the landscape's)`.
        By default 0.7 with two maps, and 0.3 with more.
    realistic
        Whether to fit the `Pattern` that gives runs with noise the fit period's growth types and patch sizes.
    trees
        The most trees in each of two forests.
    alpha
        The exponent of the random factor `1 + (-ln u) ** alpha`.
    sample_rate, max_samples
        The share of the cells that may change to learn from, and the most cells.

    Examples
    --------
    >>> model = xurban.tutorial.open_dataset("synthetic", size=100).urban.fit(end=2005)
    >>> model.name, model.pattern.outlying < 0.5
    ('auto', True)
    """

    feedback: float | None = None
    momentum: float | None = None
    realistic: bool = True
    trees: int = 100
    alpha: float = 0.6
    sample_rate: float = 0.25
    max_samples: int = 120_000

    window: ClassVar[int] = context.FEEDBACK_WINDOW
    driver_windows: ClassVar[bool] = False
    needs_neighbour: ClassVar[bool] = False
    traits: ClassVar[Traits] = Traits(
        changes=("urban", "all"),
        dynamic=("alpha", "feedback", "realistic"),
        context=True,
        reads_classes=True,
        sample_windows=False,
    )

    def __post_init__(self) -> None:
        use_python_numbers(self)
        for name in ("feedback", "momentum"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), -50, 50)
        switch("realistic", self.realistic)
        whole("trees", self.trees, 1, 10_000)
        check_shared_options(self)

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        gains = {
            i: gain for i, target in enumerate(samples.classes.targets) if (gain := samples.gain(target)).learnable
        }
        jobs = (delayed(self._boosted)(gain, fold, seed) for gain in gains.values() for fold in range(FORESTS))
        forests = Parallel(-1, "threading")(jobs)
        arrays: Arrays = {}
        rates, shifts = np.ones((2, len(samples.classes.targets)), np.float32)
        for i, (number_, gain) in enumerate(gains.items()):
            # The sample is half conversions; this makes the output a probability for all cells.
            shifts[number_] = np.log(gain.prevalence / (1 - gain.prevalence))
            arrays |= Forest.mean(forests[i * FORESTS : (i + 1) * FORESTS]).arrays(f"forest{number_}")
            arrays |= {f"network{number_}.{name}": layer for name, layer in _network(gain, seed).items()}
            rates[number_] = gain.prevalence / samples.years
        recent = samples.features[:, samples.inputs.index(context.layer_name(context.gain_theme(None), 3))]
        momentum = DEFAULT_MOMENTUM[bool((recent < 1).any())] if self.momentum is None else self.momentum
        return arrays | {"rates": rates, "shifts": shifts, "momentum": np.array([momentum], np.float32)}

    def _boosted(self, gain: Gain, fold: int, seed: int) -> Forest:
        from sklearn.ensemble import HistGradientBoostingClassifier

        def weights(part: np.ndarray) -> np.ndarray | None:
            # Given weights, even equal ones, scikit-learn sorts a feature again for each of its bins.
            return None if gain.weights is None else gain.weights[part]

        held = np.random.default_rng(seed).permutation(np.arange(gain.squares.max() + 1) % FOLDS)[gain.squares] == fold
        validation: dict[str, Any] = {}
        if all(np.bincount(gain.converted[part], minlength=2).min() >= 10 for part in (held, ~held)):
            validation = {
                "X_val": gain.features[held],
                "y_val": gain.converted[held],
                "sample_weight_val": weights(held),
            }
        learning = ~held if validation else np.ones_like(held)
        booster = HistGradientBoostingClassifier(
            max_iter=self.trees if validation else min(self.trees, 20),
            min_samples_leaf=int(np.clip(learning.sum() // 100, 3, 100)),
            early_stopping=bool(validation),
            n_iter_no_change=8,
            random_state=(seed + fold) % 2**32,
            **BOOSTING,
        )
        with threadpool_limits(1, "openmp"):  # the thread count changes how sums are rounded
            booster.fit(gain.features[learning], gain.converted[learning], weights(learning), **validation)
        forest = Forest.of(booster)
        assert forest is not None
        return forest

    def check_learned(self, fitted: FittedModel) -> None:
        arrays, features = fitted.arrays, len(fitted.features)
        names: list[str | None] = [None] if fitted.change == "urban" else [*fitted.targets]
        require_shapes(arrays, {"rates": (len(names),), "shifts": (len(names),), "momentum": (1,)})
        require((arrays["rates"] > 1e-24).all(), "its rates of growth are not above zero")
        check_forests(arrays, features)
        for i, name in enumerate(names):
            require({*_recent_layers(name), _share_layer(name)} <= set(fitted.context), "it lacks layers of past maps")
            if f"forest{i}.nodes" in arrays:
                require_shapes(arrays, perceptron.shapes(features, NETWORK["hidden"], 1, f"network{i}."))

    def static_layers(self, learned: Learned) -> int:
        """Each target's logit, and then its share of the feedback window at the start."""
        return 2 * len(learned.classes.targets)

    def static(self, learned: Learned, area: Area) -> np.ndarray:
        given, arrays = dict(zip(learned.inputs, area.features.drivers, strict=True)), learned.arrays
        wanted = np.flatnonzero(learned.classes.may_change[area.state])
        features, names = area.features.at(wanted), _target_names(learned.classes)
        layers = np.zeros((2, len(names), area.state.size), np.float32)
        for i, name in enumerate(names):
            logit = _logit(arrays, i, features) if f"forest{i}.nodes" in arrays else UNSEEN
            recent = [given[layer].take(wanted) for layer in _recent_layers(name)]
            rate = (
                np.mean(recent, axis=0, dtype=np.float32) * (recent[0] != context.UNKNOWN) / (FULL * arrays["rates"][i])
            )
            layers[0, i, wanted] = np.maximum(logit + arrays["momentum"] * np.log1p(rate), SMALLEST_LOGIT)
            layers[1, i] = given[_share_layer(name)].ravel() / np.float32(FULL)
        return layers.reshape(-1, *area.state.shape)

    def score(
        self, learned: Learned, state: np.ndarray, static: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        logits, at_start = at_cells(static, rows, columns).reshape(2, -1, rows.size)
        if feedback := DEFAULT_FEEDBACK if self.feedback is None else self.feedback:
            shares = Neighbourhood.of(None, self.window).shares(state, counts_of(None, learned.classes), rows, columns)
            logits += np.float32(feedback) * (shares * np.float32(1 - self.window**-2) - at_start)
        # Odds, as a probability's ceiling of one would flatten the differences that a pattern's factors act on.
        return np.exp(np.minimum(logits, 30, out=logits), out=logits)


def _network(gain: Gain, seed: int) -> Arrays:
    """Smoother than trees, which pays where growth is rare. It reads roots, as small shares matter most."""
    some = slice(None, None, -(-gain.converted.size // NETWORK_SAMPLES))
    weights = np.ones(gain.converted.size) if gain.weights is None else gain.weights
    return perceptron.train(np.sqrt(gain.features[some]), gain.converted[some], weights[some], seed=seed, **NETWORK)


def _logit(arrays: Arrays, target: int, features: np.ndarray) -> np.ndarray:
    layers = {name: arrays[f"network{target}.{name}"] for name in ("hidden", "output")}
    chance = perceptron.outputs(layers, np.sqrt(features))[0].clip(1e-9, 1 - 1e-6)
    both = Forest.stored(arrays, f"forest{target}").raw(features) + np.log(chance / (1 - chance))
    return both / 2 + arrays["shifts"][target]


def _recent_layers(name: str | None) -> list[str]:
    windows = context.MOMENTUM_WINDOWS if name is None else context.CLASS_MOMENTUM_WINDOWS
    return [context.layer_name(context.gain_theme(name), side) for side in windows]


def _share_layer(name: str | None) -> str:
    return context.layer_name(context.share_theme(name), context.FEEDBACK_WINDOW)


def _target_names(classes: Classes) -> list[str | None]:
    return [None] if classes.change == "urban" else [classes.names[target] for target in classes.targets]

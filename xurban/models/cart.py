"""CART-CA: decision trees weigh the drivers of a logistic automaton."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ..errors import InputError, number, whole
from .logistic import Logistic
from .protocol import Arrays, Gain, Samples, Traits
from .soundness import require_shapes
from .trees import Forest

if TYPE_CHECKING:
    from .fitted import FittedModel

RULE_LEAVES = 12


@dataclass(frozen=True, kw_only=True)
class CART(Logistic):
    """Bagged, pruned Gini trees give importances; a logistic regression that trusts them gives the suitability.

    Parameters
    ----------
    trees
        How many bootstrap samples get a tree.
    pruning
        The cost of a leaf in cost-complexity pruning, in Gini impurity.
    least_importance
        Drivers with a smaller share of the importance are dropped.
    penalty
        The ridge penalty on a driver of average importance. It is inversely proportional to importance.
    threshold
        If given, every cell whose potential x random factor reaches it converts, and there is no demand.
        The paper's is 0.2.
    window, neighbourhood, weights, alpha, sample_rate, max_samples
        As in `Logistic`.

    Examples
    --------
    >>> model = xurban.tutorial.open_dataset("synthetic").urban.fit("cart", trees=5)
    >>> model.tables["importances"].idxmax()
    'to_roads'
    """

    alpha: float = 0.7
    sample_rate: float = 0.2
    trees: int = 20
    pruning: float = 5e-4
    least_importance: float = 0.01
    threshold: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("trees", self.trees, 1, 10_000)
        number("pruning", self.pruning, 0, 0.5)
        number("least_importance", self.least_importance, 0, 1)

    @property
    def traits(self) -> Traits:
        return replace(super().traits, changes=("urban",), threshold=self.threshold)

    def learn(self, samples: Samples, seed: int, device: str) -> Arrays:
        gain = samples.gain(samples.classes.targets[0])
        if not gain.features.size:
            raise InputError("cart needs at least one driver. Add one, or use the model 'logistic'.")
        rng, size = np.random.default_rng(seed), len(gain.converted)
        draws = (
            (np.bincount(rng.integers(size, size=size), minlength=size), rng.integers(2**31)) for _ in range(self.trees)
        )
        trees = Parallel(-1, "threading")(delayed(self._tree)(gain, *draw) for draw in draws)
        importances = np.mean([tree.feature_importances_ for tree in trees], axis=0)
        importances /= importances.sum() or 1
        kept = (importances > 0) & (importances >= min(self.least_importance, importances.max()))
        # Stretching a feature by s divides the ridge penalty on its effect by s squared.
        stretch = np.sqrt(importances[kept] * kept.sum())
        intercept, *slopes = self.regress(gain._replace(features=gain.features[:, kept] * stretch))
        coefficients = np.zeros(kept.size, np.float32)
        coefficients[kept] = slopes * stretch
        summary = self._tree(gain, None, 0, max_leaf_nodes=RULE_LEAVES)
        rules = Forest.of(summary)
        assert rules is not None
        fitted = {"coefficients": coefficients, "intercept": np.array([intercept], np.float32)}
        return fitted | {"importances": importances} | rules.arrays("rules")

    def _tree(self, gain: Gain, repeats: np.ndarray | None, seed: int, **options: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        # Pruning would remove smaller leaves anyway, and growing them takes most of the time.
        tree = DecisionTreeClassifier(
            ccp_alpha=self.pruning, min_weight_fraction_leaf=self.pruning, random_state=seed, **options
        )
        return tree.fit(gain.features, gain.converted, repeats)

    def check_learned(self, fitted: FittedModel) -> None:
        super().check_learned(fitted)
        require_shapes(fitted.arrays, {"importances": (len(fitted.features),)}, "float64")
        Forest.stored(fitted.arrays, "rules").check(len(fitted.features))

    def tables(self, fitted: FittedModel) -> dict[str, Any]:
        importances = pd.Series(fitted.arrays["importances"], fitted.features, name="importance")
        return super().tables(fitted) | {"importances": importances, "rules": _rules(fitted)}


def _rules(fitted: FittedModel) -> pd.DataFrame:
    """A row for each leaf of one small tree, in the drivers' own units."""
    tree, history = Forest.stored(fitted.arrays, "rules"), fitted.history
    meanings = [(scale, code) for scale in fitted.scales for code in scale.categories or [np.nan]]
    rows = []
    pending: list[tuple[int, dict[tuple[int, bool], str]]] = [(0, {})]
    while pending:
        node, conditions = pending.pop()
        feature, _, left = tree.nodes[node]
        if left == node:
            rows.append((" and ".join(conditions[key] for key in sorted(conditions)) or "always", tree.values[node]))
            continue
        scale, code = meanings[feature]
        limit = scale.low + float(tree.thresholds[node]) * (scale.high - scale.low)
        words = [f"<= {limit:.5g}", f"> {limit:.5g}"] if np.isnan(code) else [f"is not {code:g}", f"is {code:g}"]
        pending += [
            (left + side, conditions | {(feature, bool(side)): f"{scale.driver} {words[side]}"}) for side in (0, 1)
        ]
    table = pd.DataFrame(rows, columns=["rule", "probability"])
    # From the 1:1 sample to all convertible cells.
    did = table["probability"] * history.converted
    table["probability"] = did / (did + (1 - table["probability"]) * (history.convertible - history.converted))
    return table.sort_values("probability", ascending=False, ignore_index=True)

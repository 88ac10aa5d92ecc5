"""scikit-learn's tree classifiers as flat arrays, which need no pickle and run faster."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..errors import InputError
from ..kernels.trees import ordered, walk
from .protocol import Arrays

NEVER = np.iinfo(np.int32).max


class Tree(NamedTuple):
    """By node; a leaf's children are negative."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


class Forest(NamedTuple):
    """The probability is `(offset + sum of leaves) / divisor`, through a sigmoid if `logistic`."""

    nodes: np.ndarray  # as `kernels.trees.walk` takes them
    values: np.ndarray
    roots: np.ndarray
    link: np.ndarray  # offset, divisor, logistic

    @classmethod
    def of(cls, estimator: Any) -> Forest | None:
        """The probability of the second of two classes; None for any other kind of estimator."""
        from sklearn import ensemble, tree

        kind = type(estimator)
        if kind in (tree.DecisionTreeClassifier, tree.ExtraTreeClassifier):
            return cls.packed([_tree(estimator.tree_, 1)], 0, 1, False)
        if kind in (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier):
            return cls.packed((_tree(own.tree_, 1) for own in estimator.estimators_), 0, estimator.n_estimators, False)
        if kind is ensemble.GradientBoostingClassifier and estimator.init is None and estimator.loss == "log_loss":
            offset = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_))).item()
            trees = (_tree(own.tree_, 0, estimator.learning_rate) for own in estimator.estimators_[:, 0])
            return cls.packed(trees, offset, 1, True)
        if kind is ensemble.HistGradientBoostingClassifier and estimator.is_categorical_ is None:
            trees = (_histogram_tree(own.nodes) for (own,) in estimator._predictors)
            return cls.packed(trees, estimator._baseline_prediction.item(), 1, True)
        return None

    @classmethod
    def packed(cls, trees: Iterable[Tree], offset: float, divisor: float, logistic: bool) -> Forest:
        nodes, values, roots = [], [], [0]
        for tree in trees:
            levels = [np.zeros(1, np.int64)]
            while (split := levels[-1][tree.left[levels[-1]] >= 0]).size:
                levels.append(np.column_stack([tree.left[split], tree.right[split]]).ravel())
            order = np.concatenate(levels)
            leaf, threshold = tree.left[order] < 0, tree.threshold[order]
            # Features are float32, so the largest float32 up to the threshold splits them alike.
            below = threshold.astype(np.float32)
            below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
            left = np.where(leaf, np.arange(order.size), 2 * np.cumsum(~leaf) - 1) + roots[-1]
            bits = np.where(leaf, NEVER, ordered((below + 0).view(np.int32)))
            nodes.append(np.column_stack([np.where(leaf, 0, tree.feature[order]), bits, left]))
            values.append(np.where(leaf, tree.value[order], 0))
            roots.append(roots[-1] + order.size)
        link = np.array([offset, divisor, logistic], float)
        return cls(np.concatenate(nodes).astype(np.int32), np.concatenate(values), np.int32(roots[:-1]), link)  # type: ignore[arg-type]

    @classmethod
    def mean(cls, forests: Sequence[Forest]) -> Forest:
        """Of boosted forests' logits."""
        firsts = np.cumsum([0, *(len(forest.values) for forest in forests[:-1])]).tolist()
        nodes = [
            forest.nodes + np.array([0, 0, first], np.int32) for forest, first in zip(forests, firsts, strict=True)
        ]
        roots = [forest.roots + first for forest, first in zip(forests, firsts, strict=True)]
        link = np.array([sum(forest.link[0] for forest in forests), len(forests), True], float)
        return cls(np.concatenate(nodes), np.concatenate([own.values for own in forests]), np.concatenate(roots), link)

    @property
    def thresholds(self) -> np.ndarray:
        """NaN at leaves."""
        return ordered(self.nodes[:, 1].copy()).view(np.float32)

    def arrays(self, name: str) -> Arrays:
        return {f"{name}.{part}": array for part, array in self._asdict().items()}

    @classmethod
    def stored(cls, arrays: Arrays, name: str) -> Forest:
        return cls(*(arrays[f"{name}.{part}"] for part in cls._fields))

    def check(self, features: int) -> None:
        """The walker checks no bounds, so a file's trees must stay within their arrays and end."""
        nodes, count = self.nodes, len(self.values)
        kinds = [part.dtype.name for part in self] == ["int32", "float64", "int32", "float64"]
        if kinds and (nodes.shape, self.values.ndim, self.roots.ndim, self.link.shape) == ((count, 3), 1, 1, (3,)):
            (feature, bits, left), own = nodes.T, np.arange(count)
            descends = np.where(left == own, bits == NEVER, left > own)
            inside = (feature >= 0) & (feature < features)
            # Every node is a root, or has one parent.
            listed = np.concatenate([self.roots, left[left != own], left[left != own] + 1])
            if count and self.link[1] >= 1 and (descends & inside).all() and np.array_equal(np.sort(listed), own):
                return
        raise InputError("The model's trees are damaged: they point outside their arrays.")

    def raw(self, features: np.ndarray) -> np.ndarray:
        """Before any sigmoid, of float32 features (feature, cell)."""
        totals = np.full(features.shape[1], self.link[0])
        walk(np.ascontiguousarray(features, np.float32), self.nodes, self.values, self.roots, totals)
        totals /= self.link[1]
        return totals

    def probability(self, features: np.ndarray) -> np.ndarray:
        return expit(self.raw(features)) if self.link[2] else self.raw(features)


def check_forests(arrays: Arrays, features: int) -> None:
    for name in {key.rpartition(".")[0] for key in arrays if key.rpartition(".")[2] in Forest._fields}:
        Forest.stored(arrays, name).check(features)


def _tree(tree: Any, column: int, factor: float = 1) -> Tree:
    return Tree(
        tree.feature, tree.threshold, tree.children_left, tree.children_right, factor * tree.value[:, 0, column]
    )


def _histogram_tree(nodes: np.ndarray) -> Tree:
    left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(np.int64)) for side in ("left", "right"))
    return Tree(nodes["feature_idx"], nodes["num_threshold"], left, right, nodes["value"])

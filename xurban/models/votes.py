"""A forest whose trees vote for one of many classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .trees import Forest, Tree

EXACT_BITS = 53  # of a float's mantissa


def voting_forest(estimator: Any) -> Forest:
    """Of scikit-learn's random forest, with each leaf's class as its value."""
    trees = (own.tree_ for own in estimator.estimators_)
    votes = (
        Tree(
            own.feature,
            own.threshold,
            own.children_left,
            own.children_right,
            estimator.classes_[own.value[:, 0].argmax(1)],
        )
        for own in trees
    )
    forest = Forest.packed(votes, 0, 1, False)
    return forest._replace(values=forest.values.astype(float))


def vote_shares(forest: Forest, features: np.ndarray, classes: int) -> np.ndarray:
    """By (class, parcel). The walker adds up one number, so each class counts its votes in its own digit of that."""
    trees, leaves = len(forest.roots), forest.values.astype(np.intp)
    votes = np.zeros((classes, features.shape[1]), np.float32)
    *counted, last = np.flatnonzero(np.bincount(leaves)).tolist()
    digits = int(EXACT_BITS / np.log2(trees + 1))
    for first in range(0, len(counted), digits):
        some, worth = counted[first : first + digits], np.zeros(classes)
        worth[some] = (trees + 1) ** np.arange(len(some))
        totals = forest._replace(values=worth.take(leaves)).raw(features).astype(np.int64)
        for own in some:
            totals, votes[own] = np.divmod(totals, trees + 1)
    votes[last] = trees - votes.sum(0)
    return votes / np.float32(trees)

"""A forest whose trees vote for one of many classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .trees import Forest, Tree

EXACT_BITS = 52  # of a float's mantissa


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
    forest = Forest._packed(votes, 0, 1, False)
    return forest._replace(values=forest.values.astype(float))


def vote_shares(forest: Forest, features: np.ndarray, classes: int) -> np.ndarray:
    """By (class, parcel). The walker adds up one number, so each class counts its votes in its own bits of that."""
    bits = len(forest.roots).bit_length()
    shares, voted = np.zeros((classes, features.shape[1]), np.float32), np.unique(forest.values).astype(np.intp)
    for some in np.array_split(voted, -(-voted.size // (EXACT_BITS // bits))):
        shifts, worth = bits * np.arange(some.size), np.zeros(classes)
        worth[some] = 2.0**shifts
        totals = forest._replace(values=worth[forest.values.astype(np.intp)]).raw(features).astype(np.int64)
        shares[some] = (totals >> shifts[:, np.newaxis] & 2**bits - 1) / len(forest.roots)
    return shares

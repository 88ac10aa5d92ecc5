"""Markov chains over any span of time. Matrices are stacked: (zone, class before, class after)."""

from __future__ import annotations

from itertools import count

import numpy as np

# The series for a root converges, within some hundred terms, if all eigenvalues lie this near to one.
SERIES_RADIUS = 0.95


def probabilities(pairs: np.ndarray, overall: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """From counts of cells. A class that a zone lacked follows `overall`; what is not allowed stays as it is."""
    pairs = np.where(pairs.sum(2, keepdims=True) > 0, pairs, overall)
    moves = pairs * allowed / np.maximum(pairs.sum(2, keepdims=True), 1)
    return moves + np.eye(len(allowed)) * (1 - moves.sum(2, keepdims=True))


def roots(matrices: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The matrices to each power from 0 to 1: (fraction, zone, class, class).

    Negative entries of the principal root become zero. Where there is no real one, the change is
    spread evenly over the period instead. Both are exact at 0 and 1.
    """
    identity = np.eye(matrices.shape[1])
    change, fractions = matrices - identity, fractions.reshape(-1, 1, 1, 1)
    result = identity + fractions * change
    rooted = np.abs(np.linalg.eigvals(change)).max(1) < SERIES_RADIUS
    term, coefficients = change * rooted[:, np.newaxis, np.newaxis], fractions
    for order in count(2):  # the binomial series, which unlike eigenvectors also suits defective matrices
        term, coefficients = term @ change, coefficients * (fractions - order + 1) / order
        if np.abs(term).max() < 1e-13:
            break
        result += coefficients * term
    result = np.maximum(result, 0)
    return result / result.sum(3, keepdims=True)


def power(matrices: np.ndarray, periods: float) -> np.ndarray:
    whole, part = divmod(round(periods, 9), 1)
    return np.linalg.matrix_power(matrices, int(whole)) @ roots(matrices, np.array(part))[0]


def project(cells: np.ndarray, matrices: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The cells (zone, class) after each of the ascending numbers of `periods`."""
    wholes, parts = np.divmod(np.round(periods, 9), 1)
    fractions, which = np.unique(np.round(parts, 9), return_inverse=True)
    partial, done, now = roots(matrices, fractions), 0, cells[:, np.newaxis].astype(float)
    projected = []
    for whole, fraction in zip(wholes.astype(int).tolist(), which, strict=True):
        now, done = now @ np.linalg.matrix_power(matrices, whole - done), whole
        projected.append((now @ partial[fraction])[:, 0])
    return np.array(projected)

"""The small network of ANN-CA, FLUS and "auto": one sigmoid hidden layer, and a sigmoid output for each class."""

from __future__ import annotations

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from ..errors import InputError, whole
from ..kernels.perceptron import perceptron
from .protocol import Arrays


def check_size(hidden: int, iterations: int) -> None:
    whole("hidden", hidden, 1, 1024)
    whole("iterations", iterations, 1)


def train(
    inputs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    hidden: int,
    iterations: int,
    seed: int,
    penalty: float = 1,
) -> Arrays:
    """`inputs` is (sample, input) and `labels` is boolean (sample, output)."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    # On inputs of 0-1, sigmoid units start almost linear and take many times longer to train.
    mean, spread = inputs.mean(0, np.float64), np.maximum(inputs.std(0, np.float64), 0.05)
    network = MLPClassifier(
        (hidden,), "logistic", solver="lbfgs", alpha=penalty, max_iter=iterations, random_state=seed % 2**32
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((inputs - mean) / spread, labels.squeeze(), weights / weights.mean())
    (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
    first = first / spread[:, np.newaxis]
    layers = {"hidden": np.vstack([first_bias - mean @ first, first]), "output": np.vstack([second_bias, second])}
    return {name: np.ascontiguousarray(layer.T, np.float32) for name, layer in layers.items()}


def shapes(inputs: int, hidden: int, outputs: int, prefix: str = "") -> dict[str, tuple[int, ...]]:
    """Of the arrays that `train` gives."""
    return {f"{prefix}hidden": (hidden, 1 + inputs), f"{prefix}output": (outputs, 1 + hidden)}


def outputs(arrays: Arrays, inputs: np.ndarray) -> np.ndarray:
    """(output, cell), of float32 inputs (input, cell)."""
    hidden, output = arrays["hidden"], arrays["output"]
    # The kernel checks no bounds.
    if hidden.shape[1:] != (len(inputs) + 1,) or output.shape[1:] != (len(hidden) + 1,):
        raise InputError("The model's network is damaged: its layers do not fit together.")
    return perceptron(np.ascontiguousarray(inputs), hidden, output)

"""A network of one hidden layer, a cell to each lane of the processor's vectors."""

from __future__ import annotations

import numpy as np

from .jit import jit

LANES = 256


@jit
def _sigmoid(values: np.ndarray) -> None:
    """To five digits. The library's exp does not vectorise, so this squares a series seven times."""
    one, limit = np.float32(1), np.float32(30)
    for i in range(values.size):
        value = values[i] if values[i] < limit else limit
        x = (value if value > -limit else -limit) * np.float32(-1 / 128)
        tail = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
        power = one + x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * tail)))
        for _ in range(7):
            power *= power
        values[i] = one / (one + power)


@jit
def _layer(inputs: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    """`weights` is (output, 1 + input), the bias first; inputs come in fours."""
    for unit in range(weights.shape[0]):
        total = outputs[unit]
        total[:] = weights[unit, 0]
        for k in range(0, weights.shape[1] - 1, 4):
            a, b, c, d = inputs[k], inputs[k + 1], inputs[k + 2], inputs[k + 3]
            wa, wb, wc, wd = weights[unit, k + 1], weights[unit, k + 2], weights[unit, k + 3], weights[unit, k + 4]
            for i in range(total.size):
                total[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i])
        _sigmoid(total)


@jit
def _in_fours(weights: np.ndarray) -> np.ndarray:
    padded = np.zeros((weights.shape[0], 1 + (weights.shape[1] + 2) // 4 * 4), np.float32)
    for unit in range(weights.shape[0]):
        for k in range(weights.shape[1]):
            padded[unit, k] = weights[unit, k]
    return padded


@jit
def perceptron(inputs: np.ndarray, hidden_weights: np.ndarray, output_weights: np.ndarray) -> np.ndarray:
    """Sigmoid outputs (output, cell) of inputs (input, cell). Weights are (unit, 1 + input), the bias first."""
    first, second = _in_fours(hidden_weights), _in_fours(output_weights)
    given = np.zeros((first.shape[1] - 1, LANES), np.float32)
    hidden = np.zeros((second.shape[1] - 1, LANES), np.float32)
    found = np.empty((second.shape[0], LANES), np.float32)
    outputs = np.empty((second.shape[0], inputs.shape[1]), np.float32)
    for start in range(0, inputs.shape[1], LANES):
        for k in range(inputs.shape[0]):
            source, lanes = inputs[k, start : start + LANES], given[k]
            for i in range(source.size):
                lanes[i] = source[i]
        _layer(given, first, hidden)
        _layer(hidden, second, found)
        for k in range(outputs.shape[0]):
            lanes, result = found[k], outputs[k, start : start + LANES]
            for i in range(result.size):
                result[i] = lanes[i]
    return outputs

"""Keras's common activations, by name."""

from collections.abc import Callable

import numpy as np
from scipy import special

_ONE_HALF = np.float32(0.5)


def _softmax(values: np.ndarray) -> np.ndarray:
    values = np.exp(values - values.max(axis=-1, keepdims=True))
    return values / values.sum(axis=-1, keepdims=True)


def _quick_sigmoid(values: np.ndarray) -> np.ndarray:
    """Far faster than `expit`, but it rounds tiny results to zero, which only a gate can afford."""
    values = values * _ONE_HALF
    np.tanh(values, out=values)
    values *= _ONE_HALF
    values += _ONE_HALF
    return values


# These may overwrite their argument.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda values: values,
    "relu": lambda values: np.maximum(values, 0, out=values),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softmax": _softmax,
    "softplus": lambda values: np.logaddexp(values, 0),
    "silu": lambda values: values * special.expit(values),
}
CELL_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "sigmoid": _quick_sigmoid,
}

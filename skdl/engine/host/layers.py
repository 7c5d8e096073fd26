"""Layers as NumPy functions of a block of rows, and of the mask of its real tokens or None."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from skdl.engine.host.activations import ACTIVATIONS, CELL_ACTIVATIONS
from skdl.engine.rewrites.cells import read_cell
from skdl.engine.rewrites.convolution import margin
from skdl.engine.variables import view

Step = Callable[[Any, Any], np.ndarray]


def linear_part(layer: Any) -> Step:
    """A dense layer without its activation."""
    return _dense(layer, "linear")


def _dense(layer: Any, activation: str | None = None) -> Step:
    kernel, bias = view(layer.kernel), view(layer.bias) if layer.use_bias else np.float32(0)
    kernel = kernel.reshape(-1, kernel.shape[-1])
    activate = ACTIVATIONS[activation or layer.activation.__name__]

    def step(values: Any, _: Any) -> np.ndarray:
        product = (values if values.ndim == 2 else values.reshape(-1, len(kernel))) @ kernel
        product += bias
        return activate(product).reshape(*values.shape[:-1], -1)

    return step


def _convolution(layer: Any) -> Step:
    multiply, (width,) = _dense(layer), layer.kernel_size
    before, after = margin(width, layer.padding)

    def step(values: np.ndarray, _: Any) -> np.ndarray:
        rows, length, channels = values.shape
        padded = np.zeros((rows, before + length + after, channels), np.float32)
        padded[:, before : before + length] = values
        shape = (rows, padded.shape[1] - width + 1, width * channels)
        return multiply(np.ascontiguousarray(as_strided(padded, shape, padded.strides)), None)

    return step


def _recurrence(layer: Any) -> Step:
    cell = read_cell(layer, np, view, lambda activation: CELL_ACTIVATIONS[activation.__name__])
    weights, units = np.vstack([cell.recurrent, cell.kernel, cell.bias]).T, layer.units

    def step(values: np.ndarray, real: Any) -> np.ndarray:
        rows, length, channels = values.shape
        dtype = np.float32
        # A row's values stand in a column, so that each gate is one stretch of memory.
        values, inputs = values.transpose(1, 2, 0), np.ones((units + channels + 1, rows), dtype)
        state = [np.zeros((units, rows), dtype)] * cell.states
        outputs = np.empty((rows, length if layer.return_sequences else 0, units), dtype)
        shortest = length if real is None else real.sum(axis=1).min()
        for at in reversed(range(length)) if layer.go_backwards else range(length):
            inputs[:units], inputs[units:-1] = state[0], values[at]
            later = cell.advance((weights @ inputs).reshape(cell.gates, units, rows), *state)
            if at >= shortest:
                later = [np.where(real[:, at, 0], *pair) for pair in zip(later, state, strict=True)]
            state = later
            if layer.return_sequences:
                outputs[:, at] = state[0].T
        return outputs if layer.return_sequences else state[0].T

    return step


def _both_ways(layer: Any) -> Step:
    halves = _recurrence(layer.forward_layer), _recurrence(layer.backward_layer)
    return lambda values, real: np.concatenate([half(values, real) for half in halves], axis=-1)


def _normalization(layer: Any) -> Step:
    scale = 1 / np.sqrt(view(layer.moving_variance) + np.float32(layer.epsilon))
    if layer.scale:
        scale *= view(layer.gamma)
    shift = (view(layer.beta) if layer.center else 0) - view(layer.moving_mean) * scale
    return lambda values, _: values * scale + shift


def _embedding(layer: Any) -> Step:
    table = view(layer.embeddings)
    return lambda ids, _: table.take(ids, axis=0)


def _activation(layer: Any) -> Step:
    activate = ACTIVATIONS[layer.activation.__name__]
    return lambda values, _: activate(values.copy())  # they may be the caller's own


def _blank(values: np.ndarray, real: Any) -> np.ndarray:
    if real is not None:
        values[~real[..., 0]] = 0
    return values


def _mean(values: np.ndarray, real: Any) -> np.ndarray:
    if real is None:
        return values.mean(axis=1)
    return _blank(values, real).sum(axis=1) / np.maximum(real.sum(axis=1, dtype=np.float32), 1)


# By kind of link: what makes its step from the layer.
STEPS: dict[str, Callable[[Any], Step]] = {
    "Dense": _dense,
    "Conv1D": _convolution,
    **dict.fromkeys(("LSTM", "GRU", "SimpleRNN"), _recurrence),
    "Bidirectional": _both_ways,
    "BatchNormalization": _normalization,
    "Embedding": _embedding,
    "Activation": _activation,
    "ReLU": lambda _: lambda values, _: np.maximum(values, 0),
    "NanToNum": lambda _: lambda values, _: np.nan_to_num(values),
    "Blank": lambda _: _blank,
    "GlobalAveragePooling1D": lambda _: _mean,
    "GlobalMaxPooling1D": lambda _: lambda values, _: values.max(axis=1),
    "Flatten": lambda _: lambda values, _: values.reshape(values.shape[0], -1),
    "Reshape": lambda layer: lambda values, _: values.reshape(len(values), *layer.target_shape),
}

"""NumPy as the array namespace of the operations."""

from collections.abc import Callable
from operator import mul
from typing import Any

import numpy as np
from scipy import sparse

from skdl.aliases import Tensor
from skdl.graph.operations.activations import ACTIVATIONS
from skdl.graph.operations.recurrent import Cell, Recurrent
from skdl.graph.operations.windows import Windowed

_ONE_HALF = np.float32(0.5)
_BOUNDS = {"relu": (0.0, np.inf), "hard_tanh": (-1.0, 1.0)}


def _quick_sigmoid(x: np.ndarray) -> np.ndarray:
    """Far faster than `expit`, but it rounds tiny results to zero, which only a gate can afford."""
    x = x * _ONE_HALF
    np.tanh(x, out=x)
    x *= _ONE_HALF
    x += _ONE_HALF
    return x


class Arrays:
    has_convolutions = False
    first_maximum = np.maximum

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def cast(self, x: np.ndarray, dtype: str) -> np.ndarray:
        return x.astype(dtype, copy=False)

    def activation(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        return ACTIVATIONS[name]

    def gate_activation(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        return _quick_sigmoid if name == "sigmoid" else ACTIVATIONS[name]

    def leaky_relu(self, x: np.ndarray, slope: float) -> np.ndarray:
        return np.where(x < 0, x * slope, x)

    def concatenate(self, parts: list[Tensor], axis: int) -> Tensor:
        if any(map(sparse.issparse, parts)):
            return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
        return np.concatenate(parts, axis=axis)

    def where(self, condition: np.ndarray, x: np.ndarray, other: Tensor) -> np.ndarray:
        """A mask often hides nothing."""
        return x if condition.all() else np.where(condition, x, other)

    def nan_to_num(self, x: np.ndarray) -> np.ndarray:
        """`np.nan_to_num` makes six passes, also where it has nothing to do."""
        return x if np.isfinite(x).all() else np.nan_to_num(x)

    def einsum(self, equation: str, *operands: np.ndarray) -> np.ndarray:
        return np.einsum(equation, *operands, optimize=operands[0].size > 2**10)

    def matmul(self, x: Tensor, kernel: np.ndarray) -> np.ndarray:
        if x.ndim == 2:  # a sparse matrix too
            return x @ kernel
        return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], kernel.shape[1])

    def pad(self, x: np.ndarray, margins: Any, constant_values: float) -> np.ndarray:
        """`np.pad` takes longer than all else in a prediction of one row."""
        pairs = list(zip(x.shape, margins, strict=True))
        padded = np.full([size + sum(margin) for size, margin in pairs], constant_values, x.dtype)
        padded[tuple(slice(before, before + size) for size, (before, _) in pairs)] = x
        return padded

    def patches(self, window: Windowed, padded: np.ndarray) -> np.ndarray:
        """`sliding_window_view` takes longer than the product does for one row."""
        padded = np.ascontiguousarray(padded)
        (rows, *lengths, channels), (row_step, *steps, last) = padded.shape, padded.strides
        axes = zip(lengths, window.spans, window.strides, strict=True)
        places = [(length - span) // stride + 1 for length, span, stride in axes]
        strides = map(mul, steps * 2, (*window.strides, *window.dilation))
        shape = rows, *places, *window.size, channels
        views = np.ndarray(shape, padded.dtype, padded, strides=(row_step, *strides, last))
        return np.ascontiguousarray(views).reshape(rows, *places, -1)

    def unstack(self, x: np.ndarray, axis: int) -> list[np.ndarray]:
        return list(x.transpose(axis, *range(axis), *range(axis + 1, x.ndim)))

    def recur(self, layer: Recurrent, cell: Cell, x: np.ndarray, mask: Tensor, _: None) -> Tensor:
        (rows, length, channels), units = x.shape, len(cell.recurrent)
        weights = np.concatenate([cell.recurrent, cell.kernel, cell.bias[None]]).T
        # A row's values stand in a column, so that each gate is one stretch of memory.
        x, inputs = x.transpose(1, 2, 0), np.ones((units + channels + 1, rows), np.float32)
        recalled, fresh = inputs[:units], inputs[units:-1]
        sums = np.empty((cell.gates * units, rows), np.float32)
        gates = list(sums.reshape(cell.gates, units, rows))
        gains = np.array(cell.gains, np.float32).repeat(units * rows).reshape(-1, rows)
        offsets = 1 - gains
        state = [np.zeros((units, rows), np.float32)] * cell.states
        outputs = np.empty((rows, length if layer.sequences else 0, units), np.float32)
        has_padding = [False] * length if mask is None else ~mask.all(axis=0)
        for at in reversed(range(length)) if layer.backwards else range(length):
            recalled[...], fresh[...] = state[0], x[at]
            if cell.gains:
                np.tanh(weights.dot(inputs, sums), sums)
                np.add(np.multiply(sums, gains, sums), offsets, sums)
            else:  # the state may be a view of these
                gates = list((weights @ inputs).reshape(cell.gates, units, rows))
            later = cell.advance(gates, *state)
            if has_padding[at]:
                later = [np.where(mask[:, at], *pair) for pair in zip(later, state, strict=True)]
            state = later
            if layer.sequences:
                outputs[:, at] = state[0].T
        return outputs if layer.sequences else state[0].T


class InPlace(Arrays):
    """For an operation that may overwrite its input."""

    def add(self, x: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.add(x, other, out=x)

    def activation(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        if name not in _BOUNDS:
            return ACTIVATIONS[name]
        return lambda x: x.clip(*_BOUNDS[name], out=x)

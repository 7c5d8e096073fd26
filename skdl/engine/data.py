"""The rows of a fit, and the arrays in which they travel."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skdl.backend import keras
from skdl.graph.rows import Ragged, take


@dataclass(frozen=True)
class Rows:
    """Inputs, targets and weights, and which of their rows count.

    `x`, `y` and `weights` are each an array, a canonical CSR matrix, `Ragged` rows, or a list or
    dict of these. Naming the rows by `index` spares a validation split its copy of the data.
    """

    x: Any
    y: Any = None
    weights: Any = None
    index: np.ndarray | None = None

    def order(self, seed: int | None = None, epoch: int = 0) -> np.ndarray:
        """The rows in one epoch's order, which depends on nothing but the seed and the epoch."""
        index = np.arange(count_rows(self.x)) if self.index is None else self.index
        return index if seed is None else np.random.default_rng([seed, epoch]).permutation(index)

    def subset(self, index: np.ndarray) -> "Rows":
        return replace(self, index=index)

    @property
    def parts(self) -> tuple[Any, ...]:
        """What Keras calls a batch of data: `(x, y)` or `(x, y, sample_weight)`."""
        return (self.x, self.y) if self.weights is None else (self.x, self.y, self.weights)


def count_rows(x: Any) -> int:
    return int(keras.tree.flatten(x)[0].shape[0])


def row_bytes(x: Any) -> int:
    return sum(4 * math.prod(leaf.shape[1:]) for leaf in keras.tree.flatten(x))


def device_dtype(source: Any) -> np.dtype:
    """The type in which rows travel: Keras's float type for floats, else their own."""
    if isinstance(source, Ragged):
        return np.dtype(keras.config.floatx() if source.ids is None else np.int32)
    dtype = source.dtype
    return np.dtype(keras.config.floatx()) if dtype.kind in "fb" else dtype


def take_batch(sources: Any, index: np.ndarray) -> Any:
    return keras.tree.map_structure(
        lambda source: take(source, index).astype(device_dtype(source), copy=False), sources
    )


def bucket(size: float, steps: int) -> int:
    """Round a size up to one of `steps` values per doubling, so that near sizes compile once."""
    unit = max(2 ** math.floor(math.log2(max(size, 1))) // steps, 1)
    return max(math.ceil(size / unit) * unit, 1)


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array on a 64-byte boundary, which the back ends adopt without a copy."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)

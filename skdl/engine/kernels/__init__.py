"""The back end as the array namespace of the operations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skdl.aliases import Shape, Tensor
from skdl.backend import keras, ops
from skdl.engine.drivers import driver
from skdl.engine.kernels.packing import Entries
from skdl.engine.kernels.products import matmul
from skdl.engine.kernels.recurrence import recur
from skdl.graph.operations.windows import Windowed

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


class Kernels:
    activation = gate_activation = staticmethod(keras.activations.get)
    recur = staticmethod(recur)

    def __init__(self, xla: bool) -> None:
        self.has_convolutions = not (xla and driver.on_cpu())

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return getattr(ops, name)

    def concatenate(self, parts: list[Tensor], axis: int) -> Tensor:
        """With sparse rows among them, the parts stay a list, which only `matmul` takes."""
        has_entries = any(isinstance(part, Entries) for part in parts)
        return parts if has_entries else ops.concatenate(parts, axis=axis)

    def matmul(self, x: Tensor | Entries | list[Tensor], kernel: Tensor) -> Tensor:
        if isinstance(x, list):
            widths = [0 if isinstance(part, Entries) else part.shape[1] for part in x]
            ends = np.cumsum([width or kernel.shape[0] - sum(widths) for width in widths])
            return sum(map(self.matmul, x, ops.split(kernel, ends[:-1].tolist())))
        if isinstance(x, Entries):
            return x.packing.sum(ops.take(kernel, x.ids, axis=0) * x.values[:, None])
        if self.has_convolutions:
            return ops.matmul(x, kernel)
        if len(x.shape) == 2:
            return matmul(x, kernel)
        product = matmul(ops.reshape(x, (-1, x.shape[-1])), kernel)
        return ops.reshape(product, (*x.shape[:-1], kernel.shape[1]))

    def patches(self, window: Windowed, padded: Tensor) -> Tensor:
        return ops.concatenate(window.shifts(padded), axis=-1)

    def first_maximum(self, first: Tensor, second: Tensor) -> Tensor:
        """In a tie the first gets the whole gradient, as in Keras's pooling."""
        return ops.where(first >= second, first, second)


def dropout_factors(seed: Tensor, step: Tensor, rate: Tensor, shape: Shape) -> Tensor:
    """A hash of each place. It compiles and runs far faster than the back ends' generators."""
    key = _scramble(seed + _scramble(ops.cast(step, "uint32")))
    places = ops.cast(ops.arange(int(np.prod(shape)), dtype="int32"), "uint32")
    bits = ops.cast(ops.right_shift(_scramble(places * _GOLDEN_RATIO + key), 8), "int32")
    kept = ops.cast(bits, "float32") >= rate * 2**24
    return ops.reshape(ops.where(kept, 1 / (1 - rate), 0.0), shape)


def _scramble(bits: Tensor) -> Tensor:
    """MurmurHash3's finalizer."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, shift)) * np.uint32(factor)
    return ops.bitwise_xor(bits, ops.right_shift(bits, 16))

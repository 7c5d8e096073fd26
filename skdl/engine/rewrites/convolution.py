"""Convolutions as matrix products, and pooling as comparisons.

Inside an XLA loop on a CPU, the stock operations are about twenty times slower.
"""

import itertools
from typing import Any

from skdl.backend import keras, ops
from skdl.engine.rewrites.packing import Packing
from skdl.engine.rewrites.products import finish, matmul


def convolve(layer: keras.Layer, values: Any) -> Any:
    margins = [margin(size, layer.padding) for size in layer.kernel_size]
    padded = ops.pad(values, [(0, 0), *margins, (0, 0)])
    extent = [
        size - width + 1 for size, width in zip(padded.shape[1:-1], layer.kernel_size, strict=True)
    ]
    windows = [
        padded[(slice(None), *(slice(at, at + n) for at, n in zip(corner, extent, strict=True)))]
        for corner in itertools.product(*map(range, layer.kernel_size))
    ]
    return _multiply(layer, windows)


def convolve_packed(layer: keras.Layer, values: Any, packing: Packing) -> Any:
    (width,), entries = layer.kernel_size, values.shape[0]
    sides = margin(width, "same")
    padded = ops.pad(values, [sides, (0, 0)])
    rows = ops.pad(packing.rows, [sides], constant_values=-1)
    windows = [
        ops.where(
            (rows[at : at + entries] == packing.rows)[:, None], padded[at : at + entries], 0.0
        )
        for at in range(width)
    ]
    return _multiply(layer, windows)


def max_pool(layer: keras.Layer, values: Any) -> Any:
    # The last axis goes first, so that a tie is won by the position that wins it in Keras.
    for axis, width in reversed(list(enumerate(layer.pool_size, 1))):
        size = values.shape[axis]
        if layer.padding == "same" and size % width:
            margins = [(0, 0)] * len(values.shape)
            margins[axis] = margin(-size % width + 1, "same")
            values = ops.pad(values, margins, constant_values=float("-inf"))
        before, count = (slice(None),) * axis, values.shape[axis] // width
        shape = (*values.shape[:axis], count, width, *values.shape[axis + 1 :])
        groups = ops.reshape(values[(*before, slice(count * width))], shape)
        values, *rivals = ops.unstack(groups, width, axis + 1)
        for rival in rivals:
            values = ops.where(values >= rival, values, rival)
    return values


def margin(width: int, padding: str) -> tuple[int, int]:
    return {"valid": (0, 0), "causal": (width - 1, 0), "same": ((width - 1) // 2, width // 2)}[
        padding
    ]


def _multiply(layer: keras.Layer, windows: list[Any]) -> Any:
    patches = ops.concatenate(windows, axis=-1)
    kernel = ops.reshape(layer.kernel, (-1, layer.filters))
    outputs = finish(layer, matmul(ops.reshape(patches, (-1, kernel.shape[0])), kernel))
    return ops.reshape(outputs, (*patches.shape[:-1], layer.filters))

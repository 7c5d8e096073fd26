"""Pooling over windows, and over all positions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from skdl.aliases import Layer, Shape, Tensor
from skdl.graph.operation import (
    Call,
    Operation,
    Packed,
    Value,
    Width,
    position_wise,
    reads,
    require,
)
from skdl.graph.operations.activations import Activation
from skdl.graph.operations.dense import Bias
from skdl.graph.operations.embedding import Above, AnyAbove, mask_for
from skdl.graph.operations.reshaping import inner_axis
from skdl.graph.operations.series import coarsened
from skdl.graph.operations.windows import Windowed
from skdl.graph.structure import Node

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class MaxPool(Windowed):
    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, (x,) = call.xp, inputs
        if xp.has_convolutions:
            return xp.max_pool(x, self.size, self.strides, self.padding, "channels_last")
        x = self.pad(xp, x, float("-inf"))
        if self.size != self.strides:
            return reduce(xp.first_maximum, self.shifts(x))
        # Unstacking has a far cheaper gradient than strided slices. The last axis goes first, so
        # that a tie is won by the position that wins it in Keras.
        for axis, size in reversed(list(enumerate(self.size, 1))):
            count = x.shape[axis] // size
            shape = (*x.shape[:axis], count, size, *x.shape[axis + 1 :])
            groups = xp.reshape(x[(*[slice(None)] * axis, slice(count * size))], shape)
            x = reduce(xp.first_maximum, xp.unstack(groups, axis=axis + 1))
        return x


@dataclass(frozen=True)
class AveragePool(Windowed):
    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        ones = np.ones((1, *inputs[0].shape[1:-1], 1), np.float32)  # padding does not count
        return sum(self.shifts(self.pad(call.xp, *inputs))) / sum(self.shifts(self.pad(np, ones)))


@dataclass(frozen=True)
class Reduce(Operation):
    name: str
    axes: tuple[int, ...]  # counted from the end
    keepdims: bool

    @property
    def width(self) -> Width:
        return "fixed" if -1 in self.axes else "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, options = call.xp, {"axis": self.axes, "keepdims": self.keepdims}
        if call.packing:
            return getattr(call.packing, self.name)(*inputs)
        if call.mask is None:
            return getattr(xp, self.name)(*inputs, **options)
        # The mean of an empty text is zero here, where Keras gives NaN.
        mask = xp.expand_dims(call.mask, -1)
        count = xp.maximum(xp.sum(xp.cast(mask, "float32"), **options), 1.0)
        return xp.sum(xp.where(mask, *inputs, 0.0), **options) / count

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed | None:
        position_wise(inputs)
        require(self.axes == (-2,), not self.keepdims)
        if self.name == "max" and inputs == [Packed.BLANKED]:
            return Packed.PEAKS
        require(masked or (self.name == "sum" and inputs == [Packed.BLANKED]))
        return None


def _window(layer: Layer, x: Value) -> tuple[Shape, Shape, Shape, str]:
    require(x.dtype == "float32")
    return tuple(layer.pool_size), tuple(layer.strides), (1,) * len(layer.strides), layer.padding


@reads("MaxPooling1D", "MaxPooling2D", "MaxPooling3D")
def _read_max(reader: Reader, layer: Layer, x: Value) -> int:
    if (thinned := coarsened(reader, layer, x, "max")) is not None:
        return thinned
    # A bias and a ReLU keep the order of values, so they wait until there are fewer.
    source = x.number
    waiting: list[Node] = []
    while (node := reader.nodes[source]).operation in (Activation("relu"), Bias()):
        if any(reader.weights[number].ndim > 1 for number in node.weights):
            break
        source, waiting = node.inputs[0], [node, *waiting]
    pooled = reader.add(MaxPool(*_window(layer, x)), source)
    for node in waiting:
        pooled = reader.add(
            node.operation, pooled, weights=[reader.weights[n] for n in node.weights]
        )
    return pooled


@reads("AveragePooling1D", "AveragePooling2D", "AveragePooling3D")
def _read_average(reader: Reader, layer: Layer, x: Value) -> int:
    if (thinned := coarsened(reader, layer, x, "mean")) is not None:
        return thinned
    return reader.add(AveragePool(*_window(layer, x)), x)


@reads(*(f"Global{kind}Pooling{axes}D" for kind in ("Max", "Average") for axes in "123"))
def _read_global(reader: Reader, layer: Layer, x: Value, mask: Value | None = None) -> int:
    require(x.dtype == "float32")
    kind = type(layer).__name__
    heeded = mask_for(x, mask) if kind == "GlobalAveragePooling1D" else None
    axes = tuple(range(1 - len(x.shape), -1))
    return reader.add(
        Reduce("max" if "Max" in kind else "mean", axes, layer.keepdims), x, mask=heeded
    )


@reads("ops.Sum", "ops.Mean", "ops.Max", "ops.Min", "ops.Any")
def _read_function(reader: Reader, function: Layer, x: Value) -> int:
    name, given = type(function).__name__.lower(), function.axis
    require(
        given, getattr(function, "initial", None) is None, name == "any" or x.dtype == "float32"
    )
    axes = tuple(inner_axis(axis, len(x.shape)) for axis in np.ravel(given).tolist())
    source = reader.nodes[x.number]
    if isinstance(source.operation, Above) and (name, len(x.shape)) == ("any", 2):
        require(function.keepdims)
        return reader.add(AnyAbove(source.operation.floor), *source.inputs)
    return reader.add(Reduce(name, axes, function.keepdims), x)

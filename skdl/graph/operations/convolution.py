"""Convolutions as matrix products. In an XLA loop on a CPU, the stock ones are far slower."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skdl.aliases import Layer, Shape, Tensor
from skdl.graph.operation import Call, Packed, Value, reads, require
from skdl.graph.operations.dense import finish
from skdl.graph.operations.windows import Windowed

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class Convolution(Windowed):
    positions: tuple[int | None, ...] = field(repr=False)  # of the input, where they are known

    weight_axes = ("io",)
    width = "new"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, (x,), (kernel,) = call.xp, inputs, call.weights
        if call.packing:
            shifts = call.packing.shifts(x, *self.margins([1]), *self.dilation)
            patches = xp.concatenate(shifts, axis=-1)
        elif xp.has_convolutions:
            x, padding = (
                (self.pad(xp, x), "valid") if self.padding == "causal" else (x, self.padding)
            )
            return xp.conv(x, kernel, self.strides, padding, "channels_last", self.dilation)
        else:
            patches = xp.patches(self, self.pad(xp, x))
        return xp.matmul(patches, xp.reshape(kernel, (-1, kernel.shape[-1])))

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(inputs == [Packed.BLANKED], self.padding != "valid", self.strides == (1,))
        return Packed.WORDS


@dataclass(frozen=True)
class Depthwise(Windowed):
    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, (kernel,) = call.xp, call.weights
        taps = xp.reshape(kernel, (-1, *kernel.shape[-2:]))
        shifts = self.shifts(self.pad(xp, *inputs))
        total: Tensor = sum(xp.expand_dims(x, -1) * taps[at] for at, x in enumerate(shifts))
        return xp.reshape(total, (*total.shape[:-2], -1))


def _window(layer: Layer, x: Value) -> tuple[Shape, Shape, Shape, str]:
    require(x.dtype == "float32", getattr(layer, "groups", 1) == 1)
    return tuple(layer.kernel_size), tuple(layer.strides), tuple(layer.dilation_rate), layer.padding


@reads("Conv1D", "Conv2D", "Conv3D")
def _read(reader: Reader, layer: Layer, x: Value) -> int:
    convolution = Convolution(*_window(layer, x), x.shape[1:-1])
    return finish(reader, layer, reader.add(convolution, x, weights=[layer.kernel]))


@reads("DepthwiseConv1D", "DepthwiseConv2D")
def _read_depthwise(reader: Reader, layer: Layer, x: Value) -> int:
    depthwise = Depthwise(*_window(layer, x))
    return finish(reader, layer, reader.add(depthwise, x, weights=[layer.kernel]))


@reads("SeparableConv1D", "SeparableConv2D")
def _read_separable(reader: Reader, layer: Layer, x: Value) -> int:
    spread = reader.add(Depthwise(*_window(layer, x)), x, weights=[layer.depthwise_kernel])
    ones = (1,) * len(layer.kernel_size)
    pointwise = Convolution(ones, ones, ones, "valid", x.shape[1:-1])
    return finish(reader, layer, reader.add(pointwise, spread, weights=[layer.pointwise_kernel]))

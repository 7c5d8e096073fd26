"""Dense layers, and the bias and activation that follow any product."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import Call, Operation, Packed, Value, position_wise, reads, require

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class Product(Operation):
    weight_axes = ("io",)
    width = "new"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.matmul(*inputs, *call.weights)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed | None:
        return None if inputs[0] in (Packed.SPARSE, Packed.JOINED) else position_wise(inputs)


@dataclass(frozen=True)
class Bias(Operation):
    weight_axes = ("o",)
    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.add(*inputs, *call.weights)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        return position_wise(inputs)


def finish(reader: Reader, layer: Layer, product: int) -> int:
    """What a dense layer or a convolution does after its product."""
    if layer.bias is not None:
        product = reader.add(Bias(), product, weights=[layer.bias])
    return reader.activate(layer.activation, product)


@reads("Dense")
def _read(reader: Reader, layer: Layer, x: Value) -> int:
    require(x.dtype == "float32")
    return finish(reader, layer, reader.add(Product(), x, weights=[layer.kernel]))

"""`EinsumDense`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import Call, Operation, Value, reads, require
from skdl.graph.operations.dense import finish

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class Einsum(Operation):
    equation: str

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.einsum(self.equation, *inputs, *call.weights)


@dataclass(frozen=True)
class Gain(Operation):
    """A factor for each unit."""

    weight_axes = ("o",)
    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return inputs[0] * call.weights[0]


def keeps_first_axis(equation: str) -> bool:
    """Whether an einsum of an input and a kernel hands the input's rows on."""
    source, kernel, output = equation.replace("->", ",").split(",")
    return source[0] == output[0] and source[0] not in kernel


@reads("EinsumDense")
def _read(reader: Reader, layer: Layer, x: Value) -> int:
    require(x.dtype == "float32", keeps_first_axis(layer.equation))
    source, kernel, output = layer.equation.replace("->", ",").split(",")
    operation = Gain() if (source, source[-1]) == (output, kernel) else Einsum(layer.equation)
    return finish(reader, layer, reader.add(operation, x, weights=[layer.kernel]))

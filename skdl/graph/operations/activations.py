"""Activations. A back end has Keras's own, so these are the forms for NumPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import (
    Call,
    Operation,
    Packed,
    Value,
    Width,
    number,
    position_wise,
    reads,
    require,
)
from skdl.graph.structure import Graph

if TYPE_CHECKING:
    from skdl.graph.reader import Reader

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _elu(x: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


def _silu(x: np.ndarray) -> np.ndarray:
    """Through tanh, which NumPy computes several times as fast as SciPy does the sigmoid."""
    half = x * 0.5
    result = np.tanh(half)
    result += 1
    result *= half
    return result


def _softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


ELEMENT_WISE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
    "elu": _elu,
    "celu": _elu,
    "selu": lambda x: _SELU_SCALE * _elu(x, _SELU_ALPHA),
    "gelu": lambda x: x * special.ndtr(x),
    "silu": _silu,
    "mish": lambda x: x * np.tanh(_softplus(x)),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "exponential": np.exp,
    "hard_tanh": lambda x: x.clip(-1, 1),
    "hard_sigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "hard_silu": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
}
ACTIVATIONS = ELEMENT_WISE | {"softmax": _softmax}


@dataclass(frozen=True)
class Activation(Operation):
    name: str

    @property
    def width(self) -> Width:
        return "same" if keeps_zero(self.name) else "fixed"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.activation(self.name)(*inputs)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed | None:
        return None if (self.name, inputs) == ("relu", [Packed.PEAKS]) else position_wise(inputs)


@dataclass(frozen=True)
class LeakyReLU(Operation):
    slope: float

    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.leaky_relu(*inputs, self.slope)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        return position_wise(inputs)


def keeps_zero(name: str) -> bool:
    return not ACTIVATIONS[name](np.zeros(2)).any()


def split_heads(graph: Graph) -> tuple[Graph, list[str]]:
    """The graph up to its logits, and for each output the activation that would follow."""
    outputs, names = [], []
    for output in graph.outputs:
        node = graph.nodes[output]
        squashed = node.operation in (Activation("sigmoid"), Activation("softmax"))
        outputs.append(node.inputs[0] if squashed else output)
        names.append(node.operation.name if squashed else "linear")  # type: ignore[attr-defined]
    return graph.up_to(outputs), names


@reads("Activation")
def _read_layer(reader: Reader, layer: Layer, x: Value) -> int:
    require(x.dtype == "float32")
    return reader.activate(layer.activation, x.number)


@reads("ReLU")
def _read_relu(reader: Reader, layer: Layer, x: Value) -> int:
    require(layer.max_value is None, not layer.negative_slope, not layer.threshold)
    return reader.add(Activation("relu"), x)


@reads("LeakyReLU")
def _read_leaky_relu(reader: Reader, layer: Layer, x: Value) -> int:
    return reader.add(LeakyReLU(number(layer.negative_slope)), x)


@reads("Softmax", "ops.Softmax")
def _read_softmax(reader: Reader, layer: Layer, x: Value, mask: Value | None = None) -> int:
    require(layer.axis in (-1, [-1]), len(x.shape) > 1, x.mask is None, mask is None)
    return reader.add(Activation("softmax"), x)


@reads("ops.Relu", "ops.Sigmoid", "ops.Tanh", "ops.Silu", "ops.Softplus", "ops.Softsign")
def _read_function(reader: Reader, function: Layer, x: Value) -> int:
    require(x.dtype == "float32")
    return reader.add(Activation(type(function).__name__.lower()), x)

"""Element-wise arithmetic: merging layers, `keras.ops` nodes and fixed rescalings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from skdl.aliases import Layer, Tensor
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
from skdl.graph.operations.pairs import are_ids, read_integers

if TYPE_CHECKING:
    from skdl.graph.reader import Reader

# By Keras's class, the name that NumPy and `keras.ops` share.
_FUNCTIONS = {
    **{name: name.lower() for name in ("Add", "Subtract", "Multiply", "Maximum", "Minimum")},
    **{name: name.lower() for name in ("Divide", "Power", "Negative", "Absolute", "Square")},
    **{name: name.lower() for name in ("Sqrt", "Exp", "Log", "Log1p", "Sin", "Cos")},
    **{"TrueDivide": "divide", "NanToNum": "nan_to_num", "Isnan": "isnan"},
}
_KEEP_ZERO = {
    *("add", "subtract", "multiply", "maximum", "minimum", "negative", "nan_to_num", "isnan")
}


@dataclass(frozen=True)
class Constant(Operation):
    number: float | None  # or else the weight

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.weights[0] if self.number is None else self.number


@dataclass(frozen=True)
class Cast(Operation):
    dtype: str

    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.cast(*inputs, self.dtype)


@dataclass(frozen=True)
class Arithmetic(Operation):
    name: str
    aligned: bool = False  # whether all operands have one shape
    averaged: bool = False

    @property
    def width(self) -> Width:
        return "same" if self.aligned and self.name in _KEEP_ZERO else "fixed"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        function = getattr(call.xp, self.name)
        result = function(*inputs) if len(inputs) == 1 else reduce(function, inputs)
        return result / len(inputs) if self.averaged else result

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        return position_wise(inputs)


def _combine(reader: Reader, name: str, operands: Any, averaged: bool = False) -> int:
    values = [each for each in operands if isinstance(each, Value)]
    rank = len(values[0].shape)
    # Otherwise broadcasting would reach across the rows.
    require(*(len(value.shape) == rank and value.dtype == "float32" for value in values))
    require(*(np.ndim(each) < rank for each in operands if not isinstance(each, Value)))
    aligned = len(values) == len(operands) and len({value.shape for value in values}) == 1
    inputs = [each if isinstance(each, Value) else reader.constant(each) for each in operands]
    return reader.add(Arithmetic(name, aligned, averaged), *inputs)


@reads(*(f"ops.{name}" for name in _FUNCTIONS))
def _read_function(reader: Reader, function: Layer, *operands: Any) -> int:
    if are_ids(operands[0]):
        return read_integers(reader, function, *operands)
    require(not getattr(function, "nan", 0))
    require(*(getattr(function, limit, None) is None for limit in ("posinf", "neginf")))
    return _combine(reader, _FUNCTIONS[type(function).__name__], operands)


@reads("Add", "Subtract", "Multiply", "Maximum", "Minimum", "Average")
def _read_merge(reader: Reader, layer: Layer, values: list[Value]) -> int:
    kind = type(layer).__name__
    sums = kind in ("Add", "Subtract", "Average")  # the others skip what is masked
    require(*(isinstance(value, Value) for value in values))
    require(len(values) > 1, sums or all(value.mask is None for value in values))
    return _combine(reader, _FUNCTIONS.get(kind, "add"), values, averaged=kind == "Average")


@reads("ops.Cast")
def _read_cast(reader: Reader, function: Layer, x: Value) -> int:
    require(function.dtype in ("float32", "int32"), x.mask is None)  # which Keras may hand on
    return reader.add(Cast(function.dtype), x)


def rescale(reader: Reader, x: Value, *steps: tuple[str, Any]) -> int:
    """Apply each named function with its constant, which has no axis for the rows."""
    number = x.number if x.dtype == "float32" else reader.add(Cast("float32"), x)
    for name, constant in steps:
        number = reader.add(Arithmetic(name), number, reader.constant(constant))
    return number


@reads("Rescaling")
def _read_rescaling(reader: Reader, layer: Layer, x: Value) -> int:
    scale, offset = reader.array(layer.scale), reader.array(layer.offset)
    require(max(scale.ndim, offset.ndim) < len(x.shape), not (scale.ndim and reader.channels_first))
    return rescale(reader, x, ("multiply", scale), ("add", offset))

"""Dropout."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import (
    Call,
    Operation,
    Packed,
    Value,
    number,
    position_wise,
    reads,
    require,
)

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class Dropout(Operation):
    spatial: bool  # whether a row drops the same channels at all its positions
    whole_vectors: bool = False  # whether a position drops all its channels or none

    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        (x,) = inputs
        if not call.training:
            return x
        if not self.spatial:
            return x * call.keep(0, (*x.shape[:-1], 1 if self.whole_vectors else x.shape[-1]))
        if call.packing:
            return x * call.packing.spread(call.keep(0, (call.packing.size, x.shape[-1])))
        return x * call.keep(0, (x.shape[0], *[1] * (len(x.shape) - 2), x.shape[-1]))

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        if inputs == [Packed.SPARSE] and not self.whole_vectors:
            return Packed.SPARSE
        return Packed.BLANKED if inputs == [Packed.BLANKED] else position_wise(inputs)


@reads("Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D")
def _read(reader: Reader, layer: Layer, x: Value) -> int:
    whole_vectors = tuple(layer.noise_shape or ()) == (*[None] * (len(x.shape) - 1), 1)
    require(
        layer.noise_shape is None or whole_vectors, number(layer.rate) < 1, x.dtype == "float32"
    )
    if not layer.rate:
        return x.number
    dropout = Dropout(type(layer).__name__ != "Dropout", whole_vectors)
    return reader.add(dropout, x, rates=(layer.rate,), seed=layer.seed_generator.state)

"""Embeddings, and the masks that tell words from padding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skdl.aliases import Layer, Source, Tensor
from skdl.graph.operation import Call, Operation, Packed, Value, position_wise, reads, require
from skdl.graph.rows import check_ids
from skdl.graph.structure import Graph, Input

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class Embedding(Operation):
    checked: bool  # the ids are an input of the graph, whose range is checked beforehand

    weight_axes = ("to",)
    width = "new"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, (table,) = call.xp, call.weights
        ids = xp.cast(inputs[0], "int32")
        if self.checked:
            return xp.take(table, ids, axis=0)
        # XLA would silently take the nearest row.
        nearest = xp.clip(ids, 0, table.shape[0] - 1)
        exists = xp.expand_dims(xp.equal(ids, nearest), -1)
        return xp.where(exists, xp.take(table, nearest, axis=0), float("nan"))

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(inputs[0] in (Packed.IDS, Packed.CODES))
        return Packed.WORDS


@dataclass(frozen=True)
class NonZero(Operation):
    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.not_equal(*inputs, 0)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(inputs == [Packed.IDS])
        return Packed.MASK


@dataclass(frozen=True)
class Above(Operation):
    floor: int

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return inputs[0] > self.floor


@dataclass(frozen=True)
class AnyAbove(NonZero):
    """Whether a text has any word beside padding (0), or beside that and the unknown one (1)."""

    floor: int

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        above = inputs[0] > self.floor
        if call.packing:
            return call.packing.sum(call.xp.cast(above, "int32"))[:, None] > 0
        return call.xp.any(above, axis=1, keepdims=True)

    def packed(self, inputs: list[Packed | None], masked: bool) -> None:  # type: ignore[override]
        require(inputs == [Packed.IDS])


@dataclass(frozen=True)
class Blank(Operation):
    """Zeros where the mask is false."""

    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        if call.packing or call.mask is None:
            return inputs[0]
        return call.xp.where(call.xp.expand_dims(call.mask, -1), *inputs, 0.0)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        position_wise(inputs)
        return Packed.BLANKED


def check_all_ids(graph: Graph, weights: Sequence[Tensor], sources: Sequence[Source]) -> None:
    for node in graph.nodes:
        if isinstance(node.operation, Embedding) and node.operation.checked:
            check_ids(sources[node.inputs[0]], weights[node.weights[0]].shape[0])


def mask_for(x: Value, given: Value | None) -> int | None:
    """The mask that a layer is given, or else the one that comes with its input."""
    require(given is None or (given.dtype == "bool" and len(given.shape) == len(x.shape) - 1))
    return x.mask if given is None else given.number


@reads("Embedding")
def _read(reader: Reader, layer: Layer, ids: Value) -> int:
    checked = isinstance(reader.nodes[ids.number].operation, Input)
    return reader.add(Embedding(checked), ids, weights=[layer.embeddings])


@reads("ops.NotEqual")
def _read_mask(reader: Reader, _: Layer, x: Value, other: Any) -> int:
    require(type(other) in (int, float) and other == 0)
    return reader.add(NonZero(), x)


@reads("ops.Greater")
def _read_above(reader: Reader, _: Layer, x: Value, floor: Any) -> int:
    require(isinstance(x, Value), type(floor) is int and floor in (0, 1) and x.dtype == "int32")
    return reader.add(Above(floor), x)

"""Arithmetic on word ids, with which a model numbers the pairs of neighbours in a text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import Call, Operation, Packed, Value, reads, require

if TYPE_CHECKING:
    from skdl.graph.reader import Reader

_FIRST_THEN_ALL_BUT_LAST = [(slice(None), slice(1)), (slice(None), slice(-1))]


@dataclass(frozen=True)
class Previous(Operation):
    """The id before each. The first stands for its own."""

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, (ids,) = call.xp, inputs
        if not call.packing:
            return xp.concatenate([ids[key] for key in _FIRST_THEN_ALL_BUT_LAST], axis=1)
        rows, before = call.packing.rows, xp.concatenate([ids[:1], ids[:-1]], axis=0)
        return xp.where(xp.equal(xp.concatenate([rows[:1], rows[:-1]], axis=0), rows), before, ids)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(inputs == [Packed.IDS])
        return Packed.CODES


@dataclass(frozen=True)
class Integers(Operation):
    name: str
    constants: tuple[int, ...]  # the second operand, unless that is an input

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return getattr(call.xp, self.name)(*inputs, *self.constants)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(*(form in (Packed.IDS, Packed.CODES) for form in inputs))
        return Packed.CODES


def are_ids(value: Any) -> bool:
    return isinstance(value, Value) and (value.dtype, len(value.shape)) == ("int32", 2)


def read_previous(reader: Reader, values: Sequence[Value]) -> int:
    """Of ids that are joined along their positions."""
    nodes = [reader.nodes[value.number] for value in values]
    require([getattr(node.operation, "key", None) for node in nodes] == _FIRST_THEN_ALL_BUT_LAST)
    require(nodes[0].inputs == nodes[1].inputs)
    return reader.add(Previous(), *nodes[0].inputs)


@reads("ops.Mod")
def read_integers(reader: Reader, function: Layer, first: Any, second: Any = None) -> int:
    name = type(function).__name__.lower()
    require(name in ("add", "multiply", "mod"), are_ids(first))
    if type(second) is int and 0 < second < 2**31:
        return reader.add(Integers(name, (second,)), first)
    require(name != "mod", are_ids(second))
    return reader.add(Integers(name, ()), first, second)

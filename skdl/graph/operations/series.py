"""What lets series of unequal length stay packed: their mask, and pooling that ignores padding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from skdl.aliases import Layer, Source, Tensor
from skdl.graph.operation import Call, Operation, Packed, Value, reads, require
from skdl.graph.operations.arithmetic import Arithmetic
from skdl.graph.operations.embedding import Blank
from skdl.graph.operations.reshaping import ExpandDims, Index
from skdl.graph.structure import Graph, Node

if TYPE_CHECKING:
    from skdl.graph.reader import Reader

_FIRST_CHANNEL = Index((slice(None), slice(None), 0))
_FIRST_CHANNEL_AS_AXIS = Index((slice(None), slice(None), slice(1)))


@dataclass(frozen=True)
class Present(Operation):
    """The positions whose first channel is not NaN."""

    width = "picked"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.logical_not(call.xp.isnan(inputs[0][..., 0]))

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(inputs == [Packed.VECTORS])
        return Packed.MASK


@dataclass(frozen=True)
class AllPresent(Operation):
    """No mask at all."""

    width = "picked"

    def run(self, call: Call, *inputs: Tensor) -> None:
        return None


@dataclass(frozen=True)
class ZeroPad(Operation):
    margin: tuple[int, int]

    width = "same"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.pad(*inputs, [(0, 0), self.margin, (0, 0)], constant_values=0.0)


@dataclass(frozen=True)
class Coarsen(Operation):
    """The "max" or "mean" of each `step` positions, with zeros to fill the last group."""

    name: str
    step: int

    width = "same"

    @property
    def coarsens(self) -> int:
        return self.step

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        xp, (x,) = call.xp, inputs
        if call.packing:
            groups = call.packing.groups(x, self.step)
        else:
            x = ZeroPad((0, short)).run(call, x) if (short := -x.shape[1] % self.step) else x
            x = xp.reshape(x, (x.shape[0], -1, self.step, x.shape[-1]))
            if self.name == "mean":
                return xp.mean(x, axis=2)
            groups = xp.unstack(x, axis=2)
        return reduce(xp.first_maximum, groups) if self.name == "max" else sum(groups) / self.step

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(inputs == [Packed.BLANKED])
        return Packed.BLANKED


def without_masks(graph: Graph, sources: Sequence[Source]) -> Graph:
    """The graph for these rows, which need no mask where they hold no NaN."""
    nodes = list(graph.nodes)
    for at, node in enumerate(graph.nodes):
        if isinstance(node.operation, Present) and (number := node.inputs[0]) < len(sources):
            x = sources[number]
            is_whole = isinstance(x, np.ndarray) and x.size and not np.isnan(x[..., 0].min())
            if is_whole and graph.packed_values(number, Packed.VECTORS):
                nodes[at] = replace(node, operation=AllPresent())
    return replace(graph, nodes=tuple(nodes))


def coarsened(reader: Reader, pooling: Layer, x: Value, name: str) -> int | None:
    """One operation for a padding and the pooling after it, if together they make a `Coarsen`."""
    source, step = reader.nodes[x.number], pooling.strides[0]
    window = tuple(pooling.pool_size), pooling.padding, source.operation
    matches = step > 1 and window == ((step,), "valid", ZeroPad((0, step - 1)))
    return reader.add(Coarsen(name, step), *source.inputs) if matches else None


@reads("ZeroPadding1D")
def _read_padding(reader: Reader, layer: Layer, x: Value) -> int:
    require(x.dtype == "float32")
    return reader.add(ZeroPad(tuple(layer.padding)), x)


def _present(reader: Reader, missing: Value, first_channel: Index) -> int:
    """The one mask of the series, if `missing` tells where its first channel is NaN."""
    test = reader.nodes[missing.number]
    require(test.operation == Arithmetic("isnan", aligned=True))
    channel = reader.nodes[test.inputs[0]]
    require(channel.operation == first_channel)
    if (node := Node(Present(), channel.inputs)) in reader.nodes:
        return reader.nodes.index(node)
    return reader.add(Present(), *channel.inputs)


@reads("ops.LogicalNot")
def _read_mask(reader: Reader, _: Layer, x: Value) -> int:
    require(len(x.shape) == 2)
    return _present(reader, x, _FIRST_CHANNEL)


@reads("ops.Where")
def _read_where(reader: Reader, _: Layer, condition: Any, x: Any = None, other: Any = None) -> int:
    if marks_padding := isinstance(other, Value):
        x, other = other, x
    require(isinstance(condition, Value), isinstance(x, Value), type(other) in (int, float))
    require(other == 0, len(condition.shape) == len(x.shape))
    require(condition.dtype == "bool", x.dtype == "float32")
    if marks_padding:
        require(len(x.shape) == 3)
        return reader.add(Blank(), x, mask=_present(reader, condition, _FIRST_CHANNEL_AS_AXIS))
    source = reader.nodes[condition.number]
    require(source.operation == ExpandDims(-1))
    return reader.add(Blank(), x, mask=source.inputs[0])

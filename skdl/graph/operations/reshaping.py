"""Operations that move values without changing them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skdl.aliases import Layer, Tensor
from skdl.graph.operation import Call, Operation, Packed, Value, position_wise, reads, require
from skdl.graph.operations.pairs import are_ids, read_previous

if TYPE_CHECKING:
    from skdl.graph.reader import Reader


@dataclass(frozen=True)
class Reshape(Operation):
    row_shape: tuple[int, ...]

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.reshape(*inputs, (inputs[0].shape[0], *self.row_shape))


@dataclass(frozen=True)
class ExpandDims(Operation):
    axis: int

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.expand_dims(*inputs, self.axis)


@dataclass(frozen=True)
class Index(Operation):
    key: tuple[Any, ...]

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return inputs[0][self.key]


@dataclass(frozen=True)
class Every(Operation):
    """One position in so many, from the first."""

    step: int

    @property
    def coarsens(self) -> int:
        return self.step

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        (x,) = inputs
        return x if call.packing or x is None else x[:, :: self.step]

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(inputs == [Packed.MASK])  # whose values nothing reads
        return Packed.MASK


@dataclass(frozen=True)
class Pick(Operation):
    """The columns that the weight lists."""

    width = "picked"

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.take(*inputs, call.xp.cast(*call.weights, "int32"), axis=-1)


@dataclass(frozen=True)
class Concatenate(Operation):
    axis: int

    def run(self, call: Call, *inputs: Tensor) -> Tensor:
        return call.xp.concatenate(list(inputs), axis=self.axis)

    def packed(self, inputs: list[Packed | None], masked: bool) -> Packed:
        require(self.axis == -1)
        if [form for form in inputs if form] == [Packed.SPARSE]:
            return Packed.JOINED
        return Packed.PEAKS if set(inputs) == {Packed.PEAKS} else position_wise(inputs)


def inner_axis(axis: Any, rank: int) -> int:
    """An axis other than that of the rows, counted from the end."""
    require(isinstance(axis, int) and axis % rank)
    return axis % rank - rank


@reads("Identity")
def _read_identity(reader: Reader, _: Layer, x: Value) -> int:
    require(isinstance(x, Value))
    return x.number


@reads("Flatten")
def _read_flatten(reader: Reader, _: Layer, x: Value) -> int:
    return x.number if len(x.shape) == 2 else reader.add(Reshape((-1,)), x)


@reads("Reshape")
def _read_reshape(reader: Reader, layer: Layer, x: Value) -> int:
    return reader.add(Reshape(tuple(layer.target_shape)), x)


@reads("ops.ExpandDims")
def _read_expansion(reader: Reader, function: Layer, x: Value) -> int:
    return reader.add(ExpandDims(inner_axis(function.axis, len(x.shape) + 1)), x)


@reads("ops.GetItem")
def _read_index(reader: Reader, _: Layer, x: Value, key: Any) -> int:
    key = tuple(key) if isinstance(key, list) else key  # as Keras does, since a config makes lists
    require(isinstance(key, tuple) and all(isinstance(part, int | slice) for part in key[1:]))
    require(key[0] == slice(None) or (key[0] is Ellipsis and len(key) <= len(x.shape)))
    step = getattr(key[-1], "step", None)
    if key == (slice(None), slice(None, None, step)) and isinstance(step, int) and step > 1:
        return reader.add(Every(step), x)
    return reader.add(Index(key), x)


@reads("ops.Take")
def _read_pick(reader: Reader, function: Layer, x: Value, indices: Any) -> int:
    require(isinstance(x, Value), not isinstance(indices, Value), function.axis is not None)
    places = reader.array(indices)
    require(inner_axis(function.axis, len(x.shape)) == -1, places.ndim == 1, x.shape[-1])
    require(places.size, ((places >= 0) & (places < min(x.shape[-1] or 0, 2**24))).all())
    return reader.add(Pick(), x, weights=[places])


@reads("Concatenate", "ops.Concatenate")
def _read_concatenation(reader: Reader, layer: Layer, values: list[Value]) -> int:
    if all(map(are_ids, values)) and layer.axis in (1, -1):
        return read_previous(reader, values)
    require(*(getattr(value, "dtype", None) == "float32" for value in values))
    require(*(isinstance(value, Value) for value in values))
    return reader.add(Concatenate(inner_axis(layer.axis, len(values[0].shape))), *values)

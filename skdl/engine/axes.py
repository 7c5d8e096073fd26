"""Finds the axes of the weights whose size may change without changing the result.

Spare units are zeros. Nothing flows into or out of them, so they get no gradient and stay zeros.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from skdl.aliases import Shape
from skdl.engine.data import aligned
from skdl.graph import Graph
from skdl.graph.operations.embedding import Embedding, NonZero
from skdl.graph.structure import Input

_FIXED = "fixed"


@dataclass
class Axis:
    """Axes of weights and of inputs that must all have one size."""

    places: list[tuple[int, int]] = field(default_factory=list)  # a weight, and an axis of it
    columns: list[int] = field(default_factory=list)  # the inputs whose columns run along it
    ids: list[int] = field(default_factory=list)  # the inputs whose ids pick rows along it


@dataclass(frozen=True, eq=False)
class Resize:
    """From `width` units to `size`. With `kept`, only those rows of a table come along."""

    width: int
    size: int
    kept: np.ndarray | None = None

    def shape(self, shape: Shape, axis: int) -> Shape:
        gates = 1 if self.kept is not None else shape[axis] // self.width
        return (*shape[:axis], gates * self.size, *shape[axis + 1 :])

    def forwards(self, array: np.ndarray, axis: int) -> np.ndarray:
        resized = aligned(self.shape(array.shape, axis), array.dtype)
        if self.kept is not None:
            np.take(array, self.kept, axis=0, out=resized[: len(self.kept)], mode="clip")
            resized[len(self.kept) :] = 0
        else:
            resized[...] = 0
            self._real(resized, axis)[...] = _by_gate(array, axis, self.width)
        return resized

    def backwards(self, array: np.ndarray, axis: int) -> np.ndarray:
        if self.kept is not None:
            return array[: len(self.kept)]
        return self._real(array, axis).reshape(*array.shape[:axis], -1, *array.shape[axis + 1 :])

    def _real(self, array: np.ndarray, axis: int) -> np.ndarray:
        return _by_gate(array, axis, self.size)[(*[slice(None)] * (axis + 1), slice(self.width))]


def _by_gate(array: np.ndarray, axis: int, units: int) -> np.ndarray:
    """A recurrent layer's weights hold its units once for each gate."""
    return array.reshape(*array.shape[:axis], -1, units, *array.shape[axis + 1 :])


def free_axes(graph: Graph, shapes: Sequence[Shape], fixed_weights: Collection[int]) -> list[Axis]:
    parents: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while key in parents:
            key = parents[key]
        return key

    def tie(*keys: Hashable) -> None:
        first, *others = dict.fromkeys(map(root, keys))
        parents.update(dict.fromkeys(others, first))

    places = []
    tie(_FIXED, *graph.outputs)  # a value's number stands for its last axis
    for number, node in enumerate(graph.nodes):
        operation = node.operation
        if isinstance(operation, Input):
            continue
        tie(_FIXED, ("ids", number))
        if not isinstance(operation, Embedding | NonZero):
            tie(_FIXED, *(("ids", source) for source in node.inputs))
        if operation.width == "same":
            tie(number, *node.inputs)
        elif operation.width == "picked":
            tie(_FIXED, number)
        elif operation.width == "fixed" or isinstance(operation, Embedding):
            tie(_FIXED, *node.inputs, *[number] * (operation.width == "fixed"))
        for position, weight in enumerate(node.weights):
            letters = "".join(operation.weight_axes[position : position + 1])
            for axis, letter in enumerate(letters.rjust(len(shapes[weight]))):
                source = node.inputs[0] if node.inputs else _FIXED
                other = {"i": source, "o": number, "t": ("ids", source)}.get(letter, _FIXED)
                tie((weight, axis), other, *[_FIXED] * (weight in fixed_weights))
                places.append((weight, axis))
    axes: dict[Hashable, Axis] = defaultdict(Axis)
    for place in dict.fromkeys(places):
        axes[root(place)].places.append(place)
    for number in range(len(graph.inputs)):
        axes[root(number)].columns.append(number)
        axes[root(("ids", number))].ids.append(number)
    return [axis for key, axis in axes.items() if key != root(_FIXED) and axis.places]

"""The graph, and the interpreter that walks it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from skdl.aliases import Tensor
from skdl.graph.operation import OPERATIONS, Operation, Packed, Unfamiliar


@dataclass(frozen=True)
class Input(Operation):
    dtype: str
    row_shape: tuple[int | None, ...] = field(repr=False)


@dataclass(frozen=True)
class Node:
    """A value has the number of the node that makes it. Its first axis is that of the rows."""

    operation: Operation
    inputs: tuple[int, ...] = ()
    weights: tuple[int, ...] = ()
    mask: int | None = None
    # Dropout's settings reach a program as data. `seed` numbers a weight.
    rates: tuple[float, ...] = field(default=(), repr=False)
    seed: int | None = field(default=None, repr=False)

    @property
    def sources(self) -> tuple[int, ...]:
        return self.inputs if self.mask is None else (*self.inputs, self.mask)


Compute = Callable[[Node, Tensor, list[Tensor]], Tensor]  # from a node, its mask and its inputs


@dataclass(frozen=True)
class Graph:
    """Nodes in the order of their use, the inputs first. Weights are kept apart, in a list."""

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]

    @cached_property
    def inputs(self) -> list[Input]:
        return [node.operation for node in self.nodes if isinstance(node.operation, Input)]

    def run(self, inputs: Sequence[Tensor], compute: Compute) -> list[Tensor]:
        """The outputs."""
        values = list(inputs)
        for node, spent in zip(self.nodes[len(inputs) :], self._spent[len(inputs) :], strict=True):
            mask = None if node.mask is None else values[node.mask]
            values.append(compute(node, mask, [values[source] for source in node.inputs]))
            for source in spent:
                values[source] = None
        return [values[output] for output in self.outputs]

    @cached_property
    def _spent(self) -> list[list[int]]:
        """For each node, the values that no later one needs."""
        last_uses = {source: at for at, node in enumerate(self.nodes) for source in node.sources}
        spent: list[list[int]] = [[] for _ in self.nodes]
        for source in last_uses.keys() - self.outputs:
            spent[last_uses[source]].append(source)
        return spent

    def up_to(self, outputs: Sequence[int]) -> "Graph":
        """The part that these values need, with all the inputs."""
        needed = {*outputs, *range(len(self.inputs))}
        for number in reversed(range(len(self.nodes))):
            if number in needed:
                needed.update(self.nodes[number].sources)
        numbers: dict[Any, int] = {old: new for new, old in enumerate(sorted(needed))}
        nodes = [
            replace(node, inputs=tuple(map(numbers.__getitem__, node.inputs)), mask=mask)
            for node in map(self.nodes.__getitem__, numbers)
            for mask in [numbers.get(node.mask)]
        ]
        return Graph(tuple(nodes), tuple(numbers[output] for output in outputs))

    def packed_values(self, source: int, form: Packed) -> dict[int, Packed] | None:
        """The values that are packed if this input is, or None if that would change the result."""
        if (source, form) not in self._packings:
            self._packings[source, form] = self._follow_packing(source, form)
        return self._packings[source, form]

    @cached_property
    def _packings(self) -> dict[tuple[int, Packed], dict[int, Packed] | None]:
        return {}

    def _follow_packing(self, source: int, form: Packed) -> dict[int, Packed] | None:
        forms = {source: form}
        paces: dict[int, tuple[int, ...]] = {source: ()}  # how each was coarsened
        for number, node in enumerate(self.nodes):
            if forms.keys().isdisjoint(node.sources):
                continue
            if node.mask is not None and forms.get(node.mask) is not Packed.MASK:
                return None
            pace, *others = {paces[each] for each in node.sources if each in forms}
            if others:
                return None
            step = node.operation.coarsens
            paces[number] = (*pace, step) if step > 1 else pace
            try:
                made = node.operation.packed([*map(forms.get, node.inputs)], node.mask is not None)
            except Unfamiliar:
                return None
            if made:
                forms[number] = made
        return forms if forms.keys().isdisjoint(self.outputs) else None

    def coarseness(self) -> list[int]:
        """For each value, how many positions of an input one of its own stands for."""
        found: list[int] = []
        for node in self.nodes:
            found.append(node.operation.coarsens * max((found[n] for n in node.inputs), default=1))
        return found

    def to_plain(self) -> list[Any]:
        nodes = [
            (type(node.operation).__name__, vars(node) | {"operation": vars(node.operation)})
            for node in self.nodes
        ]
        return [nodes, self.outputs]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "Graph":
        nodes = [
            Node(**node | {"operation": OPERATIONS[name](**node["operation"])})
            for name, node in plain[0]
        ]
        return cls(tuple(nodes), plain[1])

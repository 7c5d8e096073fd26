"""Runs a graph on the back end, while a program is traced."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from skdl.aliases import Nested, Shape, Tensor
from skdl.engine.kernels import Kernels, dropout_factors
from skdl.engine.kernels.packing import Entries, Packing
from skdl.graph import Graph, Node
from skdl.graph.operation import Call


@dataclass
class Forward:
    """One pass. Afterwards `changed` holds the weights that operations replaced."""

    weights: Mapping[int, Tensor] | Sequence[Tensor]
    xla: bool
    real: Tensor = None  # the rows that are not filler
    training: bool = False
    dropout: Sequence[Tensor] = ()  # all rates in the order of their nodes, and a seed for each
    step: Tensor = None
    changed: dict[int, Tensor] = field(default_factory=dict)

    def run(self, graph: Graph, inputs: list[Nested], packed: Collection[int]) -> list[Tensor]:
        """A packed input is a dict, as in a `Chunk`. `packed` numbers the packed values."""
        values, packings, kernels, rates = list(inputs), {}, Kernels(self.xla), count()
        for number, x in enumerate(inputs):
            if isinstance(x, dict):
                packings[number] = Packing(x["rows"], self.real.shape[0], "lopsided" in x)
                values[number] = x["ids"] if "ids" in x else x["values"]
                if "ids" in x and "values" in x:
                    values[number] = Entries(x["ids"], x["values"], packings[number])
        numbers = count(len(inputs))

        def compute(node: Node, mask: Tensor, arguments: list[Tensor]) -> Tensor:
            packing = next((packings[n] for n in node.inputs if n in packings), None)
            if (number := next(numbers)) in packed and packing:
                packings[number] = packing.coarser(node.operation.coarsens)
            weights = [self.changed.get(number, self.weights[number]) for number in node.weights]
            keep = partial(self._keep, [next(rates) for _ in node.rates])
            call = Call(kernels, weights, mask, packing, self.real, self.training, keep)
            output = node.operation.run(call, *arguments)
            self.changed |= {node.weights[at]: weights[at] for at in node.operation.changed_weights}
            return output

        return graph.run(values, compute)

    def _keep(self, places: list[int], which: int, shape: Shape) -> Tensor:
        rate, seed = (vector[places[which]] for vector in self.dropout)
        return dropout_factors(seed, self.step, rate, shape)

"""Predicts in NumPy, over blocks of rows that stay in the processor's cache."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from skdl.aliases import Source
from skdl.graph.arrays import Arrays, InPlace
from skdl.graph.operation import Call, Packed
from skdl.graph.operations.activations import Activation
from skdl.graph.operations.convolution import Convolution
from skdl.graph.operations.dense import Bias, Product
from skdl.graph.operations.embedding import check_all_ids
from skdl.graph.operations.recurrent import Recurrent
from skdl.graph.rows import Ragged, take
from skdl.graph.structure import Graph, Node
from skdl.graph.threads import for_each

# Products that take NumPy about as long as a program takes to compile.
MUCH_WORK = 2**33
_CACHED_VALUES = 2**17
# One series may fill the cache by itself, and every block costs Python's time.
_CONVOLVED_VALUES = 2**19
# A loop over time uses only one step's values at once, and pays for each block.
_RECURRENT_VALUES = 2**20
_GATE_VALUES, _FEWEST_LANES = 2**16, 128
_MOST_VALUES = 2**23
_PROBED_WORDS = 4
_ARRAYS, _IN_PLACE = Arrays(), InPlace()


def run_on_host(
    graph: Graph, weights: Sequence[np.ndarray], sources: Sequence[Source]
) -> list[np.ndarray]:
    """The graph's outputs. `sources` fit its inputs."""
    check_all_ids(graph, weights, sources)
    rows = sources[0].shape[0]
    texts = [
        isinstance(source, Ragged)
        and bool(source.form and graph.packed_values(number, source.form))
        for number, source in enumerate(sources)
    ]
    counts = [np.diff(x.offsets) for x, is_text in zip(sources, texts, strict=True) if is_text]
    lengths = np.maximum(np.max(counts, axis=0), 1) if counts else None

    def compute(node: Node, mask: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
        xp = _IN_PLACE if id(node) in overwriting else _ARRAYS
        return node.operation.run(Call(xp, [weights[n] for n in node.weights], mask), *values)

    def run(graph: Graph, place: slice | np.ndarray, length: int) -> list[np.ndarray]:
        inputs = [
            _block(graph, number, replace(source, width=length) if is_text else source, place)
            for number, (source, is_text) in enumerate(zip(sources, texts, strict=True))
        ]
        return graph.run(inputs, compute)

    overwriting: set[int] = set()
    if rows <= 1:
        found = run(graph, slice(1), 1 if lengths is None else int(lengths.max(initial=1)))
        return list(map(np.array, found))  # one may be the caller's own array
    # One row shows how many values the widest step holds for each.
    length = _PROBED_WORDS if any(texts) else 1
    values = run(replace(graph, outputs=tuple(range(len(graph.nodes)))), slice(1), length)
    room = _budget(graph, weights) * length / max(map(np.size, values))
    overwriting = _may_overwrite(graph)
    outputs = [np.empty((rows, *values[n].shape[1:]), values[n].dtype) for n in graph.outputs]

    def fill(block: tuple[slice | np.ndarray, int]) -> None:
        for whole, part in zip(outputs, run(graph, *block), strict=True):
            whole[block[0]] = part

    for_each(fill, list(_places(rows, lengths, room, _most_rows(graph, weights, rows))))
    return outputs


def products_per_row(graph: Graph, weights: Sequence[np.ndarray]) -> int:
    """Roughly, in the dense, convolutional and recurrent layers."""
    return sum(
        weights[node.weights[0]].size
        * math.prod(filter(None, getattr(node.operation, "positions", ())))
        for node in graph.nodes
        if node.operation.weight_axes[:1] == ("io",)
    )


def _may_overwrite(graph: Graph) -> set[int]:
    """The ids of the nodes whose input is a new array that nothing else reads."""
    uses = Counter([*graph.outputs, *(source for node in graph.nodes for source in node.sources)])
    return {
        id(node)
        for node in graph.nodes
        if isinstance(node.operation, Bias | Activation)
        and isinstance(graph.nodes[node.inputs[0]].operation, Product | Convolution | Bias)
        and uses[node.inputs[0]] == 1
    }


def _block(graph: Graph, number: int, source: Source, place: slice | np.ndarray) -> Source:
    rows, dtype = source.shape[0], graph.inputs[number].dtype
    if isinstance(source, Ragged):
        return take(source, np.arange(*place.indices(rows)) if isinstance(place, slice) else place)
    whole = isinstance(place, slice) and not place.start and place.stop >= rows
    block = source if whole else source[place]  # slicing a sparse matrix is slow
    if sparse.issparse(block) and not graph.packed_values(number, Packed.SPARSE):
        block = block.toarray()
    return block.astype(dtype, copy=False)


def _budget(graph: Graph, weights: Sequence[np.ndarray]) -> int:
    """Values in a block. With too few, reading the weights takes longer than the sums."""
    if any(isinstance(node.operation, Recurrent) for node in graph.nodes):
        return _RECURRENT_VALUES
    kernels = [n.weights[0] for n in graph.nodes if n.operation.weight_axes[:1] == ("io",)]
    convolves = any(isinstance(node.operation, Convolution) for node in graph.nodes)
    usual = _CONVOLVED_VALUES if convolves else _CACHED_VALUES
    return min(max([usual, *(2 * weights[n].size for n in kernels)]), _MOST_VALUES)


def _most_rows(graph: Graph, weights: Sequence[np.ndarray], rows: int) -> int:
    """So many that one step's gates stay in the cache."""
    loops = [node for node in graph.nodes if isinstance(node.operation, Recurrent)]
    fitting = (_GATE_VALUES // weights[node.weights[0]].shape[1] for node in loops)
    return max(min(fitting, default=rows), _FEWEST_LANES)


def _places(
    rows: int, lengths: np.ndarray | None, room: float, most_rows: int
) -> Iterator[tuple[slice | np.ndarray, int]]:
    """Blocks of `room` rows, or of as many words. Texts go by length, so little is padding."""
    if lengths is None:
        size = min(max(int(room), 1), most_rows)
        yield from ((slice(start, start + size), 1) for start in range(0, rows, size))
        return
    order = np.argsort(lengths, kind="stable")
    ordered, stop = lengths[order], rows
    while stop:
        longest = int(ordered[stop - 1])
        size = min(max(int(room / longest), 1), most_rows)
        start = max(stop - size, int(ordered.searchsorted(longest // 2)))
        yield order[start:stop], longest
        stop = start

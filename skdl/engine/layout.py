"""Lays out a fit so that other fits can share its program: what is packed, and what is resized.

A table keeps only the rows that the data uses, as the others get no gradient. Its height, and
the width of a layer, are rounded up to one of a few sizes. None of this changes the result.
"""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import sparse

from skdl.aliases import Shape, Source
from skdl.engine.axes import Axis, Resize, free_axes
from skdl.engine.batches import Feed, usual_capacity
from skdl.engine.data import Rows, bucket
from skdl.engine.lazy_adam import LazyTable, usual_room
from skdl.engine.optimizers import Stepper
from skdl.graph.operation import Packed
from skdl.graph.operations.convolution import Convolution
from skdl.graph.operations.embedding import Embedding, NonZero, check_all_ids
from skdl.graph.operations.pairs import Previous
from skdl.graph.operations.recurrent import Recurrent
from skdl.graph.reader import Reading
from skdl.graph.rows import Ragged, is_mostly_zeros

# Up to here compiling costs more than the arithmetic wasted on spare units.
_SMALL_DENSE_INPUT = 2**23
_NARROW_DENSE_INPUT = 16
_SMALL_WEIGHT = 2**17
# Updating a row lazily costs about as much as updating this many with the rest.
_LAZY_COST = 4

_lazy_heights: set[int] = set()


class Layout:
    def __init__(
        self,
        reading: Reading,
        sets: list[Rows],
        batch_size: int,
        stepper: Stepper,
        fixed_weights: Collection[int],
        *,
        stored: bool,
    ) -> None:
        """`sets` are the training and any validation rows, each with a list of inputs.

        The state of a `stored` run must have the same shapes, whatever ran before it.
        """
        self._reading, self._stepper, self._stored = reading, stepper, stored
        self.sets = [replace(rows, x=list(rows.x)) for rows in sets]
        self.feeds: list[Feed] = []
        self.packed: list[int] = []  # the numbers of the values that are
        self.resizes: dict[int, dict[int, Resize]] = {}  # by weight, then by axis
        self.lazy: dict[int, int] = {}  # for each table that `LazyAdam` updates, its input
        self.lazy_tables: dict[int, LazyTable] = {}  # by input
        self.shapes: list[Shape] = [tuple(weight.shape) for weight in reading.weights]
        for rows in sets:
            check_all_ids(reading.graph, reading.weights, rows.x)
        for number in range(len(reading.graph.inputs)):
            self._feed(number, batch_size)
        axes = free_axes(reading.graph, self.shapes, fixed_weights)
        for axis in sorted(axes, key=lambda axis: not (axis.ids or axis.columns)):  # tables first
            if resize := self._resize(axis):
                for weight, place in axis.places:
                    self.resizes.setdefault(weight, {})[place] = resize
                    self.shapes[weight] = resize.shape(self.shapes[weight], place)

    def _feed(self, number: int, batch_size: int) -> None:
        graph, sources = self._reading.graph, [rows.x[number] for rows in self.sets]
        first, packed = sources[0], None
        if is_mostly_zeros(first) and (forms := graph.packed_values(number, Packed.SPARSE)):
            packed = [Ragged.from_csr(sparse.csr_array(x, dtype=np.float32)) for x in sources]
        elif isinstance(first, Ragged) and first.form is Packed.VECTORS:
            forms = graph.packed_values(number, Packed.VECTORS)
            packed = sources if forms and all(isinstance(x, Ragged) for x in sources) else None
        elif len(first.shape) == 2 and (forms := graph.packed_values(number, Packed.IDS)):
            # Padding within an array's row can be dropped, unless neighbours would span it.
            spanned = any(
                isinstance(graph.nodes[n].operation, Convolution | Previous) for n in forms
            )
            if all(isinstance(x, Ragged) or not (spanned or sparse.issparse(x)) for x in sources):
                packed = [Ragged.from_tokens(x) for x in sources]
        dtype = np.dtype(graph.inputs[number].dtype)
        readers = [node.operation for node in graph.nodes if number in node.inputs]
        if (
            all(isinstance(operation, Embedding | NonZero) for operation in readers)
            and Embedding(True) in readers
        ):
            dtype = np.dtype(np.int32)  # float32 would change an id past 2**24
        capacity = packed and usual_capacity(packed[0], self.sets[0].order(), batch_size)
        self.feeds.append(Feed(dtype, capacity=capacity or None))
        if packed and forms:
            self.packed += forms
            for rows, source in zip(self.sets, packed, strict=True):
                rows.x[number] = source

    def _resize(self, axis: Axis) -> Resize | None:
        width = min(self.shapes[weight][place] for weight, place in axis.places)
        inputs = axis.ids or axis.columns
        if any(len(self.sets[0].x[number].shape) > 2 for number in axis.columns):
            return None
        if axis.ids or (inputs and all(self.feeds[number].capacity for number in inputs)):
            weights = [self._reading.weights[weight] for weight, _ in axis.places]
            # A penalty would move the rows that are left out.
            is_table = all(len(w.shape) == 2 and not w.regularizer for w in weights)
            is_table = is_table and all(place == 0 for _, place in axis.places)
            return self._table(axis, inputs, width) if is_table else None
        if not inputs:
            return self._hidden(axis, width)
        x = self.sets[0].x[inputs[0]]
        plain = len(inputs) == 1 and len(x.shape) == 2 and not isinstance(x, Ragged)
        if not plain or not _NARROW_DENSE_INPUT < width <= _SMALL_DENSE_INPUT / x.shape[0]:
            return None
        self.feeds[inputs[0]] = replace(self.feeds[inputs[0]], width=bucket(width, 2))
        return Resize(width, bucket(width, 2))  # folds differ in their words and categories

    def _hidden(self, axis: Axis, width: int) -> Resize | None:
        nodes = self._reading.graph.nodes
        if any(isinstance(node.operation, Convolution | Recurrent | Embedding) for node in nodes):
            size = bucket(8 * math.ceil(width / 8), 4)  # each unit costs at every position
        else:
            size = bucket(max(width, 16), 2 if width <= 256 else 8)
        sizes = [math.prod(self.shapes[weight]) for weight, _ in axis.places]
        embeds = any(
            isinstance(n.operation, Embedding) and (n.weights[0], 1) in axis.places for n in nodes
        )
        costly = embeds or max(sizes) * (size / width - 1) > _SMALL_WEIGHT
        return None if costly or size == width else Resize(width, size)

    def _table(self, axis: Axis, inputs: list[int], height: int) -> Resize:
        weights = [self._reading.weights[weight] for weight, _ in axis.places]
        in_use = np.zeros(height, bool)
        in_use[:2] = True  # so that padding and the unknown word keep their ids
        for rows in self.sets:
            for number in inputs:
                in_use[_ids(rows.x[number])] = True
        for weight in weights:
            in_use |= self._stepper.moving_rows(weight)[:height]
        kept = np.flatnonzero(in_use)
        numbers = np.cumsum(in_use, dtype=np.int32) - 1
        for rows in self.sets:
            for number in inputs:
                x = rows.x[number]
                ids = numbers[_ids(x)]
                rows.x[number] = replace(x, ids=ids) if isinstance(x, Ragged) else ids
        size = bucket(max(len(kept), 128), 2 if len(kept) < 2**15 else 8)
        capacity, columns = self.feeds[inputs[0]].capacity, sum(w.shape[1] for w in weights)
        large = len(kept) * columns > _SMALL_WEIGHT
        if capacity and large and len(inputs) == 1 and self._stepper.can_wait(weights):
            room = usual_room(self.sets[0].x[inputs[0]], self.sets[0].order(), capacity)
            if (len(kept) - _LAZY_COST * room) * columns > _SMALL_WEIGHT:
                used = len(kept) + 1
                size = self._lazy_height(used) if used <= 2**16 else bucket(used, 8)
                self.lazy |= {weight: inputs[0] for weight, _ in axis.places}
                self.lazy_tables[inputs[0]] = LazyTable(size, room)
        return Resize(height, size, kept)

    def _lazy_height(self, used: int) -> int:
        """Spare rows cost a lazy step nothing, so a search's refit can use its folds' program."""
        earlier = [height for height in tuple(_lazy_heights) if used <= height < 4 * used]
        height = min(earlier) if earlier and not self._stored else bucket(1.3 * used, 2)
        _lazy_heights.add(height)
        return height


def _ids(source: Source) -> np.ndarray:
    return source.ids if isinstance(source, Ragged) else source.astype(np.intp, copy=False)

"""A batch of texts laid end to end, so that no work is spent on padding."""

from dataclasses import dataclass

from skdl.aliases import Tensor
from skdl.backend import ops


@dataclass(frozen=True)
class Packing:
    """`rows[i]` is the row of entry `i`, or the batch size for the unused entries at the end."""

    rows: Tensor
    size: int

    @property
    def used(self) -> Tensor:
        return self.rows < self.size

    def lengths(self) -> Tensor:
        return self.sum(ops.ones_like(self.rows))

    def starts(self) -> Tensor:
        earlier = self.rows[None, :] < ops.arange(self.size, dtype="int32")[:, None]
        return ops.sum(ops.cast(earlier, "int32"), axis=1)

    def spread(self, by_row: Tensor) -> Tensor:
        """For each entry, its row's value."""
        return ops.take(by_row, ops.minimum(self.rows, self.size - 1), axis=0)

    def shifted(self, values: Tensor, places: int) -> Tensor:
        """For each entry, the value that many places later in its row, or zero."""
        start, entries = abs(places) + places, values.shape[0]
        margins = [(abs(places), abs(places)), (0, 0)]
        rows = ops.pad(self.rows, margins[:1], constant_values=-1)[start : start + entries]
        moved = ops.pad(values, margins)[start : start + entries]
        return ops.where(ops.equal(rows, self.rows)[:, None], moved, 0.0)

    def sum(self, values: Tensor) -> Tensor:
        return ops.segment_sum(values, self.rows, self.size + 1)[: self.size]

    def mean(self, values: Tensor) -> Tensor:
        return self.sum(values) / ops.cast(ops.maximum(self.lengths(), 1), values.dtype)[:, None]

    def max(self, values: Tensor) -> Tensor:
        """Each row's maximum, or zero for an empty row. Ties share the gradient, as in Keras."""

        @ops.custom_gradient
        def pool(values: Tensor) -> Tensor:
            top = ops.segment_max(values, self.rows, self.size + 1)

            def gradient(upstream: Tensor) -> Tensor:
                wins = ops.cast(values == ops.take(top, self.rows, axis=0), values.dtype)
                shares = ops.pad(upstream / ops.maximum(self.sum(wins), 1.0), [(0, 1), (0, 0)])
                return wins * ops.take(shares, self.rows, axis=0)

            return ops.where(self.lengths()[:, None] > 0, top[: self.size], 0.0), gradient

        return pool(values)


@dataclass(frozen=True)
class Entries:
    """A batch of rows of a sparse matrix."""

    ids: Tensor
    values: Tensor
    packing: Packing

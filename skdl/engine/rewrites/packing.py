"""A batch of texts laid end to end, so that no work is spent on padding."""

from dataclasses import dataclass
from typing import Any

from skdl.backend import ops


@dataclass(frozen=True)
class Packing:
    """`rows[i]` is the row of entry `i`, or the batch size for the unused entries at the end."""

    rows: Any
    size: int

    @property
    def used(self) -> Any:
        return self.rows < self.size

    def lengths(self) -> Any:
        return self.sum(ops.ones_like(self.rows))

    def starts(self) -> Any:
        earlier = self.rows[None, :] < ops.arange(self.size, dtype="int32")[:, None]
        return ops.sum(ops.cast(earlier, "int32"), axis=1)

    def sum(self, values: Any) -> Any:
        return ops.segment_sum(values, self.rows, self.size + 1)[: self.size]

    def mean(self, values: Any) -> Any:
        return self.sum(values) / ops.cast(ops.maximum(self.lengths(), 1), values.dtype)[:, None]

    def max(self, values: Any) -> Any:
        """Each row's maximum, or zero for an empty row. Ties share the gradient, as in Keras."""

        @ops.custom_gradient
        def pool(values: Any) -> Any:
            top = ops.segment_max(values, self.rows, self.size + 1)

            def gradient(upstream: Any) -> Any:
                wins = ops.cast(values == ops.take(top, self.rows, axis=0), values.dtype)
                shares = ops.pad(upstream / ops.maximum(self.sum(wins), 1.0), [(0, 1), (0, 0)])
                return wins * ops.take(shares, self.rows, axis=0)

            return ops.where(self.lengths()[:, None] > 0, top[: self.size], 0.0), gradient

        return pool(values)

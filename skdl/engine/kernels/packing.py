"""A batch of texts or series laid end to end, so that no work is spent on padding."""

from dataclasses import dataclass, replace

from skdl.aliases import Shape, Tensor
from skdl.backend import ops
from skdl.engine.drivers import driver


@dataclass(frozen=True)
class Packing:
    """`rows[i]` is the row of entry `i`, or the batch size for the unused entries at the end."""

    rows: Tensor
    size: int
    lopsided: bool = False  # whether one long row has most of the entries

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

    def shifts(self, values: Tensor, margin: tuple[int, int], gap: int) -> list[Tensor]:
        """For each place in a window, every entry's neighbour there, or zero beyond its row."""
        entries, padded = values.shape[0], ops.pad(values, [margin, (0, 0)])
        rows = ops.pad(self.rows, [margin], constant_values=-1)
        places = [slice(at, at + entries) for at in range(0, sum(margin) + 1, gap)]
        return [ops.where((rows[at] == self.rows)[:, None], padded[at], 0.0) for at in places]

    def coarser(self, step: int) -> "Packing":
        """The same rows with one entry for every `step` of these."""
        if step == 1:
            return self
        ends = ops.cumsum((self.lengths() + step - 1) // step)
        places = ops.arange(self.rows.shape[0] // step + self.size, dtype="int32")
        return replace(self, rows=ops.sum(ops.cast(places[:, None] >= ends, "int32"), axis=1))

    def groups(self, values: Tensor, step: int) -> list[Tensor]:
        """For each entry of the `coarser` packing, the entries that it stands for, or zeros."""
        coarse = self.coarser(step)
        places = ops.arange(coarse.rows.shape[0], dtype="int32") - coarse.spread(coarse.starts())
        starts, lengths = coarse.spread(self.starts()), coarse.spread(self.lengths())
        found = []
        for place in (places * step + at for at in range(step)):
            entries = ops.take(values, ops.minimum(starts + place, values.shape[0] - 1), axis=0)
            found.append(ops.where((coarse.used & (place < lengths))[:, None], entries, 0.0))
        return found

    def sum(self, values: Tensor) -> Tensor:
        return ops.segment_sum(values, self.rows, self.size + 1)[: self.size]

    def mean(self, values: Tensor) -> Tensor:
        @ops.custom_gradient
        def total(values: Tensor) -> Tensor:
            return self.sum(values), self._lay_out

        return total(values) / ops.cast(ops.maximum(self.lengths(), 1), values.dtype)[:, None]

    def max(self, values: Tensor) -> Tensor:
        """Each row's maximum, or zero for an empty row. Ties share the gradient, as in Keras."""

        @ops.custom_gradient
        def pool(values: Tensor) -> Tensor:
            top = ops.segment_max(values, self.rows, self.size + 1)

            def gradient(upstream: Tensor) -> Tensor:
                wins = ops.cast(values == self._lay_out(top), values.dtype)
                return wins * self._lay_out(upstream / ops.maximum(self.sum(wins), 1.0))

            return ops.where(self.lengths()[:, None] > 0, top[: self.size], 0.0), gradient

        return pool(values)

    def _lay_out(self, by_row: Tensor) -> Tensor:
        """For each entry, its row's vector or zeros. Merged into its use, it is not vectorized."""
        padded = ops.pad(by_row[: self.size], [(0, 1), (0, 0)])
        return driver.materialize(ops.take(driver.materialize(padded), self.rows, axis=0))


@dataclass(frozen=True)
class Entries:
    """A batch of rows of a sparse matrix."""

    ids: Tensor
    values: Tensor
    packing: Packing

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape)

    def __mul__(self, factors: Tensor) -> "Entries":
        return replace(self, values=self.values * factors)

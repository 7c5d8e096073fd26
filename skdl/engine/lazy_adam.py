"""Adam on a table, at the cost of only the rows that a batch uses.

Adam moves every row in every step, as momentum carries an idle row on. But an idle row's path
follows from its last state, so it is brought up to date only when a batch needs it, and at the
end of the epoch. Between epochs the arrays hold what Keras's own Adam would have left there.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from skdl.aliases import Config, Tensor
from skdl.backend import ops
from skdl.engine.batches import Chunk
from skdl.engine.data import aligned, bucket
from skdl.graph.rows import Ragged

_BETA_1, _BETA_2 = 0.9, 0.999
# How an idle row's step shrinks: where epsilon outweighs its velocity, and where it does not.
_DECAYS = np.array([_BETA_1, _BETA_1 / math.sqrt(_BETA_2)])
# From here on, Adam's bias correction is one in float32.
_CORRECTED_STEPS = 2**14
# With fewer entries in a batch, it matters more that folds share a program.
_MANY_ENTRIES = 4096
_SAMPLES, _SAMPLED_ENTRIES = 16, 2**21
# Padding and the unknown word are in every batch's list, so that they keep their ids.
_RESERVED = np.arange(2)
_HARMLESS_SETTINGS = {"name", "learning_rate", "beta_1", "beta_2", "epsilon", "ema_momentum"}


def is_plain_adam(config: Config) -> bool:
    return (
        (config["beta_1"], config["beta_2"]) == (_BETA_1, _BETA_2)
        and isinstance(config["learning_rate"], float)
        and not any(config[name] for name in config.keys() - _HARMLESS_SETTINGS)
    )


@dataclass(frozen=True)
class LazyTable:
    height: int  # its last row is spare
    room: int  # for the distinct rows of a batch


def usual_room(source: Ragged, index: np.ndarray, capacity: int) -> int:
    """Room for the distinct ids among a batch's entries, in nearly every shuffled batch."""
    if capacity < _MANY_ENTRIES or source.ids is None:
        return capacity
    samples = max(min(_SAMPLES, _SAMPLED_ENTRIES // capacity), 1)
    shuffled, wanted = np.random.default_rng(0).permutation(index), samples * capacity
    rows = shuffled[: np.searchsorted(np.cumsum(source.lengths(shuffled)), wanted) + 1]
    ids = np.concatenate([source.ids[slice(*source.offsets[row : row + 2])] for row in rows])
    lines = np.sort(np.resize(ids, (samples, capacity)))
    counts = 1 + np.count_nonzero(np.diff(lines), axis=1)
    return min(bucket(counts.mean() + max(6 * counts.std(), counts.mean() / 20), 4), capacity)


def with_lags(chunks: Iterator[Chunk], tables: Mapping[int, LazyTable]) -> Iterator[Chunk]:
    """An epoch's chunks, with what `LazyAdam` needs to know of the inputs that `tables` names.

    `used` lists a batch's distinct rows, `lags` the steps that each has missed, and `ids` become
    places in that list. The last chunk has the `lags` of all rows. On the device these would be
    slow to compile.
    """
    reached = {number: np.zeros(table.height, np.int32) for number, table in tables.items()}
    done = 0
    for chunk in chunks:
        for number, table in tables.items():
            packed = chunk.inputs[number]
            batches = _renumber(packed["ids"][: chunk.steps], table.height)
            slots, capacity = packed["ids"].shape
            # A batch with unusually many distinct rows needs a second program.
            most = max(map(len, batches)) - len(_RESERVED)
            room = len(_RESERVED) + (table.room if most <= table.room else capacity)
            used, lags = (aligned((slots, room), np.dtype(np.int32)) for _ in range(2))
            used[: chunk.steps], lags[: chunk.steps] = table.height - 1, 0
            for step, rows in enumerate(batches):
                used[step, : len(rows)] = rows
                lags[step, : len(rows)] = done + step - reached[number][rows]
                reached[number][rows] = done + step + 1
            packed |= {"used": used, "lags": lags}
        done += chunk.steps
        if chunk.ends_epoch:
            chunk.lags = {number: done - steps for number, steps in reached.items()}
        yield chunk


def _renumber(batches: np.ndarray, height: int) -> list[np.ndarray]:
    """Each batch's distinct ids, whose places replace its ids. `np.unique` is far slower."""
    places, found = np.empty(height, np.int32), []
    entries = np.arange(len(_RESERVED) + batches.shape[1], dtype=np.int32)
    for batch in batches:
        ids = np.concatenate([_RESERVED, batch])
        places[ids] = entries
        found.append(np.sort(ids.compress(places.take(ids) == entries)))
        places[found[-1]] = entries[: len(found[-1])]
        batch[:] = places.take(ids[len(_RESERVED) :])
    return found


@dataclass(frozen=True)
class LazyAdam:
    """Adam after so many steps. `tables` are always the weights, momentum and velocity."""

    steps: Tensor
    rate: Tensor
    epsilon: float

    def read(self, packed: Config, tables: list[Tensor]) -> list[Tensor]:
        """The present values of the rows that a batch uses."""
        rows = [ops.take(table, packed["used"], axis=0) for table in tables]
        return self.caught_up(packed["lags"], rows)

    def update(
        self, packed: Config, tables: list[Tensor], rows: list[Tensor], gradient: Tensor
    ) -> list[Tensor]:
        """The tables after one step from `rows`, as `read` gave them."""
        weights, momentum, velocity = rows
        momentum = momentum + (gradient - momentum) * (1 - _BETA_1)
        velocity = velocity + (ops.square(gradient) - velocity) * (1 - _BETA_2)
        rate = self.rate * _correction(ops.cast(self.steps + 1, "float32"))
        weights = weights - momentum * rate / (ops.sqrt(velocity) + self.epsilon)
        pairs = zip(tables, (weights, momentum, velocity), strict=True)
        return [ops.scatter_update(table, packed["used"][:, None], new) for table, new in pairs]

    def caught_up(self, lags: Tensor, tables: list[Tensor]) -> list[Tensor]:
        """Rows after the steps that they missed.

        The sum of those steps is exact at either end of `_DECAYS`. In between, it is off by a
        hundred-thousandth at most.
        """
        weights, momentum, velocity = tables
        now, idle = ops.cast(self.steps, "int32"), lags[:, None] > 0

        def rest_after(step: Tensor) -> Tensor:
            return ops.take(_remaining_steps(), ops.minimum(step, _CORRECTED_STEPS), axis=0)

        logarithms = np.log([*_DECAYS, _BETA_2]).astype(np.float32)
        shrunk = ops.exp(ops.cast(lags, "float32")[:, None] * logarithms)
        sums = rest_after(now - lags) - shrunk[:, :2] * rest_after(now)
        reach = ops.where(idle, sums[:, 1:] * self.rate, 0.0)
        floor = self.epsilon * ops.where(idle, sums[:, 1:] / sums[:, :1], 1.0)
        return [
            weights - momentum * reach / (ops.sqrt(velocity) + floor),
            momentum * shrunk[:, :1],
            velocity * shrunk[:, 2:],
        ]


def _correction(step: Tensor) -> Tensor:
    return (1 - _BETA_2**step) ** 0.5 / (1 - _BETA_1**step)


@cache
def _remaining_steps() -> np.ndarray:
    """For each step and decay, the sum over all later steps of `decay**distance * correction`."""
    distances = np.arange(1, 200)  # later terms are lost in float32
    corrections = _correction(np.arange(1, _CORRECTED_STEPS + len(distances) + 1))
    sums = [np.correlate(corrections, decay**distances) for decay in _DECAYS]
    return np.stack(sums, axis=1).astype(np.float32)

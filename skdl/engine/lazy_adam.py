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

_BETA_1, _BETA_2 = 0.9, 0.999
# How an idle row's step shrinks: where epsilon outweighs its velocity, and where it does not.
_DECAYS = np.array([_BETA_1, _BETA_1 / math.sqrt(_BETA_2)])
# From here on, Adam's bias correction is one in float32.
_CORRECTED_STEPS = 2**14
_HARMLESS_SETTINGS = {"name", "learning_rate", "beta_1", "beta_2", "epsilon", "ema_momentum"}


def is_plain_adam(config: Config) -> bool:
    return (
        (config["beta_1"], config["beta_2"]) == (_BETA_1, _BETA_2)
        and isinstance(config["learning_rate"], float)
        and not any(config[name] for name in config.keys() - _HARMLESS_SETTINGS)
    )


def with_lags(chunks: Iterator[Chunk], heights: Mapping[int, int]) -> Iterator[Chunk]:
    """An epoch's chunks, with what `LazyAdam` needs to know of the inputs that `heights` names.

    An entry's `lags` are the steps that its row has missed. Its `pools` name one entry of that
    row. The last chunk has the `lags` of all rows. On the device these would be slow to compile.
    """
    notes = {number: np.zeros((2, height), np.int32) for number, height in heights.items()}
    done = 0
    for chunk in chunks:
        for number, (reached, entry_of) in notes.items():
            packed = chunk.inputs[number]
            lags, pools = (np.empty_like(packed["ids"]) for _ in range(2))
            entries = np.arange(lags.shape[1], dtype=np.int32)
            for step, ids in enumerate(packed["ids"][: chunk.steps].astype(np.intp)):
                lags[step] = done + step - reached[ids]
                reached[ids], entry_of[ids] = done + step + 1, entries
                pools[step] = entry_of[ids]
            packed |= {"lags": lags, "pools": pools}
        done += chunk.steps
        if chunk.ends_epoch:
            chunk.lags = {number: done - reached for number, (reached, _) in notes.items()}
        yield chunk


@dataclass(frozen=True)
class LazyAdam:
    """Adam after so many steps. `tables` are always the weights, momentum and velocity."""

    steps: Tensor
    rate: Tensor
    epsilon: float

    def read(self, packed: Config, tables: list[Tensor]) -> list[Tensor]:
        """The present values of each entry's row."""
        return self.caught_up(packed["lags"], [ops.take(t, packed["ids"], axis=0) for t in tables])

    def update(
        self, packed: Config, tables: list[Tensor], rows: list[Tensor], gradient: Tensor
    ) -> list[Tensor]:
        """The tables after one step from `rows`, as `read` gave them."""
        weights, momentum, velocity = rows
        # A row's entries were all read from one of them, and so write the same values back.
        gradient = ops.take(gradient, packed["pools"], axis=0)
        momentum = momentum + (gradient - momentum) * (1 - _BETA_1)
        velocity = velocity + (ops.square(gradient) - velocity) * (1 - _BETA_2)
        rate = self.rate * _correction(ops.cast(self.steps + 1, "float32"))
        weights = weights - momentum * rate / (ops.sqrt(velocity) + self.epsilon)
        pairs = zip(tables, (weights, momentum, velocity), strict=True)
        return [ops.scatter_update(table, packed["ids"][:, None], new) for table, new in pairs]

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

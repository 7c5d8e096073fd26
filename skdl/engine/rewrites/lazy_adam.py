"""Adam on a table, at the cost of only the rows that a batch uses.

Adam moves every row in every step, as momentum carries an idle row on. But an idle row's path
follows from its last state, so it is brought up to date only when a batch needs it, and at the
end of the epoch. Between epochs the variables hold what Keras's own Adam would have left there.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from skdl.backend import keras, ops
from skdl.engine.drivers import driver

_BETA_1, _BETA_2 = 0.9, 0.999
# How an idle row's step shrinks: where epsilon outweighs its velocity, and where it does not.
_DECAYS = np.array([_BETA_1, _BETA_1 / math.sqrt(_BETA_2)])
# From here on, Adam's bias correction is one in float32.
_CORRECTED_STEPS = 2**14
_HARMLESS_SETTINGS = {"name", "learning_rate", "beta_1", "beta_2", "epsilon", "ema_momentum"}


def is_plain_adam(optimizer: keras.Optimizer) -> bool:
    config = optimizer.get_config()
    return (
        type(optimizer) is keras.optimizers.Adam
        and (config["beta_1"], config["beta_2"]) == (_BETA_1, _BETA_2)
        and isinstance(config["learning_rate"], float)
        and config["epsilon"] > 0
        and not any(config[name] for name in config.keys() - _HARMLESS_SETTINGS)
    )


def with_lags(chunks: Iterator[dict[str, Any]], height: int) -> Iterator[dict[str, Any]]:
    """An epoch's packed chunks, with what `LazyAdam` needs to know of each entry and row.

    An entry's `lags` are the steps that its row has missed. Its `pools` name one entry of that
    row. The last chunk has the `lags` of all rows. On the device these would be slow to compile.
    """
    reached, entry_of = np.zeros((2, height), np.int32)
    done = 0
    for chunk in chunks:
        packed, (steps, ends_epoch) = chunk["data"][0], chunk["control"]
        lags, pools = (np.empty_like(packed["ids"]) for _ in range(2))
        entries = np.arange(lags.shape[1], dtype=np.int32)
        for step, ids in enumerate(packed["ids"][:steps].astype(np.intp)):
            lags[step] = done - reached[ids]
            done += 1
            reached[ids], entry_of[ids] = done, entries
            pools[step] = entry_of[ids]
        packed |= {"lags": lags, "pools": pools}
        yield chunk | {"lags": done - reached} if ends_epoch else chunk


class LazyAdam:
    """Updates a model's first weight in place of its optimizer, and on that optimizer's slots."""

    def __init__(self, model: keras.Model) -> None:
        self._optimizer, table = model.optimizer, model.trainable_variables[0]
        momentum, velocity, *_ = (v for v in self._optimizer.variables if v.shape == table.shape)
        self._tables = [table, momentum, velocity]
        # Brings every row up to date, given its lag.
        self.settle = driver.compile_function(
            self._settle,
            [table, *self._optimizer.variables],
            [np.empty(table.shape[0], np.int32)],
            xla=not driver.on_cpu(),
        )

    def read(self, packed: dict[str, Any]) -> list[Any]:
        """The present weights, momentum and velocity of each entry's row."""
        stored = [ops.take(table, packed["ids"], axis=0) for table in self._tables]
        return self._caught_up(packed["lags"], *stored)

    def update(self, packed: dict[str, Any], rows: list[Any], gradient: Any) -> None:
        """Take one step from `rows`, as `read` gave them. Call it before the optimizer's step."""
        (weights, momentum, velocity), pools = rows, packed["pools"]
        # Entries of one row pool their gradients, and so write the same values back.
        gradient = ops.take(ops.segment_sum(gradient, pools, pools.shape[0]), pools, axis=0)
        momentum = momentum + (gradient - momentum) * (1 - _BETA_1)
        velocity = velocity + (ops.square(gradient) - velocity) * (1 - _BETA_2)
        step = ops.cast(self._optimizer.iterations + 1, "float32")
        rate = self._optimizer.learning_rate * _correction(step)
        weights = weights - momentum * rate / (ops.sqrt(velocity) + self._optimizer.epsilon)
        for table, values in zip(self._tables, (weights, momentum, velocity), strict=True):
            table.assign(ops.scatter_update(table.value, packed["ids"][:, None], values))

    def _settle(self, lags: Any) -> None:
        stored = map(ops.convert_to_tensor, self._tables)
        for table, values in zip(self._tables, self._caught_up(lags, *stored), strict=True):
            table.assign(values)

    def _caught_up(self, lags: Any, weights: Any, momentum: Any, velocity: Any) -> list[Any]:
        """Rows after the steps that they missed.

        The sum of those steps is exact at either end of `_DECAYS`. In between, it is off by a
        hundred-thousandth at most.
        """
        now, idle = ops.cast(self._optimizer.iterations, "int32"), lags[:, None] > 0

        def rest_after(step: Any) -> Any:
            return ops.take(_remaining_steps(), ops.minimum(step, _CORRECTED_STEPS), axis=0)

        logarithms = np.log([*_DECAYS, _BETA_2]).astype(np.float32)
        shrunk = ops.exp(ops.cast(lags, "float32")[:, None] * logarithms)
        sums = rest_after(now - lags) - shrunk[:, :2] * rest_after(now)
        reach = ops.where(idle, sums[:, 1:] * self._optimizer.learning_rate, 0.0)
        floor = self._optimizer.epsilon * ops.where(idle, sums[:, 1:] / sums[:, :1], 1.0)
        return [
            weights - momentum * reach / (ops.sqrt(velocity) + floor),
            momentum * shrunk[:, :1],
            velocity * shrunk[:, 2:],
        ]


def _correction(step: Any) -> Any:
    return (1 - _BETA_2**step) ** 0.5 / (1 - _BETA_1**step)


@cache
def _remaining_steps() -> np.ndarray:
    """For each step and decay, the sum over all later steps of `decay**distance * correction`."""
    distances = np.arange(1, 200)  # later terms are lost in float32
    corrections = _correction(np.arange(1, _CORRECTED_STEPS + len(distances) + 1))
    sums = [np.correlate(corrections, decay**distances) for decay in _DECAYS]
    return np.stack(sums, axis=1).astype(np.float32)

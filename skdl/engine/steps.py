"""The functions that become programs. All that differs between fits is among their arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from skdl.aliases import Nested, Tensor
from skdl.backend import keras, ops
from skdl.engine.batches import ShortBatch
from skdl.engine.drivers import driver
from skdl.engine.forward import Forward
from skdl.engine.layout import Layout
from skdl.engine.lazy_adam import LazyAdam
from skdl.engine.objective import Objective
from skdl.engine.optimizers import Stepper, Update
from skdl.engine.state import Arrays, State
from skdl.graph.reader import Reading


class Settings(NamedTuple):
    constants: list[Tensor]  # the weights that no step changes
    dropout: list[Tensor]  # a vector of all rates and one of their seeds, or nothing
    decay: list[Tensor]
    units: list[Tensor]


class Batch(NamedTuple):
    """One batch, or a chunk's stacks of them."""

    inputs: list[Nested]
    targets: list[Nested]
    real_rows: Tensor
    # Where short batches are scored apart: whether this one was, and its gradient for each output.
    given: list[Tensor]


class Carry(NamedTuple):
    """What one step hands to the next."""

    arrays: Arrays
    totals: list[Tensor]  # of the metrics
    outputs: list[Tensor]  # where short batches are scored apart


class OutOfReach:
    """Stands for a variable that is not at hand as the user knows it. Using it ends a trace."""


@dataclass
class Steps:
    model: keras.Model
    reading: Reading
    layout: Layout
    stepper: Stepper
    objective: Objective
    state: State
    short: ShortBatch

    def loop(self, training: bool, xla: bool) -> Callable[..., list[Tensor]]:
        """A function that returns the last `Carry`, then the logs.

        Without `training` it leaves out the trained weights, as returning them would copy them.
        """
        groups = [group for group in self.state.groups if not group.lazy]
        constraints = [self.reading.weights[group.members[0]].constraint for group in groups]
        update = self.stepper.as_function(groups, constraints) if training else None

        def run(start: Carry, settings: Settings, chunk: Batch, steps: Tensor) -> list[Tensor]:
            def advance(step: Tensor, carry: Carry) -> Carry:
                batch = keras.tree.map_structure(itemgetter(step), chunk._replace(given=[]))
                batch = batch._replace(given=chunk.given)
                if update:
                    return self._train(update, carry, settings, batch, xla)
                return self._score(start.arrays.trained, carry, settings, batch, False, xla)[1]

            end = driver.repeat(steps, advance, start if training else without_weights(start))
            return keras.tree.flatten([end, self.objective.results(end.totals)])

        return run

    def score_apart(
        self, totals: list[Tensor], outputs: list[Tensor], targets: Nested, units: list[Tensor]
    ) -> list[Tensor]:
        """The totals, the loss's gradient for the outputs, and the logs."""

        def loss(outputs: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
            with self._scope({}, totals):
                value = self.objective.score(outputs, targets, units, outputs[0].shape[0])
                return value, [variable.value for variable in self.model.metrics_variables]

        gradients, later = driver.gradients(loss, outputs)
        return [*later, *gradients, *self.objective.results(later)]

    def catch_up(self, shared: list[Tensor], lags: Tensor, tables: list[Tensor]) -> list[Tensor]:
        return self._lazy_adam(shared).caught_up(lags, tables)

    def _lazy_adam(self, shared: list[Tensor]) -> LazyAdam:
        return LazyAdam(shared[0], shared[1], self.stepper.optimizer.epsilon)

    def _train(
        self, update: Update, carry: Carry, settings: Settings, batch: Batch, xla: bool
    ) -> Carry:
        arrays, groups = carry.arrays, self.state.groups
        by_group = [list(each) for each in zip(arrays.trained, *arrays.slots, strict=True)]
        trained, lazy = list(arrays.trained), {}
        for at, group in enumerate(groups):
            if group.lazy:  # the rows that the batch uses take the table's place
                packed = batch.inputs[self.layout.lazy[group.members[0]]]
                rows = self._lazy_adam(arrays.shared).read(packed, by_group[at])
                trained[at], lazy[at] = rows[0], (packed, by_group[at], rows)
        gradients, later = driver.gradients(
            lambda trained: self._score(trained, carry, settings, batch, True, xla), trained
        )
        usual = [at for at in range(len(groups)) if at not in lazy]
        decay = settings.decay[0] if settings.decay else None
        rate, shared, updated = update(
            [gradients[at] for at in usual], decay, arrays.shared, [by_group[at] for at in usual]
        )
        for at, read in lazy.items():
            updated.insert(at, self._lazy_adam(arrays.shared).update(*read, gradients[at]))
        trained, *slots = map(list, zip(*updated, strict=True))
        left = [each - each * decay * ops.cast(rate, "float32") for each in arrays.decay]
        return later._replace(arrays=Arrays(trained, later.arrays.buffers, left, shared, slots))

    def _score(
        self,
        trained: list[Tensor],
        carry: Carry,
        settings: Settings,
        batch: Batch,
        training: bool,
        xla: bool,
    ) -> tuple[Tensor, Carry]:
        """The loss, and the carry with what a forward pass changes."""
        state, arrays = self.state, carry.arrays
        numbers = [*state.buffers, *state.constants]
        weights = dict(zip(numbers, [*arrays.buffers, *settings.constants], strict=True))
        for group, array in zip(state.groups, trained, strict=True):
            weights.update(zip(group.members, state.split(group, array, ops), strict=True))
        size = keras.tree.flatten(batch.targets)[0].shape[0]
        real = ops.arange(size, dtype="int32") < batch.real_rows
        step = arrays.shared[0] if training else None
        forward = Forward(weights, xla, real, training, settings.dropout, step)
        with self._scope(weights, carry.totals) as scope:
            outputs = forward.run(self.reading.graph, batch.inputs, self.layout.packed)
            loss = self._loss(outputs, batch, real, settings.units)
            totals = [variable.value for variable in self.model.metrics_variables]
        buffers = [
            forward.changed.get(number, scope.get_current_value(self.reading.weights[number]))
            for number in state.buffers
        ]
        later = Carry(arrays._replace(buffers=buffers), totals, outputs if batch.given else [])
        return self.stepper.optimizer.scale_loss(loss), later

    def _loss(
        self, outputs: list[Tensor], batch: Batch, real: Tensor, units: list[Tensor]
    ) -> Tensor:
        if not batch.given:
            real = real if self.short is ShortBatch.FILLED else None
            return self.objective.score(outputs, batch.targets, units, batch.real_rows, real)
        # If the batch was scored apart, only the given gradients flow back.
        apart, *gradients = batch.given
        scored = [ops.where(apart, ops.stop_gradient(each), each) for each in outputs]
        loss = self.objective.score(scored, batch.targets, units, batch.real_rows)
        products = map(ops.multiply, outputs, gradients)
        return loss + sum(ops.cast(ops.sum(product), loss.dtype) for product in products)

    def _scope(self, weights: Mapping[int, Tensor], totals: list[Tensor]) -> keras.StatelessScope:
        """Keras's layers, penalties and metrics find their variables' values here."""
        pairs = zip(self.model.metrics_variables, totals, strict=True)
        scope = keras.StatelessScope(list(pairs), collect_losses=True, initialize_variables=False)
        for number, variable in enumerate(self.reading.weights):
            if isinstance(variable, keras.Variable):
                hidden = number in self.layout.resizes and not variable.regularizer
                value = OutOfReach if hidden else weights.get(number, OutOfReach)
                scope.add_update((variable, value))
        return scope


def without_weights(carry: Carry) -> Carry:
    return carry._replace(arrays=carry.arrays._replace(trained=[]))

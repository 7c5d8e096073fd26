"""The functions that become programs. All that differs between fits is among their arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from skdl.aliases import Nested, Shape, Tensor
from skdl.backend import keras, ops
from skdl.engine.batches import ShortBatch
from skdl.engine.drivers import driver
from skdl.engine.kernels import Kernels, dropout_factors
from skdl.engine.kernels.packing import Entries, Packing
from skdl.engine.layout import Layout
from skdl.engine.lazy_adam import LazyAdam
from skdl.engine.objective import Objective
from skdl.engine.optimizers import Stepper
from skdl.engine.state import Arrays, State
from skdl.graph import Node
from skdl.graph.operation import Call
from skdl.graph.reader import Reading


class Settings(NamedTuple):
    constants: list[Tensor]  # the weights that no step changes
    dropout: list[Tensor]  # a vector of all rates and one of their seeds, or nothing
    decay: list[Tensor]
    units: list[Tensor]


class Batches(NamedTuple):
    """A chunk's arrays."""

    inputs: list[Nested]
    targets: list[Nested]
    counts: Tensor
    steps: Tensor
    # For a batch that was scored apart: true, and the gradient of its loss for each output.
    given: list[Tensor]


class OutOfReach:
    """Stands in for a variable that the user's code must not read, as it is not the real one."""


@dataclass
class Steps:
    model: keras.Model
    reading: Reading
    layout: Layout
    stepper: Stepper
    objective: Objective
    state: State
    short: ShortBatch
    xla: bool

    def loop(
        self,
        training: bool,
        arrays: Arrays,
        totals: list[Tensor],
        settings: Settings,
        chunk: Batches,
    ) -> list[Tensor]:
        """What changed of the arrays, the metrics' totals, any last outputs, and the logs."""

        def advance(step: Tensor, carry: Nested) -> Nested:
            inputs, targets, count = keras.tree.map_structure(itemgetter(step), chunk[:3])
            batch = Batches(inputs, targets, count, step, chunk.given)
            if training:
                return self._train(*carry[:2], settings, batch)
            return self._score(
                arrays.trained, arrays._replace(buffers=carry[0]), carry[1], settings, batch, False
            )[1]

        start = arrays if training else arrays.buffers, totals, chunk.given[1:]
        end = driver.repeat(chunk.steps, advance, start)
        return keras.tree.flatten([end, self.objective.results(end[1])])

    def score_apart(
        self,
        totals: list[Tensor],
        outputs: list[Tensor],
        targets: list[Nested],
        units: list[Tensor],
    ) -> list[Tensor]:
        """The totals, the loss's gradient for the outputs, and the logs."""

        def loss(outputs: list[Tensor]) -> Nested:
            with self._scope({}, totals):
                value = self.objective.score(outputs, targets, units, outputs[0].shape[0])
                return value, [variable.value for variable in self.model.metrics_variables]

        gradients, totals = driver.gradients(loss, outputs)
        return [*totals, *gradients, *self.objective.results(totals)]

    def lazy_adam(self, shared: list[Tensor]) -> LazyAdam:
        return LazyAdam(shared[0], shared[1], self.stepper.optimizer.epsilon)

    def prepare_optimizer(self) -> None:
        """Its variables cannot be made while a program is traced."""
        self._apply  # noqa: B018

    @cached_property
    def _apply(self) -> Nested:
        groups = [group for group in self.state.groups if not group.lazy]
        constraints = [self.reading.weights[group.members[0]].constraint for group in groups]
        return self.stepper.as_function(groups, constraints)

    def _train(
        self, arrays: Arrays, totals: list[Tensor], settings: Settings, batch: Batches
    ) -> Nested:
        groups, lists = self.state.groups, [list(arrays.trained), *map(list, arrays.slots)]
        trained, inputs, waiting = list(arrays.trained), list(batch.inputs), {}
        for at, group in enumerate(groups):
            if group.lazy:  # the table is replaced by the rows that the batch uses
                number = self.layout.lazy[group.members[0]]
                packed, tables = batch.inputs[number], [each[at] for each in lists]
                waiting[at] = packed, tables, self.lazy_adam(arrays.shared).read(packed, tables)
                trained[at], inputs[number] = waiting[at][2][0], packed | {"ids": packed["pools"]}
        batch = batch._replace(inputs=inputs)
        gradients, (buffers, totals, outputs) = driver.gradients(
            lambda trained: self._score(trained, arrays, totals, settings, batch, True), trained
        )
        usual = [at for at in range(len(groups)) if at not in waiting]
        gradients_of, weights, *slots = ([each[at] for at in usual] for each in [gradients, *lists])
        decay = settings.decay[0] if settings.decay else None
        rate, weights, shared, *slots = self._apply(
            gradients_of, decay, weights, arrays.shared, *slots
        )
        updated = dict(zip(usual, zip(weights, *slots, strict=True), strict=True))
        for at, read in waiting.items():
            updated[at] = self.lazy_adam(arrays.shared).update(*read, gradients[at])  # type: ignore[assignment]
        trained, *slots = map(list, zip(*map(updated.get, range(len(groups))), strict=True))
        left = [each - each * decay * ops.cast(rate, "float32") for each in arrays.decay]
        return Arrays(trained, buffers, left, shared, slots), totals, outputs

    def _score(
        self,
        trained: list[Tensor],
        arrays: Arrays,
        totals: list[Tensor],
        settings: Settings,
        batch: Batches,
        training: bool,
    ) -> tuple[Tensor, Nested]:
        """The loss. Then the buffers, the totals, and the outputs if they may be scored apart."""
        state, numbers = self.state, [*self.state.buffers, *self.state.constants]
        weights = dict(zip(numbers, [*arrays.buffers, *settings.constants], strict=True))
        for group, array in zip(state.groups, trained, strict=True):
            weights.update(zip(group.members, state.split(group, array, ops), strict=True))
        size = keras.tree.flatten(batch.targets)[0].shape[0]
        real = ops.arange(size, dtype="int32") < batch.counts
        with self._scope(weights, totals) as scope:
            outputs = self._forward(weights, batch, real, settings, arrays, training, scope)
            buffers = [weights[number] for number in state.buffers]
            for at, number in enumerate(state.buffers):
                if number not in self.layout.resizes:
                    buffers[at] = scope.get_current_value(self.reading.weights[number])
            scored, extra = outputs, 0.0
            if batch.given:
                apart, *gradients = batch.given
                scored = [ops.where(apart, ops.stop_gradient(each), each) for each in outputs]
                extra = sum(
                    ops.cast(ops.sum(a * b), "float32")
                    for a, b in zip(outputs, gradients, strict=True)
                )
            counted = real if self.short is ShortBatch.FILLED else None
            loss = self.objective.score(
                scored, batch.targets, settings.units, batch.counts, counted
            )
            totals = [variable.value for variable in self.model.metrics_variables]
        loss = self.stepper.optimizer.scale_loss(loss + extra)
        return loss, (buffers, totals, outputs if batch.given else [])

    def _forward(
        self,
        weights: dict[int, Tensor],
        batch: Batches,
        real: Tensor,
        settings: Settings,
        arrays: Arrays,
        training: bool,
        scope: keras.StatelessScope,
    ) -> list[Tensor]:
        graph, kernels = self.objective.body, Kernels(self.xla)
        inputs, packings = list(batch.inputs), {}
        for number, x in enumerate(batch.inputs):
            if isinstance(x, dict):
                packing = packings[number] = Packing(x["rows"], real.shape[0])
                inputs[number] = (
                    Entries(x["ids"], x["values"], packing) if "values" in x else x["ids"]
                )
            elif not self.reading.whole:
                inputs[number] = ops.cast(x, graph.inputs[number].dtype)
        rates_before = 0

        def run(node: Node, mask: Tensor, values: list[Tensor]) -> Tensor:
            nonlocal rates_before
            first, rates_before = rates_before, rates_before + len(node.rates)

            def keep(which: int, shape: Shape) -> Tensor:
                rate, seed = (vector[first + which] for vector in settings.dropout)
                return dropout_factors(seed, arrays.shared[0], rate, shape)

            packing = (
                packings.get(self.layout.packed_by.get(node.inputs[0], -1)) if values else None
            )
            own = [weights[number] for number in node.weights]
            call = Call(kernels, own, mask, packing, real, training, keep)
            output = node.operation.run(call, *values)
            for at in node.operation.changed_weights:
                weights[node.weights[at]] = own[at]
                if node.weights[at] not in self.layout.resizes:
                    scope.add_update((self.reading.weights[node.weights[at]], own[at]))
            return output

        return graph.run(inputs, run)

    @contextmanager
    def _scope(self, weights: dict[int, Tensor], totals: list[Tensor]) -> Iterator[Nested]:
        """Keras's layers, penalties and metrics find their variables' values here."""
        pairs = zip(self.model.metrics_variables, totals, strict=True)
        scope = keras.StatelessScope(list(pairs), collect_losses=True, initialize_variables=False)
        for number, variable in enumerate(self.reading.weights):
            if isinstance(variable, keras.Variable):
                true = number not in self.layout.resizes or variable.regularizer
                scope.add_update(
                    (variable, weights.get(number, OutOfReach) if true else OutOfReach)
                )
        with scope:
            yield scope

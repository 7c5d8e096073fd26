"""Feeds one fit's data and state to its programs."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from functools import lru_cache, partial

import numpy as np

from skdl.aliases import Function, Nested, Tensor
from skdl.backend import keras
from skdl.engine import programs
from skdl.engine.batches import Chunk, ShortBatch, cut_epoch, read_ahead
from skdl.engine.data import Rows
from skdl.engine.drivers import driver
from skdl.engine.lazy_adam import with_lags
from skdl.engine.plan import Logs, Plan
from skdl.engine.routes import can_leave_xla, needs_own_kernels
from skdl.engine.steps import Batch, Carry, Settings, Steps, without_weights
from skdl.engine.variables import view
from skdl.graph.operation import require

# Python sees Ctrl-C only between calls.
_SECONDS_PER_CALL = 0.4
_FEWEST_STEPS = 2


@lru_cache(programs.MAX_PROGRAMS)
def _step_limit(description: str) -> list[int]:
    """A cell with the steps that fit into one call, as far as earlier calls have shown."""
    return [_FEWEST_STEPS]


class Session:
    def __init__(self, steps: Steps, plan: Plan) -> None:
        """Raises `Unfamiliar` if the user's own code needs Keras's `fit`."""
        self.steps, self.state, self._plan = steps, steps.state, plan
        graph, layout, objective = steps.reading.graph, steps.layout, steps.objective
        self.validates = len(layout.sets) > 1
        self.xla = not needs_own_kernels(graph, layout.shapes, layout.sets[0].x, plan.batch_size)
        network = graph, layout.shapes, layout.packed, layout.lazy, self.state.groups
        training = objective.heads, objective.description, steps.stepper.description, steps.short
        self._description = repr((network, training))
        self._limit = _step_limit(repr((self._description, plan.batch_size, layout.feeds)))
        self._settings = _numeric_settings(steps, plan)
        self._programs: dict[object, Function] = {}
        self._zeros = [
            driver.to_device(np.zeros(variable.shape, variable.dtype))
            for variable in steps.model.metrics_variables
        ]
        self._totals = self._zeros
        if steps.short is not ShortBatch.FILLED or not steps.stepper.description:
            self._trace_own_code()

    def chunks(self, epochs: range) -> AbstractContextManager[Iterator[Chunk]]:
        """Each epoch's training chunks, followed by its validation chunks."""
        rows, *validation = self.steps.layout.sets

        def cut_epochs() -> Iterator[Chunk]:
            for epoch in epochs:
                yield from self.cut(rows, epoch)
                for held_out in validation:
                    yield from self._cut(held_out, held_out.order(), False)

        return closing(read_ahead(cut_epochs(), len(epochs) * (1 + self.validates)))

    def cut(self, rows: Rows, epoch: int) -> Iterator[Chunk]:
        """One epoch's training chunks."""
        return self._cut(rows, rows.order(self._plan.order_seed, epoch), True)

    def run(self, chunks: Iterator[Chunk], *, training: bool) -> Logs:
        """Takes chunks up to the one that ends a pass over the rows."""
        model, own_metrics = self.steps.model, not self.steps.objective.description
        self._totals = self._zeros
        if own_metrics:  # whose `reset_state` may do anything
            model.reset_metrics()
            self._totals = [driver.tensor(variable) for variable in model.metrics_variables]
        for chunk in chunks:
            carry, results = self._call(chunk, training)
            if self._is_scored_apart(chunk):
                carry, results = self._score_apart(chunk, training, carry)
            buffers, self._totals = carry.arrays.buffers, carry.totals
            kept = carry.arrays if training else self.state.arrays._replace(buffers=buffers)
            self.state.arrays = kept
            if chunk.lags:
                self._catch_up(chunk.lags)
            if chunk.ends_epoch:
                break
        if own_metrics:
            self._push_totals()
        values = (value.copy() if value.ndim else float(value) for value in results)
        return dict(zip(self.steps.objective.names, values, strict=True))

    def push(self) -> None:
        """Bring the model up to date."""
        self.state.push()
        self._push_totals()

    def _push_totals(self) -> None:
        for variable, total in zip(self.steps.model.metrics_variables, self._totals, strict=True):
            driver.assign(variable, driver.copy(total))

    def _cut(self, rows: Rows, order: np.ndarray, training: bool) -> Iterator[Chunk]:
        layout, size, short = self.steps.layout, self._plan.batch_size, self.steps.short
        chunks = cut_epoch(rows, order, size, layout.feeds, short, lambda: self._limit[0])
        return with_lags(chunks, layout.lazy_tables) if layout.lazy and training else chunks

    def _call(
        self, chunk: Chunk, training: bool, gradients: list[np.ndarray] | None = None
    ) -> tuple[Carry, list[np.ndarray]]:
        """The last carry, and the logs."""
        arguments = self._arguments(chunk, training, gradients)
        program, started = self._loop(arguments, training), time.perf_counter()
        flat, logs = program(*keras.tree.flatten(arguments)), len(self.steps.objective.names)
        results = [driver.to_host(result) for result in flat[-logs:]]
        if training and chunk.steps > 1:
            pace = (time.perf_counter() - started) / chunk.steps
            self._limit[0] = max(int(_SECONDS_PER_CALL / pace), _FEWEST_STEPS)
        like = arguments[0] if training else without_weights(arguments[0])
        return keras.tree.pack_sequence_as(like, flat[:-logs]), results

    def _arguments(
        self, chunk: Chunk, training: bool, gradients: list[np.ndarray] | None = None
    ) -> tuple[Carry, Settings, Batch, np.ndarray]:
        arrays, outputs, given = self.state.arrays, [], []
        if self.steps.short is ShortBatch.SCORED_APART:
            specs = self.steps.objective.output_specs
            outputs = [np.zeros((chunk.size, *spec.shape[1:]), spec.dtype) for spec in specs]
            for whole, gradient in zip(outputs, gradients or (), strict=False):
                whole[: len(gradient)] = gradient
            given = [np.array(gradients is not None), *outputs]
        arrays = arrays if training else arrays._replace(decay=[], shared=[], slots=[])
        return (
            Carry(arrays, self._totals, outputs),
            self._settings._replace(constants=self.state.constant_arrays),
            Batch(chunk.inputs, chunk.targets, chunk.counts, given),
            np.array(chunk.steps, np.int32),
        )

    def _loop(self, arguments: Nested, training: bool) -> Function:
        """The user's own code has no description, so its trace stands in for one."""
        steps, (carry, _, batch, _) = self.steps, arguments
        key = training, *(array.shape for array in keras.tree.flatten(batch))
        if key in self._programs:
            return self._programs[key]
        trace = None
        if steps.short is ShortBatch.SCORED_APART:
            scoring = self._scoring(batch.targets, carry.outputs, len(carry.outputs[0]))
            trace = programs.fingerprint(steps.score_apart, scoring)
        elif steps.short is ShortBatch.EXACT or not steps.stepper.description:
            trace = programs.fingerprint(steps.loop(training, True), arguments)
        if trace and trace.convolves and driver.on_cpu():  # far slower within XLA's loops
            require(can_leave_xla(steps.reading.graph))
            self.xla = False
        description = repr((self._description, training, trace))
        loop = partial(steps.loop, training, self.xla)
        self._programs[key] = programs.find(description, loop, arguments, xla=self.xla)
        return self._programs[key]

    def _is_scored_apart(self, chunk: Chunk) -> bool:
        return self.steps.short is ShortBatch.SCORED_APART and chunk.counts[0] < chunk.size

    def _score_apart(
        self, chunk: Chunk, training: bool, trial: Carry
    ) -> tuple[Carry, list[np.ndarray]]:
        """A trial step gave the outputs. The true one takes the gradient of the real rows' loss."""
        scoring = self._scoring(chunk.targets, trial.outputs, int(chunk.counts[0]))
        flat = list(map(driver.to_host, self._scorer(scoring)(*keras.tree.flatten(scoring))))
        totals, logs = len(trial.totals), len(trial.totals) + len(trial.outputs)
        carry = self._call(chunk, True, flat[totals:logs])[0] if training else trial
        return carry._replace(totals=flat[:totals]), flat[logs:]

    def _scoring(self, targets: Nested, outputs: list[Tensor], rows: int) -> Nested:
        """The arguments of `score_apart`, for the first rows of a chunk."""
        targets = keras.tree.map_structure(lambda stack: stack[0, :rows], targets)
        outputs = [driver.to_host(each)[:rows] for each in outputs]
        return self._totals, outputs, targets, self._settings.units

    def _scorer(self, scoring: Nested) -> Function:
        if (rows := len(scoring[1][0])) not in self._programs:
            trace = repr(programs.fingerprint(self.steps.score_apart, scoring))
            self._programs[rows] = programs.find(trace, lambda: self.steps.score_apart, scoring)
        return self._programs[rows]

    def _trace_own_code(self) -> None:
        """Now, as Keras's `fit` can no longer take over once callbacks have run."""
        size = self._plan.batch_size
        for rows in self.steps.layout.sets:
            order, training = rows.order(), rows is self.steps.layout.sets[0]
            for chunk in self._cut(rows, order[: size + len(order) % size], training):
                arguments = self._arguments(chunk, training)
                self._loop(arguments, training)
                if self._is_scored_apart(chunk):
                    outputs = arguments[0].outputs
                    self._scorer(self._scoring(chunk.targets, outputs, int(chunk.counts[0])))

    def _catch_up(self, lags: dict[int, np.ndarray]) -> None:
        steps, arrays = self.steps, self.state.arrays
        lists = [arrays.trained, *arrays.slots]
        for at, group in enumerate(self.state.groups):
            if group.lazy:
                tables = [each[at] for each in lists]
                arguments = arrays.shared, lags[steps.layout.lazy[group.members[0]]], tables
                description, xla = f"catch up: {steps.stepper.description}", not driver.on_cpu()
                program = programs.find(description, lambda: steps.catch_up, arguments, xla=xla)
                for each, table in zip(lists, program(*keras.tree.flatten(arguments)), strict=True):
                    each[at] = table


def _numeric_settings(steps: Steps, plan: Plan) -> Settings:
    """As they are now, since Keras too would take no notice of a later change."""
    rates, seeds = list[float](), list[int]()
    weight_decay = steps.stepper.optimizer.weight_decay
    for number, node in enumerate(steps.reading.graph.nodes):
        if node.seed is not None:  # the node's number tells apart two uses of one layer
            entropy = [number, *view(steps.reading.weights[node.seed]).astype(np.uint32).tolist()]
            rates += node.rates
            seeds += np.random.SeedSequence(entropy).generate_state(len(node.rates)).tolist()
    dropout = [np.array(rates, np.float32), np.array(seeds, np.uint32)] if rates else []
    decay = [np.array(weight_decay, np.float32)] if weight_decay else []
    settings = Settings([], dropout, decay, list(plan.target_units or ()))
    return keras.tree.map_structure(driver.to_device, settings)

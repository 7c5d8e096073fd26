"""One fit on compiled programs: chooses what is safe, and feeds them its data and state."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from skdl.aliases import Nested, Tensor
from skdl.backend import keras
from skdl.engine import programs
from skdl.engine.batches import Chunk, ShortBatch, cut_epoch, read_ahead
from skdl.engine.data import Rows
from skdl.engine.drivers import driver
from skdl.engine.layout import Layout
from skdl.engine.lazy_adam import with_lags
from skdl.engine.objective import Objective
from skdl.engine.optimizers import Stepper
from skdl.engine.plan import Logs, Plan
from skdl.engine.routes import needs_own_kernels, read_for
from skdl.engine.state import State
from skdl.engine.steps import Batches, Settings, Steps
from skdl.engine.variables import view
from skdl.graph.operation import require
from skdl.graph.operations.recurrent import Recurrent

# Python sees Ctrl-C only between calls.
_SECONDS_PER_CALL = 0.4
_FEWEST_STEPS = 2


@lru_cache(programs.MAX_PROGRAMS)
def _step_limit(description: str) -> list[int]:
    """A cell with the steps that fit into one call, as far as earlier calls have shown."""
    return [_FEWEST_STEPS]


class Session:
    def __init__(self, model: keras.Model, sets: list[Rows], plan: Plan, *, stored: bool) -> None:
        """`sets` are the training and any validation rows. Raises `Unfamiliar` for Keras's `fit`."""
        self._model, self._plan, self.validates = model, plan, len(sets) > 1
        reading, listed = read_for(model, sets)
        stepper = Stepper(model.optimizer, model.trainable_variables)
        self._objective = objective = Objective(model, reading, sets[0])
        reading = replace(reading, graph=objective.body)
        penalized = any(objective.penalties)
        keeps_rows_apart = all(layer.row_wise for layer in reading.foreign)
        if keeps_rows_apart and objective.description:
            short = ShortBatch.FILLED
        else:
            short = (
                ShortBatch.SCORED_APART if keeps_rows_apart and not penalized else ShortBatch.EXACT
            )
        # An L2 penalty on spare units is zero, and so is its gradient.
        harmless = (type(None), *[keras.regularizers.L2] * (short is ShortBatch.FILLED))
        fixed = {
            number
            for number, weight in enumerate(reading.weights)
            if not stepper.element_wise
            or getattr(weight, "constraint", None)
            or type(getattr(weight, "regularizer", None)) not in harmless
        }
        self._layout = layout = Layout(
            reading, listed, plan.batch_size, stepper, fixed, stored=stored
        )
        self.state = State(reading, layout, stepper)
        xla = not needs_own_kernels(reading.graph, layout.shapes, listed[0].x, plan.batch_size)
        self.steps = Steps(model, reading, layout, stepper, objective, self.state, short, xla)
        optimizer = stepper.description
        self._has_own_code = short is ShortBatch.EXACT or optimizer is None
        parts = reading.graph, objective.heads, objective.description, optimizer, short
        arranged = (
            self.state.groups,
            self.state.buffers,
            layout.shapes,
            layout.packed_by,
            layout.lazy,
        )
        self._description = repr((parts, arranged))
        self._limit = _step_limit(repr((self._description, plan.batch_size, layout.feeds)))
        self._settings = Settings([], *_numeric_settings(reading, model.optimizer, plan))
        self._programs: dict[object, programs.Function] = {}
        self._fingerprints: dict[object, str] = {}
        self.totals = self._fresh_totals()
        if self._has_own_code or short is not ShortBatch.FILLED:
            self._try_own_code()

    def chunks(self, epochs: range) -> AbstractContextManager[Iterator[Chunk]]:
        """Each epoch's training chunks, followed by its validation chunks."""
        return closing(read_ahead(self._cut_epochs(epochs), len(epochs) * len(self._layout.sets)))

    def run(self, chunks: Iterator[Chunk], *, training: bool) -> Logs:
        """Takes chunks up to the one that ends a pass over the rows."""
        self.totals = self._fresh_totals()
        for chunk in chunks:
            if chunk.counts[0] < chunk.size and self.steps.short is ShortBatch.SCORED_APART:
                results = self._run_apart(chunk, training)
            else:
                changed, self.totals, _, results = self._call(chunk, training)
                self._keep(changed, training)
            if chunk.lags:
                self._catch_up(chunk.lags)
            if chunk.ends_epoch:
                break
        if not self._objective.description:  # the user's `reset_state` may keep some totals
            self._push_totals()
        values = (float(value) if not value.ndim else value.copy() for value in results)
        return dict(zip(self._objective.names, values, strict=True))

    def push(self) -> None:
        """Bring the model up to date."""
        self.state.push()
        if self._objective.description:
            self._push_totals()

    def _push_totals(self) -> None:
        for variable, total in zip(self._model.metrics_variables, self.totals, strict=True):
            driver.assign(variable, driver.to_host(total).copy())  # Keras on JAX may delete it

    def _fresh_totals(self) -> list[Tensor]:
        variables = self._model.metrics_variables
        if self._objective.description:
            return [np.zeros(variable.shape, variable.dtype) for variable in variables]
        self._model.reset_metrics()
        return [driver.tensor(variable) for variable in variables]

    def _keep(self, changed: Nested, training: bool) -> None:
        self.state.arrays = changed if training else self.state.arrays._replace(buffers=changed)

    def _arguments(self, chunk: Chunk, training: bool, gradients: Nested = None) -> Nested:
        given = []
        if self.steps.short is ShortBatch.SCORED_APART:
            specs = self._objective.output_specs
            given = [np.zeros((chunk.size, *spec.shape[1:]), spec.dtype) for spec in specs]
            for whole, gradient in zip(given, gradients or (), strict=False):
                whole[: len(gradient)] = gradient
            given.insert(0, np.array(gradients is not None))
        arrays = self.state.arrays
        arrays = arrays if training else arrays._replace(decay=[], shared=[], slots=[])
        settings = self._settings._replace(constants=self.state.constant_arrays)
        steps = np.array(chunk.steps, np.int32)
        return (
            arrays,
            self.totals,
            settings,
            Batches(chunk.inputs, chunk.targets, chunk.counts, steps, given),
        )

    def _call(self, chunk: Chunk, training: bool, gradients: Nested = None) -> Nested:
        """What changed of the arrays, the totals, any last outputs, and the logs."""
        arguments = self._arguments(chunk, training, gradients)
        key = training, *(array.shape for array in keras.tree.flatten(arguments[3]))
        if key not in self._programs:
            function = partial(self.steps.loop, training)
            description = repr((self._description, training, self._fingerprint(chunk, training)))
            before_tracing = self.steps.prepare_optimizer if training else None
            self._programs[key] = programs.find(
                description, function, arguments, self.steps.xla, before_tracing
            )
        started = time.perf_counter()
        flat = self._programs[key](*keras.tree.flatten(arguments))
        count = len(self._objective.names)
        results = [driver.to_host(result) for result in flat[-count:]]
        if training and (chunk.steps > 1 or chunk.size == 1):
            pace = (time.perf_counter() - started) / chunk.steps
            self._limit[0] = max(int(_SECONDS_PER_CALL / pace), _FEWEST_STEPS)
        arrays, totals, _, batches = arguments
        like = arrays if training else arrays.buffers, totals, batches.given[1:]
        return *keras.tree.pack_sequence_as(like, flat[:-count]), results

    def _run_apart(self, chunk: Chunk, training: bool) -> list[np.ndarray]:
        """A trial step gives the outputs. The true one takes the gradient of the real rows' loss."""
        changed, _, outputs, _ = self._call(chunk, training)
        arguments = self._apart_arguments(chunk, outputs, chunk.counts[0])
        if (key := ("apart", int(chunk.counts[0]))) not in self._programs:
            description, _ = programs.fingerprint(self.steps.score_apart, arguments)
            self._programs[key] = programs.find(description, self.steps.score_apart, arguments)
        flat = list(map(driver.to_host, self._programs[key](*keras.tree.flatten(arguments))))
        totals, flat = flat[: len(self.totals)], flat[len(self.totals) :]
        if training:
            changed = self._call(chunk, training, flat[: len(outputs)])[0]
        self._keep(changed, training)
        self.totals = totals
        return flat[len(outputs) :]

    def _apart_arguments(self, chunk: Chunk, outputs: list[Tensor], count: int) -> Nested:
        targets = keras.tree.map_structure(lambda stack: stack[0, :count], chunk.targets)
        return (
            self.totals,
            [driver.to_host(x)[:count] for x in outputs],
            targets,
            self._settings.units,
        )

    def _fingerprint(self, chunk: Chunk, training: bool) -> str:
        """Tells apart what the description does not: the user's own code, by its trace."""
        steps, arguments = self.steps, self._arguments(chunk, training)
        if self._has_own_code:
            steps.prepare_optimizer()
            function = partial(replace_xla(steps).loop, training)
        elif steps.short is ShortBatch.SCORED_APART:
            function = steps.score_apart
            arguments = self._apart_arguments(chunk, arguments[3].given[1:], chunk.size)
        else:
            return ""
        key = training and self._has_own_code, *(x.shape for x in keras.tree.flatten(arguments))
        if key not in self._fingerprints:
            self._fingerprints[key], convolves = programs.fingerprint(function, arguments)
            if convolves and driver.on_cpu():  # far slower within XLA's loops
                recurs = any(isinstance(n.operation, Recurrent) for n in steps.reading.graph.nodes)
                require(driver.RUNS_WITHOUT_XLA, not recurs)
                steps.xla = False
        return self._fingerprints[key]

    def _try_own_code(self) -> None:
        """Before any callback has run, while Keras's `fit` can still take over."""
        rows, *validation = self._layout.sets
        self._fingerprint(next(self._cut(rows, rows.order(), True)), True)
        for held_out in validation:
            self._fingerprint(next(self._cut(held_out, held_out.order(), False)), False)

    def _catch_up(self, lags: dict[int, np.ndarray]) -> None:
        def catch_up(shared: list[Tensor], lags: Tensor, tables: list[Tensor]) -> list[Tensor]:
            return self.steps.lazy_adam(shared).caught_up(lags, tables)

        arrays = self.state.arrays
        lists = [arrays.trained, *arrays.slots]
        for at, group in enumerate(self.state.groups):
            if group.lazy:
                tables = [each[at] for each in lists]
                arguments = arrays.shared, lags[self._layout.lazy[group.members[0]]], tables
                description = f"catch up, {self._model.optimizer.epsilon}"
                program = programs.find(description, catch_up, arguments, not driver.on_cpu())
                for each, table in zip(lists, program(*keras.tree.flatten(arguments)), strict=True):
                    each[at] = table

    def _cut_epochs(self, epochs: range) -> Iterator[Chunk]:
        rows, *validation = self._layout.sets
        for epoch in epochs:
            yield from self._cut(rows, rows.order(self._plan.order_seed, epoch), True)
            for held_out in validation:
                yield from self._cut(held_out, held_out.order(), False)

    def _cut(self, rows: Rows, order: np.ndarray, training: bool) -> Iterator[Chunk]:
        layout, size, short = self._layout, self._plan.batch_size, self.steps.short
        chunks = cut_epoch(rows, order, size, layout.feeds, short, lambda: self._limit[0])
        heights = {number: layout.shapes[table][0] for table, number in layout.lazy.items()}
        return with_lags(chunks, heights) if heights and training else chunks


def replace_xla(steps: Steps) -> Steps:
    return steps if steps.xla else replace(steps, xla=True)


def _numeric_settings(reading: Nested, optimizer: keras.Optimizer, plan: Plan) -> Nested:
    """Dropout, weight decay and the target's units, as `Settings` holds them."""
    rates, seeds = [], []
    for number, node in enumerate(reading.graph.nodes):
        if node.rates:  # the node's number tells apart two uses of one layer
            entropy = [number, *view(reading.weights[node.seed]).astype(np.uint32).tolist()]
            rates += node.rates
            seeds += np.random.SeedSequence(entropy).generate_state(len(node.rates)).tolist()
    dropout = [np.array(rates, np.float32), np.array(seeds, np.uint32)] if rates else []
    decay = [np.array(optimizer.weight_decay, np.float32)] if optimizer.weight_decay else []
    return dropout, decay, list(plan.target_units or ())

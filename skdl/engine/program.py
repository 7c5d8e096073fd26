"""The compiled loops that train and evaluate one model."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skdl.backend import keras, ops
from skdl.engine.batches import Chunk
from skdl.engine.cache import count_compilation
from skdl.engine.drivers import driver
from skdl.engine.plan import Logs
from skdl.engine.rewrites import LazyAdam, run_chain, run_native
from skdl.engine.routes import Route

# Python sees Ctrl-C only between calls.
_SECONDS_PER_CALL = 0.4
_FIRST_CALL_STEPS = 2


class Program:
    def __init__(
        self, model: keras.Model, route: Route, weigh_metrics: bool = True, lazy: bool = False
    ) -> None:
        self.model, self._own_code = model, route.blueprint is None
        self._lazy = LazyAdam(model) if lazy else None
        self._chain, self._padded = route.chain, route.padded
        self._weigh_metrics = weigh_metrics
        self._functions: dict[Any, Callable[..., Any]] = {}
        self._step_limit = _FIRST_CALL_STEPS
        self._metrics_built = False
        self._log_names: list[str] = []

    def step_limit(self) -> int:
        return self._step_limit

    def run_epoch(self, chunks: Iterator[Chunk], units: Any, *, training: bool) -> Logs:
        """Takes chunks up to the one that ends an epoch."""
        if self._own_code:  # whose `reset_state` need not be fit for compiling
            self.model.reset_metrics()
        for number, chunk in enumerate(chunks):
            chunk["control"] = np.append(chunk["control"], np.int32(number == 0))
            lags = chunk.pop("lags", None)
            if units is not None:
                chunk["units"] = units
            arrays = keras.tree.flatten(chunk)
            function = self._function(chunk, arrays, training)
            started = time.perf_counter()
            results = [np.asarray(result) for result in function(*arrays)]
            if training:
                pace = (time.perf_counter() - started) / chunk["control"][0]
                self._step_limit = max(int(_SECONDS_PER_CALL / pace), _FIRST_CALL_STEPS)
            if self._lazy and lags is not None:
                self._lazy.settle(lags)
            if chunk["control"][1]:
                break
        return {
            name: float(result) if result.ndim == 0 else result.copy()
            for name, result in zip(self._log_names, results, strict=True)
        }

    def _function(self, chunk: Chunk, arrays: list[Any], training: bool) -> Callable[..., Any]:
        # Keras weighs each output's reported loss by the batch size, if the graph knows it.
        several_outputs = keras.tree.is_nested(chunk["data"][1])
        free_axes = 0 if self._padded else 1 if several_outputs else 2
        shapes = tuple((array.dtype, array.shape[free_axes:]) for array in arrays)
        key = (training, len(chunk["data"]), type(chunk["data"][0]), shapes)
        if key not in self._functions:
            layout = keras.tree.map_structure(lambda _: 0, chunk)

            def unflatten(flat: Any) -> Chunk:
                return keras.tree.pack_sequence_as(layout, flat)

            if not self._metrics_built:
                # Keras creates metric variables on first use, which a loop cannot do.
                weights = self.model.variables
                with keras.StatelessScope([(weight, weight) for weight in weights]):
                    driver.trace(lambda *flat: self._rehearse(unflatten(flat)), weights, arrays)
                self._metrics_built = True
            model = self.model
            variables = [*model.variables, *model.optimizer.variables, *model.metrics_variables]
            self._functions[key] = driver.compile_function(
                lambda *flat: self._loop(unflatten(flat), variables, training),
                variables,
                arrays,
                xla=self._padded,
                free_axes=free_axes,
                own_code=self._own_code,
            )
            count_compilation()
        return self._functions[key]

    def _loop(self, chunk: Chunk, variables: list[Any], training: bool) -> list[Any]:
        model, (steps, _, begins_epoch) = self.model, ops.unstack(chunk["control"], 3)
        if not self._own_code:
            totals = [ops.convert_to_tensor(variable) + 0 for variable in model.metrics_variables]
            model.reset_metrics()
            for variable, total in zip(model.metrics_variables, totals, strict=True):
                variable.assign(ops.where(begins_epoch > 0, variable.value, total))
        if training:
            driver.repeat(steps, lambda step: self._train(chunk, step, variables), variables)
        else:
            driver.repeat(steps, lambda step: self._loss(chunk, step, False), variables)
        logs = model.get_metrics_result()
        self._log_names = list(logs)
        return [ops.copy(ops.convert_to_tensor(value)) for value in logs.values()]

    def _train(self, chunk: Chunk, step: Any, variables: list[Any]) -> None:
        optimizer, trainable = self.model.optimizer, self.model.trainable_variables

        def loss(vectors: Any = None) -> Any:
            return optimizer.scale_loss(self._loss(chunk, step, True, vectors))

        if self._lazy:
            packed = {name: stack[step] for name, stack in chunk["data"][0].items()}
            rows, trainable = self._lazy.read(packed), trainable[1:]
            for_rows, *gradients = driver.gradients(loss, rows[:1], trainable, variables)
            self._lazy.update(packed, rows, for_rows)
        else:
            gradients = driver.gradients(loss, [], trainable, variables)
        driver.apply(optimizer, gradients, trainable)

    def _rehearse(self, chunk: Chunk) -> None:
        if not self._padded:
            self._loss(chunk, 0, False)
            return
        y = chunk["data"][1][0]
        predicted = ops.zeros((y.shape[0], self.model.outputs[0].shape[1]))
        self.model.compute_loss(None, y, predicted)
        self.model.compute_metrics(None, y, predicted)

    def _loss(self, chunk: Chunk, step: Any, training: bool, vectors: Any = None) -> Any:
        """One batch's loss. Also updates the metrics. `vectors` stand in for the table's rows."""
        model, count = self.model, chunk["counts"][step]
        batch = keras.tree.map_structure(lambda stack: stack[step], chunk["data"])
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        loss_weights = metric_weights = weights
        if self._chain is None:
            predicted = model(x, training=training)
        elif not self._padded:
            predicted = run_native(self._chain, model, x, training)
        else:
            real = ops.arange(y.shape[0], dtype="int32") < count
            x = x if vectors is None else x | {"vectors": vectors}
            predicted = run_chain(self._chain, model, x, real, training)
            flags = ops.cast(real, "float32")
            weights = flags if weights is None else flags * ops.cast(weights, "float32")
            loss_weights = weights * (y.shape[0] / ops.cast(count, "float32"))
            metric_weights = weights if self._weigh_metrics else flags
        loss = model.compute_loss(x, y, predicted, loss_weights)
        tracker = next(metric for metric in model.metrics if metric.name == "loss")
        tracker.update_state(loss, sample_weight=count)
        if "units" in chunk:
            y, predicted = in_user_units(chunk["units"], y, predicted)
        model.compute_metrics(x, y, predicted, metric_weights)
        return loss


def in_user_units(units: Any, *targets: Any) -> list[Any]:
    offset, scale = units
    return [ops.cast(target, scale.dtype) * scale + offset for target in targets]

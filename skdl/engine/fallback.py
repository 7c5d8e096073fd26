"""Training through Keras's own `fit`, on the batches that the compiled loop would have seen."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from skdl.backend import keras, quiet_retracing
from skdl.engine.checkpoints import Checkpoints
from skdl.engine.data import Rows, take_batch
from skdl.engine.objective import in_user_units
from skdl.engine.plan import Logs, Plan, Progress
from skdl.engine.supervisor import Supervisor
from skdl.engine.variables import ModelState
from skdl.signatures import parameters_of

Batch = tuple[object, ...]


class _Batches(keras.utils.PyDataset):
    def __init__(self, rows: Rows, size: int, seed: int | None = None) -> None:
        super().__init__()
        self._rows, self._size, self._seed, self._order = rows, size, seed, rows.order()

    def begin_epoch(self, epoch: int, logs: Logs | None = None) -> None:
        self._order = self._rows.order(self._seed, epoch)

    def endlessly(self, first_epoch: int) -> Iterator[Batch]:
        for epoch in itertools.count(first_epoch):
            self.begin_epoch(epoch)
            yield from (self[number] for number in range(len(self)))

    def __len__(self) -> int:
        return math.ceil(len(self._order) / self._size)

    def __getitem__(self, number: int) -> Batch:
        batch = take_batch(self._rows.parts, self._order[number * self._size :][: self._size])
        return keras.tree.lists_to_tuples(batch)  # tf.data takes no lists


def fit_with_keras(
    model: keras.Model,
    rows: Rows,
    plan: Plan,
    validation: Rows | None,
    checkpoints: Checkpoints | None,
) -> Progress:
    supervisor = Supervisor(ModelState(model), plan, checkpoints)
    epochs = supervisor.remaining_epochs()

    def end_epoch(epoch: int, logs: Logs) -> None:
        if supervisor.end_epoch(dict(logs), stopping=model.stop_training):
            model.stop_training = True

    link = keras.callbacks.LambdaCallback(on_epoch_end=end_epoch)
    options = {"verbose": 0, **plan.keras_options}
    if _asks_for_arrays(model):
        data = take_batch(rows.parts, rows.order(plan.order_seed, epochs.start))
        inputs = data[:2]
        options["batch_size"] = plan.batch_size
        if rows.weights is not None:
            options["sample_weight"] = data[2]
        if validation is not None:
            options["validation_data"] = take_batch(validation.parts, validation.order())
    else:
        batches = _Batches(rows, plan.batch_size, plan.order_seed)
        if options.get("steps_per_epoch"):  # an epoch then goes on where the last one stopped
            inputs = [batches.endlessly(epochs.start)]
        else:
            # Keras names the epoch, as `BackupAndRestore` may have it skip some.
            inputs, link.on_epoch_begin = [batches], batches.begin_epoch
        if validation is not None:
            size = options.pop("validation_batch_size", None) or plan.batch_size
            options["validation_data"] = _Batches(validation, size)
    with _metrics_in_user_units(model, plan), quiet_retracing():
        model.fit(
            *inputs,
            initial_epoch=epochs.start,
            epochs=epochs.stop,
            shuffle=False,
            callbacks=[*plan.callbacks, link],
            **options,
        )
    return supervisor.finish()


def _asks_for_arrays(model: keras.Model) -> bool:
    """A `fit` of the user's that names `y` may read it. Its rows are shuffled only once."""
    overridden = getattr(model.fit, "__func__", None) is not keras.Model.fit
    return overridden and "y" in parameters_of(model.fit)


@contextmanager
def _metrics_in_user_units(model: keras.Model, plan: Plan) -> Iterator[None]:
    if plan.target_units is None:
        yield
        return
    stock = model.compute_metrics

    def compute_metrics(x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Logs:
        units = [keras.ops.convert_to_tensor(part) for part in plan.target_units or ()]
        return stock(x, *in_user_units(units, y, y_pred), sample_weight)

    model.compute_metrics = compute_metrics
    try:
        yield
    finally:
        del model.compute_metrics

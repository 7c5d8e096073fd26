"""Training through Keras's own `fit`, on the batches that the compiled loop would have seen."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from skdl.backend import keras, quiet_retracing
from skdl.engine.checkpoints import Checkpoints
from skdl.engine.data import Rows, take_batch
from skdl.engine.plan import Logs, Plan, Progress
from skdl.engine.program import in_user_units
from skdl.engine.supervisor import Supervisor


class _Batches(keras.utils.PyDataset):
    def __init__(self, rows: Rows, size: int) -> None:
        super().__init__()
        self._rows, self._size, self.order = rows, size, rows.order()

    def __len__(self) -> int:
        return math.ceil(len(self.order) / self._size)

    def __getitem__(self, number: int) -> Any:
        batch = take_batch(self._rows.parts, self.order[number * self._size :][: self._size])
        return keras.tree.lists_to_tuples(batch)  # tf.data takes no lists


def fit_with_keras(
    model: keras.Model,
    rows: Rows,
    plan: Plan,
    validation: Rows | None,
    checkpoints: Checkpoints | None,
) -> Progress:
    supervisor = Supervisor(model, plan, checkpoints)
    epochs, batches = supervisor.remaining_epochs(), _Batches(rows, plan.batch_size)

    def stream() -> Iterator[Any]:
        epoch = epochs.start
        while True:
            batches.order = rows.order(plan.order_seed, epoch)
            yield from (batches[number] for number in range(len(batches)))
            epoch += 1

    def end_epoch(epoch: int, logs: Logs) -> None:
        if supervisor.end_epoch(dict(logs)):
            model.stop_training = True

    options = {"steps_per_epoch": len(batches), "verbose": 0, **plan.keras_options}
    if validation is not None:
        size = options.pop("validation_batch_size", None) or plan.batch_size
        options["validation_data"] = _Batches(validation, size)
    with _metrics_in_user_units(model, plan), quiet_retracing():
        model.fit(
            stream(),
            initial_epoch=epochs.start,
            epochs=epochs.stop,
            shuffle=False,
            callbacks=[*plan.callbacks, keras.callbacks.LambdaCallback(on_epoch_end=end_epoch)],
            **options,
        )
    return supervisor.finish()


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

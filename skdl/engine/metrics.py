"""Gives a model the metrics that Keras's `fit` would have built, when another model ran for it."""

from skdl.backend import keras, ops, private_random_state
from skdl.engine.data import Rows, take_batch


def build_metrics(model: keras.Model, rows: Rows) -> None:
    """Keras makes metrics on their first batch. Blank outputs spare the model a run."""
    index = rows.order()[:2]
    y = take_batch(rows.y, index)
    outputs = model.outputs[0] if isinstance(model, keras.Sequential) else model.output
    if len(model.outputs) > 1 or None in model.outputs[0].shape[1:]:
        x = take_batch(rows.x, index)
        outputs = model.compute_output_spec(
            keras.tree.map_structure(lambda part: keras.KerasTensor(part.shape, part.dtype), x)
        )
    blank = keras.tree.map_structure(
        lambda output: ops.zeros((len(index), *output.shape[1:]), output.dtype), outputs
    )
    y = keras.tree.map_structure(ops.convert_to_tensor, y)
    # The scope hides the penalties that an earlier compiled call left on the layers.
    with private_random_state(), keras.StatelessScope(collect_losses=True):
        if len(model.outputs) > 1:  # each output's loss is a metric too
            model.compute_loss(None, y, blank)
        model.compute_metrics(None, y, blank)

"""Keras callbacks: which of them a compiled epoch can serve, and how each fit gets fresh ones."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from skdl.backend import keras

_BATCH_HOOKS = [
    f"on_{phase}batch_{edge}" for phase in ("", "train_", "test_") for edge in ("begin", "end")
]
# These keep their best value from one fit into the next, or a file that cannot be pickled.
_REMEMBERING = (
    keras.callbacks.CSVLogger,
    keras.callbacks.EarlyStopping,
    keras.callbacks.ReduceLROnPlateau,
    keras.callbacks.ModelCheckpoint,
)


def needs_batches(callback: keras.callbacks.Callback) -> bool:
    if type(callback) is keras.callbacks.ModelCheckpoint:
        return callback.save_freq != "epoch"
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )


@contextmanager
def fresh(
    callbacks: Sequence[keras.callbacks.Callback], saved_model: keras.Model | None = None
) -> Iterator[list]:
    """The callbacks for one fit. Afterwards none holds the model, so they still clone."""
    ready = [copy.copy(each) if isinstance(each, _REMEMBERING) else each for each in callbacks]
    for callback, original in zip(ready, callbacks, strict=True):
        if callback is not original:
            callback.best = getattr(callback, "initial_value_threshold", None)
        if saved_model is not None and isinstance(callback, keras.callbacks.ModelCheckpoint):
            callback.set_model(saved_model)
            callback.set_model = lambda _: None
    try:
        yield ready
    finally:
        for callback in ready:
            keras.callbacks.Callback.set_model(callback, None)  # an override may use the model

"""Frees the models that a search has finished with."""

import gc

from skdl.backend import keras

MAX_BYTES = 2**29

_uncollected = 0


def collect_if_due(model: keras.Model) -> None:
    """Count a new model, and collect garbage once enough of them may have piled up.

    Keras models are cycles. Python's collector goes by the number of objects, not by their size,
    so it would leave gigabytes of dead embedding tables.
    """
    global _uncollected
    if _uncollected > MAX_BYTES:
        _uncollected = 0
        gc.collect()
    _uncollected += 12 * model.count_params()  # the weights, and two slots for each

"""The build function that SciKeras and skdl's wrappers share."""

from typing import Any

import keras
import numpy as np
from keras import layers

from benchmarks.workloads import IMAGE_KERNEL, TEXT_KERNEL, Network


def build(
    meta: dict[str, Any],
    network: Network,
    outputs: int,
    activation: str,
    embedding: np.ndarray | None = None,
    sparse: bool = False,
) -> keras.Model:
    dtype = "int32" if network.reads_text else "float32"
    stack = [keras.Input(meta["X_shape_"][1:], dtype=dtype, sparse=sparse)]
    if network.reads_text:
        masked = network.family == "text-lstm"
        stack.append(layers.Embedding(*embedding.shape, weights=embedding, mask_zero=masked))
    for width in network.widths:
        if network.family == "dense":
            stack.append(layers.Dense(width, activation="relu"))
        elif network.family == "text-cnn":
            stack.append(layers.Conv1D(width, TEXT_KERNEL, padding="same", activation="relu"))
        elif network.family == "image-cnn":
            stack.append(layers.Conv2D(width, IMAGE_KERNEL, padding="same", activation="relu"))
            stack.append(layers.MaxPooling2D(2))
        else:
            stack.append(layers.LSTM(width))
    if network.family == "text-cnn":
        stack.append(layers.GlobalMaxPooling1D())
    elif network.family == "image-cnn":
        stack.append(layers.Flatten())
    return keras.Sequential([*stack, layers.Dense(outputs, activation=activation)])

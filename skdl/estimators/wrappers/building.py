"""The shapes of the rows that a model is given, and those that it fixes itself."""

from typing import Any

import numpy as np

from skdl.aliases import Nested
from skdl.backend import keras
from skdl.engine.data import device_dtype

Layout = Any  # a "dtype:size,size" string in place of each array
Shape = tuple[int | None, ...]


def layout_of(x: Nested) -> Layout:
    return keras.tree.map_structure(
        lambda leaf: f"{device_dtype(leaf)}:{','.join(map(str, leaf.shape[1:]))}", x
    )


def zero_rows(layout: Layout) -> Nested:
    return keras.tree.map_structure(_zero_row, layout)


def output_shape(model: keras.Model, layout: Layout) -> Shape:
    """That of one row of the first output."""
    if not (outputs := getattr(model, "outputs", None)):  # a subclassed model does not list them
        rows = zero_rows(layout)
        inputs = keras.tree.map_structure(lambda x: keras.KerasTensor(x.shape, x.dtype), rows)
        outputs = keras.tree.flatten(model.compute_output_spec(inputs))
    return tuple(outputs[0].shape[1:])


def _zero_row(leaf: str) -> np.ndarray:
    dtype, sizes = leaf.split(":")
    return np.zeros((1, *(int(size) for size in sizes.split(",") if size)), dtype)

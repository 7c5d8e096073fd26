"""First layers that keep their table as one flat vector.

XLA updates a tall table of short rows three times as slowly as a vector of the same size.
"""

import math
from typing import Any

from skdl.backend import keras


class _Flat:
    def add_weight(self, shape: tuple[int, ...], **options: Any) -> keras.Variable:
        return super().add_weight(shape=(math.prod(shape),), **options)  # type: ignore[misc]


@keras.saving.register_keras_serializable("skdl")
class FlatDense(_Flat, keras.layers.Dense):
    pass


@keras.saving.register_keras_serializable("skdl")
class FlatEmbedding(_Flat, keras.layers.Embedding):
    pass


def flattened(entry: dict[str, Any]) -> dict[str, Any]:
    """A Dense or Embedding layer's entry in a config, turned into that of its flat form."""
    kind = FlatDense if entry["class_name"] == "Dense" else FlatEmbedding
    name = keras.saving.get_registered_name(kind)
    return entry | {"module": __name__, "class_name": kind.__name__, "registered_name": name}

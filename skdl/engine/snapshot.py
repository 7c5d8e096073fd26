"""Notices cheaply that a model's layers were changed, as by `quantize` or a new activation."""

import operator

from skdl.backend import keras
from skdl.compat import layers_within


class Snapshot:
    """The objects that the layers' attributes hold. It does not keep the model alive."""

    def __init__(self, model: keras.Model) -> None:
        self._attributes = [vars(layer) for layer in layers_within(model) if layer is not model]
        self.retake()

    def retake(self) -> None:
        self._values = self._present()

    def is_current(self) -> bool:
        present = self._present()
        return len(present) == len(self._values) and all(map(operator.is_, present, self._values))

    def _present(self) -> list[object]:
        return [value for attributes in self._attributes for value in attributes.values()]

"""Finds the epoch whose weights a network ends with, when callbacks may have put them back."""

import zlib
from collections.abc import Callable, Sequence

from skdl.backend import keras
from skdl.engine.plan import Logs
from skdl.engine.supervisor import restores_weights
from skdl.engine.variables import read


class KeptEpoch:
    """Knows each epoch by a checksum of the output layer, which every step changes."""

    def __init__(self, network: keras.Model, callbacks: Sequence[keras.callbacks.Callback]) -> None:
        self._layer = network.get_layer("output")
        self._restores = any(map(restores_weights, callbacks))
        self._checksums: list[int] = []

    def note(self, logs: Logs, update_model: Callable[[], None]) -> None:
        update_model()
        self._checksums.append(self._checksum())

    def find(self, best_epoch: int | None) -> int | None:
        """`best_epoch` is early stopping's choice. Epochs count from 1."""
        final = self._checksum()
        same = [epoch for epoch, each in enumerate(self._checksums, 1) if each == final]
        if not same or best_epoch in same:
            return best_epoch
        just_ended = same == [len(self._checksums)] and not self._restores and best_epoch is None
        return None if just_ended else same[0]

    def _checksum(self) -> int:
        return zlib.crc32(b"".join(values.tobytes() for values in read(self._layer.weights)))

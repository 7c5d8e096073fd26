"""What CNNs and recurrent networks share: reading each row as a text, a series or an image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from skdl.aliases import Features, Identifier, Matrix, Shape
from skdl.checks import check_integer
from skdl.estimators.defaults import Job
from skdl.estimators.inputs import Data, check_input, check_vectors
from skdl.estimators.parameters import is_plain
from skdl.estimators.supervised import SupervisedNetwork
from skdl.sequences import VectorSequences
from skdl.text.sequences import TokenSequences
from skdl.text.token_vectors import TokenVectors
from skdl.unequal import as_sequences

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Tokens, Vectors

_SERIES = "TokenSequences, (n, time) or (n, time, channels)"
_IMAGES = f"{_SERIES}, or (n, height, width, channels) for images"


class SpatialNetwork(SupervisedNetwork):
    input_shape: tuple[int, ...] | None

    _min_layers: ClassVar[int] = 1
    _takes_images: ClassVar[bool] = False
    _any_length = False  # whether the network masks padding, and so takes series of any length
    _packs = False  # whether the training series were of unequal length

    def _read(self, X: Matrix, *, reset: bool) -> Features:
        if reset:
            self._any_length = self._packs = False
        free = self._packs or (self._any_length and self._is_other_length(X))
        reshaped = self.input_shape is not None and not isinstance(X, VectorSequences)
        series = None if reshaped else as_sequences(X, always=free)
        if series is None:
            return check_input(self, X, reset=reset)
        if reset:
            self._any_length = self._packs = True
        is_text = isinstance(series, TokenVectors) or getattr(self, "_encoded_by", None)
        if not (self._any_length or is_text or self._vocabulary):
            return self._at_fitted_length(check_vectors(self, series, reset=False))
        return check_input(self, series, reset=reset)

    def _is_other_length(self, X: Matrix) -> bool:
        """A table with other columns is more likely a mistake than a shorter series."""
        if isinstance(X, list | tuple) and X and isinstance(X[0], np.ndarray):
            return X[0].shape != self._row_shape
        return isinstance(X, np.ndarray) and X.ndim == 3 and X.shape[1:] != self._row_shape

    def _at_fitted_length(self, X: VectorSequences) -> np.ndarray:
        length = self._row_shape[0]
        if (wrong := np.flatnonzero(X.lengths != length)).size:
            raise ValueError(
                f"Row {wrong[0]} of X has {X.lengths[wrong[0]]} steps before any NaN, but this "
                f"{type(self).__name__} takes only series of {length}. For any length, fit on "
                "series of unequal length."
            )
        return X.values.reshape(len(X), *self._row_shape)

    def _network_input(self, X: Features) -> Features:
        flat = self._any_length and isinstance(X, np.ndarray) and X.ndim == 2
        return X[:, :, None] if flat else super()._network_input(X)

    def _shape(self, X: Features) -> Shape | None:
        """(time, channels) or (height, width, channels), or None for texts."""
        wanted = self.input_shape
        if isinstance(X, TokenSequences | VectorSequences):
            if wanted is not None:
                raise ValueError(
                    f"input_shape does not apply to {type(X).__name__}. Leave it at None."
                )
            is_text = isinstance(X, TokenSequences | TokenVectors)
            return None if is_text else (int(np.median(X.lengths)), X.shape[-1])
        shape: Shape = X.shape[1:] if wanted is None else _reshaped(X.shape[1:], wanted)
        if len(shape) > 2 + self._takes_images:
            raise ValueError(
                f"{type(self).__name__} takes {_IMAGES if self._takes_images else _SERIES}; got "
                f"rows of shape {shape}. Reshape X, or set input_shape."
            )
        return shape + (1,) * (len(shape) == 1)

    def _spatial_job(self, X: Features) -> Job:
        return self._job(X, "image" if len(self._shape(X) or ()) == 3 else "series")

    def _has_series_front(self, X: Features) -> bool:
        return len(self._shape(X) or ()) == 2 and not is_plain(self)

    def _poolings(self, X: Features) -> tuple[str, ...]:
        fixed_length = isinstance(X, np.ndarray)
        return ("max", "mean", "both", *["flatten"] * fixed_length)

    def _series_source(self, X: Features, pooling: str) -> Tokens | Vectors | Shape:
        from skdl.networks import Vectors

        source = self._source(X)
        if self._has_series_front(X) and pooling != "flatten" and self.input_shape is None:
            self._any_length = True
            return Vectors((*X.shape, 1)[2])
        return source

    def _build(self, data: Data, bodies: list[Body]) -> tuple[list[keras.Model], Identifier]:
        from skdl.estimators.series_body import series_bodies

        if shape := self._shape(data.X):
            bodies = self._scaled(data.X, shape[-1], bodies)
            if self._has_series_front(data.X):
                bodies = series_bodies(data.X, shape, bodies)
        return super()._build(data, bodies)


def equal_steps(length: int, shortest: int, count: int) -> tuple[int, ...]:
    """`count` factors, as equal as can be, that take a series down to about `shortest` steps."""
    steps: list[int] = []
    for left in range(count, 0, -1):
        steps.append(max(round((length / shortest / math.prod(steps)) ** (1 / left)), 1))
    return tuple(sorted(steps, reverse=True))


def _reshaped(shape: Shape, wanted: object) -> Shape:
    if not isinstance(wanted, Sequence) or isinstance(wanted, str) or not wanted:
        raise ValueError(f"input_shape must be a tuple such as (28, 28, 1); got {wanted!r}.")
    sizes = tuple(check_integer("input_shape", size) for size in wanted)
    if math.prod(sizes) != math.prod(shape):
        raise ValueError(
            f"input_shape={sizes} holds {math.prod(sizes)} values, but each row of X holds "
            f"{math.prod(shape)}."
        )
    return sizes

"""Convolutional networks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from skdl.aliases import Config, Features, Shape
from skdl.checks import check_choice, check_integer
from skdl.estimators.base import Auto
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, cnn_defaults
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data
from skdl.estimators.parameters import auto
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.shapes import spatial_shape
from skdl.estimators.supervised import SupervisedNetwork

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head, Tokens

MAX_KERNEL_SIZE = 256


@dataclass(kw_only=True, repr=False, eq=False)
class _CNN(SupervisedNetwork):
    kernel_size: int | Auto = "auto"
    pooling: Literal["auto", "max", "mean", "flatten"] = "auto"
    input_shape: tuple[int, ...] | None = None

    _min_layers: ClassVar[int] = 1

    def _defaults(self, X: Features) -> Defaults:
        shape = spatial_shape(self, X, takes_images=True)
        return cnn_defaults(self._job(X, "image" if shape and len(shape) == 3 else "series"))

    def _layout(self, X: Features) -> Config:
        shape, defaults = spatial_shape(self, X, takes_images=True), self._defaults(X)
        poolings = ("max", "mean") if shape is None else ("max", "mean", "flatten")
        size = auto(self, "kernel_size", defaults.kernel_size, check_integer, 1, MAX_KERNEL_SIZE)
        pooling = auto(self, "pooling", defaults.pooling, check_choice, poolings)
        return {"kernel_size": size, "pooling": pooling}

    def _family_settings(self, X: Features) -> Config:
        return super()._family_settings(X) | self._layout(X)

    def _assemble(self, data: Data, bodies: list[Body], head: Head) -> list[keras.Model]:
        from skdl.networks import convolutional_network

        X, source = data.X, self._source(data.X)
        shape = spatial_shape(self, X, takes_images=True)
        return [convolutional_network(source, body, head, shape=shape, **self._layout(X)) for body in bodies]


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class CNNClassifier(NetworkClassifier, _CNN):
    """A convolutional network for binary, multiclass or multilabel targets.

    `TokenSequences`, (n, time) and (n, time, channels) get 1-D convolutions, and
    (n, height, width, channels) gets 2-D ones. Each layer halves a series or an image.
    """


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class CNNRegressor(NetworkRegressor, _CNN):
    """A convolutional network for one or more numeric targets.

    `TokenSequences`, (n, time) and (n, time, channels) get 1-D convolutions, and
    (n, height, width, channels) gets 2-D ones. Each layer halves a series or an image.
    """

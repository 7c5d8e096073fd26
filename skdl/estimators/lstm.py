"""Recurrent networks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from skdl.aliases import Config, Features, Identifier, Shape
from skdl.checks import check_choice, check_flag
from skdl.estimators.base import Auto
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, lstm_defaults
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data
from skdl.estimators.parameters import auto, is_plain
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.shapes import spatial_shape
from skdl.estimators.supervised import SupervisedNetwork

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head, Tokens


@dataclass(kw_only=True, repr=False, eq=False)
class _Recurrent(SupervisedNetwork):
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    bidirectional: bool | Auto = "auto"
    pooling: Literal["auto", "last", "max", "mean", "flatten"] = "auto"
    input_shape: tuple[int, ...] | None = None

    _min_layers: ClassVar[int] = 1

    def _defaults(self, X: Features) -> Defaults:
        return lstm_defaults(self._job(X, "series"))

    def _views(self) -> dict[str, keras.Model]:
        from skdl.networks.recurrent import declare_masking

        for layer in (layer for network in self._trained_models() for layer in network.layers):
            declare_masking(layer)  # a config does not record it, so a pickle loses it
        return super()._views()

    def _layout(self, X: Features) -> Config:
        is_text = spatial_shape(self, X, takes_images=False) is None
        poolings = ("last", "max", "mean", *(() if is_text else ("flatten",)))
        both_ways = is_text and not is_plain(self)
        return {
            "bidirectional": auto(self, "bidirectional", both_ways, check_flag),
            "pooling": auto(self, "pooling", self._defaults(X).pooling, check_choice, poolings),
        }

    def _family_settings(self, X: Features) -> Config:
        return super()._family_settings(X) | self._layout(X)

    def _assemble(self, data: Data, bodies: list[Body], head: Head) -> list[keras.Model]:
        from skdl.networks.recurrent import CELLS, recurrent_network

        X, source = data.X, self._source(data.X)
        shape = spatial_shape(self, X, takes_images=False)
        cell = check_choice("cell", self.cell, CELLS)
        return [recurrent_network(source, body, head, shape=shape, cell=cell, **self._layout(X)) for body in bodies]


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class LSTMClassifier(NetworkClassifier, _Recurrent):
    """A recurrent network for binary, multiclass or multilabel targets.

    X is `TokenSequences`, (n, time) or (n, time, channels).
    """

    activation: Identifier = "tanh"


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class LSTMRegressor(NetworkRegressor, _Recurrent):
    """A recurrent network for one or more numeric targets.

    X is `TokenSequences`, (n, time) or (n, time, channels).
    """

    activation: Identifier = "tanh"

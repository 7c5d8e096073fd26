"""Recurrent networks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from skdl.aliases import Config, Features, Identifier
from skdl.checks import check_choice, check_flag
from skdl.estimators.base import Auto
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, series, text
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data
from skdl.estimators.parameters import auto, is_plain
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.spatial import SpatialNetwork, equal_steps

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head


@dataclass(kw_only=True, repr=False, eq=False)
class _Recurrent(SpatialNetwork):
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    bidirectional: bool | Auto = "auto"
    pooling: Literal["auto", "last", "max", "mean", "both", "flatten"] = "auto"
    input_shape: tuple[int, ...] | None = None

    def _defaults(self, X: Features) -> Defaults:
        job = self._spatial_job(X)
        of_series = series.textbook_lstm if is_plain(self) else series.lstm
        return replace((text.lstm if job.is_text else of_series)(job), activation="tanh")

    def _views(self) -> dict[str, keras.Model]:
        from skdl.networks.recurrent import declare_masking

        for layer in (layer for network in self._trained_models() for layer in network.layers):
            declare_masking(layer)  # a config does not record it, so a pickle loses it
        return super()._views()

    def _layout(self, X: Features) -> Config:
        poolings, both_ways = ("last", *self._poolings(X)), not is_plain(self)
        return {
            "bidirectional": auto(self, "bidirectional", both_ways, check_flag),
            "pooling": auto(self, "pooling", self._defaults(X).pooling, check_choice, poolings),
        }

    def _family_settings(self, X: Features) -> Config:
        return super()._family_settings(X) | self._layout(X)

    def _assemble(self, data: Data, bodies: list[Body], head: Head) -> list[keras.Model]:
        from skdl.estimators.series_body import SeriesBody
        from skdl.networks import Series
        from skdl.networks.recurrent import CELLS, recurrent_network

        X, shape, layout, front = data.X, self._shape(data.X), self._layout(data.X), None
        source = self._series_source(X, layout["pooling"])
        if shape and isinstance(bodies[0], SeriesBody):
            filters = series.LSTM.front
            steps = equal_steps(shape[0], series.LSTM.shortest, len(filters))
            front = Series(bodies[0].change_factors, steps, filters)
        layout |= {"shape": shape, "cell": check_choice("cell", self.cell, CELLS), "front": front}
        return [recurrent_network(source, body, head, **layout) for body in bodies]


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

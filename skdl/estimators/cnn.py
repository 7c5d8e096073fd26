"""Convolutional networks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from skdl.aliases import Config, Features
from skdl.checks import check_choice, check_integer
from skdl.estimators.base import Auto
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, series, text
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data
from skdl.estimators.labels import label_codes
from skdl.estimators.parameters import auto, is_plain
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.spatial import SpatialNetwork, equal_steps

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head

MAX_KERNEL_SIZE = 256
MAX_FIXED_FILTERS = 100_000


@dataclass(kw_only=True, repr=False, eq=False)
class _CNN(SpatialNetwork):
    kernel_size: int | Sequence[int] | Auto = "auto"
    pooling: Literal["auto", "max", "mean", "both", "flatten"] = "auto"
    input_shape: tuple[int, ...] | None = None

    _takes_images: ClassVar[bool] = True

    def _defaults(self, X: Features) -> Defaults:
        job, equal_lengths = self._spatial_job(X), isinstance(X, np.ndarray)
        if self._has_series_front(X):
            return series.cnn(job, equal_lengths)
        if job.is_text:
            return text.textbook_cnn(job) if is_plain(self) else text.cnn(job)
        found = series.textbook_cnn(job)
        return found if equal_lengths else replace(found, pooling="max")

    def _layout(self, X: Features) -> Config:
        usual = self._defaults(X)
        size = auto(self, "kernel_size", usual.kernel_size, _check_sizes)
        pooling = auto(self, "pooling", usual.pooling, check_choice, self._poolings(X))
        return {"kernel_size": size, "pooling": pooling}

    def _family_settings(self, X: Features) -> Config:
        return super()._family_settings(X) | self._layout(X)

    def _assemble(self, data: Data, bodies: list[Body], head: Head) -> list[keras.Model]:
        from skdl.estimators.series_body import SeriesBody
        from skdl.networks import Series, convolutional_network, series_network

        X, shape, layout = data.X, self._shape(data.X), self._layout(data.X)
        source = self._series_source(X, layout["pooling"])
        if not (shape and isinstance(bodies[0], SeriesBody)):
            return [convolutional_network(source, b, head, shape=shape, **layout) for b in bodies]
        steps = equal_steps(shape[0], series.CNN.shortest, len(bodies[0].units) - 1)
        layout |= {"series": Series(bodies[0].change_factors, (*steps, 1))}
        return [series_network(source, body, head, shape=shape, **layout) for body in bodies]


def _check_sizes(name: str, value: object) -> int | tuple[int, ...]:
    if isinstance(value, list | tuple) and value:
        return tuple(check_integer(name, size, 1, MAX_KERNEL_SIZE) for size in value)
    return check_integer(name, value, 1, MAX_KERNEL_SIZE)


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class CNNClassifier(NetworkClassifier, _CNN):
    """A convolutional network for binary, multiclass or multilabel targets.

    `TokenSequences`, (n, time) and (n, time, channels) get 1-D convolutions, and
    (n, height, width, channels) gets 2-D ones. Each layer shortens a series or an image.
    Series may be of unequal length: a list of arrays, or rows that end in NaN.
    """

    fixed_filters: int | Auto = "auto"

    def _count_fixed_filters(self, X: Features) -> int:
        possible = self._has_series_front(X) and self._no_and_yes is None
        wanted, steps = possible and self._wants_fixed_model(), (self._shape(X) or (0,))[0]
        usual = series.fixed_filters(self._spatial_job(X), steps) if wanted else 0
        count = auto(self, "fixed_filters", usual, check_integer, 0, MAX_FIXED_FILTERS)
        if count and not possible:
            raise ValueError(
                "fixed_filters needs series, one label a row and plain=False. Leave it at 'auto'."
            )
        return count

    def _family_settings(self, X: Features) -> Config:
        return super()._family_settings(X) | {"fixed_filters": self._count_fixed_filters(X)}

    def _fixed_model(self, data: Data, body: Body, head: Head) -> tuple[keras.Model | None, float]:
        from skdl.estimators.fixed_filters import fit_bank
        from skdl.estimators.series_body import SeriesBody
        from skdl.networks.fixed_filters import filter_bank

        X, shape, of_words = data.X, self._shape(data.X), super()._fixed_model(data, body, head)
        count = self._count_fixed_filters(X)
        if not (count and shape and isinstance(body, SeriesBody)):
            return of_words
        source = self._series_source(X, self._layout(X)["pooling"])
        bank = filter_bank(source, body, head, shape, body.change_factors, count)
        codes, weights = label_codes(data.y, self.classes_), self._row_weights(data, data)
        self._beside_training = partial(fit_bank, bank, X, codes, weights, self._seed)
        return bank.logits, series.fixed_share(self._spatial_job(X))


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class CNNRegressor(NetworkRegressor, _CNN):
    """A convolutional network for one or more numeric targets.

    `TokenSequences`, (n, time) and (n, time, channels) get 1-D convolutions, and
    (n, height, width, channels) gets 2-D ones. Each layer shortens a series or an image.
    Series may be of unequal length: a list of arrays, or rows that end in NaN.
    """

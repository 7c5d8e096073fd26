"""Multilayer perceptrons."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from skdl.aliases import Features, Source
from skdl.estimators import defaults, prescaling
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, Job, dense_defaults, table_defaults
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data, check_same_rows, check_sample_weight, require_target
from skdl.estimators.parameters import is_plain, validation_share
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.supervised import SupervisedNetwork
from skdl.estimators.tabular import TabularNetwork
from skdl.graph.rows import is_mostly_zeros
from skdl.tables.ramps import find_ramps
from skdl.tables.scaling import robust_spread, sample_of, sampled
from skdl.text.sequences import TokenSequences

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head


class _Dense(TabularNetwork, SupervisedNetwork):
    _prescaling: prescaling.Prescaling | None = None

    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` dense rows that `fit` holds out when it is given no `X_val`."""
        return validation_share(self, table_defaults(Job("table", n_samples, 1)).early_stopping)

    def _is_table(self, X: Features) -> bool:
        return not (is_plain(self) or isinstance(X, TokenSequences) or X.ndim > 2 or _is_bag(X))

    def _defaults(self, X: Features) -> Defaults:
        if self._is_table(X):
            return table_defaults(self._job(X, "table"))
        return dense_defaults(self._job(X, "sparse" if _is_bag(X) else "table"))

    def _frame_guides(self, data: Data, *, reset: bool) -> np.ndarray:
        require_target(self, data.y)
        y = self._check_target(data.y)
        check_same_rows(data.X, y)
        weights, guides = check_sample_weight(data.weights, len(y)), self._guides(y, reset=reset)
        return guides if weights is None else np.where(weights[:, None] > 0, guides, np.nan)

    def _assemble(self, data: Data, bodies: list[Body], head: Head) -> list[keras.Model]:
        from skdl.networks import Table, dense_network, table_network

        X, source, self._prescaling = data.X, self._source(data.X), None
        if not self._is_table(X):
            # A callback would hand the network rows that had not been scaled.
            if _is_bag(X) and not is_plain(self) and not self.callbacks:
                self._prescaling = prescaling.for_bag(X, self._two_classes(data))
            bodies = bodies if X.ndim == 2 else self._scaled(X, X.shape[-1], bodies)
            return [dense_network(source, body, head) for body in bodies]
        rows = np.arange(X.shape[0]) if data.weights is None else np.flatnonzero(data.weights)
        rows = rows[sampled(len(rows), X.shape[1])]
        sample, guides = sample_of(X, rows), self._guides(data.y, reset=True)[rows]
        spread, recipe = robust_spread(X, sample), defaults.TABLE
        if scaling := prescaling.for_table(spread):
            self._prescaling, sample = scaling, (sample - spread.centre) / spread.width
            spread = replace(spread, centre=0 * spread.centre, width=spread.width * scaling[1])
        has_gaps = bool(np.isnan(X.data if sparse.issparse(X) else X).any())
        from skdl.tables import ramps as R; R.INTERLEAVE, R.JUMP_SHARE = recipe.interleave, recipe.jump_share
        seeds, sizes = [body.seed for body in bodies], defaults.ramp_sizes(X.shape[0])
        return [
            table_network(Table(spread, has_gaps, ramps, recipe.dim, recipe.start), body, head)
            for body, ramps in zip(bodies, find_ramps(sample, guides, seeds, **sizes), strict=True)
        ]

    def _two_classes(self, data: Data) -> np.ndarray | None:
        """Each row's class as 1 or -1, or 0 if it has no weight. None unless there are two."""
        classes = getattr(self, "classes_", ())
        if len(classes) != 2 or data.y.ndim > 1 or self._goes_in_steps:
            return None
        return np.where(data.y == classes[1], 1, -1) * (1 if data.weights is None else data.weights > 0)

    def _network_input(self, X: Features) -> Source:
        if self._prescaling:
            return prescaling.prescaled(X, self._prescaling)
        if isinstance(X, np.ndarray) and X.flags.f_contiguous:  # as from a frame
            with np.errstate(over="ignore"):  # the network bounds what is too large
                return np.ascontiguousarray(X, np.float32)
        return super()._network_input(X)

    def _in_user_units(self, predictor: keras.Model) -> keras.Model:
        model = super()._in_user_units(predictor)
        return prescaling.with_prescaling(model, self._prescaling) if self._prescaling else model


def _is_bag(X: Features) -> bool:
    """Whether X is like the counts of words, not like a table with one-hot columns."""
    return is_mostly_zeros(X) and X.shape[1] > defaults.WIDEST_SPARSE_TABLE


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class DenseClassifier(NetworkClassifier, _Dense):
    """A multilayer perceptron for binary, multiclass or multilabel targets.

    X may be dense or sparse. Further axes are flattened, and `TokenSequences` are embedded and
    averaged.
    """


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class DenseRegressor(NetworkRegressor, _Dense):
    """A multilayer perceptron for one or more numeric targets.

    X may be dense or sparse. Further axes are flattened, and `TokenSequences` are embedded and
    averaged.
    """

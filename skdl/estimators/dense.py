"""Multilayer perceptrons."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from skdl.aliases import Features
from skdl.estimators import defaults
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, Job, dense_defaults, table_defaults
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data, check_same_rows, check_sample_weight, require_target
from skdl.estimators.parameters import is_plain, validation_share
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.supervised import SupervisedNetwork
from skdl.estimators.tabular import TabularNetwork
from skdl.tables.ramps import find_ramps
from skdl.tables.scaling import robust_spread, sample_of, sampled
from skdl.text.sequences import TokenSequences

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head


class _Dense(TabularNetwork, SupervisedNetwork):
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

        X, source = data.X, self._source(data.X)
        if not self._is_table(X):
            bodies = self._scaled(X, X.shape[-1], bodies)
            return [dense_network(source, body, head) for body in bodies]
        rows = np.arange(X.shape[0]) if data.weights is None else np.flatnonzero(data.weights)
        rows = rows[sampled(len(rows), X.shape[1])]
        sample, guides = sample_of(X, rows), self._guides(data.y, reset=True)[rows]
        spread, recipe = robust_spread(X, sample), defaults.TABLE
        has_gaps = bool(np.isnan(X.data if sparse.issparse(X) else X).any())
        head, networks = replace(head, start=self._usual_output(data)), []
        for body in bodies:
            ramps = find_ramps(
                sample,
                guides,
                most_columns=recipe.embedded_columns,
                slopes=recipe.slopes,
                jumps=recipe.jumps,
                random=np.random.default_rng(body.seed),
            ) if recipe.dim else None
            table = Table(spread, has_gaps, ramps, recipe.dim, recipe.start, recipe.linear)
            networks.append(table_network(table, body, head))
        return networks


def _is_bag(X: Features) -> bool:
    """Whether X is like the counts of words, not like a table with one-hot columns."""
    return sparse.issparse(X) and X.shape[1] > defaults.WIDEST_SPARSE_TABLE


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

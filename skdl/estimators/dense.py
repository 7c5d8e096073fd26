"""Multilayer perceptrons."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy import sparse
from sklearn.utils import Tags

from skdl.aliases import Features, Shape
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, Job, dense_defaults
from skdl.estimators.documentation import documented
from skdl.estimators.parameters import validation_share
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.supervised import SupervisedNetwork

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head, Tokens


class _Dense(SupervisedNetwork):
    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` dense rows that `fit` holds out when it is given no `X_val`."""
        return validation_share(self, dense_defaults(Job("table", n_samples, 1)).early_stopping)

    def _defaults(self, X: Features) -> Defaults:
        return dense_defaults(self._job(X, "sparse" if sparse.issparse(X) else "table"))

    def _assemble(self, X: Features, source: Tokens | Shape, body: Body, head: Head) -> keras.Model:
        from skdl.networks import dense_network

        return dense_network(source, body, head)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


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

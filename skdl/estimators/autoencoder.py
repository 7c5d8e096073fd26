"""A dense autoencoder, as a transformer."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skdl import engine
from skdl.aliases import Features, Identifier, Matrix, Source
from skdl.checks import check_integer
from skdl.estimators.base import Network
from skdl.estimators.defaults import Defaults, Job, tables
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data, Request, check_sample_weight
from skdl.estimators.parameters import MAX_UNITS, is_auto, is_plain, name_of
from skdl.estimators.storage import BuiltOnFirstUse
from skdl.estimators.tabular import TabularNetwork
from skdl.sequences import Sequences
from skdl.tables.scaling import column_deviations, shares_unit

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body

_BLOCK_VALUES = 2**22


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TabularNetwork):
    """Squeezes each row through a bottleneck, and learns to rebuild it.

    `layers` and `units` describe the encoder, which the decoder mirrors; `layers=0` leaves the
    bottleneck alone. X may be a raw frame. Unless `plain`, it is centred and scaled inside: by one
    factor if its columns have like ranges, as pixels do, and otherwise each by its own. With
    `loss="binary_crossentropy"`, X must lie between 0 and 1.
    """

    n_components: int = 2

    _encoder = BuiltOnFirstUse()
    _decoder = BuiltOnFirstUse()
    _predicting = ("_predictor", "_encoder", "_decoder")

    def fit(
        self,
        X: Matrix,
        y: Matrix | None = None,
        sample_weight: ArrayLike | None = None,
        X_val: Matrix | None = None,
    ) -> Self:
        """Learn to rebuild X.

        Parameters
        ----------
        X : array-like or sparse matrix
            The training rows. Further axes are flattened.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the loss.
        X_val : array-like or sparse matrix, default=None
            Validation rows, used in place of `validation_split`.
        """
        given = None if X_val is None else Data(X_val)
        return self._learn(Request(Data(X, weights=sample_weight), given))

    def partial_fit(
        self, X: Matrix, y: Matrix | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch on these rows. The first call fixes the scaling.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        return self._learn(Request(Data(X, weights=sample_weight), partial=True))

    def transform(self, X: Matrix) -> np.ndarray:
        """The bottleneck's `n_components` values for each row."""
        blocks = map(self._network_input, self._blocks(X))
        return np.concatenate([self._forward(x, "_encoder") for x in blocks])

    @functools.wraps(Network.activations)
    def activations(self, X: Matrix, layer: int | str) -> np.ndarray:
        of_block = super().activations
        blocks = self._blocks(X) if sparse.issparse(X) else [X]
        return np.concatenate([of_block(block, layer) for block in blocks])

    def inverse_transform(self, X: Matrix) -> np.ndarray:
        """The rows that these codes stand for, in the shape and units of the training data.

        Where there is an `encoder_`, they have the columns of its `get_feature_names_out`.
        """
        check_is_fitted(self)
        codes = check_array(X, input_name="X")
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, but the bottleneck has {self._n_features_out}. "
                "Pass the output of transform."
            )
        rebuilt = self._forward(codes, "_decoder") * self._scale + self._offset
        return rebuilt.reshape(-1, *self._row_shape)

    def score_samples(self, X: Matrix) -> np.ndarray:
        """Minus each row's mean squared reconstruction error: the lower, the more unusual.

        Where each column has a scale of its own, the error is in those scales.
        """
        errors = [
            np.square(np.asarray(self._forward(x) - x)).mean(axis=1)
            for x in map(self._network_input, self._blocks(X, rebuilt=True))
        ]
        return -np.concatenate(errors) * (1 if np.ndim(self._scale) else self._scale**2)

    def score(
        self, X: Matrix, y: Matrix | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the mean squared reconstruction error, so that higher is better."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_sample_weight(sample_weight, len(scores))))

    @property
    def _n_features_out(self) -> int:
        return int(self._built_with["n_components"][0])

    def _blocks(self, X: Any, *, rebuilt: bool = False) -> Iterator[Features]:
        """The checked rows, a few at a time, as centring or rebuilding fills a sparse matrix."""
        X = self._checked_rows(X)
        if self._stays_sparse(X) and not rebuilt:
            return iter([X])
        size = max(_BLOCK_VALUES // len(self._offset), 1)
        return (X[start : start + size] for start in range(0, X.shape[0], size))

    def _stays_sparse(self, X: Features) -> bool:
        return sparse.issparse(X) and not self._offset.any()

    def _check_data(self, data: Data, *, reset: bool) -> Data:
        if isinstance(data.X, Sequences):
            raise ValueError(
                "Autoencoder needs rows of numbers, not word ids or rows of unequal length. Use "
                "GloveVectorizer, or ContextualVectorizer(pooling='mean')."
            )
        X = self._read(data.X, reset=reset)
        if self._is_bernoulli() and not 0 <= X.min() <= X.max() <= 1:
            raise ValueError(f"loss={self.loss!r} needs X between 0 and 1. Use MinMaxScaler first.")
        return Data(X, weights=check_sample_weight(data.weights, X.shape[0]))

    def _is_bernoulli(self) -> bool:
        return name_of(self.loss) in ("binarycrossentropy", "bce")

    def _defaults(self, X: Features) -> Defaults:
        return tables.autoencoder(Job("table", X.shape[0], math.prod(X.shape[1:])))

    def _learn_target(self, data: Data) -> None:
        X = data.X
        self._offset = np.zeros(math.prod(X.shape[1:]), np.float32)
        self._scale: Any = 1.0  # one for all columns, or one for each
        if self._is_bernoulli() or is_plain(self):
            return
        if not sparse.issparse(X):  # centring would fill a sparse matrix
            flat = X.reshape(len(X), -1)
            known = ~np.isnan(flat)
            self._offset = flat.sum(0, np.float64, where=known) / np.maximum(known.sum(axis=0), 1)
            if X.ndim == 2 and (hasattr(self, "encoder_") or not shares_unit(X)):
                self._scale = column_deviations(X)
                return
            self._offset = self._offset.astype(np.float32)
        centred = self._network_input(X)
        values = centred.data if sparse.issparse(centred) else centred
        squares = np.einsum("i,i", values.ravel(), values.ravel(), dtype=np.float64)
        self._scale = math.sqrt(squares / max(values.size, 1)) or 1.0

    def _network_input(self, X: Features) -> Source:
        if self._stays_sparse(X):
            matrix = sparse.csr_array(X, dtype=np.float32) / np.float32(self._scale)
            matrix.data[np.isnan(matrix.data)] = 0
            return matrix
        dense = X.toarray() if sparse.issparse(X) else X.reshape(len(X), -1)
        is_changed = self._takes_gaps or self._offset.any() or np.any(self._scale != 1)
        if dense.dtype == np.float32 and not is_changed:
            return dense
        scaled = np.subtract(dense, self._offset, out=np.empty(dense.shape, np.float32))
        scaled /= self._scale
        if self._takes_gaps:
            scaled[np.isnan(scaled)] = 0
        return scaled

    def _rows(self, data: Data, training: Data) -> engine.Rows:
        x = self._network_input(data.X)
        return engine.Rows(x, x, data.weights)

    def _build(self, data: Data, bodies: list[Body]) -> tuple[list[keras.Model], Identifier]:
        from skdl.estimators.compiling import check_loss
        from skdl.networks import Head, autoencoder_network

        code = check_integer("n_components", self.n_components, 1, MAX_UNITS)
        head = Head(len(self._offset), "sigmoid" if self._is_bernoulli() else "linear")
        loss = "mean_squared_error" if is_auto(self.loss) else check_loss(self.loss)
        return [autoencoder_network(data.X.shape[1:], bodies[0], head, code)], loss

    def _target_units(self) -> tuple[np.ndarray, np.ndarray]:
        return self._offset.astype(np.float32), np.array(self._scale, np.float32)

    def _views(self) -> dict[str, keras.Model]:
        from skdl.backend import keras

        network, encoder = self._network, self._up_to("code")
        after_code = network.layers[network.layers.index(network.get_layer("code")) + 1 :]
        decoder = keras.Sequential([keras.Input(encoder.output.shape[1:]), *after_code])
        return super()._views() | {"_encoder": encoder, "_decoder": decoder}

    def _in_user_units(self, predictor: keras.Model) -> keras.Model:
        from skdl.backend import keras, ops

        full, (offset, scale) = {"dtype": keras.config.floatx()}, self._target_units()
        rows = keras.Input(self._row_shape, name="features")
        scale = np.broadcast_to(scale, offset.shape).copy()
        flat = keras.layers.Flatten(data_format="channels_last", **full)(rows)
        top = ops.nan_to_num(ops.divide(ops.subtract(flat, offset), scale))
        for layer in predictor.layers[1:]:
            top = layer(top)
        rebuilt = ops.add(ops.multiply(top, scale), offset)
        return keras.Model(rows, keras.layers.Reshape(self._row_shape, **full)(rebuilt))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

"""Scaling per channel, for arrays with any number of axes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skdl.aliases import Features
from skdl.checks import check_flag
from skdl.sequences import VectorSequences
from skdl.storage import VersionedEstimator
from skdl.unequal import listed_series

# Scalers make several temporaries the size of their input, so they get it in pieces.
_CHUNK_VALUES = 2**18


class _Framed(OneToOneFeatureMixin, TransformerMixin):
    """scikit-learn wraps this `transform`, to give the kind of frame that `set_output` names."""

    def transform(self, X: Any, scaled: np.ndarray) -> Features:
        return scaled


class _FramesOnlyTables:
    """Series and images fit in no frame. This is no transformer, so its methods are not wrapped."""

    n_features_in_: int
    fit: Callable[..., Any]
    _scaled: Callable[..., Features]

    def transform(self, X: Any) -> Features:
        """Return a scaled copy of `X`, in the same shape."""
        scaled = self._scaled(X)
        is_table = scaled.shape[1:] == (self.n_features_in_,)
        return super().transform(X, scaled) if is_table else scaled  # type: ignore[misc]

    def fit_transform(self, X: Any, y: Any = None) -> Features:
        """Fit on `X`, and return a scaled copy of it."""
        return self.fit(X, y).transform(X)


class ChannelScaler(_FramesOnlyTables, _Framed, VersionedEstimator):  # type: ignore[misc]
    """Apply a scikit-learn scaler to each channel of an array.

    The channels are the last axis: the columns of a table, the variables of
    ``(n, time, channels)``, the colours of ``(n, height, width, channels)``. All other axes are
    pooled, and may have other lengths after `fit`. NaN is ignored in `fit`. Series of unequal
    length may be a list of arrays, and come back as `VectorSequences`. `set_output` applies to
    tables only.

    To `fit`, a list of 1-D rows of one length is a table; give series that may all be of one length
    the shape ``(time, 1)``. Later calls read such rows as `fit` read its own.

    The result is float32 for float32 and for narrow types such as uint8, and otherwise float64.

    Parameters
    ----------
    scaler : transformer, default=None
        Scales each column of a table by itself. It is cloned. None means `StandardScaler`.
    fill_nan : bool, default=False
        Replace NaN with zero after scaling. Under the default scaler that is the channel's mean.

    Attributes
    ----------
    scaler_ : transformer
        The fitted scaler, with one feature for each channel.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of str
        The column names, if `X` had string names.
    """

    # What `fit` saw. Older pickles do not say.
    _fitted_ndim: int | None = None
    _of_series = False

    def __init__(self, scaler: Any = None, *, fill_nan: bool = False) -> None:
        self.scaler = scaler
        self.fill_nan = fill_nan

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each channel's scaling from `X`, of shape ``(n, ..., channels)``."""
        check_flag("fill_nan", self.fill_nan)
        scaler = self._new_scaler()
        series = listed_series(X, equal_too=False)
        values = self._as_array(X if series is None else series.values[:, None])
        # partial_fit never recovers from a piece in which a channel is all NaN.
        if values.ndim > 2 and hasattr(scaler, "partial_fit") and not np.isnan(values.min()):
            for _, table in _tables(values):
                scaler.partial_fit(table)
        else:
            scaler.fit(_table(values))
        validate_data(self, X if values.ndim == 2 else _first_row(values), skip_check_array=True)
        self.scaler_, self._of_series = scaler, series is not None
        self._fitted_ndim = values.ndim
        return self

    def _scaled(self, X: Any) -> Features:
        check_is_fitted(self)
        X = self._as_fitted(X)
        values, restore = self._unpack(X)
        table = X if values.ndim == 2 else _first_row(values)
        validate_data(self, table, skip_check_array=True, reset=False)
        scaled = _apply(self.scaler_.transform, values, check_flag("fill_nan", self.fill_nan))
        return restore(scaled)

    def inverse_transform(self, X: Any) -> Features:
        """Return a copy of the scaled `X` in the original units."""
        check_is_fitted(self)
        values, restore = self._unpack(self._as_fitted(X))
        if values.shape[-1] != self.n_features_in_:
            raise ValueError(
                f"X has {values.shape[-1]} channels on its last axis, but ChannelScaler was "
                f"fitted on {self.n_features_in_}."
            )
        return restore(_apply(self.scaler_.inverse_transform, values, fill_nan=False))

    @property
    def _of_single_series(self) -> bool:
        return self._fitted_ndim == 3 and self.n_features_in_ == 1

    def _as_fitted(self, X: Any) -> Any:
        """A list of 1-D rows can be a table or series, so it is read as `fit` read its own X."""
        flat = isinstance(X, list | tuple) and len(X) > 0 and np.ndim(X[0]) == 1 and len(X[0]) > 1
        series = listed_series(X, equal_too=self._of_series or (flat and self._of_single_series))
        if series is None:
            return X
        columns = self.n_features_in_
        is_1d = X is not series and np.ndim(next(iter(X))) == 1
        if self._fitted_ndim != 2 or not is_1d or columns == 1:
            return series
        if (wrong := np.flatnonzero(series.lengths != columns)).size:
            raise ValueError(
                f"Row {wrong[0]} of X has {series.lengths[wrong[0]]} values, but ChannelScaler "
                f"was fitted on rows of one length, and took them for a table of {columns} "
                "columns. If they are series, give each the shape (time, 1), in fit too: "
                "[row[:, None] for row in X]."
            )
        return series.values.reshape(-1, columns)

    def _unpack(self, X: Any) -> tuple[np.ndarray, Callable[[np.ndarray], Features]]:
        """An array with the channels last, and the way from such an array back to X's form."""
        if isinstance(X, VectorSequences):
            return self._as_array(X.values[:, None]), lambda new: replace(X, values=new[:, 0])
        values = self._as_array(X)
        if self._of_single_series and values.ndim == 2:
            return values[..., None], lambda new: new[..., 0]
        return values, lambda new: new

    def _new_scaler(self) -> Any:
        if self.scaler is None:
            return StandardScaler()
        if isinstance(self.scaler, type) or not hasattr(self.scaler, "transform"):
            raise ValueError(
                "scaler must be None or a scikit-learn scaler such as MinMaxScaler(); "
                f"got {self.scaler!r}."
            )
        return clone(self.scaler)

    def _as_array(self, X: Any) -> np.ndarray:
        values = check_array(
            X, allow_nd=True, ensure_all_finite="allow-nan", estimator=self, input_name="X"
        )
        if values.size == 0:
            raise ValueError(f"X has an empty axis: its shape is {values.shape}.")
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _float_type(values: np.ndarray) -> np.dtype:
    return np.result_type(values.dtype, np.float32)


def _first_row(values: np.ndarray) -> np.ndarray:
    """A one-row table with a column for each channel."""
    return values[(0,) * (values.ndim - 1)][np.newaxis]


def _table(values: np.ndarray) -> np.ndarray:
    """A float column for each channel. It is a copy, since a scaler may work in place."""
    return values.astype(_float_type(values), order="C").reshape(-1, values.shape[-1])


def _tables(values: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of rows, each as a table."""
    step = max(1, _CHUNK_VALUES // values[0].size)
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        yield rows, _table(values[rows])


def _apply(method: Callable[[np.ndarray], Any], values: np.ndarray, fill_nan: bool) -> np.ndarray:
    result = np.empty(values.shape, dtype=_float_type(values))
    with config_context(transform_output="default"):
        for rows, table in _tables(values):
            scaled = np.asarray(method(table))
            if scaled.shape != table.shape:
                raise ValueError(
                    f"scaler must return one column for each of the {table.shape[1]} channels, "
                    "as StandardScaler and MinMaxScaler do."
                )
            piece = result[rows]
            piece[:] = scaled.reshape(piece.shape)
            if fill_nan:
                piece[np.isnan(piece)] = 0
    return result

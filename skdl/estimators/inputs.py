"""Checks X and sample weights, and hands them over in the forms that the engine takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skdl.aliases import Features, Matrix, Source
from skdl.engine import Ragged
from skdl.sequences import VectorSequences
from skdl.text.sequences import TokenSequences

_TEXT_REMEDY = (
    "X holds strings, but a network needs numbers. In a Pipeline, put SequenceVectorizer, "
    "GloveVectorizer or TfidfVectorizer before it for text. A dense network also takes a "
    "DataFrame with strings, unless plain=True."
)
_ARRAY_REMEDY = (
    "X is a NumPy array with strings, but a dense network takes strings only in a DataFrame, and "
    "not with plain=True. BaggingClassifier, BaggingRegressor and the like turn a DataFrame into "
    "such an array. Put an encoder such as OneHotEncoder or TfidfVectorizer before them, or give "
    "the DataFrame to the network itself, whose `members` make an ensemble."
)


@dataclass(frozen=True)
class Data:
    """The arguments of one call to `fit`, or their validation counterparts."""

    X: Any
    y: Any = None
    weights: Any = None
    classes: Any = None


@dataclass(frozen=True)
class Request:
    """One call of `fit` or `partial_fit`."""

    data: Data
    validation: Data | None = None
    partial: bool = False
    keras_options: Mapping[str, Any] = field(default_factory=dict)


def validation_arguments(
    X_val: Matrix | None, y_val: Matrix | None, sample_weight_val: ArrayLike | None
) -> Data | None:
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val go together, but only one of them was given.")
    if X_val is None and sample_weight_val is not None:
        raise ValueError("sample_weight_val was given without X_val and y_val.")
    return None if X_val is None else Data(X_val, y_val, sample_weight_val)


def require_target(estimator: BaseEstimator, y: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")


def check_input(estimator: BaseEstimator, X: Any, *, reset: bool, gaps: bool = False) -> Features:
    """X as a numeric array, a canonical CSR matrix or `TokenSequences`. X is never changed.

    With `reset`, notes on the estimator what X looks like. Without, holds X to that. With
    `gaps`, X may hold NaN.
    """
    is_tokens = isinstance(X, TokenSequences)
    if reset:
        estimator._vocabulary = (X.vocabulary_size, X.fingerprint) if is_tokens else None
        estimator._encoded_by = None
    if is_tokens or estimator._vocabulary is not None:
        return _check_tokens(estimator, X)
    if isinstance(X, VectorSequences) or getattr(estimator, "_encoded_by", None):
        return check_vectors(estimator, X, reset=reset)
    X = _check_numbers(estimator, X, reset, gaps)
    if reset:
        estimator._row_shape = X.shape[1:]
    elif X.shape[1:] != estimator._row_shape:
        raise ValueError(
            f"Each row of X has shape {X.shape[1:]}, but {type(estimator).__name__} was fitted "
            f"on rows of shape {estimator._row_shape}. Reshape X to match."
        )
    return X


def check_vectors(estimator: BaseEstimator, X: Any, *, reset: bool) -> VectorSequences:
    """Rows of any length must have the channels, and the encoder, of the training rows."""
    name, encoder = type(estimator).__name__, getattr(X, "fingerprint", None)
    if reset:
        estimator._vocabulary, estimator._encoded_by = None, encoder
        estimator._row_shape = X.shape[1:]
    if encoder != getattr(estimator, "_encoded_by", None):
        raise ValueError(
            f"X and the rows that {name} was fitted on must come from the same "
            "ContextualVectorizer, most easily in a Pipeline."
        )
    channels = (*estimator._row_shape, 1)[1]
    if X.shape[2] != channels:
        raise ValueError(
            f"X has {X.shape[2]} channels, but {name} was fitted on {channels}. Each row must "
            "have the shape (time, channels)."
        )
    if not len(X):
        raise ValueError("X has 0 samples, but at least one is needed.")
    if encoder is None and not np.isfinite(X.values).all():
        step = np.argmin(np.isfinite(X.values).all(axis=1))
        row = np.searchsorted(X.offsets, step, "right") - 1
        raise ValueError(
            f"Row {row} of X contains NaN or infinity at step {step - X.offsets[row]}. NaN may "
            "only fill all channels after a series' end. Interpolate gaps, or use "
            "ChannelScaler(fill_nan=True)."
        )
    if encoder is None and not X.lengths.all():
        raise ValueError(f"Row {X.lengths.argmin()} of X is empty or all NaN. Leave it out.")
    return X


def engine_input(X: Features, width: int | None = None) -> Source:
    """`width` is the length to which rows are padded or cut, for a model that needs zeros."""
    if isinstance(X, VectorSequences):
        return Ragged(
            None, X.offsets, width or max(X.shape[1], 1), X.values, 0 if width else np.nan
        )
    if isinstance(X, TokenSequences):
        kept = X.truncated(width) if width else X
        return Ragged(kept.ids, kept.offsets, kept.shape[1])
    return X


def check_sample_weight(weights: Any, rows: int, name: str = "sample_weight") -> np.ndarray | None:
    if weights is None:
        return None
    if np.isscalar(weights):
        weights = np.full(rows, weights)
    weights = check_array(weights, ensure_2d=False, dtype=np.float32, input_name=name)
    if weights.shape != (rows,):
        raise ValueError(f"{name} needs one number for each of {rows} rows; got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"{name} holds negative values. Weights must be zero or more.")
    if not weights.any():
        raise ValueError(f"Every weight in {name} is zero. At least one must be positive.")
    return weights


def check_same_rows(X: Features, y: Any, names: str = "X and y") -> None:
    if X.shape[0] != y.shape[0]:
        raise ValueError(
            f"{names} have inconsistent numbers of samples: {X.shape[0]} and {y.shape[0]}."
        )


def _check_numbers(estimator: BaseEstimator, X: Any, reset: bool, gaps: bool) -> Features:
    if not reset and _is_as_fitted(estimator, X):
        return X
    takes_sparse = estimator.__sklearn_tags__().input_tags.sparse
    options = {"allow_nd": True, "ensure_all_finite": "allow-nan" if gaps else True}
    try:
        X = validate_data(
            estimator, X, reset=reset, accept_sparse=takes_sparse and "csr", **options
        )
        if X.dtype.kind == "O":
            X = check_array(X, dtype=np.float64, input_name="X", **options)
    except np.exceptions.DTypePromotionError as error:
        raise ValueError(
            "X has columns that are not numbers, such as dates. Encode or drop them first."
        ) from error
    except ValueError as error:
        cause = str(error).partition("\n")[0]  # later lines may list the user's column names
        if "strings" in cause or "convert string" in cause or _starts_with_text(X):
            is_table = isinstance(X, np.ndarray) and X.ndim == 2
            raise ValueError(_ARRAY_REMEDY if is_table else _TEXT_REMEDY) from error
        if "with a sequence" in cause:
            raise ValueError(_nested_remedy(type(estimator).__name__, X)) from error
        if "infinity" in cause:
            raise ValueError(f"{error} Clip those values, or impute them as missing.") from error
        raise
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X has dtype {X.dtype}, but a network needs numbers. Encode it first.")
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}, so its rows hold no values.")
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _nested_remedy(name: str, X: Any) -> str:
    """Why NumPy found a sequence in X where it needed a number."""
    rows = X if len(getattr(X, "shape", ())) < 2 else ()
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for at, length in enumerate(lengths):
        if length != lengths[0]:
            return (
                f"X has rows of unequal length, which this {name} does not take: row 0 has "
                f"{lengths[0]} values and row {at} has {length}. Pad or cut them to one length. "
                "For series of any length, use a CNN or LSTM estimator without input_shape."
            )
    return (
        f"X holds arrays or lists where {name} needs single numbers. Give all rows one shape, and "
        "join them into one array, as np.stack does."
    )


def _is_as_fitted(estimator: BaseEstimator, X: Any) -> bool:
    """Whether `validate_data`, which costs more than a small prediction, has nothing to say."""
    return (
        type(X) is np.ndarray
        and X.dtype.kind == "f"
        and X.shape[1:] == estimator._row_shape
        and 0 < X.size < 2**16
        and not hasattr(estimator, "feature_names_in_")
        and bool(np.isfinite(X).all())
    )


def _starts_with_text(X: Any) -> bool:
    if sparse.issparse(X) or hasattr(X, "columns"):
        return False
    return np.iterable(X) and isinstance(next(iter(X), None), str)


def _check_tokens(estimator: BaseEstimator, X: Any) -> TokenSequences:
    name = type(estimator).__name__
    if estimator._vocabulary is None:
        raise ValueError(f"X is TokenSequences, but {name} was fitted on an array of numbers.")
    if not isinstance(X, TokenSequences):
        raise ValueError(
            f"{name} was fitted on TokenSequences, but X is {type(X).__name__}. Pass X through "
            "the same fitted SequenceVectorizer, or through TokenSequences.from_ids."
        )
    if X.fingerprint != estimator._vocabulary[1]:
        raise ValueError(
            f"X numbers its words differently from the texts that {name} was fitted on. Use "
            "the same fitted SequenceVectorizer for both, most easily in a Pipeline."
        )
    if not len(X):
        raise ValueError("X has 0 samples, but at least one is needed.")
    return X

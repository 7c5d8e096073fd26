"""Handing windows to a regressor, which may be the last step of a Pipeline."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skdl.aliases import Estimator


def check_regressor(estimator: Estimator) -> None:
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and is_regressor(estimator)):
        raise ValueError(
            f"estimator must be a regressor such as LSTMRegressor() or Ridge(); got {estimator!r}."
        )


def _steps(estimator: Estimator) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    active = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [inner for step in active for inner in _steps(step)]


def takes_three_axes(estimator: Estimator) -> bool:
    *transformers, regressor = map(get_tags, _steps(estimator))
    return regressor.input_tags.three_d_array and all(
        tags.input_tags.three_d_array or tags.no_validation for tags in transformers
    )


def _count_validation_windows(estimator: Estimator, n_windows: int) -> int:
    """How many windows the regressor would hold out by itself."""
    # Some of scikit-learn's regressors have a plain number under this name.
    method = getattr(_steps(estimator)[-1], "validation_fraction", None)
    fraction = method(n_windows) if callable(method) else 0
    return max(1, round(fraction * n_windows)) if fraction else 0


def split_windows(estimator: Estimator, n_rows: int, window: int, horizon: int) -> tuple[int, int]:
    """The numbers of windows for training, at the start, and for validation, at the end."""
    n_windows = n_rows - window - horizon + 1
    n_validation = _count_validation_windows(estimator, n_windows)
    # The windows in between are dropped: they have targets on both sides of the split.
    n_train = n_windows - n_validation - (horizon - 1) if n_validation else n_windows
    if n_train < 1:
        raise ValueError(
            f"The series is too short to hold validation rows out: {n_rows} rows, window={window} "
            f"and horizon={horizon} leave none for training. Shorten the window or the horizon, "
            "or turn off the regressor's early stopping."
        )
    return n_train, n_validation


def fit_regressor(
    estimator: Estimator, train: tuple[np.ndarray, np.ndarray], validation: tuple[Any, Any] | None
) -> Estimator:
    """A fitted clone. A regressor with a single output is fitted once for each."""
    X, y = train
    regressor = clone(estimator)
    if validation is not None:
        _fit_with_validation(regressor, X, y, *validation)
        return regressor
    if y.ndim > 1 and not (get_tags(regressor).target_tags.multi_output or X.ndim > 2):
        regressor = MultiOutputRegressor(regressor)
    regressor.fit(X, y)
    return regressor


def _fit_with_validation(
    regressor: Estimator, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray
) -> None:
    if not isinstance(regressor, Pipeline):
        regressor.fit(X, y, X_val=X_val, y_val=y_val)
        return
    # Pipeline transforms X_val only under metadata routing, which is the user's global choice.
    if len(regressor) > 1:
        head = regressor[:-1]
        X, X_val = head.fit_transform(X, y), head.transform(X_val)
        regressor.steps = [*head.steps, regressor.steps[-1]]
    _fit_with_validation(regressor[-1], X, y, X_val, y_val)

"""Handing examples to a regressor, which may be inside a Pipeline or a search."""

from typing import NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline

from skdl.aliases import Estimator
from skdl.forecasting import regressors

Examples = tuple[np.ndarray, np.ndarray]
_WEIGHING_SHARE = 0.2


class Split(NamedTuple):
    """The numbers of origins that train the regressor, at the start, and held out, at the end."""

    train: int
    held: int
    validates: bool  # whether the regressor gets the held-out ones as its validation rows


def split_origins(
    estimator: Estimator, n_rows: int, window: int, horizon: int, *, weighs: bool
) -> Split:
    """Holds out what the regressor asks for, and at least a fifth if its share is weighed."""
    n = n_rows - window - horizon + 1
    asked = regressors.validation_fraction(estimator, n)
    fraction = max(asked, _WEIGHING_SHARE * weighs)
    held = max(1, round(fraction * n))
    # The origins in between are dropped: they have outcomes on both sides of the split.
    train = n - held - (horizon - 1)
    # A network whose training is left to skdl can do without, and any other regressor too.
    automatic = regressors.may_stop_early(estimator)
    if not fraction or (train < n / 2 and (automatic or not asked)):
        return Split(n, 0, validates=False)
    if train < 1:
        raise ValueError(
            f"The series is too short to hold validation rows out: {n_rows} rows, window={window} "
            f"and horizon={horizon} leave none for training. Shorten the window or the horizon, "
            "or turn off the regressor's early stopping."
        )
    return Split(train, held, validates=bool(asked) or automatic)


def fit_regressor(estimator: Estimator, train: Examples, validation: Examples | None) -> Estimator:
    """A fitted clone. A regressor with a single output is fitted once for each."""
    X, y = train
    regressor = clone(estimator)
    if validation is not None:
        _fit_with_validation(regressor, X, y, *validation)
        return regressor
    if y.ndim > 1 and not (regressors.has_many_outputs(regressor) or X.ndim > 2):
        regressor = MultiOutputRegressor(regressor)
    regressor.fit(X, y)
    return regressor


def _fit_with_validation(
    regressor: Estimator, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray
) -> None:
    if isinstance(regressor, Pipeline):
        # By hand, as a Pipeline's own way fails when nested, and differs under metadata routing.
        if len(regressor) > 1:
            head = regressor[:-1]
            X, X_val = head.fit_transform(X, y), head.transform(X_val)
            regressor.steps = [*head.steps, regressor.steps[-1]]
        _fit_with_validation(regressor[-1], X, y, X_val, y_val)
    elif regressors.is_search(regressor):
        if isinstance(regressor.estimator, Pipeline):
            regressor.estimator = ValidatedPipeline(**regressor.estimator.get_params(deep=False))
        if len(X_val) == len(X):  # a search would take them for a value of each row, and split them
            X_val, y_val = np.concatenate([X_val, X_val[-1:]]), np.concatenate([y_val, y_val[-1:]])
        with config_context(enable_metadata_routing=False):
            regressor.fit(X, y, X_val=X_val, y_val=y_val)
    else:
        regressor.fit(X, y, X_val=X_val, y_val=y_val)


class ValidatedPipeline(Pipeline):
    """A Pipeline inside a search, whose last step gets the validation rows, transformed."""

    def fit(self, X: np.ndarray, y: np.ndarray, **validation: np.ndarray) -> Self:
        if not validation:
            return super().fit(X, y)
        _fit_with_validation(self, X, y, **validation)
        return self

"""A regressor over sliding windows, as an estimator of whole series."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skdl.aliases import Estimator, TimeSeries
from skdl.checks import check_integer
from skdl.forecasting import drift, regression, timeline
from skdl.forecasting.scaling import fit_scaler
from skdl.forecasting.series import (
    check_column_order,
    check_length,
    check_repeats_target,
    column_names,
    find_targets,
    read_series,
)
from skdl.forecasting.windows import cut
from skdl.storage import VersionedEstimator

MAX_STEPS = 100_000


class Forecaster(MetaEstimatorMixin, RegressorMixin, VersionedEstimator):
    """Forecast one or many series with a regressor that learns from sliding windows.

    The regressor maps `window` scaled rows to the targets' next `horizon` values. skdl's networks
    get their validation rows from the end of the series, and the scaling never sees those rows.

    Parameters
    ----------
    estimator : regressor
        It is cloned, and may be a Pipeline. One with a single output is fitted once per output.
    window : int, default=30
        The number of past rows that a forecast is made from.
    horizon : int, default=1
        How many rows ahead to forecast.
    target : str, int or list of them, default=None
        The names or positions of the columns to forecast. None means all. Every column is an input.
        An integer is always a position.
    scaler : transformer, default=None
        A scikit-learn scaler for the columns, with an inverse. None means `StandardScaler`.
    relative : bool or "auto", default="auto"
        Learn changes from each window's last row instead of levels, which suits a series that
        drifts. "auto" does so if it clearly helps a small ridge regression on the training rows.
    flatten : bool or "auto", default="auto"
        Pass ``(n, window * channels)`` instead of ``(n, window, channels)``. "auto" flattens
        unless the tags of the regressor, and of every step before it, allow three axes.

    Attributes
    ----------
    estimator_ : regressor
        The fitted regressor. It works in scaled units.
    scaler_ : ChannelScaler
        The fitted scaling.
    relative_ : bool
        Whether changes are learned.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The column names, if the series had string names.
    """

    def __init__(
        self,
        estimator: Estimator,
        window: int = 30,
        horizon: int = 1,
        *,
        target: Any = None,
        scaler: Estimator | None = None,
        relative: bool | str = "auto",
        flatten: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.horizon = horizon
        self.target = target
        self.scaler = scaler
        self.relative = relative
        self.flatten = flatten

    def fit(self, X: TimeSeries, y: Any = None) -> Self:
        """Learn from the series `X`, of shape ``(time,)`` or ``(time, channels)``, oldest first.

        `y` is not needed. For scorers that ask for it, it may repeat the target columns of `X`.
        """
        window = check_integer("window", self.window)
        horizon = check_integer("horizon", self.horizon)
        relative = _check_switch("relative", self.relative)
        flatten = _check_switch("flatten", self.flatten)
        regression.check_regressor(self.estimator)
        values = read_series(X)
        check_length(len(values), window, horizon)
        target = find_targets(X, values.shape[1], self.target)
        targets = np.atleast_1d(target).tolist()
        check_repeats_target(y, values[:, targets])

        n_train, n_validation = regression.split_windows(
            self.estimator, len(values), window, horizon
        )
        scaler = fit_scaler(self.scaler, values[: n_train + window + horizon - 1], targets)
        scaled = scaler.transform(values)
        windows, outcomes = cut(scaled[:-horizon], window), cut(scaled[window:, targets], horizon)
        if relative is None:
            relative = drift.drifts(windows[:n_train], outcomes[:n_train, -1], targets)
        if flatten is None:
            flatten = not regression.takes_three_axes(self.estimator)

        def examples(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            inputs, origin = _prepare(windows[rows], targets, relative, flatten)
            outputs = (outcomes[rows] - origin).reshape(len(inputs), -1)
            return inputs, outputs[:, 0] if outputs.shape[1] == 1 else outputs

        validation = examples(slice(-n_validation, None)) if n_validation else None
        estimator = regression.fit_regressor(self.estimator, examples(slice(n_train)), validation)
        end = timeline.find_end(X)

        validate_data(self, X if np.ndim(X) == 2 else values, skip_check_array=True)
        self.estimator_, self.scaler_, self.relative_ = estimator, scaler, relative
        self._window, self._horizon, self._flatten = window, horizon, flatten
        self._target, self._end = target, end
        self._names = column_names(X)
        self._tail = scaled[-(window + horizon - 1) :].copy()
        return self

    def predict(self, X: TimeSeries) -> Any:
        """Give each row of `X` the forecast made `horizon` rows before it.

        `X` holds the rows that followed the training series. The result has one row for each,
        and pandas input keeps its index.
        """
        scaled = self._append(X)
        windows = cut(scaled[: -self._horizon], self._window)
        forecasts = self._unscale(self._look_ahead(windows)[:, -1])
        return self._label(forecasts, X.index if isinstance(X, pd.Series | pd.DataFrame) else None)

    def score(self, X: TimeSeries, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The R² of `predict` on the rows `X` that followed the training series."""
        predicted = self.predict(X)
        actual = read_series(X)[:, self._targets]
        check_repeats_target(y, actual)
        return float(r2_score(actual, predicted, sample_weight=sample_weight))

    def forecast(self, steps: int | None = None, *, after: TimeSeries | None = None) -> TimeSeries:
        """Forecast the rows past the end of the series.

        Parameters
        ----------
        steps : int, default=None
            The number of rows, at most 100,000. None means `horizon`. Past the horizon, forecasts
            are fed back as input, so every column must be a target.
        after : array-like, default=None
            Rows that followed the training series. The forecast then starts after them.

        Returns
        -------
        forecast : ndarray, Series or DataFrame
            pandas if the training series was. A regular index is continued; any other gives way
            to the number of steps ahead.
        """
        check_is_fitted(self)
        steps = self._horizon if steps is None else check_integer("steps", steps, high=MAX_STEPS)
        if steps > self._horizon and len(self._targets) < self.n_features_in_:
            raise ValueError(
                f"steps={steps} goes past horizon={self._horizon}, which needs future values of "
                f"the columns that are not targets. Fit with horizon={steps}, or with target=None."
            )
        known, end = self._tail, self._end
        if after is not None:
            known, end = self._append(after), timeline.extend_end(end, after)
        window, horizon = self._window, self._horizon
        rows = np.zeros((window + steps + horizon, known.shape[1]), dtype=known.dtype)
        rows[:window] = known[-window:]
        for start in range(window, window + steps, horizon):
            ahead = self._look_ahead(rows[np.newaxis, start - window : start])
            rows[start : start + horizon, self._targets] = ahead[0]
        forecasts = self._unscale(rows[window : window + steps, self._targets])
        return self._label(forecasts, timeline.continue_index(end, steps) if end else None)

    @property
    def _targets(self) -> list[int]:
        return self._target if isinstance(self._target, list) else [self._target]

    def _append(self, later: TimeSeries) -> np.ndarray:
        """The last training rows and then `later`, scaled."""
        check_is_fitted(self)
        values = read_series(later)
        table = later if np.ndim(later) == 2 else values
        validate_data(self, table, skip_check_array=True, reset=False)
        check_column_order(later, self._names)
        timeline.check_follows(self._end, later)
        return np.concatenate([self._tail, self.scaler_.transform(values)])

    def _look_ahead(self, windows: np.ndarray) -> np.ndarray:
        """Scaled forecasts of shape ``(n, horizon, targets)``."""
        inputs, origin = _prepare(windows, self._targets, self.relative_, self._flatten)
        outputs = np.asarray(self.estimator_.predict(inputs))
        if not np.isfinite(outputs).all():
            raise ValueError(
                "The regressor forecast NaN or infinity. If its forecasts grow as they are fed "
                "back, ask for fewer steps, or fit with a longer horizon or more regularization."
            )
        return outputs.reshape(len(windows), self._horizon, -1) + origin

    def _unscale(self, forecasts: np.ndarray) -> np.ndarray:
        rows = np.repeat(self._tail[-1:], len(forecasts), axis=0)
        rows[:, self._targets] = forecasts
        return self.scaler_.inverse_transform(rows)[:, self._target]

    def _label(self, forecasts: np.ndarray, index: pd.Index | None) -> TimeSeries:
        if index is None:
            return forecasts
        names = [self._names[column] if self._names else column for column in self._targets]
        if forecasts.ndim == 1:
            return pd.Series(forecasts, index=index, name=names[0])
        return pd.DataFrame(forecasts, index=index, columns=names)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.target_tags.required = False
        tags.target_tags.multi_output = True
        return tags


def _check_switch(name: str, value: object) -> bool | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str) and value == "auto":
        return None
    raise ValueError(f"{name} must be True, False or 'auto'; got {value!r}.")


def _prepare(
    windows: np.ndarray, targets: list[int], relative: bool, flatten: bool
) -> tuple[np.ndarray, Any]:
    """The regressor's input, and the origin that its output is measured from."""
    origin = windows[:, -1:, targets] if relative else 0
    inputs = drift.subtract_last(windows) if relative else windows
    return np.ascontiguousarray(inputs).reshape(len(inputs), -1) if flatten else inputs, origin

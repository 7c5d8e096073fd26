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
from skdl.checks import check_integer, check_number
from skdl.forecasting import continuity, regression, regressors, timeline, training
from skdl.forecasting.backtest import error_table
from skdl.forecasting.calendar import choose_cycles, rows_per_cycle
from skdl.forecasting.future import FutureColumns
from skdl.forecasting.intervals import Calibration
from skdl.forecasting.linear import MAX_LAGS
from skdl.forecasting.migration import upgraded
from skdl.forecasting.origins import Origins, Rows
from skdl.forecasting.reader import Reader
from skdl.forecasting.scaling import fit_scaler
from skdl.forecasting.seasons import find_season
from skdl.forecasting.series import (
    check_column_order,
    check_length,
    check_repeats_target,
    column_names,
    find_observed_targets,
    read_series,
)
from skdl.storage import VersionedEstimator

MAX_STEPS = 100_000


class Forecaster(MetaEstimatorMixin, RegressorMixin, VersionedEstimator):
    """Forecast one or many series with a regressor that learns from sliding windows.

    A linear path maps `window` rows to the targets' next `horizon` values. The regressor learns
    what that leaves, and is given the share that it earns on the last fifth of the series.

    Parameters
    ----------
    estimator : regressor
        It is cloned, and may be a Pipeline or a search. One with a single output is fitted once
        per output.
    window : int, default=30
        The number of past rows that a forecast is made from. It should cover the season.
    horizon : int, default=1
        How many rows ahead to forecast.
    target : str, int or list of them, default=None
        The names or positions of the columns to forecast. None means all that are not in `future`.
        Every column is an input. An integer is always a position.
    future : list of str or int, default=None
        The columns that are known in advance, such as prices or holidays: numbers or categories.
    calendar : bool or "auto", default="auto"
        Use the time of day, of the week and of the year as inputs. "auto" does so if the index
        has dates and they help on the training rows.
    linear : bool or "auto", default="auto"
        Use the linear path. Without it the regressor makes the whole forecast, and "auto" means
        False for `calendar` and `shared`. "auto" uses it unless `relative` is False or the
        regressor has a loss of a special aim, such as a quantile.
    shared : bool or "auto", default="auto"
        Fit one model for all targets, which sees one of them at a time. "auto" does so unless the
        training rows show that the columns help to forecast each other.
    scaler : transformer, default=None
        A scikit-learn scaler for the columns that are not in `future`, with an inverse. None means
        `StandardScaler`.
    relative : bool or "auto", default="auto"
        Normalise each window by itself, which suits a series that drifts. "auto" decides with a
        small ridge regression on the training rows.
    flatten : bool or "auto", default="auto"
        Pass ``(n, window * channels)`` instead of ``(n, window, channels)``. "auto" flattens
        unless the tags of the regressor, and of every step before it, allow three axes.

    Attributes
    ----------
    estimator_ : regressor
        The fitted regressor. It works in scaled units.
    estimator_share_ : float
        The weight of the regressor's output, from 0 to 1. At 0 the linear path forecasts alone.
    scaler_ : ChannelScaler
        The fitted scaling.
    linear_, relative_, shared_ : bool
        Whether there is a linear path, the regressor gets normalised windows, and it is shared.
    calendar_ : tuple of str
        The cycles that are inputs, out of "day", "week" and "year".
    season_ : int or None
        The number of rows after which the series repeats best, if it does so within a window.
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
        future: Any = None,
        calendar: bool | str = "auto",
        linear: bool | str = "auto",
        shared: bool | str = "auto",
        scaler: Estimator | None = None,
        relative: bool | str = "auto",
        flatten: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.horizon = horizon
        self.target = target
        self.future = future
        self.calendar = calendar
        self.linear = linear
        self.shared = shared
        self.scaler = scaler
        self.relative = relative
        self.flatten = flatten

    def fit(self, X: TimeSeries, y: Any = None) -> Self:
        """Learn from the series `X`, of shape ``(time,)`` or ``(time, channels)``, oldest first.

        `y` is not needed. For scorers that ask for it, it may repeat the target columns of `X`.
        """
        window = check_integer("window", self.window)
        horizon = check_integer("horizon", self.horizon)
        switches = ("calendar", "linear", "shared", "relative", "flatten")
        calendar, linear, shared, relative, flatten = (
            _check_switch(name, getattr(self, name)) for name in switches
        )
        regressors.check_regressor(self.estimator)
        if linear is None:
            linear = relative is not False and regressors.aims_at_the_middle(self.estimator)
        if flatten is None:
            flatten = not regressors.takes_three_axes(self.estimator)

        future = FutureColumns.learn(X, self.future)
        values = read_series(future.split(X)[0])
        check_length(len(values), window, horizon)
        target = find_observed_targets(X, values.shape[1], self.target, future.positions)
        targets = np.atleast_1d(target).tolist()
        check_repeats_target(y, values[:, targets])

        split = regression.split_origins(
            self.estimator, len(values), window, horizon, weighs=linear
        )
        # The linear path learns from every row, so only without it is there anything to hide.
        seen = values if linear else values[: split.train + window + horizon - 1]
        scaler = fit_scaler(self.scaler, seen, targets)
        dates = timeline.dates_of(X)
        cycles = choose_cycles(dates, calendar if linear else bool(calendar))
        filler = scaler.transform(values[-1:])[0]
        reader = Reader(column_names(X), target, future, scaler, cycles, filler)
        rows = reader.rows(X)
        seasons = list(rows_per_cycle(dates).values())
        task = training.Task(
            estimator=self.estimator,
            window=window,
            horizon=horizon,
            targets=targets,
            split=split,
            season=find_season(rows.values[:, targets], min(window, MAX_LAGS), seasons),
            harmonics=tuple(cycles.values()),
            flatten=flatten,
            relative=relative,
            shared=shared,
            calendar=calendar,
        )
        fit = training.fit_with_linear_path if linear else training.fit_alone
        model, calibration = fit(task, rows)
        end = timeline.find_end(X)

        validate_data(self, _as_table(X), skip_check_array=True)
        self._reader, self._model, self._calibration = reader, model, calibration
        self._tail, self._end = rows.last(window + horizon - 1), end
        self.estimator_, self.estimator_share_, self.scaler_ = model.estimator, model.share, scaler
        self.linear_, self.shared_, self.season_ = linear, model.framing.shared, task.season
        self.relative_ = model.framing.centre != "none"
        self.calendar_ = tuple(cycles) if model.uses_calendar else ()
        return self

    def predict(self, X: TimeSeries) -> Any:
        """Give each row of `X` the forecast made `horizon` rows before it.

        `X` holds the rows that followed the training series. The result has one row for each,
        and pandas input keeps its index.
        """
        check_is_fitted(self)
        rows = self._tail.then(self._read_later(X, self._end))
        model, reader = self._model, self._reader
        forecasts = model.predict(Origins.within(rows, model.window, model.horizon))[:, -1]
        index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
        return reader.label(reader.unscale(forecasts), index)

    def score(self, X: TimeSeries, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The R² of `predict` on the rows `X` that followed the training series."""
        predicted, actual = self.predict(X), self._reader.actual(X)
        check_repeats_target(y, actual)
        return float(r2_score(actual, predicted, sample_weight=sample_weight))

    def forecast(
        self,
        steps: int | None = None,
        *,
        after: TimeSeries | None = None,
        future: TimeSeries | None = None,
    ) -> TimeSeries:
        """Forecast the rows past the end of the series.

        Parameters
        ----------
        steps : int, default=None
            The number of rows, at most 100,000. None means `horizon`. Past the horizon, forecasts
            are fed back as input, so every column must be a target or known in advance.
        after : array-like, default=None
            Rows that followed the training series. The forecast then starts after them.
        future : array-like, default=None
            The columns that are known in advance, for at least the rows to forecast.

        Returns
        -------
        forecast : ndarray, Series or DataFrame
            pandas if the training series was. A regular index is continued; any other gives way
            to the number of steps ahead.
        """
        rows, steps, index = self._look_ahead(steps, after, future)
        forecasts = np.concatenate([block[0] for block in self._model.roll(rows)])
        return self._reader.label(self._reader.unscale(forecasts[:steps]), index)

    def forecast_interval(
        self,
        steps: int | None = None,
        level: float = 0.8,
        *,
        after: TimeSeries | None = None,
        future: TimeSeries | None = None,
    ) -> tuple[TimeSeries, TimeSeries]:
        """Bounds that each future value should lie between, from the errors on held-out origins.

        Parameters
        ----------
        steps, after, future
            As in `forecast`. The bounds widen or narrow with the latest errors in `after`.
        level : float, default=0.8
            The share of values that should fall within their bounds, between 0 and 1.

        Returns
        -------
        lower, upper : ndarray, Series or DataFrame
            Each like the result of `forecast`.
        """
        level = check_number("level", level, 1, allow_zero=False)
        rows, steps, index = self._look_ahead(steps, after, future)
        forecasts = np.concatenate([block[0] for block in self._model.roll(rows)])
        widths = self._calibrated().widths_ahead(self._model, rows, forecasts, level)
        lower, upper = self._reader.bounds(forecasts[:steps], widths[:steps])
        return self._reader.label(lower, index), self._reader.label(upper, index)

    def backtest(
        self, later: TimeSeries, *, after: TimeSeries | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """The error at each step ahead, over every origin whose whole horizon lies in `later`.

        Parameters
        ----------
        later : array-like
            Rows that followed the training series, at least `horizon` of them. There is no new fit.
        after : array-like, default=None
            Rows between the training series and `later`. They are inputs, but are not scored.
        level : float, default=None
            If given, the column ``coverage`` holds the share of values within that interval.

        Returns
        -------
        errors : DataFrame
            A row for each step ahead, and for each target if there are several. ``mae`` and
            ``rmse`` are in the target's units. The same columns follow for repeating the
            ``last_value_`` and, if `season_` is not None, the ``last_season_``.
        """
        check_is_fitted(self)
        model, reader, end = self._model, self._reader, self._end
        rows, window, horizon = self._tail.last(model.window), model.window, model.horizon
        if level is not None:
            level = check_number("level", level, 1, allow_zero=False)
        if after is not None:
            rows, end = rows.then(self._read_later(after, end)), timeline.extend_end(end, after)
            rows = rows.last(window + (self._calibrated().reach if level else 0))
        rows = rows.then(self._read_later(later, end))
        if len(later) < horizon:
            raise ValueError(
                f"later must hold at least horizon={horizon} rows; got {len(later)}. "
                "Keep more rows out of training, or use predict."
            )
        bounds = None if level is None else (self._calibrated(), level)
        return error_table(model, reader, rows, reader.actual(later), self.season_, bounds)

    def _read_later(
        self, later: TimeSeries, end: timeline.End | None, last_window: int | None = None
    ) -> Rows:
        if not self._reader.future.positions:
            read_series(later)  # its errors say more than those about the columns
        validate_data(self, _as_table(later), skip_check_array=True, reset=False)
        check_column_order(later, self._reader.names)
        continuity.check_follows(end, later, last_window)
        return self._reader.rows(later, end)

    def _look_ahead(
        self, steps: int | None, after: TimeSeries | None, future: TimeSeries | None
    ) -> tuple[Rows, int, pd.Index | None]:
        """What `Model.roll` starts from, the checked number of steps, and their labels."""
        check_is_fitted(self)
        window, horizon = self._model.window, self._model.horizon
        reader, rows, end = self._reader, self._tail.last(window), self._end
        steps = horizon if steps is None else check_integer("steps", steps, high=MAX_STEPS)
        if steps > horizon and len(reader.targets) < rows.values.shape[1]:
            raise ValueError(
                f"steps={steps} goes past horizon={horizon}, which needs future values of the "
                f"columns that are not targets. Fit with horizon={steps}, or with target=None, or "
                "name those columns in future=[...] if they are known in advance."
            )
        if after is not None:
            rows = rows.then(self._read_later(after, end, window))
            end = timeline.extend_end(end, after)
        known = reader.future.read(future, steps)
        whole = -(-steps // horizon) * horizon
        continuity.check_future(end, future, whole)
        rows = reader.rows_ahead(rows, end, known, whole, self.season_ or 1)
        return rows, steps, timeline.continue_index(end, steps) if end else None

    def _calibrated(self) -> Calibration:
        if self._calibration is None:
            raise ValueError(
                "Intervals need held-out origins, and this fit had none. Fit with linear=True, or "
                "with a network that holds validation rows out."
            )
        return self._calibration

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded(state))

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


def _as_table(series: TimeSeries) -> TimeSeries:
    """The series with an axis for its columns, which scikit-learn counts."""
    return series if np.ndim(series) == 2 else np.asarray(series).reshape(-1, 1)

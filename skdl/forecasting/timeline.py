"""Where a series ends, the steps that it takes, and the times that come next."""

from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from skdl.aliases import TimeSeries
from skdl.forecasting.indexes import TIME_INDEXES, index_of


class Pace(NamedTuple):
    """The seconds between one row and the next."""

    short: float
    usual: float
    long: float
    longest: float


class End(TypedDict):
    """Where an index stops. `step` is None unless it is regular, and `pace` unless it has times."""

    last: Any
    step: Any
    name: Any
    pace: Pace | None


def find_end(series: TimeSeries) -> End | None:
    """The end of a pandas series. Other containers have none."""
    index = index_of(series)
    if index is None:
        return None
    # Text is not continued: its format is not known.
    step = None if series.index.inferred_type == "string" else regular_step(index)
    pace = None
    if isinstance(index, TIME_INDEXES) and len(index) > 1:
        pace = Pace(*np.quantile(seconds_between(index), [0.01, 0.5, 0.99, 1]).tolist())
    return End(last=index[-1], step=step, name=index.name, pace=pace)


def seconds_between(index: pd.Index) -> np.ndarray:
    times = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return np.asarray((times[1:] - times[:-1]) / pd.Timedelta(seconds=1))


def regular_step(index: pd.Index) -> Any:
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return index.freq or _step_in_months(index) or type(index)(index, freq="infer").freq
    if isinstance(index, pd.PeriodIndex):
        index = index.asfreq(index.freq.base)
        return _constant_step(index.astype("int64").to_numpy())
    return _constant_step(index.to_numpy("int64")) if index.inferred_type == "integer" else None


def _step_in_months(index: pd.Index) -> pd.DateOffset | None:
    """pandas infers a step of months only from their first or last days."""
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 3:
        return None
    if (index.day == 1).all() or index.is_month_end.all():
        return None
    months, day = _constant_step(np.asarray(12 * index.year + index.month)), int(index.day.max())
    if not months or (index.day != np.minimum(day, index.days_in_month)).any():
        return None
    return pd.DateOffset(months=months, day=day) if len(set(index.time)) == 1 else None


def _constant_step(labels: np.ndarray) -> int | None:
    steps = np.unique(np.diff(labels))
    return int(steps[0]) if len(steps) == 1 and steps[0] > 0 else None


def continue_index(end: End, steps: int) -> pd.Index:
    """The labels of the next rows. After an irregular index they count the steps ahead."""
    last, step, name = end["last"], end["step"], end["name"]
    if step is None:
        return pd.RangeIndex(1, steps + 1, name="steps_ahead")
    if isinstance(last, pd.Timestamp):
        return pd.date_range(last, periods=steps + 1, freq=step, name=name, unit=last.unit)[1:]
    if isinstance(last, pd.Timedelta):
        return pd.timedelta_range(last, periods=steps + 1, freq=step, name=name)[1:]
    if isinstance(last, pd.Period):
        ordinals = last.ordinal + step * np.arange(1, steps + 1)
        return pd.PeriodIndex.from_ordinals(ordinals, freq=last.freq, name=name)
    return pd.RangeIndex(int(last) + step, int(last) + step * (steps + 1), step, name=name)


def dates_of(series: TimeSeries) -> pd.DatetimeIndex | None:
    index = index_of(series)
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return index if isinstance(index, pd.DatetimeIndex) else None


def next_dates(end: End, steps: int) -> pd.DatetimeIndex:
    """The dates of the rows after a dated series: a guess, if it is irregular."""
    last, pace = end["last"], end["pace"]
    if end["step"] is None and pace:
        last = last.to_timestamp() if isinstance(last, pd.Period) else last
        return last + pd.to_timedelta(pace.usual * np.arange(1, steps + 1), unit="s")
    index = continue_index(end, steps)
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index


def later_dates(end: End, later: TimeSeries) -> pd.DatetimeIndex:
    """The dates of the rows that follow a dated series, by its clock."""
    dates = dates_of(later)
    if dates is None:
        return next_dates(end, len(later))
    return dates.tz_convert(getattr(end["last"], "tz", None)) if dates.tz else dates


def extend_end(end: End | None, later: TimeSeries) -> End | None:
    """The end of the training series once the rows in `later` are added to it."""
    if end is None:
        return None
    own, timed = find_end(later), isinstance(index_of(later), TIME_INDEXES)
    if own and timed:
        if getattr(own["last"], "tz", None) and getattr(end["last"], "tz", None):
            own["last"] = own["last"].tz_convert(end["last"].tz)
        return own | {"step": end["step"] or own["step"], "pace": end["pace"] or own["pace"]}
    is_dated = isinstance(end["last"], pd.Timestamp | pd.Period) and end["pace"]
    if end["step"] is not None:
        expected = continue_index(end, len(later))
        if own is None or is_dated or later.index.equals(expected):
            return end | {"last": expected[-1]}
    elif is_dated:
        return end | {"last": next_dates(end, len(later))[-1]}
    return own or end

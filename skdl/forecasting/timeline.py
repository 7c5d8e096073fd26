"""What a pandas index says about time: order, regular steps, and what comes next."""

import warnings
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from skdl.aliases import TimeSeries

_TIME_INDEXES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex)
_TIMES = (pd.Timestamp, pd.Period, pd.Timedelta)


class End(TypedDict):
    """Where an index stops. `step` is None unless the index is regular."""

    last: Any
    step: Any
    name: Any


def _index_of(series: TimeSeries) -> pd.Index | None:
    if not isinstance(series, pd.Series | pd.DataFrame):
        return None
    if series.index.inferred_type == "date":
        return pd.DatetimeIndex(series.index)
    return series.index


def check_sorted(series: TimeSeries) -> None:
    index = _index_of(series)
    if not isinstance(index, _TIME_INDEXES):
        return
    if index.hasnans:
        raise ValueError("The time index has missing times (NaT). Drop or date those rows.")
    if not index.is_monotonic_increasing:
        raise ValueError("The time index is not sorted, oldest first. Use series.sort_index().")
    if not index.is_unique:
        raise ValueError(
            f"The time index repeats {index[index.duplicated()][0]}. Keep one row for each time, "
            "and give each series its own column."
        )


def find_end(series: TimeSeries) -> End | None:
    """The end of a pandas series. Other containers have none."""
    index = _index_of(series)
    if index is None:
        return None
    return End(last=index[-1], step=_regular_step(index), name=index.name)


def _regular_step(index: pd.Index) -> Any:
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return index.freq or type(index)(index, freq="infer").freq
    if isinstance(index, pd.PeriodIndex):
        index = index.asfreq(index.freq.base)
        return _constant_step(index.astype("int64").to_numpy())
    return _constant_step(index.to_numpy("int64")) if index.inferred_type == "integer" else None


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


def check_follows(end: End | None, later: TimeSeries) -> None:
    """Refuse rows whose times are not after `end`. Integer labels prove nothing about time."""
    index = _index_of(later)
    if end is None or not isinstance(end["last"], _TIMES) or not isinstance(index, _TIME_INDEXES):
        return
    try:
        comes_later = index[0] > end["last"]
    except TypeError as error:
        raise ValueError(
            f"These rows start at {index[0]!r}, which cannot be compared with the end of the "
            f"training series, {end['last']!r}. Give both the same kind of index."
        ) from error
    if not comes_later:
        raise ValueError(
            f"These rows must come later than the training series, which ends at {end['last']}, "
            f"but they start at {index[0]}. Pass only the rows that followed it, and "
            "cross-validate with cv=TimeSeriesSplit(), not KFold."
        )
    if end["step"] is not None and index[0] != continue_index(end, 1)[0]:
        warnings.warn(
            f"There is a gap between the training series, which ends at {end['last']}, and these "
            f"rows, which start at {index[0]}. The first forecasts use windows that span it.",
            stacklevel=4,
        )


def extend_end(end: End | None, later: TimeSeries) -> End | None:
    """The end of the training series once the rows in `later` are added to it."""
    if end is None:
        return None
    own = find_end(later)
    if end["step"] is not None:
        expected = continue_index(end, len(later))
        index = _index_of(later)
        if index is None or index.equals(expected):
            return End(last=expected[-1], step=end["step"], name=end["name"])
    return own or end

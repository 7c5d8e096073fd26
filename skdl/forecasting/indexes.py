"""Reading a pandas index as times, and refusing those that are not one series, oldest first."""

import warnings

import pandas as pd

from skdl.aliases import TimeSeries

TIME_INDEXES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex)
LONG_FORMAT = (
    "If these are several series in long format, give each its own column, as with "
    "frame.set_index(['date', 'shop'])['sales'].unstack('shop')."
)


def index_of(series: TimeSeries) -> pd.Index | None:
    """The index of a pandas series, as a time index if it holds dates in any clear form."""
    if not isinstance(series, pd.Series | pd.DataFrame):
        return None
    index = _labels(series.index)
    if index.inferred_type in ("date", "datetime"):
        mixed_zones = len({getattr(each, "tzinfo", None) for each in index}) > 1
        return pd.DatetimeIndex(pd.to_datetime(index, utc=mixed_zones))
    if index.inferred_type == "string" and index.str.match(r"\d{4}-\d\d").all():
        dates = _parse(index, format="ISO8601")
        return index if dates is None else dates
    return index


def _labels(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.MultiIndex):
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        varying = [level for level in levels if level.nunique() > 1]
        if len(varying) > 1:
            raise ValueError(
                f"The index has several levels, {list(index.names)}, but must hold only the time. "
                f"{LONG_FORMAT} If the levels together give the time, join them into one."
            )
        timed = [level for level in levels if isinstance(level, TIME_INDEXES)]
        index = (varying or timed or levels)[-1]
    return index.astype(index.categories.dtype) if isinstance(index, pd.CategoricalIndex) else index


def _parse(text: pd.Index, **how: object) -> pd.DatetimeIndex | None:
    for utc in (False, True):  # offsets that change with daylight saving need a common zone
        try:
            with warnings.catch_warnings(action="ignore"):
                dates = pd.to_datetime(text, utc=utc, **how)
        except (ValueError, OverflowError):
            continue
        if isinstance(dates, pd.DatetimeIndex):
            return dates
    return None


def check_order(series: TimeSeries) -> None:
    index = index_of(series)
    if isinstance(index, TIME_INDEXES):
        _check_times(index)
    elif index is not None and index.inferred_type == "string":
        # Only labels with a year are dates: "May" and "09:30" come round again.
        if not index.str.contains(r"\d{4}|\w+[-/.]\w+[-/.]\d\d|^[A-Za-z]{3}[- ]\d\d$").all():
            return
        # 01/02/2024 has two readings, and one that is in order will do.
        readings = [_parse(index, dayfirst=first) for first in (False, True)]
        if dated := [each for each in readings if each is not None]:
            _check_times(max(dated, key=lambda each: each.is_monotonic_increasing))


def _check_times(index: pd.Index) -> None:
    if index.hasnans:
        raise ValueError("The time index has missing times (NaT). Drop or date those rows.")
    if not index.is_unique:
        raise ValueError(
            f"The time index repeats {index[index.duplicated()][0]}. Keep one row for each time. "
            f"{LONG_FORMAT}"
        )
    if not index.is_monotonic_increasing:
        raise ValueError(
            "The time index is not sorted, oldest first. Use series.sort_index(), after "
            "pd.to_datetime if the dates are text."
        )

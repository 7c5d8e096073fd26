"""Checks that later rows carry on where a series ended. Integer labels prove nothing about time."""

import warnings

import numpy as np
import pandas as pd

from skdl.aliases import TimeSeries
from skdl.forecasting.indexes import TIME_INDEXES, check_order, index_of
from skdl.forecasting.timeline import End, continue_index, regular_step, seconds_between

_TIMES = (pd.Timestamp, pd.Period, pd.Timedelta)
# Months differ in length, and so do days when the clocks change.
_LEEWAY = 1.2
_FILL = "Fill the missing rows in, for example with asfreq and ffill."


def check_follows(end: End | None, later: TimeSeries, last_window: int | None = None) -> None:
    """Refuse rows that come too early or at another frequency.

    A gap is an error within the `last_window` rows that a forecast is made from. Without that
    number there are many forecasts, and a gap, which spoils only some, is a warning.
    """
    check_order(later)
    times = _times_from(end, later)
    if end is None or times is None:
        return
    _check_frequency(end, times[1:])
    gap = _find_gap(end, times[-last_window:] if last_window else times)
    if gap and last_window:
        raise ValueError(
            f"The last {last_window} rows, which the forecast is made from, have {gap}. {_FILL}"
        )
    if gap:
        warnings.warn(f"There is {gap}. Some forecasts use windows that span it.", stacklevel=4)


def check_future(end: End | None, future: TimeSeries, steps: int) -> None:
    """Refuse values known in advance that are dated otherwise than the forecast."""
    check_order(future)
    times = _times_from(end, future)
    if end and times is not None and (gap := _find_gap(end, times[: steps + 1])):
        raise ValueError(
            f"future must hold the rows right after {end['last']}, one for each step, but it "
            f"starts at {times[1]}, and there is {gap}."
        )


def _times_from(end: End | None, later: TimeSeries) -> pd.Index | None:
    """The last time of the series and then those of `later`, if both have times."""
    index = index_of(later)
    if end is None or not isinstance(end["last"], _TIMES) or not isinstance(index, TIME_INDEXES):
        return None
    last = end["last"]
    try:
        comes_later = index[0] > last
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"These rows start at {index[0]!r}, which cannot be compared with the end of the "
            f"series, {last!r}. Give both the same kind of index, at the same frequency."
        ) from error
    if not comes_later:
        raise ValueError(
            f"These rows must come later than the series so far, which ends at {last}, but they "
            f"start at {index[0]}. Pass only the rows that followed it, and cross-validate with "
            "cv=TimeSeriesSplit(), not KFold."
        )
    return pd.Index([last]).append(index.tz_convert(last.tz) if getattr(last, "tz", 0) else index)


def _check_frequency(end: End, times: pd.Index) -> None:
    if len(times) < 2 or (end["step"] is not None and not _find_gap(end, times)):
        return
    usual, pace = float(np.median(seconds_between(times))), end["pace"]
    differs = end["step"] is not None and times[-1] < _expected(end, times)[-1]
    # One long step may be a gap.
    if len(times) > 2:
        differs |= end["step"] is not None and regular_step(times) is not None
        differs |= bool(pace and not pace.short / _LEEWAY <= usual <= pace.long * _LEEWAY)
    if differs:
        step = end["step"] or (pace and pd.Timedelta(seconds=pace.usual))
        raise ValueError(
            f"These rows have another frequency than the training series: their usual step is "
            f"{pd.Timedelta(seconds=usual)}, and its step is {step}. Resample them to its "
            "frequency, or fit on a series like them."
        )


def _expected(end: End, times: pd.Index) -> pd.Index:
    return continue_index(end | {"last": times[0]}, len(times) - 1)


def _find_gap(end: End, times: pd.Index) -> str | None:
    """Words for the first step that the training series never took."""
    if len(times) < 2:
        return None
    if end["step"] is not None:
        odd = times[1:] != _expected(end, times)
    elif end["pace"]:
        odd = seconds_between(times) > end["pace"].longest * _LEEWAY
    else:
        return None
    first = int(np.argmax(odd))
    return f"a gap between {times[first]} and {times[first + 1]}" if odd.any() else None

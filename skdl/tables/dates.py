"""Columns of dates, as such or as strings."""

import warnings
from dataclasses import dataclass
from datetime import tzinfo
from typing import Self

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_ISO = "ISO8601"
_LOOKS_LIKE_A_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
_MOSTLY = 0.9  # the rest are markers such as "unknown"
_DAY, _A_MONDAY = np.timedelta64(1, "D"), np.datetime64("1970-01-05")


@dataclass(frozen=True)
class Dates:
    origin: np.datetime64  # so that float32 keeps the days apart
    zone: tzinfo | None
    pattern: str | None  # of the training rows' strings

    suffixes = property(lambda _: ["_days", "_day_of_year", "_day", "_weekday", "_hour"])

    @classmethod
    def learn(cls, values: np.ndarray, pattern: str | None = None) -> Self:
        candidates = (
            _parse(values[at : at + 1], pattern, utc=False)
            for at in np.flatnonzero(~pd.isna(values))
        )
        zone = next((moments.tz for moments in candidates if moments.notna().all()), None)
        moments = _wall_clock(values, zone, pattern)
        return cls(moments[~np.isnat(moments)].min(), zone, pattern)

    def encode(self, values: np.ndarray) -> np.ndarray:
        moments = _wall_clock(values, self.zone, self.pattern)
        year, month, day = (moments.astype(f"M8[{unit}]") for unit in "YMD")
        spans = [moments - self.origin, day - year, day - month, day - _A_MONDAY, moments - day]
        parts = np.column_stack([span / _DAY for span in spans])
        parts[:, 3] %= 7
        parts[:, 4] *= 24
        return parts


def find_format(levels: pd.Series) -> str | None:
    """The one format in which nearly all these strings are dates."""
    likely = levels[levels.str.match(_LOOKS_LIKE_A_DATE)]
    if not len(likely) or len(likely) < _MOSTLY * len(levels):
        return None
    with warnings.catch_warnings(action="ignore"):  # that a date can be read only one way
        guesses = {guess_datetime_format(likely.iloc[0], dayfirst=first) for first in (False, True)}
    patterns = [_ISO] if likely.str.match(r"\d{4}").all() else sorted(filter(None, guesses))
    shares = [_parse(levels.to_numpy(), each, utc=True).notna().mean() for each in patterns]
    if shares and shares.count(max(shares)) > 1 and max(shares) >= _MOSTLY:
        raise ValueError(
            f"in dates such as {likely.iloc[0]!r}, either the day or the month may come first, "
            "so convert them with pandas.to_datetime(..., format=...)"
        )
    return patterns[np.argmax(shares)] if shares and max(shares) >= _MOSTLY else None


def _parse(values: np.ndarray, pattern: str | None, *, utc: bool) -> pd.DatetimeIndex:
    if values.dtype.kind == "M":
        return pd.DatetimeIndex(values)
    kind = pd.api.types.infer_dtype(values)
    if kind == "period":
        return pd.PeriodIndex(values).to_timestamp()
    if kind in ("floating", "integer", "boolean") and not pd.isna(values).all():
        raise TypeError("it holds numbers, where the training rows held dates")
    errors = "coerce" if pattern else "raise"
    return pd.to_datetime(values, format=pattern or _ISO, utc=utc, errors=errors)


def _wall_clock(values: np.ndarray, zone: tzinfo | None, pattern: str | None) -> np.ndarray:
    """The time in the zone of the training rows."""
    moments = _parse(values, pattern, utc=zone is not None)
    if pattern and moments.hasnans:
        unread = pd.Series(values[moments.isna()].astype(str))
        dated = unread[unread.str.match(_LOOKS_LIKE_A_DATE) & ~unread.str.startswith("0000")]
        if len(dated) > (1 - _MOSTLY) * len(values):
            raise ValueError(f"{dated.iloc[0]!r} is not in the training rows' format, {pattern}")
    if moments.tz is not None:
        moments = moments.tz_convert(zone or moments.tz).tz_localize(None)
    return moments.to_numpy().astype("M8[us]")

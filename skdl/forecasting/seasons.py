"""The length of a series' season, and the simple forecasts that need no training.

Each forecast is a matrix of shape ``(window, horizon)`` that a window is multiplied by.
"""

import numpy as np

_LATEST_ROWS = 20_000
_LEAST_CORRELATION = 0.1
_STANDARD_ERRORS = 2
_CLEARLY = 0.3
_NEARLY = 0.15
_SMOOTHINGS = (0.6, 0.2)
_TREND_KEPT = 0.3


def find_season(values: np.ndarray, longest: int, usual: list[int]) -> int | None:
    """The lag at which the changes of the columns repeat best, if they repeat at all.

    `usual` holds the seasons that the dates suggest. Another lag has to do clearly better.
    """
    changes = np.diff(values[-_LATEST_ROWS:].astype(np.float64), axis=0)
    n = len(changes)
    longest = min(longest, (n + 1) // 2)
    if longest < 2:
        return None
    changes = changes - changes.mean(axis=0)
    spectrum = np.abs(np.fft.rfft(changes, 2 * n, axis=0)) ** 2
    covariance = np.fft.irfft(spectrum, axis=0)[: longest + 2]
    correlation = (covariance / np.maximum(covariance[0], np.finfo(float).tiny)).mean(axis=1)
    least = max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(n))
    lags = [lag for lag in usual if 2 <= lag <= longest]
    if lags:
        least = max(least, correlation[lags].max() + _CLEARLY)
    peaks = [
        lag
        for lag in range(2, longest + 1)
        if correlation[lag] > max(least, correlation[lag - 1], correlation[lag + 1])
    ]
    if not (lags := peaks or lags):
        return None
    # A multiple of the season repeats about as well as the season itself.
    best = max(lags, key=lambda lag: correlation[lag])
    nearly = correlation[best] - _NEARLY * min(abs(correlation[best]), 1 - correlation[best])
    return min(lag for lag in lags if best % lag == 0 and correlation[lag] >= nearly)


def last_season(season: int, steps: int) -> np.ndarray:
    """For each step ahead, the latest row at the same point of the season, counted from the end."""
    return np.arange(steps) % season - season


def simple_forecasts(window: int, horizon: int, season: int | None) -> np.ndarray:
    """The window's mean, and the naive and the smoothed forecasts with and without the season."""
    forecasts = [np.full((window, horizon), 1 / window)]
    for period in (1, season) if season else (1,):
        forecasts.append(np.eye(window)[:, last_season(period, horizon)])
        forecasts += [_smoothed(window, horizon, period, rate) for rate in _SMOOTHINGS]
    return np.stack(forecasts)


def _smoothed(window: int, horizon: int, season: int, rate: float) -> np.ndarray:
    """The mean season, plus an exponentially smoothed level and a part of the trend."""
    rows, time = np.eye(window), np.arange(window) - (window - 1)
    slope = np.zeros((window, 1))
    if window > season:
        slope = (rows[:, season:] - rows[:, :-season]).mean(axis=1, keepdims=True) / season
    level = rows - slope * time
    same_phase = (time[:, None] - time) % season == 0
    profile = level @ (same_phase / same_phase.sum(axis=0))
    recency = (1 - rate) ** -time
    shift = (level - profile) @ (recency / recency.sum())
    trend = _TREND_KEPT * slope * np.arange(1, horizon + 1)
    return profile[:, last_season(season, horizon)] + shift[:, None] + trend

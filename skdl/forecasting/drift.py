"""Forecasting changes instead of levels, and finding out whether a series calls for it."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

_MIN_WINDOWS = 20
_MAX_WINDOWS = 2000
_MAX_LAGS = 256
# Levels keep long forecasts from wandering off, so changes have to win by more than noise.
_MARGIN = 0.97


def subtract_last(windows: np.ndarray) -> np.ndarray:
    return windows - windows[:, -1:]


def drifts(windows: np.ndarray, outcomes: np.ndarray, targets: list[int]) -> bool:
    """Whether ridge regression forecasts `outcomes` better from changes, in time-ordered folds."""
    if len(windows) < _MIN_WINDOWS:
        return False
    stride = -(-len(windows) // _MAX_WINDOWS)
    lags = max(2, _MAX_LAGS // windows.shape[2])
    windows, outcomes = windows[::stride, -lags:], outcomes[::stride]
    changes = outcomes - windows[:, -1, targets]
    return _error(subtract_last(windows), changes) < _MARGIN * _error(windows, outcomes)


def _error(windows: np.ndarray, y: np.ndarray) -> float:
    X = windows.reshape(len(windows), -1).astype(np.float64)
    total = 0.0
    for train, test in TimeSeriesSplit(3).split(X):
        predicted = Ridge().fit(X[train], y[train]).predict(X[test]).reshape(y[test].shape)
        # Ridge can leave the range that it was trained on; trees and networks hardly can.
        predicted = predicted.clip(y[train].min(axis=0), y[train].max(axis=0))
        total += np.abs(predicted - y[test]).mean()
    return float(total)

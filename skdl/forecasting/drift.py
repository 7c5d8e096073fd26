"""Forecasting changes instead of levels, and finding out whether a series calls for it."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

from skdl.forecasting.origins import thin

_MIN_WINDOWS = 20
_MAX_WINDOWS = 2000
_MAX_LAGS = 256
# Levels keep long forecasts from wandering off, so changes have to win by more than noise.
_MARGIN = 0.97
# Beside a linear path that knows the level, centring is the safe choice, and levels have to win.
_LEVEL_MARGIN = 0.99


def drifts(windows: np.ndarray, outcomes: np.ndarray, targets: list[int]) -> bool:
    """Whether ridge regression forecasts `outcomes` better from changes, in time-ordered folds."""
    changes, levels = _compare(windows, outcomes, targets, windows[:, -1:])
    return changes < _MARGIN * levels


def keeps_its_level(windows: np.ndarray, outcomes: np.ndarray, targets: list[int]) -> bool:
    """Whether it does clearly better from levels than from windows centred on their means."""
    changes, levels = _compare(windows, outcomes, targets, windows.mean(axis=1, keepdims=True))
    return levels < _LEVEL_MARGIN * changes


def _compare(
    windows: np.ndarray, outcomes: np.ndarray, targets: list[int], centres: np.ndarray
) -> tuple[float, float]:
    """The errors with and without the centres taken off, or a tie if the windows are too few."""
    if len(windows) < _MIN_WINDOWS:
        return 1.0, 1.0
    used, lags = thin(len(windows), _MAX_WINDOWS), max(2, _MAX_LAGS // windows.shape[2])
    windows, outcomes, centres = windows[used, -lags:], outcomes[used], centres[used]
    return _error(windows - centres, outcomes - centres[:, 0, targets]), _error(windows, outcomes)


def _error(windows: np.ndarray, y: np.ndarray) -> float:
    X = windows.reshape(len(windows), -1).astype(np.float64)
    total = 0.0
    for train, test in TimeSeriesSplit(3).split(X):
        predicted = Ridge().fit(X[train], y[train]).predict(X[test]).reshape(y[test].shape)
        # Ridge can leave the range that it was trained on; trees and networks hardly can.
        predicted = predicted.clip(y[train].min(axis=0), y[train].max(axis=0))
        total += np.abs(predicted - y[test]).mean()
    return float(total)

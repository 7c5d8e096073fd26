"""Cutting a series into windows and the values that follow them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skdl.aliases import TimeSeries
from skdl.checks import check_integer
from skdl.forecasting.series import check_length, find_targets, read_series


def sliding_windows(
    series: TimeSeries, window: int, horizon: int = 1, *, target: str | int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Cut a series into overlapping windows, each with the values that follow it.

    Nothing is copied: both results are read-only views of the series. Only input that is not
    one array already, such as a list or a DataFrame of mixed types, is converted first.

    Parameters
    ----------
    series : array-like of shape (time,) or (time, channels)
        Oldest row first.
    window : int
        The number of rows in each window.
    horizon : int, default=1
        The number of following rows to forecast.
    target : str or int, default=None
        The name or position of the one column that `y` holds. None means every column.

    Returns
    -------
    X : ndarray of shape (n, window, channels)
        ``X[i]`` is rows ``i`` to ``i + window - 1``, and ``n = time - window - horizon + 1``.
    y : ndarray of shape (n, horizon, channels)
        The rows after each window. The horizon axis is dropped when `horizon` is 1, and the
        channel axis for a one-dimensional series or a `target`.
    """
    window, horizon = check_integer("window", window), check_integer("horizon", horizon)
    values = read_series(series)
    check_length(len(values), window, horizon)
    targets = find_targets(series, values.shape[1], target)
    if target is not None and isinstance(targets, list):
        raise ValueError(
            f"target must be one column or None; got {target!r}. To keep several, select them "
            "from the last axis of y."
        )
    X, y = cut(values[:-horizon], window), cut(values[window:], horizon)
    if isinstance(targets, int):
        y = y[..., targets]
    return X, y[:, 0] if horizon == 1 else y


def cut(values: np.ndarray, length: int) -> np.ndarray:
    """Every run of `length` rows, as a view of shape ``(n, length, channels)``."""
    return sliding_window_view(values, length, axis=0).transpose(0, 2, 1)

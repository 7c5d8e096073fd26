"""Checks of a series, and the choice of its target columns."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from skdl.aliases import TimeSeries
from skdl.checks import suggest
from skdl.forecasting.indexes import LONG_FORMAT, check_order


def read_series(series: TimeSeries) -> np.ndarray:
    """The finite values of a series as ``(time, channels)``, copied only if they must be."""
    check_order(series)
    _check_numeric_columns(series)
    if series is None or np.isscalar(series):
        raise ValueError(f"The series must hold one row for each time step; got {series!r}.")
    values = check_array(
        series, ensure_2d=False, allow_nd=True, ensure_all_finite=False, input_name="series"
    )
    if values.ndim > 2:
        raise ValueError(
            f"The series must have shape (time,) or (time, channels); got {values.shape}. "
            "Pass the series itself, not windows cut from it."
        )
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The series must hold numbers; got values of type {values.dtype}.")
    values = values[:, np.newaxis] if values.ndim == 1 else values
    if not (np.isfinite(values.min()) and np.isfinite(values.max())):
        rows = np.flatnonzero(~np.isfinite(values).all(axis=1))
        raise ValueError(
            f"The series has NaN or infinity in {len(rows)} of its rows, first at position "
            f"{rows[0]}. Fill them from earlier rows, for example with series.ffill().dropna()."
        )
    return values


def _check_numeric_columns(series: TimeSeries) -> None:
    if not isinstance(series, pd.DataFrame):
        return
    for name, column in series.items():
        if not pd.api.types.is_numeric_dtype(column.infer_objects()):
            raise ValueError(
                f"Column {name!r} of the series is not numeric. If it holds the time, make it "
                "the index with set_index. If it is known in advance, name it in future=[...]. "
                f"{LONG_FORMAT} Otherwise encode it or drop it."
            )


def check_length(n_rows: int, window: int, horizon: int) -> None:
    if n_rows < window + horizon:
        raise ValueError(
            f"The series is too short: window={window} and horizon={horizon} need at least "
            f"{window + horizon} rows; got {n_rows}. Shorten the window or pass more rows."
        )


def check_repeats_target(y: Any, actual: np.ndarray) -> None:
    if y is not None and not np.array_equal(np.ravel(y), actual.ravel()):
        raise ValueError(
            "y must be left out, or repeat the target columns of X. To forecast one series from "
            "others, put them all in X and name it with target=."
        )


def column_names(series: TimeSeries) -> list[Any]:
    return [series.name] if isinstance(series, pd.Series) else list(getattr(series, "columns", []))


def check_column_order(series: TimeSeries, fitted: list[Any]) -> None:
    """scikit-learn compares only names that are strings, and a pivoted table often has numbers."""
    names = column_names(series)
    if names != fitted and set(names) == set(fitted):
        raise ValueError(f"The columns must be in the same order as in fit, {fitted}; got {names}.")


def find_observed_targets(
    series: TimeSeries, n_observed: int, target: Any, future: list[int]
) -> int | list[int]:
    """As `find_targets`, but counted among the columns that are not known in advance."""
    if not future:
        return find_targets(series, n_observed, target)
    if target is None:
        return 0 if n_observed == 1 else list(range(n_observed))
    found = find_targets(series, n_observed + len(future), target)
    if set(np.atleast_1d(found).tolist()) & set(future):
        raise ValueError(
            f"target must not name a column that future says is known in advance; got {target!r}."
        )
    return (found - np.searchsorted(sorted(future), found)).tolist()


def find_targets(series: TimeSeries, n_channels: int, target: Any) -> int | list[int]:
    """The positions that `target` names. A lone integer means that results have no such axis."""
    names = column_names(series)
    if target is None:
        return 0 if np.ndim(series) == 1 else list(range(n_channels))
    if not isinstance(target, list | tuple | np.ndarray | pd.Index):
        return find_column("target", target, names, n_channels)
    positions = [find_column("target", column, names, n_channels) for column in target]
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"target must list at least one column, each once; got {target!r}.")
    return positions


def find_column(parameter: str, column: Any, names: list[Any], n_channels: int) -> int:
    if isinstance(column, str) and names.count(column) == 1:
        return names.index(column)
    is_integer = isinstance(column, Integral) and not isinstance(column, bool)
    if is_integer and -n_channels <= int(column) < n_channels:
        return int(column) % n_channels
    labels = [name for name in names if isinstance(name, str)]
    by_name = f" or one of the names {labels}" if labels else ""
    raise ValueError(
        f"{parameter} must be a column's position (0 to {n_channels - 1}){by_name}; "
        f"got {column!r}.{suggest(column, labels)}"
    )

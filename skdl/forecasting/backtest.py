"""The table of a backtest: errors by step ahead, beside those of the naive forecasts."""

from typing import Any

import numpy as np
import pandas as pd

from skdl.forecasting.seasons import last_season


def naive_forecasts(past: np.ndarray, horizon: int, season: int | None) -> dict[str, np.ndarray]:
    periods = {"last_value_": 1, "last_season_": season}
    return {name: past[:, last_season(n, horizon)] for name, n in periods.items() if n}


def error_table(
    actual: np.ndarray,
    forecasts: dict[str, np.ndarray],
    covered: np.ndarray | None,
    names: list[Any] | None,
) -> pd.DataFrame:
    """Arrays are ``(origins, horizon, targets)``. With `names`, the index has a level for them."""
    columns = {}
    for prefix, forecast in forecasts.items():
        errors = forecast.astype(np.float64) - actual
        columns[f"{prefix}mae"] = np.abs(errors).mean(axis=0)
        columns[f"{prefix}rmse"] = np.sqrt(np.square(errors).mean(axis=0))
    if covered is not None:
        columns["coverage"] = covered.mean(axis=0)
    index = pd.RangeIndex(1, actual.shape[1] + 1, name="steps_ahead")
    if names is not None:
        index = pd.MultiIndex.from_product([names, index], names=["target", index.name])
    return pd.DataFrame({name: values.T.ravel() for name, values in columns.items()}, index)

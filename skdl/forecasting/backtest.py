"""The table of a backtest: errors by step ahead, beside those of the naive forecasts."""

import numpy as np
import pandas as pd

from skdl.forecasting.intervals import Calibration
from skdl.forecasting.model import Model
from skdl.forecasting.origins import Origins, Rows
from skdl.forecasting.reader import Reader
from skdl.forecasting.seasons import last_season
from skdl.forecasting.windows import cut


def error_table(
    model: Model,
    reader: Reader,
    rows: Rows,
    actual: np.ndarray,
    season: int | None,
    intervals: tuple[Calibration, float] | None,
) -> pd.DataFrame:
    """`actual` holds the targets of the last of the `rows`, which are the ones to score."""
    window, horizon = model.window, model.horizon
    origins, series = Origins.within(rows, window, horizon), rows.values[:, reader.targets]
    actual, scaled = cut(actual, horizon), model.predict(origins)
    scored = slice(-len(actual), None)
    past = cut(reader.unscale(series[:-horizon]), window)[scored]
    forecasts = {"": reader.unscale(scaled[scored]), "last_value_": past[:, -1:]}
    if season:
        forecasts["last_season_"] = past[:, last_season(season, horizon)]
    columns = {}
    for prefix, forecast in forecasts.items():
        errors = forecast.astype(np.float64) - actual
        columns[f"{prefix}mae"] = np.abs(errors).mean(axis=0)
        columns[f"{prefix}rmse"] = np.sqrt(np.square(errors).mean(axis=0))
    if intervals:
        calibration, level = intervals
        # Earlier origins are not scored, but their errors adapt the intervals.
        widths = calibration.widths(origins, cut(series[window:], horizon) - scaled, level)
        lower, upper = reader.bounds(scaled[scored], widths[scored])
        columns["coverage"] = ((lower <= actual) & (actual <= upper)).mean(axis=0)
    index = pd.RangeIndex(1, horizon + 1, name="steps_ahead")
    if isinstance(reader.target, list):
        levels = [reader.target_names, index]
        index = pd.MultiIndex.from_product(levels, names=["target", index.name])
    return pd.DataFrame({name: values.T.ravel() for name, values in columns.items()}, index)

"""Turns a user's series into the rows that the models read, and forecasts back into its terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skdl.aliases import TimeSeries
from skdl.forecasting import calendar, timeline
from skdl.forecasting.future import FutureColumns
from skdl.forecasting.origins import Rows
from skdl.forecasting.seasons import last_season
from skdl.forecasting.series import read_series
from skdl.preprocessing import ChannelScaler


@dataclass(frozen=True)
class Reader:
    names: list[Any]  # of all columns, if they had names
    target: int | list[int]  # among the columns that are not known in advance
    future: FutureColumns
    scaler: ChannelScaler
    cycles: dict[str, int]
    filler: np.ndarray  # a scaled row, which stands in for the other columns in unscaling

    @property
    def targets(self) -> list[int]:
        return self.target if isinstance(self.target, list) else [self.target]

    @property
    def target_names(self) -> list[Any]:
        known = self.future.positions
        names = self.names or range(self.filler.size + len(known))
        observed = [name for position, name in enumerate(names) if position not in known]
        return [observed[target] for target in self.targets]

    def actual(self, series: TimeSeries) -> np.ndarray:
        """The target columns, in their own units."""
        return read_series(self.future.split(series)[0])[:, self.targets]

    def rows(self, series: TimeSeries, before: timeline.End | None = None) -> Rows:
        """`before` is the end of the series that these rows follow, which may have to date them."""
        observed, known = self.future.split(series)
        values = self.scaler.transform(read_series(observed))
        nothing = angles = np.empty((len(values), 0))
        if self.cycles:
            dates = timeline.later_dates(before, series) if before else timeline.dates_of(series)
            angles = calendar.phases(dates, self.cycles)
        return Rows(values, nothing if known is None else known, angles)

    def rows_ahead(
        self, past: Rows, end: timeline.End | None, known: np.ndarray, steps: int, season: int
    ) -> Rows:
        """`past`, with the known columns and the calendar carried on for `steps` more rows.

        A forecast always looks a whole horizon ahead. Where `known` ends before that, its last
        season is repeated.
        """
        missing = max(steps - len(known), 0)
        known = np.concatenate([past.known, known[:steps]])
        known = np.concatenate([known, known[last_season(season, missing)]])
        angles = np.empty((steps, 0))
        if self.cycles and end:
            angles = calendar.phases(timeline.next_dates(end, steps), self.cycles)
        return Rows(past.values, known, np.concatenate([past.angles, angles]))

    def unscale(self, forecasts: np.ndarray) -> np.ndarray:
        """Scaled values with the targets on the last axis, in their own units."""
        rows = np.tile(self.filler, (forecasts.size // len(self.targets), 1))
        rows[:, self.targets] = forecasts.reshape(len(rows), -1)
        return self.scaler.inverse_transform(rows)[:, self.targets].reshape(forecasts.shape)

    def bounds(self, forecasts: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper bounds. A scaler may turn the order of values round."""
        ends = self.unscale(forecasts - widths), self.unscale(forecasts + widths)
        return np.minimum(*ends), np.maximum(*ends)

    def label(self, table: np.ndarray, index: pd.Index | None) -> TimeSeries:
        """Rows of targets in the shape, and with an index in the container, that fit was given."""
        one = not isinstance(self.target, list)
        if index is None:
            return table[:, 0] if one else table
        if one:
            return pd.Series(table[:, 0], index=index, name=self.target_names[0])
        return pd.DataFrame(table, index=index, columns=self.target_names)

"""Columns that are known in advance: set apart from the others, and turned into numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skdl.aliases import TimeSeries
from skdl.forecasting.series import column_names, find_column

MAX_CATEGORIES = 100


@dataclass(frozen=True)
class FutureColumns:
    """Numbers are standardised, and anything else gets a column for each category."""

    positions: list[int]
    names: list[Any]
    codes: list[list[Any] | tuple[float, float]]  # the categories, or the mean and the spread

    @classmethod
    def learn(cls, series: TimeSeries, future: Any) -> Self:
        if future is None:
            return cls([], [], [])
        listed = isinstance(future, list | tuple | np.ndarray | pd.Index)
        table, names = _as_table(series), column_names(series)
        width = table.shape[1]
        columns = future if listed else [future]
        positions = [find_column("future", column, names, width) for column in columns]
        if len(set(positions)) < len(positions) or len(positions) == width:
            raise ValueError(
                f"future must list each column once, and leave one to forecast; got {future!r}."
            )
        codes = [_learn_code(table.iloc[:, position]) for position in positions]
        return cls(positions, list(table.columns[positions]), codes)

    def split(self, series: TimeSeries) -> tuple[TimeSeries, np.ndarray | None]:
        """The other columns as they are, and these encoded."""
        if not self.positions:
            return series, None
        table = _as_table(series)
        others = table.iloc[:, np.delete(np.arange(table.shape[1]), self.positions)]
        return others, self._encode(table.iloc[:, self.positions])

    def read(self, future: TimeSeries, steps: int) -> np.ndarray:
        """The argument `future` of a forecast, encoded."""
        if not self.positions:
            if future is not None:
                raise ValueError(
                    "future was given, but no column was fitted as known in advance. Name those "
                    "columns in Forecaster(future=[...]), and fit again."
                )
            return np.empty((steps, 0))
        wanted = f"future must hold {self.names} for the {steps} rows to forecast"
        if future is None or np.isscalar(future):
            raise ValueError(f"{wanted}, as in forecast(steps, future=frame); got {future!r}.")
        table = _as_table(future)
        is_named = isinstance(future, dict) or hasattr(future, "columns")
        if is_named and set(self.names) <= set(table.columns):
            table = table[self.names]
        elif is_named and all(isinstance(name, str) for name in self.names):
            raise ValueError(f"{wanted}; got the columns {list(table.columns)}.")
        if len(table) < steps or table.shape[1] != len(self.names):
            raise ValueError(f"{wanted}; got {len(table)} rows of {table.shape[1]} columns.")
        return self._encode(table)

    def _encode(self, table: pd.DataFrame) -> np.ndarray:
        pairs = zip(self.names, self.codes, table.items(), strict=True)
        return np.hstack([_encode(name, column, code) for name, code, (_, column) in pairs])


def _as_table(rows: TimeSeries) -> pd.DataFrame:
    """pandas would take another library's frame for an array, and lose its names."""
    is_foreign = hasattr(rows, "columns") and not isinstance(rows, pd.DataFrame)
    return pd.DataFrame(
        {name: rows[name].to_numpy() for name in rows.columns} if is_foreign else rows
    )


def _learn_code(column: pd.Series) -> list[Any] | tuple[float, float]:
    column = column.infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        values = _numbers(column.name, column)
        return float(values.mean()), float(values.std()) if np.ptp(values) else 1.0
    categories = column.unique().tolist()
    if len(categories) > MAX_CATEGORIES or pd.api.types.is_datetime64_any_dtype(column):
        raise ValueError(
            f"future column {column.name!r} must hold numbers or at most {MAX_CATEGORIES} "
            f"categories; got {len(categories)} values of type {column.dtype}. If it holds the "
            "time, make it the index; otherwise group its rare values."
        )
    return categories


def _encode(name: Any, column: pd.Series, code: list[Any] | tuple[float, float]) -> np.ndarray:
    if isinstance(code, tuple):
        return (_numbers(name, column)[:, None] - code[0]) / code[1]
    if column.isna().any():
        raise ValueError(
            f"future column {name!r} has missing values. Give them a category, as with fillna."
        )
    # A category that training never saw is none of the known ones.
    found = pd.Index(code, dtype=object).get_indexer(column.astype(object))
    return (found[:, None] == np.arange(len(code))).astype(np.float64)


def _numbers(name: Any, column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(values).all():
        first = int(np.argmin(np.isfinite(values)))
        raise ValueError(
            f"future column {name!r} must hold finite numbers; got {column.iloc[first]!r} at "
            f"position {first}. Fill in or correct such values."
        )
    return values

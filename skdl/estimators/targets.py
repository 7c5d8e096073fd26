"""Numeric targets: the units in which a network learns them."""

import numpy as np


def level_and_spread(
    columns: np.ndarray, weights: np.ndarray | None = None, *, pooled: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each column, and its standard deviation or, if `pooled`, one for all."""
    level = np.average(columns, axis=0, weights=weights)
    variance, size = np.average((columns - level) ** 2, 0, weights), np.abs(level)
    if pooled:
        variance, size = np.asarray(variance.mean()), size.max()
    # A constant target, as in a first batch of one row, has only its size to go by.
    spread, size = np.sqrt(variance), np.where(size, size, 1.0)
    return level, np.where(spread > 1e-12 * size, spread, size)


def standardised(y: np.ndarray, level: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
    columns = y.reshape(len(y), -1)
    if columns.shape[1] != len(level):
        raise ValueError(f"y must have {len(level)} column(s); got {columns.shape[1]}.")
    return ((columns - level) / spread).astype(np.float32)

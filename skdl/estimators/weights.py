"""Scales the rows' weights to a mean of one, so that only their ratios matter."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from skdl.engine import Rows

Seen = tuple[float, int]  # the sum and the number of the weights so far
NONE_SEEN: Seen = (0.0, 0)


def with_relative_weights(rows: Rows, seen: Seen = NONE_SEEN) -> tuple[Rows, Seen]:
    """The mean includes the weights `seen` before, so that ratios hold across `partial_fit`s."""
    total, count = seen
    size = rows.x.shape[0]
    total += size if rows.weights is None else float(rows.weights.sum(dtype=np.float64))
    count += size
    mean = total / count
    if rows.weights is not None:
        rows = replace(rows, weights=(rows.weights / np.float64(mean or 1)).astype(np.float32))
    elif mean != 1:
        rows = replace(rows, weights=np.full(size, 1 / mean, np.float32))
    return rows, (total, count)

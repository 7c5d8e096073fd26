"""Where each column's values lie, judged so that a few wild ones do not count."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skdl.aliases import Features
from skdl.graph.rows import take

_SAMPLED_VALUES = 2**21
_FEWEST_SAMPLED_ROWS = 2000
_LIKE_RANGES = 20


@dataclass(frozen=True)
class Spread:
    centre: np.ndarray
    width: np.ndarray
    varies: np.ndarray


def sampled(rows: int, row_size: int) -> np.ndarray:
    """Enough rows for quantiles. Evenly spaced ones could fall in step with a season."""
    count = max(
        _SAMPLED_VALUES // row_size, min(_FEWEST_SAMPLED_ROWS, 4 * _SAMPLED_VALUES // row_size), 16
    )
    if rows <= count:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def quantiles(columns: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each level and column, a value that occurs there. NaN for a column without any."""
    ordered, counts = np.sort(columns, axis=0), np.count_nonzero(~np.isnan(columns), axis=0)
    places = np.rint(levels[:, None] * np.maximum(counts - 1, 0)).astype(np.intp)
    return np.take_along_axis(ordered, places, axis=0)


def is_graded(columns: np.ndarray) -> np.ndarray:
    """Whether each has more than two values."""
    return ((np.fmin.reduce(columns) < columns) & (columns < np.fmax.reduce(columns))).any(axis=0)


def sample_of(X: Features, rows: np.ndarray) -> np.ndarray:
    return take(X, rows).astype(np.float64)


def robust_spread(X: Features, sample: np.ndarray) -> Spread:
    """The median and interquartile range of the sample, or a wider range where that is small."""
    levels = np.array([0.5, 0.25, 0.75, 0.05, 0.95, 0.002, 0.998])
    centre, *bounds = np.nan_to_num(quantiles(sample, levels))
    middle, most, nearly_all = (
        high - low for low, high in zip(bounds[::2], bounds[1::2], strict=True)
    )
    width = np.maximum(middle, most / 4)
    width = np.where(middle > 0, width, np.where(most > 0, most, nearly_all))
    if not width.all():  # the sample may have missed rare values
        width = np.where(width > 0, width, ranges(X))
    varies = width > 0
    return Spread(centre, np.where(varies, width, np.maximum(np.abs(centre), 1)), varies)


def shared_spread(X: Features, sample: np.ndarray) -> Spread:
    """Each column's mean, and one width for all, so that faint columns stay faint."""
    known = ~np.isnan(sample)
    centre = sample.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    width = 2 * np.sqrt(np.mean(np.square(sample - centre), where=known)) or 1.0
    return Spread(centre, np.full_like(centre, width), ranges(X) > 0)


def shares_unit(X: Features) -> bool:
    """Whether nearly all columns that vary have like ranges, as pixels do."""
    spans = ranges(X)
    return (
        not spans.any()
        or np.quantile(spans[spans > 0], 0.1, method="lower") > spans.max() / _LIKE_RANGES
    )


def ranges(X: Features) -> np.ndarray:
    """Each column's largest value less its smallest, or zero if it has none."""
    if sparse.issparse(X):
        high, low = (each.toarray().ravel() for each in (X.nanmax(axis=0), X.nanmin(axis=0)))
    else:
        high, low = np.fmax.reduce(X), np.fmin.reduce(X)
    return np.nan_to_num(high.astype(np.float64) - low)


def channel_scaling(X: np.ndarray, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each channel over all rows and positions, and one over its deviation."""
    rows = sampled(len(X), X[0].size)
    values = X[rows].reshape(-1, channels).astype(np.float64)
    centre, deviation = values.mean(axis=0), values.std(axis=0)
    varies = deviation > 1e-7 * np.abs(centre)
    return centre, 1 / np.where(varies, deviation, np.maximum(np.abs(centre), 1))


def column_deviations(X: np.ndarray) -> np.ndarray:
    """Each column's, or the range of one with two values."""
    spans = ranges(X)
    sample = sample_of(X, sampled(*X.shape))
    graded = is_graded(sample)
    spans[graded] = np.nanstd(sample[:, graded], axis=0)
    return np.where(spans > 0, spans, np.fmax(np.abs(sample[0]), 1))

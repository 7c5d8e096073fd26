"""Piecewise-linear encodings: each column as ramps, from which a network builds any curve.

Ramps between quantiles give smooth curves. Steep ones stand where a tree finds that the target
jumps, as at a round price or a legal limit.
"""

from dataclasses import dataclass

import numpy as np

from skdl.tables.scaling import quantiles

_TREE_ROWS = 2**15
_SMALLEST_LEAF = 8


@dataclass(frozen=True)
class Ramps:
    """Ramp `k` of column `columns[c]` rises from `starts[c, k]` to `stops[c, k]`, if they differ."""

    columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def find_ramps(
    sample: np.ndarray,
    targets: np.ndarray,
    *,
    most_columns: int,
    slopes: int,
    jumps: int,
    random: np.random.Generator,
) -> Ramps | None:
    """For the columns of more than two values, or those of them that say most of the targets."""
    low, high = quantiles(sample, np.array([0.0, 1.0]))
    columns = np.flatnonzero(((low < sample) & (sample < high)).any(axis=0))
    if not len(columns):
        return None
    if len(columns) > most_columns:
        gains = [_gain(sample[:, column], targets) for column in columns]
        columns = np.sort(columns[np.argsort(gains, kind="stable")[-most_columns:]])
    # Each member gets other edges, so that their average is smoother than any one.
    inner = (np.arange(1, slopes) + random.uniform(-0.5, 0.5)) / slopes
    edges = quantiles(sample[:, columns], np.array([0.001, *inner, 0.999])).T
    rows = random.permutation(len(sample))[:_TREE_ROWS]
    steep = np.array([_jumps(sample[rows, c], targets[rows], jumps) for c in columns])
    return Ramps(
        columns, np.hstack([edges[:, :-1], steep[:, 0]]), np.hstack([edges[:, 1:], steep[:, 1]])
    )


def _gain(values: np.ndarray, targets: np.ndarray) -> float:
    """The variance of the targets that a few bins of the values explain."""
    bins = np.searchsorted(quantiles(values[:, None], np.arange(1, 6) / 6)[:, 0], values)
    counts = np.maximum(np.bincount(bins), 1)
    return sum(float((np.bincount(bins, target) ** 2 / counts).sum()) for target in targets.T)


def _jumps(values: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """The values on either side of each split that chance does not explain, then zeros."""
    from sklearn.tree import DecisionTreeRegressor

    found, known = np.zeros((2, count)), ~np.isnan(values)
    if not count or known.sum() < 2 * _SMALLEST_LEAF:
        return found
    levels, ranks = np.unique(values[known], return_inverse=True)
    noise = targets.var(axis=0).mean() / known.sum()
    tree = DecisionTreeRegressor(
        max_leaf_nodes=count + 1,
        min_samples_leaf=_SMALLEST_LEAF,
        min_impurity_decrease=SIGNIFICANCE * noise,
        random_state=0,
    ).fit(ranks[:, None], targets[known]).tree_
    below = tree.threshold[tree.children_left >= 0].astype(np.intp)
    found[:, : len(below)] = levels[below], levels[below + 1]
    return found


SIGNIFICANCE = 12.0

"""Piecewise-linear encodings: each column as ramps, from which a network builds any curve.

Ramps between quantiles give smooth curves. Steep ones stand where a tree finds that the target
jumps, as at a round price or a legal limit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skdl.tables.scaling import is_graded, quantiles

_GROUP = 16
# Groups come in multiples of this, so that folds mostly share a program.
_ROUND_GROUPS = 8
_TREE_ROWS = 2**15
_SMALLEST_LEAF = 8
# A split of pure noise seldom gains this many times the variance.
_SIGNIFICANCE = 12.0


@dataclass(frozen=True)
class Ramps:
    """Ramp `k` of group `g` rises as column `columns[g]` goes from `starts` to `stops[g, k]`.

    A column with many values has several groups. A ramp of no width is unused.
    """

    columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def find_ramps(
    sample: np.ndarray, targets: np.ndarray, seeds: Sequence[int], a_column: int, groups: int
) -> Sequence[Ramps | None]:
    """For each seed: at most `a_column` ramps for each column, and about `groups` in all."""
    columns = np.flatnonzero(is_graded(sample))
    if not len(columns):
        return [None] * len(seeds)
    if len(columns) > groups:
        gains = [_gain(sample[:, column], targets) for column in columns]
        columns = np.sort(columns[np.argsort(gains, kind="stable")[-groups:]])
    ordered = np.sort(sample[:, columns], axis=0)
    distinct = np.count_nonzero(np.diff(ordered, axis=0) > 0, axis=0)
    wanted = np.ceil(np.minimum(distinct, a_column) / _GROUP).astype(int)
    while wanted.sum() > groups:
        wanted[wanted.argmax()] -= 1
    rows = np.random.default_rng(0).permutation(len(sample))[:_TREE_ROWS]
    # Where every value gets a ramp of its own, no jump is needed.
    counts = np.where(_GROUP * wanted < distinct, _GROUP * wanted // 3, 0)
    pairs = zip(columns, counts.tolist(), strict=True)
    jumps = [_jumps(sample[rows, column], targets[rows], count) for column, count in pairs]
    spare = -wanted.sum() % _ROUND_GROUPS if wanted.sum() > _ROUND_GROUPS else 0
    found = []
    for seed in seeds:
        # Each member gets other edges, so that their average is smoother than any one.
        offset = np.random.default_rng(seed).uniform(-0.5, 0.5)
        bounds = [_bounds(*each, offset) for each in zip(ordered.T, wanted, jumps, strict=True)]
        joined = np.concatenate([*bounds, np.zeros((spare, _GROUP, 2))])
        found.append(Ramps(np.pad(columns.repeat(wanted), (0, spare)), *joined.transpose(2, 0, 1)))
    return found


def _bounds(ordered: np.ndarray, groups: int, jumps: np.ndarray, offset: float) -> np.ndarray:
    """The start and the stop of each ramp of one column, as (groups, ramps, 2)."""
    ordered, count = ordered[~np.isnan(ordered)], groups * _GROUP - len(jumps)
    edges = np.unique(ordered)
    if len(edges) > count + 1:
        levels = np.array([0.001, *(np.arange(1, count) + offset) / count, 0.999])
        edges = np.unique(ordered[np.rint(levels * (len(ordered) - 1)).astype(np.intp)])
    pairs = np.unique(np.vstack([np.column_stack([edges[:-1], edges[1:]]), jumps]), axis=0)
    parts = [pairs[at::groups] for at in range(groups)]  # so that each spans the whole column
    return np.array([np.pad(part, [(0, _GROUP - len(part)), (0, 0)]) for part in parts])


def _gain(values: np.ndarray, targets: np.ndarray) -> float:
    """The variance of the targets that a few bins of the values explain."""
    bins = np.searchsorted(quantiles(values[:, None], np.arange(1, 6) / 6)[:, 0], values)
    counts = np.maximum(np.bincount(bins), 1)
    return sum(float((np.bincount(bins, target) ** 2 / counts).sum()) for target in targets.T)


def _jumps(values: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """The values on either side of each split that chance does not explain."""
    from sklearn.tree import DecisionTreeRegressor

    known = ~np.isnan(values)
    if not count or not known.any():
        return np.zeros((0, 2))
    levels, ranks = np.unique(values[known], return_inverse=True)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=count + 1,
        min_samples_leaf=_SMALLEST_LEAF,
        min_impurity_decrease=_SIGNIFICANCE * targets.var(axis=0).mean() / known.sum(),
        random_state=0,
    )
    splits = tree.fit(ranks[:, None], targets[known]).tree_
    below = splits.threshold[splits.children_left >= 0].astype(np.intp)
    return np.column_stack([levels[below], levels[below + 1]])

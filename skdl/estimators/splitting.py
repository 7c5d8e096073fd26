"""Holds rows out for validation."""

import numpy as np

from skdl.engine import Rows
from skdl.estimators.repeats import first_copies


def hold_out(
    rows: Rows, fraction: float, seed: int, labels: np.ndarray | None = None, turns: int = 1
) -> list[tuple[Rows, Rows | None]]:
    """Training and validation rows for each turn: shuffled, and stratified if there are `labels`.

    Copies of a row stay together, and every class keeps at least one row for training. Each turn
    holds out other rows, as long as there are any.
    """
    if not fraction:
        return [(rows, None)] * turns
    index, firsts = rows.order(), first_copies(rows)
    classes = np.zeros(len(index), int) if labels is None else np.unique_inverse(labels[index])[1]
    shuffled = np.random.default_rng(seed).permutation(len(index))
    # A row and its copies form a group, which goes by the position of that first row.
    groups = shuffled[firsts[shuffled] == shuffled]
    sizes = np.bincount(firsts)[groups]
    backwards = shuffled[::-1]
    last_of_each_class = backwards[np.unique(classes[backwards], return_index=True)[1]]
    free = np.flatnonzero(~np.isin(groups, firsts[last_of_each_class]))
    if not len(free):
        raise ValueError(
            f"No row can be held out for validation from {len(index)} sample(s), as every class "
            "must stay in training. Set early_stopping=False and validation_split=0, or give X_val."
        )
    # Taking the groups that come earliest within their class gives each class its share.
    queue = free[np.argsort(_place_in_class(classes[groups], sizes)[free], kind="stable")]
    splits: list[tuple[Rows, Rows | None]] = []
    for _ in range(turns):
        middles = np.cumsum(sizes[queue]) - sizes[queue] / 2
        count = max(int(np.searchsorted(middles, round(fraction * len(index)))), 1)
        held = np.isin(firsts, groups[queue[:count]])
        splits.append((rows.subset(np.sort(index[~held])), rows.subset(np.sort(index[held]))))
        queue = np.roll(queue, -count)
    return splits


def _place_in_class(classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The share of its class's rows that come before the middle of each group."""
    totals = np.bincount(classes, sizes)
    by_class = np.argsort(classes, kind="stable")
    ends = np.empty(len(sizes))
    ends[by_class] = np.cumsum(sizes[by_class])
    return (ends - sizes / 2 - (np.cumsum(totals) - totals)[classes]) / totals[classes]

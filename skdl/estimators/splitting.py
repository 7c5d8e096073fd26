"""Holds rows out for validation."""

import numpy as np

from skdl.engine import Rows


def hold_out(
    rows: Rows, fraction: float, seed: int, labels: np.ndarray | None = None
) -> tuple[Rows, Rows | None]:
    """Training and validation rows: shuffled, and stratified if there are `labels`.

    Every class keeps at least one row for training.
    """
    if not fraction:
        return rows, None
    order = np.random.default_rng(seed).permutation(rows.order())
    groups = np.zeros(len(order), int) if labels is None else np.unique_inverse(labels)[1][order]
    counts = np.bincount(groups)
    by_group = np.argsort(groups, kind="stable")
    ranks = np.empty(len(order))
    ranks[by_group] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    # Taking the rows that come earliest within their class gives each class its share.
    earliness = np.where(ranks < counts[groups] - 1, (ranks + 0.5) / counts[groups], np.inf)
    wanted = min(max(round(fraction * len(order)), 1), np.isfinite(earliness).sum())
    if not wanted:
        raise ValueError(
            f"No row can be held out for validation from {len(order)} sample(s), as every class "
            "must stay in training. Set early_stopping=False and validation_split=0, or give X_val."
        )
    chosen = order[np.argsort(earliness, kind="stable")]
    return rows.subset(np.sort(chosen[wanted:])), rows.subset(np.sort(chosen[:wanted]))

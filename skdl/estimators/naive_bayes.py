"""Naive Bayes's weights for words, which from few texts are steadier than learned ones."""

import numpy as np
from scipy import sparse

from skdl.estimators.calibration import honest_scale
from skdl.text.sequences import TokenSequences

_FOLDS = 5


def log_count_ratios(words: sparse.csr_array, sides: np.ndarray) -> np.ndarray:
    """For each column, from the rows that fill it (Wang and Manning 2012).

    `sides` are 1 and -1 for the rows of the two classes, and 0 for rows that do not count.
    """
    counts = [
        np.bincount(words[sides == side].indices, minlength=words.shape[1]) for side in (1, -1)
    ]
    seen = counts[0] + counts[1] > 0
    first, second = (np.log((each + 1) / max(each.sum() + seen.sum(), 1)) for each in counts)
    return np.where(seen, first - second, 0)


def word_weights(X: TokenSequences, sides: np.ndarray, unknown: int, seed: int) -> np.ndarray:
    """What each id adds to the log-odds, scaled so that texts left out get honest ones."""
    values = (X.ids > unknown).astype(np.float32)
    words = sparse.csr_array((values, X.ids, X.offsets), (len(X), X.vocabulary_size), copy=True)
    words.sum_duplicates()
    words.eliminate_zeros()
    folds, left_out = (
        np.random.default_rng(seed).permutation(len(X)) % _FOLDS,
        np.zeros((len(X), 2)),
    )
    for fold in range(_FOLDS):
        left_out[folds == fold, 1] = words[folds == fold] @ log_count_ratios(
            words, sides * (folds != fold)
        )
    scale = honest_scale(left_out, (sides > 0).astype(int), np.abs(sides))
    return min(scale, 1.0) * log_count_ratios(words, sides)

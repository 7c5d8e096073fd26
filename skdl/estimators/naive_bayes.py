"""Naive Bayes's weights for words, which from few texts are steadier than learned ones."""

import numpy as np
from scipy import sparse

from skdl.estimators.calibration import honest_scale
from skdl.estimators.defaults import text
from skdl.text.sequences import TokenSequences

_FOLDS = 5
_SLOTS_PER_PAIR, _MOST_SLOTS = 8, 2**22


def log_count_ratios(words: sparse.csr_array, sides: np.ndarray) -> np.ndarray:
    """For each column, from the rows that fill it (Wang and Manning 2012).

    `sides` are 1 and -1 for the rows of the two classes, and 0 for rows that do not count.
    """
    counts = [
        np.bincount(words[sides == side].indices, minlength=words.shape[1]) for side in (1, -1)
    ]
    seen = counts[0] + counts[1] > 0
    first, second = (np.log((each + 1) / max(int(each.sum() + seen.sum()), 1)) for each in counts)
    return np.where(seen, first - second, 0)


def word_weights(
    X: TokenSequences, sides: np.ndarray, unknown: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """What each id, and each slot of pairs, adds to the log-odds.

    They are scaled so that texts left out get honest ones.
    """
    values = (X.ids > unknown).astype(np.float32)
    of_words = sparse.csr_array((values, X.ids, X.offsets), (len(X), X.vocabulary_size), copy=True)
    share = text.pair_share(len(X))
    of_pairs = _pairs(X, unknown) if share else sparse.csr_array((len(X), 1))
    words = sparse.hstack([of_words, of_pairs], format="csr")
    words.sum_duplicates()
    words.eliminate_zeros()
    shares = np.repeat([1, share], [X.vocabulary_size, of_pairs.shape[1]])
    folds = np.random.default_rng(seed).permutation(len(X)) % _FOLDS
    left_out = np.zeros((len(X), 2))
    for fold in range(_FOLDS):
        ratios = shares * log_count_ratios(words, sides * (folds != fold))
        left_out[folds == fold, 1] = words[folds == fold] @ ratios
    scale = honest_scale(left_out, (sides > 0).astype(int), np.abs(sides))
    weights = min(scale, 1.0) * shares * log_count_ratios(words, sides)
    return weights[: X.vocabulary_size], weights[X.vocabulary_size :]


def _pairs(X: TokenSequences, unknown: int) -> sparse.csr_array:
    from skdl.networks.words import pair_slots

    before, firsts = np.roll(X.ids, 1), X.offsets[:-1][X.lengths > 0]
    before[firsts] = X.ids[firsts]
    count = min(_SLOTS_PER_PAIR * len(X.ids), _MOST_SLOTS) | 1
    slots = pair_slots(before, X.ids, count)
    # A text without a known word must get no weight.
    counted = (slots != pair_slots(unknown, unknown, count)).astype(np.float32)
    return sparse.csr_array((counted, slots, X.offsets), (len(X), count), copy=True)

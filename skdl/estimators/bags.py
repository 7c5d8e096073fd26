"""Weights the columns of a bag of words by how much each says of the classes."""

import numpy as np
from scipy import sparse

from skdl.aliases import Features
from skdl.estimators import prescaling
from skdl.estimators.defaults import text
from skdl.estimators.naive_bayes import log_count_ratios

_COMMON = 0.5
_SMALLEST = 0.1
_PRIOR_ROWS = 2
_FEW_TEXTS = 5000  # from which a network learns too little to do without the full ratios


def bag_scaling(X: Features, codes: np.ndarray | None) -> prescaling.Prescaling | None:
    """`codes` number the rows' classes, with -1 for rows that do not count."""
    sizes = prescaling.for_bag(X)
    if codes is None:
        return sizes
    words = sparse.csr_array(X)
    if (codes < 0).any():
        words, codes = words[codes >= 0], codes[codes >= 0]
    counts = np.bincount(words.indices, minlength=words.shape[1])
    if codes.max() < 2:
        power = text.BAG.power if len(codes) > _FEW_TEXTS else 1
        factors = np.abs(log_count_ratios(words, 2 * codes - 1)) ** power
    else:
        factors = np.log1p(counts) * _divergences(words, codes, counts) ** text.BAG.power
        factors /= factors @ counts / max(words.nnz, 1) or 1
    # How often a column is filled says nothing of one that nearly always is.
    factors = np.where(counts > _COMMON * len(codes), 1, np.maximum(factors, _SMALLEST))
    if words.nnz > text.BAG.many_entries:
        factors[counts < 2] = 0
    return np.zeros(1), (factors if sizes is None else factors * sizes[1]).astype(np.float32)


def _divergences(words: sparse.csr_array, codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Kullback-Leibler's, of the classes' shares among a column's rows from those among all."""
    filled = sparse.csr_array((np.ones(words.nnz), words.indices, words.indptr), words.shape)
    classes = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    pairs = (classes @ filled).tocoo()
    usual = (np.bincount(codes) / len(codes))[pairs.row]
    shares = (pairs.data + _PRIOR_ROWS * usual) / (counts[pairs.col] + _PRIOR_ROWS)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(pairs.col, values, len(counts))

    # The classes that a column never meets all shrink alike, so no dense table is needed.
    of_absent = (1 - total(shares)) * np.log(_PRIOR_ROWS / (counts + _PRIOR_ROWS))
    return np.maximum(total(shares * np.log(shares / usual)) + of_absent, 0)

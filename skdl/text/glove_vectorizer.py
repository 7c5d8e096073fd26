"""Raw text to one pooled word vector a row, for any estimator."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from skdl.checks import check_choice
from skdl.text.base import SHARED_PARAMETERS, BaseVectorizer, count_matrix, document_frequencies
from skdl.text.sequences import TokenSequences

POOLINGS = ("mean", "max", "tfidf")


@dataclass(kw_only=True, repr=False, eq=False)
class GloveVectorizer(BaseVectorizer):
    __doc__ = f"""Turn each text into one float32 vector, pooled from its tokens' vectors.

    Tokens without a vector are skipped, and a text that has no others gives zeros. A fitted
    vectorizer holds the vectors that it needs, so its pickle works without the vector file.

    Parameters
    ----------
    vectors : str, path or gensim.models.KeyedVectors, default="glove-wiki-gigaword-100"
        Pretrained word vectors: a gensim-data name, which is downloaded once, or a GloVe, word2vec
        or fastText ``.vec`` file.
    {SHARED_PARAMETERS}
    pooling : {{"mean", "max", "tfidf"}}, default="mean"
        The mean of the tokens' vectors, their maximum in each dimension, or their mean weighted
        by inverse document frequency in the training texts, smoothed as in `TfidfVectorizer`.

    Attributes
    ----------
    vocabulary_ : mapping of str to int
        The id of each known word.
    coverage_ : float
        The share of the training texts' running words that have a vector, punctuation aside.
    idf_ : ndarray of float32 or None
        The weight of each id under ``pooling="tfidf"``, else None.
    """

    vectors: Any = "glove-wiki-gigaword-100"
    pooling: str = "mean"

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Learn the vocabulary and weights of the texts `X`. `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> np.ndarray:
        """Fit to the texts `X` and return their vectors. `y` is ignored."""
        return self._pool(self._fit(X))

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Return a vector for each text of `X`: a list, array, Series or one-column DataFrame."""
        return self._pool(self._sequences_of(X))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return ``glovevectorizer0``, ``glovevectorizer1``, ... `input_features` is ignored."""
        check_is_fitted(self, "vocabulary_")
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self.vocabulary_.dim or 0)], dtype=object)

    def _fit(self, X: Any) -> TokenSequences:
        pooling = check_choice("pooling", self.pooling, POOLINGS)
        if self.vectors is None:
            raise ValueError(
                "vectors must be a gensim-data name, a path or KeyedVectors, not None."
            )
        sequences, vocabulary, coverage = self._learn(X)
        idf = None
        if pooling == "tfidf":
            texts_with = document_frequencies(sequences.ids, sequences.offsets, vocabulary.size)
            idf = (np.log((1 + len(sequences)) / (1 + texts_with)) + 1).astype(np.float32)
        self.vocabulary_, self.coverage_, self.idf_ = vocabulary, coverage, idf
        return sequences

    def _pool(self, sequences: TokenSequences) -> np.ndarray:
        pooling = check_choice("pooling", self.pooling, POOLINGS)
        counts = count_matrix(sequences.ids, sequences.offsets, sequences.vocabulary_size)
        counts.data *= self.vocabulary_.has_vector(counts.indices)
        counts.eliminate_zeros()
        if pooling == "tfidf":
            if self.idf_ is None:
                raise ValueError("pooling was set to 'tfidf' after fit. Fit again.")
            counts.data *= self.idf_[counts.indices]
        used, columns = np.unique(counts.indices, return_inverse=True)
        weights = csr_array((counts.data, columns, counts.indptr), (len(sequences), len(used)))
        vectors = self.vocabulary_.vectors(used)
        return _maximum(weights, vectors) if pooling == "max" else _mean(weights, vectors)


def _mean(weights: csr_array, vectors: np.ndarray) -> np.ndarray:
    # Every weight is at least 1, so the floor touches only empty rows.
    return (weights @ vectors) / np.maximum(weights.sum(axis=1), 1)[:, None]


def _maximum(weights: csr_array, vectors: np.ndarray) -> np.ndarray:
    pooled = np.zeros((weights.shape[0], vectors.shape[1]), np.float32)
    starts = weights.indptr
    for row in np.flatnonzero(np.diff(starts)):
        pooled[row] = vectors[weights.indices[starts[row] : starts[row + 1]]].max(axis=0)
    return pooled

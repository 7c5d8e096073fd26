"""Raw text to rows of word ids, for the networks."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Self

from sklearn.utils.validation import check_is_fitted

from skdl.checks import check_integer
from skdl.text.base import SHARED_PARAMETERS, BaseVectorizer
from skdl.text.sequences import MAX_ID, TokenSequences


@dataclass(kw_only=True, repr=False, eq=False)
class SequenceVectorizer(BaseVectorizer):
    __doc__ = f"""Turn texts into `TokenSequences`: word ids that carry their vectors along.

    Id 0 is padding and id 1 an unknown word. A fitted vectorizer holds the vectors that it needs,
    so its pickle works without the vector file.

    Parameters
    ----------
    vectors : str, path, gensim.models.KeyedVectors or None, default=None
        Pretrained word vectors: a gensim-data name such as ``"glove-wiki-gigaword-100"``, or a
        GloVe, word2vec or fastText ``.vec`` file. With None the network learns its own.
    {SHARED_PARAMETERS}
    max_length : int or None, default=None
        Keep only this many tokens from the start of each text. None cuts nothing.
    max_words : int or None, default=None
        The most words in the vocabulary. The most frequent training words are taken first, and
        the vectors' words fill any room that is left.
    min_df : int or float, default=1
        Leave out training words that are in fewer texts than this or, for a float, in a smaller
        share of them. Those among the `pretrained_words` stay known.

    Attributes
    ----------
    vocabulary_ : mapping of str to int
        The id of each known word.
    coverage_ : float or None
        The share of the training texts' running words that have a vector, punctuation aside.
        None without vectors.

    Examples
    --------
    >>> vectorizer = SequenceVectorizer().fit(["good film", "good plot"])
    >>> sequences = vectorizer.transform(["Good new film", "plot"])
    >>> sequences.padded().tolist()
    [[2, 1, 3], [4, 0, 0]]
    >>> vectorizer.inverse_transform(sequences)
    [['good', '<unk>', 'film'], ['plot']]
    """

    max_length: int | None = None
    max_words: int | None = None
    min_df: int | float = 1

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Learn the vocabulary of the texts `X`. `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> TokenSequences:
        """Learn the vocabulary of the texts `X` and return their ids. `y` is ignored."""
        max_length = _check_limit("max_length", self.max_length)
        sequences, self.vocabulary_, self.coverage_ = self._learn(
            X, _check_min_df(self.min_df), _check_limit("max_words", self.max_words)
        )
        return sequences.truncated(max_length) if max_length else sequences

    def transform(self, X: Iterable[str]) -> TokenSequences:
        """Return the ids of `X`: a list, array, Series or one-column DataFrame of texts."""
        max_length = _check_limit("max_length", self.max_length)
        sequences = self._sequences_of(X)
        return sequences.truncated(max_length) if max_length else sequences

    def inverse_transform(self, X: Iterable[Iterable[int]]) -> list[list[str]]:
        """Return the tokens of each row of ids, padded or not. An unknown word is ``"<unk>"``."""
        check_is_fitted(self, "vocabulary_")
        rows = X if isinstance(X, TokenSequences) else TokenSequences.from_ids(X)
        foreign = rows.fingerprint not in (None, self.vocabulary_.fingerprint)
        if foreign or rows.ids.max(initial=0) >= self.vocabulary_.size:
            raise ValueError(
                "X holds ids of another vocabulary. Give it to the vectorizer that made it."
            )
        return [list(map(self.vocabulary_.word_of, row.tolist())) for row in rows]


def _check_limit(name: str, value: object) -> int | None:
    return None if value is None else check_integer(name, value, 1, MAX_ID)


def _check_min_df(value: object) -> int | float:
    if isinstance(value, Integral) or not isinstance(value, Real):
        return check_integer("min_df", value)
    if not 0 <= float(value) <= 1:
        raise ValueError(f"min_df must be an integer, or a share from 0 to 1; got {value!r}.")
    return float(value)

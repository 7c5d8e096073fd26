"""What the two vectorizers share: learning a vocabulary, and turning texts into its ids."""

import copy
import warnings
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skdl.aliases import Config
from skdl.checks import check_flag, check_integer
from skdl.sequences import offsets_of
from skdl.storage import VersionedEstimator
from skdl.text.sequences import TokenSequences
from skdl.text.table import VectorTable
from skdl.text.texts import check_texts, tag_as_text_vectorizer
from skdl.text.tokenizer import Tokenizer, split_chunks
from skdl.text.vectors import file_stamp, is_keyed_vectors, open_table
from skdl.text.vocabulary import Vocabulary

LOW_COVERAGE = 0.25

# Part of both vectorizers' docstrings, and indented as they are.
SHARED_PARAMETERS = """pretrained_words : int or None, default=100_000
        How many of the vectors' first (most frequent) words are known even if no training text
        has them. None keeps all. Training words get their vector wherever in the file it is.
    lowercase : bool, default=True
        Lowercase the texts first. Turn it off for cased vectors.
    tokenizer : callable or None, default=None
        A function from a text to a list of strings. None splits as GloVe's corpus was split.
""".rstrip()


class _PackedIds(dict[str, bytes]):
    """The ids of each chunk, worked out once, as bytes because those join fastest."""

    def __init__(self, tokenize: Callable[[str], list[str]], id_of: Callable[[str], int]) -> None:
        self.tokenize, self.id_of = tokenize, id_of

    def __missing__(self, chunk: str) -> bytes:
        packed = self[chunk] = array("i", map(self.id_of, self.tokenize(chunk))).tobytes()
        return packed


@dataclass(kw_only=True, repr=False, eq=False)
class BaseVectorizer(TransformerMixin, VersionedEstimator):
    vectors: Any = None
    pretrained_words: int | None = 100_000
    lowercase: bool = True
    tokenizer: Callable[[str], Iterable[str]] | None = None

    def _learn(
        self, X: Any, min_df: int | float = 1, max_words: int | None = None
    ) -> tuple[TokenSequences, Vocabulary, float | None]:
        """The training texts' ids, their vocabulary and its coverage. Sets nothing on self."""
        head_size = self.pretrained_words
        if head_size is not None:
            head_size = check_integer("pretrained_words", head_size, 0)
        self._check_tokenizing()
        texts = check_texts(X)
        if not texts:
            raise ValueError("X holds no texts; fit needs at least one.")
        table = None if self.vectors is None else open_table(self.vectors)
        index = {} if table is None else table.index
        head_size = len(index) if head_size is None else min(head_size, len(index))

        first_seen: dict[str, int] = defaultdict(count().__next__)
        ids, offsets = self._tokenize(texts, index.get, first_seen.__getitem__)
        words = list(first_seen)
        counts = np.bincount(ids, minlength=len(words)).tolist()
        coverage = None if table is None else _measure_coverage(words, counts, table)

        eligible: Iterable[int] = range(len(words))
        if min_df != 1 or isinstance(min_df, float):
            needed = min_df * len(texts) if isinstance(min_df, float) else min_df
            texts_with = document_frequencies(ids, offsets, len(words))
            eligible = np.flatnonzero(texts_with >= needed - 1e-9).tolist()
        ranked = sorted((-counts[id_], words[id_]) for id_ in eligible)
        kept = [word for _, word in ranked[:max_words]]
        if max_words is not None:
            head_size = _head_size_within(max_words, head_size, kept, index)
        vocabulary = Vocabulary(table, head_size, kept)

        if table is not None and len(kept) < len(words):
            # Without a word such as "well-made", its parts are tokens instead.
            return self._encode(texts, vocabulary), vocabulary, coverage
        final_ids = np.fromiter(map(vocabulary.id_of, words), np.int32, len(words))
        sequences = TokenSequences(final_ids[ids], offsets, vocabulary.size, None, vocabulary)
        return sequences, vocabulary, coverage

    def _sequences_of(self, X: Any) -> TokenSequences:
        if not hasattr(self, "vocabulary_"):  # the check alone costs as much as a sentence
            check_is_fitted(self, "vocabulary_")
        self._check_tokenizing()
        return self._encode(check_texts(X), self.vocabulary_)

    def _encode(self, texts: list[str], vocabulary: Vocabulary) -> TokenSequences:
        ids, offsets = self._tokenize(texts, vocabulary.rank, vocabulary.id_of)
        return TokenSequences(ids, offsets, vocabulary.size, None, vocabulary)

    def _check_tokenizing(self) -> None:
        check_flag("lowercase", self.lowercase)
        if self.tokenizer is not None and not callable(self.tokenizer):
            raise ValueError(
                "tokenizer must be None or a function from a text to a list of strings; "
                f"got {self.tokenizer!r}."
            )

    def _tokenize(
        self, texts: list[str], rank: Callable[[str], int | None], id_of: Callable[[str], int]
    ) -> tuple[np.ndarray, np.ndarray]:
        split: Callable[[str], list[str]] = split_chunks
        packed = _PackedIds(Tokenizer(rank), id_of)
        if self.tokenizer is not None:
            split, packed = self._call_tokenizer, _PackedIds(lambda token: [token], id_of)
        cased = (text.lower() for text in texts) if self.lowercase else texts
        rows = [b"".join(map(packed.__getitem__, split(text))) for text in cased]
        return np.frombuffer(b"".join(rows), np.int32), offsets_of([len(r) // 4 for r in rows])

    def _call_tokenizer(self, text: str) -> list[str]:
        result = self.tokenizer(text)  # type: ignore[misc]
        if isinstance(result, Iterable) and not isinstance(result, str):
            result = list(result)
            if all(isinstance(token, str) for token in result):
                return result
        raise ValueError(f"tokenizer must return a list of strings; got {result!r:.60}.")

    def __sklearn_tags__(self) -> Tags:
        return tag_as_text_vectorizer(super().__sklearn_tags__())

    def __sklearn_clone__(self) -> Any:
        if not is_keyed_vectors(self.vectors):
            return super().__sklearn_clone__()
        # Clones share the table, which scikit-learn would copy for every fold.
        bare = copy.copy(self).set_params(vectors=None)
        return bare.__sklearn_clone__().set_params(vectors=self.vectors)

    def __getstate__(self) -> Config:
        state = super().__getstate__()
        # A pipeline's memory knows a step by its pickle, which must change when the file does.
        if "vocabulary_" not in state and (stamp := file_stamp(self.vectors)):
            state["_file_stamp"] = stamp
        return state

    def __setstate__(self, state: Config) -> None:
        super().__setstate__({name: v for name, v in state.items() if name != "_file_stamp"})


def document_frequencies(ids: np.ndarray, offsets: np.ndarray, size: int) -> np.ndarray:
    """For each id below `size`, the number of rows that hold it."""
    return np.bincount(count_matrix(ids, offsets, size).indices, minlength=size)


def count_matrix(ids: np.ndarray, offsets: np.ndarray, size: int) -> csr_array:
    """How often each row holds each id."""
    ones = np.ones(len(ids), np.float32)
    counts = csr_array((ones, ids.copy(), offsets.copy()), shape=(len(offsets) - 1, size))
    counts.sum_duplicates()
    return counts


def _head_size_within(max_words: int, limit: int, kept: list[str], index: dict[str, int]) -> int:
    """How many of the vectors' first words fit beside the kept training words."""
    size = max_words - len(kept)
    for row in sorted(index[word] for word in kept if word in index):
        size += row <= size  # a training word among them takes no further room
    return min(size, limit)


def _measure_coverage(words: list[str], counts: list[int], table: VectorTable) -> float:
    total = found = 0
    for word, uses in zip(words, counts, strict=True):
        # Punctuation is found in any language, so it would hide a mismatch.
        if word.isalnum() or any(map(str.isalnum, word)):
            total += uses
            found += uses * (word in table.index)
    coverage = found / max(total, 1)
    if coverage < LOW_COVERAGE:
        warnings.warn(
            f"Only {coverage:.1%} of the {total:,} words in the texts are in the vectors. Check "
            "that the vectors are for this language, and that `lowercase` suits them.",
            stacklevel=4,
        )
    return coverage

"""The words that a fitted vectorizer knows, with their ids and vectors."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from skdl.aliases import Config
from skdl.text.table import VectorTable, check_finite

UNKNOWN_ID = 1
UNKNOWN_WORD = "<unk>"
FIRST_WORD_ID = 2


class Vocabulary(Mapping[str, int]):
    """A read-only mapping from word to id.

    After padding (0) and the unknown word (1) come the first words of the vectors, then the other
    training words that have a vector, in the order of the vectors, and last those that have none.
    """

    def __init__(self, table: VectorTable | None, head_size: int, training: list[str]) -> None:
        """Take the first `head_size` words of `table`, and all the words of `training`."""
        if table is None:
            table = VectorTable([], np.empty((0, 0), np.float32))
        index = table.index
        rows = sorted(row for word in training if (row := index.get(word, -1)) >= head_size)
        lacking = [word for word in training if word not in index]
        self._head = table.head(head_size)
        self._tail_words = [table.words[row] for row in rows] + lacking
        self._tail_vectors = check_finite(table.vectors[rows])
        zeros = np.zeros((len(lacking), table.vectors.shape[1]), np.float32)
        self.fingerprint = self._head.fingerprint(
            self._tail_words, np.concatenate([self._tail_vectors, zeros])
        )

    @property
    def size(self) -> int:
        """The number of ids, padding and the unknown word included."""
        return self._tail_start + len(self._tail_words)

    @property
    def dim(self) -> int | None:
        """The length of a vector, or None without vectors."""
        return self._tail_vectors.shape[1] or None

    @cached_property
    def _tail_start(self) -> int:
        return FIRST_WORD_ID + len(self._head.words)

    @cached_property
    def _vectors_end(self) -> int:
        return self._tail_start + len(self._tail_vectors)

    @cached_property
    def _tail_ids(self) -> dict[str, int]:
        return {word: id_ for id_, word in enumerate(self._tail_words, self._tail_start)}

    def id_of(self, word: str) -> int:
        """The id of `word`, or that of the unknown word."""
        row = self._head.index.get(word)
        return self._tail_ids.get(word, UNKNOWN_ID) if row is None else row + FIRST_WORD_ID

    def word_of(self, id_: int) -> str:
        """The inverse of `id_of`."""
        if id_ >= self._tail_start:
            return self._tail_words[id_ - self._tail_start]
        return UNKNOWN_WORD if id_ == UNKNOWN_ID else self._head.words[id_ - FIRST_WORD_ID]

    def rank(self, word: str) -> int | None:
        """A number that is lower for more frequent words, or None for a word with no vector."""
        id_ = self.id_of(word)
        return id_ if FIRST_WORD_ID <= id_ < self._vectors_end else None

    def has_vector(self, ids: np.ndarray) -> np.ndarray:
        """A mask of the ids whose words are in the vectors."""
        return (ids >= FIRST_WORD_ID) & (ids < self._vectors_end)

    def vectors(self, ids: np.ndarray | None = None) -> np.ndarray:
        """The vectors of `ids`, by default of all ids, with zeros where there is none."""
        shape = (self.size,) if ids is None else np.shape(ids)
        vectors = np.zeros((*shape, self._tail_vectors.shape[1]), np.float32)
        parts = (FIRST_WORD_ID, self._head.vectors), (self._tail_start, self._tail_vectors)
        for start, part in parts:
            if ids is None:
                vectors[start : start + len(part)] = part
            else:
                rows = np.asarray(ids, np.int64) - start
                inside = (rows >= 0) & (rows < len(part))
                vectors[inside] = part[rows[inside]]
        return vectors

    def __getitem__(self, word: str) -> int:
        if (id_ := self.id_of(word)) == UNKNOWN_ID:
            raise KeyError(word)
        return id_

    def __iter__(self) -> Iterator[str]:
        return chain(self._head.words, self._tail_words)

    def __len__(self) -> int:
        return self.size - FIRST_WORD_ID

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} words>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Vocabulary":
        return self

    def __getstate__(self) -> Config:
        # One JSON string pickles far faster than a list of words, above all in joblib.
        return {
            "head_words": self._head.words_json,
            "head_vectors": self._head.vectors,
            "tail_words": json.dumps(self._tail_words),
            "tail_vectors": self._tail_vectors,
            "fingerprint": self.fingerprint,
        }

    def __setstate__(self, state: Config) -> None:
        self._head = VectorTable(json.loads(state["head_words"]), state["head_vectors"])
        self._tail_words = json.loads(state["tail_words"])
        self._tail_vectors = state["tail_vectors"]
        self.fingerprint = state["fingerprint"]

"""Words with their vectors, in the order of their source: most frequent first."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(eq=False, repr=False)
class VectorTable:
    words: list[str]
    vectors: np.ndarray
    _last_head: "VectorTable | None" = field(default=None, init=False)

    @cached_property
    def index(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def words_json(self) -> str:
        return json.dumps(self.words, default=str)

    def head(self, count: int) -> "VectorTable":
        """The first rows, safe from later changes. Every fold of a search shares one head."""
        words, head = self.words[:count], self._last_head
        if head is None or len(head.words) != len(words):
            vectors = check_finite(self.vectors[:count])
            if self.vectors.flags.writeable or not words:
                vectors = vectors.copy()
            else:
                # Hides the map, which joblib would send by the name of a file that may be gone.
                vectors = np.asarray(vectors.data)
            head = self._last_head = VectorTable(words, vectors)
        return head

    def fingerprint(self, more_words: list[str], more_vectors: np.ndarray) -> str:
        """A digest of this table with more rows below it, whichever part a row is in."""
        words, vectors = (digest.copy() for digest in self._digests)
        words.update(_json_items(json.dumps(more_words)))
        vectors.update(more_vectors)
        return hashlib.sha256(words.digest() + vectors.digest()).hexdigest()[:32]

    @cached_property
    def _digests(self) -> tuple[Any, Any]:
        return hashlib.sha256(_json_items(self.words_json)), hashlib.sha256(self.vectors.data)


def check_finite(vectors: np.ndarray) -> np.ndarray:
    vectors = np.ascontiguousarray(vectors, np.float32)
    if not np.isfinite(vectors).all():
        raise ValueError("vectors holds NaN or infinity. Remove or repair those words.")
    return vectors


def _json_items(array: str) -> bytes:
    """The inside of a JSON array, in a form that can be concatenated."""
    return b"" if array == "[]" else f"{array[1:-1]}, ".encode()

"""Ragged rows of an encoder's vectors, one for each token."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from skdl.sequences import VectorSequences


@dataclass(frozen=True, eq=False, repr=False)
class TokenVectors(VectorSequences):
    """One vector for each token of each text, stored without padding.

    `ContextualVectorizer` makes these. They are immutable, and scikit-learn can split them by row.
    An integer index gives that text's vectors; a slice, a mask or an array of integers gives
    `TokenVectors`. Only `padded` makes one array of them.

    Parameters
    ----------
    values : ndarray of float16, shape (n_tokens, n_channels)
        The vectors of all texts, one text after another.
    offsets : ndarray of int64, shape (n_rows + 1,)
        Row ``i`` is ``values[offsets[i]:offsets[i + 1]]``.
    ids : ndarray of int32, shape (n_tokens,)
        The encoder's id of the token behind each vector.
    fingerprint : str
        Equal exactly when the vectors come from the same weights and tokenizer.
    """

    ids: np.ndarray
    fingerprint: str

    _entry_fields = ("values", "ids")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze("ids", np.int32)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "TokenVectors hold a vector for each token, and this step needs an array. Give them "
            "straight to a skdl network, use ContextualVectorizer(pooling='mean') for one vector "
            "a text, or call their `padded` method."
        )

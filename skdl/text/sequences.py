"""Ragged rows of word ids that carry their vocabulary to the next pipeline step."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from skdl.checks import check_integer
from skdl.sequences import Sequences, offsets_of

if TYPE_CHECKING:
    from skdl.text.vocabulary import Vocabulary

MAX_ID = np.iinfo(np.int32).max - 1

_OTHER_WAYS = (
    "For columns of numbers, use GloveVectorizer or TfidfVectorizer. If your own model expects "
    "ids, call `padded()`, or add the step FunctionTransformer(TokenSequences.padded)."
)


@dataclass(frozen=True, eq=False, repr=False)
class TokenSequences(Sequences):
    """Rows of word ids, stored without padding.

    `SequenceVectorizer` and `TokenSequences.from_ids` make these. They are immutable, and
    scikit-learn can split them by row. An integer index gives that row's ids; a slice, a mask or
    an array of integers gives `TokenSequences`. Only `padded` makes one array of them, so that
    no step takes ids for quantities by accident.

    Parameters
    ----------
    ids : ndarray of int32
        The ids of all rows, one row after another. Id 0 is padding and never appears.
    offsets : ndarray of int64, shape (n_rows + 1,)
        Row ``i`` is ``ids[offsets[i]:offsets[i + 1]]``.
    vocabulary_size : int
        The number of rows of an embedding table for these ids, padding included.
    max_length : int or None, default=None
        The padded width, which no row exceeds. None pads to the longest row.
    vocabulary : Vocabulary or None, default=None
        The words and vectors that the ids stand for, where they are known.
    """

    ids: np.ndarray
    offsets: np.ndarray
    vocabulary_size: int
    max_length: int | None = None
    vocabulary: "Vocabulary | None" = None

    ndim = 2
    dtype = np.dtype(np.int32)
    _entry_fields = ("ids",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze("ids", np.int32)

    @classmethod
    def from_ids(cls, lists: Iterable[Any], vocabulary_size: int | None = None) -> "TokenSequences":
        """Wrap ids made elsewhere, such as those of ``keras.datasets.imdb``.

        Parameters
        ----------
        lists : iterable of sequences of int
            One sequence a row, of any length. Zeros are padding and are dropped.
        vocabulary_size : int or None, default=None
            One more than the largest possible id. None takes the largest id in `lists`.

        Returns
        -------
        TokenSequences
        """
        if isinstance(lists, str | bytes) or not isinstance(lists, Iterable):
            raise ValueError(f"lists must hold one list of ids a row; got {type(lists).__name__}.")
        rows = np.asarray(lists) if hasattr(lists, "columns") else lists
        checked = [_check_row(row, number) for number, row in enumerate(rows)]
        ids = np.concatenate([np.empty(0, np.int32), *checked])
        size = int(ids.max(initial=0)) + 1
        if vocabulary_size is not None:
            size = check_integer("vocabulary_size", vocabulary_size, size, MAX_ID + 1)
        return cls(ids, offsets_of([len(row) for row in checked]), size)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the padded array."""
        return len(self), self.max_length or int(self.lengths.max(initial=1))

    @property
    def embedding_dim(self) -> int | None:
        """The length of a word's vector, or None without vectors."""
        return None if self.vocabulary is None else self.vocabulary.dim

    @property
    def fingerprint(self) -> str | None:
        """Equal exactly when ids mean the same words and vectors. None for `from_ids`."""
        return None if self.vocabulary is None else self.vocabulary.fingerprint

    def embedding_matrix(self, ids: np.ndarray | None = None) -> np.ndarray | None:
        """A new float32 array with the vector of each id, or None without vectors.

        Padding, the unknown word and training words that the vectors lack have zero rows.

        Parameters
        ----------
        ids : ndarray of int or None, default=None
            Give only the rows of these ids. None gives all `vocabulary_size` rows.
        """
        if self.vocabulary is None or self.vocabulary.dim is None:
            return None
        return self.vocabulary.vectors(ids)

    def padded(self, width: int | None = None) -> np.ndarray:
        """An int32 array of shape ``(n_rows, width)``, cut or padded with zeros on the right.

        Parameters
        ----------
        width : int or None, default=None
            None takes `max_length` or, without one, the length of the longest row.
        """
        width = self.shape[1] if width is None else check_integer("width", width)
        kept = self.truncated(width)
        padded = np.zeros((len(self), width), np.int32)
        padded[np.arange(width) < kept.lengths[:, None]] = kept.ids
        return padded

    def truncated(self, max_length: int) -> "TokenSequences":
        """The first `max_length` ids of each row."""
        max_length = check_integer("max_length", max_length)
        lengths = self.lengths
        if lengths.max(initial=0) <= max_length:
            return replace(self, max_length=max_length)
        kept = self._gather(self.offsets[:-1], np.minimum(lengths, max_length))
        return replace(kept, max_length=max_length)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        # Not a ValueError, whose message ColumnTransformer would replace with its own.
        raise TypeError(
            "TokenSequences hold word ids, which would pass for quantities in an array. Give them "
            f"straight to a skdl network. {_OTHER_WAYS}"
        )

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # ColumnTransformer and FeatureUnion join their results even if there is only one.
        axis = kwargs.get("axis", args[1] if len(args) > 1 else 0)
        if func is np.hstack or (func is np.concatenate and axis in (1, -1)):
            if len(args[0]) == 1:
                return self
            raise ValueError(
                "TokenSequences cannot be joined with other columns, because a network would take "
                f"their word ids for quantities. {_OTHER_WAYS}"
            )
        return self.ids.__array_function__(func, (np.ndarray,), args, kwargs)

    def __repr__(self) -> str:
        return (
            f"<TokenSequences of shape {self.shape} with {len(self.ids):,} tokens, "
            f"vocabulary_size={self.vocabulary_size}, embedding_dim={self.embedding_dim}>"
        )


def _check_row(row: Any, number: int) -> np.ndarray:
    try:
        ids = np.asarray(list(row) if getattr(row, "dtype", None) == np.dtype(object) else row)
    except ValueError:  # lists within the row
        ids = np.asarray(row, object)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise ValueError(
            f"Row {number} of lists must be a list of integer ids; got {row!r:.60}. "
            "For raw text use SequenceVectorizer."
        )
    if ids.size and not 0 <= ids.min() <= ids.max() <= MAX_ID:
        raise ValueError(f"Row {number} of lists has an id outside 0 to {MAX_ID:,} (the limit).")
    ids = ids.astype(np.int32)
    return ids[ids != 0]

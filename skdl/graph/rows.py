"""The kinds of input that a graph takes, and how rows are picked from each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skdl.aliases import Shape, Source
from skdl.graph.operation import Packed


@dataclass(frozen=True)
class Ragged:
    """Rows of unequal length, end to end: token ids, a sparse matrix's entries, or vectors."""

    ids: Any  # None for vectors
    offsets: np.ndarray
    width: int
    values: Any = None  # None for tokens
    fill: float = 0.0  # what a model takes for padding among vectors

    @classmethod
    def from_csr(cls, matrix: Any) -> "Ragged":
        return cls(matrix.indices, matrix.indptr, matrix.shape[1], matrix.data)

    @classmethod
    def from_tokens(cls, ids: "np.ndarray | Ragged") -> "Ragged":
        """Token ids without their padding."""
        if isinstance(ids, Ragged):
            return ids
        offsets = np.concatenate([[0], np.count_nonzero(ids, axis=1).cumsum()])
        return cls(ids[ids != 0].astype(np.int64), offsets, ids.shape[1])

    @property
    def shape(self) -> Shape:
        return len(self.offsets) - 1, self.width, *self.entry_shape

    @property
    def entry_shape(self) -> Shape:
        return self.values.shape[1:] if self.ids is None else ()

    @property
    def form(self) -> Packed | None:
        """What a graph must allow, if the rows are to reach it without padding."""
        if self.ids is None:
            return Packed.VECTORS if np.isnan(self.fill) else None
        return Packed.IDS if self.values is None else Packed.SPARSE

    def lengths(self, index: np.ndarray) -> np.ndarray:
        return self.offsets[index + 1] - self.offsets[index]


def take(source: Source, index: np.ndarray) -> np.ndarray:
    """The chosen rows as a dense array. Ragged ones are padded or cut on the right."""
    if not isinstance(source, Ragged):
        return source[index].toarray() if sparse.issparse(source) else source[index]
    lengths = np.minimum(source.lengths(index), source.width)
    rows = np.repeat(np.arange(len(index)), lengths)
    places = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
    entries, dtype = (source.values, np.float32) if source.ids is None else (source.ids, np.int32)
    padded = np.full((len(index), *source.shape[1:]), source.fill, dtype)
    padded[rows, places] = entries[source.offsets[index][rows] + places]
    return padded


def is_mostly_zeros(x: Source) -> bool:
    """Whether x is sparse, or is a wide array such as `toarray` makes of word counts."""
    if not isinstance(x, np.ndarray) or x.ndim != 2 or x.shape[1] < 512 or x.dtype == np.float16:
        return sparse.issparse(x)
    sample = x[:: len(x) // 128 + 1]
    return bool(np.count_nonzero(sample) < sample.size / 50)


def fitted_to(source: Source, row_shape: tuple[int | None, ...]) -> Source | None:
    """The rows with a last axis of one added or dropped, as in Keras. None if they do not fit."""
    if isinstance(source, Ragged):
        return source if len(row_shape) and row_shape[1:] == source.entry_shape else None
    if isinstance(source, np.ndarray):
        if source.shape[len(row_shape) + 1 :] == (1,):
            source = source[..., 0]
        elif row_shape[source.ndim - 1 :] == (1,):
            source = source[..., None]
    sizes = zip(row_shape, source.shape[1:], strict=False)
    fits = source.ndim == len(row_shape) + 1 and all(want in (None, size) for want, size in sizes)
    return source if fits else None


def check_ids(source: Source, vocabulary_size: int) -> None:
    """XLA would silently clip an id that has no embedding."""
    if sparse.issparse(source):
        raise ValueError("An Embedding layer needs word ids, but X is a sparse matrix.")
    ids = source.ids if isinstance(source, Ragged) else source
    if ids.size and not 0 <= ids.min() <= ids.max() < vocabulary_size:
        raise ValueError(
            f"X holds ids from {ids.min()} to {ids.max()}, but the Embedding layer has rows for "
            f"0 to {vocabulary_size - 1}. Encode all data with the same vocabulary."
        )

"""Rows of unequal length, stored end to end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

_FLOATS = (np.float16, np.float32, np.float64)


class Sequences:
    """What all kinds of ragged rows share: they are immutable, and can be split by row.

    A subclass is a frozen dataclass. Its fields named in `_entry_fields` are arrays with one item
    for each entry, and row ``i`` of each is ``array[offsets[i]:offsets[i + 1]]``.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _entry_fields: ClassVar[tuple[str, ...]]
    offsets: np.ndarray

    def _freeze(self, name: str, dtype: type | None = None) -> None:
        view: np.ndarray = np.asarray(getattr(self, name), dtype=dtype).view()
        view.flags.writeable = False
        object.__setattr__(self, name, view)

    def __post_init__(self) -> None:
        self._freeze("offsets", np.int64)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def lengths(self) -> np.ndarray:
        """The number of entries in each row."""
        return self.offsets[1:] - self.offsets[:-1]

    def _gather(self, starts: np.ndarray, lengths: np.ndarray) -> Self:
        """New rows, of `lengths` entries from each of `starts`."""
        offsets = offsets_of(lengths)
        positions = np.repeat(starts - offsets[:-1], lengths)
        positions += np.arange(offsets[-1])
        entries = {name: getattr(self, name)[positions] for name in self._entry_fields}
        return replace(self, offsets=offsets, **entries)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        kind = type(self).__name__
        if isinstance(key, tuple):  # scikit-learn asks for X[rows, ...]
            if len(key) < 2 or not all(map(_selects_all, key[1:])):
                raise IndexError(f"{kind} are indexed by row; call their `padded` for columns.")
            key = key[0]
        starts, stops = self.offsets[:-1][key], self.offsets[1:][key]
        if starts.ndim == 0:
            return getattr(self, self._entry_fields[0])[starts:stops]
        if starts.ndim > 1:
            raise IndexError(f"Rows of {kind} are chosen by a one-dimensional index.")
        return self._gather(starts, stops - starts)


@dataclass(frozen=True, eq=False, repr=False)
class VectorSequences(Sequences):
    """Rows of vectors, such as the steps of series, stored without padding.

    They are immutable, and scikit-learn can split them by row. An integer index gives that row as
    an array of shape (time, channels); a slice, a mask or an array of integers gives
    `VectorSequences`. Only `padded` makes one array of them.

    Parameters
    ----------
    values : ndarray of float16, float32 or float64, shape (n_entries, n_channels)
        The vectors of all rows, one row after another.
    offsets : ndarray of int64, shape (n_rows + 1,)
        Row ``i`` is ``values[offsets[i]:offsets[i + 1]]``.
    """

    values: np.ndarray
    offsets: np.ndarray

    ndim = 3
    _entry_fields: ClassVar[tuple[str, ...]] = ("values",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze("values")
        if self.values.ndim != 2 or self.values.dtype not in _FLOATS:
            raise ValueError(
                "values must be floats of shape (entries, channels); got "
                f"{self.values.dtype} of shape {self.values.shape}."
            )
        ends = self.offsets[[0, -1]].tolist() if self.offsets.size else None
        if ends != [0, len(self.values)] or (self.lengths < 0).any():
            raise ValueError(f"offsets must rise from 0 to len(values), {len(self.values):,}.")

    @staticmethod
    def from_arrays(arrays: Iterable[ArrayLike]) -> "VectorSequences":
        """Join rows of shape (time,) or (time, channels), each with its own time."""
        rows = [_check_row(row, number) for number, row in enumerate(arrays)]
        filled = [(number, row) for number, row in enumerate(rows) if len(row)]
        if not filled:
            empty = rows[0] if rows else np.empty((0, 1))
            return VectorSequences(empty, offsets_of([0] * len(rows)))
        first, channels = filled[0][0], filled[0][1].shape[1]
        for number, row in filled:
            if row.shape[1] != channels:
                raise ValueError(
                    f"Row {number} has {row.shape[1]} channels, but row {first} has {channels}. "
                    "Each row must have the shape (time, channels); transpose rows that have "
                    "their channels first."
                )
        values = np.concatenate([row for _, row in filled])
        return VectorSequences(values, offsets_of([len(row) for row in rows]))

    @staticmethod
    def from_padded(padded: ArrayLike) -> "VectorSequences":
        """Take an array of shape (rows, time) or (rows, time, channels), with NaN after each end.

        A row ends with its last step that is not all NaN. Gaps before that are kept.
        """
        array = _as_floats(padded, "The padded array")
        if array.ndim not in (2, 3):
            raise ValueError(
                "The padded array must have the shape (rows, time) or (rows, time, channels); "
                f"got {array.shape}."
            )
        array = array[..., None] if array.ndim == 2 else array
        steps = np.arange(1, array.shape[1] + 1)
        lengths = (~np.isnan(array).all(axis=2) * steps).max(axis=1, initial=0)
        return VectorSequences(array[steps <= lengths[:, None]], offsets_of(lengths))

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of rows, the length of the longest, and the number of channels."""
        return len(self), int(self.lengths.max(initial=0)), self.values.shape[1]

    @property
    def dtype(self) -> np.dtype:
        """That of `values`."""
        return self.values.dtype

    def padded(self, fill: float = np.nan, width: int | None = None) -> np.ndarray:
        """An array of shape (n_rows, width, n_channels), filled or cut on the right.

        Parameters
        ----------
        fill : float, default=nan
            What follows the end of a row.
        width : int or None, default=None
            None takes the length of the longest row.
        """
        rows, longest, channels = self.shape
        if width is None:
            width = longest
        elif not isinstance(width, int | np.integer) or width < 0:
            raise ValueError(f"width must be None or an integer of at least 0; got {width!r}.")
        kept = self
        if width < longest:
            kept = self._gather(self.offsets[:-1], np.minimum(self.lengths, width))
        padded = np.full((rows, width, channels), fill, self.dtype)
        padded[np.arange(width) < kept.lengths[:, None]] = kept.values
        return padded

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} are rows of unequal length, and this step needs an array. "
            "Give them straight to a skdl network, or call their `padded` method."
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of shape {self.shape} with {len(self.values):,} vectors>"


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    return np.concatenate([[0], np.asarray(lengths, np.int64).cumsum()])


def _selects_all(key: object) -> bool:
    return key is Ellipsis or (isinstance(key, slice) and key == slice(None))


def _as_floats(numbers: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(numbers)
        if array.dtype.kind in "biufO":
            return array if array.dtype in _FLOATS else array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} must be a rectangular array of real numbers; got {numbers!r:.60}.")


def _check_row(row: ArrayLike, number: int) -> np.ndarray:
    array = _as_floats(row, f"Row {number}")
    if array.ndim not in (1, 2):
        raise ValueError(
            f"Row {number} must have the shape (time,) or (time, channels); got {array.shape}."
        )
    return array[:, None] if array.ndim == 1 else array

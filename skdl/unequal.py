"""Recognizes series of unequal length, in the forms in which users hold them."""

from typing import Any

import numpy as np

from skdl.aliases import Matrix
from skdl.sequences import VectorSequences


def listed_series(X: Matrix, *, equal_too: bool) -> VectorSequences | None:
    """X, if it is a list, an array of objects or a pandas Series with an array for each row.

    Without `equal_too`, lists of lists of one length are an ordinary array.
    """
    if isinstance(X, VectorSequences):
        return X
    one_axis = getattr(X, "shape", ())[1:] == () and getattr(X, "dtype", None) == np.dtype(object)
    if not (one_axis or isinstance(X, list | tuple)):
        return None
    rows: list[Any] = list(X)  # type: ignore[arg-type]
    if not rows or any(isinstance(row, str | bytes) or not hasattr(row, "__len__") for row in rows):
        return None
    if (
        not (equal_too or one_axis)
        and len({getattr(row, "shape", (len(row),)) for row in rows}) == 1
    ):
        return None
    return VectorSequences.from_arrays(rows)


def as_sequences(X: Matrix, *, always: bool = False) -> VectorSequences | None:
    """X, if it is such a list or has NaN at the end of a row, or `always` if it holds series."""
    if (series := listed_series(X, equal_too=always)) is not None:
        return series
    if not (isinstance(X, np.ndarray | list | tuple) or hasattr(X, "columns")):
        return None
    padded = np.asarray(X)
    if padded.ndim not in (2, 3) or not padded.size or padded.dtype.kind not in "biuf":
        return None
    return VectorSequences.from_padded(padded) if always or np.isnan(padded[:, -1]).any() else None

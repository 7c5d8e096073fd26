"""Takes the columns out of a pandas or polars frame, as NumPy arrays."""

import sys
from collections.abc import Hashable, Sequence

import numpy as np

from skdl.aliases import Frame

# Up to here one conversion of the whole frame is faster than pandas's access to each column.
_FEW_ROWS = 32


def is_frame(X: object) -> bool:
    return _is_from("pandas", X) or _is_from("polars", X)


def column_names(frame: Frame) -> list[Hashable]:
    return frame.columns if _is_from("polars", frame) else frame.columns.tolist()


def declares_categories(frame: Frame) -> list[bool]:
    return [str(dtype).lower().startswith(("categor", "enum")) for dtype in frame.dtypes]


def as_numbers(frame: Frame) -> np.ndarray | None:
    """All of the frame, without a copy if it can be. None unless each column is plain numbers."""
    if _is_from("polars", frame):
        plain = all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.dtypes))
    else:
        dtypes = set(frame.dtypes.to_numpy())
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)
    return frame.to_numpy() if plain else None


def columns_at(frame: Frame, positions: Sequence[int]) -> list[np.ndarray]:
    """A column of times with a zone comes as objects, or as a `DatetimeIndex`."""
    import pandas as pd

    if _is_from("polars", frame):
        return [
            pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone)
            if (zone := getattr(column.dtype, "time_zone", None))
            else column.to_numpy()
            for column in map(frame.to_series, positions)
        ]
    if len(frame) <= _FEW_ROWS:
        return list(frame.to_numpy(dtype=object).T[list(positions)])
    return [
        pd.DatetimeIndex(column) if column.dtype.kind == "M" else column.to_numpy()
        for column in (frame.iloc[:, position] for position in positions)
    ]


def _is_from(library: str, X: object) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), "DataFrame", ()))

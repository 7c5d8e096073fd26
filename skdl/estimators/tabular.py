"""How the dense networks and the autoencoder take raw frames and missing values."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from skdl.aliases import Features, Frame, Matrix
from skdl.estimators.base import Network
from skdl.estimators.inputs import Data, Request, check_input
from skdl.estimators.parameters import is_plain
from skdl.tables.frames import as_numbers, column_names, columns_at, is_frame

if TYPE_CHECKING:
    from skdl.tables.encoder import TableEncoder


class Encoded:
    """Rows that have passed the encoder already."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows


class TabularNetwork(Network):
    # Networks that were stored before these existed take only clean numbers.
    _columns: TableEncoder | None = None
    _takes_gaps = False

    def _frame_guides(self, data: Data, *, reset: bool) -> np.ndarray | None:
        """The targets whose means describe the levels of large categories."""
        return None

    def _check_training(self, request: Request, *, reset: bool) -> Data:
        data = request.data
        if reset:
            self._columns, self._takes_gaps = None, not is_plain(self) and _has_two_axes(data.X)
        if reset and self._takes_gaps and _needs_encoder(data.X):
            guides = None if request.partial else self._frame_guides(data, reset=True)
            data = replace(data, X=Encoded(self._learn_columns(data.X, guides)))
        elif self._columns is not None and is_frame(data.X) and not request.partial:
            guides = self._frame_guides(data, reset=False)
            data = replace(
                data,
                X=Encoded(self._columns.cross_transform(data.X, guides, _first_copies(data.X))),
            )
        return self._check_data(data, reset=reset)

    def _learn_columns(self, X: Frame, guides: np.ndarray | None) -> np.ndarray:
        from skdl.tables.encoder import TableEncoder

        self._columns = TableEncoder(self._seed)
        rows = self._columns.fit_transform(X, guides, _first_copies(X))
        validate_data(self, X, skip_check_array=True)
        self._vocabulary, self._row_shape = None, rows.shape[1:]
        if not self._columns.only_numbers:
            self.encoder_ = self._columns
        return rows

    def _read(self, X: Matrix | Encoded, *, reset: bool) -> Features:
        columns = self._columns
        if isinstance(X, Encoded):
            rows = X.rows
        elif columns is not None and (is_frame(X) or not columns.only_numbers):
            rows = columns.transform(X)
        else:
            return check_input(self, X, reset=reset, gaps=self._takes_gaps)
        if not len(rows):
            raise ValueError("X has 0 samples, but at least one is needed.")
        if np.isinf(rows).any():
            name = columns.get_feature_names_out()[np.isinf(rows).any(axis=0)][0]  # type: ignore[union-attr]
            raise ValueError(
                f"Column {name!r} of X contains infinity. Clip those values, or set them to NaN."
            )
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.plain is not True
        return tags


def _first_copies(X: Frame) -> np.ndarray | None:
    """After oversampling, an id would otherwise look like a category that tells the target."""
    import pandas as pd

    from skdl.engine import Rows
    from skdl.estimators.repeats import first_copies

    if 0 in X.shape or as_numbers(X) is not None:
        return None
    codes = np.empty(X.shape, np.int32)
    for at, values in enumerate(columns_at(X, range(X.shape[1]))):
        try:
            codes[:, at] = pd.factorize(values)[0]
        except TypeError:  # the encoder names the column
            return None
        if codes[:, at].max() == len(X) - 1:  # no two rows agree
            return None
    firsts = first_copies(Rows(codes))
    return firsts if (firsts != np.arange(len(X))).any() else None


def _has_two_axes(X: Matrix) -> bool:
    if hasattr(X, "shape"):
        return len(X.shape) == 2
    first = X[0] if isinstance(X, list | tuple) and X else ()
    return np.asarray(first, object).ndim == 1


def _needs_encoder(X: Matrix) -> bool:
    """A frame of sparse columns stays sparse, and unnamed numbers go by position."""
    if not is_frame(X) or (X.shape[1] and hasattr(X, "sparse")):  # type: ignore[union-attr]
        return False
    return any(isinstance(name, str) for name in column_names(X)) or as_numbers(X) is None

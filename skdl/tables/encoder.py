"""The transformer from a raw frame to numbers."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skdl.aliases import Frame
from skdl.storage import VersionedEstimator
from skdl.tables import frames
from skdl.tables.categories import Categories
from skdl.tables.columns import Column, Numbers, learn_column, to_floats

_MANY_VALUES = 2**24  # for which half the memory matters


class TableEncoder(TransformerMixin, VersionedEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns a pandas or polars frame into numbers, with NaN for those that are missing.

    Columns go by name, and any that `fit` did not see are ignored. The columns of numbers come
    first. As in `TargetEncoder`, `fit_transform` keeps each row's own target out of its encoding,
    which `fit(X, y).transform(X)` does not.

    Parameters
    ----------
    random_state : int, default=0
        Seeds the folds of the target means, and the topics of texts.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Frame, y: ArrayLike | None = None) -> Self:
        """Learn the kind of each column. `y` is numeric, and rows where it is NaN do not count."""
        self.fit_transform(X, y)
        return self

    def fit_transform(
        self, X: Frame, y: ArrayLike | None = None, firsts: np.ndarray | None = None
    ) -> np.ndarray:
        """Fit, and encode the training rows. `firsts` is as in `cross_transform`."""
        names = frames.column_names(X)
        _check_unique(names)
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}, but at least one row and column are needed.")
        self._names = names
        self._columns: list[Column] = [Numbers()] * len(names)
        if frames.as_numbers(X) is None:
            values, declared = (
                frames.columns_at(X, range(len(names))),
                frames.declares_categories(X),
            )
            originals = slice(None) if firsts is None else np.unique(firsts)
            for at, name in enumerate(names):
                with _naming(name):
                    self._columns[at] = learn_column(
                        values[at][originals], declared[at], self.random_state
                    )
        self._numbers = [at for at, column in enumerate(self._columns) if column == Numbers()]
        self._others = sorted(set(range(len(names))).difference(self._numbers))
        self._without_means = {
            at: column
            for at, column in enumerate(self._columns)
            if isinstance(column, Categories) and column.has_many_levels and y is not None
        }
        self.n_features_in_ = len(names)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        return self.cross_transform(X, y, firsts, learn=True)

    def transform(self, X: Frame) -> np.ndarray:
        """A float array with the columns of `get_feature_names_out`."""
        if not hasattr(self, "_names"):
            check_is_fitted(self)
        if not frames.is_frame(X):
            X = self._as_frame(X)
        positions = self._positions(X)
        if not self._others and (numbers := frames.as_numbers(X)) is not None:
            return numbers if positions == list(range(X.shape[1])) else numbers[:, positions]
        values = frames.columns_at(X, positions)
        widths = [len(self._columns[at].suffixes) for at in self._others]
        shape = len(X), len(self._numbers) + sum(widths)
        is_large = shape[0] * shape[1] > _MANY_VALUES and Numbers(lenient=True) not in self._columns
        single = is_large and all(_survives_float32(values[at]) for at in self._numbers)
        encoded = np.empty(shape, np.float32 if single else np.float64)
        self._fill_numbers(encoded, values)
        start = len(self._numbers)
        for at, width in zip(self._others, widths, strict=True):
            with _naming(self._names[at]):
                encoded[:, start : start + width] = self._columns[at].encode(values[at])
            start += width
        return encoded

    def cross_transform(
        self,
        X: Frame,
        y: ArrayLike | None,
        firsts: np.ndarray | None = None,
        *,
        learn: bool = False,
    ) -> np.ndarray:
        """As `transform`, for training rows: target means come from the other folds of X.

        `firsts` gives each row's first copy. Copies count once, and are encoded alike.
        """
        if not self._without_means:
            return self.transform(X)
        targets = np.asarray(y, np.float64).reshape(len(X), -1)
        counted = ~np.isnan(targets).any(axis=1)
        if firsts is not None:
            counted &= firsts == np.arange(len(X))
        targets, positions, crossed = targets[counted], self._positions(X), {}
        for at, column in self._without_means.items():
            values = frames.columns_at(X, [positions[at]])[0][counted]
            learned, crossed[at] = column.with_means(values, targets, self.random_state)
            if learn:
                self._columns[at] = learned
        encoded, stop = self.transform(X), len(self._numbers)
        for at in self._others:
            stop += len(self._columns[at].suffixes)
            if at in crossed:
                encoded[counted, stop - targets.shape[1] : stop] = crossed[at]
        return encoded if firsts is None else encoded[firsts]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the output's columns, each beginning with that of its source."""
        check_is_fitted(self)
        order = [*self._numbers, *self._others]
        names = [f"{self._names[at]}{end}" for at in order for end in self._columns[at].suffixes]
        return np.array(names, object)

    @property
    def only_numbers(self) -> bool:
        """Whether the output is the input itself, as an array."""
        return not self._others

    def _fill_numbers(self, encoded: np.ndarray, values: list[np.ndarray]) -> None:
        columns = [values[at] for at in self._numbers]
        if len(encoded) == 1:  # all at once
            try:
                encoded[0, : len(columns)] = [column[0] for column in columns]
                if all(column.dtype.kind not in "mM" for column in columns):
                    return
            except (TypeError, ValueError):
                pass  # the loop below names the column
        for place, at in enumerate(self._numbers):
            with _naming(self._names[at]):
                encoded[:, place] = to_floats(values[at])

    def _positions(self, X: Frame) -> list[int]:
        names = frames.column_names(X)
        if names == self._names:
            return list(range(len(names)))
        _check_unique(names)
        places = {name: at for at, name in enumerate(names)}
        if missing := [name for name in self._names if name not in places]:
            unseen = [name for name in names if name not in set(self._names)]
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                + _listed("Feature names unseen at fit time", unseen)
                + _listed("Feature names seen at fit time, yet now missing", missing)
            )
        return [places[name] for name in self._names]

    def _as_frame(self, X: ArrayLike) -> Frame:
        import pandas as pd

        rows = np.asarray(X, object)
        if rows.shape[1:] != (len(self._names),):
            raise ValueError(
                f"X must be a frame with the columns {self._names[:20]}, or rows of "
                f"{len(self._names)} values in that order; got shape {rows.shape}."
            )
        return pd.DataFrame(rows, columns=self._names)


def _survives_float32(values: np.ndarray) -> bool:
    """Whether its values stay finite and apart, as those of a clock in seconds may not."""
    if values.dtype.kind not in "biuf":
        return False
    sample = np.unique(values[:: len(values) // 1000 + 1])
    small = not np.fmax.reduce(np.abs(values.astype(np.float64))) > 1e30
    return small and len(np.unique(sample.astype(np.float32))) > 0.99 * len(sample)


def _check_unique(names: list[Hashable]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop them.")


def _listed(title: str, names: list[Hashable]) -> str:
    lines = [f"- {name}\n" for name in sorted(map(str, names))]
    return f"{title}:\n{''.join(lines[:5])}" + "- ...\n" * (len(lines) > 5) if lines else ""


@contextmanager
def _naming(name: Hashable) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise ValueError(
            f"Column {name!r} of X cannot be read: {cause}. A column holds numbers, categories, "
            "dates or texts, the same kind as in fit. Correct those values, or drop the column."
        ) from error

"""Categories as a table with a row of numbers for each level, which scikit-learn's encoders fill.

Looking a level up takes microseconds, where calling those encoders takes milliseconds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

FEW_LEVELS = 16
_MOST_FLAGS = 32
_FEWEST_ROWS_FOR_A_FLAG = 10
_FOLDS = 5
_MISSING = "<missing>"


@dataclass(frozen=True)
class Categories:
    rows: dict[str, int]  # the table's last row is for unseen levels, and those seen only once
    table: np.ndarray
    suffixes: list[str]

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        codes, names = _factorize(values)
        counts = pd.Series(np.bincount(codes, minlength=len(names))).groupby(names).sum()
        counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
        many = len(counts) > FEW_LEVELS
        known = counts[counts > many]
        flagged = known[known >= _FEWEST_ROWS_FOR_A_FLAG][:_MOST_FLAGS] if many else known
        flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
        flags.set_output(transform="default")
        places = np.arange(len(known) + 1)[:, None]
        table = flags.fit(places[: max(len(flagged), 1)]).transform(places)[:, : len(flagged)]
        suffixes = [f"_{name}" for name in flagged.index]
        if many:
            table = np.column_stack([table, np.log([*known, 1], dtype=np.float32)])
            suffixes.append("_log_count")
        return cls({name: at for at, name in enumerate(known.index)}, table, suffixes)

    @property
    def has_many_levels(self) -> bool:
        return len(self.rows) > FEW_LEVELS

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.table[self._places(values)]

    def with_means(
        self, values: np.ndarray, targets: np.ndarray, seed: int
    ) -> tuple[Self, np.ndarray]:
        """Also each level's mean of each target, and these rows' means from the other folds."""
        places, every = self._places(values)[:, None], np.arange(len(self.table))[:, None]
        folds = KFold(_FOLDS, shuffle=True, random_state=seed)
        encoder = TargetEncoder(target_type="continuous", cv=folds).set_output(transform="default")
        crossed, means = [], []
        for target in targets.T:
            crossed.append(encoder.fit_transform(places, target))
            means.append(encoder.transform(every).astype(np.float32))
        suffixes = [*self.suffixes, *(f"_mean_{at}" for at in range(len(means)))]
        learned = replace(self, table=np.hstack([self.table, *means]), suffixes=suffixes)
        return learned, np.hstack(crossed)

    def _places(self, values: np.ndarray) -> np.ndarray:
        if len(values) == 1 and isinstance(values[0], str):  # spares a served row the hash table
            return np.array([self.rows.get(values[0], len(self.rows))])
        codes, names = _factorize(values)
        return np.array([self.rows.get(name, len(self.rows)) for name in names])[codes]


def level_names(levels: Iterable[object]) -> list[str]:
    """A code is one level whether a file gave it as 7, as 7.0 or as "7"."""
    return [str(_plain(level)) for level in levels]


def _plain(level: object) -> object:
    if isinstance(level, float | np.floating):
        return int(level) if level.is_integer() else float(level)
    if isinstance(level, np.datetime64):
        return pd.Timestamp(level)
    return pd.Timedelta(level) if isinstance(level, np.timedelta64) else level


def _factorize(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    codes, levels = pd.factorize(values)
    return np.where(codes < 0, len(levels), codes), [*level_names(levels), _MISSING]

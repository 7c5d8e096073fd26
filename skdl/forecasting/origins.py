"""What is known at each point that a forecast is made from."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skdl.forecasting.windows import cut

# A flat window has no spread to divide by, so each is given this share of the usual one.
_SPREAD_FLOOR = 0.2


class Rows(NamedTuple):
    """A stretch of the series in the form that the models read, a row for each time."""

    values: np.ndarray  # the scaled columns that are only known afterwards
    known: np.ndarray  # the encoded columns that are known in advance
    angles: np.ndarray  # the place in each calendar cycle

    def then(self, later: "Rows") -> "Rows":
        return Rows(*(np.concatenate(pair) for pair in zip(self, later, strict=True)))

    def last(self, count: int) -> "Rows":
        return Rows(*(part[-count:].copy() for part in self))


@dataclass(frozen=True)
class Origins:
    """Windows of `Rows`, of shape ``(n, time, columns)``. `known` runs on through the horizon."""

    past: np.ndarray
    known: np.ndarray
    angles: np.ndarray

    @classmethod
    def within(cls, rows: Rows, window: int, horizon: int) -> Self:
        """Every origin that has a whole window before it and a whole horizon after it."""
        return cls(
            cut(rows.values[:-horizon], window),
            cut(rows.known, window + horizon),
            cut(rows.angles[:-horizon], window),
        )

    def __len__(self) -> int:
        return len(self.past)

    def __getitem__(self, which: slice | np.ndarray) -> "Origins":
        return Origins(self.past[which], self.known[which], self.angles[which])


def spread(windows: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """Each window's standard deviation, kept above zero. The time axis stays, with length one."""
    return np.sqrt(windows.var(axis=1, keepdims=True) + (_SPREAD_FLOOR * usual) ** 2)


def usual_spread(past: np.ndarray) -> np.ndarray:
    """For each column, the mean standard deviation within a window, or else across windows."""
    sample = past[thin(len(past), max(50, 2**20 // past[0].size))].astype(np.float64)
    within, across = sample.std(axis=1).mean(axis=0), sample.std(axis=(0, 1))
    rounding = 1e-12 * np.abs(sample).max(axis=(0, 1))
    return np.where(within > rounding, within, np.where(across > rounding, across, 1.0))


def thin(n: int, most: int) -> np.ndarray:
    """At most `most` of `n` positions, in order. Even spacing could miss a phase of the season."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))

"""Conformal intervals: quantiles of the errors that were made from held-out origins."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from skdl.forecasting.model import Model
from skdl.forecasting.origins import Origins, Rows, spread, thin

_POWERS = np.linspace(0, 1, 5)
_MOST_VALUES = 2**18
_FEWEST_KEPT = 200
_PATHS = 400


@dataclass(frozen=True)
class Calibration:
    """Errors, each divided by a power of its window's spread, so that calm windows count too."""

    targets: list[int]
    usual: np.ndarray  # (targets,)
    powers: np.ndarray  # (targets,)
    errors: np.ndarray  # (origins, horizon, targets)

    @classmethod
    def learn(
        cls, origins: Origins, errors: np.ndarray, targets: list[int], usual: np.ndarray
    ) -> Self:
        kept = thin(len(errors), max(_FEWEST_KEPT, _MOST_VALUES // errors[0].size))
        errors, usual = errors[kept], usual[targets]
        spreads = spread(origins.past[kept][:, :, targets], usual) / usual
        # The power that makes the errors most likely, were they Laplace distributed.
        typical = spreads / np.exp(np.log(spreads).mean(axis=0))
        sizes = [np.abs(errors / typical**power).mean(axis=(0, 1)) for power in _POWERS]
        powers = _POWERS[np.argmin(sizes, axis=0)]
        return cls(targets, usual, powers, (errors / spreads**powers).astype(np.float32))

    def widths(self, origins: Origins, level: float) -> np.ndarray:
        """Half the width of each interval, as ``(n, horizon, targets)``."""
        n = len(self.errors)
        # A new error is as likely to take any place among the n, or beyond them.
        rank = math.ceil((n + 1) * level - 1e-9)
        if rank > n:
            raise ValueError(
                f"level={level} is too high for the {n} held-out origins of this fit, which "
                f"support at most {math.floor(1000 * n / (n + 1)) / 1000}. Lower the level, or "
                "fit on more rows."
            )
        return np.sort(np.abs(self.errors), axis=0)[rank - 1] * self._unit(origins)

    def widths_ahead(
        self, model: Model, rows: Rows, forecasts: np.ndarray, level: float
    ) -> np.ndarray:
        """The same for the `forecasts` that `model` rolls out from `rows`.

        Past the horizon they come from paths that feed drawn errors back with the forecasts.
        """
        first = self.widths(Origins(*(part[np.newaxis] for part in rows)), level)[0]
        if len(forecasts) == model.horizon:
            return first
        rng = np.random.default_rng(0)

        def disturb(origins: Origins) -> np.ndarray:
            drawn = self.errors[rng.integers(len(self.errors), size=_PATHS)]
            return drawn * rng.choice([-1, 1], (_PATHS, 1, 1)) * self._unit(origins)

        blocks = np.split(forecasts, len(forecasts) // model.horizon)
        pairs = zip(model.roll(rows, _PATHS, disturb), blocks, strict=True)
        widths = [np.quantile(np.abs(paths - block), level, axis=0) for paths, block in pairs]
        return np.concatenate([first, *widths[1:]])

    def _unit(self, origins: Origins) -> np.ndarray:
        return (spread(origins.past[:, :, self.targets], self.usual) / self.usual) ** self.powers

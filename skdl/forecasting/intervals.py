"""Conformal intervals: quantiles of the errors that were made from held-out origins.

Errors are measured in a unit that follows the series. It grows with the roughness of the window,
and with the errors on the latest rows that came after training.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from skdl.forecasting.model import Model
from skdl.forecasting.origins import Origins, Rows, thin
from skdl.forecasting.windows import cut

_POWERS = np.linspace(0, 1, 5)
_ROUGHNESS_FLOOR = 0.2
_MOST_VALUES = 2**18
_FEWEST_KEPT = 200
_SHORTEST_MEMORY = 24
# Beside a full memory of recent errors, the held-out ones count this much.
_HELD_OUT_WEIGHT = 0.25
_PATHS = 400
_TINY = 1e-30


@dataclass(frozen=True)
class Calibration:
    targets: list[int]
    lag: int  # roughness is the mean change over this many rows
    usual: np.ndarray  # (targets,): the mean roughness
    powers: np.ndarray  # (targets,): how closely the errors follow it
    typical: np.ndarray  # (horizon, targets): the mean error at the usual roughness
    errors: np.ndarray  # (origins, horizon, targets), as multiples of their unit

    @classmethod
    def learn(
        cls, origins: Origins, errors: np.ndarray, targets: list[int], season: int | None
    ) -> Self:
        kept = thin(len(errors), max(_FEWEST_KEPT, _MOST_VALUES // errors[0].size))
        errors, past = errors[kept].astype(np.float64), origins.past[kept][:, :, targets]
        lag = season if season and 2 * season <= past.shape[1] else 1
        usual = _roughness(past, lag).mean(axis=(0, 1)) + _TINY
        rough = _relative_roughness(past, lag, usual)
        # The mean of the powers, each weighted by the Laplace likelihood of the errors under it.
        centred = rough / np.exp(np.log(rough).mean(axis=0))
        sizes = np.array([np.abs(errors / centred**p).mean(axis=(0, 1)) for p in _POWERS]) + _TINY
        likelihood = (sizes.min(axis=0) / sizes) ** (len(errors) / errors.shape[1])
        powers = _POWERS @ likelihood / likelihood.sum(axis=0)
        errors /= rough**powers
        typical = np.abs(errors).mean(axis=0) + _TINY
        return cls(targets, lag, usual, powers, typical, (errors / typical).astype(np.float32))

    @property
    def memory(self) -> int:
        """The number of latest rows whose errors count."""
        return max(_SHORTEST_MEMORY, 2 * len(self.typical))

    @property
    def reach(self) -> int:
        """The number of earlier origins that those errors come from."""
        return self.memory + len(self.typical)

    def widths(self, origins: Origins, errors: np.ndarray, level: float) -> np.ndarray:
        """Half the width of the intervals from consecutive `origins`, in the shape of `errors`.

        Each origin reads only those of the `errors` that were known by then.
        """
        unit = self._unit(origins)
        return self._quantile(level) * unit * self._surprise(errors / unit)

    def widths_ahead(
        self, model: Model, rows: Rows, forecasts: np.ndarray, level: float
    ) -> np.ndarray:
        """The same for the `forecasts` that `model` rolls out from `rows`.

        Past the horizon they come from paths that feed drawn errors back with the forecasts.
        """
        window, horizon = model.window, model.horizon
        start, stop = max(len(rows.values) - window - self.reach, 0), len(rows.values) + horizon
        padded = rows._replace(values=np.pad(rows.values, [(0, horizon), (0, 0)]))
        recent = Rows(*(part[start:stop] for part in padded))
        origins = Origins.within(recent, window, horizon)
        errors = cut(recent.values[window:, self.targets], horizon) - model.predict(origins)
        first = self.widths(origins, errors, level)[-1]
        if len(forecasts) == horizon:
            return first
        rng = np.random.default_rng(0)
        unit = first / (self._quantile(level) + _TINY)

        def disturb() -> np.ndarray:
            drawn = self.errors[rng.integers(len(self.errors), size=_PATHS)]
            return drawn * rng.choice([-1, 1], (_PATHS, 1, 1)) * unit

        blocks = np.split(forecasts, len(forecasts) // horizon)
        pairs = zip(model.roll(rows, _PATHS, disturb), blocks, strict=True)
        widths = [np.quantile(np.abs(paths - block), level, axis=0) for paths, block in pairs]
        return np.concatenate([first, *widths[1:]])

    def _quantile(self, level: float) -> np.ndarray:
        n = len(self.errors)
        # A new error is as likely to take any place among the n, or beyond them.
        rank = math.ceil((n + 1) * level - 1e-9)
        if rank > n:
            raise ValueError(
                f"level={level} is too high for the {n} held-out origins of this fit, which "
                f"support at most {math.floor(1000 * n / (n + 1)) / 1000}. Lower the level, or "
                "fit on more rows."
            )
        return np.quantile(np.abs(self.errors), rank / n, axis=(0, 1), method="inverted_cdf")

    def _unit(self, origins: Origins) -> np.ndarray:
        rough = _relative_roughness(origins.past[:, :, self.targets], self.lag, self.usual)
        return self.typical * rough**self.powers

    def _surprise(self, errors: np.ndarray) -> np.ndarray:
        """For each origin, the mean size of the latest errors. It is 1 for the held-out ones."""
        n, horizon, count = errors.shape
        # What became known with the row just before each origin.
        sizes, weights = np.zeros((n, count)), np.zeros((n, count))
        for step in range(1, min(horizon + 1, n)):
            sizes[step:] += np.abs(errors[:-step, step - 1]) / horizon
            weights[step:] += 1 / horizon
        padded = (np.pad(each, [(self.memory - 1, 0), (0, 0)]) for each in (sizes, weights))
        size, weight = (cut(each, self.memory).sum(axis=1, keepdims=True) for each in padded)
        held_out = _HELD_OUT_WEIGHT * self.memory
        return (size + held_out) / (weight + held_out)


def _roughness(past: np.ndarray, lag: int) -> np.ndarray:
    changes = np.abs(past[:, lag:] - past[:, :-lag])
    return changes.sum(axis=1, keepdims=True, dtype=np.float64) / max(changes.shape[1], 1)


def _relative_roughness(past: np.ndarray, lag: int, usual: np.ndarray) -> np.ndarray:
    return np.hypot(_roughness(past, lag) / usual, _ROUGHNESS_FLOOR)

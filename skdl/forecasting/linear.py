"""The linear path: a forecast that is a linear map of the normalised window and its side inputs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdl.forecasting.calendar import waves
from skdl.forecasting.origins import Origins, spread

# The cost of a fit grows with the cube of the number of inputs.
MAX_LAGS = 1024
_MAX_OTHER_VALUES = 128
_MAX_KNOWN_VALUES = 512
# One penalty serves all inputs, so a larger input is a freer one.
_SIDE = 5.0
_LEVEL = 0.3


class Table(NamedTuple):
    """One target's inputs by group. Its forecast is ``offset + scale * (inputs @ weights)``."""

    groups: dict[str, np.ndarray]
    offset: np.ndarray
    scale: np.ndarray

    @property
    def inputs(self) -> np.ndarray:
        return np.hstack(list(self.groups.values()))


@dataclass(frozen=True)
class Design:
    """How origins become a table.

    Every window is centred on its own mean. If `proportional`, it is also divided by its own
    spread, so that the effects of side inputs grow and shrink with the series. If not, they add
    to it, and the known columns' direct `effects` are taken out first.
    """

    proportional: bool
    usual: np.ndarray  # (columns,): the usual spread of a window
    levels: np.ndarray  # (2, columns): past these, a series is not pulled back any harder
    effects: np.ndarray  # (known columns, columns)
    harmonics: tuple[int, ...]

    def table(self, origins: Origins, target: int) -> Table:
        n, window, n_columns = origins.past.shape
        own, direct = origins.past[:, :, target].astype(np.float64), np.zeros((n, 1))
        mean = own[:, -MAX_LAGS:].mean(axis=1, keepdims=True)
        excess = mean - mean.clip(*self.levels[:, target])
        if self.effects.size and not self.proportional:
            effect = origins.known @ self.effects[:, target]
            own, direct = own - effect[:, :window], effect[:, window:]
        own, usual = own[:, -MAX_LAGS:], self.usual[target]
        level = own.mean(axis=1, keepdims=True)
        scale = spread(own, usual) if self.proportional else np.full((n, 1), usual)

        lags = max(1, _MAX_OTHER_VALUES // max(n_columns - 1, 1))
        others = np.delete(origins.past[:, -lags:] / self.usual, target, axis=2)
        if others.shape[1] > 1:
            others = others - others.mean(axis=1, keepdims=True)
        horizon = origins.known.shape[1] - window
        reach = max(horizon + 1, _MAX_KNOWN_VALUES // max(origins.known.shape[2], 1))
        groups = {
            "window": np.hstack([(own - level) / scale, np.full((n, 1), _SIDE)]),
            "known": _SIDE * origins.known[:, -reach:].reshape(n, -1),
            "level": _LEVEL * (level - excess) / scale,
            "calendar": _SIDE * waves(origins.angles[:, -1], self.harmonics),
            "others": others.reshape(n, -1) * (usual / scale),
        }
        return Table(groups, level + direct, scale)


@dataclass(frozen=True)
class LinearPath:
    """A weighted mean of ridge regressions, merged into one map for each design and target."""

    targets: list[int]
    parts: list[tuple[Design, float, np.ndarray]]  # its share; (targets, inputs, horizon)
    uses_calendar: bool

    def predict(self, origins: Origins) -> np.ndarray:
        """Forecasts of shape ``(n, horizon, targets)``."""
        forecasts = np.zeros((len(origins), self.parts[0][2].shape[2], len(self.targets)))
        for design, share, weights in self.parts:
            for position, target in enumerate(self.targets):
                table = design.table(origins, target)
                change = table.scale * (table.inputs @ weights[position])
                forecasts[..., position] += share * table.offset + change
        return forecasts

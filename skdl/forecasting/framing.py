"""How origins are shown to the regressor, and how its outputs are read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from skdl.forecasting.calendar import waves
from skdl.forecasting.origins import Origins, spread

Centre = Literal["none", "last", "mean"]


@dataclass(frozen=True)
class Framing:
    targets: list[int]
    flatten: bool
    centre: Centre  # what is subtracted from each window
    usual: np.ndarray | None = None  # if given, each window is also divided by its spread
    shared: bool = False  # an example for each origin and target, without the other targets
    calendar: bool = False

    def baseline(self, origins: Origins) -> np.ndarray:
        """The forecast that the regressor adds to where there is no linear path."""
        return self._centre(origins.past[:, :, self.targets])

    def inputs(self, origins: Origins) -> np.ndarray:
        past = origins.past
        dtype, (_, window, width) = past.dtype, past.shape
        values = past - self._centre(past)
        if self.usual is not None:
            values /= spread(past, self.usual)
        if self.shared:
            rest = [column for column in range(width) if column not in self.targets]
            layouts = np.array([[target, *rest] for target in self.targets])
            values = values[:, :, layouts].transpose(0, 2, 1, 3).reshape(-1, window, 1 + len(rest))
        if self.flatten:
            values = values.reshape(len(values), -1)
        copies = len(self.targets) if self.shared else 1
        side = [each.astype(dtype).repeat(copies, axis=0) for each in self._side(origins)]
        return np.ascontiguousarray(np.concatenate([values, *side], axis=-1) if side else values)

    def outputs(self, origins: Origins, residuals: np.ndarray) -> np.ndarray:
        """What the regressor is to predict, for residuals of shape ``(n, horizon, targets)``."""
        y = (residuals / self.unit(origins)).astype(origins.past.dtype, copy=False)
        y = y.transpose(0, 2, 1).reshape(-1, y.shape[1]) if self.shared else y.reshape(len(y), -1)
        return y[:, 0] if y.shape[1] == 1 else y

    def residuals(self, origins: Origins, outputs: np.ndarray) -> np.ndarray:
        """The inverse of `outputs`."""
        n, count = len(origins), len(self.targets)
        if self.shared:
            return outputs.reshape(n, count, -1).transpose(0, 2, 1) * self.unit(origins)
        return outputs.reshape(n, -1, count) * self.unit(origins)

    def unit(self, origins: Origins) -> np.ndarray | float:
        if self.usual is None:
            return 1.0
        return spread(origins.past[:, :, self.targets], self.usual[self.targets])

    def _centre(self, past: np.ndarray) -> np.ndarray:
        if self.centre == "mean":
            return past.mean(axis=1, keepdims=True)
        return past[:, -1:] if self.centre == "last" else np.zeros_like(past[:, -1:])

    def _side(self, origins: Origins) -> list[np.ndarray]:
        """The known columns and the calendar: as more columns, or as more channels."""
        known, (n, window, cycles) = origins.known, origins.angles.shape
        side = []
        if known.size and self.flatten:
            side.append(known.reshape(n, -1))
        elif known.size:
            # A window's length at a time, moved ahead until the last row is the horizon's end.
            shifts = [0, *range(known.shape[1] - window, 0, -window)[::-1]]
            side += [known[:, shift : shift + window] for shift in shifts]
        if self.calendar:
            angles = origins.angles[:, -1] if self.flatten else origins.angles
            side.append(waves(angles, (1,) * cycles))
        return side

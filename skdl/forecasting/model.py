"""The fitted forecast in scaled units: a baseline, plus a share of the regressor's correction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from skdl.aliases import Estimator
from skdl.forecasting.framing import Framing
from skdl.forecasting.linear import LinearPath
from skdl.forecasting.origins import Origins, Rows

_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Model:
    window: int
    horizon: int
    framing: Framing
    estimator: Estimator
    path: LinearPath | None = None
    share: float = 1.0

    @property
    def uses_calendar(self) -> bool:
        return self.framing.calendar or bool(self.path and self.path.uses_calendar)

    def predict(self, origins: Origins) -> np.ndarray:
        """Forecasts of shape ``(n, horizon, targets)``."""
        # Windows are views, and normalising them makes copies.
        size = max(1, _BLOCK_VALUES // (origins.past[0].size + origins.known[0].size))
        blocks = (origins[start : start + size] for start in range(0, len(origins), size))
        forecasts = np.concatenate([self._predict(block) for block in blocks])
        if not np.isfinite(forecasts).all():
            raise ValueError(
                "The regressor forecast NaN or infinity. If its forecasts grow as they are fed "
                "back, ask for fewer steps, or fit with a longer horizon or more regularization."
            )
        return forecasts

    def _predict(self, origins: Origins) -> np.ndarray:
        baseline = self.path.predict(origins) if self.path else self.framing.baseline(origins)
        return baseline + self.share * self.correction(origins) if self.share else baseline

    def correction(self, origins: Origins) -> np.ndarray:
        outputs = np.asarray(self.estimator.predict(self.framing.inputs(origins)))
        return self.framing.residuals(origins, outputs)

    def roll(
        self, rows: Rows, paths: int = 1, disturb: Callable[[], np.ndarray] | None = None
    ) -> Iterator[np.ndarray]:
        """One horizon after another, each fed back, as ``(paths, horizon, targets)``.

        The other parts of `rows` go on for a whole number of horizons after its values end.
        `disturb` gives errors to add to the forecasts.
        """
        window, horizon, targets = self.window, self.horizon, self.framing.targets

        def for_each_path(part: np.ndarray) -> np.ndarray:
            return np.broadcast_to(part, (paths, *part.shape))

        past = for_each_path(rows.values[-window:])
        for start in range(len(rows.values) - window, len(rows.known) - window, horizon):
            known = for_each_path(rows.known[start : start + window + horizon])
            origins = Origins(past, known, for_each_path(rows.angles[start : start + window]))
            ahead = np.zeros((paths, horizon, past.shape[2]), past.dtype)
            ahead[:, :, targets] = self.predict(origins) + (disturb() if disturb else 0)
            yield ahead[:, :, targets]
            past = np.concatenate([past, ahead], axis=1)[:, -window:]

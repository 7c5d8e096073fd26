"""What happens between epochs, whichever loop runs them: schedule, stopping and checkpoints."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from skdl.engine.checkpoints import Checkpoints
from skdl.engine.plan import Logs, Plan, Progress


class Trainee(Protocol):
    """The state of a run, wherever it is kept."""

    def get_rate(self) -> float: ...

    def set_rate(self, rate: float) -> None: ...

    def get_arrays(self, *, optimizer: bool) -> list[np.ndarray]:
        """The weights, and then any of the optimizer's state. Later steps do not change them."""

    def set_arrays(self, arrays: Sequence[np.ndarray]) -> None: ...


class Supervisor:
    def __init__(self, trainee: Trainee, plan: Plan, checkpoints: Checkpoints | None) -> None:
        self._trainee, self._plan, self._checkpoints = trainee, plan, checkpoints
        self._rate = trainee.get_rate() if plan.cosine else None
        self.progress = Progress()
        if checkpoints:
            shapes = [array.shape for array in trainee.get_arrays(optimizer=True)]
            if stored := checkpoints.load(plan.epochs, shapes):
                self.progress, arrays = stored
                trainee.set_arrays(arrays)

    def remaining_epochs(self) -> range:
        first, done = self._plan.first_epoch, self.progress.epochs
        return range(first + done, first + (done if self.progress.stopped else self._plan.epochs))

    def end_epoch(
        self, logs: Logs, update_model: Callable[[], None] = lambda: None, *, stopping: bool = False
    ) -> bool:
        """Take note of an epoch, and return whether to stop."""
        plan, progress, trainee = self._plan, self.progress, self._trainee
        progress.record(logs)
        if not stopping:  # as after TerminateOnNaN
            check_finite(logs, progress.epochs, plan.monitor)
        if plan.patience is not None:
            if progress.is_best(plan):
                progress.best_epoch = progress.epochs
                progress.best_weights = trainee.get_arrays(optimizer=False)
            progress.stopped = progress.epochs - (progress.best_epoch or 0) >= max(plan.patience, 1)
        if plan.cosine:
            # A ratio, so that a callback's change of the rate lasts.
            ratio = plan.rate_factor(progress.epochs) / plan.rate_factor(progress.epochs - 1)
            trainee.set_rate(trainee.get_rate() * ratio)
        interrupted = bool(plan.on_epoch and plan.on_epoch(logs, update_model))
        final = not self.remaining_epochs()
        if self._checkpoints and (final or self._checkpoints.is_due()):
            self._checkpoints.save(progress, trainee.get_arrays(optimizer=True), final=final)
        return progress.stopped or interrupted

    def finish(self) -> Progress:
        if self._rate is not None:
            self._trainee.set_rate(self._rate)
        # Such a callback has the last word, whether its turn comes before this or after.
        overruled = any(map(restores_weights, self._plan.callbacks))
        if self.progress.best_weights and not overruled:
            self._trainee.set_arrays(self.progress.best_weights)
        return self.progress


def check_finite(logs: Logs, epoch: int, monitor: str = "val_loss") -> None:
    if not math.isfinite(logs.get("loss", 0.0)):
        raise ValueError(
            f"The loss became {logs['loss']} in epoch {epoch}. Scale X (for example with "
            "StandardScaler in a Pipeline), lower learning_rate, or choose a loss that suits y."
        )
    for name in ("val_loss", monitor):
        if np.ndim(logs.get(name, 0.0)):
            raise ValueError(
                f"monitor needs one number an epoch, but {name} is {logs[name]}. Choose a "
                "metric that averages, such as 'f1_macro'."
            )
        if not math.isfinite(logs.get(name, 0.0)):
            raise ValueError(
                f"{name} became {logs[name]} in epoch {epoch}, so epochs cannot be compared. "
                "Look for extreme values in the validation rows and for targets on which "
                "that measure is undefined, or lower learning_rate."
            )


def restores_weights(callback: object) -> bool:
    return bool(getattr(callback, "restore_best_weights", False))

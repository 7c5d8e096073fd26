"""What a training run is asked to do, and how far it has come."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Logs = dict[str, Any]
# Takes an epoch's logs, and a function that brings the model up to date. Returns whether to stop.
EpochListener = Callable[[Logs, Callable[[], None]], bool | None]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`epochs` more epochs, numbered from `first_epoch`."""

    epochs: int
    batch_size: int
    seed: int
    first_epoch: int = 0
    shuffle: bool = True
    cosine: bool = False
    # Early stopping on the log named `monitor`, unless None.
    patience: int | None = None
    monitor: str = "val_loss"
    maximize: bool = False
    # `y * scale + offset` restores the units in which metrics are reported.
    target_units: tuple[np.ndarray, np.ndarray] | None = None
    callbacks: Sequence[Any] = ()
    # What `ModelCheckpoint` saves in place of the trained model, over the same layers.
    saved_model: Any = None
    # Further arguments of Keras's `fit`. Any of them sends the run through that method.
    keras_options: Mapping[str, Any] = field(default_factory=dict)
    on_epoch: EpochListener | None = None

    @property
    def order_seed(self) -> int | None:
        return self.seed if self.shuffle else None

    def rate_factor(self, epochs_done: int) -> float:
        return (1 + math.cos(math.pi * epochs_done / self.epochs)) / 2 if self.cosine else 1.0


@dataclass
class Progress:
    """All that a run knows between two epochs, apart from the variables."""

    history: dict[str, list[Any]] = field(default_factory=dict)
    epochs: int = 0
    stopped: bool = False
    best_epoch: int | None = None
    best_weights: list[np.ndarray] = field(default_factory=list)

    def record(self, logs: Logs) -> None:
        self.epochs += 1
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)

    def is_best(self, plan: Plan) -> bool:
        """Whether the latest epoch beats all earlier ones."""
        values = self.history[plan.monitor]
        if self.best_epoch is None:
            return math.isfinite(values[-1])
        latest, best = values[-1], values[self.best_epoch - 1]
        return latest > best if plan.maximize else latest < best

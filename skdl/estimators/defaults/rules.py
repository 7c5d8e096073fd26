"""What a rule takes and gives, and the pieces that rules are made of."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from skdl.aliases import Config

Kind = Literal["table", "pixels", "bag", "tokens", "vectors", "series", "image"]

SIZES = (16, 24, 32, 48, 64, 96, 128, 192, 256)
_MEMBERS = (1, 2, 4, 6, 8)


@dataclass(frozen=True)
class Job:
    kind: Kind
    rows: int
    row_size: int  # values in a row, or the mean length of a text or series
    classes: int = 0  # none in regression

    @property
    def is_text(self) -> bool:
        return self.kind in ("tokens", "vectors")


@dataclass(frozen=True, kw_only=True)
class Defaults:
    units: tuple[int, ...]  # deeper networks repeat the last width
    epochs: int
    batch_size: int
    learning_rate: float
    activation: str = "relu"
    beta_2: float = 0.999
    dropout: float = 0.0
    word_share: float = 0.0  # of the dropout rate, at which whole words are dropped
    batch_norm: bool = False
    weight_decay: float = 0.0
    early_stopping: bool = False
    validation_share: float = 0.1
    patience: int = 10
    kernel_size: int | tuple[int, ...] = 3
    pooling: str = "max"
    members: int = 1

    def plain(self) -> Self:
        """Without all that a textbook network lacks."""
        return replace(
            self, dropout=0.0, word_share=0.0, batch_norm=False, weight_decay=0.0, members=1
        )


def blend(size: float, points: Mapping[int, float]) -> float:
    """Geometric interpolation between the values at some sizes, to two digits."""
    logs = np.log(list(points)), np.log(list(points.values()))
    return float(f"{math.exp(np.interp(math.log(max(size, 1)), *logs)):.2g}")


def nearest[Number: (int, float)](value: float, ladder: Sequence[Number]) -> Number:
    return min(ladder, key=lambda rung: abs(math.log(rung / value)))


def members(size: float, points: Mapping[int, float]) -> int:
    """Mostly an even number, which leaves no core of two idle."""
    return nearest(blend(size, points), _MEMBERS)


def length(job: Job, batch: Mapping[int, float], steps: float, fewest: int, most: int) -> Config:
    """The batch size for these rows, and the epochs that come closest to `steps`."""
    size = nearest(blend(job.rows, batch), SIZES)
    epochs = round(steps / math.ceil(job.rows / size))
    return {"batch_size": size, "epochs": min(max(epochs, fewest), most)}

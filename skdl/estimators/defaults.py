"""What "auto" means: rules over the kind and size of the input, chosen by cross-validation."""

import math
from dataclasses import dataclass
from typing import Literal

Kind = Literal["table", "sparse", "tokens", "series", "image"]


@dataclass(frozen=True)
class Job:
    kind: Kind
    rows: int
    row_size: int  # values in a row, or the mean length of a text
    classifies: bool = False
    pretrained: bool = False


@dataclass(frozen=True, kw_only=True)
class Defaults:
    units: tuple[int, ...]  # deeper networks repeat the last width
    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float = 0.0
    batch_norm: bool = False
    weight_decay: float = 0.0
    kernel_size: int = 3
    pooling: str = "max"


def _batch_size(rows: int, low: int = 32, high: int = 256) -> int:
    """About 200 batches an epoch, in powers of four so that folds rarely differ."""
    return min(max(2 * 4 ** round(math.log(max(rows / 400, 1), 4)), low), high)


def _epochs(job: Job, batch_size: int, steps: int, low: int, high: int) -> int:
    return min(max(round(steps / math.ceil(job.rows / batch_size)), low), high)


def dense_defaults(job: Job) -> Defaults:
    size = _batch_size(job.rows, high=128)
    if job.kind == "sparse":
        return Defaults(
            units=(64 if job.row_size < 200_000 else 16,),
            epochs=_epochs(job, size, 1500, 4, 30),
            batch_size=size,
            learning_rate=0.002,
            dropout=0.5,
        )
    return Defaults(
        units=(128, 128),
        epochs=_epochs(job, size, 15000, 20, 100),
        batch_size=size,
        learning_rate=0.002,
        dropout=0.1,
    )


def cnn_defaults(job: Job) -> Defaults:
    size = _batch_size(job.rows, high=64)
    if job.kind == "tokens":
        return Defaults(
            units=(128,),
            epochs=_epochs(job, size, 2000, 5, 20),
            batch_size=size,
            learning_rate=0.002,
            dropout=0.5,
        )
    return Defaults(
        units=(32, 64, 128),
        epochs=_epochs(job, size, 3000, 12, 150),
        batch_size=size,
        learning_rate=0.002,
        dropout=0.3,
        batch_norm=True,
        kernel_size=3 if job.kind == "image" else 7,
        pooling="max" if job.kind == "series" and job.classifies else "flatten",
    )


def lstm_defaults(job: Job) -> Defaults:
    size = _batch_size(job.rows, high=64)
    if job.kind == "tokens":
        return Defaults(
            units=(64,),
            epochs=_epochs(job, size, 2000, 4, 20),
            batch_size=size,
            learning_rate=0.003,
            dropout=0.5,
        )
    return Defaults(
        units=(32,),
        epochs=_epochs(job, size, 3000, 10, 150),
        batch_size=size,
        learning_rate=0.003,
        pooling="last",
    )


def autoencoder_defaults(job: Job) -> Defaults:
    size = _batch_size(job.rows, high=128)
    return Defaults(
        units=(256, 128) if job.row_size > 128 else (64, 64),
        epochs=_epochs(job, size, 6000, 20, 100),
        batch_size=size,
        learning_rate=0.002,
    )

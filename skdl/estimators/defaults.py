"""What "auto" means: rules over the kind and size of the input."""

import math
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["table", "sparse", "tokens", "series", "image"]

# A sparse matrix this narrow is a table with one-hot columns, not a bag of words.
_WIDEST_SPARSE_TABLE = 500
# With fewer rows, a tenth of them is too few to judge by and too many to spare.
_FEWEST_ROWS_TO_HOLD_OUT = 300
_FEW_CLASSES = 10
# Texts with more tokens hold so many rare words that long training learns them by heart.
_MANY_TOKENS = 100_000


@dataclass(frozen=True)
class Job:
    kind: Kind
    rows: int
    row_size: int  # values in a row, or the mean length of a text
    classes: int = 0  # none in regression


@dataclass(frozen=True, kw_only=True)
class Defaults:
    units: tuple[int, ...]  # deeper networks repeat the last width
    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float = 0.0
    batch_norm: bool = False
    weight_decay: float = 0.0
    early_stopping: bool = False
    patience: int = 10
    kernel_size: int = 3
    pooling: str = "max"


def _length(
    job: Job, large_batch: int, steps: int, fewest: int, most: int, small_batch: int = 32
) -> dict[str, Any]:
    """A batch size, and the number of epochs that comes closest to `steps` within its bounds."""
    size = small_batch if job.rows < 10_000 else large_batch
    epochs = round(steps / math.ceil(job.rows / size))
    return {"batch_size": size, "epochs": min(max(epochs, fewest), most)}


def dense_defaults(job: Job) -> Defaults:
    if job.kind == "tokens":
        length = _length(job, 128, steps=1500, fewest=4, most=10)
        return Defaults(units=(128,), learning_rate=0.005, dropout=0.5, **length)
    if job.kind == "sparse" and job.row_size > _WIDEST_SPARSE_TABLE:
        # The first layer takes most of the memory, so it is only as wide as the classes need.
        units = 64 if job.row_size < 100_000 else 32 if job.row_size < 1_000_000 else 16
        if job.row_size >= 100_000 and job.classes > _FEW_CLASSES:
            length = _length(job, 128, steps=1000, fewest=4, most=15, small_batch=64)
            units = 128 if job.row_size < 500_000 else 2 * units
            return Defaults(units=(units,), learning_rate=0.01, dropout=0.7, **length)
        length = _length(job, 128, steps=1000, fewest=4, most=15)
        return Defaults(units=(units,), learning_rate=0.004, dropout=0.5, **length)
    wide = job.row_size > 256
    return Defaults(
        units=(256, 256) if wide else (128, 128),
        learning_rate=0.002 if wide else 0.005,
        dropout=0.2 if wide else 0.1,
        weight_decay=0.3 if job.rows < 3000 else 0.04,
        # A noisy table is overfitted in a few epochs, while a clean one gains until the end.
        early_stopping=job.rows >= _FEWEST_ROWS_TO_HOLD_OUT,
        patience=40,
        **_length(job, 128, steps=15_000, fewest=20, most=100),
    )


def cnn_defaults(job: Job) -> Defaults:
    if job.kind == "tokens":
        length = _length(job, 64, steps=2200, fewest=5, most=20)
        return Defaults(units=(128, 128), learning_rate=0.003, dropout=0.5, **length)
    return Defaults(
        units=(32, 64, 128),
        learning_rate=0.002,
        dropout=0.3,
        batch_norm=True,
        kernel_size=3 if job.kind == "image" else 7,
        # A class shows anywhere in a series, but a forecast depends on where things happen.
        pooling="max" if job.kind == "series" and job.classes else "flatten",
        **_length(job, 64, steps=3000, fewest=12, most=150),
    )


def lstm_defaults(job: Job) -> Defaults:
    if job.kind == "tokens" and (tokens := job.rows * job.row_size) > _MANY_TOKENS:
        units = 128 if tokens < 10 * _MANY_TOKENS else 64  # for the sake of time
        length = _length(job, 64, steps=700, fewest=5, most=20, small_batch=64)
        return Defaults(units=(units,), learning_rate=0.004, dropout=0.5, **length)
    if job.kind == "tokens":
        length = _length(job, 64, steps=2200, fewest=4, most=20)
        return Defaults(units=(64,), learning_rate=0.006, dropout=0.5, **length)
    length = _length(job, 64, steps=3000, fewest=10, most=150)
    return Defaults(units=(32,), learning_rate=0.003, pooling="last", **length)


def autoencoder_defaults(job: Job) -> Defaults:
    length = _length(job, 128, steps=6000, fewest=20, most=100)
    units = (256, 128) if job.row_size > 128 else (64, 64)
    return Defaults(units=units, learning_rate=0.002, **length)

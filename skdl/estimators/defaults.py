"""What "auto" means: rules over the kind and size of the input.

Rules change by small steps, so that a fold and the refit on all rows get nearly the same settings.
Values that shape a compiled program come from a short ladder, so that folds still share one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeVar

import numpy as np

from skdl.aliases import Config

Number = TypeVar("Number", int, float)
Kind = Literal["table", "sparse", "tokens", "vectors", "series", "image"]

# A sparse matrix this narrow is a table with one-hot columns, not a bag of words.
WIDEST_SPARSE_TABLE = 500
# With fewer rows, a tenth of them is too few to judge by and too many to spare.
_FEWEST_ROWS_TO_HOLD_OUT = 300
_FEW_CLASSES = 10
_SIZES = (16, 24, 32, 48, 64, 96, 128)
_DECAYS = (0.3, 0.22, 0.17, 0.125, 0.095, 0.07, 0.053, 0.04)
_DROPOUTS = (0.5, 0.55, 0.6, 0.65, 0.7)


@dataclass(frozen=True)
class Job:
    kind: Kind
    rows: int
    row_size: int  # values in a row, or the mean length of a text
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
    dropout: float = 0.0
    batch_norm: bool = False
    weight_decay: float = 0.0
    early_stopping: bool = False
    patience: int = 10
    kernel_size: int | tuple[int, ...] = 3
    word_share: float = 0.0
    pooling: str = "max"
    activation: str = "relu"
    beta_2: float = 0.999
    members: int = 1

    def plain(self) -> Self:
        """Without all that a textbook network lacks."""
        off = {"dropout": 0.0, "batch_norm": False, "weight_decay": 0.0, "members": 1, "word_share": 0.0}
        return replace(self, beta_2=0.999, **off)  # type: ignore[arg-type]


@dataclass(frozen=True)
class TableRecipe:
    """The constants of the rules for tables, which `benchmarks.search_defaults` varies."""

    units: int = 128
    layers: int = 3
    activation: str = "silu"
    learning_rate: float = 0.006
    beta_2: float = 0.95
    dropout: float = 0.1
    weight_decay: float = 0.08
    steps: int = 4000
    most_epochs: int = 150
    members: int = 2
    rows_per_slope: int = 16
    most_slopes: int = 256
    groups: int = 48
    dim: int = 3
    interleave: bool = True
    jump_share: int = 3
    start: float = 0.0
    batch: int = 128


@dataclass(frozen=True)
class SeriesRecipe:
    """The same for series."""

    cnn_units: tuple[int, ...] = (32, 48, 64)
    kernel_size: int = 7
    cnn_steps: int = 500
    cnn_rate: float = 0.01
    cnn_dropout: float = 0.3
    coarsest: int = 16  # the steps that the last convolution sees
    fixed_filters: int = 8192
    lstm_units: int = 48
    front_filters: int = 32
    front_layers: int = 1
    lstm_length: int = 24
    lstm_steps: int = 500
    lstm_rate: float = 0.01
    lstm_dropout: float = 0.3
    lstm_pooling: str = "both"
    weight_decay: float = 0.1
    batch_size: int = 16
    members: int = 2


@dataclass(frozen=True)
class TextRecipe:
    """The same for convolutions over texts."""

    units: tuple[int, ...] = (128, 128)
    kernel_size: int | tuple[int, ...] = 3
    steps: int = 2200
    most_epochs: int = 20
    learning_rate: float = 0.003
    dropout: float = 0.5
    word_share: float = 0.0
    pooling: str = "max"
    members: int = 1


TABLE, SERIES, TEXT = TableRecipe(), SeriesRecipe(), TextRecipe()
VECTORS = TextRecipe(units=(96,), steps=600, most_epochs=10, learning_rate=0.002)


def _blend(size: int, points: dict[int, float]) -> float:
    """Geometric interpolation between the values at some sizes, to two digits."""
    logs = np.log(list(points)), np.log(list(points.values()))
    return float(f"{math.exp(np.interp(math.log(max(size, 1)), *logs)):.2g}")


def _nearest(value: float, ladder: Sequence[Number]) -> Number:
    return min(ladder, key=lambda rung: abs(math.log(rung / value)))


def _length(
    job: Job, large_batch: int, steps: float, fewest: int, most: int, small_batch: float = 32
) -> Config:
    """A batch size, and the number of epochs that comes closest to `steps` within its bounds."""
    size = _nearest(_blend(job.rows, {5000: small_batch, 20_000: large_batch}), _SIZES)
    epochs = round(steps / math.ceil(job.rows / size))
    return {"batch_size": size, "epochs": min(max(epochs, fewest), most)}


def _bag_of_words_defaults(job: Job) -> Defaults:
    # The first layer takes most of the memory, so it is only as wide as the classes need.
    if job.classes <= _FEW_CLASSES:
        units = _blend(job.row_size, {70_000: 64, 140_000: 32, 700_000: 32, 1_400_000: 16})
        length = _length(job, 128, steps=1000, fewest=4, most=15)
        return Defaults(
            units=(_nearest(units, _SIZES),), learning_rate=0.004, dropout=0.5, **length
        )

    def by_width(narrow: float, wide: float) -> float:
        return _blend(job.row_size, {70_000: narrow, 140_000: wide})

    units = _blend(job.row_size, {70_000: 64, 140_000: 128, 350_000: 128, 1_400_000: 32})
    return Defaults(
        units=(_nearest(units, _SIZES),),
        learning_rate=by_width(0.004, 0.01),
        dropout=_nearest(by_width(0.5, 0.7), _DROPOUTS),
        **_length(job, 128, steps=1000, fewest=4, most=15, small_batch=by_width(32, 64)),
    )


def table_defaults(job: Job) -> Defaults:
    recipe = TABLE
    size = _nearest(_blend(job.rows, {500: 32, 2000: 64, 8000: 128}) * recipe.batch / 128, (16, 32, 64, 128, 256, 512))
    epochs = min(max(round(recipe.steps / math.ceil(job.rows / size)), 10), recipe.most_epochs)
    return Defaults(
        units=(recipe.units,) * recipe.layers,
        activation=recipe.activation,
        learning_rate=recipe.learning_rate,
        beta_2=recipe.beta_2,
        dropout=recipe.dropout,
        weight_decay=recipe.weight_decay,
        early_stopping=job.rows >= 50,
        patience=max(epochs // 3, 10),
        members=recipe.members,
        batch_size=size,
        epochs=epochs,
    )


def ramp_sizes(rows: int) -> dict[str, int]:
    slopes = _nearest(min(rows / TABLE.rows_per_slope, TABLE.most_slopes), (16, 32, 64, 128, 256, 512))
    return {"slopes": slopes, "groups": TABLE.groups}


def dense_defaults(job: Job) -> Defaults:
    if job.is_text:
        length = _length(job, 128, steps=1500, fewest=4, most=10)
        return Defaults(units=(128,), learning_rate=0.005, dropout=0.5, **length)
    if job.kind == "sparse":
        return _bag_of_words_defaults(job)
    wide = job.row_size > 256
    return Defaults(
        units=(256, 256) if wide else (128, 128),
        learning_rate=0.002 if wide else 0.005,
        dropout=0.2 if wide else 0.1,
        weight_decay=_nearest(_blend(job.rows, {1000: 0.3, 9000: 0.04}), _DECAYS),
        # A noisy table is overfitted in a few epochs, while a clean one gains until the end.
        early_stopping=job.rows >= _FEWEST_ROWS_TO_HOLD_OUT,
        patience=40,
        **_length(job, 128, steps=15_000, fewest=20, most=100),
    )


def _series_training(job: Job, steps: int) -> Config:
    length = _length(job, 64, steps * _blend(job.rows, {100: 1, 10_000: 6}), 6, 250, SERIES.batch_size)
    optimizer = {"weight_decay": SERIES.weight_decay, "beta_2": 0.99}
    return length | optimizer | {"members": SERIES.members}


def series_cnn_defaults(job: Job, equal_lengths: bool) -> Defaults:
    return Defaults(
        units=SERIES.cnn_units,
        learning_rate=SERIES.cnn_rate,
        dropout=SERIES.cnn_dropout if job.classes else 0.1,
        batch_norm=True,
        kernel_size=SERIES.kernel_size,
        # A class shows anywhere in a series, but a forecast depends on where things happen.
        pooling="flatten" if equal_lengths and not job.classes else "both",
        **_series_training(job, SERIES.cnn_steps),
    )


def series_lstm_defaults(job: Job) -> Defaults:
    return Defaults(
        units=(SERIES.lstm_units,),
        learning_rate=SERIES.lstm_rate,
        dropout=SERIES.lstm_dropout if job.classes else 0.1,
        pooling=SERIES.lstm_pooling if job.classes else "last",
        **_series_training(job, SERIES.lstm_steps),
    )


def text_cnn_defaults(job: Job) -> Defaults:
    recipe = TEXT if job.kind == "tokens" else VECTORS
    return Defaults(
        units=recipe.units,
        kernel_size=recipe.kernel_size,
        learning_rate=recipe.learning_rate,
        dropout=recipe.dropout,
        word_share=recipe.word_share,
        pooling=recipe.pooling,
        members=recipe.members,
        **_length(job, 64, recipe.steps, fewest=5, most=recipe.most_epochs),
    )


def cnn_defaults(job: Job) -> Defaults:
    if job.is_text:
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


def _text_lstm_defaults(job: Job) -> Defaults:
    tokens = job.rows * job.row_size

    # Many tokens hold so many rare words that long training learns them by heart.
    def by_tokens(few: float, many: float) -> float:
        return _blend(tokens, {65_000: few, 150_000: many})

    # The most tokens get fewer units again, for the sake of time.
    units = _blend(tokens, {65_000: 64, 150_000: 128, 700_000: 128, 1_400_000: 64})
    steps, fewest = by_tokens(2200, 700), round(by_tokens(4, 5))
    return Defaults(
        units=(_nearest(units, _SIZES),),
        learning_rate=by_tokens(0.006, 0.004),
        dropout=0.5,
        **_length(job, 64, steps, fewest, most=20, small_batch=by_tokens(32, 64)),
    )


def lstm_defaults(job: Job) -> Defaults:
    if job.is_text:
        return _text_lstm_defaults(job)
    length = _length(job, 64, steps=3000, fewest=10, most=150)
    return Defaults(units=(32,), learning_rate=0.003, pooling="last", **length)


def autoencoder_defaults(job: Job) -> Defaults:
    length = _length(job, 128, steps=6000, fewest=20, most=100)
    units = (256, 128) if job.row_size > 128 else (64, 64)
    return Defaults(units=units, learning_rate=0.002, **length)


def fixed_filters(job: Job, length: int) -> int:
    """Fewer for long series, as each costs at every step. With many rows, learned ones do better."""
    if job.rows > 5000 or length < 16:
        return 0
    return _nearest(min(SERIES.fixed_filters, 1e9 / (length * min(job.rows, 3000))), (256, 512, 1024, 2048, 3072, 4096, 6144, 8192)) if SERIES.fixed_filters else 0

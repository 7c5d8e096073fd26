"""The rules for series and images."""

from dataclasses import dataclass

from skdl.aliases import Config
from skdl.estimators.defaults.rules import Defaults, Job, blend, length, members, nearest

_BATCHES = {5000: 32, 20_000: 64}
_SHORTEST_FOR_FIXED_FILTERS = 16
_MOST_ROWS_FOR_FIXED_FILTERS = 10_000


@dataclass(frozen=True)
class Recipe:
    units: tuple[int, ...]
    steps: int
    shortest: int  # the time steps that the last hidden layer sees
    learning_rate: float = 0.01
    dropout: float = 0.3
    weight_decay: float = 0.1
    batch_size: int = 16
    pooling: str = "both"
    most_members: int = 2
    kernel_size: int = 9
    front: tuple[int, ...] = ()  # the filters of the convolutions before a recurrent layer


CNN = Recipe(units=(48, 64), steps=500, shortest=32)
LSTM = Recipe(units=(48,), steps=900, shortest=24, front=(32, 32))


def _training(job: Job, recipe: Recipe) -> Config:
    steps = recipe.steps * blend(job.rows, {100: 1, 10_000: 5})
    return length(job, {1000: recipe.batch_size, 16_000: 64}, steps, fewest=6, most=250) | {
        "units": recipe.units,
        "learning_rate": recipe.learning_rate,
        "beta_2": 0.99,
        "dropout": recipe.dropout if job.classes else 0.1,
        "weight_decay": recipe.weight_decay,
        "members": members(job.rows, {20_000: recipe.most_members, 80_000: 1}),
    }


def cnn(job: Job, equal_lengths: bool) -> Defaults:
    # A class shows anywhere in a series, but a forecast depends on where things happen.
    pooling = "flatten" if equal_lengths and not job.classes else CNN.pooling
    return Defaults(
        batch_norm=True, kernel_size=CNN.kernel_size, pooling=pooling, **_training(job, CNN)
    )


def lstm(job: Job) -> Defaults:
    return Defaults(pooling=LSTM.pooling if job.classes else "last", **_training(job, LSTM))


def fixed_filters(job: Job, steps: int) -> int:
    """Fewer for long series, as each costs at every step."""
    if job.rows > _MOST_ROWS_FOR_FIXED_FILTERS or steps < _SHORTEST_FOR_FIXED_FILTERS:
        return 0
    return nearest(1.2e9 / (steps * min(job.rows, 3000)), (512, 1024, 2048, 4096, 6144, 8192))


def fixed_share(job: Job) -> float:
    """The weight of the fixed filters' logits. With more rows, learned filters do better."""
    return blend(job.rows, {200: 0.75, 2000: 0.5, _MOST_ROWS_FOR_FIXED_FILTERS: 0.15})


def textbook_cnn(job: Job) -> Defaults:
    """Also the default for images."""
    return Defaults(
        units=(32, 64, 128),
        learning_rate=0.002,
        dropout=0.3,
        batch_norm=True,
        kernel_size=3 if job.kind == "image" else 7,
        pooling="max" if job.kind == "series" and job.classes else "flatten",
        **length(job, _BATCHES, steps=3000, fewest=12, most=150),
    )


def textbook_lstm(job: Job) -> Defaults:
    run = length(job, _BATCHES, steps=3000, fewest=10, most=150)
    return Defaults(units=(32,), learning_rate=0.003, pooling="last", **run)

"""The rules for dense networks on tables and pixels, and for the autoencoder."""

from dataclasses import dataclass

from skdl.estimators.defaults.rules import Defaults, Job, blend, length, members, nearest

# A sparse matrix this narrow is a table with one-hot columns, not a bag of words.
WIDEST_SPARSE_TABLE = 500
# More columns that share a unit are pixels or an embedding, and get no embeddings of their own.
WIDEST_UNIFORM_TABLE = 256
_FEWEST_ROWS_TO_HOLD_OUT = 50
_BATCHES = {5000: 32, 20_000: 128}


@dataclass(frozen=True)
class Recipe:
    dropout: float
    weight_decay: float
    rows_per_ramp: int
    units: int = 128
    layers: int = 3
    activation: str = "silu"
    learning_rate: float = 0.006
    steps: int = 4000
    most_epochs: int = 150
    most_members: int = 8
    groups: int = 48  # of ramps
    dim: int = 3  # of a group's embedding


# A label says less than a number does, so a classifier is held back more.
CLASSES = Recipe(dropout=0.25, weight_decay=0.2, rows_per_ramp=64, most_epochs=80)
NUMBERS = Recipe(dropout=0.1, weight_decay=0.08, rows_per_ramp=16)


def recipe_for(job: Job) -> Recipe:
    return CLASSES if job.classes else NUMBERS


def table(job: Job) -> Defaults:
    recipe, values = recipe_for(job), job.rows * max(job.row_size, 32)
    batches, steps = {500: 32, 8000: 128, 50_000: 128, 200_000: 256}, recipe.steps
    run = length(
        job, batches, steps * blend(job.rows, {20_000: 1, 500_000: 8}), 10, recipe.most_epochs
    )
    restraint = blend(job.rows, {30_000: 1, 1_000_000: 0.2})
    return Defaults(
        units=(recipe.units,) * recipe.layers,
        activation=recipe.activation,
        # Adam moves every weight alike, so a step changes a wide layer's sums more.
        learning_rate=blend(
            job.row_size, {64: recipe.learning_rate, 1024: recipe.learning_rate / 4}
        ),
        beta_2=0.95,
        dropout=round(recipe.dropout * restraint, 3),
        weight_decay=round(recipe.weight_decay * restraint, 3),
        # A noisy table is overfitted in a few epochs, while a clean one gains until the end.
        early_stopping=job.rows >= _FEWEST_ROWS_TO_HOLD_OUT,
        validation_share=blend(job.rows, {200: 0.25, 1500: 0.1, 100_000: 0.1, 1_000_000: 0.03}),
        patience=max(run["epochs"] // 3, 10),
        members=min(
            members(values, {100_000: 8, 500_000: 4, 4_000_000: 4, 16_000_000: 2}),
            recipe.most_members,
        ),
        **run,
    )


def ramps_a_column(job: Job) -> int:
    return nearest(job.rows / recipe_for(job).rows_per_ramp, (16, 32, 64, 128, 256))


def uniform(job: Job) -> Defaults:
    """For pixels, embeddings, flattened series, and the textbook network."""
    wide = job.row_size > WIDEST_UNIFORM_TABLE
    return Defaults(
        units=(256, 256) if wide else (128, 128),
        learning_rate=0.002 if wide else 0.005,
        dropout=0.2 if wide else 0.1,
        weight_decay=blend(job.rows, {1000: 0.3, 9000: 0.04}),
        early_stopping=job.rows >= 300,
        patience=40,
        members=members(job.rows * job.row_size, {500_000: 2, 4_000_000: 1}),
        **length(job, _BATCHES, steps=15_000, fewest=20, most=100),
    )


def autoencoder(job: Job) -> Defaults:
    units = (256, 128) if job.row_size > 128 else (64, 64)
    return Defaults(units=units, learning_rate=0.002, **length(job, _BATCHES, 6000, 20, 100))

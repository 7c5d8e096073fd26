"""The rules for word counts, word ids and an encoder's token vectors."""

from dataclasses import dataclass

from skdl.estimators.defaults.rules import SIZES, Defaults, Job, blend, length, members, nearest

_FEW_CLASSES = 10
_LONG_TEXT = 100  # words, of which the strongest phrase alone says too little


@dataclass(frozen=True)
class Recipe:
    """For convolutions."""

    units: tuple[int, ...] = (128, 128)
    kernel_size: int | tuple[int, ...] = 3
    steps: int = 2200
    two_class_steps: int = 900  # with one bit a text, more would learn the words by heart
    fewest_epochs: int = 5
    most_epochs: int = 20
    learning_rate: float = 0.003
    dropout: float = 0.5
    word_share: float = 0.2
    pooling: str = "max"
    most_members: int = 4
    naive_bayes: float = 0.4  # its share at 10,000 texts


TOKENS = Recipe()
VECTORS = Recipe(units=(96,), steps=600, two_class_steps=600, most_epochs=10, learning_rate=0.002)


@dataclass(frozen=True)
class BagRecipe:
    """For word counts."""

    dropout: float = 0.5
    power: float = 0.5  # of what a word says of the classes, by which its column is weighted
    many_entries: int = 500_000  # beyond which words of only one text cost time and add nothing


BAG = BagRecipe()


def _members(job: Job, most: int) -> int:
    return min(members(job.rows * job.row_size, {200_000: 4, 800_000: 2}), most)


def _word_share(job: Job, most: float) -> float:
    """Dropping words helps on sentences, but only slows the learning of long texts."""
    return round(most * min(max(2 - 2 * job.row_size / _LONG_TEXT, 0), 1), 2)


def naive_bayes_share(rows: int) -> float:
    """With more texts, a network gains nothing from it."""
    shares = {1000: 0.5, 10_000: TOKENS.naive_bayes, 20_000: 0.1}
    return blend(rows, shares) if rows < 40_000 else 0.0


def pair_share(rows: int) -> float:
    """What a word pair counts for beside a word. In few texts, nearly all pairs occur once."""
    return 0.5 if rows > 1500 else 0.0


def bag(job: Job) -> Defaults:
    # The first layer takes most of the memory, so it is only as wide as the classes need.
    count = members(job.row_size * max(job.classes, 4), {400_000: 4, 4_000_000: 1})
    if job.classes <= _FEW_CLASSES:
        units = blend(job.row_size, {70_000: 64, 140_000: 32, 700_000: 32, 1_400_000: 16})
        run = length(job, {5000: 32, 20_000: 128}, steps=1000, fewest=4, most=15)
        return Defaults(
            units=(nearest(units, SIZES),),
            learning_rate=0.004,
            dropout=BAG.dropout,
            members=count,
            **run,
        )

    def by_width(narrow: float, wide: float) -> float:
        return blend(job.row_size, {70_000: narrow, 140_000: wide})

    units = blend(job.row_size, {70_000: 64, 140_000: 128, 350_000: 128, 1_400_000: 32})
    return Defaults(
        units=(nearest(units, SIZES),),
        learning_rate=by_width(0.004, 0.01),
        dropout=BAG.dropout,
        members=count,
        **length(job, {5000: by_width(32, 64), 20_000: 128}, steps=1000, fewest=4, most=15),
    )


def dense(job: Job) -> Defaults:
    run = length(job, {5000: 32, 20_000: 128}, steps=1500, fewest=4, most=10)
    return Defaults(units=(128,), learning_rate=0.005, dropout=0.5, members=_members(job, 2), **run)


def cnn(job: Job) -> Defaults:
    recipe = TOKENS if job.kind == "tokens" else VECTORS
    tokens = job.rows * job.row_size
    narrowing = blend(tokens, {500_000: 1, 3_000_000: 0.5})  # for the sake of time
    steps = recipe.two_class_steps if job.classes == 2 else recipe.steps
    fewest = round(recipe.fewest_epochs * blend(tokens, {500_000: 1, 3_000_000: 0.8}))
    return Defaults(
        units=tuple(nearest(units * narrowing, SIZES) for units in recipe.units),
        kernel_size=recipe.kernel_size,
        learning_rate=recipe.learning_rate,
        dropout=recipe.dropout,
        word_share=_word_share(job, recipe.word_share),
        pooling="both" if job.row_size > _LONG_TEXT else recipe.pooling,
        members=_members(job, recipe.most_members),
        **length(job, {5000: 32, 20_000: 64}, steps * narrowing, fewest, recipe.most_epochs),
    )


def textbook_cnn(job: Job) -> Defaults:
    run = length(job, {5000: 32, 20_000: 64}, steps=2200, fewest=5, most=20)
    return Defaults(units=(128, 128), learning_rate=0.003, **run)


def lstm(job: Job) -> Defaults:
    tokens = job.rows * job.row_size

    # Many tokens hold so many rare words that long training learns them by heart.
    def by_tokens(few: float, many: float) -> float:
        return blend(tokens, {65_000: few, 150_000: many})

    # The most tokens get fewer units again, for the sake of time.
    units = blend(tokens, {65_000: 64, 150_000: 128, 700_000: 128, 1_400_000: 64})
    batches = {5000: by_tokens(32, 64), 20_000: 64}
    return Defaults(
        units=(nearest(units, SIZES),),
        learning_rate=by_tokens(0.006, 0.004),
        dropout=0.5,
        word_share=_word_share(job, 0.3),
        members=_members(job, 2),
        **length(job, batches, by_tokens(2200, 700), round(by_tokens(4, 5)), most=20),
    )

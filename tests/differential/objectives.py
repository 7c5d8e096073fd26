"""Draws an output of a network: its kind of target, last layer, loss and metrics."""

from dataclasses import dataclass, replace

from skdl.backend import keras
from tests.differential.own_code import LargestOutput, spread_loss
from tests.differential.recipes import Recipe, Stock, recipe

losses, metrics = Stock("losses"), Stock("metrics")
CLASSES = 3


@dataclass(frozen=True)
class Objective:
    target: str
    units: int
    activation: str | None
    loss: object
    metrics: list
    weighted_metrics: list


_ERRORS = [
    *("mae", "mse", metrics.MeanAbsoluteError(), metrics.MeanSquaredError()),
    *(metrics.RootMeanSquaredError(), metrics.LogCoshError(), recipe(LargestOutput)),
    metrics.MeanMetricWrapper(keras.losses.huber),
]
_FITS = [
    *(metrics.R2Score(), metrics.R2Score(None), metrics.CosineSimilarity()),
    *(metrics.PearsonCorrelation(axis=0), metrics.ConcordanceCorrelation(axis=0)),
]
_THRESHOLDS = [
    *("accuracy", "accuracy", metrics.AUC(), metrics.AUC(curve="PR"), metrics.BinaryAccuracy()),
    *(metrics.Precision(), metrics.Recall(), metrics.Precision([0.3, 0.6])),
    *(metrics.TruePositives(), metrics.TrueNegatives()),
    *(metrics.FalsePositives(), metrics.FalseNegatives()),
    *(metrics.PrecisionAtRecall(0.6), metrics.RecallAtPrecision(0.4)),
    *(metrics.SensitivityAtSpecificity(0.6), metrics.SpecificityAtSensitivity(0.6)),
    *(metrics.F1Score("macro", 0.5), metrics.FBetaScore(None, 2.0, 0.5), metrics.BinaryIoU()),
    *(metrics.BinaryCrossentropy(), metrics.Accuracy()),
]
_BINARY_LOSSES = [
    *("binary_crossentropy", "binary_crossentropy", losses.BinaryCrossentropy()),
    *(losses.BinaryCrossentropy(label_smoothing=0.1), losses.BinaryFocalCrossentropy(True)),
    *(losses.Dice(), losses.Tversky()),
]
# For each kind of target: the last layer's units and activation, the losses, and the metrics.
_TARGETS = {
    "number": (
        *(1, None),
        ["mse", "mae", losses.MeanSquaredError(), losses.Huber(0.5), losses.LogCosh()],
        [*_ERRORS, *_FITS],
    ),
    "numbers": (
        *(2, None),
        [
            *("mse", losses.MeanAbsoluteError(), spread_loss),
            *(losses.CosineSimilarity(), losses.CosineSimilarity(axis=0)),
        ],
        [*_ERRORS, *_FITS],
    ),
    "amount": (
        *(1, "softplus"),
        [
            losses.MeanAbsolutePercentageError(),
            losses.MeanSquaredLogarithmicError(),
            losses.Poisson(),
        ],
        [
            metrics.MeanAbsolutePercentageError(),
            metrics.MeanSquaredLogarithmicError(),
            metrics.Poisson(),
        ],
    ),
    "sign": (
        *(1, "tanh"),
        [losses.Hinge(), losses.SquaredHinge()],
        [metrics.Hinge(), metrics.SquaredHinge()],
    ),
    "binary": (1, "sigmoid", _BINARY_LOSSES, _THRESHOLDS),
    "tags": (CLASSES, "sigmoid", _BINARY_LOSSES, [*_THRESHOLDS, metrics.AUC(multi_label=True)]),
    "one_hot": (
        *(CLASSES, "softmax"),
        [
            *("categorical_crossentropy", losses.CategoricalCrossentropy(label_smoothing=0.1)),
            *(losses.CategoricalFocalCrossentropy(), losses.CategoricalHinge()),
            losses.KLDivergence(),
        ],
        [
            *("accuracy", metrics.CategoricalAccuracy(), metrics.TopKCategoricalAccuracy(2)),
            *(metrics.CategoricalCrossentropy(), metrics.CategoricalHinge()),
            *(metrics.KLDivergence(), metrics.F1Score("weighted"), metrics.Recall(top_k=1)),
            *(metrics.OneHotIoU(CLASSES, [0, 2]), metrics.OneHotMeanIoU(CLASSES)),
        ],
    ),
    "label": (
        *(CLASSES, "softmax"),
        [
            *("sparse_categorical_crossentropy", losses.SparseCategoricalCrossentropy()),
            losses.SparseCategoricalFocalCrossentropy(),
        ],
        [
            *("accuracy", metrics.SparseCategoricalAccuracy()),
            *(metrics.SparseTopKCategoricalAccuracy(2), metrics.SparseCategoricalCrossentropy()),
            metrics.MeanIoU(CLASSES, sparse_y_pred=False),
            metrics.IoU(CLASSES, [0, 1], sparse_y_pred=False),
        ],
    ),
    "label_from_logits": (
        *(CLASSES, None),
        [losses.SparseCategoricalCrossentropy(from_logits=True)],
        ["accuracy", metrics.SparseCategoricalCrossentropy(from_logits=True)],
    ),
    "code": (
        *(CLASSES, "softmax"),
        [
            losses.SparseCategoricalCrossentropy(ignore_class=1),
            losses.CategoricalGeneralizedCrossEntropy(),
        ],
        ["sparse_categorical_accuracy"],
    ),
    "group": (CLASSES, "tanh", [losses.Circle(gamma=4.0)], [recipe(LargestOutput)]),
    "transcript": (4 * CLASSES, None, [losses.CTC()], [recipe(LargestOutput)]),
    "steps": (1, None, ["mse", losses.Huber()], ["mae", metrics.RootMeanSquaredError()]),
}


def draw_objective(dice, target=None, *, smooth=False):
    """`smooth` leaves out the metrics that jump, for precisions whose rounding would show there."""
    target = target or dice.weighted(
        number=5, numbers=3, amount=2, sign=1, binary=6, tags=2, one_hot=5, label=4,
        label_from_logits=1, code=1, group=0.5, transcript=0.5,
    )  # fmt: skip
    units, activation, all_losses, all_metrics = _TARGETS[target]
    loss = dice.choice(all_losses)
    if isinstance(loss, Recipe) and dice.chance(0.12):
        reduction = dice.pick("sum", "mean", "mean_with_sample_weight")
        loss = replace(loss, options=loss.options | {"reduction": reduction})
    all_metrics = [recipe(LargestOutput)] if smooth else all_metrics
    drawn = {repr(each): each for each in dice.choices(all_metrics, k=dice.pick(0, 1, 1, 2, 3))}
    # Keras numbers its own names through the whole process.
    named = [
        replace(each, options=each.options | {"name": f"score_{number}"})
        if isinstance(each, Recipe)
        else each
        for number, each in enumerate(drawn.values())
    ]
    plain = dice.pick(len(named), len(named), len(named), 0, 1)
    return Objective(target, units, activation, loss, named[:plain], named[plain:])

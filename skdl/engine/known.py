"""What is known to be safe in a compiled loop. Anything else is left to Keras."""

from collections.abc import Mapping

from skdl.backend import in_keras, keras

_optimizers = keras.optimizers
# These treat a variable the same whatever its name, and keep all their state in variables.
_OPTIMIZERS = (
    *(_optimizers.Adadelta, _optimizers.Adafactor, _optimizers.Adagrad, _optimizers.Adam),
    *(_optimizers.AdamW, _optimizers.Adamax, _optimizers.Ftrl, _optimizers.Lamb),
    *(_optimizers.Lion, _optimizers.Nadam, _optimizers.RMSprop, _optimizers.SGD),
)
# Stock losses and metrics in which a row of weight zero counts for nothing. A class and its
# function share a name here: lower case, without underscores.
_ROW_WISE = {
    *("acc", "accuracy", "binaryaccuracy", "categoricalaccuracy", "sparsecategoricalaccuracy"),
    *("topkcategoricalaccuracy", "sparsetopkcategoricalaccuracy"),
    *("bce", "ce", "crossentropy", "binarycrossentropy", "binaryfocalcrossentropy"),
    *("categoricalcrossentropy", "categoricalfocalcrossentropy", "sparsecategoricalcrossentropy"),
    *("hinge", "squaredhinge", "categoricalhinge", "kld", "kldivergence", "poisson"),
    *("mse", "meansquarederror", "rootmeansquarederror", "mae", "meanabsoluteerror"),
    *("mape", "meanabsolutepercentageerror", "msle", "meansquaredlogarithmicerror"),
    *("huber", "logcosh", "logcosherror", "cosinesimilarity", "r2score"),
    *("auc", "precision", "recall", "f1score", "fbetascore"),
    *("truepositives", "truenegatives", "falsepositives", "falsenegatives"),
    *("precisionatrecall", "recallatprecision"),
    *("sensitivityatspecificity", "specificityatsensitivity"),
}
# The values of their settings under which that holds.
_ROW_WISE_SETTINGS = {
    "axis": (-1, 1),
    "ignore_class": (None,),
    "num_regressors": (0,),
    "reduction": ("sum_over_batch_size", "mean"),
}


def is_known_optimizer(optimizer: keras.Optimizer) -> bool:
    if type(optimizer) is _optimizers.LossScaleOptimizer:
        return type(optimizer.inner_optimizer) in _OPTIMIZERS
    return type(optimizer) in _OPTIMIZERS


def is_row_wise(described: object) -> bool:
    """Takes the stock losses or metrics of a compile config."""
    if isinstance(described, list | tuple):
        return all(map(is_row_wise, described))
    if isinstance(described, str):
        return described.replace("_", "").lower() in _ROW_WISE
    if not isinstance(described, Mapping):
        return described is None
    kind, settings = described.get("class_name"), described.get("config", {})
    if kind in ("function", "__tuple__"):
        return is_row_wise(settings)
    return (
        isinstance(kind, str)
        and is_row_wise(kind)
        and all(settings.get(name, safe[0]) in safe for name, safe in _ROW_WISE_SETTINGS.items())
    )


def is_stateful(model: keras.Model) -> bool:
    """Whether a batch depends on the one before, through state that `variables` does not list."""
    return any(getattr(layer, "stateful", False) for layer in layers_within(model))


def has_own_layers(model: keras.Model) -> bool:
    return any(
        not in_keras(type(layer).__module__) or isinstance(layer, keras.layers.Lambda)
        for layer in layers_within(model)
    )


def layers_within(model: keras.Layer) -> list[keras.Layer]:
    """The model and every layer in it, however deep. Keras has no public name for this."""
    return model._flatten_layers()

"""scikit-learn's names for Keras's metrics, and the metric that early stopping follows."""

from dataclasses import dataclass
from typing import Any

from skdl.aliases import Identifier
from skdl.backend import keras
from skdl.checks import suggest
from skdl.estimators.compiling import is_shorthand, make_metrics
from skdl.estimators.parameters import as_list, name_of

_stock = keras.metrics
_ERRORS = {
    "neg_mean_absolute_error": _stock.MeanAbsoluteError,
    "neg_mean_absolute_percentage_error": _stock.MeanAbsolutePercentageError,
    "neg_mean_squared_error": _stock.MeanSquaredError,
    "neg_mean_squared_log_error": _stock.MeanSquaredLogarithmicError,
    "neg_root_mean_squared_error": _stock.RootMeanSquaredError,
}
_AVERAGED_F1 = ("f1_macro", "f1_micro", "f1_weighted")
_CLASS_SCORERS = (
    "roc_auc",
    "roc_auc_ovr",
    "average_precision",
    "f1",
    "neg_log_loss",
    *_AVERAGED_F1,
)
_SCORERS = (*_ERRORS, "r2", *_CLASS_SCORERS)

# Parts of the names of Keras's metrics, by the direction in which they improve.
_RISING = (
    *("accuracy", "auc", "precision", "recall", "sensitivity", "specificity", "score", "iou"),
    *("correlation", "similarity", "true"),
)
_FALLING = ("error", "entropy", "hinge", "divergence", "poisson", "false", "logcosh", "huber")


@dataclass(frozen=True)
class Outputs:
    """The columns of a network's output, and how a classifier's target fills them."""

    columns: int
    are_classes: bool = False
    multilabel: bool = False
    coded: bool = False  # the target is a class number, not one-hot


@dataclass(frozen=True)
class Monitor:
    log: str = "val_loss"
    maximize: bool = False


def wanted_metrics(metrics: Identifier, monitor: object) -> list[Identifier]:
    """The `metrics`, and the one named by `monitor` if they lack it."""
    listed = as_list(metrics)
    if not isinstance(monitor, str):
        raise ValueError(
            f"monitor must be 'loss' or a metric's name; got {monitor!r}. Put a metric object in "
            "metrics, and give its name here."
        )
    name = monitor.removeprefix("val_")
    if name == "loss" or _find(listed, name) is not None:
        return listed
    if name not in _SCORERS and not is_shorthand("metrics", name):
        try:
            _stock.get(name)
        except ValueError:
            names = [*_SCORERS, "loss", "accuracy", *map(_log_name, listed), *dir(_stock)]
            raise ValueError(
                "monitor must be 'loss', the name of one of metrics, or a name from keras.metrics "
                f"or scikit-learn's for the same; got {monitor!r}.{suggest(name, names)}"
            ) from None
    return [*listed, name]


def read_monitor(metrics: Identifier, monitor: str) -> Monitor:
    metric = _find(wanted_metrics(metrics, monitor), monitor.removeprefix("val_"))
    return Monitor() if metric is None else Monitor(f"val_{_log_name(metric)}", _rises(metric))


def wants_both_classes(metrics: list[Identifier]) -> bool:
    """Whether a metric would be wrong on the single column that two classes usually get."""
    return any("categorical" in name_of(each) or each in _AVERAGED_F1 for each in metrics)


def keras_metrics(metrics: list[Any], outputs: Outputs) -> list[Identifier]:
    """Fresh metrics for `compile`."""
    return make_metrics([_translate(each, outputs) for each in metrics])


def _translate(metric: Identifier, outputs: Outputs) -> Identifier:
    if outputs.multilabel and metric in ("accuracy", "acc"):
        # Keras would take several labels for one-hot classes, and compare only the largest.
        return _stock.BinaryAccuracy(name=metric)
    if metric not in _SCORERS:
        return metric
    name, columns = _log_name(metric), outputs.columns
    if metric in _ERRORS:
        return _ERRORS[metric](name=name)
    if metric == "r2":
        return _stock.R2Score(name=name)
    by_column = columns == 1 or outputs.multilabel  # each column is a yes or a no
    if outputs.are_classes and not outputs.coded:
        if metric == "neg_log_loss":
            kind = _stock.BinaryCrossentropy if by_column else _stock.CategoricalCrossentropy
            return kind(name=name)
        if metric.startswith("roc_auc") or (metric == "average_precision" and by_column):
            curve = "ROC" if metric.startswith("roc_auc") else "PR"
            several = {"multi_label": True, "num_labels": columns} if columns > 1 else {}
            return _stock.AUC(curve=curve, name=name, **several)
        if metric.startswith("f1") and (metric == "f1") == (columns == 1):
            average = metric.partition("_")[2] or "micro"
            return _stock.F1Score(average, 0.5 if by_column else None, name=name)
    raise ValueError(
        f"{metric!r} in metrics or monitor does not suit this target and loss. Scores of classes "
        "need a classifier whose loss is not sparse; 'f1' and 'average_precision' need two "
        "classes on one output unit, and 'f1_macro' a unit for each class."
    )


def _log_name(metric: Identifier) -> str:
    if isinstance(metric, str):
        return metric.removeprefix("neg_")  # Keras reports the error itself
    if isinstance(metric, type):
        return metric.__name__
    return getattr(metric, "name", None) or getattr(metric, "__name__", "")


def _find(metrics: list[Identifier], name: str) -> Identifier:
    named = (each for each in metrics if not isinstance(each, type))
    return next(
        (each for each in named if _log_name(each).lower() == _log_name(name).lower()), None
    )


def _rises(metric: Identifier) -> bool:
    if metric in _SCORERS:
        return not metric.startswith("neg_")
    if is_shorthand("metrics", metric):
        return metric.startswith("acc")
    found = _stock.get(metric)
    for origin in (found, *type(found).__mro__):
        if getattr(_stock, getattr(origin, "__name__", ""), None) is origin:
            if any(part in name_of(origin) for part in _FALLING):
                return False
            if any(part in name_of(origin) for part in _RISING):
                return True
    raise ValueError(
        f"monitor={_log_name(metric)!r} is a metric of which skdl cannot tell whether more is "
        "better. Use callbacks=[keras.callbacks.EarlyStopping(monitor=..., mode=..., "
        "restore_best_weights=True)] with early_stopping=False."
    )

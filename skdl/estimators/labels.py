"""Class labels: finding, encoding and weighting them, and reading them off a network's outputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skdl.aliases import Source
from skdl.checks import check_number
from skdl.estimators.inputs import Data

_DENSE_ONE_HOT = 2**26
_FEW = 256


def check_labels(y: Any) -> np.ndarray:
    """One label a row, or for a multilabel target a matrix of two values."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU" and 0 < len(y) <= _FEW:
        return y  # scikit-learn's checks would take longer than a step on these rows
    y = y.toarray() if sparse.issparse(y) else y
    try:
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        check_classification_targets(y)
    except TypeError as error:  # from sorting labels of mixed types
        raise ValueError(
            "y mixes labels of different types, or has missing ones. Give each row a label, "
            "all of one type."
        ) from error
    if y.ndim == 2 and len(np.unique(y)) > 2:
        raise ValueError(
            "y has several columns and more than two values, but a multilabel target says only "
            "yes or no in each column. For multiclass-multioutput use MultiOutputClassifier."
        )
    return y


def find_classes(y: np.ndarray, declared: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The classes and, for a multilabel target, the two values that mean no and yes."""
    if y.ndim == 1:
        classes = values = np.unique(y if declared is None else declared)
    else:
        is_indicator = y.dtype.kind in "biuf" and np.isin(y, (0, 1)).all()
        values = np.array([0, 1]) if is_indicator else np.unique(y)
        classes = np.arange(y.shape[1])
    if len(values) < 2:
        raise ValueError("A classifier needs at least 2 classes, but y holds only 1 class.")
    return classes, None if y.ndim == 1 else values


def check_same_classes(declared: Any, known: np.ndarray | None) -> None:
    if not (declared is None or known is None or np.array_equal(np.unique(declared), known)):
        raise ValueError(
            f"classes={declared!r} is not the same as on the first call to partial_fit: "
            f"{known.tolist()}."
        )


def label_codes(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position among the sorted `classes`."""
    found, inverse = np.unique(y, return_inverse=True)
    positions = {label: position for position, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in positions]:
        raise ValueError(
            f"y holds labels that are not among the classes {classes.tolist()}: {unknown}. Fit "
            "on rows of every class, or name all of them in partial_fit(classes=...)."
        )
    return np.array([positions[label] for label in found.tolist()], np.int32)[inverse]


def one_hot(codes: np.ndarray, count: int) -> Source:
    ones, starts = np.ones(len(codes), np.uint8), np.arange(len(codes) + 1)
    matrix = sparse.csr_array((ones, codes, starts), shape=(len(codes), count))
    return matrix.toarray() if len(codes) * count <= _DENSE_ONE_HOT else matrix


def by_class(outputs: np.ndarray) -> np.ndarray:
    """Probabilities with a column for each class, where one unit stands for two."""
    return np.concatenate([1 - outputs, outputs], axis=-1) if outputs.shape[-1] == 1 else outputs


def likeliest(
    probabilities: np.ndarray, classes: np.ndarray, no_and_yes: np.ndarray | None
) -> np.ndarray:
    """The most probable class, or for a multilabel target every label above one half."""
    if no_and_yes is None:
        return classes[by_class(probabilities).argmax(axis=-1)]
    return no_and_yes[(probabilities > 0.5).astype(np.intp)]


def log_odds(logits: np.ndarray, *, multilabel: bool) -> np.ndarray:
    """A column for each class or label, but for two classes the log-odds of the second."""
    if logits.shape[-1] == 1:
        return logits[..., 0]
    return logits if multilabel or logits.shape[-1] > 2 else logits[..., 1] - logits[..., 0]


def weights_by_label(
    class_weight: Any, classes: np.ndarray, y: np.ndarray, training: Data
) -> np.ndarray:
    """The weight of each label in y, where "balanced" goes by the `training` labels."""
    codes = label_codes(training.y, classes)
    return _class_weights(class_weight, classes, codes, training.weights)[label_codes(y, classes)]


def _class_weights(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """One weight for each class, from a dict keyed by label or from "balanced".

    "balanced" gives every class the same total of the rows' `weights`.
    """
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, minlength=len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return (share / np.where(totals > 0, totals, share)).astype(np.float32)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict keyed by label; got {class_weight!r}."
        )
    labels = classes.tolist()
    if unknown := [key for key in class_weight if key not in labels]:
        raise ValueError(
            f"class_weight has keys that are no class: {unknown}. The classes are {labels}."
        )
    given = [check_number(f"class_weight[{c!r}]", class_weight.get(c, 1)) for c in labels]
    if not any(given):
        raise ValueError("Every weight in class_weight is zero. At least one must be positive.")
    return np.array(given, np.float32)

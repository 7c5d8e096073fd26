"""What makes a network a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from skdl.backend import keras
from skdl.estimators.compiling import as_list, name_of
from skdl.estimators.inputs import Data
from skdl.estimators.labels import (
    check_labels,
    check_same_classes,
    class_weights,
    find_classes,
    label_codes,
    one_hot,
)
from skdl.estimators.settings import is_auto
from skdl.estimators.supervised import SupervisedNetwork
from skdl.networks import Head


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkClassifier(ClassifierMixin, SupervisedNetwork):
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, with none held out.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like, default=None
            Every label that will ever occur. Needed on the first call.
        """
        if isinstance(self.class_weight, str):
            raise ValueError(
                f"partial_fit sees only part of the data, so class_weight={self.class_weight!r} "
                "cannot be worked out. Give class_weight as a dict."
            )
        known = getattr(self, "classes_", None)
        if known is None and classes is None and check_labels(y).ndim == 1:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        check_same_classes(classes, known)
        return self._fit(Data(X, y, sample_weight, classes), None, partial=True)

    def predict_proba(self, X: Any) -> np.ndarray:
        """One column of probabilities for each class, in the order of `classes_`."""
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class, or for a multilabel target every label above one half."""
        probabilities = self.predict_proba(X)
        if self._no_and_yes is not None:
            return self._no_and_yes[(probabilities > 0.5).astype(np.intp)]
        return self.classes_[probabilities.argmax(axis=1)]

    def _check_target(self, y: Any) -> np.ndarray:
        return check_labels(y)

    def _learn_target(self, data: Data) -> None:
        self.classes_, self._no_and_yes = find_classes(data.y, data.classes)

    def _encode_target(self, data: Data, training: Data) -> tuple[Any, Any]:
        y, weights, count = data.y, data.weights, len(self.classes_)
        expected = () if self._no_and_yes is None else (count,)
        if y.shape[1:] != expected:
            raise ValueError(f"Each row of y must have shape {expected}; got {y.shape[1:]}.")
        if self._no_and_yes is not None:
            if self.class_weight is not None:
                raise ValueError(
                    "class_weight is undefined for a multilabel y. Use sample_weight instead."
                )
            return label_codes(y, self._no_and_yes).astype(np.uint8), weights
        codes = label_codes(y, self.classes_)
        if self.class_weight is not None:
            training_codes = label_codes(training.y, self.classes_)
            by_class = class_weights(self.class_weight, self.classes_, training_codes)[codes]
            weights = by_class if weights is None else weights * by_class
        head, _ = self._head()
        if head.units == 1:
            return codes[:, None].astype(np.float32), weights
        return codes if self._wants_codes() else one_hot(codes, count), weights

    def _wants_codes(self) -> bool:
        deciding = as_list(self.metrics if is_auto(self.loss) else self.loss)
        return any(name_of(each).startswith("sparse") for each in deciding)

    def _head(self) -> tuple[Head, str]:
        count = len(self.classes_)
        if self._no_and_yes is not None:
            return Head(count, "sigmoid"), "binary_crossentropy"
        # A categorical loss is constant on a single output, so it gets one for each class.
        if count == 2 and "categorical" not in name_of(self.loss) and not self._wants_codes():
            return Head(1, "sigmoid"), "binary_crossentropy"
        return Head(count, "softmax"), "sparse_" * self._wants_codes() + "categorical_crossentropy"

    def _metrics(self) -> list[Any]:
        # Keras would take several labels for one-hot classes, and compare only the largest.
        by_label = ("accuracy", "acc") if self._no_and_yes is not None else ()
        return [
            keras.metrics.BinaryAccuracy(name=metric) if metric in by_label else metric
            for metric in super()._metrics()
        ]

    def _strata(self, data: Data) -> np.ndarray | None:
        return data.y if self._no_and_yes is None else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

"""What makes a network a classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from skdl.estimators.compiling import name_of
from skdl.estimators.fitting import finite_outputs
from skdl.estimators.inputs import Data
from skdl.estimators.labels import (
    check_labels,
    check_same_classes,
    class_weights,
    find_classes,
    label_codes,
    one_hot,
)
from skdl.estimators.losses import compares_classes, needs_both_classes
from skdl.estimators.metrics import Outputs, wants_both_classes
from skdl.estimators.settings import is_auto
from skdl.estimators.supervised import SupervisedNetwork
from skdl.networks import Head

_BLOCK_VALUES = 2**21
_BLOCK_ROWS = 2**15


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
        return _by_class(self._outputs(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds behind `predict_proba`, which keep rows apart where that rounds to 0 or 1.

        For two classes, one number a row: the log-odds of `classes_[1]`. Otherwise a column for
        each class, whose softmax gives `predict_proba`, or for each label, whose sigmoid does.
        """
        blocks = [finite_outputs(self._network, x, logits=True) for x in self._blocks(X)]
        logits = np.concatenate(blocks)
        if self._no_and_yes is not None or len(self.classes_) > 2:
            return logits
        return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class, or for a multilabel target every label above one half."""
        blocks = [self._labels(finite_outputs(self._network, x)) for x in self._blocks(X)]
        return np.concatenate(blocks)

    def _labels(self, outputs: np.ndarray) -> np.ndarray:
        if self._no_and_yes is not None:
            return self._no_and_yes[(outputs > 0.5).astype(np.intp)]
        return self.classes_[_by_class(outputs).argmax(axis=1)]

    def _blocks(self, X: Any) -> Iterator[Any]:
        """The network's input, in blocks whose probabilities take little memory."""
        X = self._checked_rows(X)
        rows, size = X.shape[0], min(max(_BLOCK_VALUES // len(self.classes_), 1), _BLOCK_ROWS)
        for start in range(0, rows, size):
            yield self._network_input(X if rows <= size else X[start : start + size])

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
            by_class = class_weights(
                self.class_weight, self.classes_, training_codes, training.weights
            )
            weights = by_class[codes] if weights is None else weights * by_class[codes]
        if self._network.output.shape[1] == 1:
            return codes[:, None].astype(np.float32), weights
        return codes if self._wants_codes() else one_hot(codes, count), weights

    def _wants_codes(self) -> bool:
        deciding = self._wanted_metrics() if is_auto(self.loss) else [self.loss]
        return any(name_of(each).startswith("sparse") for each in deciding)

    def _head(self) -> tuple[Head, str]:
        count = len(self.classes_)
        if self._no_and_yes is not None:
            if compares_classes(self.loss):
                raise ValueError(
                    f"loss={self.loss!r} chooses one class a row, but y is multilabel. Leave loss "
                    "at 'auto', or give y as one label a row."
                )
            return Head(count, "sigmoid"), "binary_crossentropy"
        if count == 2 and not self._needs_both_classes():
            return Head(1, "sigmoid"), "binary_crossentropy"
        return Head(count, "softmax"), "sparse_" * self._wants_codes() + "categorical_crossentropy"

    def _needs_both_classes(self) -> bool:
        if is_auto(self.loss):
            return wants_both_classes(self._wanted_metrics())
        return needs_both_classes(self._named_loss())

    def _describe_outputs(self) -> Outputs:
        return Outputs(
            self._network.output.shape[1],
            are_classes=True,
            multilabel=self._no_and_yes is not None,
            coded=self._wants_codes(),
        )

    def _strata(self, data: Data) -> np.ndarray | None:
        return data.y if self._no_and_yes is None else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _by_class(outputs: np.ndarray) -> np.ndarray:
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs

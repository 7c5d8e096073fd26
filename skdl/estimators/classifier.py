"""What makes a network a classifier."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from skdl.aliases import Config, Features, Matrix, Source
from skdl.checks import check_number
from skdl.estimators.base import Auto
from skdl.estimators.defaults import text
from skdl.estimators.inputs import Data, Request
from skdl.estimators.labels import (
    by_class,
    check_labels,
    check_same_classes,
    find_classes,
    label_codes,
    likeliest,
    log_odds,
    one_hot,
    weights_by_label,
)
from skdl.estimators.losses import compares_classes, needs_both_classes
from skdl.estimators.parameters import auto, is_auto, is_plain, name_of
from skdl.estimators.supervised import MOST_GUIDES, SupervisedNetwork, unknown_id
from skdl.text.sequences import TokenSequences

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.estimators.metrics import Outputs
    from skdl.networks import Body, Head

_BLOCK_VALUES = 2**21
_BLOCK_ROWS = 2**15


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkClassifier(ClassifierMixin, SupervisedNetwork):
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    naive_bayes: float | Auto = "auto"

    def partial_fit(
        self,
        X: Matrix,
        y: Matrix,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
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
        return self._learn(Request(Data(X, y, sample_weight, classes), partial=True))

    def predict_proba(self, X: Matrix) -> np.ndarray:
        """One column of probabilities for each class, in the order of `classes_`."""
        return by_class(self._forward(self._checked_input(X)))

    def decision_function(self, X: Matrix) -> np.ndarray:
        """The log-odds behind `predict_proba`, which keep rows apart where that rounds to 0 or 1.

        For two classes, one number a row: the log-odds of `classes_[1]`. Otherwise a column for
        each class, whose softmax gives `predict_proba`, or for each label, whose sigmoid does.
        """
        logits = np.concatenate([self._forward(x, logits=True) for x in self._blocks(X)])
        return log_odds(logits, multilabel=self._no_and_yes is not None)

    def predict(self, X: Matrix) -> np.ndarray:
        """The most probable class, or for a multilabel target every label above one half."""
        blocks = map(self._forward, self._blocks(X))
        return np.concatenate([likeliest(each, self.classes_, self._no_and_yes) for each in blocks])

    def _blocks(self, X: Any) -> Iterator[Features]:
        """The network's input, in blocks whose probabilities take little memory."""
        X = self._checked_rows(X)
        rows, size = X.shape[0], min(max(_BLOCK_VALUES // len(self.classes_), 1), _BLOCK_ROWS)
        for start in range(0, rows, size):
            yield self._network_input(X if rows <= size else X[start : start + size])

    def _check_target(self, y: Any) -> np.ndarray:
        return check_labels(y)

    def _learn_target(self, data: Data) -> None:
        self.classes_, self._no_and_yes = find_classes(data.y, data.classes)

    def _encode_target(self, data: Data, training: Data) -> tuple[Source, np.ndarray | None]:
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
        codes, weights = label_codes(y, self.classes_), self._row_weights(data, training)
        if self._network.output.shape[1] == 1:
            return codes[:, None].astype(np.float32), weights
        return codes if self._wants_codes() else one_hot(codes, count), weights

    def _guides(self, y: np.ndarray, *, reset: bool) -> np.ndarray:
        if y.ndim == 2:
            return (y[:, :MOST_GUIDES] == y.max()).astype(np.float32)
        if reset:
            labels, counts = np.unique(y, return_counts=True)
            common = labels[np.argsort(-counts, kind="stable")]
            self._guide_labels = common[: 1 if len(labels) == 2 else MOST_GUIDES]
        return (y[:, None] == self._guide_labels).astype(np.float32)

    def _usual_output(self, data: Data) -> np.ndarray:
        """The logits of the classes' shares."""
        if self._no_and_yes is not None:
            yes = label_codes(data.y, self._no_and_yes).sum(axis=0)
            return np.log((yes + 1) / (len(data.y) - yes + 1))
        weights = self._row_weights(data, data)
        counts = np.bincount(label_codes(data.y, self.classes_), weights, len(self.classes_))
        logs = np.log(counts + counts.sum() / len(data.y))
        return np.diff(logs) if self._head()[0].units < len(logs) else logs - logs.mean()

    def _codes(self, data: Data) -> np.ndarray | None:
        if self._no_and_yes is not None:
            return None
        codes = label_codes(data.y, self.classes_)
        return codes if data.weights is None else np.where(data.weights > 0, codes, -1)

    def _sides(self, data: Data) -> np.ndarray | None:
        codes = self._codes(data) if len(self.classes_) == 2 else None
        return None if codes is None else np.where(codes < 0, 0, 2 * codes - 1)

    def _wants_fixed_model(self) -> bool:
        """It would not follow a loss, a callback or later rows."""
        as_usual = is_auto(self.epochs) and is_auto(self.loss) and not self.callbacks
        return as_usual and not (is_plain(self) or self._goes_in_steps)

    def _fixed_model(self, data: Data, body: Body, head: Head) -> tuple[keras.Model | None, float]:
        from skdl.estimators.naive_bayes import word_weights
        from skdl.networks import sum_of_words

        sides = self._sides(data)
        if not isinstance(data.X, TokenSequences) or sides is None or head.units > 1:
            if auto(self, "naive_bayes", 0, check_number, 1):
                raise ValueError(
                    "naive_bayes needs TokenSequences, two classes and one output unit. Leave it "
                    "at 'auto'."
                )
            return None, 0.0
        usual = text.naive_bayes_share(len(sides)) * self._wants_fixed_model()
        if not (share := auto(self, "naive_bayes", usual, check_number, 1)):
            return None, 0.0
        weights = word_weights(data.X, sides, unknown_id(data.X), self._seed)
        return sum_of_words(*weights, self._usual_output(data)), share

    def _family_settings(self, X: Features) -> Config:
        share = self._fixed_share if isinstance(X, TokenSequences) else 0.0
        return super()._family_settings(X) | {"naive_bayes": share}

    def _row_weights(self, data: Data, training: Data) -> np.ndarray | None:
        if self.class_weight is None:
            return data.weights
        by_label = weights_by_label(self.class_weight, self.classes_, data.y, training)
        return by_label if data.weights is None else data.weights * by_label

    def _wants_codes(self) -> bool:
        deciding = self._wanted_metrics() if is_auto(self.loss) else [self.loss]
        return any(name_of(each).startswith("sparse") for each in deciding)

    def _head(self) -> tuple[Head, str]:
        from skdl.networks import Head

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
        from skdl.estimators.metrics import wants_both_classes

        if is_auto(self.loss):
            return wants_both_classes(self._wanted_metrics())
        return needs_both_classes(self._named_loss())

    def _describe_outputs(self) -> Outputs:
        from skdl.estimators.metrics import Outputs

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

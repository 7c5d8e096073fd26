"""What makes a Keras wrapper a classifier or a regressor."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdl.aliases import Config, Estimator, Matrix, Nested
from skdl.engine import Plan, Progress, Rows
from skdl.estimators.inputs import Data, Request
from skdl.estimators.labels import check_same_classes, weights_by_label
from skdl.estimators.targets import standardised
from skdl.estimators.wrappers.encoders import LabelEncoder, NumberEncoder
from skdl.estimators.wrappers.fitted import FittedWrapper
from skdl.estimators.wrappers.options import FitOptions
from skdl.estimators.wrappers.outputs import ends_in_squashed_dense, gives_probabilities
from skdl.estimators.wrappers.scaling import (
    Folding,
    Units,
    choose_units,
    losses_in_user_units,
)
from skdl.estimators.wrappers.weights import check_weights, spread


class ClassifierRole(FittedWrapper):
    @property
    def target_encoder(self) -> Estimator:
        """The transformer between labels and the model's outputs. Subclasses may override it."""
        return LabelEncoder(getattr(self, "classes_", None))

    def partial_fit(
        self,
        X: Matrix,
        y: Matrix,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **kwargs: Any,
    ) -> Self:
        """Train for one more epoch on these rows.

        Parameters
        ----------
        X, y, sample_weight, **kwargs
            As in `fit`.
        classes : array-like, default=None
            Every label that will ever occur. Needed if the first call's y lacks some.
        """
        encoder, counted = getattr(self, "target_encoder_", None), classes
        if classes is not None and isinstance(encoder, LabelEncoder):
            counted = [label for label in np.ravel(classes) if label != encoder.ignored]
        check_same_classes(counted, getattr(self, "classes_", None))
        return self._partial_fit(Data(X, y, sample_weight, classes), kwargs)

    @available_if(lambda self: isinstance(self.target_encoder, LabelEncoder))
    def decision_function(self, X: Matrix, **kwargs: Any) -> np.ndarray:
        """The log-odds behind `predict_proba`. For two classes, those of `classes_[1]`.

        They do not saturate if the model ends in a Dense layer with a sigmoid or softmax, or if
        its loss takes logits. Outputs that are no probabilities are only shifted, by one half.

        Parameters
        ----------
        X : array-like, sparse matrix or TokenSequences
            Rows like those given to `fit`.
        **kwargs
            Arguments of Keras's `predict`. With any but `batch_size` and `verbose`, or with a
            callback that watches predictions, the log-odds are worked out from the outputs.
        """
        check_is_fitted(self)
        exact = ends_in_squashed_dense(self.model_) and self._predict_options(kwargs)[1] is None
        outputs, encoder = self._outputs(X, kwargs, logits=exact), self.target_encoder_
        logits = outputs if exact else encoder.logits(outputs, gives_probabilities(self.model_))
        return encoder.decisions(logits)

    def _fit_target_encoder(self, data: Data) -> None:
        self.classes_ = None if data.classes is None else np.unique(data.classes)
        super()._fit_target_encoder(data)

    def _strata(self, data: Data) -> np.ndarray | None:
        if isinstance(self.target_encoder_, LabelEncoder):
            return None if self.target_encoder_.steps else self.target_encoder_.codes(data.y)
        return (
            data.y if self.target_type_ in ("binary", "multiclass") and data.y.ndim == 1 else None
        )

    def _weights(self, data: Data, training: Data, options: FitOptions) -> np.ndarray | None:
        wanted = self.class_weight if options.class_weight is None else options.class_weight
        if wanted is None:
            return data.weights
        encoder = self.target_encoder_
        if isinstance(encoder, LabelEncoder) and (codes := encoder.codes(data.y)) is not None:
            known = np.asarray(encoder.codes(training.y))
            given = 1 if training.weights is None else training.weights
            given = spread(given, (len(training.y), *encoder.steps)).ravel()
            counted = Data(None, encoder.classes_[known[known >= 0]], given[known >= 0])
            weights = weights_by_label(wanted, encoder.classes_, encoder.classes_, counted)
            weights = weights[codes].reshape(len(data.y), *encoder.steps)
        elif data.y.ndim == 1:
            weights = weights_by_label(wanted, np.unique(training.y), data.y, training)
        else:  # one dict for each column
            weights = compute_sample_weight(wanted, data.y)
        if data.weights is not None:
            weights = weights * spread(data.weights, weights.shape)
        return check_weights(weights, data.y, "class_weight times sample_weight")

    def _scored_rows(self, y: np.ndarray, predicted: Any, weights: Any) -> tuple[Any, Any, Any]:
        """Each step counts as a row, unless the loss ignores its label."""
        encoder = self.target_encoder_
        if not isinstance(encoder, LabelEncoder) or (not encoder.steps and encoder.ignored is None):
            return y, predicted, weights
        counted = encoder.counts(labels := encoder.by_step(y))
        if weights is not None:
            weights = spread(weights, (len(y), *encoder.steps)).ravel()[counted]
        return labels[counted], encoder.by_step(predicted)[counted], weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_label=True)
        return tags


class RegressorRole(FittedWrapper):
    _units: Units | None
    _unfolded = False  # only while training, when a scikit-learn callback may still predict

    @property
    def target_encoder(self) -> Estimator:
        """The transformer between y and the model's outputs. Subclasses may override it."""
        return NumberEncoder()

    def partial_fit(
        self, X: Matrix, y: Matrix, sample_weight: ArrayLike | None = None, **kwargs: Any
    ) -> Self:
        """Train for one more epoch on these rows.

        Parameters
        ----------
        X, y, sample_weight, **kwargs
            As in `fit`.
        """
        return self._partial_fit(Data(X, y, sample_weight), kwargs)

    def _check_target(self, y: Any) -> np.ndarray:
        y = super()._check_target(y)
        try:
            return y if y.dtype.kind in "biuf" else super()._check_target(y.astype(np.float64))
        except ValueError as error:
            raise ValueError("y must hold finite numbers. For labels, use a classifier.") from error

    def _train(
        self,
        rows: Rows,
        validation: Rows | None,
        plan: Plan,
        request: Request,
        settings: FitOptions,
        checked: Data,
    ) -> Progress:
        trained = hasattr(self, "_units")
        # Asked anew each time, as `model_` may have been changed or compiled again.
        if not trained or self._units:
            own_encoder = not isinstance(self.target_encoder_, NumberEncoder)
            earlier = self._units if trained else None
            self._units = choose_units(
                self.scale_target, self.model_, rows, plan, earlier, own_encoder
            )
        if (units := self._units) is None:
            return super()._train(rows, validation, plan, request, settings, checked)
        folding, watched = Folding(self.model_, units, folded=trained), bool(plan.callbacks)
        offset = units[0].astype(np.float32)
        plan = replace(
            plan,
            target_units=(offset, np.full_like(offset, units[1])),
            callbacks=[folding, *plan.callbacks, folding.last()] if watched else (),
        )
        folding.fold(watched)
        self._unfolded = not watched
        validation = validation and replace(validation, y=standardised(validation.y, *units[:2]))
        rows = replace(rows, y=standardised(rows.y, *units[:2]))
        progress = super()._train(rows, validation, plan, request, settings, checked)
        folding.fold(True)
        del self._unfolded
        if not watched:
            progress.history |= losses_in_user_units(progress.history, units)
            if record := getattr(self.model_, "history", None):
                record.history |= progress.history
        return progress

    def _scored_rows(self, y: np.ndarray, predicted: Any, weights: Any) -> tuple[Any, Any, Any]:
        """Each step is an output, as a column is. With a weight of its own, it is a row."""
        if np.ndim(weights) > 1:
            rows = np.size(weights)
            return y.reshape(rows, -1), predicted.reshape(rows, -1), np.ravel(weights)
        if y.ndim > 2:
            return y.reshape(len(y), -1), predicted.reshape(len(y), -1), weights
        return y, predicted, weights

    def _outputs(self, X: Matrix, kwargs: Config, *, logits: bool = False) -> Nested:
        outputs = super()._outputs(X, kwargs)
        return (
            outputs * self._units[1] + self._units[0] if self._unfolded and self._units else outputs
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = True
        return tags

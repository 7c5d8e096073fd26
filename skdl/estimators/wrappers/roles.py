"""What makes a Keras wrapper a classifier or a regressor."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.class_weight import compute_sample_weight

from skdl.engine import Plan, Rows
from skdl.estimators.inputs import Data, check_sample_weight
from skdl.estimators.labels import check_same_classes, class_weights, label_codes
from skdl.estimators.wrappers.encoders import LabelEncoder, NumberEncoder
from skdl.estimators.wrappers.fitted import FittedWrapper
from skdl.estimators.wrappers.options import FitOptions
from skdl.estimators.wrappers.scaling import (
    Folding,
    Units,
    choose_units,
    losses_in_user_units,
    standardised,
)


class ClassifierRole(FittedWrapper):
    @property
    def target_encoder(self) -> Any:
        """The transformer between labels and the model's outputs. Subclasses may override it."""
        return LabelEncoder(getattr(self, "classes_", None))

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, **kwargs: Any
    ) -> Self:
        """Train for one more epoch on these rows.

        Parameters
        ----------
        X, y, sample_weight, **kwargs
            As in `fit`.
        classes : array-like, default=None
            Every label that will ever occur. Needed if the first call's y lacks some.
        """
        check_same_classes(classes, getattr(self, "classes_", None))
        return self._partial_fit(Data(X, y, sample_weight, classes), kwargs)

    def _fit_target_encoder(self, data: Data) -> None:
        self.classes_ = None if data.classes is None else np.unique(data.classes)
        super()._fit_target_encoder(data)

    def _strata(self, data: Data) -> np.ndarray | None:
        if isinstance(self.target_encoder_, LabelEncoder):
            return self.target_encoder_.codes(data.y)
        return (
            data.y if self.target_type_ in ("binary", "multiclass") and data.y.ndim == 1 else None
        )

    def _weights(self, data: Data, training: Data, options: FitOptions) -> np.ndarray | None:
        wanted = self.class_weight if options.class_weight is None else options.class_weight
        if wanted is None:
            return data.weights
        encoder = self.target_encoder_
        if isinstance(encoder, LabelEncoder) and (codes := encoder.codes(data.y)) is not None:
            weights = class_weights(
                wanted, encoder.classes_, np.asarray(encoder.codes(training.y))
            )[codes]
        elif data.y.ndim == 1:
            classes, codes = np.unique(training.y, return_inverse=True)
            weights = class_weights(wanted, classes, codes)[label_codes(data.y, classes)]
        else:  # one dict for each column
            weights = compute_sample_weight(wanted, data.y)
        weights = weights if data.weights is None else weights * data.weights
        return check_sample_weight(weights, len(weights), "class_weight times sample_weight")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_label=True)
        return tags


class RegressorRole(FittedWrapper):
    _units: Units | None
    _unfolded = False  # only while training, when a scikit-learn callback may still predict

    @property
    def target_encoder(self) -> Any:
        """The transformer between y and the model's outputs. Subclasses may override it."""
        return NumberEncoder()

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, **kwargs: Any) -> Self:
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
        self, rows: Rows, validation: Rows | None, plan: Plan, report: dict[str, Any]
    ) -> dict[str, list[Any]]:
        trained = hasattr(self, "_units")
        if not trained:
            own = isinstance(self.target_encoder_, NumberEncoder)
            possible = own and "validation_data" not in plan.keras_options
            self._units = choose_units(self.scale_target, self.model_, rows, possible)
        if (units := self._units) is None:
            return super()._train(rows, validation, plan, report)
        folding, watched = Folding(self.model_, units, folded=trained), bool(plan.callbacks)
        offset = units[0].astype(np.float32)
        plan = replace(
            plan,
            target_units=(offset, np.full_like(offset, units[1])),
            callbacks=[folding, *plan.callbacks] if watched else (),
        )
        folding.fold(watched)
        self._unfolded = not watched
        validation = validation and standardised(validation, units)
        history = super()._train(standardised(rows, units), validation, plan, report)
        folding.fold(True)
        del self._unfolded
        return history if watched else history | losses_in_user_units(history, units)

    def _predict_raw(self, X: Any, **kwargs: Any) -> Any:
        outputs = super()._predict_raw(X, **kwargs)
        return (
            outputs * self._units[1] + self._units[0] if self._unfolded and self._units else outputs
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = True
        return tags

"""The steps of `fit` and `predict` for a model that the user brings."""

from abc import ABCMeta, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from skdl.backend import keras
from skdl.checks import check_flag
from skdl.engine import Plan, Rows
from skdl.engine.callbacks import borrowed
from skdl.engine.data import count_rows, take_batch
from skdl.engine.inference import keras_predicting
from skdl.estimators import fitting
from skdl.estimators.documentation import with_fit_arguments
from skdl.estimators.inputs import (
    Data,
    check_input,
    check_same_rows,
    engine_input,
    require_target,
    validation_arguments,
)
from skdl.estimators.progress import CallbackSupportMixin
from skdl.estimators.splitting import hold_out
from skdl.estimators.validation_scale import check_same_scale
from skdl.estimators.wrappers.building import fixed_batch_size, layout_of
from skdl.estimators.wrappers.encoders import FeatureEncoder, LabelEncoder, NumberEncoder, as_arrays
from skdl.estimators.wrappers.options import (
    FitOptions,
    check_batch_size,
    check_validation_split,
    read_fit_options,
)
from skdl.estimators.wrappers.routing import watches_predict
from skdl.estimators.wrappers.sharing import claim
from skdl.estimators.wrappers.storage import StoredWrapper
from skdl.estimators.wrappers.weights import check_weights, weights_for_loss
from skdl.text.sequences import TokenSequences

_PRIVATE_STATE = ("_recipe", "_built", "_units")
_NOT_IN_RECIPE = ("_skl_", "_parent_callback", "_callback_", "_metadata_request")


class FittedWrapper(CallbackSupportMixin, StoredWrapper, metaclass=ABCMeta):
    """Leaves to its subclass all that needs SciKeras: routing, building and compiling."""

    history_: dict[str, list[Any]]

    @abstractmethod
    def _routed(self, method: str) -> dict[str, Any]:
        """The parameters that are meant for Keras's `fit` or `predict`, except callbacks."""

    @abstractmethod
    def _make_callbacks(self, method: str, more: Any) -> list[keras.callbacks.Callback]: ...

    @abstractmethod
    def _keep_history(self, history: dict[str, list[Any]]) -> None: ...

    @with_fit_arguments
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Build and train a fresh model, or with `warm_start` go on training the present one.

        Rows of weight zero are left out.

        Parameters
        ----------
        {arguments}
        **kwargs
            Arguments of Keras's `fit`. They override the parameters.
        """
        given = validation_arguments(X_val, y_val, sample_weight_val)
        return self._learn(Data(X, y, sample_weight), given, kwargs, partial=False)

    def initialize(self, X: Any, y: Any = None) -> Self:
        """Build the model without training it, so that a pretrained one can predict.

        Parameters
        ----------
        X, y
            Data like that of `fit`. A classifier takes its classes from y, which must hold all.
        """
        self._check_parameters()
        with fitting.all_or_nothing(self, None):
            self._start(Data(X, y))
            if isinstance(encoder := getattr(self, "target_encoder_", None), LabelEncoder):
                encoder.check_no_spare_units(self.model_)
        return self

    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` rows that `fit` holds out when it is given no `X_val`."""
        return check_validation_split(self._routed("fit").get("validation_split"))

    def _partial_fit(self, data: Data, kwargs: dict[str, Any]) -> Self:
        for name in kwargs.keys() & {"epochs", "initial_epoch"}:
            raise TypeError(f"partial_fit takes no {name}: it trains the next epoch, and no more.")
        epoch = {"epochs": 1, "initial_epoch": self.current_epoch}
        return self._learn(data, None, kwargs | epoch, partial=True)

    def _learn(
        self, data: Data, given: Data | None, kwargs: dict[str, Any], *, partial: bool
    ) -> Self:
        self._check_parameters()
        require_target(self, data.y)
        arguments = self._routed("fit") | kwargs
        callbacks = self._make_callbacks("fit", arguments.pop("callbacks", None))
        routed_weights = arguments.pop("sample_weight", None)
        data = data if data.weights is not None else replace(data, weights=routed_weights)
        row_weights = data.weights if np.asarray(data.weights).ndim < 2 else None
        report = {"X": data.X, "y": data.y, "sample_weight": row_weights, "given": given}
        continues = (check_flag("warm_start", self.warm_start) or partial) and self.initialized_
        with fitting.all_or_nothing(self, self.model_ if continues else None):
            data = (
                self._check_data(data, reset=False) if continues else self._start(data, callbacks)
            )
            options = read_fit_options(arguments, self.model_)
            self._ensure_compiled_model()
            self._adapt_target_encoder()
            rows, validation = self._split(data, given, options)
            # A warm start counts its epochs from zero again, yet must not repeat their shuffles.
            restarts = continues and not options.initial_epoch
            steps_before = int(self.model_.optimizer.iterations) if restarts else 0
            plan = Plan(
                epochs=options.epochs,
                first_epoch=options.initial_epoch,
                batch_size=options.batch_size or len(rows.order()),
                seed=self._seed + steps_before,
                shuffle=options.shuffle,
                callbacks=callbacks,
                keras_options=options.for_keras,
            )
            before = getattr(self, "history_", {}) if options.initial_epoch else {}
            claim(self.model_, first=not hasattr(self, "history_"))
            report["show_bar"] = options.show_bar
            more = self._train(rows, validation, plan, report) if plan.epochs else {}
            self._keep_history(fitting.extended_history(before, more))
        return self

    def _start(self, data: Data, callbacks: object = None) -> Data:
        for name in vars(self).keys() - self.get_params(deep=False).keys():
            if name.endswith("_") or name in _PRIVATE_STATE:
                delattr(self, name)
        self._seed = fitting.draw_seed(self.random_state)
        data = self._check_data(data, reset=True)
        X, y = data.X, data.y
        self.X_shape_, self.X_dtype_, self.n_features_in_ = X.shape, X.dtype, X.shape[1]
        if y is not None:
            self._fit_target_encoder(data)
        self.feature_encoder_ = self.feature_encoder
        default = isinstance(self.feature_encoder_, FeatureEncoder)
        self.feature_encoder_.fit(X if default else self._as_array(X))
        self.__dict__.update(getattr(self.feature_encoder_, "get_metadata", dict)())
        self._layout = layout_of(self._features(X[:1]))
        recipe = {name: v for name, v in vars(self).items() if not name.startswith(_NOT_IN_RECIPE)}
        if isinstance(X, TokenSequences):
            self.vocabulary_size_ = recipe["vocabulary_size_"] = X.vocabulary_size
            self._tokens = recipe["_tokens"] = X[:0]
        self._recipe = recipe
        model = self._build_keras_model(callbacks)
        self.__dict__.pop("_tokens", None)
        self._keep_model(model)
        if default:
            self.feature_encoder_ = FeatureEncoder().fit(X)
            self.feature_encoder_.adapt(model, getattr(self, "feature_names_in_", None))
        self._adapt_target_encoder()
        return data

    def _fit_target_encoder(self, data: Data) -> None:
        y = data.y
        self.y_shape_, self.y_dtype_, self.y_ndim_ = y.shape, y.dtype, y.ndim
        self.target_encoder_ = self.target_encoder.fit(y)
        self.target_type_ = type_of_target(y if data.classes is None else data.classes)
        self.__dict__.update(getattr(self.target_encoder_, "get_metadata", dict)())

    def _adapt_target_encoder(self) -> None:
        if isinstance(encoder := getattr(self, "target_encoder_", None), LabelEncoder):
            encoder.adapt(self.model_, self._layout)
            self.__dict__.update(encoder.get_metadata())

    def _check_data(self, data: Data, *, reset: bool) -> Data:
        X = check_input(self, data.X, reset=reset)
        if data.y is None:
            return Data(X)
        y = self._check_target(data.y)
        check_same_rows(X, y)
        return Data(X, y, check_weights(data.weights, y), data.classes)

    def _check_target(self, y: Any) -> np.ndarray:
        y = y.toarray() if sparse.issparse(y) else y
        return check_array(y, ensure_2d=False, allow_nd=True, dtype=None, input_name="y")

    def _as_array(self, X: Any) -> Any:
        return X.padded(self.X_shape_[1]) if isinstance(X, TokenSequences) else X

    def _features(self, X: Any) -> Any:
        if isinstance(self.feature_encoder_, FeatureEncoder):
            return self.feature_encoder_.transform(engine_input(X, self.X_shape_[1]))
        return as_arrays(self.feature_encoder_.transform(self._as_array(X)))

    def _encode(self, data: Data, training: Data, options: FitOptions) -> Rows:
        y = as_arrays(self.target_encoder_.transform(data.y))
        weights, index = self._weights(data, training, options), None
        if weights is not None and not weights.all() and not fixed_batch_size(self.model_):
            index = np.flatnonzero(weights.reshape(len(weights), -1).any(axis=1))
        return Rows(self._features(data.X), y, weights_for_loss(weights, y, self.model_), index)

    def _weights(self, data: Data, training: Data, options: FitOptions) -> np.ndarray | None:
        if options.class_weight is not None:
            raise ValueError("class_weight is for classifiers. Use sample_weight instead.")
        return data.weights

    def _scored_rows(self, y: np.ndarray, predicted: Any, weights: Any) -> tuple[Any, Any, Any]:
        """The arguments of `scorer`."""
        return y, predicted, weights

    def _strata(self, data: Data) -> np.ndarray | None:
        return None

    def _split(
        self, data: Data, given: Data | None, options: FitOptions
    ) -> tuple[Rows, Rows | None]:
        if not hasattr(self, "target_encoder_"):  # initialized without y
            self._fit_target_encoder(data)
        rows = self._encode(data, data, options)
        self._check_model_compatibility(rows.y)
        if given is not None:
            given = self._check_data(given, reset=False)
            check_same_scale(data.X, given.X)
            return rows, self._encode(given, data, options)
        if options.validation_data is not None:
            validation = self._keras_validation(*options.validation_data)
            check_same_scale(rows.x, validation.x)
            return rows, validation
        share = 0 if "validation_data" in options.for_keras else options.validation_split
        if share and fixed_batch_size(self.model_):  # the order matters, so the last rows
            order = rows.order()
            first, last = np.split(order, [int(len(order) * (1 - share))])
            return rows.subset(first), rows.subset(last)
        return hold_out(rows, share, self._seed, self._strata(data) if share else None)

    def _keras_validation(self, X: Any, y: Any, weights: Any = None) -> Rows:
        """SciKeras hands `validation_data` to Keras as it is, so it may be encoded already."""
        encoder, y = self.target_encoder_, as_arrays(y)
        if isinstance(encoder, LabelEncoder | NumberEncoder) and encoder.recognises(y):
            y = encoder.transform(self._check_target(y))
        x = X if isinstance(X, TokenSequences) else as_arrays(X)
        if isinstance(self.feature_encoder_, FeatureEncoder) and not keras.tree.is_nested(x):
            x = self._features(check_input(self, X, reset=False))
        check_same_rows(keras.tree.flatten(x)[0], keras.tree.flatten(y)[0], "Validation X and y")
        weights = check_weights(weights, keras.tree.flatten(y)[0])
        return Rows(x, y, weights_for_loss(weights, y, self.model_))

    def _train(
        self, rows: Rows, validation: Rows | None, plan: Plan, report: dict[str, Any]
    ) -> dict[str, list[Any]]:
        return fitting.run_training(self, self.model_, rows, validation, plan, **report).history

    def _checked_features(self, X: Any) -> Any:
        if not self.initialized_:
            check_is_fitted(self)
        if not hasattr(self, "target_encoder_"):
            raise ValueError(
                "Predictions take the form of y, so call initialize with both X and y."
            )
        return self._features(check_input(self, X, reset=False))

    def _predict_raw(self, X: Any, **kwargs: Any) -> Any:
        x, model = self._checked_features(X), self.model_
        options = self._routed("predict") | kwargs
        options.pop("verbose", None)
        size = check_batch_size("batch_size", options.pop("batch_size", None))
        size = count_rows(x) if size == -1 else size
        more = options.pop("callbacks", None)
        listeners = [self.callbacks, getattr(self, "predict__callbacks", None), more]
        watched = any(listeners) and watches_predict(listeners)
        own_method = type(model).predict is not keras.Model.predict
        if watched or own_method or any(value is not None for value in options.values()):
            with (
                borrowed(self._make_callbacks("predict", more)) as callbacks,
                keras_predicting(model),
            ):
                whole = take_batch(x, np.arange(count_rows(x)))
                outputs = model.predict(
                    whole,
                    batch_size=size or fixed_batch_size(model),
                    verbose=0,
                    callbacks=callbacks,
                    **options,
                )
            return keras.tree.map_structure(_at_least_float32, outputs)
        return fitting.finite_outputs(model, x, size)

    def __sklearn_is_fitted__(self) -> bool:
        return self.initialized_


def _at_least_float32(output: np.ndarray) -> np.ndarray:
    return output.astype(np.float32) if str(output.dtype).endswith("float16") else output

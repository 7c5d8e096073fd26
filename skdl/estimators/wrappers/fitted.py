"""What a model that the user brings adds to the steps of `fit` and `predict`."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from skdl.aliases import Config, Features, Matrix, Nested, Source
from skdl.backend import keras
from skdl.compat import is_set_by_sklearn
from skdl.engine import Plan, Rows, predict
from skdl.engine.callbacks import borrowed
from skdl.engine.data import count_rows, take_batch
from skdl.engine.inference import keras_predicting
from skdl.engine.routes import fixed_batch_size
from skdl.estimators.documentation import with_fit_arguments
from skdl.estimators.fitting import all_or_nothing
from skdl.estimators.inputs import (
    Data,
    Request,
    check_input,
    check_same_rows,
    engine_input,
    require_target,
    validation_arguments,
)
from skdl.estimators.trainable import TrainableEstimator, finite_outputs
from skdl.estimators.validation_scale import check_same_scale
from skdl.estimators.wrappers.building import layout_of
from skdl.estimators.wrappers.encoders import FeatureEncoder, LabelEncoder, NumberEncoder, as_arrays
from skdl.estimators.wrappers.options import (
    FitOptions,
    check_batch_size,
    check_validation_split,
    read_fit_options,
)
from skdl.estimators.wrappers.routing import swaps_weights, watches_predict
from skdl.estimators.wrappers.sharing import claim
from skdl.estimators.wrappers.storage import StoredWrapper
from skdl.estimators.wrappers.weights import check_weights, weights_for_loss
from skdl.sequences import VectorSequences
from skdl.text.sequences import TokenSequences


class FittedWrapper(StoredWrapper, TrainableEstimator[FitOptions]):
    """Leaves to its subclass all that needs SciKeras: routing, building and compiling."""

    _private_state = ("_recipe", "_built", "_units")

    @property
    def _network(self) -> keras.Model:
        return self.model_

    @abstractmethod
    def _routed(self, method: str) -> Config:
        """The parameters that are meant for Keras's `fit` or `predict`, except callbacks."""

    @abstractmethod
    def _make_callbacks(self, method: str, more: Any) -> list[keras.callbacks.Callback]: ...

    @abstractmethod
    def _build(self, callbacks: object = None) -> keras.Model: ...

    @abstractmethod
    def _check_model(self, y: Any = None) -> None:
        """Raise unless the model is compiled, and has an output for each encoded target."""

    @with_fit_arguments
    def fit(
        self,
        X: Matrix,
        y: Matrix,
        sample_weight: ArrayLike | None = None,
        X_val: Matrix | None = None,
        y_val: Matrix | None = None,
        sample_weight_val: ArrayLike | None = None,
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
        return self._learn(Request(Data(X, y, sample_weight), given, keras_options=kwargs))

    def initialize(self, X: Matrix, y: Matrix | None = None) -> Self:
        """Build the model without training it, so that a pretrained one can predict.

        Parameters
        ----------
        X, y
            Data like that of `fit`. A classifier takes its classes from y, which must hold all.
        """
        self._check_parameters()
        with all_or_nothing(self, []):
            self._start_afresh()
            self._start(self._check_data(Data(X, y), reset=True))
            if isinstance(encoder := getattr(self, "target_encoder_", None), LabelEncoder):
                encoder.check_no_spare_units(self.model_)
        return self

    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` rows that `fit` holds out when it is given no `X_val`."""
        return check_validation_split(self._routed("fit").get("validation_split"))

    def _partial_fit(self, data: Data, kwargs: Config) -> Self:
        for name in kwargs.keys() & {"epochs", "initial_epoch"}:
            raise TypeError(f"partial_fit takes no {name}: it trains the next epoch, and no more.")
        epoch = {"epochs": 1, "initial_epoch": self.current_epoch}
        return self._learn(Request(data, partial=True, keras_options=kwargs | epoch))

    def _learn(self, request: Request) -> Self:
        self._check_parameters()
        data, options = request.data, {**self._routed("fit"), **request.keras_options}
        require_target(self, data.y)
        options["callbacks"] = self._make_callbacks("fit", options.get("callbacks"))
        routed_weights = options.pop("sample_weight", None)
        data = data if data.weights is not None else replace(data, weights=routed_weights)
        return super()._learn(replace(request, data=data, keras_options=options))

    def _prepare(self, data: Data, request: Request, *, continues: bool) -> FitOptions:
        if not continues:
            self._start(data, request.keras_options["callbacks"])
        self._check_model()
        if not hasattr(self, "target_encoder_"):  # initialized without y
            self._fit_target_encoder(data)
        self._adapt_target_encoder()
        return read_fit_options(request.keras_options, self.model_, continues=continues)

    def _plan(self, rows: Rows, request: Request, settings: FitOptions, *, validates: bool) -> Plan:
        self._check_model(rows.y)
        claim(self.model_, first=not hasattr(self, "history_"))
        return Plan(
            epochs=settings.epochs,
            first_epoch=settings.initial_epoch,
            batch_size=settings.batch_size or len(rows.order()),
            seed=self._seed + settings.seed_offset,
            shuffle=settings.shuffle,
            callbacks=settings.callbacks,
            keras_options=settings.for_keras,
        )

    def _start(self, data: Data, callbacks: object = None) -> None:
        X, y = data.X, data.y
        self.X_shape_, self.X_dtype_, self.n_features_in_ = X.shape, X.dtype, X.shape[1]
        if y is not None:
            self._fit_target_encoder(data)
        self.feature_encoder_ = self.feature_encoder
        default = isinstance(self.feature_encoder_, FeatureEncoder)
        self.feature_encoder_.fit(X if default else self._as_array(X))
        self.__dict__.update(getattr(self.feature_encoder_, "get_metadata", dict)())
        self._layout = layout_of(self._features(X[:1]))
        recipe = {name: v for name, v in vars(self).items() if not is_set_by_sklearn(name)}
        if isinstance(X, TokenSequences):
            self.vocabulary_size_ = recipe["vocabulary_size_"] = X.vocabulary_size
            self._tokens = recipe["_tokens"] = X[:0]
        self._recipe = recipe
        model = self._build(callbacks)
        self.__dict__.pop("_tokens", None)
        self._keep_model(model)
        if default:
            self.feature_encoder_ = FeatureEncoder().fit(X)
            self.feature_encoder_.adapt(model, getattr(self, "feature_names_in_", None))
        self._adapt_target_encoder()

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

    def _as_array(self, X: Features) -> Source:
        if isinstance(X, VectorSequences):
            return X.padded(0.0, self.X_shape_[1])
        return X.padded(self.X_shape_[1]) if isinstance(X, TokenSequences) else X

    def _features(self, X: Features) -> Nested:
        if isinstance(self.feature_encoder_, FeatureEncoder):
            return self.feature_encoder_.transform(engine_input(X, self.X_shape_[1]))
        return as_arrays(self.feature_encoder_.transform(self._as_array(X)))

    def _encode(self, data: Data, training: Data, request: Request, settings: FitOptions) -> Rows:
        y = as_arrays(self.target_encoder_.transform(data.y))
        weights, index = self._weights(data, training, settings), None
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

    def _hold_out(self, rows: Rows, data: Data, settings: FitOptions) -> tuple[Rows, Rows | None]:
        if settings.validation_data is not None:
            validation = self._keras_validation(*settings.validation_data)
            check_same_scale(rows.x, validation.x)
            return rows, validation
        if "validation_data" in settings.for_keras:
            return rows, None
        if settings.validation_split and fixed_batch_size(self.model_):
            order = rows.order()  # which matters to such a model, so the last rows are held out
            first, last = np.split(order, [int(len(order) * (1 - settings.validation_split))])
            return rows.subset(first), rows.subset(last)
        return super()._hold_out(rows, data, settings)

    def _keras_validation(self, X: Any, y: Any, weights: Any = None) -> Rows:
        """SciKeras hands `validation_data` to Keras as it is, so it may be encoded already."""
        encoder, y = self.target_encoder_, as_arrays(y)
        if isinstance(encoder, LabelEncoder | NumberEncoder) and encoder.recognises(y):
            y = encoder.transform(self._check_target(y))
        x = X if isinstance(X, TokenSequences | VectorSequences) else as_arrays(X)
        if isinstance(self.feature_encoder_, FeatureEncoder) and not keras.tree.is_nested(x):
            x = self._features(check_input(self, X, reset=False))
        check_same_rows(keras.tree.flatten(x)[0], keras.tree.flatten(y)[0], "Validation X and y")
        weights = check_weights(weights, keras.tree.flatten(y)[0])
        return Rows(x, y, weights_for_loss(weights, y, self.model_))

    def _checked_features(self, X: Matrix) -> Nested:
        X = self._checked_rows(X)
        if not hasattr(self, "target_encoder_"):
            raise ValueError(
                "Predictions take the form of y, so call initialize with both X and y."
            )
        return self._features(X)

    def _predict_options(self, kwargs: Config) -> tuple[int | None, Config | None]:
        """The batch size, and the other arguments if Keras's own `predict` must get them."""
        options = self._routed("predict") | kwargs
        options.pop("verbose", None)
        size = check_batch_size("batch_size", options.pop("batch_size", None))
        more = options.pop("callbacks", None)
        listeners = [self.callbacks, getattr(self, "predict__callbacks", None), more]
        needs_keras = (
            (any(listeners) and watches_predict(listeners))
            or type(self.model_).predict is not keras.Model.predict
            or any(value is not None for value in options.values())
        )
        return size, options | {"callbacks": more} if needs_keras else None

    def _outputs(self, X: Matrix, kwargs: Config, *, logits: bool = False) -> Nested:
        """`logits` needs a last layer that is dense, and no option for Keras's own `predict`."""
        x, model = self._checked_features(X), self.model_
        size, options = self._predict_options(kwargs)
        size = count_rows(x) if size == -1 else size
        if options is None:
            return finite_outputs(lambda: predict(model, x, size, logits=logits))
        options |= {"batch_size": size or fixed_batch_size(model), "verbose": 0}
        made = self._make_callbacks("predict", options.pop("callbacks"))
        attending = [callback for callback in made if not swaps_weights(callback)]
        with borrowed(attending) as callbacks, keras_predicting(model):
            whole = take_batch(x, np.arange(count_rows(x)))
            outputs = model.predict(whole, callbacks=callbacks, **options)
        return keras.tree.map_structure(_at_least_float32, outputs)

    def __sklearn_is_fitted__(self) -> bool:
        return self.initialized_


def _at_least_float32(output: np.ndarray) -> np.ndarray:
    return output.astype(np.float32) if str(output.dtype).endswith("float16") else output

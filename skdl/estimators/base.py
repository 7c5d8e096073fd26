"""The steps of `fit` and `predict` that every ready-made network takes."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skdl import engine
from skdl.backend import keras, private_random_state
from skdl.checks import check_flag, check_integer
from skdl.engine import Plan, Rows
from skdl.estimators import compiling, fitting
from skdl.estimators.defaults import Defaults
from skdl.estimators.inputs import Data, check_input, engine_input
from skdl.estimators.progress import CallbackSupportMixin
from skdl.estimators.settings import Settings, resolve, stops_early, validation_share
from skdl.estimators.splitting import hold_out
from skdl.networks import Body
from skdl.storage import VersionedEstimator

Auto = Literal["auto"]

# All other parameters shape the model, so training cannot go on once they have changed.
_RUN_PARAMETERS = {
    *("epochs", "batch_size", "shuffle", "learning_rate", "schedule", "callbacks", "class_weight"),
    *("early_stopping", "patience", "validation_split"),
    *("memory", "warm_start", "random_state", "verbose"),
}


@dataclass(kw_only=True, repr=False, eq=False)
class Network(CallbackSupportMixin, VersionedEstimator, metaclass=ABCMeta):
    layers: int | Auto = "auto"
    units: int | Sequence[int] | Auto = "auto"
    activation: Any = "relu"
    dropout: float | Auto = "auto"
    batch_norm: bool | Auto = "auto"
    weight_decay: float | Auto = "auto"
    epochs: int | Auto = "auto"
    batch_size: int | Auto = "auto"
    shuffle: bool = True
    optimizer: Any = "adam"
    learning_rate: float | Auto = "auto"
    schedule: Literal["auto", "constant", "cosine"] = "auto"
    loss: Any = "auto"
    metrics: Any = None
    callbacks: Sequence[Any] | None = None
    early_stopping: bool | Auto = "auto"
    patience: int | Auto = "auto"
    validation_split: float | Auto = "auto"
    memory: str | PathLike[str] | None = None
    warm_start: bool = False
    random_state: Any = None
    verbose: int = 0

    _min_layers: ClassVar[int] = 0

    @abstractmethod
    def _defaults(self, X: Any) -> Defaults: ...

    @abstractmethod
    def _check_data(self, data: Data, *, reset: bool) -> Data: ...

    @abstractmethod
    def _learn_target(self, data: Data) -> None:
        """Work out from the first training data how targets are encoded."""

    @abstractmethod
    def _encode(self, data: Data, training: Data) -> Rows:
        """Rows for the engine, from the `training` data itself or from validation data."""

    @abstractmethod
    def _build(self, X: Any, body: Body) -> tuple[keras.Model, Any]:
        """The network and its loss."""

    def _strata(self, data: Data) -> np.ndarray | None:
        return None

    def _metrics(self) -> list[Any]:
        return compiling.make_metrics(self.metrics)

    def _target_units(self) -> tuple[np.ndarray, np.ndarray] | None:
        return None

    def _network_input(self, X: Any) -> Any:
        return engine_input(X)

    def _views(self) -> dict[str, keras.Model]:
        """Attributes that hold models over the network's own layers."""
        return {"model_": self._network}

    def _publish_views(self) -> None:
        for name, model in self._views().items():
            setattr(self, name, model)

    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` rows that `fit` holds out when it is given no `X_val`."""
        return validation_share(self, stops_by_default=False)

    def activations(self, X: Any, layer: int | str) -> np.ndarray:
        """The output of a hidden layer for each row of X.

        Parameters
        ----------
        X : array-like, sparse matrix or TokenSequences
            Rows like those given to `fit`.
        layer : int or str
            The hidden layer's position (0 is the first, -1 the last), or the name of any layer
            of the network.
        """
        x = self._checked_input(X)
        names = [each.name for each in self._network.layers]
        if not isinstance(layer, str):
            hidden = [name for name in names if name.startswith("hidden_") or name == "code"]
            layer = hidden[check_integer("layer", layer, -len(hidden), len(hidden) - 1)]
        if layer not in names:
            raise ValueError(f"layer must be a position or one of {names}; got {layer!r}.")
        return engine.predict_eagerly(self._up_to(str(layer)), x)

    def _up_to(self, layer: str) -> keras.Model:
        return keras.Model(self._network.input, self._network.get_layer(layer).output)

    def _fit(self, arguments: Data, given: Data | None, *, partial: bool) -> Self:
        warm = check_flag("warm_start", self.warm_start)
        continues = (partial or warm) and self.__sklearn_is_fitted__()
        with fitting.all_or_nothing(self, self._network if continues else None):
            if not continues:
                self._forget()
            data = self._check_data(arguments, reset=not continues)
            if not continues:
                self._learn_target(data)
            settings = resolve(self, self._defaults(data.X), self._min_layers)
            if continues:
                self._resume(settings)
            else:
                self._start(data.X, settings)
            rows, validation = self._split(data, given, settings, partial)
            self._train(rows, validation, settings, partial, arguments)
        return self

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_network"]:
            delattr(self, name)

    def _start(self, X: Any, settings: Settings) -> None:
        self._seed = fitting.draw_seed(self.random_state)
        body = Body(
            settings.units, settings.activation, settings.dropout, settings.batch_norm, self._seed
        )
        with private_random_state():
            self._network, loss = self._build(X, body)
            optimizer = compiling.make_optimizer(
                self.optimizer, settings.learning_rate, settings.default_rate, settings.weight_decay
            )
            self._network.compile(optimizer, loss, metrics=self._metrics() or None)
        self._built_with = self._model_parameters()
        self._custom_objects = list(
            compiling.custom_objects(self.activation, self.optimizer, self.loss, self.metrics)
        )
        self.history_: dict[str, list[Any]] = {}
        self.n_iter_ = 0
        self._publish_views()

    def _resume(self, settings: Settings) -> None:
        now = self._model_parameters()
        if changed := [name for name, was in self._built_with.items() if now[name] != was]:
            raise ValueError(
                f"Training cannot go on, because {', '.join(changed)} changed since the network "
                "was built. Set the old value again, or call fit with warm_start=False."
            )
        if settings.learning_rate is not None:
            self._network.optimizer.learning_rate = settings.learning_rate

    def _model_parameters(self) -> dict[str, list[Any]]:
        names = [field.name for field in fields(self) if field.name not in _RUN_PARAMETERS]
        return {name: compiling.summary(getattr(self, name)) for name in names}

    def _split(
        self, data: Data, given: Data | None, settings: Settings, partial: bool
    ) -> tuple[Rows, Rows | None]:
        rows = self._encode(data, data)
        share = validation_share(self, settings.stops_by_default)
        if given is None:
            return hold_out(rows, 0 if partial else share, self._seed, self._strata(data))
        try:
            return rows, self._encode(self._check_data(given, reset=False), data)
        except ValueError as error:
            raise ValueError(f"In the validation rows (X_val, y_val): {error}") from error

    def _train(
        self, rows: Rows, validation: Rows | None, settings: Settings, partial: bool, data: Data
    ) -> None:
        stops = not partial and stops_early(self, validation is not None)
        plan = Plan(
            epochs=1 if partial else settings.epochs,
            first_epoch=self.n_iter_,
            batch_size=settings.batch_size,
            seed=self._seed,
            shuffle=settings.shuffle,
            cosine=settings.cosine and not partial,
            patience=settings.patience if stops else None,
            target_units=self._target_units() if self.metrics else None,
            callbacks=settings.callbacks,
            saved_model=vars(self)["model_"],
        )
        progress = fitting.run_training(
            self,
            self._network,
            rows,
            validation,
            plan,
            show_bar=settings.verbose,
            X=data.X,
            y=data.y,
        )
        self.best_epoch_ = progress.best_epoch and self.n_iter_ + progress.best_epoch
        self.history_ = fitting.extended_history(self.history_, progress.history)
        self.n_iter_ += progress.epochs

    def _checked_input(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._network_input(check_input(self, X, reset=False))

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self)

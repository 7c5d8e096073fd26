"""The steps of `fit` and `predict` that every ready-made network takes."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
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
from skdl.estimators.kept_epoch import KeptEpoch
from skdl.estimators.metrics import Outputs, keras_metrics, read_monitor, wanted_metrics
from skdl.estimators.progress import CallbackSupportMixin
from skdl.estimators.settings import (
    Settings,
    is_auto,
    network_settings,
    resolve,
    run_settings,
    stops_early,
    validation_share,
)
from skdl.estimators.splitting import hold_out
from skdl.estimators.validation_scale import check_same_scale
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
    plain: bool = False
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
    monitor: str = "loss"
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
        return keras_metrics(self._wanted_metrics(), self._describe_outputs())

    def _wanted_metrics(self) -> list[Any]:
        return wanted_metrics(self.metrics, self.monitor)

    def _describe_outputs(self) -> Outputs:
        return Outputs(self._network.output.shape[1])

    def _family_settings(self, X: Any) -> dict[str, Any]:
        """The values of the parameters that only some estimators have and that may be "auto"."""
        return {}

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
        values = engine.predict_eagerly(self._up_to(str(layer)), x)
        return values.astype(keras.config.floatx(), copy=False)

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
            holds_out = given is None and not partial
            share = validation_share(self, settings.stops_by_default) * holds_out
            rows, validation = self._split(data, given, share, partial)
            plan = self._plan(settings, validation is not None, partial)
            used = run_settings(plan, settings, self._network.optimizer)
            self.settings_ = getattr(self, "settings_", {}) | used | {"validation_split": share}
            self._train(rows, validation, plan, settings.verbose, arguments, given)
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
            optimizer = compiling.with_loss_scaling(optimizer)
            self._network.compile(optimizer, loss, metrics=self._metrics() or None)
        self._built_with = self._model_parameters()
        self._custom_objects = list(
            compiling.custom_objects(self.activation, self.optimizer, self.loss, self.metrics)
        )
        self.settings_ = {
            **network_settings(settings, self._network.optimizer),
            **self._family_settings(X),
            **({"loss": loss} if is_auto(self.loss) else {}),
        }
        self.history_: dict[str, list[Any]] = {}
        self.n_iter_ = 0
        self._publish_views()

    def _resume(self, settings: Settings) -> None:
        now = self._model_parameters()
        used = {name: compiling.summary(v) for name, v in getattr(self, "settings_", {}).items()}
        was = self._built_with
        if changed := [name for name in now if now[name] not in (was[name], used.get(name))]:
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
        self, data: Data, given: Data | None, share: float, partial: bool
    ) -> tuple[Rows, Rows | None]:
        rows = self._with_relative_weights(self._encode(data, data), partial)
        if given is None:
            return hold_out(rows, share, self._seed, self._strata(data))
        try:
            given = self._check_data(given, reset=False)
            validation = self._encode(given, data)
        except ValueError as error:
            raise ValueError(f"In the validation rows (X_val, y_val): {error}") from error
        check_same_scale(data.X, given.X)
        if validation.weights is not None:
            validation = _divide_weights(validation, validation.weights.mean(dtype=np.float64))
        return rows, validation

    def _with_relative_weights(self, rows: Rows, partial: bool) -> Rows:
        """Weights of mean one, so that only their ratios matter, also across `partial_fit`s."""
        total, count = getattr(self, "_weights_seen", (0.0, 0)) if partial else (0.0, 0)
        size = rows.x.shape[0]
        total += size if rows.weights is None else float(rows.weights.sum(dtype=np.float64))
        self._weights_seen: tuple[float, int] = total, count + size
        mean = total / (count + size)
        if rows.weights is None:
            return rows if mean == 1 else replace(rows, weights=np.full(size, 1 / mean, np.float32))
        return _divide_weights(rows, mean)

    def _plan(self, settings: Settings, has_validation: bool, partial: bool) -> Plan:
        stops = not partial and stops_early(self, has_validation)
        monitor = read_monitor(self.metrics, self.monitor)
        return Plan(
            epochs=1 if partial else settings.epochs,
            first_epoch=self.n_iter_,
            batch_size=settings.batch_size,
            seed=self._seed,
            shuffle=settings.shuffle,
            cosine=settings.cosine and not partial,
            patience=settings.patience if stops else None,
            monitor=monitor.log if stops else "val_loss",
            maximize=monitor.maximize,
            target_units=self._target_units() if self._wanted_metrics() else None,
            callbacks=settings.callbacks,
            saved_model=vars(self)["model_"],
        )

    def _train(
        self,
        rows: Rows,
        validation: Rows | None,
        plan: Plan,
        show_bar: bool,
        arguments: Data,
        given: Data | None,
    ) -> None:
        kept = KeptEpoch(self._network, plan.callbacks) if plan.callbacks else None
        progress = fitting.run_training(
            self,
            self._network,
            rows,
            validation,
            replace(plan, on_epoch=kept.note if kept else None),
            show_bar=show_bar,
            X=arguments.X,
            y=arguments.y,
            sample_weight=arguments.weights,
            given=given,
        )
        best = kept.find(progress.best_epoch) if kept else progress.best_epoch
        self.best_epoch_ = best and self.n_iter_ + best
        self.history_ = fitting.extended_history(self.history_, progress.history)
        self.n_iter_ += progress.epochs

    def _checked_input(self, X: Any) -> Any:
        return self._network_input(self._checked_rows(X))

    def _checked_rows(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return check_input(self, X, reset=False)

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self)


def _divide_weights(rows: Rows, mean: float) -> Rows:
    return replace(rows, weights=(rows.weights / np.float64(mean or 1)).astype(np.float32))

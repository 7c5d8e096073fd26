"""What every ready-made network shares: its parameters, and how a fit builds and plans."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from skdl import engine
from skdl.aliases import Config, Features, Identifier, Matrix, Source
from skdl.checks import check_integer
from skdl.compat import sklearn_callbacks
from skdl.engine import Plan, Progress
from skdl.estimators.defaults import Defaults
from skdl.estimators.inputs import Data, Request, engine_input
from skdl.estimators.members import meanwhile, member_seeds, side_by_side
from skdl.estimators.parameters import is_auto, stops_early, validation_share
from skdl.estimators.storage import StoredNetwork
from skdl.estimators.streaming import LastCall, may_repeat, note_call, stream_for
from skdl.estimators.trainable import Split, TrainableEstimator
from skdl.estimators.weights import NONE_SEEN, with_relative_weights

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.engine import Rows
    from skdl.estimators.metrics import Outputs
    from skdl.estimators.settings import Settings
    from skdl.networks import Body

Auto = Literal["auto"]

# All other parameters shape the model, so training cannot go on once they have changed.
_RUN_PARAMETERS = {
    *("epochs", "batch_size", "shuffle", "learning_rate", "schedule", "callbacks", "class_weight"),
    *("early_stopping", "patience", "validation_split"),
    *("memory", "warm_start", "random_state", "verbose"),
}


@dataclass(kw_only=True, repr=False, eq=False)
class Network(StoredNetwork, TrainableEstimator["Settings"]):
    layers: int | Auto = "auto"
    units: int | Sequence[int] | Auto = "auto"
    activation: Identifier = "auto"
    dropout: float | Auto = "auto"
    batch_norm: bool | Auto = "auto"
    weight_decay: float | Auto = "auto"
    plain: bool = False
    epochs: int | Auto = "auto"
    batch_size: int | Auto = "auto"
    shuffle: bool = True
    optimizer: Identifier = "adam"
    learning_rate: float | Auto = "auto"
    schedule: Literal["auto", "constant", "cosine"] = "auto"
    loss: Identifier = "auto"
    metrics: Identifier = None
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
    _weights_seen = NONE_SEEN
    _private_state = ("_network", "_others", "_predictor", "_packed", "_objective", "_last_call")

    @abstractmethod
    def _defaults(self, X: Features) -> Defaults: ...

    @abstractmethod
    def _learn_target(self, data: Data) -> None:
        """Work out from the first training data how targets are encoded."""

    @abstractmethod
    def _rows(self, data: Data, training: Data) -> Rows:
        """As `_encode`, with weights of any size."""

    @abstractmethod
    def _build(self, data: Data, bodies: list[Body]) -> tuple[list[keras.Model], Identifier]:
        """A network for each body, and their loss."""

    def _metrics(self) -> list[Identifier]:
        from skdl.estimators.metrics import keras_metrics

        return keras_metrics(self._wanted_metrics(), self._describe_outputs())

    def _wanted_metrics(self) -> list[Identifier]:
        from skdl.estimators.metrics import wanted_metrics

        return wanted_metrics(self.metrics, self.monitor)

    def _describe_outputs(self) -> Outputs:
        from skdl.estimators.metrics import Outputs

        return Outputs(self._network.output.shape[1])

    def _family_settings(self, X: Features) -> Config:
        """The values of the parameters that only some estimators have and that may be "auto"."""
        return {}

    def _target_units(self) -> tuple[np.ndarray, np.ndarray] | None:
        return None

    def _network_input(self, X: Features) -> Source:
        return engine_input(X)

    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` rows that `fit` holds out when it is given no `X_val`."""
        return validation_share(self, stops_by_default=False)

    def activations(self, X: Matrix, layer: int | str) -> np.ndarray:
        """The output of a hidden layer for each row of X.

        Parameters
        ----------
        X : array-like, sparse matrix or TokenSequences
            Rows like those given to `fit`.
        layer : int or str
            The hidden layer's position (0 is the first, -1 the last), or the name of any layer
            of the network.
        """
        from skdl.backend import keras

        x = self._checked_input(X)
        self._settle()
        names = [each.name for each in self._network.layers]
        if not isinstance(layer, str):
            hidden = [name for name in names if name.startswith("hidden_") or name == "code"]
            layer = hidden[check_integer("layer", layer, -len(hidden), len(hidden) - 1)]
        if layer not in names:
            raise ValueError(f"layer must be a position or one of {names}; got {layer!r}.")
        values = engine.predict_eagerly(self._up_to(str(layer)), x)
        return values.astype(keras.config.floatx(), copy=False)

    def _up_to(self, layer: str) -> keras.Model:
        from skdl.backend import keras

        return keras.Model(self._network.input, self._network.get_layer(layer).output)

    def _learn(self, request: Request) -> Self:
        last = self._last_call if request.partial else None
        self.__dict__.pop("_shortcuts", None)
        if not (last and may_repeat(self, last) and self._stream(request, last)):
            self._settle()
            super()._learn(request)
        self._shortcuts = {}
        return self

    def _stream(self, request: Request, last: LastCall) -> bool:
        """Train in the session of the last call, if these rows are like its own."""
        from skdl.estimators.fitting import all_or_nothing

        with all_or_nothing(self, []):
            data = self._check_training(request, reset=False)
            rows, seen = with_relative_weights(self._rows(data, data), self._weights_seen)
            if (stream := stream_for(self, last, rows)) is None:
                return False
            self._weights_seen = seen
            for name, value in stream.train(rows, self.n_iter_).items():
                self.history_[name].append(value)
            self.n_iter_ += 1
        return True

    def _prepare(self, data: Data, request: Request, *, continues: bool) -> Settings:
        from skdl.estimators.settings import resolve

        if not continues:
            # Then the first rows must not decide too much.
            self._goes_in_steps = request.partial or self.warm_start
            self._learn_target(data)
        holds_out = request.validation is None and not request.partial
        defaults = self._defaults(data.X)
        if continues or request.partial:
            defaults = replace(defaults, members=len(self._trained_models()) if continues else 1)
        settings = resolve(self, defaults, self._min_layers, holds_out)
        if continues:
            self._resume(settings)
        else:
            self._holds_out = bool(settings.validation_split)
            self._start(data, settings)
        return settings

    def _start(self, data: Data, settings: Settings) -> None:
        from skdl.backend import private_random_state
        from skdl.estimators import compiling
        from skdl.estimators.settings import network_settings
        from skdl.networks import Body

        shared = settings.units, settings.activation, settings.dropout, settings.batch_norm
        seeds = member_seeds(self._seed, settings.members)
        bodies = [
            Body(*shared, seed, settings.word_share, averaged=len(seeds) > 1) for seed in seeds
        ]
        with private_random_state():
            networks, loss = self._build(data, bodies)
            self._network, self._others = networks[0], tuple(networks[1:])
            for network in self._trained_models():
                optimizer = compiling.make_optimizer(
                    self.optimizer, settings.learning_rate, settings.adam, settings.weight_decay
                )
                optimizer = compiling.with_loss_scaling(optimizer)
                network.compile(optimizer, loss, metrics=self._metrics() or None)
        self._built_with = self._model_parameters()
        self._custom_objects = list(
            compiling.custom_objects(self.activation, self.optimizer, self.loss, self.metrics)
        )
        self.settings_ = {
            **network_settings(settings, self._network.optimizer),
            **self._family_settings(data.X),
            **({"loss": loss} if is_auto(self.loss) else {}),
        }
        self.history_ = {}
        self.n_iter_ = 0
        self.__dict__.update(self._views())

    def _resume(self, settings: Settings) -> None:
        from skdl.estimators.compiling import summary

        now = self._model_parameters()
        used = {name: summary(v) for name, v in getattr(self, "settings_", {}).items()}
        was = self._built_with
        if changed := [name for name in now if now[name] not in (was[name], used.get(name))]:
            raise ValueError(
                f"Training cannot go on, because {', '.join(changed)} changed since the network "
                "was built. Set the old value again, or call fit with warm_start=False."
            )
        if settings.learning_rate is not None:
            for network in self._trained_models():
                network.optimizer.learning_rate = settings.learning_rate
        solved = [name for name in ("naive_bayes", "fixed_filters") if hasattr(self, name)]
        if self._fixed_share and all(is_auto(getattr(self, name)) for name in solved):
            # It cannot learn from these rows, and would outvote the networks that do.
            self._others, self._fixed_share = tuple(self._trained_models()[1:]), 0.0
            self.settings_ = self.settings_ | dict.fromkeys(solved, 0)
            self.__dict__.update(self._views())
            self.__dict__.pop("model_", None)

    def _model_parameters(self) -> dict[str, list[Any]]:
        from skdl.estimators.compiling import summary

        names = [field.name for field in fields(self) if field.name not in _RUN_PARAMETERS]
        return {name: summary(getattr(self, name)) for name in names}

    def _encode(self, data: Data, training: Data, request: Request, settings: Settings) -> Rows:
        rows = self._rows(data, training)
        if data is not training:
            return with_relative_weights(rows)[0]
        seen = self._weights_seen if request.partial else NONE_SEEN
        rows, self._weights_seen = with_relative_weights(rows, seen)
        return rows

    def _plan(self, rows: Rows, request: Request, settings: Settings, *, validates: bool) -> Plan:
        from skdl.estimators.metrics import read_monitor

        stops = not request.partial and stops_early(self, validates)
        monitor = read_monitor(self.metrics, self.monitor)
        return Plan(
            epochs=1 if request.partial else settings.epochs,
            first_epoch=self.n_iter_,
            batch_size=settings.batch_size,
            seed=self._seed,
            shuffle=settings.shuffle,
            cosine=settings.cosine and not request.partial,
            patience=settings.patience if stops else None,
            monitor=monitor.log if stops else "val_loss",
            maximize=monitor.maximize,
            target_units=self._target_units() if self._wanted_metrics() else None,
            callbacks=settings.callbacks,
            saved_model=self.model_ if settings.callbacks else None,
        )

    def _train_all(
        self, splits: list[Split], plan: Plan, request: Request, settings: Settings, checked: Data
    ) -> Progress:
        from skdl.estimators.fitting import train_quietly
        from skdl.estimators.kept_epoch import KeptEpoch
        from skdl.estimators.settings import run_settings

        used = run_settings(plan, settings, self._network.optimizer)
        self.settings_ = getattr(self, "settings_", {}) | used
        kept = KeptEpoch(self._network, plan.callbacks) if plan.callbacks else None
        plan = replace(plan, on_epoch=kept.note if kept else None)
        rows, validation = splits[0]
        first = partial(self._train, rows, validation, request=request, settings=settings)
        pairs = zip(self._trained_models()[1:], splits[1:], strict=True)
        others = [partial(train_quietly, self, network, *split) for network, split in pairs]
        watched = bool(plan.callbacks or sklearn_callbacks(self))
        with meanwhile(self.__dict__.pop("_beside_training", None), first=watched):
            progress = side_by_side(partial(first, checked=checked), others, plan, leads=watched)
        best = kept.find(progress.best_epoch) if kept else progress.best_epoch
        self.best_epoch_ = best and self.n_iter_ + best
        self.n_iter_ += progress.epochs
        self._last_call = note_call(self, rows, plan) if request.partial else None
        return progress

    def _checked_input(self, X: Matrix) -> Source:
        return self._network_input(self._checked_rows(X))

"""How a ready-made estimator builds its networks, or readies them for more training."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

from skdl.aliases import Config, Features, Identifier
from skdl.estimators.defaults import Defaults
from skdl.estimators.inputs import Data, Request
from skdl.estimators.members import member_seeds
from skdl.estimators.parameters import is_auto
from skdl.estimators.storage import StoredNetwork
from skdl.estimators.trainable import TrainableEstimator

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.estimators.metrics import Outputs
    from skdl.estimators.settings import Settings
    from skdl.networks import Body

# All other parameters shape the model, so training cannot go on once they have changed.
_RUN_PARAMETERS = {
    *("epochs", "batch_size", "shuffle", "learning_rate", "schedule", "callbacks", "class_weight"),
    *("early_stopping", "patience", "validation_split"),
    *("memory", "warm_start", "random_state", "verbose"),
}


class NetworkBuilding(StoredNetwork, TrainableEstimator["Settings"]):
    _min_layers: ClassVar[int] = 0

    @abstractmethod
    def _defaults(self, X: Features) -> Defaults: ...

    @abstractmethod
    def _learn_target(self, data: Data) -> None:
        """Work out from the first training data how targets are encoded."""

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

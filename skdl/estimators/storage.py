"""How a ready-made network is cloned and pickled, and how a pickle predicts without Keras."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from skdl import compat, engine
from skdl.aliases import Config, Source
from skdl.estimators.parameters import as_list
from skdl.estimators.shortcuts import (
    Shortcut,
    members_of,
    pack_shortcuts,
    read_shortcuts,
    shortcut_of,
)
from skdl.estimators.streaming import LastCall
from skdl.estimators.trainable import finite_outputs
from skdl.storage import VersionedEstimator

if TYPE_CHECKING:
    from skdl.backend import keras

_FEW_ROWS = 1000
_MAY_HOLD_CODE = ("activation", "optimizer", "loss", "metrics", "_objective")


@dataclass(frozen=True)
class _Packed:
    """The network of an opened pickle, until Keras has built it."""

    model: Config
    shortcuts: dict[str, Shortcut]


class BuiltOnFirstUse:
    """An attribute that holds a Keras model. Once built, the instance's own value hides this."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: StoredNetwork | None, owner: type) -> keras.Model:
        if estimator is None:
            return self
        if "_packed" in vars(estimator):
            estimator._unpack()
        if self._name not in vars(estimator):
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        return vars(estimator)[self._name]


class _HandedOut:
    """`model_`. Until its first use, nobody else can have changed the network."""

    def __get__(self, estimator: StoredNetwork | None, owner: type) -> keras.Model:
        if estimator is None:
            return self
        if not estimator.__sklearn_is_fitted__():
            raise AttributeError(f"{owner.__name__!r} object has no attribute 'model_'")
        from skdl.backend import private_random_state

        estimator._settle()
        with private_random_state():
            model = estimator._in_user_units(estimator._predictor)
            compat.mark_called(model)
            return estimator.__dict__.setdefault("model_", model)


class StoredNetwork(VersionedEstimator):
    """Keras copies and pickles its objects by their configs.

    That fails for a class that is not registered, drops what `get_config` omits, and turns the
    user's function called `huber` into Keras's own.
    """

    _network = BuiltOnFirstUse()
    _others = BuiltOnFirstUse()  # the members after the first, then any that is not trained
    _predictor = BuiltOnFirstUse()  # the average of them all
    model_ = _HandedOut()
    _shortcuts: dict[str, Shortcut | None] | None = None  # None while training
    _fixed_share = 0.0  # the weight of the one that is not trained
    _last_call: LastCall | None = None
    _predicting: ClassVar[tuple[str, ...]] = ("_predictor",)  # the models that `_forward` runs

    def _views(self) -> dict[str, keras.Model]:
        """Attributes that hold models over the network's own layers."""
        from skdl.networks import averaged

        fixed = next((model for model in self._others if not model.trainable), None)
        return {"_predictor": averaged(self._trained_models(), fixed, self._fixed_share)}

    def _settle(self) -> None:
        """Bring the network up to date with the calls of `partial_fit`."""
        if self._last_call and self._last_call.stream:
            self._last_call.stream.settle()

    def _in_user_units(self, predictor: keras.Model) -> keras.Model:
        return predictor

    def _trained_models(self) -> list[keras.Model]:
        return [self._network, *(model for model in self._others if model.trainable)]

    def _forward(self, x: Source, model: str = "_predictor", *, logits: bool = False) -> np.ndarray:
        def predict() -> np.ndarray:
            shortcut = self._shortcut(model, x.shape[0])
            if shortcut and (outputs := shortcut.predict(x, logits=logits)) is not None:
                return outputs
            return engine.predict(getattr(self, model), x, logits=logits)

        self._settle()
        return finite_outputs(predict)

    def _shortcut(self, model: str, rows: int) -> Shortcut | None:
        """None once the user may have changed the network."""
        if (packed := vars(self).get("_packed")) and "_network" not in vars(self):
            return packed.shortcuts[model]
        # Reading the variables takes longer than predicting a few rows.
        if self._shortcuts is None or "model_" in vars(self) or rows > _FEW_ROWS:
            return None
        if model not in self._shortcuts:
            self._shortcuts[model] = shortcut_of(getattr(self, model))
        return self._shortcuts[model]

    def __sklearn_is_fitted__(self) -> bool:
        return "_packed" in vars(self) or "_network" in vars(self)

    def __sklearn_clone__(self) -> Self:
        if "keras" not in sys.modules:  # so no parameter holds an object of it
            return super().__sklearn_clone__()
        from skdl.estimators.keras_copies import fresh_copy, keras_objects

        held = {name: v for name, v in self.get_params(deep=False).items() if keras_objects(v)}
        twin = super(StoredNetwork, self._with(dict.fromkeys(held))).__sklearn_clone__()
        return twin.set_params(**fresh_copy(held))

    def __getstate__(self) -> Config:
        self._settle()
        state = super(StoredNetwork, self._with({})).__getstate__()
        for name in ("_last_call", "_shortcuts"):
            state.pop(name, None)
        packed = state.pop("_packed", None)
        if "_network" in state:
            state = self._with_network_packed(state)
        elif packed:
            state["_network"] = packed.model
        if "keras" not in sys.modules:
            return state
        from skdl.estimators.frozen import freeze_attributes
        from skdl.estimators.keras_copies import keras_objects, own_code

        own = [name for name in _MAY_HOLD_CODE if own_code(keras_objects(state.get(name)))]
        return freeze_attributes(state, own) if own else state

    def _with_network_packed(self, state: Config) -> Config:
        from skdl.backend import keras
        from skdl.engine.serialization import pack_model

        networks = stored = [state["_network"], *state.pop("_others")]
        shortcuts = pack_shortcuts(networks, {name: state[name] for name in self._predicting})
        state = {name: v for name, v in state.items() if not isinstance(v, keras.Model)}
        if self._custom_objects:  # the loss and metrics are then stored apart from the config
            stored = [_without_objective(each) if each.trainable else each for each in networks]
            state["_objective"] = [networks[0].loss, *self._metrics()]
        first, *others = map(pack_model, stored)
        return state | {"_network": first | {"others": others} | shortcuts}

    def __setstate__(self, state: Config) -> None:
        super().__setstate__(state)
        for field in fields(self):
            if field.name not in state:  # a parameter that is newer than the pickle
                setattr(self, field.name, field.default)
                if "_built_with" in state:
                    self._built_with[field.name] = as_list(field.default)
        if "_frozen" in state:
            from skdl.estimators.frozen import thaw_attributes

            thaw_attributes(self.__dict__)
        if model := self.__dict__.pop("_network", None):
            self._packed = _Packed(model, read_shortcuts(model))
            if not self._packed.shortcuts:
                self._unpack()

    def _unpack(self) -> None:
        """Build the network and its views. Other threads see all of them, or none."""
        import skdl.estimators.quantile  # noqa: F401  # registers a loss that the config may name
        from skdl.backend import random_lock
        from skdl.engine.serialization import unpack_model
        from skdl.estimators.compiling import make_metrics

        with random_lock:  # which building takes anyway, so a second lock could only deadlock
            if (packed := vars(self).get("_packed")) is None:
                return
            # Keras may take a config apart, and copies of this estimator share it.
            models = [m | {"config": copy.deepcopy(m["config"])} for m in members_of(packed.model)]
            with _full_precision():
                networks = [unpack_model(model, self._custom_objects) for model in models]
            built = {"_network": networks[0], "_others": tuple(networks[1:])}
            built |= self._with(built)._views()
            if "_objective" in vars(self):
                loss, *metrics = self._objective
                for network in (each for each in networks if each.trainable):
                    fresh = make_metrics(metrics) if len(networks) > 1 else metrics
                    network.compile(network.optimizer, loss, metrics=fresh or None)
            self.__dict__.update(built)
            self.__dict__.pop("_objective", None)
            del self._packed

    def _with(self, changes: Config) -> Self:
        """A shallow copy with other attributes, as threads may be using this estimator."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self) | changes)
        return twin


def _without_objective(network: keras.Model) -> keras.Model:
    from skdl.backend import keras

    twin = keras.Model(network.input, network.output, name=network.name)
    twin.compile(network.optimizer, auto_scale_loss=False)
    return twin


@contextmanager
def _full_precision() -> Iterator[None]:
    """Under mixed_float16, Keras would wrap a stored optimizer in one that its state does not fit.

    Layers keep their own policies, and Keras holds this setting for each thread.
    """
    from skdl.backend import keras

    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(keras.config.floatx())
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)

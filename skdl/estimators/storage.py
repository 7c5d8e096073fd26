"""How a ready-made network is cloned and pickled."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Self

from skdl.backend import keras
from skdl.engine.serialization import pack_model, unpack_model
from skdl.estimators.base import Network
from skdl.estimators.compiling import summary
from skdl.estimators.wrappers.frozen import freeze, thaw
from skdl.estimators.wrappers.keras_copies import fresh_copy, keras_objects, own_code


@contextmanager
def _full_precision() -> Iterator[None]:
    """Under mixed_float16, Keras would wrap a stored optimizer in one that its state does not fit.

    Layers keep their own policies, and Keras holds this setting for each thread.
    """
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(keras.config.floatx())
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


class StoredNetwork(Network):
    """Keras copies and pickles its objects by their configs.

    That fails for a class that is not registered, drops what `get_config` omits, and turns the
    user's function called `huber` into Keras's own.
    """

    def __sklearn_clone__(self) -> Self:
        held = {name: v for name, v in self.get_params(deep=False).items() if keras_objects(v)}
        twin = super(StoredNetwork, self._with(dict.fromkeys(held))).__sklearn_clone__()
        return twin.set_params(**fresh_copy(held))

    def __getstate__(self) -> dict[str, Any]:
        changes = {}
        if getattr(self, "_custom_objects", None):
            network = self._network
            bare = keras.Model(network.input, network.output, name=network.name)
            bare.compile(network.optimizer, auto_scale_loss=False)
            changes = {"_network": bare, "_objective": [network.loss, *self._metrics()]}
        state = super(StoredNetwork, self._with(changes)).__getstate__()
        packed = {"_network": pack_model(state["_network"])} if "_network" in state else {}
        state = {name: v for name, v in state.items() if not isinstance(v, keras.Model)} | packed
        own = {
            name: state[name]
            for name in ("activation", "optimizer", "loss", "metrics", "_objective")
            if own_code(keras_objects(state.get(name)))
        }
        return state | dict.fromkeys(own) | {"_frozen": freeze(own)} if own else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for field in fields(self):
            if field.name not in state:  # a parameter that is newer than the pickle
                setattr(self, field.name, field.default)
                if "_built_with" in state:
                    self._built_with[field.name] = summary(field.default)
        if "_network" in state:
            with _full_precision():
                self._network = unpack_model(state["_network"], self._custom_objects)
            self._publish_views()
        if "_frozen" in state:
            self.__dict__.update(thaw(self.__dict__.pop("_frozen")))
        if "_objective" in state:
            loss, *metrics = self.__dict__.pop("_objective")
            self._network.compile(self._network.optimizer, loss, metrics=metrics or None)

    def _with(self, changes: dict[str, Any]) -> Self:
        """A shallow copy with other attributes, as threads may be using this estimator."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self) | changes)
        return twin

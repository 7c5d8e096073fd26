"""Keeps a fit from training layers that a build function takes from a global or a closure."""

import copy
import warnings
import weakref
from collections.abc import Callable

from skdl.backend import keras
from skdl.estimators.wrappers.keras_copies import fresh_copy, layers_in

_trained: weakref.WeakValueDictionary[int, keras.Variable] = weakref.WeakValueDictionary()


def with_own_layers(build: Callable[[], keras.Model], *, must_copy: bool) -> keras.Model:
    """What `build` returns, or a copy of it if the next call would return the same layers."""
    model, doubtful = _build_and_list_doubtful(build)
    if any(id(weight) in _trained for weight in model.trainable_weights):
        warnings.warn(
            "The build function returned layers that an earlier fit has trained. In "
            "cross-validation that makes the scores too high: create the layers anew in each call.",
            stacklevel=1,
        )
    if doubtful and not doubtful.isdisjoint(map(id, layers_in(build()))):
        try:
            return fresh_copy(model)
        except ValueError as error:
            if must_copy:
                raise ValueError(
                    "The build function returns layers that were made outside it. Training them "
                    "would leak from fold to fold, and Keras cannot copy this model. Create them "
                    "in the function, freeze them, or give custom parts a get_config method."
                ) from error
    return model


def note_training(model: keras.Model) -> None:
    """A function that caches the layers of its first call is found out only by the next fit."""
    _trained.update({id(weight): weight for weight in model.trainable_weights})


def _build_and_list_doubtful(build: Callable[[], keras.Model]) -> tuple[keras.Model, set[int]]:
    """The model, and the ids of the trainable layers that may be older than this call.

    A new layer holds the global dtype policy itself, unless it names a dtype. So a copy of the
    policy marks most new layers, and spares most functions a second call.
    """
    marker = copy.copy(keras.config.dtype_policy())
    keras.config.set_dtype_policy(marker)
    model = build()
    return model, {
        id(layer)
        for layer in layers_in(model)
        if layer.dtype_policy is not marker
        and layer.trainable
        and (layer.trainable_weights or not layer.built)
    }

"""Keeps a fit from training layers that a build function takes from a global or a closure."""

import copy
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress

from skdl.backend import keras, private_random_state
from skdl.estimators.wrappers.keras_copies import fresh_copy, layers_in

_trained: weakref.WeakValueDictionary[int, keras.Variable] = weakref.WeakValueDictionary()


class SharedLayersError(ValueError):
    """A fit would have to train layers that are not its own."""


def with_own_layers(build: Callable[[], keras.Model]) -> tuple[keras.Model, bool]:
    """What `build` returns, and False. If each call returns the same layers, a copy and True."""
    model, doubtful = _build_and_list_doubtful(build)
    if any(id(weight) in _trained for weight in model.trainable_weights):
        warnings.warn(
            "The build function returned layers that an earlier fit has trained. In "
            "cross-validation that makes the scores too high: create the layers anew in each call.",
            stacklevel=1,
        )
    if not doubtful:
        return model, False
    before, shared = layers_in(model), set()
    # A function that works only once gives no later fit its layers.
    with private_random_state(), suppress(Exception):
        shared = doubtful & _ids(build())
    if layers_in(model) != before:
        raise _refusal("each call adds layers to that model, or removes some")
    if not shared:
        return model, False
    try:
        twin = fresh_copy(model)
    except ValueError as error:
        raise _refusal(f"copying failed with {error.__cause__!r}") from error
    if shared & _ids(twin):
        raise _refusal("a constructor of yours puts them in every copy too")
    return twin, True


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


def _ids(model: keras.Model) -> set[int]:
    return set(map(id, layers_in(model)))


def _refusal(reason: str) -> SharedLayersError:
    return SharedLayersError(
        "The build function uses trainable layers that were made outside it, which would leak "
        f"from fit to fit. A copy is no help, as {reason}. Create or load them in the function."
    )

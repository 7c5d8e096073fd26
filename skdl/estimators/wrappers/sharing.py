"""Keeps fits apart when a build function hands out the same layers or optimizer again."""

import weakref
from collections.abc import Callable
from contextlib import suppress

from skdl.backend import keras
from skdl.estimators.keras_copies import (
    is_copied,
    keras_objects,
    layers_in,
    rebuilt,
    strategy_scope,
)
from skdl.estimators.wrappers.references import reachable

_trained: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()


def private_model(
    build: Callable[[], keras.Model], source: object, callbacks: object, wrapper: object
) -> tuple[keras.Model, bool]:
    """A model like the one from `build` for a fit to change, and whether it is a copy.

    `source` is the user's function and its arguments. What they cannot get at after the call is
    the fit's own already, so only a model or an optimizer that they still hold is copied.
    """
    older = [(m, m.layers) for m in reachable(source).values() if isinstance(m, keras.Sequential)]
    model = build()
    if any(layers and each.layers != layers for each, layers in older):
        raise ValueError(
            "The build function adds layers to a model that was made outside it, or removes some, "
            "so each fit would get another network. Create or load that model in the function."
        )
    if not (kept := reachable(source).keys()):
        return model, False
    watched = reachable(callbacks, skip=wrapper).keys()
    if kept & _changing(model) and (twin := _stand_in(model, set(watched))):
        return twin, True
    optimizers = _optimizers(model).keys()
    if kept & optimizers and not watched & optimizers:
        with suppress(ValueError), strategy_scope(model):
            model.optimizer = rebuilt(model.optimizer)
    return model, False


def check_not_watched(parameters: object, callbacks: object, wrapper: object) -> None:
    copied = [each for each in keras_objects(parameters) if is_copied(each)]
    if copied and reachable(copied).keys() & reachable(callbacks, skip=wrapper).keys():
        raise ValueError(
            "A callback holds part of a model, layer, optimizer or metric that is a parameter of "
            "the wrapper, but each fit trains a copy of that. Use self.model in the callback."
        )


def claim(model: keras.Model, *, first: bool) -> None:
    """Note that the model is about to be trained. Its `first` fit must find nothing so noted."""
    parts = {id(weight): weight for weight in model.trainable_weights} | _optimizers(model)
    if first and any(key in _trained for key in parts):
        raise ValueError(
            "The build function returned layers or an optimizer that an earlier fit has trained, "
            "and that skdl could not copy. Create or load them anew in each call. Or make a copy "
            "possible: give custom layers a complete get_config, and let callbacks and other code "
            "reach layers through self.model, not through global variables."
        )
    _trained.update(parts)


def _stand_in(model: keras.Model, watched: set[int]) -> keras.Model | None:
    """A copy, if it would train as the model does under callbacks that hold the `watched`."""
    try:
        twin = rebuilt(model)
    except ValueError:
        return None
    in_twin = reachable(twin).keys()
    left_behind = watched & reachable(model).keys() - in_twin
    # A closure or a constructor may lead from the copy back to the original.
    return None if left_behind or in_twin & _changing(model) else twin


def _changing(model: keras.Model) -> set[int]:
    """What training changes: weights that are not frozen, dropout seeds and stateful layers."""
    layers = layers_in(model)
    frozen = {id(weight) for layer in layers if not layer.trainable for weight in layer.weights}
    stateful = [layer for layer in layers if getattr(layer, "stateful", False)]
    return {*map(id, model.variables)} - frozen | {*map(id, model.trainable_weights + stateful)}


def _optimizers(model: keras.Model) -> dict[int, object]:
    found = reachable(getattr(model, "optimizer", None))
    return {key: each for key, each in found.items() if isinstance(each, keras.Optimizer)}

"""Applies routed settings, such as `loss__delta`, to a name, a class or an object."""

import copy
import inspect
from collections.abc import Collection
from typing import Any

import numpy as np

from skdl.aliases import Config
from skdl.backend import keras
from skdl.checks import suggest
from skdl.estimators.compiling import MODULES, check_identifier, is_shorthand
from skdl.estimators.keras_copies import fresh_copy, is_own
from skdl.estimators.parameters import name_of
from skdl.estimators.wrappers.names import Arguments

_PREDICT_HOOKS = [name for name in vars(keras.callbacks.Callback) if name.startswith("on_predict")]


def routable(parameter: str, value: Any) -> Any:
    """SciKeras routes only to classes, so each item becomes a class that makes the item."""
    if isinstance(value, list | tuple):
        return [routable(parameter, item) for item in value]
    if isinstance(value, dict):
        return {key: routable(parameter, item) for key, item in value.items()}
    if value is None:
        return None

    class Maker:
        def __new__(cls, *arguments: Any, **settings: Any) -> Any:
            return _configured(parameter, value, arguments, settings)

    return Maker


def check_addresses(parameter: str, value: Any, routed: Collection[str]) -> None:
    """SciKeras drops a setting, such as `callbacks__7__patience`, that is addressed to nothing."""
    listed = dict(enumerate(value)) if isinstance(value, list | tuple) else value
    if value is None or listed == {}:  # a grid may switch callbacks off and leave their settings
        return
    many = isinstance(listed, dict)
    items = {str(key): item for key, item in listed.items()} if many else {}
    for name in routed:
        address, _, rest = name.partition("__")
        if rest and address in items:
            inner = [each.partition("__")[2] for each in routed if each.startswith(f"{address}__")]
            check_addresses(f"{parameter}__{address}", items[address], inner)
        elif rest and (many or address not in routed):  # a setting may be a class with settings
            found = f"its items are {list(items)}" if many else "it is a single item"
            raise ValueError(
                f"Invalid parameter '{parameter}__{name}': {parameter} has no {address!r}, as "
                f"{found}."
            )


def swaps_weights(callback: Any) -> bool:
    """A fit leaves the averaged weights in the model, so a prediction must not swap them out."""
    kind = callback if inspect.isclass(callback) else type(callback)
    return issubclass(kind, keras.callbacks.SwapEMAWeights)


def watches_predict(callbacks: Any) -> bool:
    """Whether any of these callbacks, or classes of callbacks, has a hook for predictions."""
    return any(
        getattr(each if inspect.isclass(each) else type(each), hook, None)
        is not getattr(keras.callbacks.Callback, hook)
        for each in keras.tree.flatten(callbacks)
        if each is not None and not swaps_weights(each)
        for hook in _PREDICT_HOOKS
    )


def _configured(parameter: str, item: Any, arguments: tuple, settings: Config) -> Any:
    if inspect.isclass(item):
        takes = Arguments(item)
        if not takes.takes_any or not is_own(item):
            _check_settings(parameter, item, settings, takes.defaults)
        typed = {name: _typed(v, takes.defaults.get(name)) for name, v in settings.items()}
        return item(*arguments, **typed)
    if parameter == "callbacks":
        if not isinstance(item, keras.callbacks.Callback):
            raise ValueError(
                f"callbacks must hold keras.callbacks.Callback objects or classes; got {item!r}. "
                "Attach scikit-learn's callbacks with set_callbacks."
            )
        _check_settings(parameter, type(item), settings, vars(item))
        item = copy.copy(item) if settings else item
        vars(item).update(settings)
        return item
    check_identifier(parameter, item)
    named = isinstance(item, str) and not is_shorthand(parameter, item)
    made = MODULES[parameter].get(item) if named else item
    if not (arguments or settings):
        return fresh_copy(item) if made is item else made
    if hasattr(made, "get_config"):
        config = {} if isinstance(item, str) else made.get_config()
        config = {k: v for k, v in config.items() if k in Arguments(type(made)).defaults}
        config = keras.saving.deserialize_keras_object(config)
        return _configured(parameter, type(made), arguments, config | settings)
    for candidate in vars(MODULES[parameter]).values():
        stock = inspect.isfunction(made) and not is_own(made)
        if stock and inspect.isclass(candidate) and name_of(candidate) == name_of(made):
            return _configured(parameter, candidate, arguments, settings)
    raise ValueError(
        f"{parameter}={item!r} takes no settings, but got {settings or arguments}. Give a class, "
        f"or address one item of a list, as in {parameter}__0__name."
    )


def _typed(value: Any, default: Any) -> Any:
    """Keras refuses NumPy scalars, and an integer where it expects a float."""
    value = value.item() if isinstance(value, np.generic) else value
    return float(value) if type(value) is int and type(default) is float else value


def _check_settings(parameter: str, kind: type, settings: Config, known: Any) -> None:
    for name in settings.keys() - known:
        raise ValueError(
            f"Invalid parameter '{parameter}__{name}': {kind.__name__} has no such setting."
            + suggest(f"{parameter}__{name}", [f"{parameter}__{each}" for each in known])
        )

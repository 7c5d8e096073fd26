"""Turns the `optimizer`, `loss`, `metrics` and `activation` parameters into Keras objects."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skdl.aliases import Config, Identifier
from skdl.backend import keras
from skdl.checks import suggest
from skdl.estimators.keras_copies import is_own, own_code, rebuilt
from skdl.estimators.parameters import as_list, name_of

MODULES = {
    "activation": keras.activations,
    "loss": keras.losses,
    "metrics": keras.metrics,
    "optimizer": keras.optimizers,
}
_ADAMS = ("adam", "adamw")
# Keras picks the meaning of these when it sees the targets.
_METRIC_SHORTHANDS = ("accuracy", "acc", "crossentropy", "ce")


def is_shorthand(parameter: str, value: object) -> bool:
    return parameter == "metrics" and isinstance(value, str) and value in _METRIC_SHORTHANDS


def check_identifier(parameter: str, value: Identifier) -> Identifier:
    """The value itself, if Keras can make sense of it."""
    if is_shorthand(parameter, value):
        return value
    module = MODULES[parameter]
    try:
        if isinstance(value, str | dict | keras.Optimizer) or callable(value):
            module.get(value)
            return value
    except (ValueError, TypeError):
        pass
    names = [name.lower() if parameter == "optimizer" else name for name in dir(module)]
    raise ValueError(
        f"{parameter} must be a name or an object from {module.__name__}; got {value!r}."
        + suggest(value, names)
    )


def make_optimizer(
    optimizer: Identifier, learning_rate: Any, adam: Config, weight_decay: float | None
) -> keras.Optimizer:
    """A fresh optimizer. An instance keeps each setting that is not given.

    `adam` holds the settings that suit the input, for an Adam that is given by name.
    """
    prototype = keras.optimizers.get(check_identifier("optimizer", optimizer))
    config = dict(adam if isinstance(optimizer, str) and optimizer.lower() in _ADAMS else {})
    if learning_rate is not None:
        config["learning_rate"] = learning_rate
    if weight_decay or (weight_decay == 0 and not isinstance(prototype, keras.optimizers.AdamW)):
        config["weight_decay"] = weight_decay or None
    elif weight_decay == 0:
        config["weight_decay"] = 0.0  # AdamW refuses None
    if prototype is optimizer:
        return rebuilt(prototype, **config)
    return type(prototype).from_config(prototype.get_config() | config)


def with_loss_scaling(optimizer: keras.Optimizer) -> keras.Optimizer:
    """What `compile` does under mixed_float16, but leaves out of the config that a pickle holds."""
    wrapper = keras.optimizers.LossScaleOptimizer
    needed = keras.config.dtype_policy().name == "mixed_float16"
    return wrapper(optimizer) if needed and not isinstance(optimizer, wrapper) else optimizer


def has_own_schedule(optimizer: Identifier) -> bool:
    """Whether the optimizer's rate is a Keras schedule, which cannot be set from outside."""
    is_instance = isinstance(optimizer, keras.Optimizer)
    return is_instance and isinstance(optimizer.get_config()["learning_rate"], dict)


def check_activation(activation: Identifier) -> Identifier:
    if isinstance(activation, type | keras.layers.PReLU):
        raise ValueError(
            "activation must be a name, a function, or an instance of a layer that has no "
            f"weights; got {activation!r}."
        )
    return check_identifier("activation", activation)


def check_loss(loss: Identifier) -> Identifier:
    loss = _instance("loss", loss)
    if isinstance(loss, keras.Loss) and loss.get_config().get("from_logits"):
        raise ValueError(
            "loss has from_logits=True, but the output layer is not one of logits. Remove it."
        )
    return loss


def make_metrics(metrics: Identifier) -> list[Identifier]:
    """Fresh metrics, since a metric object keeps running totals."""
    return [
        rebuilt(metric) if isinstance(metric, keras.Metric) else _instance("metrics", metric)
        for metric in as_list(metrics)
    ]


def _instance(parameter: str, value: Identifier) -> Identifier:
    """Keras trains with a class in place of an object, but cannot store it."""
    check_identifier(parameter, value)
    return value() if isinstance(value, type) else value


def custom_objects(*values: Any) -> list[Callable[..., Any]]:
    """The user's own functions and classes among these parameter values."""
    found: list[Any] = []
    for item in (item for value in values for item in as_list(value)):
        if callable(item) and is_own(item):
            found.append(item if hasattr(item, "__name__") else type(item))
        # A config names an optimizer's schedule or a metric's function, but no private helper.
        found += [part for part in own_code(item) if isinstance(part, type) or not is_own(item)]
    return list(dict.fromkeys(found))


def summary(value: Identifier) -> list[Any]:
    """Plain data that tells values of a parameter apart, before and after pickling."""
    items = value.tolist() if isinstance(value, np.ndarray) else as_list(value)
    return [item if np.isscalar(item) else _describe(item) for item in items]


def _describe(value: Identifier) -> str:
    if not isinstance(value, keras.Optimizer | keras.Loss | keras.Metric | keras.Layer):
        return name_of(value)
    # Keras numbers the names of equal objects.
    config = {key: v for key, v in value.get_config().items() if key != "name" and np.isscalar(v)}
    return f"{name_of(value)}{config}"

"""A model as plain data: a config and NumPy arrays, which any back end can open."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skdl import compat
from skdl.backend import in_keras, keras, private_random_state
from skdl.engine import variables
from skdl.graph.foreign import quiet_about_lambdas


def trainable_flags(model: keras.Model) -> tuple[bool, ...]:
    return tuple(variable.trainable for variable in model.variables)


def set_trainable_flags(model: keras.Model, flags: tuple[bool, ...]) -> None:
    for variable, trainable in zip(model.variables, flags, strict=True):
        variable.trainable = trainable


def repeats_layers(model: keras.Layer) -> bool:
    """A config drops a layer that a Sequential lists twice, and splits one that models share."""
    listed = [
        id(layer)
        for holder in compat.layers_within(model)
        if isinstance(holder, keras.Model)
        for layer in holder.layers
        if not isinstance(layer, keras.layers.InputLayer)
    ]
    return len(set(listed)) < len(listed)


def pack_state(model: keras.Model) -> dict[str, Any]:
    """The values of the model's variables and of its optimizer's."""
    optimizer = getattr(model, "optimizer", None)
    built = optimizer is not None and optimizer.built
    return {
        "variables": variables.read(model.variables),
        "optimizer": [_thin(variables.view(v)) for v in optimizer.variables] if built else None,  # type: ignore[union-attr]
    }


def restore_state(model: keras.Model, state: Mapping[str, Any]) -> None:
    variables.write(model.variables, state["variables"])
    if state["optimizer"] is not None:
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        variables.write(model.optimizer.variables, [_widen(v) for v in state["optimizer"]])


def pack_model(model: keras.Model) -> dict[str, Any]:
    with quiet_about_lambdas():  # which `unpack_model` allows
        config = keras.saving.serialize_keras_object(model)
    return {
        "config": config,
        "trainable": trainable_flags(model),
        "rules": _direct_rules(model),
        **pack_state(model),
    }


def unpack_model(packed: Mapping[str, Any], custom_objects: Sequence[Any] = ()) -> keras.Model:
    """`custom_objects` are the user's classes and functions that the config may name."""
    named = {keras.saving.get_registered_name(each): each for each in custom_objects}
    with private_random_state():
        # Safe mode adds nothing: whoever unpickles has trusted the file already.
        model = keras.saving.deserialize_keras_object(packed["config"], named, safe_mode=False)
        # A config records which layers are frozen, but not which single variables.
        if "trainable" in packed and packed["trainable"] != trainable_flags(model):
            set_trainable_flags(model, packed["trainable"])
            if optimizer := getattr(model, "optimizer", None):  # built for the wrong variables
                model.optimizer = type(optimizer).from_config(optimizer.get_config(), named)
        for position, kind, rule in packed.get("rules", ()):
            made = keras.saving.deserialize_keras_object(rule) if isinstance(rule, dict) else rule
            setattr(model.variables[position], kind, made)
        restore_state(model, packed)
    return model


def _direct_rules(model: keras.Model) -> list[tuple[int, str, object]]:
    """Constraints and regularizers that were set on variables, which no layer's config names.

    Stock ones are given as configs, and the user's as they are.
    """
    layers = compat.layers_within(model)
    held = {id(value) for layer in layers for value in vars(layer).values()}
    # A custom layer sets those of its own variables again when it is built.
    custom = {id(v) for each in layers if not in_keras(type(each).__module__) for v in each.weights}
    rules = []
    for position, variable in enumerate(model.variables):
        for kind in ("constraint", "regularizer"):
            rule = getattr(variable, kind)
            if rule is not None and id(rule) not in held and id(variable) not in custom:
                stock = in_keras(type(rule).__module__)
                stored = keras.saving.serialize_keras_object(rule) if stock else rule
                rules.append((position, kind, stored))
    return rules


def _thin(value: np.ndarray) -> Any:
    """An embedding's optimizer slots are zero for every word that training never saw."""
    if value.ndim == 2 and len(rows := np.flatnonzero(value.any(axis=1))) < len(value) // 2:
        return {"shape": value.shape, "rows": rows, "values": value[rows]}
    return value.copy()


def _widen(stored: Any) -> np.ndarray:
    if not isinstance(stored, dict):
        return stored
    value = np.zeros(stored["shape"], stored["values"].dtype)
    value[stored["rows"]] = stored["values"]
    return value

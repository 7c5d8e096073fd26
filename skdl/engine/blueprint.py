"""A model's description as data, which decides who may share a compiled program."""

import copy
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from skdl.backend import in_keras, keras, private_random_state, random_lock
from skdl.engine.known import is_known_optimizer

Config = dict[str, Any]

_FUNCTIONS = (FunctionType, MethodType, BuiltinFunctionType)
# These hold code, or state outside their variables.
_OPAQUE_LAYERS = re.compile(r"\.(lambda_layer|tfsm_layer|jax_layer|torch_utils|preprocessing\.)")


@dataclass(frozen=True)
class Blueprint:
    """Everything but the values of the variables. Equal keys mean equal computations."""

    model_class: type
    config: Config
    trainable: tuple[bool, ...]
    compile_config: Config | None = None
    names: str = ""  # of the inputs and outputs, where they matter

    @property
    def key(self) -> str:
        parts = [_anonymous(self.config), self.trainable, self.compile_config, self.names]
        return json.dumps(parts, default=repr)

    def build(self) -> keras.Model:
        """A private model of this description. Its variables are yet to be filled."""
        with private_random_state():
            config = copy.deepcopy(self.config)  # Keras empties the one that it is given
            model = self.model_class.from_config(config)  # type: ignore[attr-defined]
            if not model.built:  # a Sequential model
                model.build(self.config["layers"][0]["config"]["batch_shape"])
            set_trainable_flags(model, self.trainable)
            if self.compile_config is not None:
                settings = copy.deepcopy(self.compile_config)
                model.compile(**keras.saving.deserialize_keras_object(settings))
                model.optimizer.build(model.trainable_variables)
        return model


def describe_network(model: keras.Model) -> Config | None:
    """The model's config without its starting values, or None if that leaves something unsaid."""
    if repeats_layers(model) or not all(map(_is_stock_layer, _all_layers(model))):
        return None
    config = _without_start_values(model.get_config())
    return config if _is_stock_config(config) else None


def describe_training(model: keras.Model) -> Config | None:
    """The same for the optimizer, losses and metrics."""
    if not is_known_optimizer(model.optimizer):
        return None
    # A config omits the variables that were excluded from weight decay.
    stepper = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    if any("exclude_from_weight_decay" in name for name in vars(stepper)):
        return None
    try:
        # The warnings are about lambdas. Their filters are global, so threads take turns.
        with random_lock, warnings.catch_warnings(action="ignore"):
            config = model.get_compile_config()
            config["optimizer"] = keras.optimizers.serialize(model.optimizer)
    except (TypeError, NotImplementedError):  # a custom object without a config
        return None
    if not _is_stock_config(config):
        return None
    optimizer = config["optimizer"]["config"]
    optimizer["name"] = "optimizer"
    if stepper is not model.optimizer:
        optimizer = optimizer["inner_optimizer"]["config"]
        optimizer["name"] = "inner_optimizer"
    if isinstance(optimizer.get("learning_rate"), float):
        optimizer["learning_rate"] = 1.0  # a variable, so that all rates share a program
    return {**config, "auto_scale_loss": False, "jit_compile": False, "steps_per_execution": 1}


def trainable_flags(model: keras.Model) -> tuple[bool, ...]:
    return tuple(variable.trainable for variable in model.variables)


def set_trainable_flags(model: keras.Model, flags: tuple[bool, ...]) -> None:
    for variable, trainable in zip(model.variables, flags, strict=True):
        variable.trainable = trainable


def repeats_layers(model: keras.Layer) -> bool:
    """A config drops a layer that a Sequential lists twice, and splits one that models share."""
    listed = [
        id(layer)
        for holder in _all_layers(model)
        if isinstance(holder, keras.Model)
        for layer in holder.layers
        if not isinstance(layer, keras.layers.InputLayer)
    ]
    return len(set(listed)) < len(listed)


def _all_layers(layer: keras.Layer) -> Iterator[keras.Layer]:
    yield layer
    inner = layer.layers if isinstance(layer, keras.Model) else []
    held = [value for name, value in vars(layer).items() if not name.startswith("_")]
    for child in [*inner, *held]:
        if isinstance(child, keras.Layer):
            yield from _all_layers(child)


def _is_stock_layer(layer: keras.Layer) -> bool:
    module = type(layer).__module__
    if not in_keras(module):
        return False
    if _OPAQUE_LAYERS.search(module) and type(layer) is not keras.layers.Rescaling:
        return False
    if getattr(layer, "stateful", False) or layer.quantization_mode:
        return False
    # A dropout that was switched off later keeps a variable that its config would not make.
    if getattr(layer, "rate", None) == 0 and layer.variables:
        return False
    # A config calls any function named "relu" just that, so look at the functions themselves.
    functions = [value for value in vars(layer).values() if isinstance(value, _FUNCTIONS)]
    if not all(in_keras(function.__module__) for function in functions):
        return False
    # Likewise for a constraint or regularizer that was put straight on a variable.
    declared = {id(value) for value in vars(layer).values()}
    return isinstance(layer, keras.Model | keras.layers.RNN | keras.layers.Wrapper) or all(
        rule is None or id(rule) in declared or isinstance(layer, keras.layers.Bidirectional)
        for variable in layer.weights
        for rule in (variable.constraint, variable.regularizer)
    )


def _is_stock_config(config: Any) -> bool:
    if isinstance(config, dict):
        kind = config.get("class_name")
        is_object = kind is not None and kind not in ("__keras_tensor__", "__tuple__", "__slice__")
        if is_object and kind != "__numpy__" and not in_keras(config.get("module")):
            return False
        return all(map(_is_stock_config, config.values()))
    return not isinstance(config, list | tuple) or all(map(_is_stock_config, config))


def _without_start_values(config: Any) -> Any:
    """Seeds and initializers act through the variables, which each fit brings along."""
    if isinstance(config, list):
        return [_without_start_values(item) for item in config]
    if not isinstance(config, dict):
        return config
    stripped: Config = {}
    for name, value in config.items():
        if name == "seed":
            stripped[name] = None
        elif name.endswith("_initializer"):
            stripped[name] = "zeros"
        elif name not in ("build_config", "shared_object_id", "compile_config"):
            stripped[name] = _without_start_values(value)
    return stripped


def _anonymous(config: Config) -> Any:
    """The config with numbers for the names, which Keras makes unique to each model."""
    numbers: dict[str, int] = {}

    def number(name: str) -> int:
        return numbers.setdefault(name, len(numbers))

    def walk(item: Any, field: str = "") -> Any:
        if field == "dtype":  # a policy's name is its meaning
            return item
        if field == "name" and isinstance(item, str):
            return number(item)
        if field in ("keras_history", "input_layers", "output_layers") and _is_reference(item):
            return [number(item[0]), *item[1:]]
        if isinstance(item, dict):
            # A tensor's shape follows from the layers, and is out of date once a table is resized.
            implied = "shape" if "keras_history" in item else None
            return {name: walk(value, name) for name, value in item.items() if name != implied}
        if isinstance(item, list | tuple):
            return [walk(value, field) for value in item]
        return item

    return walk(config)


def _is_reference(item: Any) -> bool:
    return isinstance(item, list | tuple) and isinstance(item[0], str)

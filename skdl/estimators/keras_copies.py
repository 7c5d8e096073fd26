"""Copies of Keras objects that keep the user's own classes and functions, registered or not."""

import functools
import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from skdl import compat
from skdl.aliases import Config
from skdl.backend import in_keras, keras, private_random_state
from skdl.engine.serialization import pack_model, repeats_layers, restore_state, unpack_model

STATEFUL = (keras.Layer, keras.Optimizer, keras.Metric)
_PARTS = (
    *(*STATEFUL, keras.Operation, keras.Loss, keras.Regularizer, keras.Initializer),
    *(keras.constraints.Constraint, keras.optimizers.schedules.LearningRateSchedule),
)
_SCALARS = {type(None), bool, int, float, str}
_INCIDENTAL = ("name", "built", "stop_training", "stop_evaluating", "stop_predicting")


def is_own(item: Any) -> bool:
    """Whether an object's class, or a function, is the user's and not Keras's."""
    owner = item if inspect.isroutine(item) or inspect.isclass(item) else type(item)
    return not in_keras(getattr(owner, "__module__", None))


def is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, set, dict):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float | np.generic | np.ndarray)


def own_code(value: Any) -> list[Any]:
    """The user's classes and functions that a Keras object, or a list of them, is made of."""
    return [
        part if inspect.isroutine(part) else type(part) for part in parts_of(value) if is_own(part)
    ]


def layers_in(model: keras.Model) -> list[keras.Layer]:
    return [part for part in parts_of(model) if isinstance(part, keras.Layer)]


def keras_objects(value: Any) -> list[Any]:
    """The layers, optimizers, metrics and losses in a parameter's value."""
    if type(value) not in (list, tuple, dict):
        return [value] if isinstance(value, (*STATEFUL, keras.Loss)) else []
    items = value.values() if isinstance(value, dict) else value
    return [found for item in items for found in keras_objects(item)]


def fresh_copy(value: Any) -> Any:
    """The value, with a copy in place of each Keras object that training would change."""
    if type(value) in (list, tuple):
        return type(value)(map(fresh_copy, value))
    if type(value) is dict:
        return {key: fresh_copy(item) for key, item in value.items()}
    return rebuilt(value) if is_copied(value) else value


def is_copied(value: object) -> bool:
    # A metric starts each epoch from zero, so one that may lack a full config can be shared.
    return isinstance(value, STATEFUL) and not (isinstance(value, keras.Metric) and is_own(value))


def strategy_scope(item: object) -> AbstractContextManager[object]:
    """The `tf.distribute` scope in which a model was made, and its variables must be."""
    strategy = getattr(item, "distribute_strategy", None)
    return strategy.scope() if strategy else nullcontext()


def rebuilt(item: Any, **settings: Any) -> Any:
    """A new Keras object like `item`, with these settings in place of its own."""
    try:
        packed = pack(item)
        packed["config"]["config"] |= settings
        # A rule of the user's may refer to the original's variables, so `_traits` must refuse it.
        packed["rules"] = [each for each in packed.get("rules", ()) if isinstance(each[-1], dict)]
        with strategy_scope(item):
            twin = unpack(packed)
        compared = isinstance(item, keras.Layer | keras.Optimizer) and not settings
        if compared and (differences := _traits(item) ^ _traits(twin)):
            raise ValueError(f"The copy differs in {min(differences)}.")
        return twin
    except Exception as error:  # from any constructor of the user's
        raise ValueError(
            f"Each fit works on a copy of this {type(item).__name__}, but Keras cannot copy it. "
            "Give its custom parts a get_config method, or create it in a wrapper's build function."
        ) from error


def pack(item: Any) -> Config:
    """A config and arrays, and beside them the live code and attributes that a config omits."""
    if isinstance(item, keras.Layer):
        if isinstance(item, keras.Model) and not is_own(item) and repeats_layers(item):
            raise ValueError(
                "The model lists one layer object twice, which Keras cannot store. Create a layer "
                "for each place, or create the model in a build function."
            )
        packed = pack_model(item)
        packed["paths"] = [variable.path for variable in item.variables]
        if getattr(item, "compiled", False) and type(item).compile is keras.Model.compile:
            # The config has the optimizer that `compile` was given, not the one that trains.
            optimizer = keras.saving.serialize_keras_object(item.optimizer)
            packed["config"]["compile_config"] |= {"optimizer": optimizer, "auto_scale_loss": False}
    else:
        with warnings.catch_warnings(action="ignore"):  # about lambdas
            packed = {"config": keras.saving.serialize_keras_object(item)}
    owners = {_identity(part): part for part in parts_of(item) if isinstance(part, _PARTS)}
    code: Config = {}

    def refer(function: Any) -> Config:
        name = f"own_function_{len(code)}"
        code[name] = function
        return {"class_name": "function", "config": name, "module": None, "registered_name": name}

    # Closures from one factory share a name, and a lambda's config loses its globals.
    for node in _nodes(packed["config"]):
        settings = node.get("config")
        if not isinstance(settings, dict):
            continue
        if (owner := owners.get((node.get("class_name", ""), settings.get("name")))) is None:
            continue
        settings |= {
            key: refer(f) for key in settings if _is_own_function(f := vars(owner).get(key))
        }
        if "vocabulary" in settings and hasattr(owner, "get_vocabulary"):
            settings["vocabulary"] = np.asarray(owner.get_vocabulary()).tolist()
        if node.get("compile_config") and any(
            map(_is_own_function, keras.tree.flatten(owner.loss))
        ):
            node["compile_config"]["loss"] = keras.tree.map_structure(
                lambda loss: (
                    refer if _is_own_function(loss) else keras.saving.serialize_keras_object
                )(loss),
                owner.loss,
            )
    named = [
        node["config"] for node in _nodes(packed["config"]) if node.get("class_name") == "function"
    ]
    for own in own_code(item):
        name = keras.saving.get_registered_name(own)
        if code.setdefault(name, own) is not own and (name in named or inspect.isclass(own)):
            raise ValueError(f"{type(item).__name__} holds two different things called {name!r}.")
    attributes = {key: _unlisted(part) for key, part in owners.items()}
    optimizers = [part for part in owners.values() if isinstance(part, keras.Optimizer)]
    if getattr(item, "compiled", False) and any(map(compat.decay_exclusions, optimizers)):
        packed["keys"] = compat.variable_keys(item.optimizer, item.variables)
    return packed | {"code": code, "attributes": {k: v for k, v in attributes.items() if v}}


def unpack(packed: Mapping[str, Any]) -> Any:
    config = dict(packed["config"])
    compiling = config.pop("compile_config", None)
    with keras.saving.custom_object_scope(packed["code"]), private_random_state():
        if "variables" in packed:
            item = unpack_model({**packed, "config": config, "optimizer": None})
        else:
            item = keras.saving.deserialize_keras_object(config, safe_mode=False)
        # `compile_from_config` would build the optimizer before it knows of paths and exclusions.
        if compiling and type(item).compile is keras.Model.compile:
            item.compile(**keras.saving.deserialize_keras_object(compiling, safe_mode=False))
        elif compiling:
            item.compile_from_config(compiling)
        _restore_unlisted(item, packed)
        if packed.get("optimizer") is not None:
            restore_state(item, packed)
    refresh(item)
    return item


def _restore_unlisted(item: Any, packed: Mapping[str, Any]) -> None:
    """Optimizers may pick variables by path, and exclude them from weight decay by a key."""
    variables = item.variables if "variables" in packed else ()
    for variable, path in zip(variables, packed.get("paths", ()), strict=False):
        compat.set_path(variable, path)
    keys = compat.variable_keys(item.optimizer, item.variables) if "keys" in packed else []
    moved = dict(zip(packed.get("keys", ()), keys, strict=True))
    for part in parts_of(item):
        attributes = packed["attributes"].get(_identity(part), {})
        vars(part).update(compat.with_new_keys(attributes, moved))


def refresh(model: Any) -> None:
    """Let adapted layers, which compute from a cache of their variables, see new values."""
    for part in parts_of(model):
        if isinstance(part, keras.layers.Normalization):
            part.finalize_state()


def _traits(item: keras.Layer | keras.Optimizer) -> set[str]:
    """What a config may leave out or get wrong, as text that is the same for a true copy."""
    traits = set()
    for at, variable in enumerate(item.variables if isinstance(item, keras.Layer) else ()):
        rules = [
            (type(rule), _settings(rule)) for rule in (variable.constraint, variable.regularizer)
        ]
        device = getattr(variable.value, "device", None)
        traits.add(f"variable {at}, {variable.path}: {variable.dtype} {device} {rules}")
    for part in parts_of(item):
        if is_own(part) or isinstance(part, keras.Layer | keras.Optimizer):
            traits |= {f"{type(part).__name__}.{each}" for each in _settings(part)}
    return traits


def _settings(part: object) -> list[str]:
    settings = []
    for name, value in getattr(part, "__dict__", {}).items():
        hidden = name.startswith("_")
        if name in _INCIDENTAL or name.endswith("_function") or (hidden and not is_own(part)):
            continue
        if inspect.isfunction(value) and not hasattr(value, "__wrapped__"):
            settings.append(f"{name}={value.__code__}")
        elif isinstance(value, np.ndarray | np.generic):
            settings.append(f"{name}={hash(value.tobytes())}")
        elif type(value) in ((int, float) if hidden else (int, float, bool, str)):
            settings.append(f"{name}={value!r}")
    return sorted(settings)


def _identity(part: Any) -> tuple[str, Any]:
    return type(part).__name__, getattr(part, "name", None)


def _unlisted(part: Any) -> Config:
    if isinstance(part, keras.Optimizer):
        return compat.decay_exclusions(part)
    if not is_own(part) or not hasattr(part, "name"):
        return {}
    skipped = ("built", "compiled", "jit_compile", "stop_training")
    return {
        name: value
        for name, value in vars(part).items()
        if not name.startswith("_")
        and name not in skipped
        and value is not None
        and is_plain(value)
    }


def _is_own_function(value: Any) -> bool:
    return (inspect.isfunction(value) or isinstance(value, functools.partial)) and is_own(value)


def parts_of(item: object) -> Iterator[Any]:
    """Every Keras object, and every function of the user's, that `item` is made of."""
    return _parts(item, set())


def _parts(item: Any, seen: set[int]) -> Iterator[Any]:
    if id(item) in seen:
        return
    seen.add(id(item))
    children: Any = ()
    if isinstance(item, Mapping):
        children = item.values()
    elif isinstance(item, list | tuple):
        children = item
    elif _is_own_function(item):
        if not hasattr(item, "__wrapped__"):  # Keras's wrapper around a layer's own method
            yield item
    elif isinstance(item, _PARTS):
        yield item
        children = [value for name, value in vars(item).items() if not name.endswith("_function")]
    for child in children:
        if type(child) not in _SCALARS:
            yield from _parts(child, seen)


def _nodes(config: Any) -> Iterator[Config]:
    if isinstance(config, dict):
        yield config
        config = list(config.values())
    for child in config if isinstance(config, list | tuple) else ():
        yield from _nodes(child)

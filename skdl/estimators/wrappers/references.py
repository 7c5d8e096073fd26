"""Finds the Keras objects that a function or a callback can get at."""

import dis
import gc
import sys
from collections.abc import Iterable
from functools import lru_cache
from types import CodeType, FrameType, FunctionType, ModuleType

from skdl.backend import keras
from skdl.compat import CALLBACK_MODEL, LAYER_USERS

_KERAS_OBJECTS = (keras.Layer, keras.Variable, keras.Optimizer, keras.Metric, keras.Loss)
# Their objects hold nothing of the user's, and lead to very many others.
_ARRAY_LIBRARIES = {"jax", "jaxlib", "numpy", "pandas", "scipy", "tensorflow", "torch"}
# Their objects may, but their own globals and classes do not.
_LIBRARIES = {*_ARRAY_LIBRARIES, *sys.stdlib_module_names, "keras", "scikeras", "skdl", "sklearn"}


def reachable(root: object, skip: object = None) -> dict[int, object]:
    """The Keras objects, by id, that attributes, closures and named globals lead to."""
    seen: dict[int, object] = {id(skip): None}
    waiting = [root]
    while waiting:
        if id(item := waiting.pop()) not in seen:
            seen[id(item)] = item
            waiting += filter(gc.is_tracked, _referents(item))
    return {key: item for key, item in seen.items() if issubclass(type(item), _KERAS_OBJECTS)}


def _referents(item: object) -> Iterable[object]:
    kind = type(item)
    if issubclass(kind, keras.Variable | ModuleType | FrameType):
        return ()
    if issubclass(kind, keras.Operation | keras.callbacks.Callback):
        back = LAYER_USERS if issubclass(kind, keras.Operation) else CALLBACK_MODEL
        return [kind, *(value for name, value in vars(item).copy().items() if name != back)]
    if isinstance(item, FunctionType):
        held = [item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item)]
        return held if _package(item) in _LIBRARIES else [*held, *_named_globals(item)]
    if isinstance(item, type):
        return () if _package(item) in _LIBRARIES else [*vars(item).values(), *item.__bases__]
    # TensorFlow wraps the lists and dicts that a layer holds.
    if _package(kind) in _ARRAY_LIBRARIES and not isinstance(item, list | tuple | dict):
        return ()
    return gc.get_referents(item)


def _named_globals(function: FunctionType) -> list[object]:
    loaded, names = _names(function.__code__)
    found = [function.__globals__.get(name) for name in loaded]
    found += [sys.modules.get(name) for name in names]  # for an import inside the function
    modules = set()
    for item in found:  # which grows, as in `project.models.base`
        if type(item) is ModuleType and item not in modules:
            modules.add(item)
            if item.__name__.partition(".")[0] not in _LIBRARIES:
                found += [vars(item).get(name) for name in names]
    return found


@lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[set[str], set[str]]:
    """The globals that the code loads, and all its names, those of attributes among them."""
    loaded = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    inner = [_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return loaded.union(*(n for n, _ in inner)), set(code.co_names).union(*(n for _, n in inner))


def _package(item: type | FunctionType) -> str:
    return str(item.__module__).partition(".")[0]

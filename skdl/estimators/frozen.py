"""Pickles values that hold code, so that they open where a script or notebook is long gone."""

import copyreg
import io
import pickle
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from skdl.aliases import Config
from skdl.backend import keras
from skdl.estimators import keras_copies

# The version of Python, where the pickle holds its byte code, and the pickle.
Frozen = tuple[str | None, bytes]
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# Pickles of 0.2.0 name `unpack` and `thaw_on_call` by their former modules.
_MOVED = {
    "skdl.estimators.wrappers.keras_copies": keras_copies.__name__,
    "skdl.estimators.wrappers.frozen": __name__,
}


class _Pickler(cloudpickle.Pickler):
    python: str | None = None

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):
            self.python = _PYTHON
        if isinstance(item, keras.Loss) and keras_copies.is_own(item):  # it may have no config
            return copyreg.__newobj__, (type(item),), vars(item)  # type: ignore[attr-defined]
        if isinstance(item, (*keras_copies.STATEFUL, keras.Loss)):
            return keras_copies.unpack, (keras_copies.pack(item),)
        try:
            return super().reducer_override(item)
        except NameError:  # an annotation names a type that only type checkers import
            if not isinstance(item, FunctionType):
                raise
            return super().reducer_override(_without_annotations(item))


def _without_annotations(function: FunctionType) -> FunctionType:
    bare = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict"):
        setattr(bare, f"__{name}__", getattr(function, f"__{name}__"))
    return bare


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        return super().find_class(_MOVED.get(module, module), name)


def freeze(value: Any) -> Frozen:
    stream = io.BytesIO()
    pickler = _Pickler(stream, protocol=5)
    pickler.dump(value)
    return pickler.python, stream.getvalue()


def thaw(frozen: Frozen) -> Any:
    python, data = frozen
    if python not in (None, _PYTHON):
        raise ImportError(
            f"This pickle holds code from a script or notebook that ran on Python {python}, which "
            f"Python {_PYTHON} cannot run. Open it there, or define the code in a module."
        )
    return _Unpickler(io.BytesIO(data)).load()


def thaw_on_call(frozen: Frozen, /, **arguments: Any) -> Any:
    """Stands in for a build function that cannot be loaded, and says why if it is needed."""
    return thaw(frozen)(**arguments)


def freeze_attributes(state: Config, names: Iterable[str]) -> Config:
    """An estimator's state, with these attributes set apart under "_frozen"."""
    frozen = {}
    for name in names:
        # A function that refers to an open file, say, can still be pickled by its name.
        with suppress(TypeError, pickle.PicklingError):
            frozen[name] = freeze(state[name])
    return state | dict.fromkeys(frozen) | {"_frozen": frozen}


def thaw_attributes(state: Config, lazy: Collection[str] = ()) -> None:
    """Put them back. `lazy` names functions that predicting does not need."""
    frozen = state.pop("_frozen")
    if not isinstance(frozen, dict):  # in format 1, a ready-made network froze them together
        state.update(thaw(frozen))
        return
    for name, value in frozen.items():
        try:
            state[name] = thaw(value)
        except (ImportError, AttributeError):
            if name not in lazy:
                raise
            state[name] = partial(thaw_on_call, value)

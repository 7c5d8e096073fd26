"""References to word vectors, which stand in for them inside ``Pipeline(memory=...)``.

A pipeline's memory hashes and stores a step by pickling it, once a fold. Every other pickle must
carry its vectors. The pickle protocol does not say what a pickle is for, so the stack is asked.
Should scikit-learn or joblib change that stack, the only loss is that the vectors are stored.

The memory always hashes a step just before it loads the step's stored result, in the same thread.
Hashing is therefore the moment to note where the vectors are.
"""

import inspect
import threading
from dataclasses import dataclass
from typing import Any
from weakref import ref

from skdl.text.vectors import is_keyed_vectors, open_table

_PICKLING_PACKAGES = {"skdl", "pickle", "joblib"}


class _Sources(threading.local):
    def __init__(self) -> None:
        self.by_key: dict[str, Any] = {}


_sources = _Sources()


def is_pickling_for_memory() -> bool:
    """Whether a pipeline's memory itself, with no other code between, called for this pickle."""
    frame, through_memory = inspect.currentframe(), False
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module.partition(".")[0] not in _PICKLING_PACKAGES:
            return through_memory and module == "sklearn.pipeline"
        through_memory |= module == "joblib.memory"
        frame = frame.f_back
    return False


@dataclass
class VectorsReference:
    """Pickles as the key of `vectors`, and unpickles as `vectors`."""

    vectors: Any

    def __reduce__(self) -> tuple[Any, ...]:
        key = open_table(self.vectors).key
        if is_keyed_vectors(self.vectors):
            _sources.by_key[key] = ref(self.vectors)
            return source_of, (key,)
        _sources.by_key[key] = self.vectors
        return _location, (self.vectors, key)


def source_of(key: str | None) -> Any:
    """The `vectors` that this thread last referred to by `key`, or None."""
    source = _sources.by_key.get(key or "")
    return source() if isinstance(source, ref) else source


def _location(location: Any, key: str) -> Any:
    # The key is in the pickle so that a changed file hashes differently.
    return location

"""A bounded store of compiled programs."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from skdl.engine.variables import training_bytes

MAX_PROGRAMS = 256
MAX_BYTES = 2**29

_lock = threading.Lock()
_idle: OrderedDict[tuple[Hashable, int], tuple[Any, int]] = OrderedDict()
_counts: Counter[str] = Counter()


@contextmanager
def borrow(key: Hashable, build: Callable[[], Any]) -> Iterator[Any]:
    """Lend a program to one caller alone, building one if none is idle.

    A program is anything with a private Keras `model`. One whose use fails is dropped.
    """
    with _lock:
        slot = next((slot for slot in reversed(_idle) if slot[0] == key), None)
        program, size = _idle.pop(slot) if slot else (None, 0)
    if program is None:
        program = build()
        size = training_bytes(program.model)
    yield program
    with _lock:
        _idle[key, id(program)] = program, size
        while len(_idle) > MAX_PROGRAMS or (
            len(_idle) > 1 and sum(size for _, size in _idle.values()) > MAX_BYTES
        ):
            _idle.popitem(last=False)


def holds(key: Hashable) -> bool:
    with _lock:
        return any(slot[0] == key for slot in _idle)


def count_compilation() -> None:
    with _lock:
        _counts["compilations"] += 1


def compilations() -> int:
    """How many functions this process has compiled."""
    return _counts["compilations"]

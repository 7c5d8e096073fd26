"""Finds each program in memory, on disk, or else compiles it. A program holds no state."""

import hashlib
import os
import platform
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import skdl
from skdl.aliases import Function, Nested, Tensor
from skdl.backend import keras
from skdl.engine import store
from skdl.engine.drivers import driver
from skdl.graph.operation import Unfamiliar

MAX_PROGRAMS = 256
# What XLA's code depends on, beside the program and the processor.
_VARIABLES = ("XLA_FLAGS", "TF_XLA_FLAGS", "TF_NUM_INTRAOP_THREADS", "PJRT_NPROC")
_PLACES = re.compile(r'^#loc.*\n?| loc\((#\w+|unknown|".*?")\)', re.MULTILINE)
_NAMES = re.compile(r"(?<!custom_call )@[\w.$-]+")

_lock = threading.Lock()


class _Slot:
    """One thread fills it while the others wait."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.program: Function | None = None


@lru_cache(MAX_PROGRAMS)
def _slot(key: str) -> _Slot:
    return _Slot()


class StartUp(NamedTuple):
    seconds: float
    compiled: bool  # or else found on disk


start_ups: list[StartUp] = []


class Trace(NamedTuple):
    digest: str
    convolves: bool


def find(
    description: str, make: Callable[[], Function], arguments: Nested, *, xla: bool = True
) -> Function:
    """The function that `make` gives, compiled for such arguments, which it takes flattened.

    Equal descriptions must mean equal functions.
    """
    arrays = keras.tree.flatten(arguments)
    layout = keras.tree.map_structure(lambda x: (str(x.dtype), tuple(x.shape)), arguments)
    settings = keras.config.floatx(), keras.config.epsilon(), driver.on_cpu(), driver.settings()
    key = hashlib.sha256(
        repr((description, layout, xla, settings, _platform())).encode()
    ).hexdigest()
    with _lock:
        slot = _slot(key)
    with slot.lock:
        if slot.program is None:
            slot.program = _load_or_compile(key, lambda: _flat(make(), arguments), arrays, xla)
        return slot.program


def fingerprint(function: Function, arguments: Nested) -> Trace:
    """A description of code that has no config.

    Raises `Unfamiliar` for code that XLA cannot compile, or that has state of its own.
    """
    try:
        text = driver.lower(_flat(function, arguments), keras.tree.flatten(arguments))
    except Exception as error:  # if the fault is the user's, Keras will raise it in its own words
        raise Unfamiliar from error
    # Places in the source and names of functions differ from fit to fit.
    names: dict[str, int] = {}
    text = _NAMES.sub(
        lambda name: f"@{names.setdefault(name[0], len(names))}", _PLACES.sub("", text)
    )
    convolves = "stablehlo.convolution" in text or "stablehlo.select_and_scatter" in text
    return Trace(hashlib.sha256(text.encode()).hexdigest(), convolves)


def compilations() -> int:
    """How many programs this process has compiled."""
    return sum(each.compiled for each in start_ups)


def _flat(function: Function, arguments: Nested) -> Function:
    layout = keras.tree.map_structure(lambda _: 0, arguments)
    return lambda *arrays: function(*keras.tree.pack_sequence_as(layout, arrays))


def _load_or_compile(
    key: str, make: Callable[[], Function], arrays: list[Tensor], xla: bool
) -> Function:
    started = time.perf_counter()
    with store.compiling(key):
        program = None
        if (stored := store.read(key)) is not None:
            with suppress(Exception):  # whatever keeps an entry from loading, compiling mends it
                program, entry = driver.load(stored, arrays)
        if program is None:
            program, entry = driver.build(make(), arrays, xla=xla)
        if entry != stored:
            store.write(key, entry)
    start_ups.append(StartUp(time.perf_counter() - started, entry != stored))
    return program


@cache
def _platform() -> str:
    """The code that makes programs, and the machine that runs them."""
    digest = hashlib.sha256()
    for package in ("engine", "graph"):
        for path in sorted(Path(skdl.__file__).with_name(package).rglob("*.py")):
            digest.update(path.read_bytes())
    try:
        described = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
        processor = re.findall(r"(?m)^(?:model name|flags|Features|CPU part)\s*:.*", described)
    except OSError:
        processor = []
    machine = platform.system(), platform.machine(), processor or platform.node(), os.cpu_count()
    versions = skdl.__version__, keras.__version__, np.__version__, driver.platform()
    return repr((digest.hexdigest(), machine, versions, [*map(os.environ.get, _VARIABLES)]))

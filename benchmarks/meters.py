"""Clocks and memory gauges."""

import ctypes
import gc
import platform
import statistics
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil


def resident_mb() -> float:
    return psutil.Process().memory_info().rss / 1e6


@contextmanager
def measured() -> Iterator[dict[str, float]]:
    """Fills its dict with the block's ``seconds`` and the peak memory it added, ``added_mb``."""
    figures: dict[str, float] = {}
    # Freed memory that the process still holds would hide some of what the block adds.
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    samples, done = [resident_mb()], threading.Event()

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(resident_mb())

    sampler = threading.Thread(target=sample)
    sampler.start()
    start = time.perf_counter()
    try:
        yield figures
        figures["seconds"] = time.perf_counter() - start
    finally:
        done.set()
        sampler.join()
    figures["added_mb"] = max(*samples, resident_mb()) - samples[0]


def seconds(call: Callable[[], Any], repeat: int = 1) -> float:
    """The median time of a call. Garbage collection stays on, as in a user's program."""
    return statistics.median(timeit.repeat(call, "gc.enable()", number=1, repeat=repeat))

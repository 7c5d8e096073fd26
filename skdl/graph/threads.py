"""Shares blocks of NumPy work among the cores that BLAS may use."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")

# With fewer, finding BLAS and starting threads take longer than they save.
_FEWEST_BLOCKS = 64
# BLAS's limit holds for the whole process, so only one caller at a time may change it.
_limiting = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def for_each(work: Callable[[Block], object], blocks: Sequence[Block]) -> None:
    """BLAS's own threads would share only the products, and wait while the rest is computed."""
    if len(blocks) < _FEWEST_BLOCKS or not _limiting.acquire(blocking=False):
        for block in blocks:
            work(block)
        return
    try:
        threads = min((library["num_threads"] for library in _blas().info()), default=1)
        context = copy_context()  # which holds `np.errstate`
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda block: context.copy().run(work, block), blocks))
    finally:
        _limiting.release()

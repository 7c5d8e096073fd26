"""Shares blocks of NumPy work among the cores that BLAS may use."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

from threadpoolctl import ThreadpoolController

# With fewer, finding BLAS and starting threads take longer than they save.
_FEWEST_BLOCKS = 64


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def for_each[Block](work: Callable[[Block], object], blocks: Sequence[Block]) -> None:
    """BLAS's own threads would share only the products, and wait while the rest is computed."""
    # BLAS's limit holds for the whole process, and other threads have work beside theirs anyway.
    in_main = threading.current_thread() is (main := threading.main_thread()) and main.is_alive()
    if len(blocks) < _FEWEST_BLOCKS or not in_main:
        for block in blocks:
            work(block)
        return
    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    context = copy_context()  # which holds `np.errstate`
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda block: context.copy().run(work, block), blocks))

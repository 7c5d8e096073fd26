import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from skdl.graph.threads import for_each


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize("allowed", [1, 2])
def test_every_block_is_done_by_no_more_threads_than_blas_has(allowed):
    done = {}
    with threadpool_limits(allowed):
        before = blas_threads()
        for_each(lambda block: done.update({block: threading.get_ident()}), range(500))
        assert blas_threads() == before
    assert sorted(done) == list(range(500))
    assert len(set(done.values())) <= allowed


def test_threads_heed_the_callers_errstate_and_a_failure_frees_blas():
    before = blas_threads()
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        for_each(lambda block: np.exp(np.float32(block)), range(100))
    assert blas_threads() == before


def test_another_thread_leaves_blas_alone():
    seen, before = {}, blas_threads()

    def note(block):
        seen[threading.current_thread()] = blas_threads() if block == 99 else None

    caller = threading.Thread(target=for_each, args=(note, range(100)))
    caller.start()
    caller.join()
    assert seen == {caller: before}

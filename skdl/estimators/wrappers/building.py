"""Runs a user's build function so that every fit gets the same weights and the same names."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from skdl.backend import keras, private_random_state
from skdl.engine.data import device_dtype
from skdl.estimators.wrappers.sharing import SharedLayersError

Layout = Any  # a "dtype:size,size" string in place of each array

_this_thread = threading.local()


def build_afresh(build: Callable[[], keras.Model], seed: int) -> keras.Model:
    """Keras numbers unnamed layers and metrics (`auc`, `auc_1`) for each thread.

    So a new thread starts from `auc` again, without the harm that `clear_session` does.
    """
    policy, distribution = keras.config.dtype_policy(), keras.distribution.distribution()
    # A function that opens another wrapper holds the lock for which a new thread would wait.
    nested = getattr(_this_thread, "builds", False)

    def seeded() -> keras.Model:
        _this_thread.builds = True
        try:
            with private_random_state(seed):
                return build()
        finally:
            _this_thread.builds = nested

    def in_new_thread() -> keras.Model:
        keras.config.set_dtype_policy(policy)
        return seeded()

    if distribution is None and not nested:
        with ThreadPoolExecutor(1) as thread:
            attempt = thread.submit(in_new_thread)
        # The new names can clash with those of layers that were made earlier, and the function
        # may rely on a scope that the caller opened. A true fault is raised again below.
        error = attempt.exception()
        if isinstance(error, SharedLayersError) or not isinstance(error, ValueError | TypeError):
            return attempt.result()
    return seeded()


def layout_of(x: Any) -> Layout:
    return keras.tree.map_structure(
        lambda leaf: f"{device_dtype(leaf)}:{','.join(map(str, leaf.shape[1:]))}", x
    )


def create_weights(model: keras.Model, layout: Layout) -> None:
    """Build a model that has no `Input`, for rows of this layout."""

    def zeros(leaf: str) -> np.ndarray:
        dtype, sizes = leaf.split(":")
        return np.zeros((1, *(int(size) for size in sizes.split(",") if size)), dtype)

    example = keras.tree.map_structure(zeros, layout)
    if isinstance(model, keras.Sequential) and isinstance(example, np.ndarray):
        model.build((None, *example.shape[1:]))
    else:
        model(example)

"""Keras, imported quietly, and a guard for the global random state that Keras draws on."""

import gc
import logging
import os
import random
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

import numpy as np

from skdl.environment import prepare_back_ends

__all__ = ["in_keras", "keras", "ops", "private_random_state", "quiet_retracing", "random_lock"]


@contextmanager
def _quiet_start() -> Iterator[None]:
    """Hold back the notices that TensorFlow writes before it reads its log level.

    They are shown if the import fails. To see them after a crash, set TF_CPP_MIN_LOG_LEVEL=0.
    """
    with ExitStack() as stack:
        held = None
        if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3" and sys.__stderr__ is not None:
            with suppress(OSError):  # no folder is writable
                held = stack.enter_context(tempfile.TemporaryFile())
        if held is None:
            yield
            return
        stderr = stack.enter_context(open(os.dup(2), "wb"))
        os.dup2(held.fileno(), 2)
        try:
            yield
        except BaseException:
            held.seek(0)
            stderr.write(held.read())
            raise
        finally:
            os.dup2(stderr.fileno(), 2)


@contextmanager
def _paused_collector() -> Iterator[None]:
    """The import makes 500,000 lasting objects, which the collector would search many times."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@contextmanager
def _explained_failure() -> Iterator[None]:
    remedies = {
        "jax": 'In your clone of skdl, run: pip install ".[jax]"',
        "torch": "Run: pip install torch",
    }
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in remedies:
            raise
        message = f"Keras is set to use {error.name}, which is not installed."
        raise ImportError(f"{message} {remedies[error.name]}") from error
    except AttributeError as error:
        # "from skdl import name" would swallow it, and say that skdl lacks the name.
        raise ImportError(f"Keras or its back end could not be imported: {error}") from error


prepare_back_ends()
with _quiet_start(), _explained_failure(), _paused_collector():
    import keras
    from keras import ops

    # Under any back end, Keras imports TensorFlow the first time that it writes a config.
    keras.saving.serialize_keras_object(keras.initializers.Zeros())

random_lock = threading.RLock()


def _nameless_variables() -> AbstractContextManager[object]:
    """TensorFlow keeps 35 kB for good for each variable name, and Keras never repeats a name."""
    if keras.config.backend() != "tensorflow":
        return nullcontext()
    import tensorflow as tf

    # The closing slash makes it the whole name. Keras goes by its own paths.
    return tf.variable_creator_scope(lambda make, **given: make(**given | {"name": "variable/"}))


@contextmanager
def private_random_state(seed: int | None = None) -> Iterator[None]:
    """Put Python's global generator back after the block. With `seed`, NumPy's too, both seeded.

    Keras takes the seed of every unseeded layer from Python's generator, so all
    model building goes through here, one thread at a time.
    """
    with random_lock, _nameless_variables(), warnings.catch_warnings():
        # Keras says this of recurrent layers, which do use the mask that they are given.
        warnings.filterwarnings("ignore", r"Layer 'hidden_\d+' .* with a mask attached")
        python_state = random.getstate()
        numpy_state = None if seed is None else np.random.get_state()
        if seed is not None:
            random.seed(seed)
            np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            if numpy_state is not None:
                np.random.set_state(numpy_state)


@contextmanager
def quiet_retracing() -> Iterator[None]:
    """TensorFlow takes the many models of a search for one function that is traced too often."""

    def worth_saying(record: logging.LogRecord) -> bool:
        return "triggered tf.function retracing" not in record.getMessage()

    logger = logging.getLogger("tensorflow")
    logger.addFilter(worth_saying)
    try:
        yield
    finally:
        logger.removeFilter(worth_saying)


def in_keras(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "keras"

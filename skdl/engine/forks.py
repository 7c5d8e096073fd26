"""Refuses work that would hang in a forked child, which inherits no thread of the back end."""

import os

from skdl.backend import keras

_threads_lost = False


def check_not_forked() -> None:
    if _threads_lost:
        raise RuntimeError(
            f"This process was forked after {keras.config.backend()} had started its threads, so "
            'it would hang here. Start workers with multiprocessing.get_context("spawn"), or use '
            "joblib's default back end, as n_jobs does."
        )


def _backend_has_started() -> bool:
    """Neither back end has a public way to ask this without starting."""
    if keras.config.backend() == "tensorflow":
        from tensorflow.python.eager.context import context_safe

        return bool(context_safe() and context_safe()._initialized)
    if keras.config.backend() == "jax":
        from jax._src.xla_bridge import _backends  # its accessor takes a lock, which may be lost

        return bool(_backends)
    return False


def _note_fork() -> None:
    global _threads_lost
    _threads_lost = _backend_has_started()


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_note_fork)

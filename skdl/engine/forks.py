"""Refuses work that would hang in a forked child, which inherits no thread of the back end."""

import os

from skdl import compat

_lost: set[str] = set()  # the back ends whose threads stayed in the parent


def check_not_forked() -> None:
    if not _lost:
        return
    from skdl.backend import keras

    if keras.config.backend() in _lost:
        raise RuntimeError(
            f"This process was forked after {keras.config.backend()} had started its threads, so "
            'it would hang here. Start workers with multiprocessing.get_context("spawn"), or use '
            "joblib's default back end, as n_jobs does."
        )


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=lambda: _lost.update(compat.started_back_ends()))

"""What every fit needs around the engine: a seed, a way back, `memory` and progress reports."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from skdl.aliases import Features
from skdl.backend import keras, random_lock
from skdl.checks import check_integer
from skdl.compat import sklearn_callbacks
from skdl.engine import Plan, Progress, Rows, train
from skdl.engine.data import bucket, count_rows
from skdl.engine.forks import check_not_forked
from skdl.engine.plan import Logs
from skdl.engine.reuse import explain_no_reuse
from skdl.engine.serialization import pack_state, restore_state
from skdl.estimators.inputs import Data, check_sample_weight
from skdl.estimators.progress import pick_rows, reporting, with_callbacks

_SMALL_BATCH = 256


def draw_seed(random_state: Any) -> int:
    """The one number from which all the randomness of a fit follows."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        with random_lock:  # a build function in another thread may have seeded NumPy
            return int(check_random_state(random_state).randint(2**32, dtype=np.int64))
    return check_integer("random_state", random_state, 0, 2**32 - 1)


@contextmanager
def all_or_nothing(estimator: BaseEstimator, continued: list[keras.Model]) -> Iterator[None]:
    """If the block fails, put back the estimator's attributes and the models it was training."""
    check_not_forked()
    attributes = dict(vars(estimator))
    states = list(map(pack_state, continued))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(attributes)
        for model, state in zip(continued, states, strict=True):
            restore_state(model, state)
        raise


@with_callbacks  # here, so that callbacks are torn down before a failed fit is undone
def run_training(
    estimator: BaseEstimator,
    model: keras.Model,
    rows: Rows,
    validation: Rows | None,
    plan: Plan,
    *,
    show_bar: bool,
    X: Features = None,
    y: Any = None,
    sample_weight: Any = None,
    given: Data | None = None,
) -> Progress:
    """Train on the engine, with the estimator's `memory` and progress reports.

    `X`, `y`, `sample_weight` and the `given` validation rows are the arguments of `fit`, for
    scikit-learn's callbacks to score.
    """
    training = Data(X, y, sample_weight)
    if sklearn_callbacks(estimator):
        training = replace(training, weights=check_sample_weight(sample_weight, count_rows(rows.x)))
        if given is None and validation and validation.index is not None and validation.x is rows.x:
            training, given = (pick_rows(training, each.order()) for each in (rows, validation))
    with reporting(estimator, plan.epochs, show_bar, training, given) as report:

        def on_epoch(logs: Logs, update_model: Callable[[], None]) -> bool:
            listeners = filter(None, (plan.on_epoch, report))
            stops = [listener(logs, update_model) for listener in listeners]
            return any(stops)

        return train_quietly(estimator, model, rows, validation, replace(plan, on_epoch=on_epoch))


def train_quietly(
    estimator: BaseEstimator, model: keras.Model, rows: Rows, validation: Rows | None, plan: Plan
) -> Progress:
    """The same without progress reports."""
    folder = _memory_folder(estimator.memory)
    if folder and not isinstance(estimator.random_state, Integral):
        explain_no_reuse("random_state is not an integer")
        folder = None
    return train(model, rows, with_fitting_batch(plan, rows, validation), validation, folder)


def with_fitting_batch(plan: Plan, rows: Rows, validation: Rows | None = None) -> Plan:
    """Short batches are padded, so one far beyond the data would cost time and memory."""
    whole = bucket(max(count_rows(each.x) for each in (rows, validation or rows)), 2)
    return replace(plan, batch_size=min(plan.batch_size, max(whole, _SMALL_BATCH)))


def _memory_folder(memory: Any) -> Path | None:
    location = memory.location if isinstance(memory, joblib.Memory) else memory
    if location is not None and not isinstance(location, str | os.PathLike):
        raise ValueError(f"memory must be None or the path of a folder; got {memory!r}.")
    return None if location is None else Path(location).expanduser()

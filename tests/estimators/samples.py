"""Data and settings that the tests share, because each new shape costs a compilation."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from sklearn.callback import FitCallback

import skdl
from skdl import DenseClassifier, DenseRegressor, TokenSequences
from skdl.engine.variables import read

NAMES = [
    *("DenseClassifier", "DenseRegressor", "CNNClassifier", "CNNRegressor"),
    *("LSTMClassifier", "LSTMRegressor", "Autoencoder"),
]
ESTIMATORS = [getattr(skdl, name) for name in NAMES]
SMALL = {
    "units": (8,),
    "epochs": 4,
    "batch_size": 16,
    "learning_rate": 0.03,
    "random_state": 0,
}

_random = np.random.default_rng(0)
y = np.repeat([0, 1, 2], 30)  # sorted by class
X = _random.normal(size=(90, 4)) + 3 * np.eye(4)[y]
amounts = X @ [1.0, -2.0, 0.5, 3.0]
LABELS = np.array(["cat", "ant", "bee"])[y]
# Each text holds the word that names its class, among others.
ID_LISTS = [_random.permutation([label + 1, *_random.integers(4, 20, 4)]) for label in y]
TOKENS = TokenSequences.from_ids(ID_LISTS)
for _array in (X, y, amounts, LABELS):
    _array.flags.writeable = False  # so that every test shows that inputs are left alone


def small(cls, **parameters):
    plain = (
        cls is not skdl.Autoencoder
    )  # which would lose its scaling, and has nothing else to lose
    return cls(**SMALL | {"plain": plain} | parameters)


def classifier(**parameters):
    return small(DenseClassifier, **{"dropout": 0.1} | parameters)


def regressor(**parameters):
    return small(DenseRegressor, **parameters)


def as_array(rows):
    return rows.padded() if hasattr(rows, "padded") else np.asarray(rows)


def outputs(estimator, rows):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(estimator, m))
    return getattr(estimator, method)(rows)


def assert_same_fit(one, other):
    assert one.history_ == other.history_
    assert (one.n_iter_, one.best_epoch_) == (other.n_iter_, other.best_epoch_)
    for a, b in zip(read(one.model_.weights), read(other.model_.weights), strict=True):
        np.testing.assert_array_equal(a, b)


class EpochCounter(FitCallback):
    """A scikit-learn callback that counts the epochs really trained, and calls `then` on each."""

    def __init__(self, then=lambda count: False):
        self.count, self._then = 0, then
        self.open = False

    def setup(self, estimator, context):
        self.open = True

    def teardown(self, estimator, context):
        self.open = False

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        if context.task_name != "epoch":
            return False
        self.count += 1
        return self._then(self.count)


def run_python(script, *arguments, status=0, **environment):
    """Run a script as a user would, in a process that inherits no tuning of the back ends."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith(("TF_", "XLA_"))}
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == status, result.stderr
    return result

import errno
import signal
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV

from skdl.backend import keras
from skdl.engine.reuse import explain_no_reuse
from tests.estimators.samples import (
    EpochCounter,
    X,
    amounts,
    assert_same_fit,
    classifier,
    regressor,
    run_python,
    y,
)

NOISY = np.where(np.arange(90) % 3, y, (y + 1) % 3)  # so that early stopping has work to do


def epochs_trained(estimator, *arguments, **keywords):
    counter = EpochCounter()
    estimator.set_callbacks(counter).fit(*arguments, **keywords)
    return counter.count


def search(counter, grid, **parameters):
    net = classifier(**parameters).set_callbacks(counter)
    search = GridSearchCV(net, grid, scoring="neg_log_loss", cv=2, refit=False, error_score="raise")
    results = search.fit(X, NOISY).cv_results_
    return [results["split0_test_score"], results["split1_test_score"]]


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_search_scores_the_same_and_trains_each_epoch_once(tmp_path, early_stopping):
    grid, net = {"epochs": [2, 5, 30]}, {"early_stopping": early_stopping, "patience": 3}
    longest, first, again = EpochCounter(), EpochCounter(), EpochCounter()
    expected = search(EpochCounter(), grid, **net)
    search(longest, {"epochs": [30]}, **net)
    assert_array_equal(search(first, grid, memory=tmp_path, **net), expected)
    assert_array_equal(search(again, grid, memory=tmp_path, **net), expected)
    assert (first.count, again.count) == (longest.count, 0)
    assert (longest.count < 60) == early_stopping


@pytest.mark.slow
def test_every_family_resumes_to_the_result_of_a_fresh_fit(zoo, tmp_path):
    for fresh, rows, target in zoo.values():
        estimator = clone(fresh).set_params(memory=tmp_path, epochs=1).fit(rows, target)
        assert epochs_trained(estimator.set_params(epochs=4), rows, target) == 3
        assert_same_fit(estimator, fresh)


def test_the_quantile_loss_is_reused_for_its_own_quantile_alone(tmp_path):
    net = regressor(memory=tmp_path, loss="quantile", quantile=0.8).fit(X, amounts)
    assert epochs_trained(clone(net), X, amounts) == 0
    assert epochs_trained(clone(net).set_params(quantile=0.2), X, amounts) == 4


def test_halving_trains_no_epoch_twice(tmp_path):
    counter = EpochCounter()
    HalvingGridSearchCV(
        classifier(memory=tmp_path).set_callbacks(counter),
        {"learning_rate": [0.001, 0.003, 0.01, 0.03]},
        **{"resource": "epochs", "min_resources": 2, "max_resources": 8, "factor": 2},
        cv=2,
        refit=False,
    ).fit(X, y)
    assert counter.count == 2 * (2 + 2 + 4 + 8)


def nudged(array, by):
    return array + by * (np.arange(array.size) == 7).reshape(array.shape)


ARGUMENTS = {
    "X": [X, nudged(X, 1e-3), X[::-1]],
    "y": [y, nudged(y, 1)],
    "sample_weight": [np.ones(90), nudged(np.ones(90), 0.5)],
    "X_val": [X, nudged(X, 1)],
    "y_val": [NOISY, nudged(NOISY, 1)],
    "sample_weight_val": [np.ones(90), nudged(np.ones(90), 1)],
}
PARAMETERS = {
    "epochs": [3, 2, 5],
    "learning_rate": [0.03, 0.031],
    "schedule": ["constant", "cosine"],
    "shuffle": [True, False],
    "early_stopping": [True, False],
    "patience": [1, 2],
    "class_weight": [None, {0: 2}],
    "random_state": [0, 1],
}
CHANGES = [(name, n) for name, v in (ARGUMENTS | PARAMETERS).items() for n in range(1, len(v))]


def assert_not_stale(folder, changes):
    arguments, parameters = (
        {name: values[changes.get(name, 0)] for name, values in options.items()}
        for options in (ARGUMENTS, PARAMETERS)
    )
    remembered = classifier(memory=folder, **parameters).fit(**arguments)
    assert_same_fit(remembered, classifier(**parameters).fit(**arguments))


def test_no_change_hits_a_stale_entry(tmp_path):
    for change in [{}, *({name: choice} for name, choice in CHANGES)]:
        assert_not_stale(tmp_path, change)

    @settings(max_examples=25, derandomize=True, database=None, deadline=None)
    @given(st.lists(st.sampled_from(CHANGES), max_size=3))
    def in_any_combination(changes):
        assert_not_stale(tmp_path, dict(changes))

    in_any_combination()


@pytest.mark.parametrize(
    "change",
    [
        {"dropout": 0.1},
        {"activation": "tanh"},
        {"weight_decay": 0.1},
        {"loss": "mae"},
        {"batch_size": 999},
        {"metrics": ["mae"]},
        {"validation_split": 0.2},
        {"scale_target": False},
    ],
    ids=str,
)
def test_another_network_or_run_trains_afresh(tmp_path, change):
    regressor(memory=tmp_path).fit(X, amounts)
    assert epochs_trained(regressor(memory=tmp_path, **change), X, amounts) == 4


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.slow
def test_a_killed_search_resumes(tmp_path):
    script = """
        import signal, sys
        from skdl.engine import checkpoints
        from tests.estimators.test_memory import EpochCounter, search

        checkpoints.SECONDS_BETWEEN_SAVES = 0
        killer = EpochCounter(then=lambda n: n == 25 and signal.raise_signal(signal.SIGKILL))
        search(killer, {"learning_rate": [0.01, 0.03]}, epochs=10, memory=sys.argv[1])
    """
    run_python(script, tmp_path, status=-signal.SIGKILL)
    stored = sorted(int(path.stem) for path in tmp_path.rglob("*.npz"))
    assert stored[1:] == [10, 10] and stored[0] < 5
    rerun, grid = EpochCounter(), {"learning_rate": [0.01, 0.03]}
    expected = search(EpochCounter(), grid, epochs=10)
    assert_array_equal(search(rerun, grid, epochs=10, memory=tmp_path), expected)
    assert rerun.count == 40 - sum(stored)


def flip_a_weight(data):
    position = data.rindex(b"NUMPY") + 130
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-50], flip_a_weight])
def test_a_damaged_entry_is_recomputed(tmp_path, damage):
    expected = classifier(memory=tmp_path).fit(X, y)
    (entry,) = tmp_path.rglob("*.npz")
    entry.write_bytes(damage(entry.read_bytes()))
    estimator = classifier(memory=tmp_path)
    assert [epochs_trained(estimator, X, y) for _ in range(2)] == [4, 0]
    assert_same_fit(estimator, expected)


def test_entries_hold_numbers_only(tmp_path):
    classifier(memory=tmp_path, early_stopping=True).fit(X, y)
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    with np.load(entry, allow_pickle=False) as arrays:
        assert {array.dtype.kind for array in arrays.values()} <= set("fiu")


def test_a_full_disk_costs_only_the_reuse(tmp_path, monkeypatch):
    def fill_up(path, *arrays):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_up)
    with pytest.warns(UserWarning, match="No space left"):
        estimator = classifier(memory=tmp_path).fit(X, y)
    assert_same_fit(estimator, classifier().fit(X, y))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"random_state": None}, "random_state is not an integer"),
        ({"callbacks": [keras.callbacks.TerminateOnNaN()]}, "callbacks"),
        ({"activation": lambda x: x * x}, "custom"),
    ],
)
def test_a_run_that_cannot_be_stored_says_why_once(tmp_path, parameters, reason):
    explain_no_reuse.cache_clear()
    with warnings.catch_warnings(record=True, action="always") as caught:
        trained = [epochs_trained(classifier(memory=tmp_path, **parameters), X, y) for _ in "ab"]
    (message,) = (str(each.message) for each in caught if "memory" in str(each.message))
    assert reason in message
    assert trained == [4, 4]
    assert list(tmp_path.iterdir()) == []

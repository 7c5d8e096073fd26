"""The estimators inside scikit-learn's tools, Optuna, threads, processes and a cluster."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tests.estimators.samples import X, assert_same_fit, classifier, outputs, y

pytestmark = pytest.mark.slow


def search_scores(n_jobs=None):
    grid = {"learning_rate": [0.01, 0.03], "epochs": [2, 4]}
    search = GridSearchCV(classifier(), grid, scoring="neg_log_loss", cv=3, n_jobs=n_jobs)
    return (
        search.set_params(error_score="raise", refit=False).fit(X, y).cv_results_["mean_test_score"]
    )


def test_validation_rows_pass_through_a_pipeline():
    scaler, raw = StandardScaler().fit(1000 * X[::2]), 1000 * X
    expected = classifier().fit(
        scaler.transform(raw[::2]), y[::2], X_val=scaler.transform(raw[1::2]), y_val=y[1::2]
    )
    with config_context(enable_metadata_routing=True):
        net = classifier().set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline([("scale", StandardScaler()), ("net", net)], transform_input=["X_val"])
        pipeline.fit(raw[::2], y[::2], X_val=raw[1::2], y_val=y[1::2])
    assert_same_fit(pipeline[-1], expected)


def test_sample_weight_is_routed_through_a_search():
    weights = np.linspace(0.5, 2, 90)
    with config_context(enable_metadata_routing=True):
        net = classifier().set_fit_request(sample_weight=True)
        search = GridSearchCV(net.set_score_request(sample_weight=False), {"epochs": [4]}, cv=2)
        search.fit(X, y, sample_weight=weights)
    assert_same_fit(search.best_estimator_, classifier().fit(X, y, sample_weight=weights))


def test_a_random_search_draws_usable_values():
    space = {"epochs": stats.randint(8, 12), "learning_rate": stats.loguniform(0.02, 0.05)}
    search = RandomizedSearchCV(classifier(), space, n_iter=3, cv=2, random_state=0)
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > 0.8


def test_optuna_tunes_and_prunes():
    optuna = pytest.importorskip("optuna")

    def objective(trial):
        net = classifier(learning_rate=trial.suggest_float("rate", 1e-6, 0.03, log=True))
        for epoch in range(6):
            trial.report(net.partial_fit(X, y, classes=[0, 1, 2]).score(X, y), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return cross_val_score(net.set_params(epochs=10), X, y, cv=2).mean()

    pruner = optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=2)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    for rate in (0.03, 1e-6):
        study.enqueue_trial({"rate": rate})
    study.optimize(objective, n_trials=2)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]
    assert study.best_value > 0.8


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_parallel_searches_give_the_serial_scores_twice_over(backend):
    with joblib.parallel_config(backend=backend):
        first, second = search_scores(n_jobs=2), search_scores(n_jobs=2)
    assert_array_equal(first, search_scores())
    assert_array_equal(second, first)


def test_a_search_on_a_cluster_survives_the_loss_of_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    # joblib stores only arrays of over a kilobyte on a worker, so the folds must be that large.
    rows, labels = np.tile(X, (5, 1)), np.tile(y, 5)
    folds = list(StratifiedKFold(3).split(rows, labels))
    tester = os.getpid()

    def score_or_die(estimator, X, y):
        if os.getpid() != tester and estimator.epochs == 4:
            with suppress(FileExistsError):
                (tmp_path / "killed").mkdir()
                signal.raise_signal(signal.SIGKILL)
        return estimator.predict_proba(X)[np.arange(len(y)), y].mean()

    def scores(n_jobs):
        grid = {"epochs": [2, 4], "learning_rate": [0.01, 0.03]}
        search = GridSearchCV(classifier(), grid, scoring=score_or_die, cv=folds, n_jobs=n_jobs)
        search.set_params(error_score="raise", refit=False)
        return search.fit(rows, labels).cv_results_["mean_test_score"]

    cluster = distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client:
        client.amm.stop()
        with joblib.parallel_config(backend="dask", scatter=[rows, labels, *chain(*folds)]):
            on_the_cluster = scores(n_jobs=-1)
    assert (tmp_path / "killed").exists()
    assert_array_equal(on_the_cluster, scores(n_jobs=None))


def test_eight_threads_predict_while_another_fits(zoo):
    cases = [zoo[name][:2] for name in ("dense", "cnn-text", "autoencoder")]
    text, rows, target = zoo["cnn-text"]
    own = [(clone(text).set_params(random_state=s).fit(rows, target), rows) for s in (1, 2)]
    cases = 2 * cases + own
    expected = [outputs(*case) for case in cases]
    start = threading.Barrier(9)

    def predict(case, wanted):
        start.wait()
        for _ in range(10):
            assert_array_equal(outputs(*case), wanted)

    with ThreadPoolExecutor(8) as pool:
        finished = pool.map(predict, cases, expected)
        start.wait()
        refitted = clone(text).fit(rows, target)
        assert len(list(finished)) == 8
    assert_same_fit(refitted, text)

import copy
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from skdl import DenseClassifier
from skdl.backend import keras
from skdl.engine import Plan, Progress, Rows
from skdl.estimators import members
from skdl.estimators.splitting import hold_out
from tests.estimators.samples import EpochCounter, X, assert_same_fit, classifier, y


def team(**parameters):
    return classifier(**{"members": 3, "validation_split": 0.2} | parameters)


@pytest.fixture(scope="module")
def fitted():
    return team().fit(X, y)


def test_the_model_averages_its_members_logits(fitted, tmp_path):
    fitted.model_.save(tmp_path / "net.keras")
    model = keras.saving.load_model(tmp_path / "net.keras")
    logits = [keras.ops.convert_to_numpy(model.get_layer(f"member_{n}")(X)) for n in range(3)]
    assert np.abs(logits[0] - logits[1]).max() > 0.1
    assert_allclose(fitted.decision_function(X), np.mean(logits, axis=0), atol=1e-5)
    assert_allclose(keras.ops.convert_to_numpy(model(X)), fitted.predict_proba(X), atol=1e-5)


def test_each_member_holds_out_other_rows():
    held = [validation.index for _, validation in hold_out(Rows(X), 0.2, 0, y, turns=4)]
    assert len(np.unique(held)) == 4 * 18
    assert all(np.bincount(y[rows]).tolist() == [6, 6, 6] for rows in held)


def test_the_first_member_is_the_single_network(fitted):
    alone = team(members=1).fit(X, y)
    assert alone.history_ == fitted.history_
    assert_array_equal(alone.activations(X, 0), fitted.activations(X, 0))


def test_the_number_of_cores_does_not_matter(fitted, monkeypatch):
    monkeypatch.setattr(members, "_cores", lambda: 1)
    monkeypatch.setattr(members, "_turns", lambda: threading.Semaphore(1))
    assert_same_fit(team().fit(X, y), fitted)


def test_a_worker_keeps_to_its_share(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert members._cores() == 1


def test_all_members_go_on_training_after_a_pickle(fitted):
    opened = pickle.loads(pickle.dumps(fitted))
    assert_allclose(opened.predict_proba(X), fitted.predict_proba(X), atol=1e-6)
    assert_same_fit(opened.partial_fit(X, y), team().fit(X, y).partial_fit(X, y))
    for before, after in zip(fitted.model_.get_weights(), opened.model_.get_weights(), strict=True):
        assert not np.array_equal(before, after)


def test_memory_holds_every_member(fitted, tmp_path):
    team(memory=tmp_path).fit(X, y)
    counter = EpochCounter()
    assert_same_fit(team(memory=tmp_path).set_callbacks(counter).fit(X, y), fitted)
    assert counter.count == 0 and len(list(tmp_path.iterdir())) == 3


def test_a_callback_that_stops_the_fit_stops_every_member():
    stopped = team(epochs=50, validation_split=0).set_callbacks(EpochCounter(lambda n: n == 4))
    assert_same_fit(stopped.fit(X, y), team(validation_split=0).fit(X, y))


def test_a_failure_stops_the_others_and_undoes_the_fit(fitted):
    def fail(plan):
        raise OSError("disk full")

    def endless(plan):
        while not plan.on_epoch({}, None):
            pass
        return Progress()

    with pytest.raises(OSError, match="disk full"):
        members.side_by_side(fail, [endless, endless], Plan(epochs=1, batch_size=1, seed=0))
    estimator = copy.deepcopy(fitted).set_params(learning_rate=1e30)
    with pytest.raises(ValueError, match="loss became"):
        estimator.partial_fit(X, y)
    assert_same_fit(estimator, fitted)


@pytest.mark.slow
def test_auto_steps_back_for_whoever_steers_the_training():
    def count(**parameters):
        return DenseClassifier(units=(4,), **parameters).fit(X[::10], y[::10]).settings_["members"]

    assert count(epochs=1) == count(callbacks=[keras.callbacks.TerminateOnNaN()]) == 1 < count()
    with pytest.raises(ValueError, match="members=1"):
        count(members=2, callbacks=[keras.callbacks.TerminateOnNaN()])


@pytest.mark.slow
def test_log_odds_where_keras_runs_the_members():
    net = team(members=2, epochs=1, activation=keras.activations.log_sigmoid).fit(X, y)
    assert_allclose(softmax(net.decision_function(X), axis=1), net.predict_proba(X), atol=1e-5)


@pytest.mark.slow
def test_callbacks_that_come_with_a_warm_start_see_one_member():
    epochs = []
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: epochs.append(epoch))
    net = DenseClassifier(units=(4,)).fit(X[::10], y[::10])
    net.set_params(warm_start=True, epochs=3, callbacks=[callback]).fit(X[::10], y[::10])
    assert len(epochs) == 3

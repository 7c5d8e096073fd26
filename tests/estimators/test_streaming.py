"""Like calls of `partial_fit` share a session, which must never show."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skdl.engine import stream, training
from skdl.engine.drivers import COMPILES
from tests.estimators.samples import X, amounts, assert_same_fit, regressor

BATCHES = [slice(start, None, 5) for start in range(5)]


def in_steps(between=lambda estimator: None, batches=BATCHES):
    estimator = regressor(dropout=0.1)
    for rows in batches:
        between(estimator.partial_fit(X[rows], amounts[rows]))
    return estimator


def look_at_the_model(estimator):
    assert estimator.model_


@pytest.mark.skipif(not COMPILES, reason="needs compiled programs")
def test_a_run_of_calls_opens_two_sessions(monkeypatch):
    opened, open_session = [], training.open_session

    def counted(*arguments, **options):
        opened.append(1)
        return open_session(*arguments, **options)

    for module in (stream, training):
        monkeypatch.setattr(module, "open_session", counted)
    in_steps(lambda estimator: estimator.predict(X))
    assert len(opened) == 2


@pytest.mark.parametrize("batches", [BATCHES, [*BATCHES[:3], slice(7), *BATCHES]])
def test_the_result_is_that_of_separate_sessions(batches):
    expected = in_steps(look_at_the_model, batches)
    assert_array_equal(in_steps(batches=batches).predict(X), expected.predict(X))
    assert_array_equal(in_steps(batches=batches).activations(X, 0), expected.activations(X, 0))
    assert_same_fit(pickle.loads(pickle.dumps(in_steps(batches=batches))), expected)
    assert_same_fit(in_steps(batches=batches), expected)


def test_changes_between_calls_count():
    def changed(estimator):
        estimator.set_params(learning_rate=0.001).partial_fit(X[::5], amounts[::5])
        estimator.partial_fit(X[::5], amounts[::5])
        estimator.model_.get_layer("output").bias.assign([5.0])
        return estimator.partial_fit(X[::5], amounts[::5])

    assert_same_fit(changed(in_steps()), changed(in_steps(look_at_the_model)))


def test_a_failed_call_loses_nothing():
    estimator = in_steps()
    with pytest.raises(ValueError, match="loss became"):
        estimator.partial_fit(np.full((18, 4), 1e37), amounts[:18])
    assert_same_fit(estimator, in_steps(look_at_the_model))

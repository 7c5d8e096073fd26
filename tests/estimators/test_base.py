import ctypes
import gc
import pickle
import random
import signal
import sys

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from skdl.backend import keras
from skdl.engine.programs import compilations
from tests.estimators.samples import (
    LABELS,
    EpochCounter,
    X,
    amounts,
    assert_same_fit,
    classifier,
    outputs,
    regressor,
    y,
)

# Learning the training labels makes these ever less likely, so an early epoch is the best.
CONTRARY = {"X_val": X, "y_val": (y + 1) % 3}


def test_history_has_keras_names():
    estimator = classifier(metrics=["accuracy", "AUC"], validation_split=0.2).fit(X, y)
    names = ["loss", "accuracy", "AUC"]
    assert set(estimator.history_) == {*names, *(f"val_{name}" for name in names)}
    assert {len(values) for values in estimator.history_.values()} == {estimator.n_iter_} == {4}
    assert list(classifier().fit(X, y).history_) == ["loss"]


@pytest.mark.parametrize(("patience", "stops"), [(2, True), (50, False)])
def test_the_best_weights_are_always_restored(patience, stops):
    estimator = classifier(early_stopping=True, patience=patience, epochs=12).fit(X, y, **CONTRARY)
    losses, best = estimator.history_["val_loss"], estimator.best_epoch_
    assert estimator.n_iter_ == (best + patience if stops else 12)
    assert best == np.argmin(losses) + 1 < len(losses)
    restored = log_loss(CONTRARY["y_val"], estimator.predict_proba(X))
    assert restored == pytest.approx(min(losses), rel=1e-4)


def test_every_fit_starts_fresh_even_with_reused_objects():
    stopper, optimizer = keras.callbacks.EarlyStopping(patience=2), keras.optimizers.Adam()
    estimator = classifier(callbacks=[stopper], optimizer=optimizer, epochs=30)
    first = pickle.loads(pickle.dumps(estimator.fit(X, y, **CONTRARY)))
    assert first.n_iter_ < 30
    estimator.fit(X, y, X_val=X, y_val=y)  # reaches a far lower loss
    assert_same_fit(estimator.fit(X, y, **CONTRARY), first)
    assert_same_fit(clone(estimator).fit(X, y, **CONTRARY), first)


def test_warm_start_and_partial_fit_continue_one_run():
    whole, halves, steps = classifier().fit(X, y), classifier(epochs=2), classifier()
    assert_same_fit(halves.set_params(warm_start=True).fit(X, y).fit(X, y), whole)
    for _ in range(4):
        steps = pickle.loads(pickle.dumps(steps.partial_fit(X, y, classes=[0, 1, 2])))
    assert_same_fit(steps, whole)


def test_a_warm_start_takes_a_new_learning_rate():
    estimator = classifier(warm_start=True).fit(X, y)
    before = estimator.predict_proba(X)
    estimator.set_params(learning_rate=1e-12).fit(X, y)
    assert estimator.n_iter_ == 8
    assert_allclose(estimator.predict_proba(X), before, atol=1e-6)


@pytest.mark.parametrize("change", [{"units": (9,)}, {"optimizer": keras.optimizers.Adam(0.5)}])
def test_a_warm_start_refuses_another_network(change):
    estimator = classifier(warm_start=True, optimizer=keras.optimizers.Adam()).fit(X, y)
    estimator.set_params(optimizer=keras.optimizers.Adam()).fit(X, y)
    with pytest.raises(ValueError, match=f"{next(iter(change))} changed"):
        estimator.set_params(**change).fit(X, y)


@pytest.mark.parametrize("make", [int, np.random.RandomState, np.random.default_rng])
def test_the_seed_decides_the_result(make):
    one, same, other = (classifier(random_state=make(seed)).fit(X, y) for seed in (1, 1, 2))
    assert_same_fit(one, same)
    assert one.history_ != other.history_


def test_unseeded_fits_differ():
    one, other = (classifier(random_state=None).fit(X, y) for _ in range(2))
    assert one.history_ != other.history_


@pytest.mark.filterwarnings("error::UserWarning")
def test_global_random_state_is_left_alone(zoo):
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    for estimator, rows, target in zoo.values():
        copy = pickle.loads(pickle.dumps(clone(estimator).fit(rows, target)))
        outputs(copy, rows), copy.activations(rows[:2], 0)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before


def test_activations_are_the_hidden_layers_output(zoo):
    estimator = zoo["dense"][0]
    kernel, bias = estimator.model_.get_layer("hidden_0").get_weights()
    for layer in (0, -1, "hidden_0"):
        assert_allclose(estimator.activations(X, layer), (X @ kernel + bias).clip(0), atol=1e-5)
    for layer in (1, True, "hiden_0"):
        with pytest.raises(ValueError, match="layer must be"):
            estimator.activations(X, layer)
    cnn, images, _ = zoo["cnn-image"]
    assert cnn.activations(images, 0).shape == (90, 4, 4, 8)


def test_a_diverging_first_fit_names_the_remedy_and_leaves_nothing():
    estimator = regressor(learning_rate=1e30)
    with pytest.raises(ValueError, match=r"loss became (nan|inf).*lower learning_rate"):
        estimator.fit(X, amounts)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert_same_fit(
        estimator.set_params(learning_rate=0.03).fit(X, amounts), regressor().fit(X, amounts)
    )


@pytest.mark.parametrize("warm_start", [False, True])
def test_ctrl_c_leaves_the_earlier_fit_whole(warm_start):
    estimator = classifier(warm_start=warm_start).fit(X, LABELS)
    untouched = classifier(warm_start=warm_start).fit(X, LABELS)
    interrupter = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: signal.default_int_handler(signal.SIGINT, None)
    )
    with pytest.raises(KeyboardInterrupt):
        estimator.set_params(callbacks=[interrupter]).fit(-X, LABELS if warm_start else y)
    assert_array_equal(estimator.predict(X), untouched.predict(X))
    assert_same_fit(estimator, untouched)
    assert_same_fit(estimator.set_params(callbacks=None).fit(X, LABELS), untouched.fit(X, LABELS))


def test_a_refused_refit_leaves_the_earlier_fit_whole():
    estimator = classifier().fit(X, LABELS)
    with pytest.raises(ValueError, match="class_weight"):
        estimator.set_params(class_weight={"cat": 2}).fit(X[:, :2], y)
    assert estimator.n_features_in_ == 4
    assert_array_equal(estimator.predict(X), classifier().fit(X, LABELS).predict(X))


def test_a_failed_fit_still_closes_scikit_learns_callbacks():
    failing = EpochCounter(then=lambda count: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        classifier().set_callbacks(failing).fit(X, y)
    assert not failing.open


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory figures")
@pytest.mark.slow
def test_memory_stays_flat_over_many_fits():
    def memory_after(fits):
        for seed in range(fits):
            classifier(random_state=seed, epochs=1).fit(X, y).predict(X)
        gc.collect()
        # Memory that earlier tests freed would hide a leak.
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
        usage = psutil.Process().memory_info()
        return usage.rss - usage.shared, compilations()

    (memory, programs), (later_memory, later_programs) = memory_after(20), memory_after(100)
    assert later_programs == programs
    assert later_memory - memory < 10e6

"""Callbacks have the effects that they have in Keras, and carry nothing from fit to fit."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from skdl import KerasClassifier, engine
from skdl.backend import keras, private_random_state
from skdl.engine import Plan, Rows

layers, callbacks = keras.layers, keras.callbacks
X = np.random.default_rng(0).normal(size=(40, 4)).astype("float32")
Y = (X[:, :1] > 0).astype("float32")


def network(**optimizer):
    with private_random_state(0):
        model = keras.Sequential([keras.Input((4,)), layers.Dense(1, "sigmoid")])
        metrics = ["accuracy", keras.metrics.AUC(name="auc"), "mae"]
        model.compile(keras.optimizers.SGD(0.5, **optimizer), "bce", metrics=metrics)
    return model


def train(model, *listeners, epochs=4, labels=1 - Y):
    """By default the validation labels are reversed, so that every epoch looks worse."""
    plan = Plan(epochs=epochs, batch_size=16, seed=0, shuffle=False, callbacks=listeners)
    return engine.train(model, Rows(X, Y), plan, Rows(X, labels)).history


def train_in_keras(model, *listeners, epochs=4):
    model.run_eagerly = True
    return model.fit(
        X, Y, 16, epochs, verbose=0, callbacks=listeners, validation_data=(X, 1 - Y), shuffle=False
    ).history


def assert_same_logs(found, wanted):
    assert found.keys() == wanted.keys()
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("monitor", ["val_accuracy", "val_auc", "val_mae"])
def test_a_callback_monitors_a_metric_and_shows_its_results(monitor):
    stop, expected = (callbacks.EarlyStopping(monitor, 0.01, patience=2) for _ in range(2))
    wanted = train_in_keras(network(), expected, epochs=9)
    for _ in range(2):
        assert_same_logs(train(network(), stop, epochs=9), wanted)
        assert stop.stopped_epoch == expected.stopped_epoch > 0
        assert stop.best == pytest.approx(expected.best, rel=1e-4)
    assert pickle.loads(pickle.dumps(stop)).best == stop.best


@pytest.mark.parametrize("listeners", [[], [callbacks.TerminateOnNaN()]], ids=["epochs", "batches"])
def test_the_model_keeps_its_metrics_and_history(listeners):
    model = network()
    history = train(model, *listeners)
    assert_same_logs(model.history.history, history)
    assert model.history.epoch == [0, 1, 2, 3]
    last = {name: history[f"val_{name}"][-1] for name in ("loss", "accuracy", "auc", "mae")}
    assert_same_logs(model.get_metrics_result(), last)


def test_the_history_includes_stored_epochs(tmp_path):
    for epochs in (2, 3):
        model = network()
        engine.train(model, Rows(X, Y), Plan(epochs=epochs, batch_size=16, seed=0), None, tmp_path)
    assert model.history.epoch == [0, 1, 2]
    assert len(model.history.history["loss"]) == 3


def test_a_checkpoint_and_its_clone_forget_the_best_of_the_last_fit(tmp_path):
    path = tmp_path / "best.weights.h5"
    used = callbacks.ModelCheckpoint(path, "val_mae", save_best_only=True, save_weights_only=True)
    train(network(), used, labels=Y)
    for checkpoint in (copy.deepcopy(used), used):
        path.unlink()
        history = train(network(), checkpoint)
        assert path.exists()
        assert checkpoint.best == min(history["val_mae"])


def test_a_checkpoint_keeps_its_threshold(tmp_path):
    path = tmp_path / "best.keras"
    checkpoint = callbacks.ModelCheckpoint(path, save_best_only=True, initial_value_threshold=0.9)
    trained = network()
    train(trained, checkpoint, labels=Y)
    path.unlink()
    assert min(train(trained, checkpoint)["val_loss"]) > 0.9
    assert not path.exists()


def test_a_history_callback_holds_one_fit():
    history = callbacks.History()
    for _ in range(2):
        logs = train(network(), history)
    assert_same_logs(history.history, logs)


def test_a_prediction_leaves_the_results_of_the_fit():
    history, watcher = callbacks.History(), callbacks.SwapEMAWeights()
    net = KerasClassifier(
        lambda: network(use_ema=True), callbacks=[watcher, history], epochs=2, verbose=0
    )
    net.fit(X, Y[:, 0]).predict(X)
    assert history.history["loss"] == net.history_["loss"]


@pytest.mark.parametrize("on_epoch", [False, True])
@pytest.mark.slow
def test_validation_sees_the_averaged_weights(on_epoch):
    averaged = {"use_ema": True, "ema_momentum": 0.8}
    expected, swap = network(**averaged), callbacks.SwapEMAWeights(on_epoch)
    wanted = train_in_keras(expected, callbacks.SwapEMAWeights(on_epoch))
    for _ in range(2):
        model = network(**averaged)
        assert_same_logs(train(model, swap), wanted)
        np.testing.assert_allclose(model.get_weights()[0], expected.get_weights()[0], atol=1e-5)


def test_fits_in_two_threads_share_a_callback_without_meeting():
    stop, barrier = callbacks.EarlyStopping("val_mae", patience=2), threading.Barrier(2)

    def fit(labels):
        meet = callbacks.LambdaCallback(on_epoch_end=lambda at, _: at > 1 or barrier.wait(120))
        return len(train(network(), meet, stop, epochs=6, labels=labels)["loss"])

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, [Y, 1 - Y])) == [6, 3]


def test_a_failed_fit_leaves_a_callback_that_pickles(tmp_path):
    logger = callbacks.CSVLogger(tmp_path / "log.csv")
    with pytest.raises(ZeroDivisionError):
        train(network(), logger, callbacks.LambdaCallback(on_epoch_end=lambda *_: 1 / 0))
    assert pickle.loads(pickle.dumps(logger)).model is None


def test_a_setting_changed_before_the_first_step_is_followed():
    class Decay(callbacks.Callback):
        def on_train_begin(self, logs=None):
            self.model.optimizer.clipvalue = 0.01

    assert_same_logs(train(network(), Decay()), train_in_keras(network(), Decay()))


@pytest.mark.skipif(keras.config.backend() == "jax", reason="Keras takes it for a constant there")
def test_a_setting_that_is_a_variable_follows_its_callback():
    def fit(how):
        decay, model = keras.Variable(0.0, trainable=False), network()
        model.optimizer.weight_decay = decay
        return how(model, callbacks.LambdaCallback(on_epoch_end=lambda *_: decay.assign(0.5)))

    assert_same_logs(fit(train), fit(train_in_keras))

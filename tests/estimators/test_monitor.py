import numpy as np
import pytest
from sklearn.metrics import get_scorer, log_loss

from skdl.backend import keras
from skdl.estimators.metrics import Monitor, read_monitor
from tests.estimators.samples import X, amounts, classifier, regressor, y

NOISY = np.random.default_rng(0).random(90) < np.where(y == 0, 0.8, 0.3)
# Learning the training labels makes these ever less likely, so an early epoch is the best.
CONTRARY = {"X_val": X, "y_val": (y + 1) % 3}


def own_metric(truth, guess):
    return guess


@pytest.mark.parametrize(
    ("metrics", "monitor", "expected"),
    [
        (None, "val_loss", Monitor("val_loss", False)),
        (None, "accuracy", Monitor("val_accuracy", True)),
        (["AUC"], "auc", Monitor("val_AUC", True)),
        (None, "mae", Monitor("val_mae", False)),
        (None, "neg_log_loss", Monitor("val_log_loss", False)),
        ([keras.metrics.Recall(name="found")], "val_found", Monitor("val_found", True)),
        ([keras.metrics.FalsePositives(name="alarms")], "alarms", Monitor("val_alarms", False)),
    ],
)
def test_a_monitor_names_a_log_and_its_direction(metrics, monitor, expected):
    assert read_monitor(metrics, monitor) == expected


def test_a_metric_of_unknown_direction_is_refused():
    with pytest.raises(ValueError, match="whether more is better"):
        read_monitor([own_metric], "own_metric")


def test_early_stopping_follows_the_monitor():
    estimator = classifier(monitor="auc", early_stopping=True, patience=3, epochs=40)
    history = estimator.fit(X, X[:, 3] > 0, X_val=X, y_val=X[:, 3] > 1.2).history_
    assert estimator.best_epoch_ == np.argmax(history["val_auc"]) + 1 == estimator.n_iter_ - 3
    assert estimator.best_epoch_ != np.argmin(history["val_loss"]) + 1


@pytest.mark.parametrize(
    ("make", "target", "names"),
    [
        (classifier, NOISY, ["roc_auc", "average_precision", "f1", "neg_log_loss"]),
        (classifier, NOISY, ["roc_auc", "f1_macro"]),
        (regressor, 100 * amounts, ["r2", "neg_root_mean_squared_error"]),
    ],
)
def test_scorer_names_measure_what_scikit_learn_does(make, target, names):
    estimator = make(metrics=names).fit(X, target, X_val=X, y_val=target)
    for name in names:
        logged = estimator.history_[f"val_{name.removeprefix('neg_')}"][-1]
        assert logged == pytest.approx(abs(get_scorer(name)(estimator, X, target)), rel=0.02)


def test_a_scorer_that_does_not_suit_the_target():
    with pytest.raises(ValueError, match=r"'f1'.*does not suit"):
        classifier(monitor="f1").fit(X, y)


def test_a_validation_loss_that_is_not_finite():
    wild = np.r_[amounts[:-1], 1e30]
    with pytest.raises(ValueError, match="val_loss became inf in epoch 1"):
        regressor(early_stopping=True).fit(X, amounts, X_val=X, y_val=wild)


class BackToSecondEpoch(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        if epoch == 1:
            self.kept = self.model.get_weights()

    def on_train_end(self, logs=None):
        self.model.set_weights(self.kept)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("on_batches", [False, True])
def test_best_epoch_is_the_one_that_a_callback_restored(early_stopping, on_batches):
    callbacks = [keras.callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True)]
    callbacks += [keras.callbacks.TerminateOnNaN()] * on_batches
    estimator = classifier(callbacks=callbacks, early_stopping=early_stopping)
    history = estimator.fit(X, y, **CONTRARY).history_
    assert estimator.best_epoch_ == np.argmin(history["loss"]) + 1 > 1
    kept = log_loss(CONTRARY["y_val"], estimator.predict_proba(X))
    assert kept == pytest.approx(history["val_loss"][estimator.best_epoch_ - 1], rel=1e-3)


def test_best_epoch_follows_the_weights_whatever_the_callback():
    assert classifier(callbacks=[BackToSecondEpoch()]).fit(X, y).best_epoch_ == 2
    assert classifier(callbacks=[keras.callbacks.History()]).fit(X, y).best_epoch_ is None

"""Programs as SciKeras's users write them. Only the import of the wrappers is skdl's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_validate, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, scale

from skdl import KerasClassifier, KerasRegressor
from skdl.backend import keras

callbacks = keras.callbacks
QUIET = {"random_state": 0, "verbose": 0}


def split(load):
    X, y = load(return_X_y=True)
    return train_test_split(scale(X)[:, :4], y, random_state=0)


def network(meta, outputs=1, activation=None):
    model = keras.Sequential()
    model.add(keras.Input((meta["n_features_in_"],)))
    model.add(keras.layers.Dense(8, activation="relu"))
    model.add(keras.layers.Dense(outputs, activation=activation))
    return model


def binary(meta, lr=0.02):
    model = network(meta, activation="sigmoid")
    metrics = ["accuracy", keras.metrics.AUC()]
    model.compile(keras.optimizers.Adam(lr), "binary_crossentropy", metrics=metrics)
    return model


def multiclass(meta, compile_kwargs):
    model = network(meta, meta["n_classes_"], "softmax")
    model.compile(
        compile_kwargs["optimizer"], "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    return model


def iris_classifier(**params):
    return KerasClassifier(
        multiclass, optimizer="adam", optimizer__learning_rate=0.03, **QUIET, **params
    )


def diabetes_regressor(**params):
    rate = {"optimizer": keras.optimizers.Adam, "optimizer__learning_rate": 0.03}
    return KerasRegressor(network, loss="mse", metrics=["mae"], **rate, **QUIET, **params)


def test_early_stopping_on_accuracy_restores_the_best_epoch():
    X, X_test, y, y_test = split(load_iris)
    stop = callbacks.EarlyStopping("val_accuracy", patience=4, restore_best_weights=True)
    clf = iris_classifier(epochs=200, callbacks=[stop])
    accuracies = clf.fit(X, y, validation_data=(X_test, y_test)).history_["val_accuracy"]
    assert len(accuracies) == np.argmax(accuracies) + 5 == stop.stopped_epoch + 1
    assert clf.score(X_test, y_test) == pytest.approx(max(accuracies))


def test_early_stopping_on_auc_in_every_fold():
    X, _, y, _ = split(load_breast_cancer)
    clf = KerasClassifier(
        model=binary,
        epochs=200,
        validation_split=0.2,
        callbacks=callbacks.EarlyStopping,
        callbacks__monitor="val_auc",
        callbacks__mode="max",
        callbacks__patience=2,
        **QUIET,
    )
    results = cross_validate(clf, X, y, cv=3, scoring="roc_auc", return_estimator=True)
    assert results["test_score"].min() > 0.9
    for fold in results["estimator"]:
        assert fold.current_epoch == np.argmax(fold.history_["val_auc"]) + 3


def test_early_stopping_on_mae_at_the_end_of_a_pipeline():
    X, _, y, _ = split(load_diabetes)
    stop = callbacks.EarlyStopping(monitor="val_mean_absolute_error", patience=3)
    reg = diabetes_regressor(epochs=300, callbacks=[stop], fit__validation_split=0.2)
    Pipeline([("scale", StandardScaler()), ("net", reg)]).fit(X, y)
    errors = reg.history_["val_mean_absolute_error"]
    assert len(errors) == np.argmin(errors) + 4
    assert 30 < stop.best == min(errors) < 70


def test_a_checkpoint_of_the_best_auc(tmp_path):
    X, X_test, y, y_test = split(load_breast_cancer)
    path = str(tmp_path / "best.keras")
    save = callbacks.ModelCheckpoint(path, monitor="val_auc", mode="max", save_best_only=True)
    clf = KerasClassifier(binary, epochs=6, callbacks=[save], **QUIET)
    history = clf.fit(X, y, validation_data=(X_test, y_test)).history_
    probabilities = keras.models.load_model(path).predict(X_test, verbose=0)
    best = np.argmax(history["val_auc"])
    assert log_loss(y_test, probabilities) == pytest.approx(history["val_loss"][best], 1e-3)
    assert roc_auc_score(y_test, probabilities) == pytest.approx(save.best, abs=0.01)


def test_a_checkpoint_of_the_weights_with_the_least_mae(tmp_path):
    X, X_test, y, y_test = split(load_diabetes)
    path = str(tmp_path / "best.weights.h5")
    save = callbacks.ModelCheckpoint(
        path, "val_mean_absolute_error", save_best_only=True, save_weights_only=True
    )
    reg = diabetes_regressor(epochs=12, callbacks=[save])
    reg.fit(X, y, validation_data=(X_test, y_test)).model_.load_weights(path)
    error = mean_absolute_error(y_test, reg.predict(X_test))
    assert error == pytest.approx(min(reg.history_["val_mean_absolute_error"]), 1e-4)


def test_the_rate_is_halved_whenever_accuracy_stalls():
    X, _, y, _ = split(load_iris)
    halve = callbacks.ReduceLROnPlateau(monitor="val_accuracy", factor=0.5, patience=1)
    history = iris_classifier(epochs=15, validation_split=0.2, callbacks=[halve]).fit(X, y).history_
    accuracies = np.array(history["val_accuracy"])
    stalls = accuracies[1:-1] <= np.maximum.accumulate(accuracies)[:-2]
    assert stalls.any()
    np.testing.assert_allclose(history["learning_rate"][2:], 0.03 / 2 ** stalls.cumsum(), 1e-5)


def test_a_rate_schedule_and_a_log_file(tmp_path):
    X, _, y, _ = split(load_diabetes)
    schedule = callbacks.LearningRateScheduler(lambda epoch, lr: lr if epoch < 3 else 0.0)
    log = callbacks.CSVLogger(tmp_path / "log.csv")
    reg = diabetes_regressor(epochs=5, validation_split=0.2, callbacks=[schedule, log]).fit(X, y)
    errors = reg.history_["val_mean_absolute_error"]
    assert errors[1] != errors[2] == pytest.approx(errors[4], 1e-5)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "log.csv")["val_mean_absolute_error"], errors, 1e-5
    )


def test_a_grid_search_over_the_function_and_the_fit():
    X, X_test, y, y_test = split(load_breast_cancer)
    clf = KerasClassifier(model=binary, model__lr=0.001, **QUIET)
    grid = {"model__lr": [1e-6, 0.02], "epochs": [1, 8]}
    search = GridSearchCV(clf, grid, cv=2, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"model__lr": 0.02, "epochs": 8}
    assert search.best_estimator_.score(X_test, y_test) > 0.85


def test_a_pickled_classifier_of_named_classes_goes_on_learning():
    X, X_test, y, y_test = split(load_iris)
    names = load_iris().target_names
    clf = pickle.loads(pickle.dumps(iris_classifier(epochs=2).fit(X, names[y])))
    for _ in range(15):
        clf.partial_fit(X, names[y])
    assert len(clf.history_["accuracy"]) == 17
    assert np.mean(clf.predict(X_test) == names[y_test]) > 0.9


def test_the_wrappers_inside_meta_estimators():
    X, X_test, y, y_test = split(load_breast_cancer)
    clf = KerasClassifier(binary, epochs=8, class_weight="balanced", **QUIET)
    calibrated = CalibratedClassifierCV(clf, cv=2).fit(X, y)
    assert log_loss(y_test, calibrated.predict_proba(X_test)) < 0.3
    X, X_test, y, y_test = split(load_diabetes)
    reg = TransformedTargetRegressor(diabetes_regressor(epochs=10), transformer=StandardScaler())
    assert reg.fit(X, y).score(X_test, y_test) > 0.15

"""The wrappers as scikit-learn estimators: data, parameters and state."""

import inspect
import random
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from skdl import Forecaster, KerasClassifier, KerasRegressor
from skdl.backend import keras
from skdl.engine import training
from skdl.engine.programs import compilations

RAW, y = load_iris(return_X_y=True)
X = StandardScaler().fit_transform(RAW)
TARGET = X[:, 0] - X[:, 1]
DOLLARS = 200_000 + 50_000 * TARGET


def build(meta, units=8):
    outputs, activation = meta["n_outputs_"], None
    if "n_classes_" in meta:
        multilabel = meta["target_type_"] == "multilabel-indicator"
        outputs, activation = meta["n_classes_"], "sigmoid" if multilabel else "softmax"
    hidden = [keras.layers.Dense(units, "relu")] if units else []
    return keras.Sequential(
        [keras.Input(meta["X_shape_"][1:]), *hidden, keras.layers.Dense(outputs, activation)]
    )


def compiled(meta, compile_kwargs):
    model = build(meta, units=0)
    multilabel = meta["target_type_"] == "multilabel-indicator"
    loss = "binary_crossentropy" if multilabel else "sparse_categorical_crossentropy"
    model.compile(compile_kwargs["optimizer"], loss if "classes_" in meta else "mse")
    return model


def quick_learner(meta):
    return compiled(meta, {"optimizer": keras.optimizers.Adam(0.1)})


SETTINGS = {"optimizer": "adam", "optimizer__learning_rate": 0.03, "random_state": 0, "verbose": 0}


def classifier(**params):
    loss = "sparse_categorical_crossentropy"
    return KerasClassifier(**{"model": build, "loss": loss, "epochs": 10} | SETTINGS | params)


def regressor(**params):
    return KerasRegressor(**{"model": build, "loss": "mse", "epochs": 10} | SETTINGS | params)


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
    "check_estimator_tags_renamed",
    "check_mixin_order",
    # On some processors: it allows 1e-7, and float32 products round a row by its place.
    "check_methods_sample_order_invariance",
}


@pytest.mark.parametrize(
    ("kind", "role"), [(KerasClassifier, "classifiers"), (KerasRegressor, "regressors")]
)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_estimator_checks(kind, role):
    estimator = kind(quick_learner, epochs=40, random_state=0, verbose=0)
    ran, failed = set(), {}
    for instance, check in estimator_checks_generator(estimator, mark=None):
        name = check.func.__name__
        ran.add(name)
        if name not in EXPECTED_FAILURES:
            try:
                check(instance)
            except SkipTest:
                continue
            except Exception as error:
                failed[name] = repr(error)[:400]
    assert not failed
    assert f"check_{role}_train" in ran


def test_the_order_of_rows_changes_predictions_only_by_rounding():
    net, order = regressor().fit(X, X[:, 0]), np.random.default_rng(0).permutation(len(X))
    np.testing.assert_allclose(net.predict(X[order]), net.predict(X)[order], rtol=1e-5, atol=1e-5)


def test_folds_are_stratified_and_share_one_program():
    classifier().fit(X, y)
    before = compilations()
    assert cross_val_score(classifier(), X, y, cv=3, scoring="roc_auc_ovr").min() > 0.9
    assert compilations() == before


def test_labels_frames_and_weights():
    frame, names = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])[y]
    weights = np.ones(150, np.float32)
    model = classifier(class_weight={"y": 50}).fit(frame, names, sample_weight=weights)
    assert (weights == 1).all()
    assert (model.predict(frame) == "y").sum() > 60
    assert model.predict_proba(frame[:1]).shape == (1, 3)
    assert model.score(frame, names, sample_weight=1.0 * (y == 1)) == 1
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])
    with pytest.raises(ValueError, match=r"The classes are \['x', 'y', 'z'\]"):
        classifier(class_weight={0: 2}).fit(X, names)


def test_the_loss_decides_how_labels_are_encoded():
    expected = classifier().fit(X, y).predict_proba(X)
    categorical = classifier(loss="categorical_crossentropy")
    np.testing.assert_allclose(categorical.fit(X, y).predict_proba(X), expected, atol=1e-4)
    one_hot = np.eye(3, dtype=int)[y]

    def softmax(meta):
        return build(meta | {"target_type_": "multiclass"})

    predicted = categorical.set_params(model=softmax).fit(X, one_hot).predict(X)
    np.testing.assert_array_equal(predicted, np.eye(3)[expected.argmax(axis=1)])


def test_logits_and_spare_units_still_give_probabilities():
    model = classifier(
        model=lambda: keras.Sequential([keras.layers.Dense(3)]),
        loss__from_logits=True,
    ).fit(X[:100], y[:100])
    probabilities = model.predict_proba(X[:100])
    assert probabilities.shape == (100, 2) and probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    with pytest.raises(ValueError, match="4 classes, but the model ends in 3"):
        model.fit(X, np.arange(150) % 4)


def test_any_stock_loss_over_one_unit_a_class_gets_one_hot_labels():
    encoder = classifier(loss="mae").initialize(X, y).target_encoder_
    np.testing.assert_array_equal(encoder.transform(y), np.eye(3)[y])


def test_a_pretrained_model_needs_every_class_to_predict():
    pretrained = classifier().initialize(X, y).model_
    with pytest.raises(ValueError, match=r"2 classes, but the model ends in 3.*every class"):
        KerasClassifier(pretrained).initialize(X[50:], y[50:])
    with pytest.raises(ValueError, match="both X and y"):
        KerasClassifier(pretrained).initialize(X).predict(X)


def test_probabilities_are_not_squashed_twice():
    model = classifier(loss__from_logits=True).initialize(X, y)
    np.testing.assert_allclose(model.predict_proba(X), model.model_(X), atol=1e-5)


def test_what_callbacks_log_reaches_the_history():
    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: 0.5**epoch)
    model = classifier(callbacks=schedule, epochs=2).fit(X, y)
    assert model.history_["learning_rate"] == [1, 0.5]


def test_validation_rows_come_from_every_class():
    model = classifier(validation_split=0.4).fit(X, y)
    assert model.score(X[y == 2], y[y == 2]) > 0.7
    assert len(model.history_["val_loss"]) == 10


def test_validation_data_in_each_form():
    labels = y + 1
    expected = classifier().fit(X, labels, X_val=X[::3], y_val=labels[::3]).history_["val_loss"]
    for given in (labels, y):
        model = classifier().fit(X, labels, validation_data=(X[::3], given[::3]))
        assert model.history_["val_loss"] == expected
    with config_context(enable_metadata_routing=True):
        net = classifier().set_fit_request(X_val=True, y_val=True)
        pipe = Pipeline([("scale", StandardScaler()), ("net", net)], transform_input=["X_val"])
        clone(pipe).fit(RAW, labels, X_val=RAW[::3], y_val=labels[::3])
        pipe.fit(RAW, labels, X_val=RAW[::3], y_val=labels[::3])
    np.testing.assert_allclose(net.history_["val_loss"], expected, rtol=1e-4)


def test_sparse_input_gives_the_dense_result():
    expected = classifier().fit(X, y).predict_proba(X)
    model = classifier().fit(sparse.csc_array(X), y)
    np.testing.assert_allclose(model.predict_proba(sparse.coo_matrix(X)), expected, atol=1e-4)


def test_seeds_differ_and_global_state_is_left_alone():
    before = random.getstate(), np.random.get_state()[1].copy()
    first, second, again = (
        regressor(random_state=np.random.RandomState(seed)).fit(X, TARGET).predict(X)
        for seed in (1, 2, 1)
    )
    assert (first == again).all() and (first != second).any()
    assert random.getstate() == before[0] and (np.random.get_state()[1] == before[1]).all()


@pytest.mark.parametrize(
    "callbacks", [None, keras.callbacks.EarlyStopping(patience=99, restore_best_weights=True)]
)
def test_dollars_are_scaled_inside_and_reported_outside(callbacks):
    model = regressor(metrics=["mse"], callbacks=callbacks).fit(X, DOLLARS, X_val=X, y_val=DOLLARS)
    predicted, history = model.predict(X), model.history_
    assert model.score(X, DOLLARS) > 0.95
    np.testing.assert_allclose(model.model_(X)[:, 0], predicted, rtol=1e-5)
    np.testing.assert_allclose(history["loss"], history["mean_squared_error"], rtol=1e-3)
    reported = min(history["val_loss"]) if callbacks else history["val_loss"][-1]
    assert reported == pytest.approx(np.mean((predicted - DOLLARS) ** 2), rel=1e-3)
    assert model.partial_fit(X, DOLLARS).score(X, DOLLARS) > 0.95


def test_scaling_can_be_refused_or_demanded():
    assert regressor(scale_target=False).fit(X, DOLLARS).score(X, DOLLARS) < 0
    with pytest.raises(ValueError, match="scale_target=True needs"):
        regressor(scale_target=True, loss="huber").fit(X, DOLLARS)


def test_partial_fit_and_warm_start():
    whole, stepwise = classifier(epochs=3).fit(X, y), classifier()
    for _ in range(3):
        stepwise.partial_fit(X, y)
    assert stepwise.history_ == whole.history_ and stepwise.current_epoch == 3
    first = whole.history_["loss"]
    second = whole.set_params(warm_start=True).fit(X, y).history_["loss"]
    assert len(second) == 3 and second[0] < first[-1]
    assert classifier().partial_fit(X[:9], y[:9], classes=[2, 0, 1]).n_classes_ == 3


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_failed_fit_changes_nothing(warm_start):
    def interrupt(epoch, logs):
        raise KeyboardInterrupt

    model = classifier(warm_start=warm_start).fit(X, y)
    expected, history = model.predict_proba(X), dict(model.history_)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, 2 - y, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=interrupt)])
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert model.history_ == history
    assert (
        model.fit(X, y).history_ == classifier(warm_start=warm_start).fit(X, y).fit(X, y).history_
    )


@pytest.mark.parametrize("name", ["units", "model__units"])
def test_a_grid_over_the_functions_arguments(name):
    for start in ({}, {"units": 2}, {"model__units": 2}):
        search = GridSearchCV(classifier(**start), {name: [np.int64(8)]}, cv=2).fit(X, y)
        assert search.best_estimator_.model_.layers[0].units == 8


@pytest.mark.parametrize("name", ["lambda_", "model__lambda_"])
def test_an_argument_may_end_in_an_underscore(name):
    model = classifier(model=lambda meta, lambda_=2: build(meta, lambda_), **{name: 5})
    for _ in range(2):
        model = clone(model).initialize(X, y)
        assert model.model_.layers[0].units == 5


def test_a_function_that_declares_a_wrapper_parameter_receives_it():
    def own(meta, optimizer="adam"):
        return compiled(meta, {"optimizer": optimizer})

    model = KerasClassifier(own)
    assert isinstance(model.initialize(X, y).model_.optimizer, keras.optimizers.Adam)
    model = clone(model.set_params(optimizer="rmsprop"))
    assert isinstance(model.initialize(X, y).model_.optimizer, keras.optimizers.RMSprop)
    with pytest.warns(UserWarning, match="optimizer__momentum.* no effect"):
        model.set_params(optimizer__momentum=0.5).initialize(X, y)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("model__unit", "model__units"),
        ("unit", "units"),
        ("epoch", "epochs"),
        ("fitt__epochs", "fit__epochs"),
        ("fit__epoch", "fit__epochs"),
        ("optimiser__beta_1", "optimizer__beta_1"),
        ("optimizer__learnin_rate", "optimizer__learning_rate"),
    ],
)
def test_a_misspelt_name_is_corrected(wrong, right):
    with pytest.raises(ValueError, match=f"Did you mean '{right}'"):
        classifier(**{wrong: 1}).fit(X, y)
    with pytest.raises(ValueError, match=f"Did you mean '{right}'"):
        classifier().set_params(**{wrong: 1}).fit(X, y)


@pytest.mark.parametrize("value", [-2, float("nan"), "misspelt"])
@pytest.mark.parametrize(
    "name", sorted({*KerasClassifier().get_params(), "scale_target"} - {"build_fn"})
)
def test_bad_values_name_the_parameter(name, value):
    make = regressor if name == "scale_target" else classifier
    with pytest.raises(ValueError, match=name):
        make(**{name: [value] if name == "memory" else value}).fit(X, y)


@pytest.mark.parametrize(
    "name", ["epochs", "batch_size", "validation_batch_size", "validation_split", "random_state"]
)
def test_true_is_no_number(name):
    with pytest.raises(ValueError, match=name):
        classifier(**{name: True}).fit(X, y)


@pytest.mark.parametrize("kind", [KerasClassifier, KerasRegressor])
def test_constructors_keep_scikeras_defaults_and_are_documented(kind):
    parameters = inspect.signature(kind).parameters
    for name, parameter in inspect.signature(kind.__bases__[-1]).parameters.items():
        assert parameters[name].default == parameter.default
    for name in parameters.keys() - {"kwargs"}:
        assert f"\n    {name} : " in kind.__doc__
    assert "\nX_val, y_val, sample_weight_val : " in kind.fit.__doc__


@pytest.mark.parametrize(
    "name",
    ["callbacks__1__patience", "callbacks__stop__patience", "callbacks__0__0__patience"],
)
def test_a_setting_addressed_to_nothing_is_refused(name):
    with pytest.raises(ValueError, match=name):
        classifier(callbacks=[keras.callbacks.EarlyStopping], **{name: 3}).fit(X, y)


def test_a_setting_may_be_a_class_with_settings():
    schedule = {"": keras.optimizers.schedules.CosineDecay, "__0": 0.5, "__decay_steps": 9}
    model = classifier(**{f"optimizer__learning_rate{k}": v for k, v in schedule.items()})
    assert float(model.initialize(X, y).model_.optimizer.learning_rate) == 0.5


def test_settings_are_routed_to_names_classes_and_objects():
    model = regressor(loss="huber", loss__delta=2, optimizer=keras.optimizers.SGD(momentum=0.5))
    built = model.initialize(X, TARGET).model_
    assert built.loss.get_config()["delta"] == 2
    assert built.optimizer.momentum == 0.5
    assert float(built.optimizer.learning_rate) == pytest.approx(0.03)
    for stopping in (keras.callbacks.EarlyStopping, keras.callbacks.EarlyStopping()):
        model = regressor(callbacks=[stopping], validation_split=0.2)
        model.set_params(callbacks__patience=3, callbacks__0__min_delta=1e9)
        assert [model.fit(X, TARGET).current_epoch for _ in range(2)] == [4, 4]


def test_harmless_options_keep_the_compiled_loop(monkeypatch, capsys):
    monkeypatch.setattr(training, "fit_with_keras", None)
    model = classifier(
        validation_split=0.2, validation_batch_size=7, predict__batch_size=9, verbose=1
    ).fit(X, y, validation_freq=1, steps_per_epoch=None, epochs=4)
    assert "4/4" in capsys.readouterr().err
    assert len(model.predict(X, verbose=1)) == 150
    assert capsys.readouterr() == ("", "")


def test_other_options_reach_keras():
    model = classifier(fit__steps_per_epoch=2, epochs=4, validation_split=0.2)
    model.fit(X, y, validation_freq=2)
    assert int(model.model_.optimizer.iterations) == 8
    assert len(model.history_["val_loss"]) == 2
    assert len(model.predict(X, steps=2, batch_size=10)) == 20
    with pytest.raises(TypeError, match="Did you mean 'epochs'"):
        model.fit(X, y, epoch=2)


def test_memory_spares_finished_epochs(tmp_path, monkeypatch):
    expected = regressor().fit(X, DOLLARS)
    regressor(memory=tmp_path, epochs=7).fit(X, DOLLARS)
    epochs, chunks = [], training.Session.chunks
    monkeypatch.setattr(
        training.Session, "chunks", lambda s, todo: epochs.extend(todo) or chunks(s, todo)
    )
    model = regressor(memory=tmp_path).fit(X, DOLLARS)
    assert epochs == [7, 8, 9] and model.history_ == expected.history_
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


def test_scikit_learn_callbacks_see_each_epoch():
    seen = []

    class Scores(FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
            seen.append(fitted_estimator.score(X, DOLLARS))

    model = clone(regressor(epochs=3).set_callbacks(Scores())).fit(X, DOLLARS)
    assert len(seen) == 4 and seen[0] < seen[2]
    assert seen[2] == pytest.approx(model.score(X, DOLLARS), abs=1e-4)


def test_a_forecaster_holds_out_the_last_windows():
    def flat(meta):
        return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(meta["n_outputs_"])])

    net = regressor(model=flat, fit__validation_split=0.25)
    assert net.validation_fraction(100) == 0.25
    forecaster = Forecaster(net, window=4, horizon=2).fit(np.sin(np.arange(200) / 3))
    assert forecaster.estimator_.history_["val_loss"][-1] < 0.1

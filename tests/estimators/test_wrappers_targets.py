"""Targets with time steps, ignored labels or large units, and models with rules of their own."""

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import r2_score

from skdl import KerasClassifier, KerasRegressor
from skdl.backend import keras

layers = keras.layers
X = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
SERIES = X[..., None]
STEP_LABELS = np.digitize(X, [-0.5, 0.5])
DOLLARS = 5000 + 1000 * X[:, 0]
SPARSE = "sparse_categorical_crossentropy"
SETTINGS = {"optimizer": "adam", "optimizer__learning_rate": 0.3, "random_state": 0, "verbose": 0}


def linear(meta, units=1, activation=None):
    last = layers.Dense(units, activation)
    return keras.Sequential([keras.Input(meta["X_shape_"][1:]), last])


def classifier(units=3, activation="softmax", **params):
    shape = {"units": units, "activation": activation}
    return KerasClassifier(
        **{"model": linear, "loss": SPARSE, "epochs": 40} | shape | SETTINGS | params
    )


def regressor(**params):
    return KerasRegressor(**{"model": linear, "loss": "mse", "epochs": 40} | SETTINGS | params)


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        (np.array(["low", "mid", "top"])[STEP_LABELS], {}),
        (STEP_LABELS[..., None], {}),
        (STEP_LABELS, {"loss": "categorical_crossentropy"}),
        (np.eye(3, dtype=int)[STEP_LABELS], {"loss": "categorical_crossentropy"}),
        (1 * (X > 0), {"loss": "binary_crossentropy", "units": 1, "activation": "sigmoid"}),
    ],
)
@pytest.mark.slow
def test_a_label_for_each_step(labels, params):
    model = classifier(**params, validation_split=0.25).fit(SERIES, labels)
    right = (model.predict(SERIES) == labels).reshape(64, 4, -1).all(axis=-1)
    assert model.predict(SERIES).shape == labels.shape
    assert model.score(SERIES, labels) == right.mean() > 0.9
    probabilities = model.predict_proba(SERIES)
    assert probabilities.shape == (64, 4, len(np.unique(labels)) if "units" in params else 3)
    assert model.n_classes_ == probabilities.shape[-1]
    np.testing.assert_allclose(probabilities.sum(axis=-1), 1, atol=1e-5)


def test_columns_of_labels_need_a_model_with_steps():
    with pytest.raises(ValueError, match="MultiOutputClassifier"):
        classifier().fit(X, STEP_LABELS)


@pytest.mark.parametrize("shape", [(64,), (64, 4)])
def test_weights_reach_the_steps_of_their_rows(shape):
    weights = np.random.default_rng(1).integers(3, size=shape) + 0.5
    model = classifier(epochs=1, optimizer__learning_rate=0, class_weight={2: 3}, batch_size=4)
    model.fit(SERIES, STEP_LABELS, sample_weight=weights)
    right = np.take_along_axis(model.predict_proba(SERIES), STEP_LABELS[..., None], -1)[..., 0]
    losses = -np.log(right) * weights.reshape(64, -1) * np.where(STEP_LABELS == 2, 3, 1)
    assert model.history_["loss"] == pytest.approx([losses.mean()], 1e-4)
    hits, each = model.predict(SERIES) == STEP_LABELS, weights.reshape(64, -1) * np.ones(4)
    assert model.score(SERIES, STEP_LABELS, weights) == pytest.approx(np.average(hits, None, each))


@pytest.mark.parametrize("shape", [(64, 4), (64, 4, 1)])
def test_a_number_for_each_step(shape):
    target = (2 * X + 1).reshape(shape)
    model = regressor().fit(SERIES, target, sample_weight=1 + np.arange(64) % 2)
    predicted = model.predict(SERIES)
    np.testing.assert_allclose(predicted, target, atol=0.2)
    assert model.score(SERIES, target) == r2_score(2 * X + 1, predicted.reshape(64, 4))
    if len(shape) == 2:
        with pytest.raises(ValueError, match="last axis"):
            model.fit(SERIES, target, sample_weight=np.ones(shape))


@pytest.mark.parametrize(("ignored", "first", "units"), [(-1, 0, 3), (0, 1, 4), (255, 0, 3)])
@pytest.mark.parametrize("steps", [False, True])
@pytest.mark.slow
def test_an_ignored_label_is_no_class(ignored, first, units, steps):
    rows, truth = (SERIES, STEP_LABELS + first) if steps else (X, STEP_LABELS[:, 0] + first)
    labels = truth.copy()
    labels[::2] = ignored
    model = classifier(units, loss__ignore_class=ignored)
    model.fit(rows, labels, X_val=rows, y_val=labels)
    assert model.classes_.tolist() == [first, first + 1, first + 2]
    assert model.score(rows, labels) == np.mean(model.predict(rows)[1::2] == truth[1::2]) > 0.9
    assert model.predict_proba(rows).shape == (*truth.shape, 3)
    as_keras = model.model_.evaluate(rows, labels, verbose=0)
    assert model.history_["val_loss"][-1] == pytest.approx(as_keras, 1e-3)


@pytest.mark.parametrize("dtype", [float, bool])
def test_a_matrix_of_zeros_and_ones_is_predicted_as_integers(dtype):
    model = classifier(4, "sigmoid", loss="binary_crossentropy").fit(X, (X > 0).astype(dtype))
    assert model.predict(X).dtype == int and np.mean(model.predict(X) == (X > 0)) > 0.95


def test_balanced_classes_count_the_sample_weights():
    blank, labels = np.zeros_like(X), np.arange(64) % 3
    model = classifier(class_weight="balanced", batch_size=-1)
    model.fit(blank, labels, sample_weight=np.where(labels, 1, 9))
    np.testing.assert_allclose(model.predict_proba(blank[:1]), 1 / 3, atol=0.05)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_gives_float32_probabilities(policy):
    keras.config.set_dtype_policy(policy)
    try:
        model = classifier().fit(X, STEP_LABELS[:, 0])
    finally:
        keras.config.set_dtype_policy("float32")
    probabilities = model.predict_proba(X)
    assert probabilities.dtype == np.float32 and model.score(X, STEP_LABELS[:, 0]) > 0.9
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)


class Penalty(layers.Layer):
    def call(self, x, training=False):
        if training:
            self.add_loss(keras.ops.mean(x**2))
        return x


def penalised(kind):
    hidden = {"activity": {"activity_regularizer": "l2"}, "kernel": {"kernel_regularizer": "l2"}}
    parts = [layers.Dense(2, **hidden.get(kind, {})), *[Penalty()] * (kind == "add_loss")]
    return keras.Sequential([keras.Input((4,)), *parts, layers.Dense(1)])


@pytest.mark.parametrize(
    "params",
    [
        {"kind": "kernel"},
        {"kind": "activity"},
        {"kind": "add_loss"},
        {"optimizer": "adamw"},
        {"callbacks": keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)},
    ],
)
def test_the_target_is_not_scaled_where_more_than_the_units_would_change(params):
    model = regressor(**{"model": penalised, "kind": None, "epochs": 1} | params)
    # Two steps leave a network far from a target that is not scaled.
    assert model.fit(X, DOLLARS).predict(X).mean() < 100
    with pytest.raises(ValueError, match="scale_target=True needs"):
        model.set_params(scale_target=True).fit(X, DOLLARS)


@pytest.mark.parametrize("loss", ["mae", "huber"])
def test_the_history_follows_a_model_that_was_compiled_again(loss):
    model = regressor(warm_start=True, loss=None, compile__loss="mse").fit(X, DOLLARS)
    assert model.model_.history.history == model.history_
    model.model_.compile("sgd", loss)
    model.set_params(epochs=1).fit(X, DOLLARS, X_val=X, y_val=DOLLARS)
    as_keras = model.model_.evaluate(X, DOLLARS, verbose=0)
    assert model.history_["val_loss"] == pytest.approx([as_keras], 1e-3)


def test_callbacks_see_the_targets_units_when_an_epoch_begins():
    class Level(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            levels.append(float(self.model.get_weights()[1][0]))

    levels = []
    regressor(callbacks=Level(), epochs=2).fit(X, DOLLARS)
    assert levels == pytest.approx([DOLLARS.mean()] * 2, 0.2)


class Repeating(keras.Sequential):
    def fit(self, *arguments, rounds=1, **options):
        self.rounds = rounds
        return super().fit(*arguments, **options)


def test_a_models_own_fit_gets_its_own_arguments():
    model = regressor(model=lambda: Repeating([layers.Dense(1)]), fit__rounds=2, epochs=1)
    assert model.fit(X, X[:, 0]).model_.rounds == 2
    assert model.fit(X, X[:, 0], rounds=3).model_.rounds == 3


def test_a_stateful_network_keeps_its_batches_and_their_order():
    def build():
        start = {"kernel_initializer": "ones", "recurrent_initializer": "identity"}
        cell = layers.SimpleRNN(1, stateful=True, **start)
        model = keras.Sequential([keras.Input(batch_shape=(8, 4, 1)), cell])
        model.compile("sgd", "mse")
        return model

    how, expected = {"shuffle": False, "validation_split": 0.25, "verbose": 0}, build()
    history = expected.fit(SERIES / 9, X[:, 0], batch_size=8, **how).history
    model = KerasRegressor(build, **how).fit(SERIES / 9, X[:, 0])
    assert model.history_["val_loss"] == pytest.approx(history["val_loss"], 1e-4)
    for _ in range(2):
        wanted = expected.predict(SERIES / 9, batch_size=8, verbose=0)[:, 0]
        np.testing.assert_allclose(model.predict(SERIES / 9), wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("early_stopping", "callbacks=.*EarlyStopping"),
        ("learning_rate", "optimizer__learning_rate"),
    ],
)
def test_a_ready_made_networks_parameter_is_answered_with_the_wrappers_way(name, remedy):
    model = regressor(model=lambda meta: linear(meta))
    with pytest.raises(ValueError, match=remedy):
        regressor(model=model.model, **{name: 1}).fit(X, DOLLARS)
    with pytest.raises(ValueError, match=remedy):
        model.set_params(**{name: 1})


def test_a_metric_is_logged_under_the_name_that_a_callback_monitors():
    stop = keras.callbacks.EarlyStopping("val_mae", min_delta=1e9, patience=2)
    model = regressor(metrics=["mae"], callbacks=stop, validation_split=0.25).fit(X, DOLLARS)
    assert len(model.history_["val_mae"]) == 3
    assert model.history_["val_mean_absolute_error"] == model.history_["val_mae"]


@pytest.mark.parametrize("form", ["X_val", "validation_data"])
def test_validation_rows_on_another_scale_are_refused(form):
    raw = 500 + 100 * X
    given = {"X_val": raw, "y_val": DOLLARS} if form == "X_val" else {form: (raw, DOLLARS)}
    with pytest.raises(ValueError, match="another scale"):
        regressor().fit(X, DOLLARS, **given)


def test_repeated_rows_stay_on_one_side_of_the_split():
    rows, noise = np.repeat(X.reshape(16, 16)[:12], 4, axis=0), np.repeat(X[-12:, 0], 4)
    history = (
        regressor(validation_split=0.25, epochs=100, optimizer__learning_rate=0.05, batch_size=-1)
        .fit(rows, noise)
        .history_
    )
    assert history["val_loss"][-1] > 100 * history["loss"][-1]


def softmax_apart(meta, units):
    return keras.Sequential([keras.Input((4,)), layers.Dense(units), layers.Softmax()])


@pytest.mark.parametrize(
    ("classes", "params"),
    [
        (3, {}),
        (2, {}),
        (2, {"units": 1, "activation": "sigmoid", "loss": "binary_crossentropy"}),
        (3, {"activation": None, "loss__from_logits": True}),
        (3, {"model": lambda meta, units, activation: softmax_apart(meta, units)}),
    ],
)
def test_the_decision_function_gives_the_log_odds(classes, params):
    model = classifier(epochs=2, **params).fit(X, STEP_LABELS[:, 0] % classes)
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    by_class = np.c_[np.zeros(64), scores] if classes == 2 else scores
    np.testing.assert_allclose(special.softmax(by_class, axis=1), probabilities, atol=1e-5)
    if "model" not in params:  # a linear model's scores grow with X, without bound
        origin = model.decision_function(0 * X)
        far = model.decision_function(1000 * X)
        np.testing.assert_allclose((far - origin) / 1000, scores - origin, atol=1e-4)


def test_the_log_odds_of_a_model_that_keras_runs():
    def build():
        return keras.Sequential([layers.LayerNormalization(), layers.Dense(1, "sigmoid")])

    model = KerasClassifier(build, loss="binary_crossentropy").initialize(X, X[:, 0] > 0)
    probabilities = special.expit(model.decision_function(X))
    np.testing.assert_allclose(probabilities, model.predict_proba(X)[:, 1], atol=1e-5)

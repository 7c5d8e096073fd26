"""The kinds of model that users bring, and their pickles."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import FunctionTransformer

import skdl
from skdl import KerasClassifier, KerasRegressor, SequenceVectorizer
from skdl.backend import keras, ops

layers = keras.layers
X = np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)
y = X[:, 0] - X[:, 1]


def regressor(model, **params):
    return KerasRegressor(model, **{"loss": "mse", "random_state": 0, "verbose": 0} | params)


def reopened(estimator):
    return pickle.loads(pickle.dumps(estimator))


class Times(layers.Layer):
    factor = 1.0

    def call(self, x):
        return x * self.factor


class Subclassed(keras.Model):
    def __init__(self, make_layer):
        super().__init__()
        self.last = make_layer()

    def call(self, x):
        return self.last(x)


class OwnStep(keras.Sequential):
    def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
        return 7 + 0 * super().compute_loss(x, y, y_pred, sample_weight, training)


def hiding(place, factor):
    """A linear model with a factor that its config does not show."""

    def scaled(x):
        return x * factor

    def loss(y_true, y_pred):
        return ops.mean(ops.square(y_true - factor * y_pred), axis=-1)

    times = Times()
    times.factor = factor
    last = {
        "lambda": layers.Lambda(lambda x: ops.multiply(x, factor)),
        "activation": layers.Activation(scaled),
        "attribute": times,
        "loss": layers.Identity(),
    }[place]
    model = keras.Sequential([keras.Input((3,)), layers.Dense(1, kernel_initializer="ones"), last])
    model.compile(keras.optimizers.SGD(0.01), loss if place == "loss" else "mse")
    return model


@pytest.mark.parametrize("place", ["lambda", "activation", "attribute", "loss"])
@pytest.mark.slow
def test_what_a_config_hides_is_trained_copied_and_pickled(place):
    for factor, as_instance in ((2.0, False), (3.0, False), (4.0, True)):
        source = (
            {"model": hiding(place, factor)}
            if as_instance
            else {"model": hiding, "place": place, "factor": factor}
        )
        model = clone(regressor(**source, loss=None, batch_size=-1)).fit(X, y)
        assert model.history_["loss"] == pytest.approx(
            [np.mean((y - factor * X.sum(axis=1)) ** 2)], 1e-4
        )
        np.testing.assert_allclose(reopened(model).model_(X)[:, 0], model.model_(X)[:, 0], 1e-5)


def test_closures_of_one_name_keep_their_places_in_a_copy():
    def shift(amount):
        def shifted(x):
            return 2 * x + amount

        return layers.Lambda(shifted)

    model = keras.Sequential([keras.Input((3,)), layers.Dense(1), shift(1), shift(5)])
    np.testing.assert_allclose(regressor(model).initialize(X, y).model_(X), model(X), 1e-5)


def test_an_instance_and_its_optimizer_start_every_fit_afresh():
    model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
    before, optimizer = model.get_weights()[0], keras.optimizers.Adam(0.1)
    wrapper = regressor(model, optimizer=optimizer)
    first = wrapper.fit(X, y).predict(X)
    np.testing.assert_array_equal(wrapper.fit(X, y).predict(X), first)
    np.testing.assert_array_equal(model.get_weights()[0], before)
    assert not optimizer.built and not model.compiled
    assert wrapper.initialize(X, y).predict(X) == pytest.approx((X @ before)[:, 0], abs=1e-5)


def test_a_function_may_use_layers_that_were_made_before():
    base = layers.Dense(2, name="dense", trainable=False)
    model = regressor(lambda: keras.Sequential([base, layers.Dense(1)])).initialize(X, y)
    assert model.model_.layers[0] is base


def test_a_subclassed_model_goes_on_training_after_a_pickle():
    model = regressor(Subclassed, make_layer=lambda: layers.Dense(1), optimizer="adam").fit(X, y)
    twin = reopened(model.set_params(make_layer=None))
    np.testing.assert_allclose(
        twin.partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X), 1e-5
    )


def test_custom_steps_are_honoured():
    assert regressor(lambda: OwnStep([layers.Dense(1)])).fit(X, y).history_["loss"] == [7]


def test_adapted_layers_survive_a_pickle():
    normalization = layers.Normalization()
    normalization.adapt(10 * X + 3)
    model = regressor(
        lambda first: keras.Sequential([keras.Input((3,)), first, layers.Dense(1)]),
        first=normalization,
    ).initialize(X, y)
    expected = model.model_.layers[1](normalization(X))
    np.testing.assert_allclose(reopened(model).model_(X), expected, 1e-5)


def test_a_layer_that_is_listed_twice_is_not_lost_in_a_copy():
    def build():
        tanh = layers.Activation("tanh")
        return keras.Sequential([keras.Input((3,)), layers.Dense(4), tanh, layers.Dense(1), tanh])

    model = regressor(build).fit(X, y)
    np.testing.assert_allclose(reopened(model).predict(X), model.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="build function"):
        regressor(build()).fit(X, y)


def test_metrics_have_the_same_names_in_every_fit():
    def build():
        model = keras.Sequential([layers.Dense(1, "sigmoid")])
        model.compile("sgd", "binary_crossentropy", metrics=[keras.metrics.Precision(), "mae"])
        return model

    for _ in range(2):
        model = KerasClassifier(build, verbose=0).fit(X, y > 0)
        assert model.history_.keys() == {"loss", "precision", "mae"}
    assert reopened(model).history_["mean_absolute_error"] == model.history_["mae"]


@pytest.mark.parametrize("keyed", [False, True])
def test_named_inputs_take_their_columns(keyed):
    def build():
        size, place = keras.Input((1,), name="size"), keras.Input((2,), name="place")
        output = layers.Dense(1)(layers.Concatenate()([size, place]))
        return keras.Model({"size": size, "place": place} if keyed else [size, place], output)

    frame = pd.DataFrame(X, columns=["place_x", "size", "place_y"])
    model = regressor(build, optimizer="sgd", optimizer__learning_rate=0.2, epochs=20)
    assert cross_val_score(model, frame, y, cv=2).min() > 0.95
    kernel = reopened(model.fit(frame, y)).model_.get_weights()[0]
    np.testing.assert_allclose(kernel[:, 0], [-1, 1, 0], atol=0.05)
    with pytest.raises(ValueError, match="'size'"):
        model.fit(frame.rename(columns={"size": "area"}), y)
    with pytest.raises(ValueError, match="DataFrame"):
        model.fit(X, y)


def test_a_named_input_gets_large_ids_exactly():
    def build():
        user, size = keras.Input((1,), dtype="int32", name="user"), keras.Input((1,), name="size")
        return keras.Model([user, size], ops.cast(user % 10, "float32") + size)

    frame = pd.DataFrame({"user": [100_000_001, 100_000_002], "size": [0.5, 0.25]})
    assert regressor(build).initialize(frame, y[:2]).predict(frame).tolist() == [1.5, 2.25]


def test_a_build_function_may_open_another_wrapper():
    stored = pickle.dumps(regressor(hiding, place="attribute", factor=2.0).initialize(X, y))
    model = regressor(lambda: pickle.loads(stored).model_).initialize(X, y)
    np.testing.assert_allclose(model.model_(X)[:, 0], 2 * X.sum(axis=1), atol=1e-5)


def test_eight_threads_predict_with_a_custom_layer():
    model = regressor(hiding, place="attribute", factor=2.0).initialize(X, y)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda shift: model.predict(X + shift), range(32)))
    np.testing.assert_array_equal(results, [model.predict(X + shift) for shift in range(32)])


class Columns(BaseEstimator):
    def fit(self, y):
        return self

    def transform(self, y):
        return [y[:, :1], y[:, 1:]]

    def inverse_transform(self, outputs):
        return np.hstack(outputs)

    def get_metadata(self):
        return {"n_outputs_expected_": 2}


class TwoHeads(KerasRegressor):
    def __init__(self, rate=0.2):
        super().__init__(epochs=20, verbose=0, random_state=0)
        self.rate = rate

    @property
    def feature_encoder(self):
        return FunctionTransformer(lambda X: [X[:, :1], X[:, 1:]])

    @property
    def target_encoder(self):
        return Columns()

    def _keras_build_fn(self, meta):
        inputs = [keras.Input((1,)), keras.Input((2,))]
        joined = layers.Concatenate()(inputs)
        model = keras.Model(
            inputs, [layers.Dense(1)(joined) for _ in range(meta["n_outputs_expected_"])]
        )
        model.compile(keras.optimizers.SGD(self.rate), ["mse", "mse"])
        return model


def test_a_subclass_with_several_inputs_and_outputs():
    targets = np.column_stack([y, -y])
    model = clone(TwoHeads().set_params(rate=0.1, validation_split=0.25))
    model.fit(X, targets, sample_weight=np.arange(64) % 3)
    assert model.rate == 0.1 and {"dense_loss", "val_dense_1_loss"} < model.history_.keys()
    assert reopened(model).score(X, targets) > 0.95


def test_texts_arrive_as_ids_with_their_vectors(tmp_path, monkeypatch):
    monkeypatch.setenv("SKDL_CACHE", str(tmp_path))
    (tmp_path / "vectors.txt").write_text("good 1 0\nfine 1 0\nbad 0 1\nfilm 0 0\n")
    words = SequenceVectorizer(vectors=tmp_path / "vectors.txt")
    tokens = words.fit_transform(["good film", "bad"] * 8)

    def build(meta):
        matrix = meta["embedding_matrix_"]
        embedding = layers.Embedding(meta["vocabulary_size_"], 2, weights=matrix, trainable=False)
        head = [layers.Conv1D(4, 1), layers.GlobalMaxPooling1D(), layers.Dense(1, "sigmoid")]
        return keras.Sequential(
            [keras.Input(meta["X_shape_"][1:], dtype="int32"), embedding, *head]
        )

    model = KerasClassifier(build, loss="binary_crossentropy", epochs=30, random_state=0, verbose=0)
    for rate in (0.01, 0.1):
        model.set_params(optimizer__learning_rate=rate).fit(tokens, ["+", "-"] * 8)
        np.testing.assert_array_equal(model.model_.get_weights()[0], tokens.embedding_matrix())
    new = words.transform(["fine film film film", "bad"])
    assert reopened(model).predict(new).tolist() == ["+", "-"]


def test_decision_function_takes_the_options_of_predict():
    class Counter(keras.callbacks.Callback):
        batches = 0

        def on_predict_batch_end(self, batch, logs=None):
            Counter.batches += 1

    network = keras.Sequential([keras.Input((3,)), layers.Dense(1, "sigmoid")])
    model = KerasClassifier(network, loss="binary_crossentropy", verbose=0).fit(X, y > 0)
    expected = model.decision_function(X)
    model.set_params(predict__batch_size=10, predict__steps=2)
    np.testing.assert_allclose(model.decision_function(X), expected[:20], atol=1e-4)
    assert len(model.decision_function(X, steps=3)) == 30
    model.set_params(predict__steps=None, predict__callbacks=[Counter()]).decision_function(X)
    assert Counter.batches == 7


@pytest.mark.parametrize("penalty", [keras.regularizers.L2(1), lambda w: ops.sum(w * w)])
def test_a_pickle_keeps_rules_that_were_set_on_a_variable(penalty):
    def build():
        model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
        kernel = model.layers[0].kernel
        kernel.constraint, kernel.regularizer = keras.constraints.NonNeg(), penalty
        return model

    original = regressor(build).fit(X, y)
    restored = reopened(original).partial_fit(X, y)
    assert restored.model_.get_weights()[0].min() >= 0
    np.testing.assert_allclose(
        restored.history_["loss"], original.partial_fit(X, y).history_["loss"], rtol=1e-5
    )


def test_a_later_format_is_refused():
    state = regressor(hiding).__getstate__() | {"_skdl_format": 999}
    with pytest.raises(ValueError, match="Upgrade skdl"):
        KerasRegressor().__setstate__(state)


SCRIPT = """
import pickle, numpy as np
from skdl.backend import keras
stock = keras.Optimizer.__reduce__, keras.Model.__reduce__
from skdl import KerasRegressor
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV
assert stock == (keras.Optimizer.__reduce__, keras.Model.__reduce__)
assert not hasattr(keras.Model, "__deepcopy__")

class Twice(keras.Layer):
    def call(self, x):
        return 2 * x

def build(shift=0):
    shifted = keras.layers.Lambda(lambda x: keras.ops.add(x, shift))
    return keras.Sequential([keras.Input((1,)), keras.layers.Dense(1), Twice(), shifted])

X = np.linspace(-1, 1, 8)[:, None]
model = KerasRegressor(build, loss="mse", verbose=0, random_state=0)
search = GridSearchCV(model, {"shift": [0, 99]}, cv=2, n_jobs=2, error_score="raise")
assert search.fit(X, X[:, 0] + 99).best_params_ == {"shift": 99}
with open("model.pickle", "wb") as file:
    pickle.dump((search.best_estimator_, X, search.predict(X)), file)
"""


@pytest.mark.slow
def test_a_scripts_model_runs_in_workers_and_opens_without_the_script(tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("PYTHONPATH", str(Path(skdl.__file__).parents[1]))
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    model, rows, expected = pickle.loads((tmp_path / "model.pickle").read_bytes())
    np.testing.assert_allclose(model.predict(rows), expected, 1e-6)


def test_a_stock_model_predicts_without_its_build_functions_module(tmp_path, monkeypatch):
    source = "import keras\ndef build(): return keras.Sequential([keras.layers.Dense(1)])"
    (tmp_path / "departed.py").write_text(source)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        model = regressor(__import__("departed").build).fit(X, y)
        data = pickle.dumps(model)
        del sys.modules["departed"]
    twin = pickle.loads(data)
    np.testing.assert_array_equal(twin.predict(X), model.predict(X))
    with pytest.raises(ImportError, match="departed"):
        twin.fit(X, y)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_scripts_build_function_may_name_types_that_were_never_imported():
    script = {"__name__": "__main__", "keras": keras}
    source = """
def build(meta: Mapping, *, units: Width = 2) -> Model:
    stack = [keras.Input(meta["X_shape_"][1:]), keras.layers.Dense(units), keras.layers.Dense(1)]
    return keras.Sequential(stack)
"""
    exec(source, script)
    rows = np.eye(4, dtype="float32")
    fitted = KerasRegressor(script["build"], loss="mse", verbose=0).fit(rows, rows[0])
    opened = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(opened.predict(rows), fitted.predict(rows))
    assert clone(opened).fit(rows, rows[0]).model_.layers[0].units == 2

"""Layers that a build function takes from outside itself do not leak from fit to fit."""

import functools
import pickle
import threading
import types

import numpy as np
import pytest

from skdl import KerasRegressor
from skdl.backend import keras
from tests.estimators.samples import run_python

layers = keras.layers
X = np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)
y = X[:, 0] - X[:, 1]


def regressor(model, **params):
    return KerasRegressor(model, loss="mse", random_state=0, verbose=0, **params)


def stack(*parts):
    return keras.Sequential([keras.Input((3,)), *parts])


class Holder(layers.Layer):
    """Keras cannot copy this, as its config would have to hold a class."""

    def __init__(self, kind):
        super().__init__()
        self.inner = kind(1)

    def get_config(self):
        raise NotImplementedError

    def call(self, x):
        return self.inner(x)


@pytest.mark.parametrize("shared", ["model", "base", "unbuilt layer"])
def test_every_fit_starts_from_the_same_weights(shared):
    base = layers.Dense(1) if shared == "unbuilt layer" else stack(layers.Dense(1))
    wrapper = regressor(lambda: base if shared == "model" else stack(base, layers.Dense(1)))
    untrained = wrapper.initialize(X, y).predict(X)
    before = base.get_weights()[0]
    first = wrapper.fit(X, y).predict(X)
    assert not np.allclose(first, untrained)
    np.testing.assert_array_equal(wrapper.fit(X, y).predict(X), first)
    np.testing.assert_array_equal(base.get_weights()[0], before)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(wrapper)).predict(X), first, 1e-5)


def test_a_shared_model_is_compiled_anew_for_each_candidate():
    model = stack(layers.Dense(1))
    for rate in (0.5, 0.25):
        fitted = regressor(lambda: model, optimizer__learning_rate=rate).fit(X, y)
        assert float(fitted.model_.optimizer.learning_rate) == rate


def test_the_function_is_called_once_and_in_the_callers_thread():
    threads = []

    def build():
        threads.append(threading.current_thread())
        return stack(layers.Dense(1, dtype="float32"))

    regressor(build).fit(X, y)
    assert threads == [threading.current_thread()]


def test_layers_that_cannot_be_copied_are_trained_once_or_shared_frozen():
    base = Holder(layers.Dense)
    wrapper = regressor(lambda: stack(base, layers.Dense(1)))
    assert wrapper.fit(X, y).model_.layers[0] is base
    with pytest.raises(ValueError, match="an earlier fit has trained"):
        wrapper.fit(X, y)
    base.trainable = False
    assert wrapper.fit(X, y).model_.layers[0] is base


def test_a_constructor_that_reads_a_shared_layer_is_refused():
    base = stack(layers.Dense(1))

    class Reader(keras.Model):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.base = base

        def call(self, x):
            return self.base(x)

    wrapper = regressor(lambda: Reader()).fit(X, y)
    with pytest.raises(ValueError, match="an earlier fit has trained"):
        wrapper.fit(X, y)


def test_a_function_that_changes_a_shared_model_is_refused():
    base = stack(*(layers.Dense(1) for _ in range(3)))

    def build():
        base.pop()
        return stack(base, layers.Dense(1, name="head"))

    with pytest.raises(ValueError, match="removes some"):
        regressor(build).fit(X, y)


def test_a_frozen_variable_stays_frozen_in_copies_and_pickles():
    base = stack(layers.Dense(1))
    base.layers[0].kernel.trainable = False
    fitted = regressor(lambda: base).fit(X, y)
    twin = pickle.loads(pickle.dumps(fitted))
    kernel, bias = twin.partial_fit(X, y).model_.get_weights()
    np.testing.assert_array_equal(kernel, base.get_weights()[0])
    np.testing.assert_allclose(bias, fitted.partial_fit(X, y).model_.get_weights()[1], 1e-5)
    assert bias != 0


@pytest.mark.parametrize("place", ["cache", "default", "class", "module", "tensor", "estimator"])
def test_layers_are_found_wherever_the_function_keeps_them(place):
    layer = layers.Dense(1, kernel_initializer="ones")
    cached = functools.cache(lambda: layers.Dense(1, kernel_initializer="ones"))
    inputs = keras.Input((3,))
    outputs, project = layer(inputs), types.ModuleType("project")
    project.layer = layer
    holder = type("Holder", (), {"layer": layer})
    earlier = regressor(lambda: stack(layers.Dense(1))).fit(X, y)
    functions = {
        "cache": lambda: stack(cached()),
        "default": lambda kept=(layer,): stack(*kept),
        "class": lambda: stack(holder.layer),
        "module": eval("lambda: stack(project.layer)", {"stack": stack, "project": project}),
        "tensor": lambda: keras.Model(inputs, outputs),
        "estimator": lambda: stack(*earlier.model_.layers),
    }
    first, second = (regressor(functions[place]).fit(X, y) for _ in range(2))
    assert first.history_ == second.history_
    assert (layer.get_weights()[0] == 1).all()


@pytest.mark.parametrize("network", ["stock", "not copyable"])
def test_an_outside_optimizer_starts_every_fit_afresh(network):
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.1, 4))

    def build():
        model = stack(layers.Dense(1) if network == "stock" else Holder(layers.Dense))
        model.compile(optimizer, "mse")
        return model

    first, second = (regressor(build, epochs=2).fit(X, y) for _ in range(2))
    assert first.history_ == second.history_
    assert int(pickle.loads(pickle.dumps(first)).model_.optimizer.iterations) == 4
    assert not optimizer.built


def seeded(units=1, **settings):
    return layers.Dense(units, kernel_initializer=keras.initializers.HeNormal(units), **settings)


class Forgetful(layers.Layer):
    def __init__(self, activation=None, **settings):
        super().__init__(**settings)
        self.inner = layers.Activation(activation or "linear")

    def get_config(self):
        return {"name": self.name}

    def call(self, x):
        return self.inner(x)


def program(trait):
    """A compiled model and its callbacks, with a trait that a config does not show."""
    first, last, twice = seeded(3, name="first"), seeded(name="last"), seeded(3)
    optimizer, settings, callbacks = keras.optimizers.SGD(0.01, weight_decay=1), {}, []
    middle = {
        "dropout": lambda: [layers.Dropout(0.5, seed=1), layers.Lambda(keras.ops.tanh)],
        "nested": lambda: [stack(twice), stack(twice)],
        "config": lambda: [Forgetful("tanh")],
        "closure": lambda: [layers.Lambda(lambda x: x * first.bias + x, output_shape=(3,))],
    }
    model = stack(first, *middle.get(trait, list)(), last)
    if trait == "dropout":
        model(X, training=True)  # moves the seed on
        callbacks = [keras.callbacks.TerminateOnNaN()]  # only Keras's own fit draws Keras's masks
    elif trait == "exclusions":
        optimizer.exclude_from_weight_decay([first.kernel], ["bias"])
    elif trait == "rules":
        first.kernel.constraint = keras.constraints.NonNeg()
        last.kernel.regularizer = keras.regularizers.L2(1)
    elif trait == "own rule":
        last.kernel.regularizer = lambda w: keras.ops.sum(w * w)
    elif trait == "paths":
        chosen = {last.kernel.path: optimizer}
        optimizer = keras.optimizers.MultiOptimizer(
            keras.optimizers.OptimizerMap(keras.optimizers.SGD(0.0), chosen)
        )
    elif trait == "held layer":
        callbacks = [at_epoch_end(lambda: last.bias.assign([5.0]))]
    elif trait == "held variable":
        weight = keras.Variable(1.0, trainable=False)
        settings = {"loss_weights": [weight]}
        callbacks = [at_epoch_end(lambda: weight.assign(0.1))]
    model.compile(optimizer, "mse", jit_compile=False, **settings)  # XLA draws other masks
    return model, callbacks


def at_epoch_end(action):
    return keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: action())


COPIED = ["dropout", "exclusions", "paths", "rules"]
TRAINED_IN_PLACE = ["own rule", "nested", "config", "closure", "held layer", "held variable"]


@pytest.mark.parametrize("trait", COPIED + TRAINED_IN_PLACE)
def test_an_outside_model_trains_as_it_does_in_keras(trait):
    if trait == "held variable" and keras.config.backend() == "jax":
        pytest.skip("Keras on JAX compiles a variable that is not the model's as a constant")
    how = {"epochs": 2, "shuffle": False}
    expected, callbacks = program(trait)
    expected.fit(X, y, callbacks=callbacks, verbose=0, **how)
    model, callbacks = program(trait)
    fitted = regressor(lambda: model, callbacks=callbacks, **how).fit(X, y)
    assert (fitted.model_ is not model) == (trait in COPIED)
    for weight, wanted in zip(fitted.model_.get_weights(), expected.get_weights(), strict=True):
        np.testing.assert_allclose(weight, wanted, atol=1e-5)


def test_a_pickle_keeps_exclusions_from_weight_decay():
    fitted = regressor(lambda: program("exclusions")[0]).fit(X, y)
    twin = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_allclose(
        twin.partial_fit(X, y).predict(X), fitted.partial_fit(X, y).predict(X), atol=1e-5
    )


@pytest.mark.parametrize(
    ("trait", "message"), [("held layer", "self.model"), ("own rule", "build function")]
)
def test_a_model_parameter_is_refused_where_its_copy_would_train_otherwise(trait, message):
    model, callbacks = program(trait)
    with pytest.raises(ValueError, match=message):
        regressor(model, callbacks=callbacks).fit(X, y)


def test_automatic_names_start_again_and_chosen_ones_stay():
    def build():
        model = stack(layers.Dense(1, "sigmoid"))
        chosen = keras.metrics.Precision(thresholds=0.9, name="precision_1")
        model.compile("sgd", "mse", metrics=[keras.metrics.AUC(), keras.metrics.AUC(), chosen])
        return model

    for _ in range(3):
        keras.metrics.Precision()
        wrapper = regressor(build).fit(X, y > 0)
        assert wrapper.history_.keys() == {"loss", "auc", "auc_1", "precision_1"}


SCOPES = """
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras, numpy as np
from skdl import KerasRegressor

X = np.random.default_rng(0).normal(size=(64, 3))
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

def build(scope):
    with scope():
        dense = keras.layers.Dense(1, kernel_initializer="ones")
        return keras.Sequential([keras.Input((3,)), dense])

def fit(function):
    return KerasRegressor(function, loss="mse", random_state=0, verbose=0).fit(X, X[:, 0])

outside = build(strategy.scope)
plain = fit(lambda: build(lambda: tf.device("CPU:0")))
for fitted in (fit(lambda: build(strategy.scope)), fit(lambda: outside)):
    assert fitted.model_.distribute_strategy is strategy and fitted.model_ is not outside
    np.testing.assert_allclose(fitted.predict(X), plain.predict(X), atol=1e-4)
placed = fit(lambda: build(lambda: keras.device("cpu:1")))
assert placed.model_.weights[0].value.device.endswith("CPU:1")
np.testing.assert_allclose(placed.predict(X), plain.predict(X), atol=1e-4)
"""


@pytest.mark.skipif(keras.config.backend() != "tensorflow", reason="needs tf.distribute")
@pytest.mark.slow
def test_a_scope_in_the_build_function_is_honoured():
    run_python(SCOPES)


def test_a_prediction_keeps_the_averaged_weights_that_early_stopping_restored():
    swap = keras.callbacks.SwapEMAWeights(swap_on_epoch=True)
    stop = keras.callbacks.EarlyStopping("loss", min_delta=1e9, restore_best_weights=True)
    optimizer = keras.optimizers.SGD(0.1, use_ema=True)
    wrapper = regressor(
        lambda: stack(layers.Dense(1)), optimizer=optimizer, callbacks=[swap, stop], epochs=9
    ).fit(X, y)
    kernel, bias = wrapper.model_.get_weights()
    np.testing.assert_allclose(wrapper.predict(X), (X @ kernel + bias).ravel(), atol=1e-5)

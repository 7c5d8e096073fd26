"""Layers that a build function takes from outside itself do not leak from fit to fit."""

import functools
import pickle

import numpy as np
import pytest

from skdl import KerasRegressor
from skdl.backend import keras

pytestmark = pytest.mark.filterwarnings("error:The build function returned")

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


@pytest.mark.parametrize(("dtype", "calls"), [(None, 1), ("float32", 2)])
def test_new_layers_are_trained_as_they_are(dtype, calls):
    made = []

    def build():
        made.append(stack(layers.Dense(1, dtype=dtype)))
        return made[-1]

    assert regressor(build).fit(X, y).model_ is made[0]
    assert len(made) == calls


def test_shared_layers_that_cannot_be_copied_are_refused_unless_frozen():
    base = Holder(layers.Dense)
    wrapper = regressor(lambda: stack(base, layers.Dense(1)))
    with pytest.raises(ValueError, match="made outside it"):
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

    with pytest.raises(ValueError, match="a constructor of yours"):
        regressor(lambda: Reader()).fit(X, y)


def test_a_function_that_changes_a_shared_model_is_refused():
    base = stack(*(layers.Dense(1) for _ in range(3)))

    def build():
        base.pop()
        return stack(base, layers.Dense(1, name="head"))

    with pytest.raises(ValueError, match="removes some"):
        regressor(build).fit(X, y)


def test_a_function_that_works_only_once_is_fitted(tmp_path):
    def build():
        (tmp_path / "logs").mkdir()
        return stack(layers.Dense(1, dtype="float32"))

    assert len(regressor(build).fit(X, y).history_["loss"]) == 1


def test_a_frozen_variable_stays_frozen_in_copies_and_pickles():
    base = stack(layers.Dense(1))
    base.layers[0].kernel.trainable = False
    fitted = regressor(lambda: base).fit(X, y)
    twin = pickle.loads(pickle.dumps(fitted))
    kernel, bias = twin.partial_fit(X, y).model_.get_weights()
    np.testing.assert_array_equal(kernel, base.get_weights()[0])
    np.testing.assert_allclose(bias, fitted.partial_fit(X, y).model_.get_weights()[1], 1e-5)
    assert bias != 0


def test_a_second_call_does_not_change_the_initial_weights():
    class Late(layers.Layer):
        def build(self, shape):
            self.inner = layers.Dense(1)
            self.inner.build(shape)

        def call(self, x):
            return self.inner(x)

    def predictions(dtype):
        wrapper = regressor(lambda: keras.Sequential([layers.Dense(2, dtype=dtype), Late()]))
        return wrapper.initialize(X, y).predict(X)

    np.testing.assert_array_equal(predictions("float32"), predictions(None))


def test_a_function_that_caches_its_layers_is_reported():
    cached = functools.cache(lambda: layers.Dense(1))
    wrapper = regressor(lambda: stack(cached())).fit(X, y)
    with pytest.warns(UserWarning, match="an earlier fit has trained"):
        wrapper.fit(X, y)

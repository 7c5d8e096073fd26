import numpy as np
import pytest

from skdl import engine
from skdl.backend import keras, ops
from skdl.engine import Plan, Ragged, Rows, cache
from skdl.engine.data import take
from skdl.engine.drivers import COMPILES, driver
from skdl.networks import Body, Head, Tokens, convolutional_network, recurrent_network

RNG = np.random.default_rng(0)
WORDS, HEAD = Tokens(50, 4, True), Head(3, "softmax")
LENGTHS = [0, 1, 40, *RNG.integers(0, 9, 30)]
TEXTS = Ragged(RNG.integers(1, 50, sum(LENGTHS)), np.cumsum([0, *LENGTHS]), max(LENGTHS))
SERIES = RNG.normal(size=(33, 6, 2))


def cnn(source, shape, pooling):
    body = Body((5, 4), "relu", 0.0, True, seed=0)
    return convolutional_network(source, body, HEAD, shape=shape, kernel_size=4, pooling=pooling)


def rnn(source, shape, cell, pooling):
    body = Body((5,), "tanh", 0.0, False, seed=0)
    return recurrent_network(
        source, body, HEAD, shape=shape, cell=cell, bidirectional=True, pooling=pooling
    )


def from_keras(model, x):
    return ops.convert_to_numpy(model(take(x, np.arange(x.shape[0]))))


@pytest.mark.skipif(COMPILES and not driver.on_cpu(), reason="a GPU predicts by itself")
@pytest.mark.parametrize(
    ("build", "x"),
    [
        (lambda: cnn(WORDS, None, "max"), TEXTS),
        (lambda: cnn(WORDS, None, "mean"), TEXTS),
        (lambda: rnn(WORDS, None, "lstm", "last"), TEXTS),
        (lambda: rnn((6, 2), (6, 2), "gru", "mean"), SERIES),
    ],
    ids=["text-cnn-max", "text-cnn-mean", "text-lstm", "series-gru"],
)
def test_sequence_networks_predict_in_blocks_without_compiling(build, x, monkeypatch):
    model = build()
    model.set_weights([RNG.uniform(-1, 1, w.shape) + (w.min() == 1) for w in model.get_weights()])
    before, expected = cache.compilations(), from_keras(model, x)
    np.testing.assert_allclose(engine.predict(model, x), expected, atol=1e-5)
    monkeypatch.setattr("skdl.engine.host.forward._block_rows", lambda *_: 2)
    np.testing.assert_allclose(engine.predict(model, x), expected, atol=1e-5)
    assert cache.compilations() == before


@pytest.mark.skipif(not COMPILES, reason="this back end uses Keras's fit")
@pytest.mark.parametrize(
    ("build", "x"),
    [(lambda: rnn(WORDS, None, "rnn", "max"), TEXTS), (lambda: cnn((6, 2), (6, 2), "max"), SERIES)],
    ids=["text-rnn", "series-cnn"],
)
def test_the_routes_of_a_gpu_give_the_same_result(build, x, monkeypatch):
    def predictions():
        model = build()
        model.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy")
        engine.train(model, Rows(x, np.arange(33) % 3), Plan(epochs=2, batch_size=7, seed=0))
        return engine.predict(model, x)

    expected = predictions()
    monkeypatch.setattr(cache, "_idle", type(cache._idle)())
    monkeypatch.setattr(driver, "on_cpu", lambda: False)
    np.testing.assert_allclose(predictions(), expected, atol=1e-5)

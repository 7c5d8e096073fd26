import tracemalloc

import numpy as np
import pytest

from skdl import engine
from skdl.backend import keras, ops
from skdl.engine import Plan, Ragged, Rows, programs
from skdl.engine.drivers import COMPILES, driver
from skdl.graph.rows import take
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
    before, expected = programs.compilations(), from_keras(model, x)
    np.testing.assert_allclose(engine.predict(model, x), expected, atol=1e-5)
    monkeypatch.setattr("skdl.graph.host._budget", lambda *_: 200)
    monkeypatch.setattr("skdl.graph.threads._FEWEST_BLOCKS", 2)
    np.testing.assert_allclose(engine.predict(model, x), expected, atol=1e-5)
    assert programs.compilations() == before


@pytest.mark.filterwarnings("ignore:Layer .* with a mask attached")
@pytest.mark.parametrize(
    "layers",
    [
        lambda: [keras.layers.Reshape((-1, 1)), keras.layers.SimpleRNN(2)],
        lambda: [keras.layers.Reshape((-1, 2)), keras.layers.GlobalAveragePooling1D()],
        lambda: [keras.layers.ReLU(max_value=0.0)],
    ],
    ids=["second-recurrence", "second-pooling", "capped-relu"],
)
def test_layers_after_the_text_is_pooled_give_the_result_of_keras(layers):
    encoder = [keras.layers.Embedding(50, 4, mask_zero=True), keras.layers.GRU(6)]
    model = keras.Sequential([keras.Input((None,)), *encoder, *layers()])
    np.testing.assert_allclose(engine.predict(model, TEXTS), from_keras(model, TEXTS), atol=1e-6)


@pytest.mark.parametrize("first", [ops.nan_to_num, lambda x: x], ids=["mended", "only-flattened"])
def test_missing_values_fare_as_in_keras(first):
    source, x = keras.Input((6, 2)), np.where(SERIES > 1, np.nan, SERIES)
    model = keras.Model(source, keras.layers.Flatten()(first(source)))
    np.testing.assert_allclose(engine.predict(model, x), from_keras(model, x), atol=1e-6)


def test_a_dense_layer_over_long_series_needs_little_memory():
    x = np.ones((500, 500, 1), np.float32)
    layers = [keras.layers.Dense(64), keras.layers.GlobalAveragePooling1D()]
    model = keras.Sequential([keras.Input(x.shape[1:]), *layers])
    engine.predict(model, x[:64])
    tracemalloc.start()
    engine.predict(model, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 * x.nbytes / 10


def test_many_outputs_need_little_more_memory_than_the_result():
    x, first = np.ones((10_000, 4), np.float32), keras.layers.UnitNormalization()
    model = keras.Sequential([keras.Input((4,)), first, keras.layers.Dense(1000, "softmax")])
    engine.predict(model, x[:1100])
    tracemalloc.start()
    result = engine.predict(model, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * result.nbytes


@pytest.mark.skipif(not COMPILES, reason="this back end uses Keras's fit")
@pytest.mark.parametrize(
    ("build", "x"),
    [(lambda: rnn(WORDS, None, "rnn", "max"), TEXTS), (lambda: cnn((6, 2), (6, 2), "max"), SERIES)],
    ids=["text-rnn", "series-cnn"],
)
@pytest.mark.slow
def test_the_routes_of_a_gpu_give_the_same_result(build, x, monkeypatch):
    def predictions():
        model = build()
        model.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy")
        engine.train(model, Rows(x, np.arange(33) % 3), Plan(epochs=2, batch_size=7, seed=0))
        return engine.predict(model, x)

    expected = predictions()
    monkeypatch.setattr("skdl.engine.inference.MUCH_WORK", 0)
    monkeypatch.setattr("skdl.engine.inference._CPU_BATCH", 8)
    monkeypatch.setattr(driver, "on_cpu", lambda: False)
    np.testing.assert_allclose(predictions(), expected, atol=1e-5)


@pytest.mark.skipif(keras.config.backend() != "tensorflow", reason="TensorFlow's own kernels")
def test_many_images_are_predicted_on_the_back_end(monkeypatch):
    model, images = cnn((6, 5, 2), (6, 5, 2), "flatten"), RNG.normal(size=(70, 6, 5, 2))
    expected = engine.predict(model, images)
    monkeypatch.setattr("skdl.engine.inference.MUCH_WORK", 0)
    monkeypatch.setattr("skdl.engine.routes._LARGE_PATCHES", 0)
    monkeypatch.delattr("skdl.engine.inference.run_on_host")
    np.testing.assert_allclose(engine.predict(model, images), expected, atol=1e-5)


def test_a_very_deep_model_is_still_read(monkeypatch):
    source = top = keras.Input((2,))
    for _ in range(300):
        top = top + 1.0
    monkeypatch.delattr("skdl.engine.inference._keras_forward")
    assert engine.predict(keras.Model(source, top), np.zeros((1, 2))).tolist() == [[300, 300]]

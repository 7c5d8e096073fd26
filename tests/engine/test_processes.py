"""Situations that need a process of their own: forks, and other devices."""

import subprocess
import sys
import textwrap

import pytest

from skdl.backend import keras

pytestmark = pytest.mark.slow

BACKEND = keras.config.backend()
PRELUDE = """
import numpy as np
from skdl import engine
from skdl.backend import keras

X = np.random.default_rng(0).normal(size=(16, 6, 2)).astype("float32")

def network(layer):
    head = [keras.layers.Flatten(), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((6, 2)), layer, *head])
    model.compile("sgd", "mse")
    return model

def fit(model):
    engine.train(model, engine.Rows(X, X[:, 0, :1]), engine.Plan(epochs=1, batch_size=8, seed=0))
    return model
"""


def run(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.split()


@pytest.mark.skipif(sys.platform != "linux" or BACKEND == "torch", reason="forks a compiler")
def test_a_forked_child_works_or_names_spawn():
    before, *after = run("""
        import multiprocessing
        from skdl import DenseRegressor

        def new_fit():
            DenseRegressor(units=3, epochs=1).fit(X[:, 0], X[:, 1, 0])

        def attempt(job):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try:
                    pool.apply_async(job).get(120)
                    print("works", flush=True)
                except RuntimeError as error:
                    print("spawn" if "spawn" in str(error) else "other", flush=True)

        def more_training():
            fit(model)

        def prediction():
            engine.predict(model, X)

        attempt(new_fit)
        model = fit(network(keras.layers.AveragePooling1D(2)))
        for job in (new_fit, more_training, prediction):
            attempt(job)
    """)
    assert before == "works"  # the back end had not started
    assert len(after) == 3
    assert set(after) <= {"works", "spawn"}


@pytest.mark.skipif(BACKEND == "torch", reason="it always uses Keras's fit")
def test_a_model_on_another_device_is_trained_there_by_keras():
    assert run("""
        if keras.config.backend() == "jax":
            import jax
            jax.config.update("jax_num_cpu_devices", 2)
            place = lambda variable: variable.value.devices()
        else:
            import tensorflow as tf
            two = [tf.config.LogicalDeviceConfiguration()] * 2
            tf.config.set_logical_device_configuration(tf.config.list_physical_devices()[0], two)
            place = lambda variable: variable.value.device

        with keras.device("cpu:1"):
            model = network(keras.layers.Dense(2))
        stock_fit, before = keras.Model.fit, place(model.weights[0])
        keras.Model.fit = lambda *given, **options: print("keras") or stock_fit(*given, **options)
        print(before != place(keras.Variable(np.zeros(1))), len(engine.predict(fit(model), X)))

        if keras.config.backend() == "tensorflow":
            with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
                model = network(keras.layers.AveragePooling1D(2))
            keras.Model.fit = stock_fit
            np.testing.assert_allclose(engine.predict(fit(model), X), model(X), atol=1e-5)
    """) == ["keras", "True", "16"]


@pytest.mark.skipif(BACKEND != "tensorflow", reason="only TensorFlow's XLA lacks cuDNN")
def test_no_cudnn_operation_is_compiled_by_xla():
    traced = run("""
        import tensorflow as tf

        # Keras and skdl are told of a GPU, and cuDNN's operation reports where it is traced.
        real = tf.config.list_logical_devices
        tf.config.list_logical_devices = lambda kind=None: real("CPU" if kind == "GPU" else kind)

        def cudnn(**arguments):
            print("xla" if tf.__internal__.get_enclosing_xla_context() else "plain")
            raise NotImplementedError  # on which Keras uses ordinary operations

        tf.raw_ops.CudnnRNNV3 = tf.raw_ops.CudnnRNN = cudnn
        tf.function(keras.layers.LSTM(2), jit_compile=True).get_concrete_function(X)
        print("skdl")
        for kind in (keras.layers.LSTM, keras.layers.GRU):
            engine.predict(fit(network(kind(2))), X)
    """)
    start = traced.index("skdl")
    assert "xla" in traced[:start]  # the simulation works
    assert "xla" not in traced[start:]

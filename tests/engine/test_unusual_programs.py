"""Programs for which a short cut would be wrong train and predict as they do in Keras."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from skdl import engine
from skdl.backend import keras, ops, private_random_state
from skdl.engine import Plan, Rows

layers, optimizers = keras.layers, keras.optimizers
RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 4)).astype("float32")
Y = X[:, :2] - X[:, 2:]
SERIES = X[..., None]
TENSORFLOW = keras.config.backend() == "tensorflow"


def compiled(*stack, shape=(4,), optimizer="sgd", loss="mse", batch_size=None, **options):
    model = keras.Sequential([keras.Input(shape, batch_size), *stack])
    model.compile(optimizer, loss, **options)
    return model


def seeded(build):
    with private_random_state(0):
        return build()


def compare(build, x=X, y=Y, batch_size=8, listeners=list, tolerance=1e-4):
    """Train two models through the engine, and expect of each what Keras gives."""
    expected = seeded(build)
    wanted = expected.fit(
        x, y, batch_size, 2, 0, listeners(), validation_data=(x, y), shuffle=False
    ).history
    predicted = expected.predict(x, batch_size, verbose=0).astype("float32")
    for _ in range(2):
        model = seeded(build)
        plan = Plan(epochs=2, batch_size=batch_size, seed=0, shuffle=False, callbacks=listeners())
        history = engine.train(model, Rows(x, y), plan, Rows(x, y)).history
        assert history.keys() == wanted.keys()
        for name, values in wanted.items():
            np.testing.assert_allclose(history[name], values, rtol=tolerance, err_msg=name)
        for found, weight in zip(model.get_weights(), expected.get_weights(), strict=True):
            np.testing.assert_allclose(found, weight, atol=tolerance)
        found = engine.predict(model, x)
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, predicted, atol=tolerance)


@pytest.fixture
def keras_fits(monkeypatch):
    """The models that went through Keras's `fit`."""
    models, fit = [], keras.Model.fit

    def noting(self, *arguments, **options):
        models.append(self)
        return fit(self, *arguments, **options)

    monkeypatch.setattr(keras.Model, "fit", noting)
    return models


class Reset(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.model.layers[0].reset_state()


@pytest.mark.parametrize(("batch_size", "listeners"), [(4, list), (1, lambda: [Reset()])])
@pytest.mark.slow
def test_a_stateful_layer(batch_size, listeners):
    def build():
        recurrent = layers.SimpleRNN(2, stateful=True)
        return compiled(recurrent, shape=(4, 1), batch_size=batch_size)

    compare(build, SERIES, batch_size=batch_size, listeners=listeners)


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"metrics": [keras.metrics.PearsonCorrelation(axis=0)]},
        lambda: {"loss": keras.losses.CosineSimilarity(axis=0)},
    ],
    ids=["metric", "loss"],
)
@pytest.mark.slow
def test_looking_across_rows(options):
    compare(lambda: compiled(layers.Dense(2), **options()))


def test_an_ignored_class():
    def build():
        loss = keras.losses.SparseCategoricalCrossentropy(ignore_class=2)
        return compiled(layers.Dense(3, "softmax"), loss=loss)

    compare(build, y=np.arange(20) % 3)


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: optimizers.MultiOptimizer(
            optimizers.OptimizerMap(optimizers.SGD(0.001), {".*part_a.*": optimizers.SGD(0.2)})
        ),
        lambda: optimizers.Muon(0.05, exclude_layers=["part_a"]),
    ],
    ids=["multi", "muon"],
)
@pytest.mark.slow
def test_an_optimizer_that_goes_by_names(optimizer, order):
    def build():
        stack = [layers.Dense(2, name=f"part_{letter}") for letter in order]
        return compiled(*stack, optimizer=optimizer())

    compare(build)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.slow
def test_mixed_precision(policy):
    def build():
        # The first steps overflow in float16, and are skipped.
        optimizer = optimizers.LossScaleOptimizer(optimizers.SGD(0.1), 2.0**18, 2)
        return compiled(layers.Dense(2, dtype=policy), optimizer=optimizer)

    compare(build, tolerance=0.03)


def test_averaged_weights_outlast_a_prediction():
    model = compiled(layers.Dense(2), optimizer=optimizers.SGD(use_ema=True))
    engine.train(model, Rows(X, Y), Plan(epochs=1, batch_size=8, seed=0))
    model.predict(X, verbose=0)
    np.testing.assert_array_equal(model.optimizer.variables[-1].numpy(), model.get_weights()[-1])


def test_several_steps_an_execution_stay_within_their_epoch():
    def build():
        return compiled(layers.UnitNormalization(), layers.Dense(2), steps_per_execution=2)

    compare(build, listeners=lambda: [keras.callbacks.TerminateOnNaN()])


def test_a_restored_backup_goes_on_with_the_same_batches(tmp_path):
    def fit(*listeners):
        model = seeded(lambda: compiled(layers.Dense(2)))
        engine.train(model, Rows(X, Y), Plan(epochs=3, batch_size=8, seed=0, callbacks=listeners))
        return model.get_weights()[0]

    backup = keras.callbacks.BackupAndRestore(tmp_path / "backup")
    with pytest.raises(ZeroDivisionError):
        fit(backup, keras.callbacks.LambdaCallback(on_epoch_begin=lambda at, _: 1 / (2 - at)))
    np.testing.assert_allclose(fit(backup), fit(), atol=1e-5)


@pytest.mark.skipif(not TENSORFLOW, reason="TensorFlow's strategies")
@pytest.mark.slow
def test_a_strategy_scope(keras_fits):
    import tensorflow as tf

    strategy = tf.distribute.MirroredStrategy(["CPU:0"])

    def build():
        with strategy.scope():
            return compiled(layers.Dense(2), metrics=["mae"])

    compare(build)
    assert len(keras_fits) == 3


@pytest.mark.parametrize("names_y", [False, True])
def test_a_fit_with_arguments_of_its_own(names_y):
    seen = []

    class Open(keras.Sequential):
        def fit(self, *arguments, note, **options):
            seen.append(note)
            return super().fit(*arguments, **options)

    class Named(keras.Sequential):
        def fit(self, x, y, note, **options):
            seen.append(note if np.array_equal(y, x[:, :2] - x[:, 2:]) else None)
            return super().fit(x, y, **options)

    model = (Named if names_y else Open)([keras.Input((4,)), layers.Dense(2)])
    model.compile("sgd", "mse")
    plan = Plan(epochs=2, batch_size=8, seed=0, keras_options={"note": "passed"})
    history = engine.train(model, Rows(X, Y), plan, Rows(X, Y)).history
    assert (seen, len(history["val_loss"]), int(model.optimizer.iterations)) == (["passed"], 2, 6)


@pytest.mark.skipif(keras.config.backend() == "torch", reason="it always uses Keras's fit")
def test_a_kernel_of_rank_three_is_compiled(keras_fits):
    def build():
        einsum = layers.EinsumDense("ab,bcd->acd", (2, 3))
        return compiled(einsum, layers.Flatten(), layers.Dense(2))

    compare(build)
    assert len(keras_fits) == 1


def with_lora(model):
    model.layers[0].enable_lora(2)
    model.layers[0].lora_kernel_b.assign(ops.ones((2, 3)))


@pytest.mark.parametrize("last", [layers.Activation, layers.Lambda])
@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.quantize("int8"),
        with_lora,
        lambda model: setattr(model.layers[0], "activation", keras.activations.relu),
    ],
    ids=["quantize", "lora", "activation"],
)
@pytest.mark.filterwarnings("ignore:.*quantize")
def test_predictions_follow_a_changed_model(change, last):
    model = seeded(lambda: compiled(layers.Dense(3), last(keras.activations.tanh)))
    before = engine.predict(model, X)
    change(model)
    wanted = ops.convert_to_numpy(model(X))
    assert np.abs(wanted - before).max() > 1e-3
    np.testing.assert_allclose(engine.predict(model, X), wanted, atol=1e-5)


def test_a_layer_that_looks_across_rows_predicts_in_batches_as_large_as_in_keras():
    model = compiled(layers.Lambda(lambda x: x - ops.mean(x, axis=0)))
    x = RNG.normal(size=(70, 4)).astype("float32")
    np.testing.assert_allclose(engine.predict(model, x), model.predict(x, verbose=0), atol=1e-5)


def joined(connect, **options):
    source = keras.Input((4,))
    model = keras.Model(source, layers.Dense(2)(connect(source)))
    model.compile("sgd", "mse", **options)
    return model


def nested_by_name(x):
    wide, deep = keras.Input((2,), name="wide"), keras.Input((2,), name="deep")
    inner = keras.Model([wide, deep], layers.Dense(3)(wide) + 5 * layers.Dense(3)(deep))
    return inner({"wide": x[:, :2], "deep": x[:, 2:]})


def penalized_attention(x):
    rows = layers.Reshape((2, 2))(x)
    attended = layers.MultiHeadAttention(1, 2, activity_regularizer="l2")(rows, rows)
    return layers.Flatten()(attended)


def cast_with_a_mask(x):
    masked = layers.Masking()(layers.Reshape((4, 1))(ops.relu(x) + np.float32([1, 0, 0, 0])))
    return layers.GlobalAveragePooling1D()(ops.cast(masked, "float32"))


def smoothly_enlarged(x):
    image = layers.Reshape((2, 2, 1))(layers.Dense(4)(x))
    return layers.Flatten()(layers.UpSampling2D(interpolation="bicubic")(image))


class Tracking(layers.Layer):
    def __init__(self):
        super().__init__()
        self.size = keras.metrics.Mean(name="size")

    def call(self, x):
        self.size.update_state(ops.abs(x))
        return x


@pytest.mark.parametrize(
    "connect",
    [
        nested_by_name,
        penalized_attention,
        cast_with_a_mask,
        smoothly_enlarged,
        pytest.param(
            lambda x: Tracking()(x),
            id="metric_in_a_layer",
            marks=pytest.mark.skipif(not TENSORFLOW, reason="Keras's own fit fails on it"),
        ),
        pytest.param(lambda x: layers.Multiply()([x, ops.ones((1, 4))]), id="merged_constant"),
    ],
)
@pytest.mark.slow
def test_a_graph_that_is_easily_misread(connect):
    compare(lambda: joined(connect))


def test_a_loss_object_as_a_metric():
    compare(lambda: compiled(layers.Dense(2), metrics=[keras.losses.MeanAbsoluteError(name="gap")]))


def test_a_sequential_model_that_ends_in_two_outputs():
    source = keras.Input((4,))
    heads = keras.Model(source, [layers.Dense(1)(source), layers.Dense(2)(source)])
    model = keras.Sequential([keras.Input((4,)), heads])
    for found, wanted in zip(engine.predict(model, X), model(X), strict=True):
        np.testing.assert_allclose(found, ops.convert_to_numpy(wanted), atol=1e-6)


@pytest.mark.skipif(not TENSORFLOW, reason="Keras on JAX refuses to draw without a seed")
def test_noise_without_a_seed_is_drawn_anew_in_a_threads_first_fit():
    def losses():
        noise = layers.Lambda(lambda x: x + keras.random.normal(ops.shape(x)), output_shape=(4,))
        model = compiled(noise, layers.Dense(2), optimizer=optimizers.SGD(0.0))
        plan = Plan(epochs=3, batch_size=20, seed=0, shuffle=False)
        return engine.train(model, Rows(X, Y), plan).history["loss"]

    with ThreadPoolExecutor(1) as thread:
        assert len(set(thread.submit(losses).result())) == 3


def test_memory_tells_metrics_apart_by_name(tmp_path):
    for name in ("first", "second"):
        metrics = [keras.metrics.MeanAbsoluteError(name=name)]
        model = seeded(lambda metrics=metrics: compiled(layers.Dense(2), metrics=metrics))
        plan = Plan(epochs=1, batch_size=8, seed=0)
        assert list(engine.train(model, Rows(X, Y), plan, memory=tmp_path).history) == [
            "loss",
            name,
        ]

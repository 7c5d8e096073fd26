import copy
import gc
import weakref

import numpy as np
import pytest
from scipy import sparse

from skdl import engine
from skdl.backend import keras, private_random_state
from skdl.engine import Plan, Rows, programs
from skdl.engine.drivers import COMPILES
from skdl.engine.routes import can_compile
from skdl.graph.operations.activations import ACTIVATIONS

layers, callbacks = keras.layers, keras.callbacks
RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 4)).astype("float32")
Y = X[:, :1] - X[:, 1:2]
ROWS = Rows(X, Y)
compiled_only = pytest.mark.skipif(not COMPILES, reason="this back end uses Keras's fit")


def network(rate=0.05, dropout=0.2, activation="tanh", seed=0, **options):
    with private_random_state(seed):
        hidden = [layers.Dense(6, activation), layers.Dropout(dropout)]
        model = keras.Sequential([keras.Input((4,)), *hidden, layers.Dense(1)])
        model.compile(keras.optimizers.SGD(rate), "mse", **options)
    return model


def run(model=None, validation=None, rows=ROWS, **plan):
    model = model or network()
    plan = Plan(**{"epochs": 4, "batch_size": 16, "seed": 0, **plan})
    return model, engine.train(model, rows, plan, validation)


def same_weights(first, second):
    return all(map(np.array_equal, first.get_weights(), second.get_weights()))


@compiled_only
def test_rates_seeds_epochs_and_row_counts_share_a_program():
    first, _ = run()
    before = programs.compilations()
    other, _ = run(network(rate=0.01, seed=1), rows=ROWS.subset(np.arange(33)), epochs=2, seed=5)
    again, _ = run()
    assert programs.compilations() == before
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_functions_with_a_stock_name_are_told_apart():
    def scaled(factor):
        def tanh(x):
            return factor * keras.ops.tanh(x)

        return tanh

    stock, _ = run()
    half, _ = run(network(activation=scaled(0.5)))
    assert not same_weights(stock, half)
    np.testing.assert_allclose(engine.predict(half, X), half.predict_on_batch(X), atol=1e-6)


def test_precisions_share_no_program():
    def loss(policy):
        layer = layers.Dense(1, kernel_initializer="ones", dtype=policy)
        model = keras.Sequential([keras.Input((4,)), layer])
        model.compile("sgd", "mse")
        return run(model, epochs=1)[1].history["loss"][0]

    single, half = loss("float32"), loss("mixed_bfloat16")
    assert single != half == pytest.approx(single, rel=0.05)


@pytest.mark.parametrize(
    "watcher",
    [{}, {"callbacks": [callbacks.Callback()]}, {"on_epoch": lambda logs, update: update()}],
    ids=["alone", "callback", "listener"],
)
def test_early_stopping_also_restores_the_rows_that_only_decay(watcher):
    x = sparse.csr_array(np.pad(X, [(0, 0), (0, 200)]))
    with private_random_state(0):
        model = keras.Sequential([keras.Input((204,)), layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.05, weight_decay=1.0), "mse")
    unused = model.get_weights()[0][4:]
    _, progress = run(model, Rows(x, -Y), Rows(x, Y), patience=2, **watcher)
    assert (progress.best_epoch, progress.epochs) == (1, 3)
    np.testing.assert_allclose(model.get_weights()[0][4:], unused * 0.95**4, rtol=1e-5)


def test_a_layer_changed_after_it_was_built():
    model = network()
    model.layers[1].rate = 0.0
    expected, _ = run(network(dropout=0.0))
    model.set_weights(network(dropout=0.0).get_weights())
    np.testing.assert_allclose(run(model)[0].get_weights()[0], expected.get_weights()[0], atol=1e-5)


def test_weight_decay_exclusions_are_honoured():
    model = network()
    model.compile(keras.optimizers.SGD(1e-9, weight_decay=1e8), "mse")
    first, last = model.layers[0].kernel, model.layers[-1].kernel
    model.optimizer.exclude_from_weight_decay([first])
    before = first.numpy(), last.numpy()
    run(model)
    np.testing.assert_allclose(first.numpy(), before[0], atol=1e-6)
    np.testing.assert_allclose(last.numpy(), before[1] * 0.9**16, atol=1e-5)


def test_chunk_size_changes_nothing(monkeypatch):
    whole, expected = run()
    monkeypatch.setattr("skdl.engine.session._step_limit", lambda _: [1])
    monkeypatch.setattr("skdl.engine.session._FEWEST_STEPS", 1)
    monkeypatch.setattr("skdl.engine.session._SECONDS_PER_CALL", 0)
    stepwise, progress = run()
    assert same_weights(whole, stepwise)
    assert progress.history == expected.history


def test_epoch_callbacks_see_and_steer_the_model():
    seen = []

    class Watcher(callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            seen.append(self.model.get_weights()[0])
            self.model.stop_training = epoch == 2

    freeze = callbacks.LearningRateScheduler(lambda epoch, rate: rate if epoch < 1 else 0.0)
    plan = Plan(epochs=9, batch_size=16, seed=0, callbacks=[freeze, Watcher()])
    assert can_compile(network(), [ROWS], plan) == COMPILES
    model, progress = run(**vars(plan))
    assert progress.history["learning_rate"] == pytest.approx([0.05, 0, 0])
    assert same_weights(model, run(epochs=1)[0])
    np.testing.assert_array_equal(seen[0], model.get_weights()[0])


@pytest.mark.parametrize("options", [{"cosine": True}, {"patience": 1}])
def test_a_batch_callback_goes_through_keras_with_the_same_result(options):
    steps = []
    counter = callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: steps.append(step))
    common = {
        "validation": Rows(X, -Y),
        "target_units": (np.float32([5]), np.float32([100])),
        **options,
    }
    models = [network(dropout=0.0, metrics=["mae"]) for _ in range(2)]
    _, expected = run(models[0], **common)
    _, progress = run(models[1], callbacks=[counter], **common)
    assert steps == [0, 1, 2, 3] * progress.epochs
    assert progress.epochs == (2 if "patience" in options else 4)
    assert progress.history["mae"][0] > 10
    for name, values in expected.history.items():
        assert progress.history[name] == pytest.approx(values, rel=1e-4)
    np.testing.assert_allclose(*(model.get_weights()[0] for model in models), atol=1e-5)


def test_several_inputs_and_outputs_go_through_keras_with_the_same_result():
    histories = []
    for listeners in ([], [callbacks.TerminateOnNaN()]):
        with private_random_state(0):
            inputs = [keras.Input((2,), name=name) for name in ("left", "right")]
            joined = layers.Concatenate()(inputs)
            model = keras.Model(inputs, [layers.Dense(1, name=name)(joined) for name in "ab"])
            model.compile("sgd", ["mse", "mae"], metrics=["mae", "mse"])
        rows = Rows([X[:, :2], X[:, 2:]], [Y, -Y], np.abs(X[:, 3]))
        histories.append(run(model, rows, rows, epochs=1, callbacks=listeners)[1].history)
    ours, theirs = histories
    assert ours.keys() == theirs.keys()
    for name in ("loss", "a_mae", "b_mse", "val_loss"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-4)
    for prefix in ("", "val_"):  # a short last batch counts by its rows in each part too
        parts = ours[f"{prefix}a_loss"][0] + ours[f"{prefix}b_loss"][0]
        assert parts == pytest.approx(ours[f"{prefix}loss"][0], rel=1e-4)


def test_callbacks_can_be_copied_after_a_fit(tmp_path):
    class Counter(callbacks.Callback):
        def set_model(self, model):
            super().set_model(model)
            self.layers = len(model.layers)

    listeners = [Counter(), callbacks.CSVLogger(tmp_path / "log.csv")]
    run(callbacks=listeners)
    counter, _ = copy.deepcopy(listeners)
    assert (counter.layers, counter.model) == (3, None)
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 5


def test_metrics_get_the_users_units_under_mixed_precision():
    model = keras.Sequential([keras.Input((4,)), layers.Dense(1, dtype="mixed_bfloat16")])
    model.compile("sgd", "mae", metrics=["mae"])
    history = run(model, epochs=1, target_units=(np.float32([5]), np.float32([100])))[1].history
    assert history["mae"][0] == pytest.approx(100 * history["loss"][0], rel=1e-3)


def test_cosine_schedule_is_undone_afterwards():
    rates = []

    class Watcher(callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            rates.append(float(self.model.optimizer.learning_rate))

    model, _ = run(cosine=True, epochs=3, callbacks=[Watcher()])
    assert rates == pytest.approx([0.05, 0.0375, 0.0125])
    assert float(model.optimizer.learning_rate) == pytest.approx(0.05)


def test_predictions_follow_changed_weights():
    model, _ = run()
    engine.predict(model, X)
    model.set_weights([weight * 2 for weight in model.get_weights()])
    np.testing.assert_allclose(engine.predict(model, X), model.predict_on_batch(X), atol=1e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_numpy_forward_pass_matches_keras(activation):
    model = network(activation=activation)
    many = RNG.normal(size=(50_000, 4)) * (0.5 if activation == "exponential" else 5)
    np.testing.assert_allclose(
        engine.predict(model, many), keras.ops.convert_to_numpy(model(many)), atol=1e-4
    )


def test_dead_models_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("skdl.engine.garbage.MAX_BYTES", 0)
    gc.disable()
    try:
        weights = weakref.ref(run()[0].weights[0])
        assert weights() is not None
        run()
        assert weights() is None
    finally:
        gc.enable()

import sys

import numpy as np
import pytest

from skdl import CNNClassifier, DenseClassifier, LSTMClassifier
from skdl.backend import keras
from tests.estimators.samples import (
    ESTIMATORS,
    TOKENS,
    X,
    assert_same_fit,
    classifier,
    regressor,
    run_python,
    small,
    y,
)

NEVER_RIGHT = [-1, float("nan"), "misspelt"]
INTEGER, NUMBER = [*NEVER_RIGHT, True, 1.5, None], [*NEVER_RIGHT, True, float("inf"), None]
FLAG, NAME = [*NEVER_RIGHT, 1, None], [*NEVER_RIGHT, True]
BAD_VALUES = {
    **dict.fromkeys(["layers", "patience", "fixed_filters"], INTEGER),
    **dict.fromkeys(["epochs", "batch_size", "embedding_dim", "members"], (*INTEGER, 0)),
    **dict.fromkeys(["kernel_size", "n_components"], (*INTEGER, 0, 10**9)),
    **dict.fromkeys(["dropout", "validation_split", "naive_bayes"], (*NUMBER, 1)),
    "quantile": [*NEVER_RIGHT, True, 0, 1],
    **dict.fromkeys(["batch_norm", "shuffle", "early_stopping", "warm_start"], FLAG),
    **dict.fromkeys(["train_embeddings", "scale_target", "bidirectional", "plain"], FLAG),
    **dict.fromkeys(["optimizer", "schedule", "cell", "pooling", "monitor"], (*NAME, None)),
    "units": [*INTEGER, 0, (8, 0), (8, True), [[8]], np.array(1.5)],
    "verbose": [*NEVER_RIGHT, 1.5, None],
    "activation": [*NAME, None, keras.layers.ReLU, keras.layers.PReLU()],
    "weight_decay": NUMBER,
    "learning_rate": [*NUMBER, 0],
    "loss": [*NAME, None, keras.losses.BinaryCrossentropy(from_logits=True)],
    "metrics": [*NAME, ["mae", "misspelt"]],
    "callbacks": [*NAME, [print], [keras.callbacks.EarlyStopping]],
    "memory": [-1, float("nan"), True],
    "random_state": [*NAME, 1.5, 2**32],
    "class_weight": [*NAME, {0: -1}, {0: float("nan")}, {0: True}, [1, 2, 3]],
    "input_shape": [*NAME, (), (3, 1), (-2, -2), (4, True)],
}


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_bad_value_is_refused_by_name(cls):
    for name in cls().get_params():
        for value in BAD_VALUES[name]:
            estimator = small(cls, **{name: value})
            with pytest.raises(ValueError, match=name):
                estimator.fit(X, y)
            assert vars(estimator).keys() == estimator.get_params().keys(), (name, value)


@pytest.mark.parametrize(
    ("name", "typo", "meant"),
    [
        ("activation", "rleu", "relu"),
        ("optimizer", "rmsporp", "rmsprop"),
        ("loss", "hubre", "huber"),
    ],
)
def test_a_typo_gets_a_suggestion(name, typo, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        regressor(**{name: typo}).fit(X, y)


def test_numpy_scalars_act_as_python_values():
    estimator = classifier(layers=1, units=8, early_stopping=True, validation_split=0.25)
    drawn = {k: np.array(v)[()] for k, v in estimator.get_params().items() if v is not None}
    assert isinstance(drawn["units"], np.integer) and isinstance(drawn["optimizer"], np.str_)
    assert_same_fit(DenseClassifier(**drawn).fit(X, y), estimator.fit(X, y))
    assert_same_fit(classifier(units=np.array([8])).fit(X, y), classifier().fit(X, y))


@pytest.mark.parametrize(
    ("estimator", "rows", "message"),
    [
        (classifier(layers=2, units=(8,)), X, "layers=2 contradicts units"),
        (classifier(early_stopping=True, validation_split=0), X, "needs validation rows"),
        (small(CNNClassifier, layers=0, units=8), X, "layers must be .* at least 1"),
        (small(LSTMClassifier, pooling="flatten"), TOKENS, "pooling must be one of"),
        (small(CNNClassifier, input_shape=(5, 1)), TOKENS, "input_shape does not apply"),
    ],
)
def test_contradictions_are_refused(estimator, rows, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(rows, y)


@pytest.mark.parametrize(
    ("layers", "units", "widths"), [(0, 8, []), (2, 5, [5, 5]), ("auto", [6, 3], [6, 3])]
)
def test_layers_and_units_give_the_widths(layers, units, widths):
    estimator = classifier(layers=layers, units=units, epochs=1).fit(X, y)
    assert [estimator.activations(X, n).shape[1] for n in range(len(widths))] == widths
    assert len(estimator.model_.weights) == 2 * (len(widths) + 1)


def test_a_batch_larger_than_the_data_is_the_whole_data():
    assert_same_fit(regressor(batch_size=10**12).fit(X, y), regressor(batch_size=999).fit(X, y))


def test_an_optimizers_own_schedule_replaces_the_cosine():
    optimizer = keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(0.1, 10, 0.5))
    estimator = regressor(optimizer=optimizer, learning_rate="auto", epochs="auto", schedule="auto")
    steps = 6 * estimator.fit(X, y).n_iter_
    assert estimator.score(X, y) > 0.5
    assert int(estimator._network.optimizer.iterations) == steps
    assert int(optimizer.iterations) == 0
    with pytest.raises(ValueError, match="schedule='cosine' contradicts"):
        estimator.set_params(schedule="cosine").fit(X, y)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
@pytest.mark.slow
def test_huge_networks_are_refused_under_a_memory_cap():
    script = """
        import resource, psutil, skdl
        from tests.estimators.samples import X, y, TOKENS, regressor

        regressor().fit(X, y)  # the back end starts its threads
        cap = psutil.Process().memory_info().data + 2**29
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        huge_vocabulary = skdl.TokenSequences.from_ids(TOKENS, 2**30)
        for estimator, rows in [
            (skdl.DenseClassifier(units=10**9), X),
            (skdl.DenseClassifier(layers=10**9), X),
            (skdl.DenseClassifier(units=range(1, 10**9)), X),
            (skdl.DenseClassifier(layers=2, units=10**5), X),
            (skdl.DenseClassifier(layers=200, units=10**4), X),
            (skdl.CNNClassifier(layers=100, units=2000, kernel_size=7), X),
            (skdl.LSTMClassifier(layers=200, units=1000), X),
            (skdl.LSTMClassifier(units=10**5), X),
            (skdl.Autoencoder(layers=100, units=2000), X),
            (skdl.Autoencoder(n_components=10**9), X),
            (skdl.CNNClassifier(), huge_vocabulary),
        ]:
            try:
                estimator.fit(rows, y)
            except ValueError as error:
                print(error)
    """
    messages = run_python(script).stdout.splitlines()
    assert len(messages) == 11
    assert all("limit" in message for message in messages)

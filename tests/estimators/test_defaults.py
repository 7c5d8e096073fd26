import numpy as np
import pytest
from sklearn.base import clone

import skdl
from skdl.backend import keras
from skdl.estimators.defaults import Job, series, tables, text
from tests.estimators.samples import TOKENS, X, amounts, assert_same_fit, regressor, small, y

RULES = {
    "table": lambda n: tables.table(Job("table", n, 10)),
    "wide table": lambda n: tables.table(Job("table", 1000, n // 100, 2)),
    "pixels": lambda n: tables.uniform(Job("pixels", n, 784, 10)),
    "vocabulary": lambda n: text.bag(Job("bag", 8000, n + 1000, 2)),
    "vocabulary, many classes": lambda n: text.bag(Job("bag", 8000, n + 1000, 50)),
    "images": lambda n: series.textbook_cnn(Job("image", n, 784, 10)),
    "series": lambda n: series.cnn(Job("series", n, 100, 3), equal_lengths=True),
    "texts": lambda n: text.lstm(Job("tokens", n, 20, 2)),
    "autoencoder": lambda n: tables.autoencoder(Job("table", n, 10)),
}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_fold_and_the_refit_get_similar_settings(rule):
    def values(size):
        found = rule(size)
        rest = found.batch_size, found.learning_rate, found.dropout, found.weight_decay
        return np.array([*found.units, *rest]) + 1e-9

    for size in np.geomspace(100, 3e6, 400).astype(int):
        ratios = values(size) / values(size * 4 // 5)
        assert 0.66 < ratios.min() <= ratios.max() < 1.51, size


def test_tables_of_all_sizes_need_few_programs():
    sizes = [tables.table(Job("table", rows, 10)).batch_size for rows in range(100, 50_000, 37)]
    assert sorted(set(sizes)) == [32, 48, 64, 96, 128]


@pytest.mark.slow
def test_settings_repeat_a_default_fit():
    rows = np.random.default_rng(0).normal(size=(300, 4))
    estimator = skdl.DenseClassifier(random_state=0).fit(rows, rows[:, 0] > 0)
    assert estimator.settings_["members"] > 1 and estimator.settings_["early_stopping"]
    repeated = clone(estimator).set_params(**estimator.settings_)
    assert_same_fit(repeated.fit(rows, rows[:, 0] > 0), estimator)
    estimator.set_params(**estimator.settings_).partial_fit(rows, rows[:, 0] > 0)


def test_settings_leave_nothing_to_auto(zoo):
    for estimator, rows, _ in zoo.values():
        explicit = clone(estimator).set_params(**estimator.settings_).get_params()
        left = {name for name, value in explicit.items() if value == "auto"}
        assert left <= (set() if rows is TOKENS else {"embedding_dim"})


def test_settings_tell_what_an_optimizer_chose():
    optimizer = keras.optimizers.AdamW(0.02, weight_decay=0.5)
    used = regressor(optimizer=optimizer, learning_rate="auto").fit(X, amounts).settings_
    assert (used["learning_rate"], used["weight_decay"]) == (0.02, 0.5)


def test_plain_adds_nothing_but_what_is_named():
    estimator = regressor(epochs="auto").fit(X, amounts, X_val=X, y_val=amounts)
    off = {"dropout": 0, "weight_decay": 0, "schedule": "constant", "early_stopping": False}
    assert estimator.settings_.items() >= off.items()
    assert regressor(epochs="auto").validation_fraction(10_000) == 0
    named = regressor(schedule="cosine", early_stopping=True).fit(X, amounts)
    assert named.settings_["schedule"] == "cosine" and named.best_epoch_


def test_a_plain_autoencoder_takes_x_as_it_is():
    estimator = small(skdl.Autoencoder, plain=True).fit(X + 5)
    kernel, bias = estimator.model_.get_layer("hidden_0").get_weights()
    assert np.allclose(estimator.activations(X, 0), (X @ kernel + bias).clip(0), atol=1e-5)


def test_a_plain_lstm_reads_one_way():
    estimator = small(skdl.LSTMClassifier, embedding_dim=4, epochs=1).fit(TOKENS, y)
    assert type(estimator.model_.get_layer("hidden_0")) is keras.layers.LSTM

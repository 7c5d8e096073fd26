"""Pickles one small estimator of each kind: ``python -m tests.stored.make_fixtures``.

Run it when the format version rises. To run it again before that format is released, delete its
folder. The folders of released versions never change.
"""

import os
import pickle
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import skdl
from examples.custom_model import residual_network
from skdl.backend import keras
from skdl.storage import FORMAT_VERSION
from tests.stored.calls import result, to_plain
from tests.text.contextual.conftest import TinyModel

TEXTS = ["a good film", "a bad film", "good, very good", "", "very bad", "unheard of"]
SMALL = {"units": 3, "epochs": 2, "random_state": 0}
WRAPPED = {"epochs": 2, "verbose": 0, "random_state": 0}


def cases():
    """Each estimator with its X and y."""
    rng = np.random.default_rng(0)
    table, series = rng.normal(size=(6, 4)), rng.normal(size=(6, 5, 2))
    labels, prices = np.array(["no", "yes", "maybe"] * 2), rng.normal(3e5, 1e4, 6)
    words = ("good", "bad", "film", "very", "a", "great")
    Path("vectors.txt").write_text("".join(f"{w} {rng.normal():.2f} 0.5\n" for w in words))
    tokens = skdl.SequenceVectorizer(vectors="vectors.txt").fit_transform(TEXTS)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    frame = pd.DataFrame(
        {
            "size": [None, *rng.normal(1e9, 1, 39).tolist()],
            "town": [f"town {n // 2}" for n in range(40)],
            "sold": [f"2020-01-{1 + n % 28:02}" for n in range(40)],
            "note": [" ".join(rng.choice(words, 5)) for _ in range(40)],
        }
    )
    return [
        (skdl.DenseClassifier(batch_norm=True, **SMALL), sparse.csr_array(table), labels),
        (skdl.DenseRegressor(metrics=["mae"], members=2, **SMALL), frame, rng.normal(3e5, 1e4, 40)),
        (
            skdl.CNNClassifier(fixed_filters=8, **SMALL),
            [s[: 2 + n] for n, s in enumerate(series)],
            labels,
        ),
        (skdl.CNNRegressor(layers=1, **SMALL), series[..., None], prices),
        (skdl.LSTMClassifier(naive_bayes=0.5, **SMALL), tokens, labels == "yes"),
        (skdl.LSTMRegressor(cell="gru", **SMALL), series, prices),
        (skdl.Autoencoder(**SMALL), table, None),
        (
            skdl.KerasClassifier(
                residual_network, loss="sparse_categorical_crossentropy", width=3, **WRAPPED
            ),
            table,
            labels,
        ),
        (skdl.KerasRegressor(model, loss="mse", **WRAPPED), table, prices),
        (skdl.Forecaster(skdl.DenseRegressor(**SMALL), window=2), rng.normal(size=20), None),
        (skdl.ChannelScaler(), series, None),
        (skdl.SequenceVectorizer(vectors="vectors.txt"), TEXTS, None),
        (skdl.GloveVectorizer(vectors="vectors.txt", pooling="tfidf"), TEXTS, None),
        (skdl.ContextualVectorizer("encoder", pooling="mean"), TEXTS, None),
    ]


def variants():
    """The state that the cases above lack: each with a name, its estimator, X and y."""
    rng = np.random.default_rng(1)
    liked = np.array([1, 0, 1, 0, 0, 1])
    frame = pd.DataFrame(
        {
            "age": [None, *rng.normal(40, 9, 39).tolist()],
            "pay": ["?", *map(str, rng.integers(1000, 9000, 39))],
            "town": ["Oslo", "Rome", None, "Rome"] * 10,
            "owner": [True, False] * 20,
        }
    )
    counts = sparse.random_array((6, 600), density=0.05, format="csr", rng=rng)
    vectors = skdl.ContextualVectorizer("encoder").fit_transform(TEXTS)
    steps = keras.Sequential([keras.Input((5, 2)), keras.layers.Dense(3, "softmax")])
    per_step = skdl.KerasClassifier(
        steps, loss=keras.losses.SparseCategoricalCrossentropy(ignore_class=-1), **WRAPPED
    )
    stopped = skdl.DenseClassifier(members=2, early_stopping=True, monitor="auc", **SMALL)
    quantile = skdl.DenseRegressor(loss="quantile", quantile=0.8, **SMALL)
    return [
        ("frame", skdl.Autoencoder(**SMALL), frame, None),
        ("stopped-members", stopped, frame, rng.integers(0, 2, 40)),
        ("word-counts", skdl.DenseClassifier(layers=1, **SMALL), counts, liked),
        ("quantile", quantile, rng.normal(size=(6, 4)), rng.normal(3e5, 1e4, 6)),
        ("token-vectors", skdl.CNNClassifier(kernel_size=(2, 3), **SMALL), vectors, liked),
        ("token-vectors", skdl.ContextualVectorizer("encoder"), TEXTS, None),
        ("steps", per_step, rng.normal(size=(6, 5, 2)), rng.integers(-1, 3, (6, 5))),
    ]


def planned_forecaster():
    """Fitted, with the coming values. An offer's effect is not linear, so the network counts."""
    rng = np.random.default_rng(2)
    days = pd.date_range("2024-01-01", periods=306)
    shop = pd.DataFrame({"offer": rng.choice(["no", "yes"], 306), "heat": rng.normal(size=306)})
    effect = np.where(shop["offer"] == "yes", 3, -3) * shop["heat"]
    shop = shop.assign(sales=effect + 5 * (days.day_of_week > 4)).set_index(days)
    network = skdl.DenseRegressor(layers=1, units=8, epochs=60, learning_rate=0.02, random_state=0)
    forecaster = skdl.Forecaster(network, 3, 2, future=["offer", "heat"], calendar=True)
    forecaster.fit(shop[:300])
    assert forecaster.estimator_share_ and forecaster.calendar_
    return forecaster, shop[["offer", "heat"]][300:]


def store(folder, variant, estimator, X, y, method=None):
    methods = ("predict_proba", "predict", "transform")
    method = method or next(name for name in methods if hasattr(estimator, name))
    stored = estimator, method, to_plain(X), y, result(estimator, method, X)
    name = "-".join(filter(None, [type(estimator).__name__, variant]))
    (folder / f"{name}.pkl").write_bytes(pickle.dumps(stored))


def main():
    folder = Path(__file__).resolve().parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["SKDL_CACHE"] = scratch
        shutil.copytree(TinyModel().save(Path("encoder")), folder / "encoder")
        for variant, estimator, X, y in [*(("", *case) for case in cases()), *variants()]:
            store(folder, variant, estimator.fit(X, y), X, y)
        store(folder, "intervals", *planned_forecaster(), None, "forecast_interval")


if __name__ == "__main__":
    main()

"""Pickles one small estimator of each kind: ``python -m tests.stored.make_fixtures``.

Run it once when the format version rises. The folders of earlier versions never change.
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
from tests.estimators.samples import as_array
from tests.text.contextual.conftest import TinyModel

TEXTS = ["a good film", "a bad film", "good, very good", "", "very bad", "unheard of"]
SMALL = {"units": 3, "epochs": 2, "random_state": 0}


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
    wrapped = {"epochs": 2, "verbose": 0, "random_state": 0}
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
                residual_network, loss="sparse_categorical_crossentropy", width=3, **wrapped
            ),
            table,
            labels,
        ),
        (skdl.KerasRegressor(model, loss="mse", **wrapped), table, prices),
        (skdl.Forecaster(skdl.DenseRegressor(**SMALL), window=2), rng.normal(size=20), None),
        (skdl.ChannelScaler(), series, None),
        (skdl.SequenceVectorizer(vectors="vectors.txt"), TEXTS, None),
        (skdl.GloveVectorizer(vectors="vectors.txt", pooling="tfidf"), TEXTS, None),
        (skdl.ContextualVectorizer("encoder", pooling="mean"), TEXTS, None),
    ]


def main():
    folder = Path(__file__).resolve().parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["SKDL_CACHE"] = scratch
        shutil.copytree(TinyModel().save(Path("encoder")), folder / "encoder")
        for estimator, X, y in cases():
            estimator.fit(X, y)
            methods = ("predict_proba", "predict", "transform")
            method = next(name for name in methods if hasattr(estimator, name))
            # Plain values, so that the fixture depends on no other library's pickles.
            given = X.toarray() if sparse.issparse(X) else X
            given = X.to_dict("list") if isinstance(X, pd.DataFrame) else given
            stored = estimator, method, given, y, as_array(getattr(estimator, method)(X))
            (folder / f"{type(estimator).__name__}.pkl").write_bytes(pickle.dumps(stored))


if __name__ == "__main__":
    main()

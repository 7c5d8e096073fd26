"""Timed points that no workload covers: ``python -m benchmarks.extras --help``."""

import gc
import pickle
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import skdl
from benchmarks import inputs
from benchmarks.contenders import CONTENDERS, entrants
from benchmarks.harness import Figures, Suite, run_suite
from benchmarks.meters import measured, resident_mb, seconds
from benchmarks.speed import GENSIM, task_in
from benchmarks.training import briefly_fitted, score, time_prediction, time_training, unfitted
from benchmarks.workloads import LEARNING_RATE, Network
from examples.datasets import glove_vectors, load_sentences, load_temperatures

SKDL = ("skdl", "skdl-jax")
# Linux's own figure, as `getrusage` would report the peak of the parent.
_SERVER = """
import pickle, sys
pipeline, row = pickle.load(sys.stdin.buffer)
pipeline.predict(row)
print(open("/proc/self/status").read())
"""


def partial_fit(contender: str, smoke: bool) -> Figures:
    """200 calls of 32 rows each, after a first one that is timed apart."""
    pipeline, data = unfitted("housing", contender, smoke)
    X, net, calls = scale(data.X), pipeline["net"], 3 if smoke else 200
    first, *batches = np.random.default_rng(0).integers(len(X), size=(1 + calls, 32))
    first_seconds = seconds(lambda: net.partial_fit(X[first], data.y[first]))
    with measured() as figures:
        for rows in batches:
            net.partial_fit(X[rows], data.y[rows])
    return {**figures, "score": score(data, data.y, net.predict(X)), "first_seconds": first_seconds}


def autoencoder(contender: str, smoke: bool) -> Figures:
    """Five epochs of 784-128-32-128-784 on Fashion-MNIST. Peers regress X on itself."""
    CONTENDERS[contender].start()
    data = inputs.fashion_rows(smoke)
    training = {"epochs": 1 if smoke else 5, "batch_size": 128, "optimizer": "adam"}
    if contender in SKDL:
        shape = {"n_components": 32, "layers": 1, "units": 128, "activation": "relu"}
        model = skdl.Autoencoder(
            learning_rate=LEARNING_RATE, plain=True, random_state=0, **shape, **training
        )
        targets, reconstruct = None, lambda X: model.inverse_transform(model.transform(X))
    else:
        network = Network(units=(128, 32, 128), **training)
        model = CONTENDERS[contender].estimator(network, replace(data, y=data.X))
        targets, reconstruct = data.X, model.predict
    with measured() as figures:
        model.fit(data.X, targets)
    with measured() as reconstruction:
        restored = reconstruct(data.X_test)
    error = float(mean_squared_error(data.X_test, restored))
    return {**figures, "test_mse": error, "reconstruct_seconds": reconstruction["seconds"]}


def forecast(contender: str, smoke: bool) -> Figures:
    """365 steps of an LSTM fed its own forecasts, once it is compiled."""
    pipeline, data = unfitted("series-lstm", contender, smoke)
    net = pipeline["net"]

    def by_hand(steps: int) -> None:
        window = data.X[-1:]
        for _ in range(steps):
            window = np.concatenate([window[:, 1:], net.predict(window).reshape(1, 1, 1)], axis=1)

    if contender in SKDL:
        series = load_temperatures().to_numpy()[: len(data.y)]
        ahead = skdl.Forecaster(net, window=30, linear=False).fit(series).forecast
    else:
        net.fit(data.X, data.y)
        ahead = by_hand
    ahead(2)
    return {"seconds": seconds(lambda: ahead(5 if smoke else 365))}


def defaults(contender: str, smoke: bool) -> Figures:
    """One fit on California at default settings, with early stopping."""
    CONTENDERS[contender].start()
    data = inputs.housing(smoke)
    X, X_test, y, y_test = train_test_split(data.X, data.y, random_state=0)
    net = skdl.DenseRegressor() if contender in SKDL else MLPRegressor(early_stopping=True)
    pipeline = make_pipeline(StandardScaler(), net.set_params(random_state=0))
    with measured() as figures:
        pipeline.fit(X, y)
    return {
        **figures,
        "score": score(data, y_test, pipeline.predict(X_test)),
        "epochs": net.n_iter_,
    }


def pickling(contender: str, smoke: bool) -> Figures:
    """Pickle a fitted 784-128-10 network, open it, and predict one row."""
    pipeline, data = briefly_fitted("fashion-dense", contender, smoke)
    elapsed = seconds(lambda: pickle.loads(pickle.dumps(pipeline)).predict(data.X[:1]))
    return {"seconds": elapsed, "pickle_kb": len(pickle.dumps(pipeline)) / 1000}


def serving(contender: str, smoke: bool) -> Figures:
    """A whole interpreter that opens a pickled LSTM and predicts one row."""
    pipeline, data = briefly_fitted("series-lstm", contender, smoke)
    return _serve(pipeline, data.X[:1])


def glove_serving(contender: str, smoke: bool) -> Figures:
    """The same with a default CNN on GloVe, whose pickle holds all the word vectors."""
    data = inputs.sentences(smoke)
    net = skdl.CNNClassifier(epochs=1 if smoke else "auto", random_state=0)
    pipeline = make_pipeline(skdl.SequenceVectorizer(vectors=glove_vectors()), net)
    return _serve(pipeline.fit(data.X, data.y), data.X[:1])


def _serve(pipeline: Pipeline, row: Any) -> Figures:
    command = [sys.executable, "-c", _SERVER]
    request, start = pickle.dumps((pipeline, row)), time.perf_counter()
    status = subprocess.check_output(command, input=request).decode()
    elapsed = time.perf_counter() - start
    return {"seconds": elapsed, "peak_mb": int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6}


def importing(statement: str, smoke: bool) -> Figures:
    """A whole interpreter that runs one import."""
    return {"seconds": seconds(partial(subprocess.check_call, [sys.executable, "-c", statement]))}


def small_fit(contender: str, smoke: bool) -> Figures:
    """The second fit of one architecture on 150 rows, and what it costs beyond its steps."""
    more = 2 if smoke else 100
    one_epoch, data = unfitted("housing", contender, smoke)
    longer, _ = unfitted("housing", contender, smoke, epochs=1 + more)
    data = data.with_rows(150)
    X = scale(data.X)
    _, second, long = (
        seconds(partial(clone(pipeline["net"]).fit, X, data.y))
        for pipeline in (one_epoch, one_epoch, longer)
    )
    return {"seconds": second, "beyond_steps_ms": 1000 * (second - (long - second) / more)}


def ten_times_rows(contender: str, smoke: bool) -> Figures:
    """Two epochs on 200,000 Fashion-MNIST rows, against 20,000 once that size is compiled."""
    pipeline, data = unfitted("fashion-dense", contender, smoke, epochs=2)
    rows = 150 if smoke else 20_000
    small, large = data.with_rows(rows), data.with_rows(10 * rows)
    clone(pipeline).fit(small.X, small.y)
    usual = seconds(lambda: clone(pipeline).fit(small.X, small.y))
    with measured() as figures:
        pipeline.fit(large.X, large.y)
    copies = figures["added_mb"] * 1e6 / large.X.nbytes
    return {**figures, "times_as_long": figures["seconds"] / usual, "extra_copies": copies}


def million_rows(contender: str, smoke: bool) -> Figures:
    """A default fit on a frame of 45 numbers and 5 categories, against one on a tenth of it."""
    CONTENDERS[contender].start()
    rows, random = 500 if smoke else 1_000_000, np.random.default_rng(0)
    X = pd.DataFrame(
        random.normal(size=(rows, 45)), columns=[f"x{n}" for n in range(45)], copy=False
    )
    for levels in (3, 10, 30, 300, 3000):
        X[f"of_{levels}"] = pd.Categorical(random.integers(levels, size=rows))
    y = X.x0 * X.x1 + np.sin(3 * X.x2) + X.of_300.cat.codes % 2 + random.normal(size=rows) > 0.5
    net = skdl.DenseClassifier(epochs=1 if smoke else "auto", random_state=0)
    tenth = seconds(lambda: clone(net).fit(X[: rows // 10], y[: rows // 10]))
    with measured() as figures:
        net.fit(X, y)
    row = X[:1]
    return figures | {
        "times_as_long": figures["seconds"] / tenth,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        "row_ms": 1000 * statistics.median(seconds(lambda: net.predict(row)) for _ in range(51)),
    }


def contextual_search(contender: str, smoke: bool) -> Figures:
    """Four candidates and five folds over the IMDb sentences, with nothing encoded yet."""
    CONTENDERS[contender].start()
    texts, labels = (part[: 50 if smoke else None] for part in load_sentences())
    skdl.ContextualVectorizer().fit(texts)  # so that the download is not timed
    pipeline = make_pipeline(skdl.ContextualVectorizer(), skdl.CNNClassifier(random_state=0))
    grid = {"cnnclassifier__units": [32, 96], "cnnclassifier__dropout": [0.3, 0.5]}
    with measured() as figures:
        search = GridSearchCV(pipeline, grid, cv=5).fit(texts, labels)
    return {**figures, "score": search.best_score_}


def imdb_memory(contender: str, smoke: bool) -> Figures:
    """All IMDB training reviews through GloVe and one epoch of a default CNN."""
    CONTENDERS[contender].start(reads_text=True)
    data = inputs.imdb(smoke)
    words = skdl.SequenceVectorizer(vectors=glove_vectors())
    pipeline = make_pipeline(words, skdl.CNNClassifier(epochs=1, random_state=0))
    with measured() as figures:
        pipeline.fit(data.X, data.y)
        accuracy = pipeline.score(data.X_test, data.y_test)
    return {**figures, "score": accuracy}


def many_fits(contender: str, smoke: bool) -> Figures:
    """Five rounds through 100 architectures, and the memory that the later 250 fits add."""
    CONTENDERS[contender].start()
    data = inputs.housing(smoke).with_rows(150)
    X, resident = scale(data.X), []
    shapes = list(product([1, 2], [8] if smoke else range(8, 58)))
    with measured() as figures:
        for half in np.split(np.array(5 * shapes), 2):
            for layers, units in half.tolist():
                network = Network(layers=layers, units=units, epochs=1, batch_size=32)
                CONTENDERS[contender].estimator(network, data).fit(X, data.y).predict(X)
            gc.collect()
            resident.append(resident_mb())
    return {**figures, "later_half_mb": resident[1] - resident[0]}


def _each(measure: Callable[..., Figures], contenders: Any, **options: Any) -> dict[str, Any]:
    return {contender: partial(measure, contender, **options) for contender in contenders}


# About a minute with one job.
_LONG_SEARCH = partial(time_training, "housing", "skdl", folds=5, epochs=300)
_DENSE = entrants("housing")
SUITE: Suite = {
    "partial-fit": _each(partial_fit, _DENSE),
    "predict-proba": _each(
        partial(time_prediction, "fashion-dense"), _DENSE, method="predict_proba"
    ),
    "transform-sequences": _each(
        partial(task_in, "text:time_tokenize"), ("skdl", "count-vectorizer"), method="transform"
    ),
    "transform-glove": _each(partial(task_in, "text:time_mean_vectors"), ("skdl", *GENSIM)),
    "autoencoder": _each(autoencoder, _DENSE),
    "forecast": _each(forecast, entrants("series-lstm")),
    "defaults": _each(defaults, (*SKDL, "mlp")),
    "million-rows": _each(million_rows, SKDL),
    "contextual-search": _each(contextual_search, SKDL),
    "pickle": _each(pickling, _DENSE),
    "serving": _each(serving, ("skdl", "scikeras-tf", "skorch")),
    "glove-serving": _each(glove_serving, ("skdl",)),
    "import": {
        "skdl-package": partial(importing, "import skdl"),
        "skdl": partial(importing, "from skdl import DenseClassifier"),
        "scikeras-tf": partial(importing, "from scikeras.wrappers import KerasClassifier"),
        "mlp": partial(importing, "from sklearn.neural_network import MLPClassifier"),
        "skorch": partial(importing, "from skorch import NeuralNetClassifier"),
    },
    "small-fit": _each(small_fit, _DENSE),
    "ten-times-rows": _each(ten_times_rows, _DENSE),
    "jobs": {"skdl": _LONG_SEARCH, "skdl-two-jobs": partial(_LONG_SEARCH, n_jobs=2)},
    "imdb-memory": _each(imdb_memory, SKDL),
    "many-fits": _each(many_fits, (*SKDL, "scikeras-tf")),
}

if __name__ == "__main__":
    raise SystemExit(run_suite("extras", SUITE))

"""Accuracy at default settings, beside baselines: ``python -m benchmarks.accuracy --help``."""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import skdl
from benchmarks import harness, machine
from benchmarks.protocols import fashion, five_folds, held_out, reconstruction_error
from examples import datasets

Model = Callable[[int], Any]
"""Makes an unfitted model from a seed."""


class Task(NamedTuple):
    metric: str
    protocol: Callable[[Any], float]
    model: Model


def network(name: str, **settings: Any) -> Model:
    return lambda seed: getattr(skdl, name)(random_state=seed, **settings)


def seeded(estimator: Callable[..., Any], **settings: Any) -> Model:
    return lambda seed: estimator(random_state=seed, **settings)


def after(first: Callable[[], Any], model: Model) -> Model:
    return lambda seed: Pipeline([("prepare", first()), ("net", model(seed))])


def glove() -> Any:
    return skdl.SequenceVectorizer(vectors=datasets.glove_vectors())


def tfidf() -> Any:
    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


def categories() -> Any:
    return FunctionTransformer(
        lambda X: X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    )


def tuned_dense(seed: int) -> GridSearchCV:
    """Inside the protocol's own folds, this is nested cross-validation."""
    words = {"prepare__ngram_range": [(1, 1), (1, 2)]}
    letters = {"prepare__analyzer": ["char_wb"], "prepare__ngram_range": [(2, 5)]}
    grid = [each | {"net__layers": [1, 2], "net__units": [16, 64]} for each in (words, letters)]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return GridSearchCV(_TEXT["dense"](seed), grid, cv=folds, error_score="raise")


def _tasks(data: str, metric: str, protocol: Any, **models: Model) -> dict[str, Task]:
    return {f"{data}-{name}": Task(metric, protocol, model) for name, model in models.items()}


def _folds(load: Any, scoring: str = "accuracy") -> Any:
    return partial(five_folds, load, scoring)


def _split(load: Any, *arguments: Any) -> Any:
    return partial(held_out, partial(load, *arguments))


def _compressors(size: int) -> dict[str, Model]:
    autoencoder = network("Autoencoder", n_components=size)
    return {"autoencoder": autoencoder, "pca": seeded(PCA, n_components=size)}


_DENSE, _CNN, _LSTM = (network(f"{family}Classifier") for family in ("Dense", "CNN", "LSTM"))
_TEXT = {
    "cnn": after(glove, _CNN),
    "lstm": after(glove, _LSTM),
    "dense": after(tfidf, _DENSE),
    "linear": after(tfidf, seeded(LinearSVC)),
}
_CONTEXTUAL = {"contextual": after(skdl.ContextualVectorizer, _CNN)}
_PRICES = {
    "dense": network("DenseRegressor"),
    "trees": after(categories, seeded(HistGradientBoostingRegressor)),
}
_INCOME = {"dense": _DENSE, "trees": after(categories, seeded(HistGradientBoostingClassifier))}

TASKS = {
    **_tasks(
        "sentences",
        "accuracy",
        _folds(datasets.load_sentences),
        **_TEXT,
        **_CONTEXTUAL,
        tuned=tuned_dense,
    ),
    **_tasks("mr", "accuracy", _folds(datasets.load_mr), **_TEXT, **_CONTEXTUAL),
    **_tasks("trec", "accuracy", _split(datasets.load_trec), **_TEXT, **_CONTEXTUAL),
    **_tasks("imdb", "accuracy", _split(datasets.load_imdb), **_TEXT),
    **_tasks(
        "reuters",
        "accuracy",
        _split(datasets.load_reuters),
        dense=_TEXT["dense"],
        linear=_TEXT["linear"],
    ),
    **_tasks("california", "R2", _folds(datasets.load_california, "r2"), **_PRICES),
    **_tasks("boston", "MAE", _folds(datasets.load_boston, "neg_mean_absolute_error"), **_PRICES),
    **_tasks("adult", "accuracy", _split(datasets.load_adult), **_INCOME),
    **_tasks("fashion", "accuracy", _split(fashion, 784), dense=_DENSE),
    **_tasks("fashion", "accuracy", _split(fashion, 28, 28, 1), cnn=_CNN),
    **_tasks("fashion2", "MSE", reconstruction_error, **_compressors(2)),
    **_tasks("fashion32", "MSE", reconstruction_error, **_compressors(32)),
}


def evaluate(name: str, seed: int) -> harness.Figures:
    task = TASKS[name]
    model = task.model(seed)
    start = time.perf_counter()
    score = float(task.protocol(model))
    seconds = time.perf_counter() - start
    keras = sys.modules.get("keras")
    backend = keras.backend.backend() if keras else None
    entry = {"metric": task.metric, "score": score, "seconds": seconds, "backend": backend}
    return {**entry, **machine.describe_with_gpu()}


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=harness.positive, default=1, help="processes at a time")
    parser.add_argument("--out", type=Path, default=harness.RESULTS / "accuracy.json")
    options = parser.parse_args(argv)
    names = harness.select(parser, options.names, TASKS)

    # Without this, the first JAX process would take most of a GPU's memory from the others.
    run = partial(harness.in_fresh_process, XLA_PYTHON_CLIENT_PREALLOCATE="false")
    failures, pool = 0, ThreadPoolExecutor(options.jobs)
    started = {
        pool.submit(run, "benchmarks.accuracy:evaluate", name, seed): (name, seed)
        for seed in options.seeds
        for name in names
    }
    try:
        for finished in as_completed(started):
            name, seed = started[finished]
            try:
                entry = finished.result()
            except harness.RunFailed as error:
                failures += 1
                print(f"{name} seed {seed} FAILED: {error}", flush=True)
                continue
            harness.store(options.out, name, str(seed), entry)
            figures = {entry["metric"]: entry["score"], "seconds": entry["seconds"]}
            print(f"{name} seed {seed}: {harness.format_figures(figures)}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())

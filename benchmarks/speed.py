"""The speed workloads: ``python -m benchmarks.speed --help``."""

from functools import partial
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from benchmarks.contenders import entrants
from benchmarks.harness import Figures, Suite, run_suite
from benchmarks.training import time_prediction, time_random_search, time_training
from benchmarks.workloads import WORKLOADS

GENSIM = ("gensim",) if find_spec("gensim") else ()  # it has no release for Python 3.14
PREDICTORS = {
    "predict-dense": "housing",
    "predict-text-cnn": "text-cnn",
    "predict-text-lstm": "text-lstm",
    "predict-series-lstm": "series-lstm",
    "predict-image-cnn": "fashion-cnn",
}


def task_in(function: str, *arguments: Any, **options: Any) -> Figures:
    """Calls ``"module:name"`` in ``benchmarks``, whose imports the other tasks are spared."""
    return resolve_name(f"benchmarks.{function}")(*arguments, **options)


SUITE: Suite = {
    **{name: {c: partial(time_training, name, c) for c in entrants(name)} for name in WORKLOADS},
    "sentences-epochs": {
        c: partial(time_training, "sentences-epochs", c)
        for c in ("skdl-memory", "skdl", "scikeras-tf")
    },
    **{
        f"all-cores-{name}": {c: partial(time_training, name, c, n_jobs=-1) for c in entrants(name)}
        for name in ("text-lstm", "series-lstm")
    },
    "random-search": {c: partial(time_random_search, c) for c in ("skdl", "skdl-jax", "mlp")},
    **{
        f"own-model-{subject}": {
            c: partial(task_in, "own_models:time_own_model", subject, c)
            for c in ("skdl-wrapper", "skdl-straight", "scikeras-tf")
        }
        for subject in ("table", "text")
    },
    **{
        task: {c: partial(time_prediction, name, c) for c in entrants(name)}
        for task, name in PREDICTORS.items()
    },
    "glove-load": {
        c: partial(task_in, "text:time_glove_load", c) for c in ("skdl", *GENSIM, "pandas")
    },
    "tokenize": {
        c: partial(task_in, "text:time_tokenize", c) for c in ("skdl", "count-vectorizer")
    },
}

if __name__ == "__main__":
    raise SystemExit(run_suite("speed", SUITE))

"""The speed workloads: ``python -m benchmarks.speed --help``."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

from benchmarks.contenders import entrants
from benchmarks.harness import Figures, Suite, run_suite
from benchmarks.training import time_prediction, time_training
from benchmarks.workloads import WORKLOADS

PREDICTORS = {
    "predict-dense": "housing",
    "predict-text-cnn": "text-cnn",
    "predict-text-lstm": "text-lstm",
    "predict-series-lstm": "series-lstm",
    "predict-image-cnn": "fashion-cnn",
}


def text_task(function: str, *arguments: Any, **options: Any) -> Figures:
    """Calls into ``benchmarks.text``, whose import of gensim the other tasks are spared."""
    return resolve_name(f"benchmarks.text:{function}")(*arguments, **options)


SUITE: Suite = {
    **{name: {c: partial(time_training, name, c) for c in entrants(name)} for name in WORKLOADS},
    "sentences-epochs": {
        c: partial(time_training, "sentences-epochs", c)
        for c in ("skdl-memory", "skdl", "scikeras-tf")
    },
    **{
        task: {c: partial(time_prediction, name, c) for c in entrants(name)}
        for task, name in PREDICTORS.items()
    },
    "glove-load": {
        c: partial(text_task, "time_glove_load", c) for c in ("skdl", "gensim", "pandas")
    },
    "tokenize": {c: partial(text_task, "time_tokenize", c) for c in ("skdl", "count-vectorizer")},
}

if __name__ == "__main__":
    raise SystemExit(run_suite("speed", SUITE))

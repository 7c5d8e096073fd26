"""Trains and runs any Keras model. Knows nothing of scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING

from skdl.engine import forks  # noqa: F401  # it must see a fork that precedes the first fit
from skdl.engine.plan import Plan, Progress
from skdl.graph.rows import Ragged

if TYPE_CHECKING:
    from skdl.engine.data import Rows
    from skdl.engine.inference import predict, predict_eagerly
    from skdl.engine.training import train

__all__ = ["Plan", "Progress", "Ragged", "Rows", "predict", "predict_eagerly", "train"]

_NEED_KERAS = {
    "Rows": "data",
    "predict": "inference",
    "predict_eagerly": "inference",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _NEED_KERAS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_NEED_KERAS[name]}"), name)
    return globals()[name]

"""Keras networks as first-class scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skdl.estimators.autoencoder import Autoencoder
    from skdl.estimators.cnn import CNNClassifier, CNNRegressor
    from skdl.estimators.dense import DenseClassifier, DenseRegressor
    from skdl.estimators.lstm import LSTMClassifier, LSTMRegressor
    from skdl.estimators.wrappers.classes import KerasClassifier, KerasRegressor
    from skdl.forecasting import Forecaster, sliding_windows
    from skdl.plotting import HistoryDisplay, SearchDisplay
    from skdl.preprocessing import ChannelScaler
    from skdl.text.contextual.vectorizer import ContextualVectorizer
    from skdl.text.glove_vectorizer import GloveVectorizer
    from skdl.text.sequence_vectorizer import SequenceVectorizer
    from skdl.text.sequences import TokenSequences
    from skdl.text.token_vectors import TokenVectors
    from skdl.text.vectors import load_vectors

__version__ = "0.3.0"

_MODULES = {
    "Autoencoder": "estimators.autoencoder",
    "CNNClassifier": "estimators.cnn",
    "CNNRegressor": "estimators.cnn",
    "ChannelScaler": "preprocessing",
    "ContextualVectorizer": "text.contextual.vectorizer",
    "DenseClassifier": "estimators.dense",
    "DenseRegressor": "estimators.dense",
    "Forecaster": "forecasting",
    "GloveVectorizer": "text.glove_vectorizer",
    "HistoryDisplay": "plotting",
    "KerasClassifier": "estimators.wrappers.classes",
    "KerasRegressor": "estimators.wrappers.classes",
    "LSTMClassifier": "estimators.lstm",
    "LSTMRegressor": "estimators.lstm",
    "SearchDisplay": "plotting",
    "SequenceVectorizer": "text.sequence_vectorizer",
    "TokenSequences": "text.sequences",
    "TokenVectors": "text.token_vectors",
    "load_vectors": "text.vectors",
    "sliding_windows": "forecasting",
}

__all__ = [
    "Autoencoder",
    "CNNClassifier",
    "CNNRegressor",
    "ChannelScaler",
    "ContextualVectorizer",
    "DenseClassifier",
    "DenseRegressor",
    "Forecaster",
    "GloveVectorizer",
    "HistoryDisplay",
    "KerasClassifier",
    "KerasRegressor",
    "LSTMClassifier",
    "LSTMRegressor",
    "SearchDisplay",
    "SequenceVectorizer",
    "TokenSequences",
    "TokenVectors",
    "load_vectors",
    "sliding_windows",
]


def __getattr__(name: str) -> Any:
    # Importing a back end takes seconds, so each name pays only for what it needs.
    if name not in _MODULES:
        raise AttributeError(f"module 'skdl' has no attribute {name!r}")
    try:
        module = import_module(f"skdl.{_MODULES[name]}")
    except AttributeError as error:  # Python would report it as a missing name, without the cause
        raise ImportError(f"skdl.{name} could not be imported: {error}") from error
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__

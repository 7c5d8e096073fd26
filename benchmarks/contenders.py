"""Turns a workload's description into each contender's estimator."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import methodcaller
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import skdl
from benchmarks.inputs import Data
from benchmarks.workloads import (
    IMAGE_KERNEL,
    LEARNING_RATE,
    TEXT_KERNEL,
    WORKLOADS,
    Network,
    Workload,
)
from examples.datasets import glove_vectors

_RELU = {"activation": "relu"}
_LSTM = {"pooling": "last"}
_FAMILIES = {
    "dense": ("Dense", _RELU),
    "text-cnn": ("CNN", {**_RELU, "kernel_size": TEXT_KERNEL, "train_embeddings": True}),
    "image-cnn": ("CNN", {**_RELU, "kernel_size": IMAGE_KERNEL}),
    "text-lstm": ("LSTM", {**_LSTM, "train_embeddings": True}),
    "series-lstm": ("LSTM", _LSTM),
}


@dataclass(frozen=True)
class Contender:
    estimator: Callable[[Network, Data], Any]
    imports: tuple[str, ...]
    takes_raw_input: bool = False  # raw text, and counts as a sparse matrix however small

    def start(self, reads_text: bool = False) -> float:
        """Import and seed. Returns the seconds of importing, beyond scikit-learn and pandas."""
        for_text = ("skdl:SequenceVectorizer",) if reads_text else ()
        start = time.perf_counter()
        for name in self.imports + (for_text if self.takes_raw_input else ()):
            resolve_name(name)
        elapsed = time.perf_counter() - start
        # SciKeras's own random_state would switch on TensorFlow's slower deterministic kernels.
        if "scikeras.wrappers" in self.imports:
            import_module("keras").utils.set_random_seed(0)
        if "skorch" in self.imports:
            import_module("torch").manual_seed(0)
            np.random.seed(0)
        return elapsed

    def prepare(self, workload: Workload, data: Data) -> Data:
        """Peers get their word ids and embedding table ready-made, outside the timing."""
        needs_ids = workload.network.reads_text and not self.takes_raw_input
        return data.as_word_ids() if needs_ids else data

    def pipeline(self, workload: Workload, network: Network, data: Data) -> Pipeline:
        steps = []
        if workload.preprocessor:
            steps.append(("prepare", clone(workload.preprocessor)))
        if isinstance(workload.preprocessor, CountVectorizer) and not self.takes_raw_input:
            steps.append(("densify", FunctionTransformer(methodcaller("toarray"))))
        if network.reads_text and self.takes_raw_input:
            steps.append(("words", skdl.SequenceVectorizer(vectors=glove_vectors())))
        return Pipeline([*steps, ("net", self.estimator(network, data))])


def _role(data: Data) -> str:
    return "Regressor" if data.regression else "Classifier"


def _training(network: Network) -> dict[str, Any]:
    names = ("epochs", "batch_size", "optimizer", "validation_split")
    return {name: getattr(network, name) for name in names}


def _skdl(network: Network, data: Data) -> Any:
    family, settings = _FAMILIES[network.family]
    return getattr(skdl, family + _role(data))(
        layers=network.layers,
        units=network.units,
        learning_rate=LEARNING_RATE,
        plain=True,
        random_state=0,
        **_training(network),
        **settings,
    )


def _skdl_with_memory(network: Network, data: Data) -> Any:
    return _skdl(network, data).set_params(memory=str(Path(os.environ["SKDL_CACHE"], "fits")))


def _wrapper(module: str, network: Network, data: Data, **settings: Any) -> Any:
    from benchmarks.keras_peer import build

    if data.regression:
        activation, loss = "linear", "mean_squared_error"
    elif data.outputs == 1:
        activation, loss = "sigmoid", "binary_crossentropy"
    else:
        activation, loss = "softmax", "sparse_categorical_crossentropy"
    return resolve_name(f"{module}:Keras{_role(data)}")(
        build,
        model__network=network,
        model__outputs=data.outputs,
        model__activation=activation,
        model__embedding=data.embedding,
        model__sparse=sparse.issparse(data.X),
        loss=loss,
        optimizer__learning_rate=LEARNING_RATE,
        validation_batch_size=network.predict_batch_size,
        predict__batch_size=network.predict_batch_size,
        verbose=0,
        **_training(network),
        **settings,
    )


def _mlp(network: Network, data: Data) -> Any:
    """It has no RMSprop, so it always uses Adam, and it validates only under early stopping."""
    return (MLPRegressor if data.regression else MLPClassifier)(
        hidden_layer_sizes=network.widths,
        alpha=0,
        learning_rate_init=LEARNING_RATE,
        batch_size=network.batch_size,
        max_iter=network.epochs,
        n_iter_no_change=network.epochs,
        early_stopping=network.validation_split > 0,
        validation_fraction=network.validation_split,
        random_state=0,
    )


def _skorch(network: Network, data: Data) -> Any:
    from benchmarks.torch_peer import estimator

    return estimator(network, data)


_SKDL_IMPORTS = ("skdl:DenseClassifier", "keras")
_SKDL = Contender(_skdl, _SKDL_IMPORTS, takes_raw_input=True)
_SCIKERAS = Contender(partial(_wrapper, "scikeras.wrappers"), ("scikeras.wrappers",))
CONTENDERS = {
    "skdl": _SKDL,
    "skdl-jax": _SKDL,
    "skdl-memory": Contender(_skdl_with_memory, _SKDL_IMPORTS, takes_raw_input=True),
    "skdl-wrapper": Contender(partial(_wrapper, "skdl", random_state=0), ("skdl:KerasClassifier",)),
    "scikeras-tf": _SCIKERAS,
    "scikeras-jax": _SCIKERAS,
    "mlp": Contender(_mlp, ("sklearn.neural_network",)),
    # The first optimizer would import the last of these inside the timing.
    "skorch": Contender(_skorch, ("skorch", "torch._dynamo")),
}


def entrants(name: str) -> list[str]:
    """The contenders that can do a workload."""
    left_out = {"skdl-memory"}  # only a grid over epochs gains from it
    if WORKLOADS[name].network.family != "dense":
        left_out.add("mlp")
    if name == "imdb-sparse":
        left_out.add("scikeras-jax")  # compiles anew for each batch's count of non-zeros
    return [contender for contender in CONTENDERS if contender not in left_out]

"""Each training workload, described once for all contenders."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler

from benchmarks import inputs
from benchmarks.inputs import Data

LEARNING_RATE = 0.001
TEXT_KERNEL = 5
IMAGE_KERNEL = 3


@dataclass(frozen=True, kw_only=True)
class Network:
    """A textbook network and its training.

    ``family`` is one of

    - ``"dense"``: ReLU layers.
    - ``"text-cnn"``: fine-tuned GloVe, ReLU convolutions, global max pooling.
    - ``"text-lstm"``: fine-tuned GloVe, one LSTM, its state after the last real token.
    - ``"series-lstm"``: one LSTM, its last state.
    - ``"image-cnn"``: blocks of a ReLU convolution and 2 x 2 max pooling, flattened.
    """

    family: str = "dense"
    layers: int = 1
    units: int | tuple[int, ...] = 64
    epochs: int
    batch_size: int
    optimizer: str = "adam"
    validation_split: float = 0.0

    @property
    def widths(self) -> tuple[int, ...]:
        return self.units if isinstance(self.units, tuple) else (self.units,) * self.layers

    @property
    def reads_text(self) -> bool:
        return self.family.startswith("text")

    @property
    def predict_batch_size(self) -> int:
        return {"dense": 8192, "image-cnn": 128}.get(self.family, 512)


@dataclass(frozen=True)
class Workload:
    """A grid search with refit or, without ``cv``, one fit that is scored on held-out rows."""

    load: Callable[[bool], Data]
    network: Network
    grid: dict[str, list[Any]] = field(default_factory=dict)
    cv: Any = None
    preprocessor: TransformerMixin | None = None

    def candidates(self, smoke: bool = False) -> list[Network]:
        networks = [replace(self.network, **point) for point in ParameterGrid(self.grid)]
        if smoke:
            return [replace(n, epochs=math.ceil(n.epochs / 50)) for n in networks[-2:]]
        return networks


def _stratified(folds: int) -> StratifiedKFold:
    return StratifiedKFold(folds, shuffle=True, random_state=0)


_SENTENCES = Workload(
    inputs.sentences,
    Network(epochs=50, batch_size=10),
    {"layers": [1, 2], "units": [5, 16]},
    _stratified(5),
    CountVectorizer(dtype=np.float32),
)
WORKLOADS = {
    "sentences": _SENTENCES,
    "sentences-epochs": replace(_SENTENCES, grid={**_SENTENCES.grid, "epochs": [10, 25, 50, 100]}),
    "housing": Workload(
        inputs.housing,
        Network(epochs=20, batch_size=32),
        {"layers": [1, 2], "units": [32, 64]},
        KFold(3, shuffle=True, random_state=0),
        StandardScaler(),
    ),
    "fashion-dense": Workload(
        inputs.fashion_rows,
        Network(units=128, epochs=10, batch_size=128, optimizer="rmsprop", validation_split=0.2),
    ),
    "imdb-sparse": Workload(
        inputs.imdb_counts, Network(layers=2, units=16, epochs=5, batch_size=128)
    ),
    "text-cnn": Workload(
        inputs.trec,
        Network(family="text-cnn", epochs=5, batch_size=32),
        {"layers": [1, 2], "units": [64, 128]},
        _stratified(3),
    ),
    "text-lstm": Workload(
        inputs.mr,
        Network(family="text-lstm", epochs=3, batch_size=32),
        {"units": [32, 64]},
        _stratified(3),
    ),
    "series-lstm": Workload(
        inputs.temperature_windows,
        Network(family="series-lstm", units=32, epochs=20, batch_size=32),
        {"units": [16, 32]},
        TimeSeriesSplit(3),
    ),
    "fashion-cnn": Workload(
        inputs.fashion_images,
        Network(family="image-cnn", layers=2, units=(32, 64), epochs=1, batch_size=128),
    ),
}

"""What every ready-made network shares: its parameters and public methods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from skdl import engine
from skdl.aliases import Features, Identifier, Matrix, Source
from skdl.checks import check_integer
from skdl.estimators.inputs import engine_input
from skdl.estimators.parameters import validation_share
from skdl.estimators.training import NetworkTraining

if TYPE_CHECKING:
    from skdl.backend import keras

Auto = Literal["auto"]


@dataclass(kw_only=True, repr=False, eq=False)
class Network(NetworkTraining):
    layers: int | Auto = "auto"
    units: int | Sequence[int] | Auto = "auto"
    activation: Identifier = "auto"
    dropout: float | Auto = "auto"
    batch_norm: bool | Auto = "auto"
    weight_decay: float | Auto = "auto"
    plain: bool = False
    epochs: int | Auto = "auto"
    batch_size: int | Auto = "auto"
    shuffle: bool = True
    optimizer: Identifier = "adam"
    learning_rate: float | Auto = "auto"
    schedule: Literal["auto", "constant", "cosine"] = "auto"
    loss: Identifier = "auto"
    metrics: Identifier = None
    callbacks: Sequence[Any] | None = None
    early_stopping: bool | Auto = "auto"
    monitor: str = "loss"
    patience: int | Auto = "auto"
    validation_split: float | Auto = "auto"
    memory: str | PathLike[str] | None = None
    warm_start: bool = False
    random_state: Any = None
    verbose: int = 0

    _private_state = ("_network", "_others", "_predictor", "_packed", "_objective", "_last_call")

    def _network_input(self, X: Features) -> Source:
        return engine_input(X)

    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` rows that `fit` holds out when it is given no `X_val`."""
        return validation_share(self, stops_by_default=False)

    def activations(self, X: Matrix, layer: int | str) -> np.ndarray:
        """The output of a hidden layer for each row of X.

        Parameters
        ----------
        X : array-like, sparse matrix or TokenSequences
            Rows like those given to `fit`.
        layer : int or str
            The hidden layer's position (0 is the first, -1 the last), or the name of any layer
            of the network.
        """
        from skdl.backend import keras

        x = self._checked_input(X)
        self._settle()
        names = [each.name for each in self._network.layers]
        if not isinstance(layer, str):
            hidden = [name for name in names if name.startswith("hidden_") or name == "code"]
            layer = hidden[check_integer("layer", layer, -len(hidden), len(hidden) - 1)]
        if layer not in names:
            raise ValueError(f"layer must be a position or one of {names}; got {layer!r}.")
        values = engine.predict_eagerly(self._up_to(str(layer)), x)
        return values.astype(keras.config.floatx(), copy=False)

    def _up_to(self, layer: str) -> keras.Model:
        from skdl.backend import keras

        return keras.Model(self._network.input, self._network.get_layer(layer).output)

    def _checked_input(self, X: Matrix) -> Source:
        return self._network_input(self._checked_rows(X))

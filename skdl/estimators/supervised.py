"""What classifiers and regressors share, whatever their family."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skdl import engine
from skdl.aliases import Config, Features, Identifier, Matrix, Source
from skdl.checks import check_flag, check_integer
from skdl.estimators.base import Auto, Network
from skdl.estimators.defaults import Job, Kind
from skdl.estimators.documentation import with_fit_arguments
from skdl.estimators.inputs import (
    Data,
    Request,
    check_same_rows,
    check_sample_weight,
    require_target,
    validation_arguments,
)
from skdl.estimators.parameters import MAX_UNITS, auto, is_auto, is_plain
from skdl.sequences import VectorSequences
from skdl.tables.scaling import channel_scaling
from skdl.text.sequences import TokenSequences
from skdl.text.token_vectors import TokenVectors
from skdl.text.vocabulary import UNKNOWN_ID

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head, Tokens, Vectors

MOST_GUIDES = 8
_LEARNED_EMBEDDING_DIM = 64


@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedNetwork(Network):
    members: int | Auto = "auto"
    embedding_dim: int | Auto = "auto"
    train_embeddings: bool = True

    @abstractmethod
    def _check_target(self, y: Any) -> np.ndarray: ...

    @abstractmethod
    def _encode_target(self, data: Data, training: Data) -> tuple[Source, np.ndarray | None]:
        """The network's targets, and the rows' final weights."""

    @abstractmethod
    def _head(self) -> tuple[Head, str]:
        """The output layer, and the loss that goes with it."""

    @abstractmethod
    def _guides(self, y: np.ndarray, *, reset: bool) -> np.ndarray:
        """A few columns of numbers that stand for the target where features are made for it."""

    @abstractmethod
    def _usual_output(self, data: Data) -> np.ndarray:
        """What the output layer should sum to before it has learned anything."""

    @abstractmethod
    def _assemble(self, data: Data, bodies: list[Body], head: Head) -> list[keras.Model]: ...

    @with_fit_arguments
    def fit(
        self,
        X: Matrix,
        y: Matrix,
        sample_weight: ArrayLike | None = None,
        X_val: Matrix | None = None,
        y_val: Matrix | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train a fresh network, or with `warm_start` go on training the present one.

        Parameters
        ----------
        {arguments}
        """
        given = validation_arguments(X_val, y_val, sample_weight_val)
        return self._learn(Request(Data(X, y, sample_weight), given))

    def _check_data(self, data: Data, *, reset: bool) -> Data:
        require_target(self, data.y)
        X, y = self._read(data.X, reset=reset), self._check_target(data.y)
        check_same_rows(X, y)
        return Data(X, y, check_sample_weight(data.weights, len(y)), data.classes)

    def _rows(self, data: Data, training: Data) -> engine.Rows:
        return engine.Rows(self._network_input(data.X), *self._encode_target(data, training))

    def _build(self, data: Data, bodies: list[Body]) -> tuple[list[keras.Model], Identifier]:
        head, loss = self._head()
        loss = loss if is_auto(self.loss) else self._named_loss()
        if not is_plain(self):
            head = replace(head, usual=self._usual_output(data))
        fixed, self._fixed_share = self._fixed_model(data, bodies[0], head)
        if fixed is None:
            return self._assemble(data, bodies, head), loss
        bodies = [replace(body, averaged=True) for body in bodies]
        return [*self._assemble(data, bodies, head), fixed], loss

    def _fixed_model(self, data: Data, body: Body, head: Head) -> tuple[keras.Model | None, float]:
        """A model that is solved for instead of trained, and the share of its logits."""
        return None, 0.0

    def _named_loss(self) -> Identifier:
        from skdl.estimators.compiling import check_loss

        return check_loss(self.loss)

    def _family_settings(self, X: Features) -> Config:
        settings = {"members": len(self._trained_models())}
        if isinstance(X, TokenSequences):
            settings["embedding_dim"] = self._network.get_layer("embedding").output_dim
        return settings

    def _source(self, X: Features) -> Tokens | Vectors | tuple[int, ...]:
        from skdl.networks import Tokens, Vectors

        dim = auto(self, "embedding_dim", None, check_integer, 1, MAX_UNITS)
        trainable = check_flag("train_embeddings", self.train_embeddings)
        if isinstance(X, VectorSequences):
            return Vectors(X.shape[2], isinstance(X, TokenVectors))
        if not isinstance(X, TokenSequences):
            return X.shape[1:]
        if X.embedding_dim and dim not in (None, X.embedding_dim):
            raise ValueError(
                f"embedding_dim={dim} contradicts the word vectors, which have {X.embedding_dim} "
                "dimensions. Leave embedding_dim at 'auto', or use no vectors."
            )
        dim = X.embedding_dim or dim or _LEARNED_EMBEDDING_DIM
        return Tokens(X.vocabulary_size, dim, trainable, X.embedding_matrix(), unknown_id(X))

    def _scaled(self, X: Features, channels: int, bodies: list[Body]) -> list[Body]:
        """The bodies, with the scaling of the channels of series and images."""
        if is_plain(self) or isinstance(X, TokenSequences | TokenVectors):
            return bodies
        scaling = channel_scaling(X.values if isinstance(X, VectorSequences) else X, channels)
        return [replace(body, scaling=scaling) for body in bodies]

    def _job(self, X: Features, kind: Kind) -> Job:
        classes = len(getattr(self, "classes_", ()))
        if isinstance(X, TokenSequences):
            return Job("tokens", len(X), len(X.ids) // len(X), classes)
        if isinstance(X, VectorSequences):
            kind = "vectors" if isinstance(X, TokenVectors) else kind
            return Job(kind, len(X), len(X.values) // len(X), classes)
        return Job(kind, X.shape[0], math.prod(X.shape[1:]), classes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def unknown_id(X: TokenSequences) -> int:
    """Ids made elsewhere have none that skdl knows of, so that of padding stands in."""
    return 0 if X.vocabulary is None else UNKNOWN_ID

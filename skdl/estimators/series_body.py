"""The body of a network that reads the changes of a series beside its values."""

import math
from dataclasses import dataclass

import numpy as np

from skdl.aliases import Features, Shape
from skdl.networks import Body
from skdl.sequences import VectorSequences
from skdl.tables.scaling import sampled


@dataclass(frozen=True, kw_only=True)
class SeriesBody(Body):
    change_factors: np.ndarray


def series_bodies(X: Features, shape: Shape, scaled: list[Body]) -> list[Body]:
    """The bodies, with one over the deviation of each scaled channel's differences."""
    picked = X[sampled(len(X), math.prod(X.shape[1:]))]
    rows = picked if isinstance(X, VectorSequences) else picked.reshape(-1, *shape)
    changes = np.concatenate([np.diff(row.astype(np.float64), axis=0) for row in rows])
    squares = np.square(changes * scaled[0].scaling[1]).sum(axis=0)  # type: ignore[index]
    factors = 1 / np.sqrt(np.where(squares > 0, squares / max(len(changes), 1), 1))
    return [SeriesBody(**vars(body), change_factors=factors) for body in scaled]

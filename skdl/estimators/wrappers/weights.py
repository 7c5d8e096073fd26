"""Sample weights for a target that may have a value for each time step."""

import numpy as np
from numpy.typing import ArrayLike

from skdl.backend import keras
from skdl.estimators.inputs import check_sample_weight
from skdl.estimators.keras_copies import is_own
from skdl.estimators.wrappers.outputs import first_loss


def check_weights(
    weights: ArrayLike | None, y: np.ndarray, name: str = "sample_weight"
) -> np.ndarray | None:
    """One weight for each row of y, or one for each of its steps."""
    given = np.asarray(weights)
    if given.ndim < 2 or given.shape[1] == 1 or given.shape != y.shape[: given.ndim]:
        return check_sample_weight(weights, y.shape[0], name)
    return np.asarray(check_sample_weight(given.ravel(), given.size, name)).reshape(given.shape)


def weights_for_loss(
    weights: np.ndarray | None, y: object, model: keras.Model
) -> np.ndarray | None:
    """Keras's losses give a value for each step, and would match a row's weight to the steps."""
    if weights is None or not isinstance(y, np.ndarray) or is_own(first_loss(model)):
        return weights
    if weights.ndim >= max(y.ndim, 2):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but the loss averages over the last axis "
            "of y. Give a weight for each row, or give y and the model a last axis of size 1."
        )
    return spread(weights, y.shape[:-1]) if y.ndim > 2 else weights


def spread(weights: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Each row's weight for all its steps."""
    given = np.asarray(weights)
    return np.broadcast_to(given.reshape(given.shape + (1,) * (len(shape) - given.ndim)), shape)

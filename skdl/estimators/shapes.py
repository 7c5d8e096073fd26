"""Reads each row of X as a series or an image."""

import math
from collections.abc import Sequence

from skdl.aliases import Estimator, Features
from skdl.checks import check_integer
from skdl.text.sequences import TokenSequences

_SERIES = "TokenSequences, (n, time) or (n, time, channels)"
_IMAGES = f"{_SERIES}, or (n, height, width, channels) for images"


def spatial_shape(
    estimator: Estimator, X: Features, *, takes_images: bool
) -> tuple[int, ...] | None:
    """(time, channels) or (height, width, channels), or None for tokens."""
    wanted = estimator.input_shape
    if isinstance(X, TokenSequences):
        if wanted is not None:
            raise ValueError("input_shape does not apply to TokenSequences. Leave it at None.")
        return None
    shape = X.shape[1:]
    if wanted is not None:
        if not isinstance(wanted, Sequence) or isinstance(wanted, str) or not wanted:
            raise ValueError(f"input_shape must be a tuple such as (28, 28, 1); got {wanted!r}.")
        shape = tuple(check_integer("input_shape", size) for size in wanted)
        if math.prod(shape) != math.prod(X.shape[1:]):
            raise ValueError(
                f"input_shape={shape} holds {math.prod(shape)} values, but each row of X holds "
                f"{math.prod(X.shape[1:])}."
            )
    if len(shape) > (3 if takes_images else 2):
        raise ValueError(
            f"{type(estimator).__name__} takes {_IMAGES if takes_images else _SERIES}; got rows "
            f"of shape {shape}. Reshape X, or set input_shape."
        )
    return (*shape, 1) if len(shape) == 1 else shape

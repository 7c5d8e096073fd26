"""Scaling that cannot wait for the network's own first layer. `model_` gets it put in front.

A column may need more digits than float32 has, and a wide sparse matrix must stay sparse.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from skdl.aliases import Features
from skdl.tables.scaling import Spread

if TYPE_CHECKING:
    from skdl.backend import keras

# What is subtracted from each column, and then its factor.
Prescaling = tuple[np.ndarray, np.ndarray]

_FLOAT32_REACH = 1e4
_FLOAT32_RANGE = 1e25
# Counts and TF-IDF weights are left alone, but not an age or an income beside them.
_LARGEST_USUAL_VALUE = 4.0
_BLOCK_VALUES = 2**20


def for_table(spread: Spread) -> Prescaling | None:
    far = np.abs(spread.centre) > _FLOAT32_REACH * spread.width
    extreme = np.abs(np.log(spread.width)) > np.log(_FLOAT32_RANGE)
    return (spread.centre, 1 / spread.width) if (far | extreme).any() else None


def for_bag(X: Features) -> Prescaling | None:
    entries = sparse.csr_array(X)
    counts = np.bincount(entries.indices, minlength=X.shape[1])
    sizes = np.bincount(entries.indices, np.abs(entries.data), X.shape[1]) / np.maximum(counts, 1)
    factors = 1 / np.where(sizes > _LARGEST_USUAL_VALUE, sizes, 1)
    return (np.zeros(1), factors.astype(np.float32)) if (factors != 1).any() else None


def prescaled(X: Features, scaling: Prescaling) -> Features:
    shift, factor = scaling
    if sparse.issparse(X) and not shift.any():
        values = (X.data * factor[X.indices]).astype(np.float32)
        return sparse.csr_array((values, X.indices, X.indptr), X.shape)
    scaled, size = np.empty(X.shape, np.float32), _BLOCK_VALUES // X.shape[1] + 1
    for start in range(0, len(scaled), size):
        block = X[start : start + size]
        block = block.toarray() if sparse.issparse(block) else block
        with np.errstate(over="ignore"):  # the network bounds what is too large
            scaled[start : start + size] = (block - shift) * factor
    return scaled


def with_prescaling(model: keras.Model, scaling: Prescaling) -> keras.Model:
    from skdl.backend import keras, ops, private_random_state

    with private_random_state(), np.errstate(over="ignore"):
        shift, factor = (part.astype(np.float32) for part in scaling)
        rows = keras.Input(model.input.shape[1:], name=model.input.name)
        centred = ops.subtract(rows, shift) if shift.any() else rows
        return keras.Model(rows, model(ops.multiply(centred, factor)))

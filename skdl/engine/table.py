"""Resizes the first layer's table, the one weight whose height changes from fold to fold.

Rows that the data never touches get no gradient, so they are left out. The rest are padded to
a round height, so that folds share a program. Neither changes the result.
"""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skdl.backend import keras
from skdl.engine.blueprint import Config
from skdl.engine.chain import Chain
from skdl.engine.data import Ragged, Rows, aligned, bucket
from skdl.engine.rewrites import is_plain_adam
from skdl.engine.rewrites.flat_tables import flattened
from skdl.engine.variables import view

# These update each element from its own history, and leave it alone while that is all zeros.
_ELEMENTWISE = ("Adam", "AdamW", "RMSprop", "SGD", "Adagrad", "Adadelta", "Adamax", "Nadam", "Lion")
# Up to here compiling costs more than the arithmetic wasted on padding.
_SMALL_DENSE_INPUT = 2**23
_NARROW_DENSE_INPUT = 64
# Updating a row lazily costs about as much as updating this many with the rest.
_LAZY_COST = 12
_SMALL_TABLE = 2**17
_ROOMY_HEIGHT = 2**16


@dataclass(frozen=True)
class Table:
    used: np.ndarray  # rows of the model's table, in order
    height: int  # of the program's table, whose last row is always spare
    full_height: int
    packed: bool = False
    # Whether a step touches only its batch's rows. Then spare rows cost next to nothing.
    lazy: bool = False

    def choices(self) -> list["Table"]:
        """Tables that give the same result. The last is the one to compile a program for."""
        if not self.lazy or self.height > _ROOMY_HEIGHT:
            return [self]
        least = bucket(len(self.used) + 1, 1)
        # Room for the larger vocabulary of a search's refit.
        heights = least, 2 * least, bucket(1.5 * len(self.used), 1)
        return [replace(self, height=_distinct(height, self.full_height)) for height in heights]

    def resized(self, config: Config, chain: Chain) -> Config:
        config = copy.deepcopy(config)
        first = chain.links[0]
        if first.kind == "Embedding":
            config["layers"][first.position]["config"]["input_dim"] = self.height
        else:
            config["layers"][0]["config"]["batch_shape"] = (None, self.height)
        if self.packed and not self.lazy:
            config["layers"][first.position] = flattened(config["layers"][first.position])
        return config

    def renumbered(self, rows: Rows) -> Rows:
        numbers = np.zeros(self.full_height, np.int32)
        numbers[self.used] = np.arange(len(self.used))
        if isinstance(rows.x, Ragged):
            return replace(rows, x=replace(rows.x, ids=numbers[rows.x.ids]))
        return replace(rows, x=numbers[rows.x.astype(np.intp, copy=False)])

    def shrink(self, full: np.ndarray, spare: Any) -> np.ndarray:
        small = aligned((self.height, full.shape[1]), full.dtype)
        np.take(full, self.used, axis=0, out=small[: len(self.used)], mode="clip")
        small[len(self.used) :] = 0
        small[-1] = spare
        return small

    def expand(self, small: np.ndarray, full: np.ndarray, decay: Any) -> np.ndarray:
        """`decay` is the factor on the rows that were left out."""
        expanded = aligned(full.shape, full.dtype)
        if len(self.used) < len(full):
            np.multiply(full, decay if np.any(decay != 1) else 1, out=expanded)
        expanded[self.used] = small[: len(self.used)]
        return expanded


def check_ids(ids: np.ndarray, vocabulary_size: int) -> None:
    """XLA would silently clip an id that has no embedding."""
    if ids.size and not 0 <= ids.min() <= ids.max() < vocabulary_size:
        raise ValueError(
            f"X holds ids from {ids.min()} to {ids.max()}, but the Embedding layer has rows for "
            f"0 to {vocabulary_size - 1}. Encode all data with the same vocabulary."
        )


def plan_table(
    model: keras.Model, chain: Chain, inputs: list[Any], capacity: int | None
) -> Table | None:
    """The table for these inputs (training, then validation), or None to leave it as it is.

    `capacity` is the number of entries in a batch, if batches are packed.
    """
    first, optimizer = chain.links[0], model.optimizer
    if first.kind not in ("Dense", "Embedding") or len(model.inputs[0].shape) != 2:
        return None
    weight = model.weights[0]
    full_height = weight.shape[0]
    elementwise = type(optimizer).__name__ in _ELEMENTWISE and not optimizer.use_ema
    if not elementwise or weight.regularizer or weight.constraint:
        return None
    if first.kind == "Dense" and not isinstance(inputs[0], Ragged):
        if (
            full_height <= _NARROW_DENSE_INPUT
            or inputs[0].shape[0] * full_height > _SMALL_DENSE_INPUT
        ):
            return None
        return Table(np.arange(full_height), _height(full_height, full_height), full_height)
    in_use = np.zeros(full_height, bool)
    in_use[0] = True  # so that padding keeps its id
    for x in inputs:
        in_use[x.ids if isinstance(x, Ragged) else x.astype(np.intp, copy=False)] = True
    steps_taken, *slots = optimizer.variables
    for slot in slots if view(steps_taken) else []:
        if slot.shape == weight.shape:
            in_use |= view(slot).any(axis=1)  # momentum from earlier data still moves these
    used = np.flatnonzero(in_use)
    lazy = (
        capacity is not None
        and len(used) > max(_LAZY_COST * capacity, _SMALL_TABLE / weight.shape[1])
        and weight.trainable
        and len(model.trainable_variables) > 1  # the optimizer counts steps on the others
        and is_plain_adam(optimizer)
    )
    return Table(used, _height(len(used), full_height), full_height, capacity is not None, lazy)


def _height(used: int, full_height: int) -> int:
    return _distinct(bucket(max(used + 1, 128), 2 if used < 2**15 else 8), full_height)


def _distinct(height: int, full_height: int) -> int:
    # The table and its optimizer slots are told apart from other variables by their shape.
    return height + 1 if height == full_height else height

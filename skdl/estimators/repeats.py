"""Finds rows that are copies of each other, as oversampling makes them."""

import hashlib
import math

import numpy as np
from scipy import sparse

from skdl.backend import keras
from skdl.engine import Ragged, Rows

type Matrix = np.ndarray | sparse.csr_array

_SKETCHED_COLUMNS = 16
_SAMPLED_ROWS = 1000
# Rows that use more columns than this do not agree by chance.
_MOST_SAMPLED_COLUMNS = 4096


def first_copies(rows: Rows) -> np.ndarray:
    """For each of `rows.order()`, the position there of the first row with the same input.

    Rows that agree by chance, as those of a few categories do, are not copies: new data will
    hold them too, so the network must be trained on each.
    """
    index = rows.order()
    firsts = np.arange(len(index))
    parts = [_as_matrix(part) for part in keras.tree.flatten(rows.x)]
    if any(part.dtype.kind not in "biuf" for part in parts):
        return firsts
    sketches = np.sum([_sketch(part)[index] for part in parts], axis=0)
    _, inverse, counts = np.unique(sketches, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[inverse] > 1)
    seen: dict[bytes, int] = {}
    if len(suspects) and not _agree_by_chance(parts, index):
        for position, row in zip(suspects.tolist(), index[suspects].tolist(), strict=True):
            firsts[position] = seen.setdefault(_digest(parts, row), position)
    return firsts


def _as_matrix(part: Matrix | Ragged) -> Matrix:
    if isinstance(part, Ragged):  # a column for each place in a text
        lengths = np.diff(part.offsets)
        starts = part.offsets - part.offsets[0]
        places = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
        entries = part.values[:, :_SKETCHED_COLUMNS].sum(1, float) if part.ids is None else part.ids
        ids = entries[part.offsets[0] : part.offsets[-1]]
        return sparse.csr_array((ids, places, starts), (len(lengths), max(lengths.max(), 1)))
    return part[:, None] if part.ndim == 1 else part


def _sketch(part: Matrix) -> np.ndarray:
    """A cheap number for each row, equal for equal rows."""
    random, width = np.random.default_rng(0), math.prod(part.shape[1:])
    if sparse.issparse(part):
        return part @ random.random(width, np.float32)
    columns = np.sort(random.choice(width, min(width, _SKETCHED_COLUMNS), replace=False))
    where: tuple[slice | np.ndarray, ...] = (
        slice(None),
        *np.unravel_index(columns, part.shape[1:]),
    )
    # Not a matrix product, which rounds a row by its place.
    return (part[where] * random.random(len(columns))).sum(axis=1)


def _digest(parts: list[Matrix], row: int) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(part[row].tobytes())
        else:
            entries = slice(part.indptr[row], part.indptr[row + 1])
            digest.update(part.indices[entries].tobytes() + part.data[entries].tobytes())
    return digest.digest()


def _agree_by_chance(parts: list[Matrix], index: np.ndarray) -> bool:
    """Whether rows repeat about as often once each column is shuffled on its own."""
    random = np.random.default_rng(0)
    chosen = random.choice(index, min(len(index), _SAMPLED_ROWS), replace=False)
    blocks = []
    for part in parts:
        if sparse.issparse(part):
            picked = part[chosen]
            used = np.unique(picked.indices)
            if len(used) > _MOST_SAMPLED_COLUMNS:
                return False
            blocks.append(picked[:, used].toarray())
        elif math.prod(part.shape[1:]) > _MOST_SAMPLED_COLUMNS:
            return False
        else:
            blocks.append(part[chosen].reshape(len(chosen), -1))
    sample = np.hstack(blocks)
    repeats = _count_repeats(sample)
    return repeats > 0 and 3 * _count_repeats(random.permuted(sample, axis=0)) >= repeats


def _count_repeats(rows: np.ndarray) -> int:
    return len(rows) - len({row.tobytes() for row in rows})

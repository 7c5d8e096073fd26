"""Cuts an epoch into chunks: stacks of batches of one fixed shape.

A compiled loop runs one chunk a call, and takes the number of steps as data. So a program
does not depend on the number of rows, and the data is never copied or sent to a GPU whole.
"""

import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdl.backend import keras
from skdl.engine.data import Ragged, Rows, aligned, bucket, device_dtype, row_bytes, take
from skdl.engine.drivers import driver

_MAX_STEPS = 512
_CPU_CHUNK_BYTES = 2**22
_GPU_CHUNK_BYTES = 2**26

Chunk = dict[str, Any]


@dataclass(frozen=True)
class Padding:
    """How batches are brought to one shape."""

    capacity: int | None = None  # packed entries in a batch
    width: int | None = None  # columns of a dense input
    dtype: str | None = None  # of a dense input


def padded_chunks(
    rows: Rows, order: np.ndarray, size: int, padding: Padding, step_limit: Callable[[], int]
) -> Iterator[Chunk]:
    """Chunks in which a short last batch is filled up with rows that `counts` disowns."""
    batches = np.resize(order, (math.ceil(len(order) / size), size))
    counts = np.minimum(len(order) - size * np.arange(len(batches)), size).astype(np.int32)
    input_bytes = 12 * padding.capacity if padding.capacity else size * _dense_bytes(rows, padding)
    depth = _depth(input_bytes + size * row_bytes(rows.y))
    loads = np.zeros(len(batches), int)
    if padding.capacity:
        loads = np.add.reduceat(rows.x.lengths(order), np.arange(0, len(order), size))
    overfull = loads > (padding.capacity or 0)
    start = 0
    while start < len(batches):
        # A batch with an unusually long text gets a roomier chunk to itself.
        stop = start + 1 if overfull[start] else start + min(depth, step_limit())
        stop = start + max(int(np.append(overfull[start:stop], True).argmax()), 1)
        index, slots = batches[start:stop], 1 if overfull[start] else depth
        if padding.capacity:
            capacity = bucket(loads[start], 1) if overfull[start] else padding.capacity
            real = index.ravel()[: counts[start:stop].sum()]
            x: Any = pack(rows.x, real, size, capacity, slots)
        else:
            x = _stack(rows.x, index, slots, padding)
        yield {
            "data": (x, *(_stack(part, index, slots) for part in rows.parts[1:])),
            "counts": np.resize(counts[start:stop], slots),
            "control": np.array([stop - start, stop == len(batches)], np.int32),
        }
        start = stop


def exact_chunks(
    rows: Rows, order: np.ndarray, size: int, step_limit: Callable[[], int]
) -> Iterator[Chunk]:
    """Chunks for models that padding could mislead: a short last batch comes on its own."""
    depth = _depth(size * row_bytes(rows.parts))
    start = 0
    while start < len(order):
        left = len(order) - start
        steps, count = max(min(left // size, depth, step_limit()), 1), min(size, left)
        index = order[start : start + steps * count].reshape(steps, count)
        slots = depth if count == size else 1
        start += index.size
        yield {
            "data": keras.tree.map_structure(
                lambda part, index=index, slots=slots: _stack(part, index, slots), rows.parts
            ),
            "counts": np.full(slots, count, np.int32),
            "control": np.array([steps, start == len(order)], np.int32),
        }


def pack(source: Ragged, index: np.ndarray, size: int, capacity: int, slots: int) -> Chunk:
    """Lay each batch of `size` rows end to end, in one line of `capacity` entries.

    The rest of a line is one more row, numbered `size`, of arbitrary entries that nothing reads.
    """
    lines = math.ceil(len(index) / size)
    lengths, starts = np.zeros((2, lines, size + 1), np.intp)
    places = np.divmod(np.arange(len(index)), size)
    lengths[places], starts[places] = source.lengths(index), source.offsets[index]
    lengths[:, size] = capacity - lengths.sum(axis=1)
    lengths, starts = lengths.ravel(), starts.ravel()
    addresses = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    addresses += np.arange(len(addresses))
    packed = {"rows": aligned((slots, capacity), np.dtype(np.int32))}
    numbers = np.tile(np.arange(size + 1, dtype=np.int32), lines)
    packed["rows"][:lines] = np.repeat(numbers, lengths).reshape(lines, capacity)
    for name, dtype in (("ids", np.int32), ("values", np.float32)):
        if (entries := getattr(source, name)) is not None:
            packed[name] = aligned((slots, capacity), np.dtype(dtype))
            picked = entries.take(addresses, mode="clip") if len(entries) else 0
            packed[name].reshape(-1)[: len(addresses)] = picked
    return packed


def usual_capacity(source: Ragged, index: np.ndarray, size: int) -> int:
    """Entries that hold nearly every shuffled batch. A few huge rows do not raise it."""
    lengths = source.lengths(index)
    typical = np.minimum(lengths, 4 * np.quantile(lengths, 0.99))
    likely = size * typical.mean() + (4.5 * math.sqrt(size) + 2) * typical.std()
    capacity = min(likely, np.sort(typical)[-size:].sum())
    if source.values is None:
        return bucket(max(capacity, 256), 4)
    # An unused entry of a sparse matrix costs far less than an unused token.
    return bucket(max(capacity, 384), 2 if capacity < 4096 else 8)


def read_ahead(chunks: Iterator[Chunk], passes: int) -> Generator[Chunk, None, None]:
    """Cut each chunk while the one before it is being computed, over that many passes."""
    chunk = next(chunks)
    with ThreadPoolExecutor(1) as cutter:
        while passes := passes - int(chunk["control"][1]):
            coming = cutter.submit(next, chunks)
            yield chunk
            chunk = coming.result()
    yield chunk


def _dense_bytes(rows: Rows, padding: Padding) -> int:
    return 4 * padding.width if padding.width else row_bytes(rows.x)


def _depth(batch_bytes: int) -> int:
    budget = _CPU_CHUNK_BYTES if driver.on_cpu() else _GPU_CHUNK_BYTES
    return max(min(budget // batch_bytes, _MAX_STEPS), 1)


def _stack(
    source: Any, index: np.ndarray, slots: int, padding: Padding | None = None
) -> np.ndarray:
    """Rows as (slots, batch, ...). Slots beyond `len(index)` are never read."""
    width, dtype = (padding.width, padding.dtype) if padding else (None, None)
    shape = source.shape[1:] if width is None else (width,)
    stack = aligned((slots, index.shape[1], *shape), np.dtype(dtype or device_dtype(source)))
    filled = stack[: len(index)].reshape(index.size, *shape)
    if width is not None:
        filled[:, source.shape[1] :] = 0
        filled = filled[:, : source.shape[1]]
    direct = isinstance(source, np.ndarray) and source.dtype == stack.dtype
    if direct and source.flags.c_contiguous and filled.flags.c_contiguous:
        np.take(source, index.ravel(), axis=0, out=filled, mode="clip")  # "clip" is unbuffered
    else:
        filled[...] = take(source, index.ravel())
    return stack

"""Cuts an epoch into chunks: stacks of batches of one fixed shape.

A compiled loop runs one chunk a call, and takes the number of steps as data. So a program
does not depend on the number of rows, and the data is never copied or sent to a GPU whole.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from skdl.aliases import Nested, Source
from skdl.backend import keras
from skdl.engine.data import Rows, aligned, bucket, device_dtype, row_bytes
from skdl.engine.drivers import driver
from skdl.graph.operation import Packed
from skdl.graph.rows import Ragged, take

_MAX_STEPS = 512
_LONG_ROW = 4096
# From here on, unused entries cost more than a second program for the fullest batches does.
_MANY_ENTRIES = 8192
_CPU_CHUNK_BYTES = 2**24
_GPU_CHUNK_BYTES = 2**26


class ShortBatch(Enum):
    """What becomes of an epoch's last batch, if it has too few rows."""

    FILLED = auto()  # with rows of weight zero
    SCORED_APART = auto()  # filled for the layers, but the loss and metrics get its real rows
    EXACT = auto()  # it has a program of its own


@dataclass(frozen=True)
class Feed:
    """How one input is brought to one shape."""

    dtype: np.dtype
    width: int | None = None  # the columns of a dense input, spare ones included
    capacity: int | None = None  # the entries in a batch of a packed input


@dataclass
class Chunk:
    # Arrays of (slots, ...), of which the first `steps` are in use.
    inputs: list[Nested]  # a packed input is a dict of its entries' "rows", "ids" and "values"
    targets: list[Nested]  # y, then any sample weights
    counts: np.ndarray  # of each batch's real rows
    size: int  # of a batch, filler included
    steps: int
    ends_epoch: bool
    lags: dict[int, np.ndarray] | None = None  # see `lazy_adam`


def cut_epoch(
    rows: Rows,
    order: np.ndarray,
    size: int,
    feeds: Sequence[Feed],
    short: ShortBatch,
    step_limit: Callable[[], int],
) -> Iterator[Chunk]:
    """`rows.x` is a list, with a feed for each of its items."""
    starts = np.arange(0, len(order), size)
    counts = np.minimum(len(order) - starts, size).astype(np.int32)
    batches = np.resize(order, (len(starts), size))
    inputs = list(zip(rows.x, feeds, strict=True))
    loads = [np.add.reduceat(x.lengths(order), starts) if f.capacity else 0 for x, f in inputs]
    # A batch with an unusually long text gets a roomier chunk to itself.
    overfull = np.zeros(len(batches), bool)
    for load, feed in zip(loads, feeds, strict=True):
        overfull |= load > (feed.capacity or 0)
    alone = overfull | ((counts < size) & (short is not ShortBatch.FILLED))
    depth = _depth(size * row_bytes(rows.y) + sum(_batch_bytes(*each, size) for each in inputs))
    parts = keras.tree.flatten(list(rows.parts[1:]))
    keys = [(id(part), Feed(device_dtype(part))) for part in parts]
    start = 0
    while start < len(batches):
        stop = start + min(depth, step_limit())
        stop = start + max(int(np.append(alone[start:stop], True).argmax()), 1)
        real = batches[start:stop].ravel()[: counts[start:stop].sum()]
        exact = short is ShortBatch.EXACT and counts[start] < size
        index, slots = (real[None], 1) if exact else (batches[start:stop], depth)
        slots = 1 if overfull[start] else slots
        stacks = [
            _pack(x, real, index.shape[1], _room(feed.capacity, load[start]), slots)  # type: ignore[index]
            if feed.capacity
            else _stack(x, index, slots, feed)
            for (x, feed), load in zip(inputs, loads, strict=True)
        ]
        # An autoencoder's target is its input, which need not be gathered twice.
        made = {(id(x), feed): stack for (x, feed), stack in zip(inputs, stacks, strict=True)}
        for key, part in zip(keys, parts, strict=True):
            if key not in made:
                made[key] = _stack(part, index, slots, key[1])
        targets = keras.tree.pack_sequence_as(list(rows.parts[1:]), [made[key] for key in keys])
        counted = np.resize(counts[start:stop], slots)
        yield Chunk(stacks, targets, counted, index.shape[1], stop - start, stop == len(batches))
        start = stop


def usual_capacity(source: Ragged, index: np.ndarray, size: int) -> int:
    """Entries that hold nearly every shuffled batch. A few huge rows do not raise it."""
    lengths = source.lengths(index)
    typical = np.minimum(lengths, 4 * np.quantile(lengths, 0.99))
    usual, spread = size * typical.mean(), math.sqrt(size) * typical.std()
    most = np.sort(typical)[-size:].sum()
    capacity = min(usual + 4.5 * spread + 2 * typical.std(), most)
    if source.form is not Packed.SPARSE and usual > _MANY_ENTRIES:
        return bucket(min(usual + 1.5 * spread, most), 8)
    if source.form is not Packed.SPARSE:
        return bucket(max(capacity, 256), 4)
    # An unused entry of a sparse matrix costs far less than an unused token.
    return bucket(max(capacity, 384), 2 if capacity < 4096 else 8)


def read_ahead(chunks: Iterator[Chunk], passes: int) -> Generator[Chunk]:
    """Cut each chunk while the one before it is being computed, over that many passes."""
    chunk = next(chunks)
    with ThreadPoolExecutor(1) as cutter:
        while passes := passes - chunk.ends_epoch:
            coming = cutter.submit(next, chunks)
            yield chunk
            chunk = coming.result()
    yield chunk


def _room(capacity: int, load: int) -> int:
    return capacity if load <= capacity else bucket(load, 1)


def _batch_bytes(source: Source, feed: Feed, size: int) -> int:
    if feed.capacity:
        return 4 * (2 + math.prod(source.entry_shape)) * feed.capacity
    return size * (4 * feed.width if feed.width else row_bytes(source))


def _depth(batch_bytes: int) -> int:
    budget = _CPU_CHUNK_BYTES if driver.on_cpu() else _GPU_CHUNK_BYTES
    return max(min(budget // batch_bytes, _MAX_STEPS), 1)


def _pack(source: Ragged, index: np.ndarray, size: int, capacity: int, slots: int) -> Nested:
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
    if slots == 1 and lengths[:size].max() > max(lengths[:size].sum() / 2, _LONG_ROW):
        packed["lopsided"] = np.zeros(1, np.int32)  # only its presence counts
    for name, dtype in (("ids", np.int32), ("values", np.float32)):
        if (entries := getattr(source, name)) is not None:
            packed[name] = aligned((slots, capacity, *source.entry_shape), np.dtype(dtype))
            picked = entries.take(addresses, axis=0, mode="clip") if len(entries) else 0
            packed[name].reshape(-1, *source.entry_shape)[: len(addresses)] = picked
    return packed


def _stack(source: Source, index: np.ndarray, slots: int, feed: Feed) -> np.ndarray:
    """Rows as (slots, batch, ...). Slots beyond `len(index)` are never read."""
    shape = source.shape[1:] if feed.width is None else (feed.width,)
    stack = aligned((slots, index.shape[1], *shape), feed.dtype)
    filled = stack[: len(index)].reshape(index.size, *shape)
    if feed.width is not None:
        filled[:, source.shape[1] :] = 0
        filled = filled[:, : source.shape[1]]
    direct = isinstance(source, np.ndarray) and source.dtype == stack.dtype
    if direct and source.flags.c_contiguous and filled.flags.c_contiguous:
        np.take(source, index.ravel(), axis=0, out=filled, mode="clip")  # "clip" is unbuffered
    else:
        filled[...] = take(source, index.ravel())
    return stack

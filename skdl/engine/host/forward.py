"""Runs a chain over blocks of rows that stay in the processor's cache."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from skdl.engine.chain import RECURRENT, Chain, Link
from skdl.engine.data import Ragged, take
from skdl.engine.host.activations import ACTIVATIONS, CELL_ACTIVATIONS
from skdl.engine.host.layers import STEPS, linear_part

_IDLE = ("Dropout", "SpatialDropout1D")
_CACHED_VALUES = 2**17
_MOST_VALUES = 2**23
_FEWEST_ROWS = 256  # with fewer, reading the weights takes longer than the sums


def runs_on_host(chain: Chain) -> bool:
    return all(map(_is_known, chain.links)) and (chain.ignores_padding or not chain.uses_masks)


def _is_known(link: Link) -> bool:
    config = link.config
    if link.kind in RECURRENT:
        names = [cell[part] for cell in link.cells for part in cell if part.endswith("activation")]
        return all(name in list(CELL_ACTIVATIONS) for name in names)
    if link.kind == "ReLU":
        return link.is_plain_relu
    return (
        link.kind in (*STEPS, *_IDLE)
        and config.get("activation", "linear") in list(ACTIVATIONS)
        and not any(map(config.get, ("keepdims", "nan")))
        and all(config.get(limit) is None for limit in ("posinf", "neginf"))
    )


def run_on_host(chain: Chain, layers: list[Any], x: Any, logits: bool = False) -> np.ndarray:
    """`x` is `Ragged` if the chain uses masks. `logits` omits a last dense layer's activation."""
    pairs = zip(chain.links, layers, strict=True)
    steps = [STEPS[link.kind](layer) for link, layer in pairs if link.kind not in _IDLE]
    if logits:
        steps[-1] = linear_part(layers[-1])
    places, outputs = [], []
    for place, values, real in _texts(chain, x) if chain.uses_masks else _rows(chain, x):
        for step in steps:
            values = step(values, real)
            real = real if values.ndim == 3 else None  # the mask ends with the text's positions
        places.append(place)
        outputs.append(values.astype(np.float32, copy=False))
    joined = outputs[0] if len(outputs) == 1 else np.concatenate(outputs)
    return joined[np.argsort(np.concatenate(places))] if chain.uses_masks else joined


def _rows(chain: Chain, x: Any) -> Iterator[tuple[Any, Any, None]]:
    kinds = [link.kind for link in chain.links if link.kind not in _IDLE]
    first = next((kind for kind in kinds if kind != "Flatten"), None)
    positions = math.prod(x.shape[1:-1]) if kinds[:1] == ["Dense"] else 1
    size = _block_rows(chain, max(x.shape[1] if _is_sequential(chain) else 1, positions))
    fills = isinstance(x, Ragged) or (sparse.issparse(x) and first != "Dense")
    if fills or not sparse.issparse(x):
        size = min(size, max(_MOST_VALUES // math.prod(x.shape[1:]), 1))
    for start in range(0, x.shape[0], size):
        place = slice(start, start + size)
        if fills:
            block = take(x, np.arange(*place.indices(x.shape[0])))
        else:
            block = x if size >= x.shape[0] else x[place]  # slicing a sparse matrix is slow
        yield place, block.astype(np.intp if first == "Embedding" else np.float32, copy=False), None


def _texts(chain: Chain, x: Ragged) -> Iterator[tuple[np.ndarray, np.ndarray, Any]]:
    """Blocks of texts of similar length, so that little of a block is padding."""
    lengths = np.diff(x.offsets)
    order = np.argsort(lengths, kind="stable")
    ordered, stop = lengths[order], len(order)
    while stop:
        longest = max(int(ordered[stop - 1]), 1)
        start = max(stop - _block_rows(chain, longest), int(ordered.searchsorted(longest // 2)))
        place, stop = order[start:stop], start
        ids = take(replace(x, width=longest), place)
        yield place, ids, (ids != 0)[..., None] if ordered[start] < longest else None


def _is_sequential(chain: Chain) -> bool:
    return any(link.kind in (*RECURRENT, "Conv1D", "Embedding") for link in chain.links)


def _block_rows(chain: Chain, length: int) -> int:
    configs = [link.cells[0] for link in chain.links]
    widest = max(c.get(name, 1) for c in configs for name in ("units", "filters", "output_dim"))
    if any(link.kind in RECURRENT for link in chain.links):
        # Only one step's gates are in use at a time.
        return max(min(_CACHED_VALUES // (2 * widest), _MOST_VALUES // (length * widest)), 1)
    return max(max(_CACHED_VALUES // widest, _FEWEST_ROWS) // length, 1)

"""Runs a model forwards by the fastest route that gives Keras's result."""

import copy
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdl.backend import keras, ops, private_random_state, quiet_retracing
from skdl.engine.batches import pack
from skdl.engine.blueprint import Blueprint, describe_network, trainable_flags
from skdl.engine.cache import borrow, count_compilation
from skdl.engine.chain import Chain, read_chain
from skdl.engine.data import Ragged, bucket, count_rows, row_bytes, take, take_batch
from skdl.engine.drivers import driver
from skdl.engine.forks import check_not_forked
from skdl.engine.host import linear_part, run_on_host, runs_on_host
from skdl.engine.known import has_own_layers, is_stateful
from skdl.engine.rewrites import prefers_native, run_chain, run_native
from skdl.engine.snapshot import Snapshot
from skdl.engine.table import check_ids
from skdl.engine.variables import view

_USUAL_BATCH = 64
_KERAS_BATCH = 32
_BATCH_BYTES = 2**25  # of dense input, for models that Keras runs itself


@dataclass(frozen=True)
class _Reading:
    """What is worked out once for each model. Holds no reference to the model itself."""

    output: Any
    snapshot: Snapshot
    chain: Chain | None = None
    layers: Any = None
    on_host: bool = False
    blueprint: Blueprint | None = None
    key: str = ""


_readings: weakref.WeakKeyDictionary[keras.Model, _Reading] = weakref.WeakKeyDictionary()
_bodies: weakref.WeakKeyDictionary[keras.Model, keras.Model] = weakref.WeakKeyDictionary()
_turns: weakref.WeakKeyDictionary[keras.Model, threading.RLock] = weakref.WeakKeyDictionary()


def predict(
    model: keras.Model, x: Any, batch_size: int | None = None, *, logits: bool = False
) -> Any:
    """`model.predict(x)`. `batch_size` matters only to models whose rows may interact.

    With `logits`, the values before the activation of the last layer, which must be dense.
    """
    reading = _read(model)
    chain = reading.chain
    if chain and not keras.tree.is_nested(x) and chain.takes(x):
        if chain.links[0].kind == "Embedding":
            check_ids(x.ids if isinstance(x, Ragged) else x, reading.layers[0].input_dim)
        if (reading.on_host or driver) and (not chain.uses_masks or chain.skips_padding(x)):
            x = Ragged.from_tokens(x) if chain.uses_masks else x
            if reading.on_host:
                return run_on_host(chain, reading.layers, x, logits)
            if not logits:
                return _predict_compiled(reading, chain, x)
    if logits:
        return _predict_logits(model, x, batch_size)
    with keras_predicting(model):
        return _in_batches(_keras_forward(model), x, batch_size or _required_batch_size(model))


def _keras_forward(model: keras.Model) -> Callable[[Any], Any]:
    if driver and driver.is_placed(model):  # only `predict` splits a batch among replicas
        return lambda batch: model.predict(batch, batch_size=count_rows(batch), verbose=0)
    return model.predict_on_batch


def _required_batch_size(model: keras.Model) -> int | None:
    """None where any size gives the same result."""
    fixed = next((source.shape[0] for source in getattr(model, "inputs", None) or ()), None)
    return fixed or (_KERAS_BATCH if has_own_layers(model) or is_stateful(model) else None)


def _predict_logits(model: keras.Model, x: Any, batch_size: int | None) -> np.ndarray:
    last = model.layers[-1]
    with keras_predicting(model):  # the body shares the model's weights
        if model not in _bodies:
            with private_random_state():
                inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
                _bodies[model] = keras.Model(inputs, last.input)
        features = predict(_bodies[model], x, batch_size)
        return linear_part(last)(features.astype(last.compute_dtype), None)


@contextmanager
def keras_predicting(model: keras.Model) -> Iterator[None]:
    """Threads take turns in Keras's own methods, which under JAX lend out the model's weights."""
    check_not_forked()
    with _turns.setdefault(model, threading.RLock()), quiet_retracing():
        reading = _read(model)
        yield
        reading.snapshot.retake()  # what layers note down while they run is no change


def predict_eagerly(model: keras.Model, x: Any) -> Any:
    """The same without compiling anything, for a model that is run only once."""
    check_not_forked()
    return _in_batches(lambda batch: ops.convert_to_numpy(model(batch, training=False)), x, None)


def _in_batches(forward: Callable[[Any], Any], x: Any, batch_size: int | None) -> Any:
    rows = count_rows(x)
    size = batch_size or min(max(_BATCH_BYTES // row_bytes(x), 1), 512)
    outputs = None
    for start in range(0, max(rows, 1), size):
        stop = min(start + size, rows)
        found = forward(take_batch(x, np.arange(start, stop)))
        if outputs is None:
            outputs = keras.tree.map_structure(lambda part: _room_for(rows, part), found)
        for whole, part in zip(*map(keras.tree.flatten, (outputs, found)), strict=True):
            if part.shape != whole[start:stop].shape:
                raise ValueError(
                    f"The model gave an output of shape {part.shape} for {stop - start} rows. "
                    "Each output needs one row, always of the same shape, for each row of X."
                )
            whole[start:stop] = part
    return outputs


def _room_for(rows: int, part: np.ndarray) -> np.ndarray:
    half = part.dtype.name in ("float16", "bfloat16")
    return np.empty((rows, *part.shape[1:]), np.float32 if half else part.dtype)


def _read(model: keras.Model) -> _Reading:
    # A Sequential model gets a new output when a layer is added or removed.
    output = getattr(model, "outputs", [None])[0]
    reading = _readings.get(model)
    if reading is not None and reading.output is output and reading.snapshot.is_current():
        return reading
    with _turns.setdefault(model, threading.RLock()):  # another thread may be predicting
        if reading is not None:
            model.predict_function = None  # Keras's own compiled pass is as stale
        reading = _Reading(output, Snapshot(model))
        config = describe_network(model)
        if config and (chain := read_chain(model, config)):
            on_cpu = driver is None or driver.on_cpu()
            on_host = on_cpu and runs_on_host(chain)
            if chain.uses_masks:  # the host embeds the tokens, so all vocabularies share a program
                config = copy.deepcopy(config)
                config["layers"][chain.links[0].position]["config"]["input_dim"] = 1
            blueprint = Blueprint(type(model), config, trainable_flags(model))
            layers = chain.layers(model)
            snapshot = reading.snapshot
            reading = _Reading(output, snapshot, chain, layers, on_host, blueprint, blueprint.key)
        _readings[model] = reading
    return reading


class _Forward:
    """A chain's compiled forward pass, which takes the weights as arguments."""

    def __init__(self, model: keras.Model, chain: Chain, native: bool) -> None:
        self.model, self._chain, self._native = model, chain, native
        self._variables = _weights(chain, chain.layers(model))
        self._functions: dict[Any, Callable[..., Any]] = {}

    def __call__(self, weights: list[Any], x: Any, size: int) -> np.ndarray:
        arrays = keras.tree.flatten(x)
        key = (size, *((array.dtype, array.shape) for array in arrays))
        if key not in self._functions:
            layout = keras.tree.map_structure(lambda _: 0, x)

            def forward(*flat: Any) -> Any:
                batch = keras.tree.pack_sequence_as(layout, flat[: len(arrays)])
                mapping = list(zip(self._variables, flat[len(arrays) :], strict=True))
                with keras.StatelessScope(mapping, initialize_variables=False):
                    if self._native:
                        return run_native(self._chain, self.model, batch, training=False)
                    real = ops.ones((size,), "bool")
                    return run_chain(self._chain, self.model, batch, real, training=False)

            self._functions[key] = driver.compile_function(
                forward, [], [*arrays, *weights], xla=not self._native
            )
            count_compilation()
        return np.asarray(self._functions[key](*arrays, *weights))


def _weights(chain: Chain, layers: list[Any]) -> list[keras.Variable]:
    on_device = layers[1:] if chain.uses_masks else layers
    return [weight for layer in on_device for weight in getattr(layer, "weights", [])]


def _predict_compiled(reading: _Reading, chain: Chain, x: Any) -> np.ndarray:
    check_not_forked()
    rows, blueprint = x.shape[0], reading.blueprint
    assert blueprint is not None
    embeds = chain.links[0].kind == "Embedding"
    native = prefers_native(chain, reading.layers, _USUAL_BATCH, x.shape[-1])
    size = _batch_size(chain, rows)
    if chain.uses_masks:
        batches = _packed(reading.layers[0], x, size)
    else:
        batches = _padded(x, size, "int32" if embeds else "float32")
    weights = [driver.tensor(weight) for weight in _weights(chain, reading.layers)]
    outputs = np.empty((rows, reading.output.shape[1]), np.float32)
    with borrow(
        (reading.key, native), lambda: _Forward(blueprint.build(), chain, native)
    ) as forward:
        for index, batch in batches:
            outputs[index] = forward(weights, batch, size)[: len(index)]
    return outputs


def _batch_size(chain: Chain, rows: int) -> int:
    """One of a few sizes, as each is compiled. Larger batches pay off only for many rows."""
    if rows < _USUAL_BATCH:
        return 1 if rows == 1 else 16
    outgrows_cache = driver.on_cpu() and any(link.kind == "Conv2D" for link in chain.links)
    return 256 if rows >= 2**13 and not outgrows_cache else _USUAL_BATCH


def _padded(x: Any, size: int, dtype: str) -> Iterator[tuple[np.ndarray, Any]]:
    for start in range(0, x.shape[0], size):
        index = np.arange(start, min(start + size, x.shape[0]))
        yield index, take(x, np.resize(index, size)).astype(dtype, copy=False)


def _packed(embedding: Any, x: Ragged, size: int) -> Iterator[tuple[np.ndarray, Any]]:
    """Batches of texts of similar length, each as full as its rows and entries allow."""
    table, lengths = view(embedding.embeddings), np.diff(x.offsets)
    order = np.argsort(lengths, kind="stable")
    ends = np.cumsum(lengths[order])
    capacity = bucket(max(size * lengths[order[len(order) // 2]], 64), 1)
    start = 0
    while start < len(order):
        done = ends[start] - lengths[order[start]]
        fitting = int(np.searchsorted(ends, done + capacity, side="right"))
        stop = max(min(fitting, start + size), start + 1)
        room = max(capacity, bucket(ends[stop - 1] - done, 1))
        packed = pack(x, order[start:stop], size, room, 1)
        yield order[start:stop], {"rows": packed["rows"][0], "vectors": table[packed["ids"][0]]}
        start = stop

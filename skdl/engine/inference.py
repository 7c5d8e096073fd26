"""Runs a model forwards: its graph where it has one, and else Keras's own `predict`."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from skdl import compat
from skdl.aliases import Nested, Source, Tensor
from skdl.backend import in_keras, keras, ops, private_random_state, quiet_retracing
from skdl.engine import programs
from skdl.engine.data import count_rows, row_bytes, take_batch
from skdl.engine.drivers import driver
from skdl.engine.forks import check_not_forked
from skdl.engine.forward import Forward
from skdl.engine.routes import fixed_batch_size, inputs_for, is_stateful, needs_own_kernels
from skdl.engine.snapshot import Snapshot
from skdl.engine.variables import view
from skdl.graph import Graph
from skdl.graph.host import MUCH_WORK, products_per_row, run_on_host
from skdl.graph.operations.activations import split_heads
from skdl.graph.operations.embedding import check_all_ids
from skdl.graph.reader import Reading, inputs_of, outputs_of, read_model

_KERAS_BATCH = 32
_BATCH_BYTES = 2**25  # of dense input, for models that Keras runs itself
_CPU_BATCH, _GPU_BATCH = 64, 1024


@dataclass(frozen=True)
class _Known:
    """What is worked out once for each model. Holds no reference to the model itself."""

    output: Tensor
    snapshot: Snapshot
    reading: Reading | None  # unless a layer is foreign
    layout: Nested  # of its outputs


_known: weakref.WeakKeyDictionary[keras.Model, _Known] = weakref.WeakKeyDictionary()
_bodies: weakref.WeakKeyDictionary[keras.Model, keras.Model] = weakref.WeakKeyDictionary()
_turns: weakref.WeakKeyDictionary[keras.Model, threading.RLock] = weakref.WeakKeyDictionary()


def predict(
    model: keras.Model, x: Nested, batch_size: int | None = None, *, logits: bool = False
) -> Nested:
    """`model.predict(x)`. `batch_size` matters only to models whose rows may interact.

    With `logits`, the values before the sigmoid or softmax that ends the model.
    """
    known = _learn(model)
    if (reading := known.reading) and (sources := inputs_for(model, reading.graph, x)):
        graph = split_heads(reading.graph)[0] if logits else reading.graph
        weights = [view(weight) for weight in reading.weights]
        outputs = _run_compiled(graph, weights, sources) or run_on_host(graph, weights, sources)
        return keras.tree.pack_sequence_as(known.layout, outputs)
    if logits:
        return _predict_logits(model, x, batch_size)
    with keras_predicting(model):
        return _in_batches(_keras_forward(model), x, batch_size or _required_batch_size(model))


def portable_reading(model: keras.Model) -> Reading | None:
    """The model as it is now, if NumPy can run all of it."""
    return _learn(model).reading


@contextmanager
def keras_predicting(model: keras.Model) -> Iterator[None]:
    """Threads take turns in Keras's own methods, which under JAX lend out the model's weights."""
    check_not_forked()
    with _turns.setdefault(model, threading.RLock()), quiet_retracing():
        known = _learn(model)
        yield
        known.snapshot.retake()  # what layers note down while they run is no change


def predict_eagerly(model: keras.Model, x: Nested) -> np.ndarray:
    """The same without compiling anything, for a model that is run only once."""
    check_not_forked()
    return _in_batches(lambda batch: ops.convert_to_numpy(model(batch, training=False)), x, None)


def _learn(model: keras.Model) -> _Known:
    # A Sequential model gets a new output when a layer is added or removed.
    output = getattr(model, "outputs", [None])[0]
    known = _known.get(model)
    if known is not None and known.output is output and known.snapshot.is_current():
        return known
    with _turns.setdefault(model, threading.RLock()):  # another thread may be predicting
        if known is not None:
            model.predict_function = None  # Keras's own compiled pass is as stale
        reading = read_model(model)
        portable = reading if reading and not reading.foreign else None
        layout = portable and keras.tree.map_structure(lambda _: 0, outputs_of(model))
        known = _known[model] = _Known(output, Snapshot(model), portable, layout)
    return known


def _run_compiled(
    graph: Graph, weights: list[np.ndarray], sources: list[Source]
) -> list[np.ndarray]:
    """Nothing, unless the back end is faster than NumPy: much work on a GPU, or on images."""
    rows = sources[0].shape[0]
    if rows < _CPU_BATCH or not driver or not all(isinstance(x, np.ndarray) for x in sources):
        return []
    shapes = [weight.shape for weight in weights]
    xla = not needs_own_kernels(graph, shapes, sources, _CPU_BATCH)
    if rows * products_per_row(graph, weights) < MUCH_WORK or (xla and driver.on_cpu()):
        return []
    check_not_forked()
    check_all_ids(graph, weights, sources)
    size, tensors = _GPU_BATCH if xla else _CPU_BATCH, list(map(driver.to_device, weights))

    def forward(weights: list[Tensor], inputs: list[Tensor]) -> list[Tensor]:
        return Forward(weights, xla).run(graph, inputs, ())

    def filled(batch: list[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(batch, graph.inputs, strict=True)
        return [
            np.resize(x, (size, *x.shape[1:])).astype(each.dtype, copy=False) for x, each in pairs
        ]

    program = programs.find(
        repr(graph), lambda: forward, (tensors, filled([x[:1] for x in sources])), xla=xla
    )
    return _in_batches(
        lambda batch: [
            driver.to_host(y)[: len(batch[0])] for y in program(*tensors, *filled(batch))
        ],
        sources,
        size,
    )


def _keras_forward(model: keras.Model) -> Callable[[Nested], Nested]:
    # Only `predict` splits a batch among replicas, or copes on JAX with several steps a call.
    if getattr(model, "steps_per_execution", 1) != 1 or (driver and driver.is_placed(model)):
        return lambda batch: model.predict(batch, batch_size=count_rows(batch), verbose=0)
    return model.predict_on_batch


def _required_batch_size(model: keras.Model) -> int | None:
    """None where any size gives the same result."""
    own = any(
        not in_keras(type(layer).__module__) or isinstance(layer, keras.layers.Lambda)
        for layer in compat.layers_within(model)
    )
    return fixed_batch_size(model) or (_KERAS_BATCH if own or is_stateful(model) else None)


def _predict_logits(model: keras.Model, x: Nested, batch_size: int | None) -> np.ndarray:
    last = model.layers[-1]
    with keras_predicting(model):  # the body shares the model's weights
        if model not in _bodies:
            with private_random_state():
                _bodies[model] = keras.Model(
                    inputs_of(model), compat.origin(model.outputs[0])[1][0]
                )
        features = predict(_bodies[model], x, batch_size)
        if isinstance(last, keras.layers.Activation):
            return features
        return features @ ops.convert_to_numpy(last.kernel) + (
            view(last.bias) if last.use_bias else 0
        )


def _in_batches(forward: Callable[[Nested], Nested], x: Nested, batch_size: int | None) -> Nested:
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

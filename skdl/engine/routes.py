"""Decides whether a model may leave Keras's own road, and how its inputs then reach a graph."""

import math
from collections.abc import Sequence
from dataclasses import replace

from skdl import compat
from skdl.aliases import Nested, Shape, Source
from skdl.backend import keras
from skdl.engine.callbacks import needs_batches
from skdl.engine.data import Rows, device_dtype
from skdl.engine.drivers import driver
from skdl.engine.optimizers import is_known
from skdl.engine.plan import Plan
from skdl.graph import Graph
from skdl.graph.operations.convolution import Convolution
from skdl.graph.operations.embedding import NonZero
from skdl.graph.operations.recurrent import Recurrent
from skdl.graph.operations.series import without_masks
from skdl.graph.reader import Reading, inputs_of, read_model, read_whole
from skdl.graph.rows import Ragged, fitted_to

_OWN_STEPS = (
    *("fit", "evaluate", "train_step", "test_step", "make_train_function", "make_test_function"),
    *("compute_loss", "compute_metrics", "metrics"),
)
# A batch's patches no longer fit the processor's cache.
_LARGE_PATCHES = 2**20


def can_compile(model: keras.Model, sets: list[Rows], plan: Plan) -> bool:
    """`sets` are the training and any validation rows."""
    if driver is None or plan.keras_options or model.run_eagerly or not model.trainable_variables:
        return False
    if any(getattr(type(model), name) is not getattr(keras.Model, name) for name in _OWN_STEPS):
        return False
    if vars(model).keys() & set(_OWN_STEPS) or any(map(needs_batches, plan.callbacks)):
        return False
    if model.activity_regularizer is not None:  # Keras's back ends differ on whether it counts
        return False
    if not is_known(model.optimizer) or is_stateful(model) or driver.is_placed(model):
        return False
    leaves = keras.tree.flatten([rows.parts for rows in sets])
    return all(leaf is not None and device_dtype(leaf).kind in "fiu" for leaf in leaves)


def is_stateful(model: keras.Model) -> bool:
    """Whether a batch depends on the one before, through state that `variables` does not list."""
    return any(getattr(layer, "stateful", False) for layer in compat.layers_within(model))


def fixed_batch_size(model: keras.Model) -> int | None:
    """A stateful network takes batches of one size, and carries each row on in the next batch."""
    inputs = getattr(model, "inputs", None)
    return inputs[0].shape[0] if inputs else None


def read_for(model: keras.Model, sets: list[Rows]) -> tuple[Reading, list[Rows]]:
    """The model's graph, and the rows with a list of its inputs."""
    reading = read_model(model)
    listed = [inputs_for(model, reading.graph, rows.x) for rows in sets] if reading else []
    if not reading or not all(listed):
        listed = [keras.tree.flatten(rows.x) for rows in sets]
        reading = read_whole(
            model, sets[0].x, [str(device_dtype(x)) for x in keras.tree.flatten(sets[0].x)]
        )
    first, *others = (without_masks(reading.graph, x or ()) for x in listed)
    if all(graph == first for graph in others):
        reading = replace(reading, graph=first)
    return reading, [replace(rows, x=x) for rows, x in zip(sets, listed, strict=True)]


def inputs_for(model: keras.Model, graph: Graph, x: Nested) -> list[Source] | None:
    """The arrays in the order of the graph's inputs. None if Keras must match them, or refuse."""
    expected = inputs_of(model)
    if isinstance(x, dict):
        named = expected if isinstance(expected, dict) else {t.name: t for t in model.inputs}
        names = {id(tensor): name for name, tensor in named.items()}
        x = (
            [x.get(names.get(id(tensor))) for tensor in model.inputs]
            if len(x) == len(named)
            else []
        )
    elif isinstance(expected, dict) and len(expected) > 1:
        return None
    sources = list(x) if isinstance(x, list | tuple) else [x]
    if len(sources) != len(graph.inputs) or not all(hasattr(each, "shape") for each in sources):
        return None
    fitted = [fitted_to(x, each.row_shape) for x, each in zip(sources, graph.inputs, strict=True)]
    numeric = all(x is not None and device_dtype(x).kind in "fiu" for x in fitted)
    return fitted if numeric and all(tensor.shape[0] is None for tensor in model.inputs) else None


def can_leave_xla(graph: Graph) -> bool:
    """The loop over time is written with XLA's own operations."""
    recurs = any(isinstance(node.operation, Recurrent) for node in graph.nodes)
    return driver.RUNS_WITHOUT_XLA and not recurs


def needs_own_kernels(
    graph: Graph, shapes: Sequence[Shape], sources: Sequence[Source], batch_size: int
) -> bool:
    """Whether a convolution is so large that TensorFlow's CPU kernels beat those of XLA."""
    if not (can_leave_xla(graph) and driver.on_cpu()):
        return False
    has_texts = any(isinstance(node.operation, NonZero) for node in graph.nodes)
    if has_texts or any(isinstance(source, Ragged) for source in sources):  # which are packed
        return False
    length = max((*source.shape, 1)[1] for source in sources)
    return any(
        batch_size
        * math.prod(size or length / coarseness for size in node.operation.positions)
        * math.prod(shapes[node.weights[0]][:-1])
        > _LARGE_PATCHES
        for node, coarseness in zip(graph.nodes, graph.coarseness(), strict=True)
        if isinstance(node.operation, Convolution)
    )

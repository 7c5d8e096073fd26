"""TensorFlow stores a program in two parts: its traced graph, and XLA's machine code for that."""

import hashlib
import pickle
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla as xla_ops

from skdl.aliases import Function, Nested, Tensor
from skdl.backend import keras, private_random_state
from skdl.environment import XLA_SCRATCH
from skdl.graph.operation import require

RUNS_WITHOUT_XLA = True
# These count as stateful because of what they may hold, which is looked at by itself.
_CONTROL_FLOW = ("Assert", "Case", "If", "StatefulPartitionedCall", "While")


@cache
def on_cpu() -> bool:
    return not tf.config.list_logical_devices("GPU")


def platform() -> object:
    cards = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return tf.__version__, [*cards], tf.config.threading.get_intra_op_parallelism_threads()


def settings() -> object:
    """What a user may change at any time, and a program depends on."""
    return tf.config.experimental.tensor_float_32_execution_enabled()


def is_placed(model: keras.Model) -> bool:
    """Whether a strategy or a device scope has put the model somewhere other than the default."""
    if (
        tf.distribute.has_strategy()
        or model.distribute_strategy is not tf.distribute.get_strategy()
    ):
        return True
    default = tf.identity(0.0).device
    return any(variable.value.device != default for variable in model.trainable_variables)


def tensor(variable: keras.Variable) -> Tensor:
    value = variable.value  # its own `value` method takes several times as long
    return tf.raw_ops.ReadVariableOp(resource=value.handle, dtype=value.dtype)


def to_host(value: Tensor) -> np.ndarray:
    """Without a copy, where the value lives in host memory."""
    if isinstance(value, np.ndarray) or not on_cpu() or value.dtype == tf.bfloat16:
        return np.asarray(value)
    return np.asarray(memoryview(value))


def to_device(array: np.ndarray) -> Tensor:
    """For an array that nobody will write to."""
    shareable = array.flags.writeable and array.flags.c_contiguous and not array.ctypes.data % 64
    if on_cpu() and array.nbytes > 2**16 and shareable and array.dtype.kind in "fiu":
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.constant(array)


def copy(value: Tensor) -> Tensor:
    """TensorFlow needs none, as a variable copies a shared buffer before it writes to it."""
    return value


def assign(variable: keras.Variable, value: Tensor) -> None:
    """Cheaper than Keras's. The two share a buffer until the variable is written to."""
    tf.raw_ops.AssignVariableOp(resource=variable.value.handle, value=value)


def lower(function: Function, arrays: Sequence[Tensor]) -> str:
    # Keras makes its global generator on first use. Made within a trace, it would be a constant.
    with private_random_state(), keras.StatelessScope():
        keras.random.uniform(())
    traced, specs = tf.function(function, jit_compile=True, autograph=False), _specs(arrays)
    graph = traced.get_concrete_function(*specs).graph
    definition = graph.as_graph_def()
    for kind in {node.op for node in _nodes(definition)}.difference(_CONTROL_FLOW):
        require(not graph.op_def_for_type(kind).is_stateful)
    constants = [tensor.numpy().tobytes().hex() for tensor in graph.external_captures]
    return traced.experimental_get_compiler_ir(*specs)(stage="stablehlo") + str(constants)


def build(function: Function, arrays: Sequence[Tensor], *, xla: bool) -> tuple[Function, bytes]:
    """The program, and the entry that `load` makes it from.

    XLA knows a program by its graph, and two traces differ. So even the first use is a `load`.
    """
    inner = tf.function(function, jit_compile=True, autograph=False) if xla else function
    outer = tf.function(lambda *flat: inner(*flat), autograph=False)
    graph = outer.get_concrete_function(*_specs(arrays)).graph
    definition = graph.as_graph_def()
    captured = {placeholder.op.name: tensor for tensor, placeholder in graph.captures}
    for node in (node for node in definition.node if node.name in captured):
        node.op = "Const"
        node.ClearField("attr")
        node.attr["dtype"].type = captured[node.name].dtype.as_datatype_enum
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(captured[node.name].numpy()))
    prefix = _rename_functions(definition)
    ends = [[tensor.name for tensor in end] for end in (graph.inputs[: len(arrays)], graph.outputs)]
    return load(pickle.dumps((definition.SerializeToString(), *ends, prefix, {})), arrays)


def load(entry: bytes, arrays: Sequence[Tensor]) -> tuple[Function, bytes]:
    """The program, and its entry, which gains any machine code that had to be compiled."""
    *traced, code = pickle.loads(entry)
    graph, inputs, outputs, prefix = traced

    def call(*flat: Tensor) -> list[Tensor]:
        definition = tf.compat.v1.GraphDef.FromString(graph)
        return tf.import_graph_def(definition, dict(zip(inputs, flat, strict=True)), outputs)

    wrapped = tf.compat.v1.wrap_function(call, _specs(arrays))

    def program(*flat: Tensor) -> list[Tensor]:
        tensors = [to_device(each) if isinstance(each, np.ndarray) else each for each in flat]
        return wrapped.inference_fn.call_flat(*tensors)

    tf.io.gfile.makedirs(XLA_SCRATCH)
    for name, content in code.items():
        with tf.io.gfile.GFile(f"{XLA_SCRATCH}/{name}", "wb") as file:
            file.write(content)
    try:
        program(*arrays)  # XLA compiles, or reads its code, on the first call
    finally:
        found = _take_code(prefix)
    return program, entry if found.keys() == code.keys() else pickle.dumps((*traced, found))


def _take_code(prefix: str) -> dict[str, bytes]:
    """Remove and return XLA's files for these functions. Other threads have theirs there too."""
    found = {}
    for name in tf.io.gfile.listdir(XLA_SCRATCH):
        try:
            with tf.io.gfile.GFile(f"{XLA_SCRATCH}/{name}", "rb") as file:
                content = file.read()
        except tf.errors.NotFoundError:
            continue
        if prefix.encode() in content:
            found[name] = content
            tf.io.gfile.remove(f"{XLA_SCRATCH}/{name}")
    return found


def _rename_functions(definition: tf.compat.v1.GraphDef) -> str:
    """TensorFlow takes two functions of one name for the same, and each process counts anew."""
    prefix = f"skdl_{hashlib.sha256(definition.SerializeToString()).hexdigest()[:20]}_"
    names = {function.signature.name for function in definition.library.function}
    for function in definition.library.function:
        function.signature.name = prefix + function.signature.name
    for node in _nodes(definition):
        for value in node.attr.values():
            for reference in [value.func, *value.list.func]:
                if reference.name in names:
                    reference.name = prefix + reference.name
    return prefix


def _nodes(definition: tf.compat.v1.GraphDef) -> list[tf.compat.v1.NodeDef]:
    return [*definition.node, *(n for f in definition.library.function for n in f.node_def)]


def _specs(arrays: Sequence[Tensor]) -> list[tf.TensorSpec]:
    return [tf.TensorSpec(array.shape, array.dtype) for array in arrays]


def repeat(count: Tensor, body: Callable[[Tensor, Nested], Nested], state: Nested) -> Nested:
    def advance(step: Tensor, state: Nested) -> Nested:
        return step + 1, body(step, state)

    _, end = tf.while_loop(lambda step, _: step < count, advance, (0, state), parallel_iterations=1)
    return end


def window(array: Tensor, start: Tensor, size: int) -> Tensor:
    """`array[start : start + size]`. With `tf.slice`, XLA would compile anew for each `start`."""
    shape = (size, array.shape[1])
    return tf.ensure_shape(xla_ops.dynamic_slice(array, tf.stack([start, 0]), shape), shape)


def materialize(array: Tensor) -> Tensor:
    """Keep the compiler from merging the array's making with its use."""
    return xla_ops.optimization_barrier(array)[0]


def gradients(
    function: Callable[[list[Tensor]], tuple[Tensor, Nested]], inputs: list[Tensor]
) -> tuple[list[Tensor], Nested]:
    """The gradients of the function's first result, and its second result."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value, rest = function(inputs)
    found = tape.gradient(value, inputs, unconnected_gradients="zero")
    return [tf.convert_to_tensor(each) for each in found], rest


def pull_back(function: Function, inputs: Sequence[Tensor], cotangents: Nested) -> list[Tensor]:
    """The vector-Jacobian product of a function that returns a list."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = function(*inputs)
    return tape.gradient(outputs, list(inputs), cotangents, unconnected_gradients="zero")

"""TensorFlow keeps state in its variables, so a compiled function updates them in place."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla as xla_ops

from skdl.backend import keras

LOOPS_ANY_LAYER = True  # without XLA, in a plain graph


@cache
def on_cpu() -> bool:
    return not tf.config.list_logical_devices("GPU")


def is_placed(model: keras.Model) -> bool:
    """Whether a strategy or a device scope has put the model somewhere other than the default."""
    if (
        tf.distribute.has_strategy()
        or model.distribute_strategy is not tf.distribute.get_strategy()
    ):
        return True
    default = tf.identity(0.0).device
    return any(variable.value.device != default for variable in model.trainable_variables)


def tensor(variable: keras.Variable) -> Any:
    return variable.value.value()


def view(variable: keras.Variable) -> np.ndarray:
    """The variable's value, without a copy where it lives in host memory."""
    if on_cpu() and variable.dtype != "bfloat16":  # which a buffer cannot describe
        return np.asarray(memoryview(tensor(variable)))
    return variable.numpy()


def copy_value(source: keras.Variable, target: keras.Variable) -> None:
    """Cheaper than `assign`. The two share a buffer until either is written to."""
    tf.raw_ops.AssignVariableOp(resource=target.value.handle, value=tensor(source))


def hand_over(array: np.ndarray, target: keras.Variable) -> None:
    """Assign an array that nobody else holds, without copying it."""
    tf.raw_ops.AssignVariableOp(resource=target.value.handle, value=to_device(array))


def to_device(array: np.ndarray) -> Any:
    if on_cpu() and array.nbytes > 2**16 and array.flags.writeable and not array.ctypes.data % 64:
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.constant(array)


def compile_function(
    function: Callable[..., Any],
    variables: Sequence[keras.Variable],
    example: Sequence[Any],
    *,
    xla: bool,
    free_axes: int = 0,
    own_code: bool = False,
) -> Callable[..., Any]:
    """Compile a function of flat arrays, whose first `free_axes` axes may vary in size.

    A user's `own_code` may branch on tensors, which takes AutoGraph's slow translation.
    """
    specs = [
        tf.TensorSpec(
            [None if axis < free_axes else size for axis, size in enumerate(array.shape)],
            array.dtype,
        )
        for array in example
    ]
    traced = tf.function(function, jit_compile=xla, autograph=own_code)
    concrete = traced.get_concrete_function(*specs)

    def call(*arrays: Any) -> Any:
        return concrete(*(to_device(a) if isinstance(a, np.ndarray) else a for a in arrays))

    return call


def trace(
    function: Callable[..., Any], variables: Sequence[keras.Variable], example: Sequence[np.ndarray]
) -> None:
    specs = [tf.TensorSpec(array.shape, array.dtype) for array in example]
    tf.function(function, autograph=False).get_concrete_function(*specs)


def repeat(count: Any, body: Callable[[Any], None], variables: Sequence[keras.Variable]) -> None:
    def advance(step: Any) -> list[Any]:
        body(step)
        return [step + 1]

    tf.while_loop(lambda step: step < count, advance, [0], parallel_iterations=1)


def window(array: Any, start: Any, size: int) -> Any:
    """`array[start : start + size]`. With `tf.slice`, XLA would compile anew for each `start`."""
    shape = (size, array.shape[1])
    return tf.ensure_shape(xla_ops.dynamic_slice(array, tf.stack([start, 0]), shape), shape)


def materialize(array: Any) -> Any:
    """Keep the compiler from merging the array's making with its use."""
    return xla_ops.optimization_barrier(array)[0]


def gradients(
    loss: Callable[..., Any],
    inputs: Sequence[Any],
    trainable: Sequence[keras.Variable],
    variables: Sequence[keras.Variable],
) -> list[Any]:
    """The gradients of `loss(*inputs)` for the inputs, then for the trainable variables."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = loss(*inputs)
    found = tape.gradient(value, [*inputs, *(variable.value for variable in trainable)])
    return [None if each is None else tf.convert_to_tensor(each) for each in found]


def apply(
    optimizer: keras.Optimizer, gradients: Sequence[Any], trainable: Sequence[keras.Variable]
) -> None:
    optimizer.apply(gradients, trainable)


def pull_back(function: Callable[..., Any], inputs: Sequence[Any], cotangents: Any) -> list[Any]:
    """The vector-Jacobian product of a function that returns a list."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = function(*inputs)
    return tape.gradient(outputs, list(inputs), cotangents, unconnected_gradients="zero")

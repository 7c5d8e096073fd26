"""JAX compiles pure functions, and can store the result."""

import pickle
from collections.abc import Callable, Sequence

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable

from skdl.aliases import Function, Nested, Tensor
from skdl.backend import keras
from skdl.graph.operation import require

RUNS_WITHOUT_XLA = False

# Otherwise a large constant is left out of the text by which programs are told apart.
jax.config.update("jax_embedded_constants_max_bytes", -1)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def platform() -> object:
    device = jax.local_devices()[0]
    return jax.__version__, jaxlib.__version__, device.device_kind, device.client.platform_version


def settings() -> object:
    """What a user may change at any time, and a program depends on."""
    return jax.config.jax_enable_x64, jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]


def is_placed(model: keras.Model) -> bool:
    """Whether a distribution or a device scope has put the model off the default device."""
    if keras.distribution.distribution() is not None:
        return True
    default = {jax.local_devices()[0]}
    return any(variable.value.devices() != default for variable in model.trainable_variables)


def tensor(variable: keras.Variable) -> Tensor:
    return variable.value


def to_host(value: Tensor) -> np.ndarray:
    """Without a copy, where the value lives in host memory."""
    return np.asarray(value)


def to_device(array: np.ndarray) -> Tensor:
    """For an array that nobody will write to."""
    return jax.device_put(array, may_alias=True)


def copy(value: Tensor) -> Tensor:
    """An array that a variable can have to itself, as Keras may delete it."""
    return jax.device_put(np.array(value))


def assign(variable: keras.Variable, value: Tensor) -> None:
    variable.assign(value)


def lower(function: Function, arrays: Sequence[Tensor]) -> str:
    text = jax.jit(function).lower(*arrays).as_text()
    require("callback" not in text)  # into Python, which a stored program cannot reach
    require("jax.const" not in text)  # the setting above has been changed
    return text


def build(function: Function, arrays: Sequence[Tensor], *, xla: bool) -> tuple[Function, bytes]:
    """The program, and the entry that `load` makes it from."""
    program = jax.jit(function).lower(*arrays).compile()
    return program, pickle.dumps(serialize_executable.serialize(program))


def load(entry: bytes, arrays: Sequence[Tensor]) -> tuple[Function, bytes]:
    code, inputs, outputs = pickle.loads(entry)
    program = serialize_executable.deserialize_and_load(
        code, inputs, outputs, execution_devices=jax.local_devices()[:1]
    )
    return program, entry


def repeat(count: Tensor, body: Callable[[Tensor, Nested], Nested], state: Nested) -> Nested:
    return jax.lax.fori_loop(0, count, body, state)


def window(array: Tensor, start: Tensor, size: int) -> Tensor:
    """`array[start : start + size]`."""
    return jax.lax.dynamic_slice_in_dim(array, start, size)


def materialize(array: Tensor) -> Tensor:
    """Keep the compiler from merging the array's making with its use."""
    return jax.lax.optimization_barrier(array)


def gradients(
    function: Callable[[list[Tensor]], tuple[Tensor, Nested]], inputs: list[Tensor]
) -> tuple[list[Tensor], Nested]:
    """The gradients of the function's first result, and its second result."""
    return jax.grad(function, has_aux=True)(inputs)


def pull_back(function: Function, inputs: Sequence[Tensor], cotangents: Nested) -> list[Tensor]:
    """The vector-Jacobian product of a function that returns a list."""
    return list(jax.vjp(function, *inputs)[1](cotangents))

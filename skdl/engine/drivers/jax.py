"""JAX compiles pure functions, so variables are threaded through them in stateless scopes."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from skdl.backend import keras

LOOPS_ANY_LAYER = False  # every loop is XLA's, where stock convolutions crawl on a CPU


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def is_placed(model: keras.Model) -> bool:
    """Whether a distribution or a device scope has put the model off the default device."""
    if keras.distribution.distribution() is not None:
        return True
    default = {jax.local_devices()[0]}
    return any(variable.value.devices() != default for variable in model.trainable_variables)


def tensor(variable: keras.Variable) -> Any:
    return variable.value


def view(variable: keras.Variable) -> np.ndarray:
    """The variable's value, without a copy where it lives in host memory."""
    return np.asarray(variable.value)


def copy_value(source: keras.Variable, target: keras.Variable) -> None:
    target.assign(source.value)


def hand_over(array: np.ndarray, target: keras.Variable) -> None:
    """Assign an array that nobody else holds, without copying it."""
    target.assign(jax.device_put(array, may_alias=True))


def _pure(function: Callable[..., Any], variables: Sequence[keras.Variable]) -> Callable[..., Any]:
    def call(values: Sequence[Any], *arguments: Any) -> tuple[Any, list[Any]]:
        mapping = list(zip(variables, values, strict=True))
        with keras.StatelessScope(mapping, collect_losses=True, initialize_variables=False):
            return function(*arguments), _values(variables)

    return call


def _values(variables: Sequence[keras.Variable]) -> list[Any]:
    return [variable.value for variable in variables]


def _assign(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def compile_function(
    function: Callable[..., Any],
    variables: Sequence[keras.Variable],
    example: Sequence[Any],
    *,
    xla: bool,
    free_axes: int = 0,
    own_code: bool = False,
) -> Callable[..., Any]:
    """Compile a function of flat arrays. JAX compiles again for each new shape by itself."""
    compiled = jax.jit(_pure(function, variables))

    def call(*arrays: Any) -> Any:
        result, values = compiled(_values(variables), *arrays)
        _assign(variables, values)
        return result

    return call


def trace(
    function: Callable[..., Any], variables: Sequence[keras.Variable], example: Sequence[np.ndarray]
) -> None:
    jax.eval_shape(_pure(function, variables), _values(variables), *example)


def repeat(count: Any, body: Callable[[Any], None], variables: Sequence[keras.Variable]) -> None:
    advance = _pure(body, variables)
    final = jax.lax.fori_loop(
        0, count, lambda step, values: advance(values, step)[1], _values(variables)
    )
    _assign(variables, final)


def window(array: Any, start: Any, size: int) -> Any:
    """`array[start : start + size]`."""
    return jax.lax.dynamic_slice_in_dim(array, start, size)


def materialize(array: Any) -> Any:
    """Keep the compiler from merging the array's making with its use."""
    return jax.lax.optimization_barrier(array)


def gradients(
    loss: Callable[..., Any],
    inputs: Sequence[Any],
    trainable: Sequence[keras.Variable],
    variables: Sequence[keras.Variable],
) -> list[Any]:
    trained = {id(variable) for variable in trainable}
    others = [variable for variable in variables if id(variable) not in trained]
    pure, other_values = _pure(loss, [*others, *trainable]), _values(others)
    differentiate = jax.grad(
        lambda inputs, values: pure([*other_values, *values], *inputs), (0, 1), has_aux=True
    )
    (for_inputs, for_variables), updated = differentiate(inputs, _values(trainable))
    _assign(others, updated[: len(others)])
    return [*for_inputs, *for_variables]


def apply(
    optimizer: keras.Optimizer, gradients: Sequence[Any], trainable: Sequence[keras.Variable]
) -> None:
    if type(optimizer) is not keras.optimizers.LossScaleOptimizer:
        optimizer.apply(gradients, trainable)
        return
    # Its `apply` assigns inside the branches of a condition, which JAX forbids.
    weights, state = optimizer.stateless_apply(
        _values(optimizer.variables), gradients, _values(trainable)
    )
    _assign([*trainable, *optimizer.variables], [*weights, *state])


def pull_back(function: Callable[..., Any], inputs: Sequence[Any], cotangents: Any) -> list[Any]:
    """The vector-Jacobian product of a function that returns a list."""
    return list(jax.vjp(function, *inputs)[1](cotangents))

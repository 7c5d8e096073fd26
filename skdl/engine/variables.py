"""Reads and writes the variables that make up a model's training state."""

from collections.abc import Sequence

import numpy as np

from skdl.backend import keras, ops
from skdl.engine.drivers import driver


def state_variables(model: keras.Model) -> list[keras.Variable]:
    """Weights and dropout seeds, then the optimizer's variables."""
    return [*model.variables, *model.optimizer.variables]


def unshare_averages(model: keras.Model) -> None:
    """On JAX, averaged weights end as the optimizer's own arrays, which `predict` would delete."""
    slots = {id(variable.value) for variable in model.optimizer.variables}
    shared = [variable for variable in model.trainable_variables if id(variable.value) in slots]
    write(shared, read(shared))


def training_bytes(model: keras.Model) -> int:
    """Roughly: the weights, and two optimizer slots for each."""
    return 12 * model.count_params()


def view(variable: keras.Variable) -> np.ndarray:
    """The current value, which may share the variable's memory: read it, never keep it."""
    return driver.view(variable) if driver else ops.convert_to_numpy(variable)


def read(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [view(variable).copy() for variable in variables]


def write(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(np.asarray(value).astype(variable.dtype, copy=False))

"""Reads and writes the variables that make up a model's training state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skdl.aliases import Nested
from skdl.backend import keras, ops
from skdl.engine.drivers import driver


def create_weights(model: keras.Model, example: Nested) -> None:
    """Build a model that has no `Input`, for any number of rows like these."""
    if isinstance(model, keras.Sequential) and isinstance(example, np.ndarray):
        model.build((None, *example.shape[1:]))
    else:
        model(example)


def state_variables(model: keras.Model) -> list[keras.Variable]:
    """Weights and dropout seeds, then the optimizer's variables."""
    return [*model.variables, *model.optimizer.variables]


def unshare_averages(model: keras.Model) -> None:
    """On JAX, averaged weights end as the optimizer's own arrays, which `predict` would delete."""
    slots = {id(variable.value) for variable in model.optimizer.variables}
    shared = [variable for variable in model.trainable_variables if id(variable.value) in slots]
    write(shared, read(shared))


def view(variable: keras.Variable | np.ndarray) -> np.ndarray:
    """The current value, which may share the variable's memory: never write to it."""
    if isinstance(variable, np.ndarray):
        return variable
    return driver.to_host(driver.tensor(variable)) if driver else ops.convert_to_numpy(variable)


def read(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [view(variable).copy() for variable in variables]


def write(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(np.asarray(value).astype(variable.dtype, copy=False))


@dataclass(frozen=True)
class ModelState:
    """A `Trainee` whose state is in its model's own variables."""

    model: keras.Model

    def get_rate(self) -> float:
        return float(self.model.optimizer.learning_rate)

    def set_rate(self, rate: float) -> None:
        self.model.optimizer.learning_rate = rate

    def get_arrays(self, *, optimizer: bool) -> list[np.ndarray]:
        return read(state_variables(self.model) if optimizer else self.model.variables)

    def set_arrays(self, arrays: Sequence[np.ndarray]) -> None:
        write(state_variables(self.model)[: len(arrays)], arrays)

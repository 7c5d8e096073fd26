"""The arrays that a program is given, and how they are made from a model's variables and back."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skdl.aliases import Tensor
from skdl.backend import keras
from skdl.engine.data import aligned
from skdl.engine.drivers import driver
from skdl.engine.layout import Layout
from skdl.engine.optimizers import Group, Stepper
from skdl.engine.variables import view
from skdl.graph.foreign import Foreign
from skdl.graph.reader import Reading

# Smaller weights share one array, so that a step has few kernels and a call few arguments.
_LARGE_WEIGHT = 2**14


class Arrays(NamedTuple):
    """All that a step changes, apart from the metrics."""

    trained: list[Tensor]  # one for each group
    buffers: list[Tensor]  # such as moving means
    # What weight decay has left of the rows that tables leave out. Empty without decay.
    decay: list[Tensor]
    shared: list[Tensor]  # the optimizer's, as in `Stepper`
    slots: list[list[Tensor]]


class State:
    """A `Trainee` whose model knows nothing of its progress until `push`."""

    def __init__(self, reading: Reading, layout: Layout, stepper: Stepper) -> None:
        self._weights, self._layout, self._stepper = reading.weights, layout, stepper
        numbers = {id(weight): number for number, weight in enumerate(reading.weights)}
        self._trained = [numbers[id(variable)] for variable in stepper.trainable]
        self.groups = self._group()
        used = {number for node in reading.graph.nodes for number in node.weights}
        changed: set[int] = set()
        for node in reading.graph.nodes:
            changed.update(node.weights[at] for at in node.operation.changed_weights)
            changed.update(node.weights if isinstance(node.operation, Foreign) else ())
        self.buffers = sorted(changed.difference(self._trained))
        self.constants = sorted(used.difference(self._trained, changed))
        self.pull()

    def pull(self) -> None:
        self._tables: dict[int, np.ndarray] = {}  # whole, as they were at this moment

        def gather(variables: Sequence[keras.Variable]) -> list[Tensor]:
            by_number = dict(zip(self._trained, variables, strict=True))
            return [self._join(group, by_number) for group in self.groups]

        def single(number: int) -> Tensor:
            return driver.to_device(self._resized(number, self._weights[number]))

        self.constant_arrays = [single(number) for number in self.constants]
        self.arrays = Arrays(
            gather(self._stepper.trainable),
            [single(number) for number in self.buffers],
            [np.ones((), np.float32)] if self._stepper.optimizer.weight_decay else [],
            [driver.tensor(variable) for variable in self._stepper.shared],
            [gather(variables) for variables in self._stepper.slots],
        )

    def push(self) -> None:
        arrays, stepper = self.arrays, self._stepper
        decay = driver.to_host(arrays.decay[0]) if arrays.decay else 1
        lists = zip(
            [stepper.trainable, *stepper.slots], [arrays.trained, *arrays.slots], strict=True
        )
        for variables, joined in lists:
            by_number = dict(zip(self._trained, variables, strict=True))
            for group, array in zip(self.groups, map(driver.to_host, joined), strict=True):
                factor = decay if group.decayed and variables is stepper.trainable else 1
                for number, part in zip(group.members, self.split(group, array, np), strict=True):
                    self._assign(by_number[number], number, part, factor)
        for number, array in zip(self.buffers, arrays.buffers, strict=True):
            self._assign(self._weights[number], number, driver.to_host(array), 1)
        for variable, value in zip(stepper.shared, arrays.shared, strict=True):
            driver.assign(variable, value)

    def split(self, group: Group, array: Tensor, xp: Tensor) -> list[Tensor]:
        """The group's members, in their shapes within the program."""
        if group.lazy:
            return [array]
        shapes = [self._layout.shapes[number] for number in group.members]
        ends = np.cumsum([math.prod(shape) for shape in shapes])[:-1].tolist()
        return list(map(xp.reshape, xp.split(array, ends) if ends else [array], shapes))

    def get_rate(self) -> float:
        return float(driver.to_host(self.arrays.shared[1]))

    def set_rate(self, rate: float) -> None:
        self.arrays.shared[1] = np.array(rate, self._stepper.shared[1].dtype)

    def get_arrays(self, *, optimizer: bool) -> list[np.ndarray]:
        return list(
            map(driver.to_host, keras.tree.flatten(self.arrays[: None if optimizer else 3]))
        )

    def set_arrays(self, arrays: Sequence[np.ndarray]) -> None:
        rest = keras.tree.flatten(self.arrays)[len(arrays) :]
        self.arrays = keras.tree.pack_sequence_as(self.arrays, [*arrays, *rest])

    def _group(self) -> list[Group]:
        groups: dict[object, Group] = {}
        for number in self._trained:
            variable, shape = self._weights[number], self._layout.shapes[number]
            lazy, size = number in self._layout.lazy, math.prod(shape)
            # XLA updates a tall table of short rows three times as slowly as a flat vector.
            flat = self._stepper.element_wise and not lazy and variable.constraint is None
            decayed = self._stepper.is_decayed(variable)
            key = (variable.dtype, decayed) if flat and size <= _LARGE_WEIGHT else number
            group = groups.get(key, Group((), (0,), variable.dtype, decayed, lazy))
            shape = (group.shape[0] + size,) if flat else shape
            groups[key] = replace(group, members=(*group.members, number), shape=shape)
        return list(groups.values())

    def _join(self, group: Group, variables: dict[int, keras.Variable]) -> Tensor:
        parts = [self._resized(number, variables[number]).ravel() for number in group.members]
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return driver.to_device(joined.reshape(group.shape))

    def _resized(self, number: int, variable: keras.Variable) -> np.ndarray:
        array = whole = view(variable)
        for axis, resize in self._layout.resizes.get(number, {}).items():
            array = resize.forwards(array, axis)
            if resize.kept is not None:
                self._tables[id(variable)] = whole
        return array

    def _assign(
        self, variable: keras.Variable, number: int, array: np.ndarray, factor: Tensor
    ) -> None:
        resizes = self._layout.resizes.get(number, {})
        for axis, resize in resizes.items():
            array = resize.backwards(array, axis)
        if (whole := self._tables.get(id(variable))) is not None:
            rows, array = array, np.multiply(whole, factor, out=aligned(whole.shape, whole.dtype))
            array[resizes[0].kept] = rows
        driver.assign(variable, driver.to_device(array))

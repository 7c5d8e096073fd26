"""Keras's own optimizers, as functions of their state."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Real

import numpy as np

from skdl import compat
from skdl.aliases import Nested, Shape, Tensor
from skdl.backend import in_keras, keras, private_random_state
from skdl.engine.lazy_adam import is_plain_adam
from skdl.engine.variables import view
from skdl.graph.foreign import describe
from skdl.graph.operation import Unfamiliar, require

_stock = keras.optimizers
# These update each element from its own history, and leave it alone while that is all zeros.
_ELEMENT_WISE = (
    *(_stock.Adadelta, _stock.Adagrad, _stock.Adam, _stock.AdamW, _stock.Adamax),
    *(_stock.Lion, _stock.Nadam, _stock.RMSprop, _stock.SGD),
)
# All of them treat a variable the same whatever its name, and keep their state in variables.
_KNOWN = (*_ELEMENT_WISE, _stock.Adafactor, _stock.Ftrl, _stock.Lamb)


# Takes the gradients, the weight decay, the shared state, and for each group its weights and slots.
# Returns the rate that it used, and the last two as they are afterwards.
Update = Callable[[list[Tensor], Tensor, list[Tensor], list[list[Tensor]]], Nested]


@dataclass(frozen=True)
class Group:
    """Weights that a program holds, and the optimizer sees, as one array."""

    members: tuple[int, ...]
    shape: Shape
    dtype: str
    decayed: bool
    lazy: bool = False


class Stepper:
    """What a program needs of a model's built optimizer."""

    def __init__(self, optimizer: keras.Optimizer, trainable: list[keras.Variable]) -> None:
        # These assign within a condition, which a function of the state cannot.
        require(not optimizer.gradient_accumulation_steps, not optimizer.ema_overwrite_frequency)
        require(isinstance(optimizer.weight_decay, Real | None))  # not a variable
        built_for = compat.optimized_variables(optimizer)
        require([*map(id, built_for)] == [*map(id, trainable)])
        self.optimizer, self.trainable = optimizer, trainable
        self._rate = compat.rate_source(optimizer)
        self._config = _config_of(optimizer)
        self.element_wise = (
            type(optimizer) in _ELEMENT_WISE
            and not (optimizer.use_ema or optimizer.clipnorm)
            and getattr(optimizer, "epsilon", 1) > 0
            and all(variable.ndim for variable in trainable)
        )
        # The variables that are not of one weight, and lists of one for each weight.
        self.shared, self.slots = self._split(optimizer)

    @cached_property
    def description(self) -> str | None:
        """None if the schedule or a constraint is the user's own."""
        fixed_rate = isinstance(self._rate, keras.Variable)
        settings = {"learning_rate": None if fixed_rate else self._rate}
        settings["weight_decay"] = bool(self.optimizer.weight_decay)  # both are data
        constraints = [variable.constraint for variable in self.trainable]
        return describe([type(self.optimizer).__name__, self._config | settings, constraints])

    def is_decayed(self, variable: keras.Variable) -> bool:
        return bool(self.optimizer.weight_decay) and compat.is_decayed(self.optimizer, variable)

    def moving_rows(self, table: keras.Variable) -> np.ndarray:
        """The rows that momentum from earlier data still moves."""
        moving = np.zeros(table.shape[0], bool)
        positions = [at for at, variable in enumerate(self.trainable) if variable is table]
        if positions and view(self.shared[0]):  # the count of steps
            for slots in self.slots:
                moving |= view(slots[positions[0]]).any(axis=1)
        return moving

    def can_wait(self, tables: Sequence[keras.Variable]) -> bool:
        """Whether `LazyAdam` can stand in. The optimizer must count steps on other weights."""
        trained = {*map(id, tables)} < {*map(id, self.trainable)}
        return trained and type(self.optimizer) is _stock.Adam and is_plain_adam(self._config)

    def as_function(self, groups: Sequence[Group], constraints: Sequence[object]) -> Update:
        """A step on these groups, by a new optimizer whose variables only stand for arrays."""
        with private_random_state():
            kind = type(self.optimizer)
            own_rate = (
                {} if isinstance(self._rate, keras.Variable) else {"learning_rate": self._rate}
            )
            twin = type(kind.__name__, (kind, _portable()), {})(**self._config | own_rate)
            weights = [keras.Variable("zeros", group.shape, group.dtype) for group in groups]
            for weight, constraint in zip(weights, constraints, strict=True):
                weight.constraint = constraint
            spared = [w for w, group in zip(weights, groups, strict=True) if not group.decayed]
            twin.exclude_from_weight_decay(spared)
            twin.build(weights)
        shared, slots = self._split(twin)
        variables = [shared, [list(each) for each in zip(weights, *slots, strict=True)]]

        def update(gradients: list[Tensor], decay: Tensor, *state: Nested) -> Nested:
            pairs = zip(keras.tree.flatten(variables), keras.tree.flatten(state), strict=True)
            with keras.StatelessScope(list(pairs), initialize_variables=False):
                twin.weight_decay, rate = decay, twin.learning_rate * 1.0
                twin.apply(gradients, weights)
                return rate, *keras.tree.map_structure(lambda each: each.value, variables)

        return update

    def _split(
        self, optimizer: keras.Optimizer
    ) -> tuple[list[keras.Variable], list[list[keras.Variable]]]:
        if not self.element_wise:
            return optimizer.variables, []
        kinds = defaultdict(list)  # Keras names a slot after its weight, and then its kind
        for variable in optimizer.variables:
            kinds[variable.name.rpartition("_")[2] if variable.ndim else None].append(variable)
        return kinds.pop(None), list(kinds.values())


def _stock_class(optimizer: keras.Optimizer) -> type:
    """On torch, Keras makes a subclass of the same name in place of the class asked for."""
    kind = type(optimizer)
    return getattr(_stock, kind.__name__, kind) if in_keras(kind.__module__) else kind


def is_known(optimizer: keras.Optimizer) -> bool:
    """Whether its config and its variables say all that it does."""
    rates = keras.Variable, _stock.schedules.LearningRateSchedule
    return (
        _stock_class(optimizer) in _KNOWN
        and vars(optimizer).keys().isdisjoint(("apply", "update_step"))
        and isinstance(compat.rate_source(optimizer), rates)
    )


def _config_of(optimizer: keras.Optimizer) -> dict[str, object]:
    try:
        return optimizer.get_config()
    except NotImplementedError as error:  # a schedule of the user's
        raise Unfamiliar from error


@cache
def _portable() -> type:
    """Keras's optimizer without what its back end overrides, which writes to variables directly."""
    for_backend, general = keras.Optimizer.__bases__
    names = [name for name in vars(for_backend) if name in vars(general) and name[:2] != "__"]
    return type("Portable", (keras.Optimizer,), {name: vars(general)[name] for name in names})

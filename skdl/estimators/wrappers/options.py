"""Sorts the arguments of Keras's `fit` into those that the engine takes and those left to Keras."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from skdl.aliases import Config
from skdl.backend import keras
from skdl.checks import check_flag, check_integer, check_number, suggest
from skdl.engine.routes import fixed_batch_size
from skdl.estimators.parameters import is_auto
from skdl.estimators.settings import check_verbose
from skdl.estimators.wrappers.names import KERAS_OPTIONS, REMEDIES, Arguments

_KERAS_BATCH_SIZE = 32


@dataclass(frozen=True)
class FitOptions:
    epochs: int
    initial_epoch: int
    batch_size: int | None  # None takes all rows at once
    shuffle: bool
    show_bar: bool
    validation_split: float
    validation_data: tuple[Any, ...] | None
    class_weight: Any
    callbacks: list[keras.callbacks.Callback]
    seed_offset: int
    for_keras: Config


def read_fit_options(
    given: Mapping[str, Any], model: keras.Model, *, continues: bool
) -> FitOptions:
    defaults, takes = KERAS_OPTIONS["fit"], Arguments(model.fit)
    own = {name: value for name, value in given.items() if name not in defaults}
    for name in own:
        if not takes.takes(name) or name == "x":
            hint = REMEDIES.get(name) or suggest(name, defaults | takes.defaults)
            raise TypeError(f"fit takes no argument {name!r}.{hint}")
    rest = {name: given.get(name, default) for name, default in defaults.items()}
    verbose, data = rest.pop("verbose"), rest["validation_data"]
    validation_size = check_batch_size("validation_batch_size", rest.pop("validation_batch_size"))
    size = check_batch_size("batch_size", rest.pop("batch_size"))
    taken: Config = {
        "epochs": check_integer("epochs", rest.pop("epochs"), 0),
        "initial_epoch": check_integer("initial_epoch", rest.pop("initial_epoch"), 0),
        "batch_size": None if size == -1 else size or fixed_batch_size(model) or _KERAS_BATCH_SIZE,
        "shuffle": check_flag("shuffle", rest.pop("shuffle")),
        "show_bar": is_auto(verbose) or check_verbose(verbose),
        "validation_split": check_validation_split(rest.pop("validation_split")),
        "validation_data": tuple(rest.pop("validation_data"))
        if type(data) in (tuple, list)
        else None,
        "class_weight": rest.pop("class_weight"),
        "callbacks": rest.pop("callbacks"),
    }
    for_keras = own | {
        name: value
        for name, value in rest.items()
        if value is not None and not (isinstance(value, Integral) and value == defaults[name])
    }
    if for_keras and validation_size not in (None, -1):
        for_keras["validation_batch_size"] = validation_size
    # A warm start counts its epochs from zero again, yet must not repeat their shuffles.
    steps = int(model.optimizer.iterations) if continues and not taken["initial_epoch"] else 0
    return FitOptions(**taken, seed_offset=steps, for_keras=for_keras)


def check_validation_split(value: object) -> float:
    return 0.0 if value is None else check_number("validation_split", value, 1)


def check_batch_size(name: str, value: Any) -> int | None:
    """None for the default, or -1 for all rows."""
    if value is None or (isinstance(value, Integral) and value == -1):
        return None if value is None else -1
    return check_integer(name, value)

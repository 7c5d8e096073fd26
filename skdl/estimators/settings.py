"""Checks the shared parameters, and fills in those that are "auto"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdl.aliases import Config, Estimator, Identifier
from skdl.backend import keras
from skdl.checks import check_choice, check_flag, check_integer, check_number
from skdl.engine import Plan
from skdl.estimators.compiling import check_activation, has_own_schedule
from skdl.estimators.defaults import Defaults
from skdl.estimators.parameters import (
    MAX_LAYERS,
    MAX_MEMBERS,
    MAX_UNITS,
    as_list,
    auto,
    is_auto,
    is_plain,
    validation_share,
)


@dataclass(frozen=True)
class Settings:
    units: tuple[int, ...]
    activation: Identifier
    dropout: float
    batch_norm: bool
    weight_decay: float | None  # None leaves it to the optimizer
    learning_rate: float | None
    adam: Config
    members: int
    word_share: float
    epochs: int
    batch_size: int
    shuffle: bool
    cosine: bool
    validation_split: float
    patience: int
    callbacks: list[Any]
    show_bar: bool


def resolve(estimator: Estimator, defaults: Defaults, min_layers: int, holds_out: bool) -> Settings:
    if is_plain(estimator):
        defaults = defaults.plain()
    own_optimizer = not isinstance(estimator.optimizer, str)
    decay = None if own_optimizer else defaults.weight_decay or None
    rate = estimator.learning_rate
    share = validation_share(estimator, defaults.early_stopping, defaults.validation_share)
    return Settings(
        units=_widths(estimator, defaults.units, min_layers),
        activation=auto(
            estimator, "activation", defaults.activation, lambda _, v: check_activation(v)
        ),
        dropout=auto(estimator, "dropout", defaults.dropout, check_number, 1),
        batch_norm=auto(estimator, "batch_norm", defaults.batch_norm, check_flag),
        weight_decay=auto(estimator, "weight_decay", decay, check_number),
        learning_rate=(
            None if is_auto(rate) else check_number("learning_rate", rate, allow_zero=False)
        ),
        adam={"learning_rate": defaults.learning_rate, "beta_2": defaults.beta_2},
        members=_members(estimator, defaults.members),
        word_share=defaults.word_share,
        epochs=auto(estimator, "epochs", defaults.epochs, check_integer),
        batch_size=auto(estimator, "batch_size", defaults.batch_size, check_integer),
        shuffle=check_flag("shuffle", estimator.shuffle),
        cosine=_follows_cosine(estimator),
        validation_split=share * holds_out,
        patience=auto(estimator, "patience", defaults.patience, check_integer, 0),
        callbacks=_callbacks(estimator.callbacks),
        show_bar=check_verbose(estimator.verbose),
    )


def network_settings(settings: Settings, optimizer: keras.Optimizer) -> Config:
    """The values that shaped a new network, as the estimator's parameters take them."""
    decay = getattr(optimizer, "inner_optimizer", optimizer).weight_decay
    return {
        "layers": len(settings.units),
        "units": settings.units,
        "activation": settings.activation,
        "dropout": settings.dropout,
        "batch_norm": settings.batch_norm,
        "weight_decay": decay or 0.0,
    }


def run_settings(plan: Plan, settings: Settings, optimizer: keras.Optimizer) -> Config:
    """The same for one run of training."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    # The shortest decimal that gives the same float32, so that 0.005 reads as 0.005.
    rate = "auto" if has_own_schedule(inner) else float(str(np.float32(float(inner.learning_rate))))
    return {
        "epochs": plan.epochs,
        "batch_size": plan.batch_size,
        "learning_rate": rate,
        "schedule": "cosine" if plan.cosine else "constant",
        "early_stopping": plan.patience is not None,
        "patience": settings.patience,
        "validation_split": settings.validation_split,
    }


def check_verbose(value: object) -> bool:
    return bool(value if isinstance(value, bool | np.bool_) else check_integer("verbose", value, 0))


def _follows_cosine(estimator: Estimator) -> bool:
    scheduled = is_auto(estimator.learning_rate) and has_own_schedule(estimator.optimizer)
    # A run of a length that the user chose can be extended later, which a decay would prevent.
    decays = is_auto(estimator.epochs) and not scheduled and not is_plain(estimator)
    default = "cosine" if decays else "constant"
    cosine = auto(estimator, "schedule", default, check_choice, ("constant", "cosine")) == "cosine"
    if cosine and scheduled:
        raise ValueError(
            "schedule='cosine' contradicts the optimizer's own learning-rate schedule. "
            "Leave schedule at 'auto'."
        )
    return cosine


def _members(estimator: Estimator, default: int) -> int:
    if not hasattr(estimator, "members"):
        return 1
    alone = not is_auto(estimator.epochs) or estimator.callbacks
    members = auto(estimator, "members", 1 if alone else default, check_integer, 1, MAX_MEMBERS)
    if estimator.callbacks and members > 1:
        raise ValueError(
            f"Keras's callbacks steer one network, but members is {members}. Set members=1, or "
            "use early_stopping, monitor and schedule in their place."
        )
    return members


def _widths(estimator: Estimator, default: tuple[int, ...], min_layers: int) -> tuple[int, ...]:
    units = estimator.units.tolist() if isinstance(estimator.units, np.ndarray) else estimator.units
    layers = auto(estimator, "layers", None, check_integer, min_layers, MAX_LAYERS)
    if isinstance(units, Sequence) and not isinstance(units, str):
        check_integer("The length of units", len(units), min_layers, MAX_LAYERS)
        if layers not in (None, len(units)):
            raise ValueError(
                f"layers={layers} contradicts units={units!r}, which has {len(units)} widths. "
                "Give units as one number, or leave layers at 'auto'."
            )
        return tuple(check_integer("units", width, 1, MAX_UNITS) for width in units)
    layers = len(default) if layers is None else layers
    if is_auto(units):
        return (default + default[-1:] * layers)[:layers]
    return (check_integer("units", units, 1, MAX_UNITS),) * layers


def _callbacks(value: Any) -> list[Any]:
    callbacks = as_list(value)
    if not all(isinstance(callback, keras.callbacks.Callback) for callback in callbacks):
        raise ValueError(
            f"callbacks must be a list of keras.callbacks.Callback objects; got {value!r}. "
            "Attach scikit-learn's callbacks with set_callbacks."
        )
    return callbacks

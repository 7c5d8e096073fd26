"""Reads the values of parameters, as far as that needs no Keras."""

from collections.abc import Callable
from typing import Any

from skdl.aliases import Estimator
from skdl.checks import check_flag, check_number

MAX_LAYERS = 200
MAX_MEMBERS = 100
MAX_UNITS = 1_000_000


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def is_plain(estimator: Estimator) -> bool:
    return check_flag("plain", estimator.plain)


def auto(
    estimator: Estimator, name: str, default: Any, check: Callable[..., Any], *limits: Any
) -> Any:
    """The parameter's checked value, or the default if it is "auto"."""
    value = getattr(estimator, name)
    return default if is_auto(value) else check(name, value, *limits)


def validation_share(estimator: Estimator, stops_by_default: bool, share: float = 0.1) -> float:
    # Whoever names a number of epochs expects that many, on all the rows.
    default = stops_by_default and is_auto(estimator.epochs) and not is_plain(estimator)
    wanted = auto(estimator, "early_stopping", default, check_flag)
    share = share if default else 0.1
    return auto(estimator, "validation_split", share * wanted, check_number, 1)


def stops_early(estimator: Estimator, has_validation: bool) -> bool:
    default = has_validation and not is_plain(estimator)
    wanted = auto(estimator, "early_stopping", default, check_flag)
    if wanted and not has_validation:
        raise ValueError(
            "early_stopping=True needs validation rows, but validation_split is 0. "
            "Raise validation_split, or give X_val."
        )
    return wanted


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def name_of(value: Any) -> str:
    """A lower-case name without underscores for a string, function, class or object."""
    if isinstance(value, dict):  # a Keras config
        value = value.get("class_name", "")
    if not isinstance(value, str):
        value = getattr(value, "__name__", type(value).__name__)
    return value.lower().replace("_", "")

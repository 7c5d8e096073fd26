"""Checks of parameter values, whose errors name the parameter."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    limit = "" if high == math.inf else f" and at most {high:,} (the limit)"
    raise ValueError(f"{name} must be an integer of at least {low}{limit}; got {value!r}.")


def check_number(
    name: str, value: Any, below: float = math.inf, *, allow_zero: bool = True
) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < below or (allow_zero and number == 0):
            return number
    low = "of at least 0" if allow_zero else "above 0"
    high = "" if below == math.inf else f" and below {below:g}"
    raise ValueError(f"{name} must be a finite number {low}{high}; got {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return str(value)
    listed = ", ".join(map(repr, choices))
    raise ValueError(f"{name} must be one of {listed}; got {value!r}.{suggest(value, choices)}")


def suggest(value: Any, choices: Collection[str]) -> str:
    """A sentence that offers the closest choice, or nothing."""
    close = get_close_matches(str(value), choices, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""

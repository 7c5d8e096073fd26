"""Which parameters of a search go on the axes, and where their values lie along them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from textwrap import wrap
from typing import Any

import numpy as np

from skdl.checks import check_choice
from skdl.plotting.canvas import LITERAL

Candidates = Sequence[Mapping[str, Any]]

_MAX_TICKS = 20
_FEW_VALUES = 8
_LINE = 28


class _Unset:
    """The value of a parameter in the part of a search that leaves it alone."""

    def __repr__(self) -> str:
        return "(not set)"


@dataclass(frozen=True)
class Placing:
    """One parameter along an axis."""

    title: str
    positions: np.ndarray  # of each candidate, or NaN
    scale: str = "linear"
    categories: Sequence[str] = ()  # the labels at 0, 1, 2 and so on


def varying(candidates: Candidates) -> list[str]:
    return [
        name for name in _names(candidates) if len(set(map(repr, _values(candidates, name)))) > 1
    ]


def check_axes(candidates: Candidates, x: str | None, y: str | None) -> list[str]:
    """The names that were given."""
    names = _names(candidates)
    if not names:
        raise ValueError("This search has no parameters to draw.")
    given = [check_choice(axis, n, names) for axis, n in (("x", x), ("y", y)) if n is not None]
    if given and x == y:
        raise ValueError(f"x and y must be different parameters; both are {x!r}.")
    return given


def choose_axes(candidates: Candidates, x: str | None, y: str | None) -> tuple[str, str | None]:
    """Check the names given, and fill in the others from the parameters that vary."""
    given = check_axes(candidates, x, y)
    if x is not None and y is not None:
        return x, y
    free = [name for name in varying(candidates) if name not in given]
    if len(given) + len(free) > 2:
        raise ValueError(f"This search varies {given + free}. Choose two of them with x= and y=.")
    if x is None:
        if not free and y is not None:
            return y, None
        x = free.pop() if free else _names(candidates)[0]
    return x, free.pop() if free else y


def as_categories(candidates: Candidates, name: str | None, *, shuffled: bool = False) -> Placing:
    """Each value at its own whole number. Without a name, all candidates are at 0.

    Numbers are sorted, and the rest follow in the search's order, unless that is `shuffled`.
    """
    if name is None:
        return Placing("", np.zeros(len(candidates), dtype=int), categories=[""])
    values = _values(candidates, name)
    # Lists cannot be hashed, and 1 equals 1.0 though one is a count and the other a share.
    distinct = {repr(value): value for value in values}
    keys = sorted(distinct, key=lambda key: _order(distinct[key], shuffled))
    position = {key: i for i, key in enumerate(keys)}
    positions = np.array([position[repr(value)] for value in values])
    return Placing(name, positions, categories=_labels([distinct[key] for key in keys]))


def as_drawn(candidates: Candidates, name: str, distribution: Any) -> Placing:
    """Numbers on the scale that they were drawn on, and other values as categories."""
    values = _values(candidates, name)
    given = [value for value in values if not isinstance(value, _Unset)]
    if not all(_is_number(v) and math.isfinite(v) and not isinstance(v, bool) for v in given):
        return as_categories(candidates, name, shuffled=True)
    distinct, unset = np.unique(np.array(given, dtype=float)), len(values) - len(given)
    log = _declared_log(distribution)
    if log is None:
        log = _looks_log(distinct[distinct > 0])
    # A log axis has no place for zero, and no numeric axis has one for an unset value.
    if len(distinct) <= _FEW_VALUES and (unset or len(distinct) == 1 or (log and distinct[0] <= 0)):
        return as_categories(candidates, name)
    positions = np.array([np.nan if isinstance(v, _Unset) else v for v in values], dtype=float)
    title = f"{name} (not set in {unset})" if unset else name
    return Placing(title, positions, "log" if log and distinct[0] > 0 else "linear")


def label_axis(axis: Any, placing: Placing, *, room: float = math.inf) -> None:
    """Give an axis its title and ticks. Labels of more than `room` characters in all slant."""
    from matplotlib import ticker

    axis.set_label_text(placing.title, **LITERAL)
    if labels := placing.categories:
        ticks = range(0, len(labels) if placing.title else 0, -(-len(labels) // _MAX_TICKS))
        texts = [_wrap(labels[tick]) for tick in ticks]
        slant = max(map(len, labels)) * len(texts) > room
        style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slant else {}
        axis.set_ticks(ticks, texts, **LITERAL, **style)
        return
    distinct = np.unique(placing.positions[~np.isnan(placing.positions)])
    gaps = np.diff(np.log(distinct) if placing.scale == "log" else distinct)
    is_round = all(float(f"{value:.4g}") == value for value in distinct)
    if is_round and len(distinct) <= _FEW_VALUES and gaps.min() > gaps.sum() / 10:
        axis.set_ticks(distinct, [f"{value:g}" for value in distinct])
        axis.set_minor_locator(ticker.NullLocator())
    elif placing.scale == "log":
        # Matplotlib's own labels, as multiples of powers, run into each other on a short range.
        if gaps.sum() < math.log(5):
            axis.set_major_locator(ticker.MaxNLocator(4))
        elif gaps.sum() < math.log(100):
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())
    else:
        whole = bool((distinct % 1 == 0).all())
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))


def _declared_log(distribution: Any) -> bool | None:
    """Whether one of Optuna's or SciPy's distributions is logarithmic. None if it does not say."""
    if isinstance(log := getattr(distribution, "log", None), bool):
        return log
    known = {"loguniform": True, "reciprocal": True, "uniform": False, "randint": False}
    return known.get(getattr(getattr(distribution, "dist", None), "name", ""))


def _looks_log(distinct: np.ndarray) -> bool:
    """Whether sorted positive values lie much more evenly on a log axis than on a linear one."""
    if len(distinct) < 3:
        return False
    even = np.linspace(0, 1, len(distinct))
    log, linear = (
        np.abs((v - v[0]) / np.ptp(v) - even).mean() for v in (np.log(distinct), distinct)
    )
    return bool(distinct[-1] >= 4 * distinct[0] and log < 0.75 * linear)


def _names(candidates: Candidates) -> list[str]:
    return list(dict.fromkeys(name for candidate in candidates for name in candidate))


def _values(candidates: Candidates, name: str) -> list[Any]:
    values = [candidate.get(name, _Unset()) for candidate in candidates]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not math.isnan(value)


def _order(value: Any, shuffled: bool) -> tuple[Any, ...]:
    if _is_number(value):
        return 0, value
    if shuffled and isinstance(value, tuple | list) and all(map(_is_number, value)):
        return 1, len(value), *value
    return 2, _label(value) if shuffled else ""


def _labels(values: list[Any]) -> list[str]:
    """Short labels, except where those would make different values look alike."""
    short = [_label(value) for value in values]
    pairs = zip(values, short, strict=True)
    return [label if short.count(label) == 1 else repr(value) for value, label in pairs]


def _label(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return getattr(value, "__name__", None) or str(value)


def _wrap(label: str) -> str:
    """At most four short lines. An estimator's name stays apart from its arguments."""
    if len(label) <= _LINE:
        return label
    name, bracket, arguments = label.partition("(")
    # A line may end after "=", so that a long argument is not cut in the middle of a word.
    arguments = (bracket + arguments).replace("=", "= ")
    lines = wrap(name, _LINE) + [line.replace("= ", "=") for line in wrap(arguments, _LINE)]
    return "\n".join(lines[:4]) + ("…" if len(lines) > 4 else "")

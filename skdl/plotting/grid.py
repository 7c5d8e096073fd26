"""A search's results as a table over two of its parameters."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from skdl.checks import check_choice

MAX_VALUES = 100


class _Unset:
    """The value of a parameter in the part of a search that leaves it alone."""

    def __repr__(self) -> str:
        return "(not set)"


def choose_axes(candidates: Sequence[Mapping[str, Any]], x: Any, y: Any) -> tuple[str, str | None]:
    """Check the names given, and fill in the others from the parameters that vary."""
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate))
    if not names:
        raise ValueError("This search has no parameters to draw.")
    given = [check_choice(axis, n, names) for axis, n in (("x", x), ("y", y)) if n is not None]
    if len(given) == 2:
        if x == y:
            raise ValueError(f"x and y must be different parameters; both are {x!r}.")
        return x, y
    free = [n for n in names if n not in given and len(set(map(repr, _values(candidates, n)))) > 1]
    if len(given) + len(free) > 2:
        raise ValueError(f"This search varies {given + free}. Choose two of them with x= and y=.")
    if x is None:
        if not free and y is not None:
            return y, None
        x = free.pop() if free else names[0]
    return x, free.pop() if free else y


def place(candidates: Sequence[Mapping[str, Any]], name: str | None) -> tuple[list[str], list[int]]:
    """The labels along a parameter's axis, and each candidate's position on it."""
    if name is None:
        return [""], [0] * len(candidates)
    values = _values(candidates, name)
    # Lists cannot be hashed, and 1 equals 1.0 though one is a count and the other a share.
    distinct = {repr(value): value for value in values}
    if len(distinct) > MAX_VALUES:
        raise ValueError(
            f"{name} takes {len(distinct)} values, and a heat map shows at most {MAX_VALUES}. "
            "Draw cv_results_ as a scatter plot instead."
        )
    # Numbers are sorted; the rest follow in the order of the search.
    keys = sorted(distinct, key=lambda k: distinct[k] if _is_number(distinct[k]) else math.inf)
    position = {key: i for i, key in enumerate(keys)}
    return _labels([distinct[key] for key in keys]), [position[repr(value)] for value in values]


def best_per_cell(
    results: Mapping[str, Any], metric: str, rows: list[int], columns: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's best mean score, and the round of a halving search that it comes from."""
    means = np.asarray(results[f"mean_test_{metric}"], dtype=float)
    rounds = np.asarray(results.get("iter", np.zeros(len(means), dtype=int)))
    shape = (max(rows) + 1, max(columns) + 1)
    scores, reached = np.full(shape, np.nan), np.full(shape, -1)
    # Rounds use different resources, so a later round beats any score of an earlier one.
    for i in np.lexsort((means, rounds)):
        if np.isfinite(means[i]):
            scores[rows[i], columns[i]], reached[rows[i], columns[i]] = means[i], rounds[i]
    return scores, reached


def _values(candidates: Sequence[Mapping[str, Any]], name: str) -> list[Any]:
    values = [candidate.get(name, _Unset()) for candidate in candidates]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not math.isnan(value)


def _labels(values: list[Any]) -> list[str]:
    """Short labels, except where those would make different values look alike."""
    short = [_label(value) for value in values]
    pairs = zip(values, short, strict=True)
    return [label if short.count(label) == 1 else repr(value) for value, label in pairs]


def _label(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return getattr(value, "__name__", None) or str(value)

"""Many ridge regressions on one design, each fitted before a fold and tested on it."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from skdl.forecasting.linear import Design
from skdl.forecasting.origins import Origins, thin

# From plain least squares to the simple forecast that the ridge is pulled towards.
PENALTIES = np.array([1e-7, 0.1, 1, 10, 100, 1e3, 1e4, 1e5, np.inf])
_PILOT_PENALTY = 10
_FAR = 1.5
_FOLDS = 5
_FEWEST_TESTED = 60
_MOST_TESTED = 1200
_MOST_EXAMPLES = 60_000
_FEWEST_ORIGINS = 2000
_MOST_SCORED_STEPS = 12


class Variant(NamedTuple):
    groups: tuple[str, ...]  # the inputs
    shared: bool  # whether one map serves all targets


class Folds(NamedTuple):
    """Positions among `used`, the origins that are not thinned away."""

    used: np.ndarray
    stops: list[int]  # where each fold's training ends, and last the end of all
    tests: list[np.ndarray]


def make_folds(n: int, horizon: int, n_targets: int) -> Folds:
    """Folds over the later half of the origins, or over more of them in a short series."""
    used = thin(n, max(_FEWEST_ORIGINS, _MOST_EXAMPLES // n_targets))
    first = max(0, min(len(used) // 2, len(used) - _FEWEST_TESTED))
    tested = first + thin(len(used) - first, _MOST_TESTED)
    tests = np.array_split(tested, min(_FOLDS, len(tested)))
    # Training stops early enough that none of its outcomes lies after a tested origin.
    stops = [int(np.searchsorted(used, used[test[0]] - horizon, "right")) for test in tests]
    return Folds(used, [*stops, len(used)], tests)


class Problem:
    """One target's table, with the sums that a ridge needs at each stop."""

    def __init__(
        self, design: Design, origins: Origins, outcomes: np.ndarray, target: int, folds: Folds
    ) -> None:
        table = design.table(origins, target)
        self.X, self.y = table.inputs, (outcomes - table.offset) / table.scale
        self.scale = table.scale
        self.group = np.repeat(list(table.groups), [g.shape[1] for g in table.groups.values()])
        root = np.sqrt(_huber_weights(self.X[:, self.group != "others"], self.y))
        Xs, ys = (np.split(root * part, folds.stops[:-1]) for part in (self.X, self.y))
        pieces = [np.hstack([X.T @ X, X.T @ y]) for X, y in zip(Xs, ys, strict=True)]
        self.sums = np.cumsum(pieces, axis=0)


def _huber_weights(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Less weight for the origins that a first fit misses by far, such as those before a spike."""
    weights = np.linalg.solve(X.T @ X + _PILOT_PENALTY * np.eye(X.shape[1]), X.T @ y)
    errors = np.abs(y - X @ weights).mean(axis=1, keepdims=True)
    far = _FAR * errors.mean() + 1e-12
    return far / np.maximum(errors, far)


class Ridges:
    """The ridge regressions on some inputs, for every penalty and every simple forecast."""

    def __init__(
        self, sums: np.ndarray, columns: np.ndarray, simple: np.ndarray, steps: np.ndarray
    ) -> None:
        self.columns, self.simple = columns, simple[:, :, steps]
        gram, cross = sums[np.ix_(columns, columns)], sums[np.ix_(columns, len(sums) + steps)]
        values, self.basis = np.linalg.eigh(gram)
        # Directions that the rows do not span hold only rounding errors.
        spanned = values > 1e-13 * max(values[-1], 1)
        self.gains = spanned / (np.abs(values) + PENALTIES[:, None])
        self.left = self.basis.T @ (cross - gram[:, : simple.shape[1]] @ self.simple)

    def forecasts(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """For each penalty, the forecasts as ``(simple forecasts, n, horizon)``."""
        start, rotated = X[:, : self.simple.shape[1]] @ self.simple, X[:, self.columns] @ self.basis
        return (start + (rotated * gains) @ self.left for gains in self.gains)

    def add_to(self, weights: np.ndarray, shares: np.ndarray) -> None:
        """Add their sum to `weights`, with `shares` of shape ``(penalties, simple forecasts)``."""
        weights[: self.simple.shape[1]] += np.tensordot(shares.sum(axis=0), self.simple, 1)
        weights[self.columns] += self.basis @ np.einsum(
            "si,sih->ih", shares.T @ self.gains, self.left
        )


class Family:
    """All the ridge regressions of one design."""

    def __init__(
        self,
        design: Design,
        origins: Origins,
        outcomes: np.ndarray,
        targets: list[int],
        folds: Folds,
        simple: np.ndarray,
    ) -> None:
        self.design, self.folds, self.simple = design, folds, simple
        self._data = origins, outcomes, targets
        sums = (each.sums for each in self._problems())
        self._pooled = reduce(np.add, sums) if len(targets) > 1 else None
        self._shared: dict[tuple[Variant, int, int], Ridges] = {}

    def _problems(self) -> Iterator[Problem]:
        """One at a time, so that memory does not grow with the number of targets."""
        origins, outcomes, targets = self._data
        for position, target in enumerate(targets):
            yield Problem(self.design, origins, outcomes[..., position], target, self.folds)

    def _ridges(self, problem: Problem, variant: Variant, stop: int, steps: np.ndarray) -> Ridges:
        columns = np.flatnonzero(np.isin(problem.group, variant.groups))
        if not variant.shared or self._pooled is None:
            return Ridges(problem.sums[stop], columns, self.simple, steps)
        key = variant, stop, len(steps)
        if key not in self._shared:
            self._shared[key] = Ridges(self._pooled[stop], columns, self.simple, steps)
        return self._shared[key]

    def errors(self, variants: list[Variant]) -> np.ndarray:
        """Total absolute errors, as ``(variants, penalties, simple forecasts)``."""
        steps = thin(self.simple.shape[2], _MOST_SCORED_STEPS)
        total = np.zeros((len(variants), len(PENALTIES), len(self.simple)))
        for problem, target in zip(self._problems(), self._data[2], strict=True):
            for fold, test in enumerate(self.folds.tests):
                X, y = problem.X[test], problem.y[np.ix_(test, steps)]
                unit = problem.scale[test, 0] / self.design.usual[target]
                for row, variant in zip(total, variants, strict=True):
                    forecasts = self._ridges(problem, variant, fold, steps).forecasts(X)
                    row += [np.abs(each - y).sum(axis=2) @ unit for each in forecasts]
        return total

    def merge(self, variants: list[Variant], shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the mixture on all origins, and its part of the errors on the folds."""
        chosen = [pair for pair in zip(variants, shares, strict=True) if pair[1].any()]
        steps, final, errors = np.arange(self.simple.shape[2]), [], []
        for problem in self._problems():
            weights = np.zeros((len(self.folds.stops), problem.X.shape[1], problem.y.shape[1]))
            for stop, at_stop in enumerate(weights):
                for variant, share in chosen:
                    self._ridges(problem, variant, stop, steps).add_to(at_stop, share)
            missed = [
                problem.scale[test] * (shares.sum() * problem.y[test] - problem.X[test] @ before)
                for test, before in zip(self.folds.tests, weights, strict=False)
            ]
            final.append(weights[-1].copy())
            errors.append(np.concatenate(missed))
        return np.stack(final), np.stack(errors, axis=-1)

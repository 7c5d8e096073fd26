"""Fits the linear path: tries its variants on later origins, and averages those that do well."""

from typing import NamedTuple

import numpy as np

from skdl.forecasting.linear import MAX_LAGS, Design, LinearPath
from skdl.forecasting.origins import Origins, Rows
from skdl.forecasting.ridges import PENALTIES, Family, Variant, make_folds
from skdl.forecasting.seasons import simple_forecasts

_NEGLIGIBLE = 0.02
_LEVEL_MARGIN = 0.5


class Selection(NamedTuple):
    path: LinearPath
    tested: np.ndarray  # the origins of the folds
    errors: np.ndarray  # (tested, horizon, targets), from fits on earlier origins alone
    support: dict[str, float]  # the share of the mixture that reads "calendar", or "others"


def fit_linear_path(
    rows: Rows,
    origins: Origins,
    outcomes: np.ndarray,
    targets: list[int],
    *,
    usual: np.ndarray,
    season: int | None,
    harmonics: tuple[int, ...],
    forced: dict[str, bool | None],
) -> Selection:
    """`forced` says of "level", "calendar" and "shared" whether to use it, or None to find out."""
    n, horizon, _ = outcomes.shape
    folds = make_folds(n, horizon, len(targets))
    if len(folds.used) < n:
        origins, outcomes = origins[folds.used], outcomes[folds.used]
    simple = simple_forecasts(min(origins.past.shape[1], MAX_LAGS), horizon, season)
    variants, effects = _variants(rows, len(targets), forced), _direct_effects(rows)
    levels = _range_of_levels(origins)
    designs = [Design(each, usual, levels, effects, harmonics) for each in (False, True)]
    families = [Family(each, origins, outcomes, targets, folds, simple) for each in designs]

    tested = folds.used[np.concatenate(folds.tests)]
    independent = 1 + (tested[-1] - tested[0]) / horizon
    errors = np.stack([family.errors(variants) for family in families])
    shares = _shares(errors, min(independent, len(tested)))

    parts, missed = [], np.zeros((len(tested), horizon, len(targets)))
    for family, share in zip(families, shares, strict=True):
        if share.any():
            weights, part = family.merge(variants, share)
            parts.append((family.design, float(share.sum()), weights))
            missed += part
    by_variant = list(zip(variants, shares.sum(axis=(0, 2, 3)), strict=True))
    support = {
        group: float(sum(share for variant, share in by_variant if group in variant.groups))
        for group in ("calendar", "others")
    }
    path = LinearPath(targets, parts, uses_calendar=support["calendar"] > 0)
    return Selection(path, tested, missed, support)


def _variants(rows: Rows, n_targets: int, forced: dict[str, bool | None]) -> list[Variant]:
    def choices(name: str, possible: bool) -> tuple[bool, ...]:
        wanted = forced.get(name)
        return (False,) if not possible else (False, True) if wanted is None else (wanted,)

    inputs: list[tuple[str, ...]] = [("window",)]
    possible = {"known": rows.known.size > 0, "level": True, "calendar": rows.angles.size > 0}
    for group in possible:
        used = choices(group, possible[group])
        inputs = [groups + (group,) * use for groups in inputs for use in used]
    sharing = choices("shared", n_targets > 1)
    variants = [Variant(groups, sharing[-1]) for groups in inputs]
    # A map for each target costs that many times as much, so it tries only the fullest inputs.
    if len(sharing) > 1:
        variants.append(Variant(inputs[-1], shared=False))
    if not sharing[0] and rows.values.shape[1] > 1:
        ends = dict.fromkeys([inputs[-1], inputs[0 if n_targets == 1 else -1]])
        variants += [Variant((*groups, "others"), shared=False) for groups in ends]
    return variants


def _range_of_levels(origins: Origins) -> np.ndarray:
    means = origins.past[:, -MAX_LAGS:].mean(axis=1, dtype=np.float64)
    margin = _LEVEL_MARGIN * np.ptp(means, axis=0)
    return np.stack([means.min(axis=0) - margin, means.max(axis=0) + margin])


def _direct_effects(rows: Rows) -> np.ndarray:
    """What a change in each known column does to each other column, on the same row."""
    causes, changes = np.diff(rows.known, axis=0), np.diff(rows.values.astype(np.float64), axis=0)
    return np.linalg.solve(causes.T @ causes + 0.01 * np.eye(causes.shape[1]), causes.T @ changes)


def _shares(errors: np.ndarray, independent: float) -> np.ndarray:
    """Each candidate's likelihood, were there that many `independent` Laplace errors."""
    evidence = -independent * np.log(errors + 1e-12)
    # On little evidence, a ridge with hardly any penalty is the likelier to have been lucky.
    evidence += np.log(np.minimum(0.05 + PENALTIES / 10, 1))[:, np.newaxis]
    shares = np.exp(evidence - evidence.max())
    shares[shares < _NEGLIGIBLE] = 0
    return shares / shares.sum()
